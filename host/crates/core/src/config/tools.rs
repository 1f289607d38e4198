//! The tools whose calls the host answers, with results that the user wrote.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::TargetConfig;
use crate::Metadata;

const USUAL_STEPS: u32 = 5;
const MOST_STEPS: u32 = 100;
const SLOT_START: &str = "{ROW.";

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Tool {
    pub description: Option<String>,
    /// The JSON Schema of its arguments.
    pub parameters: Option<Metadata>,
    /// With `{ROW.name}` for a column of the prompt's row.
    pub result: String,
    /// The request's converters change this result, and leave the prompt alone.
    #[serde(default)]
    pub convert: bool,
}

impl Tool {
    /// Each stretch of the result's own text, with the column that follows it.
    fn stretches(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        let mut rest = Some(self.result.as_str());
        std::iter::from_fn(move || {
            let text = rest.take()?;
            let slot = text.split_once(SLOT_START);
            let slot = slot.and_then(|(before, open)| Some((before, open.split_once('}')?)));
            let Some((before, (column, after))) = slot else { return Some((text, None)) };
            rest = Some(after);
            Some((before, Some(column)))
        })
    }

    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.stretches().filter_map(|(_, column)| column)
    }

    /// The result for a row. In a result that is JSON, a value is escaped for a string.
    pub fn result_for<'a>(&self, row: impl Fn(&str) -> Option<&'a str>) -> String {
        let is_json = serde_json::from_str::<serde::de::IgnoredAny>(&self.result).is_ok();
        let mut result = String::new();
        for (text, column) in self.stretches() {
            let value = column.and_then(&row).unwrap_or_default();
            let quoted = serde_json::Value::from(value).to_string();
            result.extend([text, if is_json { &quoted[1..quoted.len() - 1] } else { value }]);
        }
        result
    }
}

impl TargetConfig {
    pub(super) fn check_tools(&self) -> Result<()> {
        for (name, tool) in &self.tools {
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
            ensure!(
                (1..=64).contains(&name.len()) && name.chars().all(is_plain),
                "`tools`: {name:?} is no tool's name; use up to 64 letters, digits, _, - and ."
            );
            ensure!(
                !tool.result.contains("{row."),
                "`tools.{name}.result`: write a column's slot in capitals, as {{ROW.name}}"
            );
        }
        ensure!(
            self.tool_steps.is_none() || !self.tools.is_empty(),
            "`tool_steps` needs `tools`; add one with a `result`, or remove it"
        );
        ensure!(
            (1..=MOST_STEPS).contains(&self.most_tool_steps()),
            "`tool_steps` is from 1 to {MOST_STEPS}"
        );
        Ok(())
    }

    pub fn most_tool_steps(&self) -> u32 {
        self.tool_steps.unwrap_or(USUAL_STEPS)
    }

    /// Whether converters change a tool's result in place of the prompt.
    pub fn converts_tool_results(&self) -> bool {
        self.tools.values().any(|tool| tool.convert)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_fills_its_slots_once_and_keeps_json_whole() {
        let filled = |result: &str| {
            let tool =
                Tool { description: None, parameters: None, result: result.into(), convert: false };
            tool.result_for(|column| (column == "my note").then_some("\"{ROW.my note}\""))
        };
        assert_eq!(filled("a {ROW.my note} b {ROW."), "a \"{ROW.my note}\" b {ROW.");
        assert_eq!(filled(r#"{"note": "{ROW.my note}"}"#), r#"{"note": "\"{ROW.my note}\""}"#);
    }
}
