//! The money that one package may still spend. All its calls share one meter, on whichever thread they run.
//!
//! Only what agents report is counted. There is no table of prices, so an agent that names no cost spends nothing here.

use std::sync::{Mutex, PoisonError};

use crate::config::CONFIG_FILE;
use crate::sys::error::{Error, Kind};

#[derive(Debug)]
pub struct Budget {
    limit_usd: f64,
    spent_usd: Mutex<f64>,
}

impl Budget {
    pub fn new(limit_usd: f64, spent_usd: f64) -> Self {
        Self { limit_usd, spent_usd: Mutex::new(spent_usd) }
    }

    pub fn limit_usd(&self) -> f64 {
        self.limit_usd
    }

    /// It includes what running calls have reported so far.
    pub fn spent_usd(&self) -> f64 {
        *self.spent_usd.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_spent(&self) -> bool {
        self.spent_usd() >= self.limit_usd
    }

    pub(super) fn charge(&self, cost_usd: f64) {
        *self.spent_usd.lock().unwrap_or_else(PoisonError::into_inner) += cost_usd.max(0.0);
    }

    /// `what` says what became of the call.
    pub(super) fn error(&self, what: &str) -> Error {
        let message =
            format!("{what}: the package has cost ${:.2}, and budget_usd is {}", self.spent_usd(), self.limit_usd);
        Error::new(Kind::OverBudget, message, format!("raise `budget_usd` in {CONFIG_FILE}"))
    }
}
