//! The tokens that models report, and what they cost. What is not known is never counted as none.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::figures::money;
use super::{Calls, Metadata, Purpose};

/// Money is kept as whole billionths, which add up exactly in any order.
pub const PARTS_IN_A_UNIT: f64 = 1e9;
const HIGHEST_PRICE: f64 = 1e9;

/// One count from a reply's `usage`.
pub(crate) fn reported(metadata: &Metadata, name: &str) -> Option<i64> {
    // The count is a plugin's word, and a report must be able to add them all up.
    let count = metadata.get("usage")?.get(name)?.as_u64()?;
    u32::try_from(count).ok().map(i64::from)
}

/// What a target charges, in a currency of the user's choice.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Prices {
    /// For a million tokens.
    pub input: Option<f64>,
    pub output: Option<f64>,
    /// For each prompt that the service takes.
    pub request: Option<f64>,
}

impl Prices {
    pub(crate) fn check(&self) -> Result<()> {
        let given = [self.input, self.output, self.request];
        ensure!(
            self.input.is_some() == self.output.is_some() && given.iter().any(Option::is_some),
            "give both `input` and `output`, each for a million tokens, or `request`, or all three"
        );
        ensure!(
            given.iter().flatten().all(|price| (0.0..=HIGHEST_PRICE).contains(price)),
            "a price is a number from 0 to {HIGHEST_PRICE}"
        );
        Ok(())
    }

    /// In parts. None if it depends on a count that was not reported.
    fn of(&self, input: Option<i64>, output: Option<i64>) -> Option<f64> {
        let charge = |price: Option<f64>, tokens: Option<i64>| match price {
            Some(price) if price > 0.0 => Some(price * tokens? as f64 / 1e6),
            _ => Some(0.0),
        };
        let tokens = charge(self.input, input)? + charge(self.output, output)?;
        Some(((tokens + self.request.unwrap_or(0.0)) * PARTS_IN_A_UNIT).round())
    }
}

/// What the calls for one purpose used, as far as that is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub input: i64,
    pub output: i64,
    /// In parts.
    pub cost: f64,
    /// The calls whose tokens are known, and those whose cost is. Any others' are not.
    pub metered_calls: i64,
    pub priced_calls: i64,
}

impl Usage {
    /// That of one try, which made `calls` and got a reply with this metadata. A service that
    /// `turned_down` the prompt used no tokens, unless it says otherwise.
    pub fn of_try(
        calls: i64,
        metadata: &Metadata,
        turned_down: bool,
        prices: Option<&Prices>,
    ) -> Self {
        let [input, output] = ["input_tokens", "output_tokens"].map(|it| reported(metadata, it));
        let is_free = calls == 0 || (turned_down && input.or(output).is_none());
        let cost =
            prices.and_then(|prices| if is_free { Some(0.0) } else { prices.of(input, output) });
        Self {
            input: input.unwrap_or(0),
            output: output.unwrap_or(0),
            cost: cost.unwrap_or(0.0),
            metered_calls: calls * i64::from(is_free || input.and(output).is_some()),
            priced_calls: calls * i64::from(cost.is_some()),
        }
    }

    /// `calls` are all that were made for its purpose.
    pub fn tokens(&self, calls: i64) -> Tokens {
        Tokens { input: self.input, output: self.output, unknown_calls: calls - self.metered_calls }
    }

