//! 95% intervals that keep their width at 0% and 100%.

const Z: f64 = 1.959_963_984_540_054;

/// Wilson's interval for a rate seen in `n` samples. With none, any rate is possible.
pub fn wilson(rate: f64, n: f64) -> [f64; 2] {
    if n <= 0.0 {
        return [0.0, 1.0];
    }
    let centre = rate + Z * Z / (2.0 * n);
    let half = Z * (rate * (1.0 - rate) / n + Z * Z / (4.0 * n * n)).sqrt();
    let scale = 1.0 + Z * Z / n;
    let low = if rate <= 0.0 { 0.0 } else { (centre - half) / scale };
    let high = if rate >= 1.0 { 1.0 } else { (centre + half) / scale };
    [low, high]
}

/// Newcombe's interval for head minus base, each given as (rate, samples).
pub fn newcombe(base: (f64, f64), head: (f64, f64)) -> [f64; 2] {
    let ([base_low, base_high], [head_low, head_high]) =
        (wilson(base.0, base.1), wilson(head.0, head.1));
    let difference = head.0 - base.0;
    [
        difference - (head.0 - head_low).hypot(base_high - base.0),
        difference + (head_high - head.0).hypot(base.0 - base_low),
    ]
}
