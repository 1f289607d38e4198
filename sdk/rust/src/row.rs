//! The values that came with a prompt in its file.

use serde_json::Value;

use crate::{Failure, Message, Result};

impl Message {
    /// For the reply that a scorer judges: a column of the prompt's row, or a label of the run.
    /// Declare it with [`ScorerProfile::reading`](crate::ScorerProfile::reading).
    ///
    /// A missing or blank value is a failure, so that it cannot pass for a miss.
    pub fn row_value(&self, column: &str) -> Result<&str> {
        let row = self.metadata.get("row").and_then(Value::as_object).into_iter().flatten();
        let filled = row
            .filter_map(|(name, value)| Some((name, value.as_str()?)))
            .filter(|(_, value)| !value.trim().is_empty());
        if let Some((_, value)) = filled.clone().find(|(name, _)| *name == column) {
            return Ok(value);
        }
        let names: Vec<_> = filled.map(|(name, _)| format!("`{name}`")).collect();
        let others = if names.is_empty() { "none".into() } else { names.join(", ") };
        Err(Failure::bad_request(format!(
            "the row has no value for the column `{column}` (it has {others}); \
             fill that column in the prompt file, or give --label {column}=VALUE"
        )))
    }
}
