//! The flags that limit what a run or a campaign spends.

use clap::{Args, value_parser};
use witwire_host::Allowance;

#[derive(Args)]
#[command(next_help_heading = "Limits, after which it can be resumed")]
pub struct Limits {
    /// Allow this many more requests, retries and model calls included
    #[arg(long, value_name = "N", value_parser = value_parser!(i64).range(0..))]
    max_calls: Option<i64>,
    /// Allow this many more tokens, in and out, those of judges and converters included
    #[arg(long, value_name = "N", value_parser = value_parser!(i64).range(0..))]
    max_tokens: Option<i64>,
    /// Allow this much more money, by the `prices` in the config
    #[arg(long, value_name = "AMOUNT", value_parser = amount)]
    max_cost: Option<f64>,
}

impl Limits {
    pub fn allowance(&self) -> Allowance {
        Allowance { calls: self.max_calls, tokens: self.max_tokens, cost: self.max_cost }
    }
}

fn amount(text: &str) -> Result<f64, &'static str> {
    let amount = text.parse().ok().filter(|amount: &f64| amount.is_finite() && *amount >= 0.0);
    amount.ok_or("write a number such as 2.50, with no currency sign")
}
