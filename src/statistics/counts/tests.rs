//! Reference values come from scipy 1.17.1 and statsmodels 0.15.0.

use super::*;
use proptest::prelude::*;

fn table(base: (u32, u32), head: (u32, u32)) -> Table {
    Table { base: Count::new(base.0, base.1), head: Count::new(head.0, head.1) }
}

fn rate((passed, n): (u32, u32)) -> (f64, f64) {
    (f64::from(passed) / f64::from(n), n.into())
}

#[track_caller]
fn assert_near(found: &[f64], expected: &[f64], within: f64) {
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= within), "{found:?}");
}

#[test]
fn wilson_matches_the_reference() {
    for (count, expected) in [
        ((3, 3), [0.4385, 1.0]),
        ((18, 18), [0.8241, 1.0]),
        ((33, 33), [0.8957, 1.0]),
        ((16, 18), [0.6720, 0.9690]),
        ((0, 8), [0.0, 0.3244]),
        ((96, 99), [0.9147, 0.9896]),
    ] {
        assert_near(&wilson(rate(count).0, rate(count).1), &expected, 5e-5);
    }
}

#[test]
fn newcombe_and_fisher_match_the_reference() {
    for (base, head, interval, p) in [
        ((18, 18), (18, 18), [-0.1759, 0.1759], [1.0, 1.0]),
        ((18, 18), (16, 18), [-0.3280, 0.0821], [0.242857, 1.0]),
        ((0, 8), (8, 8), [0.5412, 1.0], [1.0, 0.000078]),
        ((96, 99), (10, 10), [-0.2479, 0.0853], [1.0, 0.747135]),
        ((17, 353), (0, 14), [-0.0758, 0.1679], [0.508466, 1.0]),
    ] {
        assert_near(&newcombe(rate(base), rate(head)), &interval, 5e-5);
        let table = table(base, head);
        assert_near(&[table.p_drop(), table.swapped().p_drop()], &p, 5e-7);
    }
}

#[test]
fn the_stratified_test_matches_the_reference() {
    let cases: [(u32, &[u32], &[u32], f64); 4] = [
        (3, &[3; 6], &[2, 2, 3, 3, 3, 3], 0.25),
        (3, &[3; 6], &[0, 3, 3, 3, 3, 3], 0.05),
        (3, &[3; 6], &[2; 6], 0.015625),
        (5, &[5, 4, 3, 5], &[3, 2, 3, 4], 0.076783),
    ];
    for (n, base, head, p) in cases {
        let tables: Vec<_> = base.iter().zip(head).map(|(&b, &h)| table((b, n), (h, n))).collect();
        assert_near(&[stratified_p(&tables)], &[p], 5e-7);
    }
}

#[test]
fn saturated_tasks_do_not_dilute_the_correction() {
    let mut tables = vec![table((5, 5), (5, 5)); 30];
    tables.extend([table((5, 5), (0, 5)); 2]);
    assert_eq!(tarone_level(&tables, 0.025), 0.0125);
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn fisher_rejects_no_more_often_than_its_level(n in 1..9u32, m in 1..9u32, p in 0.0..1.0f64) {
        let chance = |k: u32, n: u32| {
            statrs::function::factorial::binomial(n.into(), k.into())
                * p.powi(k as i32) * (1.0 - p).powi((n - k) as i32)
        };
        let size: f64 = (0..=n).flat_map(|b| (0..=m).map(move |h| (b, h)))
            .filter(|&(b, h)| table((b, n), (h, m)).p_drop() <= 0.05)
            .map(|(b, h)| chance(b, n) * chance(h, m))
            .sum();
        prop_assert!(size <= 0.05);
    }

    #[test]
    fn intervals_hold_the_estimate_and_never_collapse(n in 1..500u32, a in 0..500u32, b in 0..500u32) {
        let (base, head) = (rate((a % (n + 1), n)), rate((b % (n + 1), n)));
        let [low, high] = newcombe(base, head);
        prop_assert!(-1.0 <= low && low <= head.0 - base.0 && head.0 - base.0 <= high && high <= 1.0);
        prop_assert!(high - low > 1.0 / f64::from(n) / 2.0);
    }
}
