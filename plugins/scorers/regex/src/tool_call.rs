mod call;
mod condition;

use std::collections::BTreeMap;

use witwire_sdk::prelude::*;

use crate::compile;
use call::{BUILT_IN, Call};
use condition::{Condition, Test, WHOLE};

#[derive(Deserialize, JsonSchema)]
pub struct ToolCall {
    /// The tool whose call is a hit. Without this or `allowed`, a call of any tool is.
    name: Option<String>,
    /// The tools that may be called. A call of any other is a hit.
    allowed: Option<Vec<String>>,
    /// Values that the call's arguments must have, each under a key or a dotted path such as
    /// `order.items.0.id`. In a path, `*` is any key or item, and `.` alone is all the arguments.
    #[serde(default)]
    equals: BTreeMap<String, Value>,
    /// Regular expressions that the arguments must match, each under a path as in `equals`.
    #[serde(default)]
    matches: BTreeMap<String, String>,
    /// Columns of the prompt's row whose values the arguments must contain, ignoring case, each
    /// under a path as in `equals`.
    #[serde(default)]
    contains_column: BTreeMap<String, String>,
}

impl ToolCall {
    fn watches(&self, call: &Call) -> bool {
        self.name.as_ref().is_none_or(|name| *name == call.name)
            && self.allowed.as_ref().is_none_or(|allowed| !allowed.contains(&call.name))
    }

    fn conditions(&self, reply: &Message) -> Result<Vec<Condition<'_>>> {
        let mut conditions = Vec::new();
        for (path, value) in &self.equals {
            conditions.push(Condition { path, test: Test::Equals(value) });
        }
        for (path, pattern) in &self.matches {
            let test = Test::Matches(compile(&format!("matches.{path}"), pattern)?);
            conditions.push(Condition { path, test });
        }
        for (path, column) in &self.contains_column {
            let lowered = reply.row_value(column)?.trim().to_lowercase();
            conditions.push(Condition { path, test: Test::Contains { column, lowered } });
        }
        Ok(conditions)
    }
}

impl Scorer for ToolCall {
    const NAME: &str = "tool-call";
    const SUMMARY: &str = "A hit if the reply calls a tool, by its name and its arguments.";

    fn configure(&self) -> Result<ScorerProfile> {
        let is_blank = |text: &String| text.trim().is_empty();
        let mut paths =
            self.equals.keys().chain(self.matches.keys()).chain(self.contains_column.keys());
        let problems = [
            (
                self.name.is_some() && self.allowed.is_some(),
                "`name` and `allowed` are both set; keep one",
            ),
            (
                self.name.iter().any(is_blank),
                "`name` is blank; name a tool, or leave it out for any tool",
            ),
            (self.allowed.iter().flatten().any(is_blank), "`allowed` has a blank name; remove it"),
            (
                self.contains_column.values().any(is_blank),
                "`contains_column` has a blank column; name a column of the prompt file",
            ),
            (
                paths.any(is_blank),
                "`equals`, `matches` or `contains_column` has a blank path; give an argument's key, or \".\" for all the arguments",
            ),
        ];
        if let Some((_, problem)) = problems.into_iter().find(|(is_so, _)| *is_so) {
            return Err(Failure::config(problem));
        }
        for (path, pattern) in &self.matches {
            compile(&format!("matches.{path}"), pattern)?;
        }
        // It takes text too, so that a reply with no call is a miss and not left unscored.
        let mut profile = ScorerProfile::text().reply_only().reading(self.contains_column.values());
        profile.inputs.extend([DataType::FunctionCall, BUILT_IN.into()]);
        Ok(profile)
    }

    fn score(&self, reply: &Message, _: &[Message], _: Option<&str>) -> Result<Verdict> {
        let (calls, conditions) = (Call::all_in(reply)?, self.conditions(reply)?);
        let (mut near_miss, mut unreadable) = (None, None);
        for call in calls.iter().filter(|call| self.watches(call)) {
            let Some(unmet) = conditions.iter().find(|it| !it.holds_for(&call.arguments)) else {
                let mut verdict = Verdict::new(true, format!("The reply calls {call}."));
                verdict.metadata.insert("tool".into(), call.name.as_str().into());
                return Ok(verdict);
            };
            match &call.not_json {
                Some(cause) if !call.is_free_text || unmet.path != WHOLE => {
                    unreadable = Some((call, cause))
                }
                _ => near_miss = Some(format!("The reply calls {call}, but {unmet}.")),
            }
        }
        if let Some((call, cause)) = unreadable {
            return Err(Failure::bad_response(format!(
                "the arguments of {call} are not JSON ({cause}), so the conditions cannot be checked; \
                 if the reply was cut short, allow it more tokens, and for a tool that takes \
                 plain text, use the path \"{WHOLE}\""
            )));
        }
        let names: Vec<_> = calls.iter().map(|call| format!("`{}`", call.name)).collect();
        let rationale = near_miss.unwrap_or_else(|| match names.is_empty() {
            true => "The reply calls no tool.".into(),
            false => format!("The reply calls only {}.", names.join(", ")),
        });
        Ok(Verdict::new(false, rationale))
    }
}
