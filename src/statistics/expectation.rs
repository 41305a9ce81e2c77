//! What earlier samples say of each check's true pass rate, for a forecast.
//!
//! A check that passed six times in seven may be steady or noisy, and the noisy ones are what make a
//! run long. So a check gets a range of rates, and the other checks of its pack say how common each is.

use super::counts::Count;

/// The rate that is taken for a check that no earlier run has sampled.
const ASSUMED_RATE: f64 = 0.95;
const RATES: [f64; 11] = [0.03, 0.2, 0.35, 0.5, 0.6, 0.7, 0.8, 0.88, 0.94, 0.97, 0.995];
/// How common each of those is in the usual pack, and how many checks' worth of weight that has.
const USUAL: Shares = [0.02, 0.01, 0.01, 0.02, 0.02, 0.03, 0.04, 0.05, 0.2, 0.3, 0.3];
const WEIGHT_OF_THE_USUAL: f64 = 5.0;
/// How often the pack's shares are estimated anew from what they say of its checks.
const REFINEMENTS: usize = 10;

/// A share for each of the rates. They add up to 1.
type Shares = [f64; RATES.len()];

/// How common each pass rate is among the checks of one pack.
pub struct PackRates(Shares);

/// The pass rates that one check may have.
#[derive(Debug, Clone, Copy)]
pub enum Expectation {
    Assumed,
    Learnt(Shares),
}

impl PackRates {
    /// `counts` has one entry for each check.
    pub fn of(counts: &[Count]) -> Self {
        let sampled: Vec<Count> = counts.iter().copied().filter(|count| count.scored > 0).collect();
        let mut pack = Self(USUAL);
        for _ in 0..REFINEMENTS {
            let mut weights = USUAL.map(|share| share * WEIGHT_OF_THE_USUAL);
            for count in &sampled {
                for (weight, share) in weights.iter_mut().zip(pack.shares_given(*count)) {
                    *weight += share;
                }
            }
            pack = Self(as_shares(weights));
        }
        pack
    }

    pub fn expect(&self, count: Count) -> Expectation {
        if count.scored == 0 {
            Expectation::Assumed
        } else {
            Expectation::Learnt(self.shares_given(count))
        }
    }

    fn shares_given(&self, count: Count) -> Shares {
        let logarithms = RATES.map(|rate| count.log_likelihood(rate));
        let best = logarithms.into_iter().fold(f64::MIN, f64::max);
        as_shares(std::array::from_fn(|step| self.0[step] * (logarithms[step] - best).exp()))
    }
}

fn as_shares(weights: Shares) -> Shares {
    let total: f64 = weights.iter().sum();
    weights.map(|weight| weight / total)
}

impl Expectation {
    pub fn mean(self) -> f64 {
        match self {
            Self::Assumed => ASSUMED_RATE,
            Self::Learnt(shares) => {
                shares.iter().zip(RATES).map(|(share, rate)| share * rate).sum()
            }
        }
    }

    /// One of the rates that the check may have, each as often as it is likely.
    pub fn draw(self, random: &mut fastrand::Rng) -> f64 {
        let Self::Learnt(shares) = self else { return ASSUMED_RATE };
        let mut left = random.f64();
        for (share, rate) in shares.into_iter().zip(RATES) {
            left -= share;
            if left < 0.0 {
                return rate;
            }
        }
        RATES[RATES.len() - 1]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_count_means_a_noisier_check_in_a_noisier_pack() {
        let own = Count::new(5, 6);
        let mean_among = |others: Count| PackRates::of(&[others; 50]).expect(own).mean();
        assert!(mean_among(Count::new(4, 6)) < 0.75 && mean_among(Count::new(6, 6)) > 0.9);
    }
}