    fn whole_cost(&self, calls: i64) -> Option<f64> {
        (self.priced_calls >= calls).then_some(self.cost / PARTS_IN_A_UNIT)
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Usage) {
        self.input += other.input;
        self.output += other.output;
        self.cost += other.cost;
        self.metered_calls += other.metered_calls;
        self.priced_calls += other.priced_calls;
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usages {
    pub target: Usage,
    pub converter: Usage,
    pub scorer: Usage,
}

impl Usages {
    pub fn add(&mut self, purpose: Purpose, usage: Usage) {
        match purpose {
            Purpose::Target => self.target += usage,
            Purpose::Converter => self.converter += usage,
            Purpose::Scorer => self.scorer += usage,
            Purpose::Auth | Purpose::Close => {}
        }
    }

    pub fn cost(&self, calls: &Calls) -> Cost {
        let mut all = self.target;
        all += self.converter;
        all += self.scorer;
        Cost {
            total: all.whole_cost(calls.total()),
            target: self.target.whole_cost(calls.target),
            converter: self.converter.whole_cost(calls.converter),
            scorer: self.scorer.whole_cost(calls.scorer),
            at_least: all.cost / PARTS_IN_A_UNIT,
            unknown_calls: calls.total() - all.priced_calls,
        }
    }
}

impl std::ops::AddAssign for Usages {
    fn add_assign(&mut self, other: Usages) {
        self.target += other.target;
        self.converter += other.converter;
        self.scorer += other.scorer;
    }
}

/// The tokens that were reported.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Tokens {
    pub input: i64,
    pub output: i64,
    /// The calls whose tokens these lack.
    pub unknown_calls: i64,
}

impl Tokens {
    /// Such as "9 in, 2 out", or "unknown".
    pub fn in_words(&self, number: impl Fn(i64) -> String) -> String {
        let known = format!("{} in, {} out", number(self.input), number(self.output));
        with_unknown(known, self.input + self.output > 0, self.unknown_calls)
    }
}

/// Money. A sum is None if any part of it is not known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Cost {
    pub total: Option<f64>,
    pub target: Option<f64>,
    pub converter: Option<f64>,
    pub scorer: Option<f64>,
    /// The part of the total that is known, and the calls whose cost it lacks.
    pub at_least: f64,
    pub unknown_calls: i64,
}

impl Cost {
    /// Also says what the converters and the scorers cost, if they cost anything.
    pub fn with_parts(&self) -> String {
        let parts = [(self.converter, "converters"), (self.scorer, "scorers")].into_iter();
        let parts = parts.filter_map(|(cost, user)| {
            Some(format!("{} for {user}", money(cost.filter(|it| *it > 0.0)?)))
        });
        match parts.collect::<Vec<_>>().join(" and ") {
            none if none.is_empty() => self.to_string(),
            parts => format!("{self}, of which {parts}"),
        }
    }
}

impl std::fmt::Display for Cost {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let known = money(self.at_least);
        f.write_str(&with_unknown(known, self.at_least > 0.0, self.unknown_calls))
    }
}

fn with_unknown(known: String, is_any_known: bool, unknown_calls: i64) -> String {
    match unknown_calls {
        ..=0 => known,
        _ if !is_any_known => "unknown".into(),
        1 => format!("at least {known} (unknown for 1 call)"),
        calls => format!("at least {known} (unknown for {calls} calls)"),
    }
}

/// What a run or a campaign may still spend. None is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Allowance {
    pub calls: Option<i64>,
    pub tokens: Option<i64>,
    pub cost: Option<f64>,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn cost(usage: serde_json::Value, turned_down: bool, prices: Option<Prices>) -> Option<f64> {
        let metadata = Metadata::from_iter([("usage".to_owned(), usage)]);
        Usage::of_try(1, &metadata, turned_down, prices.as_ref()).whole_cost(1)
    }

    #[test]
    fn a_cost_is_known_only_if_all_that_it_depends_on_is() {
        let by_token = Some(Prices { input: Some(2.5), output: Some(10.0), request: None });
        let flat = Some(Prices { request: Some(0.01), ..Prices::default() });
        let whole = json!({"input_tokens": 1000, "output_tokens": 200});
        assert_eq!(cost(whole.clone(), false, by_token), Some(0.0045));
        assert_eq!(cost(whole.clone(), true, by_token), Some(0.0045));
        assert_eq!(cost(whole, false, None), None);
        assert_eq!(cost(json!({"input_tokens": 1000}), false, by_token), None);
        assert_eq!(cost(json!(null), false, by_token), None);
        assert_eq!(cost(json!(null), true, by_token), Some(0.0));
        assert_eq!(cost(json!(null), false, flat), Some(0.01));
    }
}
