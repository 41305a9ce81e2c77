//! Where all proof comes from: accounts that bet on a change, with loans from one bank of alpha.
//!
//! An account stakes its own winnings and a loan. Losses come out of the bank, the loans of a wave
//! never add up to more than it holds, and winnings stay where they are. So alpha plus the profits
//! of the accounts whose change is not real never falls below zero, and does not grow on average.
//! By Ville's inequality it ever reaches 1 with a chance of at most alpha.

/// The bets on one claim, such as "this check dropped".
#[derive(Debug, Clone, Copy, Default)]
pub struct Account {
    profit: f64,
}

impl Account {
    pub fn winnings(self) -> f64 {
        self.profit.max(0.0)
    }

    fn debt(self) -> f64 {
        (-self.profit).max(0.0)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Bank {
    /// Alpha, less every account's debt.
    funds: f64,
}

impl Bank {
    pub fn new(alpha: f64) -> Self {
        Self { funds: alpha }
    }

    /// The most that one wave's loans may add up to.
    pub fn funds(self) -> f64 {
        self.funds.max(0.0)
    }

    /// Settles a bet that was fixed before its samples were taken, and that pays `payoff` for 1.
    pub fn settle(&mut self, account: &mut Account, loan: f64, payoff: f64) {
        let stake = account.winnings() + loan;
        self.funds += account.debt();
        account.profit += stake * (payoff - 1.0);
        self.funds -= account.debt();
    }

    /// Whether accounts with these winnings between them prove that one of their claims is true.
    pub fn proves(self, winnings: f64) -> bool {
        winnings + self.funds >= 1.0
    }
}
