//! Exact tests and intervals. Pure functions of counts.

mod exact;
mod interval;

pub use exact::{Table, convolve, stratified_p, tarone_level};
pub use interval::{newcombe, wilson};

pub fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

/// What a sample at the pass rate `truth` says against the rate `other`, on average.
pub fn divergence(truth: f64, other: f64) -> f64 {
    let part = |p: f64, q: f64| if p > 0.0 { p * (p / q).ln() } else { 0.0 };
    part(truth, other) + part(1.0 - truth, 1.0 - other)
}

/// Passes out of scored samples.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize,
)]
pub struct Count {
    pub passed: u32,
    pub scored: u32,
}

impl Count {
    pub fn new(passed: u32, scored: u32) -> Self {
        Self { passed, scored }
    }

    pub fn record(&mut self, passed: bool) {
        self.passed += u32::from(passed);
        self.scored += 1;
    }

    /// The logarithm of this count's chance at a pass rate, up to a constant.
    pub fn log_likelihood(self, rate: f64) -> f64 {
        f64::from(self.passed) * rate.ln() + f64::from(self.failed()) * (1.0 - rate).ln()
    }

    pub fn failed(self) -> u32 {
        self.scored - self.passed
    }

    pub fn rate(self) -> Option<f64> {
        (self.scored > 0).then(|| f64::from(self.passed) / f64::from(self.scored))
    }

    pub fn meets(self, threshold: f64) -> Option<bool> {
        self.rate().map(|rate| rate >= threshold - 1e-9)
    }
}

impl std::ops::Add for Count {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self::new(self.passed + other.passed, self.scored + other.scored)
    }
}

impl std::iter::Sum for Count {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), |sum, count| sum + count)
    }
}

impl FromIterator<bool> for Count {
    fn from_iter<I: IntoIterator<Item = bool>>(passes: I) -> Self {
        passes.into_iter().fold(Self::default(), |sum, pass| sum + Self::new(pass.into(), 1))
    }
}

impl std::fmt::Display for Count {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}/{}", self.passed, self.scored)
    }
}

#[cfg(test)]
mod tests;
