//! Fisher's test, its stratified form, and the correction for testing many tasks.

use super::Count;
use statrs::function::factorial::ln_binomial;

/// One task's passes in the two arms.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Table {
    pub base: Count,
    pub head: Count,
}

impl Table {
    pub fn swapped(self) -> Self {
        Self { base: self.head, head: self.base }
    }

    /// Fisher's one-sided p for a drop.
    pub fn p_drop(self) -> f64 {
        stratified_p(&[self])
    }

    /// If the arms are alike: the fewest passes that head can have, given both arms' total, and
    /// the chance of each number from there up.
    pub fn law(self) -> (u32, Vec<f64>) {
        let (base, head) = (self.base.scored, self.head.scored);
        let total = self.base.passed + self.head.passed;
        let choose = |n: u32, k: u32| ln_binomial(n.into(), k.into());
        let all = choose(base + head, total);
        let fewest = total.saturating_sub(base);
        let chance = |k| (choose(head, k) + choose(base, total - k) - all).exp();
        (fewest, (fewest..=total.min(head)).map(chance).collect())
    }
}

/// The law of the sum of two independent counts, as far as its first `limit` values.
pub fn convolve(long: &[f64], short: &[f64], limit: usize) -> Vec<f64> {
    let mut sum = vec![0.0; (long.len() + short.len() - 1).min(limit)];
    for (start, weight) in short.iter().enumerate().take(limit) {
        sum[start..].iter_mut().zip(long).for_each(|(cell, chance)| *cell += weight * chance);
    }
    sum
}

/// The chance that head passes this little in all, if within each task the arms are alike.
pub fn stratified_p(tables: &[Table]) -> f64 {
    let laws: Vec<_> = tables.iter().map(|table| (table.head.passed, table.law())).collect();
    let excess: usize = laws.iter().map(|(passed, (fewest, _))| (passed - fewest) as usize).sum();
    let mut sums = vec![1.0];
    for (_, (_, law)) in laws.iter().filter(|(_, (_, law))| law.len() > 1) {
        sums = convolve(&sums, law, excess + 1);
    }
    // Rounding keeps a p of exactly 0.05 from landing a hair above it.
    let p: f64 = sums.iter().sum();
    if p < 1e-6 { p } else { ((p * 1e11).round() / 1e11).min(1.0) }
}

/// The smallest p that a task with this many passes in all could have given.
fn smallest_p(table: Table) -> f64 {
    let (fewest, _) = table.law();
    let base = Count::new(table.base.passed + table.head.passed - fewest, table.base.scored);
    Table { base, head: Count::new(fewest, table.head.scored) }.p_drop()
}

/// Tarone's correction: Bonferroni's, not counting the tasks that could never reach the level.
pub fn tarone_level(tables: &[Table], alpha: f64) -> f64 {
    let mut smallest: Vec<f64> = tables.iter().map(|table| smallest_p(*table)).collect();
    smallest.sort_by(f64::total_cmp);
    let fits = |k: &usize| smallest.partition_point(|&p| p <= alpha / *k as f64) <= *k;
    alpha / (1..).find(fits).expect("the number of tables fits") as f64
}
