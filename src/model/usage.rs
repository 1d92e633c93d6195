//! Tokens and cost, as agents report them.

use serde::{Deserialize, Serialize};

/// What agents have used, as they report it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Usage {
    /// The tokens that they read.
    pub input_tokens: u64,
    /// The tokens that they wrote.
    pub output_tokens: u64,
    /// The cost in US dollars, if they report one.
    pub cost_usd: Option<f64>,
}

impl Usage {
    pub fn add(&mut self, more: Self) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
        self.cost_usd = [self.cost_usd, more.cost_usd].into_iter().flatten().reduce(|a, b| a + b);
    }

    /// What this total has beyond an earlier one.
    pub fn beyond(self, earlier: Self) -> Self {
        Self {
            input_tokens: since(earlier.input_tokens, self.input_tokens),
            output_tokens: since(earlier.output_tokens, self.output_tokens),
            cost_usd: self.cost_usd.map(|cost| since(earlier.cost_usd.unwrap_or(0.0), cost)),
        }
    }

    /// `None` if the agent reported nothing.
    pub fn describe(&self) -> Option<String> {
        let cost = self.cost_usd.map(|cost| format!(", ${cost:.4}")).unwrap_or_default();
        (*self != Self::default()).then(|| format!("{} tokens in, {} out{cost}", self.input_tokens, self.output_tokens))
    }
}

/// What is new in a running total. A total below the earlier one has started again from zero.
pub fn since<T: PartialOrd + std::ops::Sub<Output = T>>(earlier: T, total: T) -> T {
    if total >= earlier { total - earlier } else { total }
}
