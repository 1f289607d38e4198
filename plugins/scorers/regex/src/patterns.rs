use std::collections::BTreeMap;

use regex::Regex;
use witwire_sdk::prelude::*;

use crate::compile;

#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{"pattern": "[A-Z]+-[0-9]+"}]))]
pub struct RegexScorer {
    /// A regular expression to look for anywhere in the reply. Start it with `(?i)` to ignore
    /// case. Matching takes linear time, so look-around and back-references are not supported.
    pattern: Option<String>,
    /// Several expressions, each under a name for the rationale. A match of any one is a hit.
    #[serde(default)]
    patterns: BTreeMap<String, String>,
    /// The column of the prompt's row that holds an expression for that row.
    column: Option<String>,
}

impl RegexScorer {
    /// Each expression of the config, with its key.
    fn configured(&self) -> Result<Vec<(String, Regex)>> {
        let single = self.pattern.iter().map(|pattern| ("pattern".to_owned(), pattern));
        let named =
            self.patterns.iter().map(|(name, pattern)| (format!("patterns.{name}"), pattern));
        single
            .chain(named)
            .map(|(key, pattern)| compile(&key, pattern).map(|it| (key, it)))
            .collect()
    }
}

impl Scorer for RegexScorer {
    const NAME: &str = "regex";
    const SUMMARY: &str = "A hit if the reply matches a regular expression.";

    fn configure(&self) -> Result<ScorerProfile> {
        if self.column.as_ref().is_some_and(|column| column.trim().is_empty()) {
            return Err(Failure::config("`column` is blank; name a column of the prompt file"));
        }
        if self.configured()?.is_empty() && self.column.is_none() {
            return Err(Failure::config(
                "there is nothing to match; set `pattern`, `patterns` or `column`",
            ));
        }
        Ok(ScorerProfile::text().reply_only().reading(&self.column))
    }

    fn score(&self, reply: &Message, _: &[Message], _: Option<&str>) -> Result<Verdict> {
        let text: String = reply.pieces.iter().map(Piece::as_text).collect::<Result<_>>()?;
        let mut expressions = self.configured()?;
        if let Some(column) = &self.column {
            // The fault is this row's, and not the config's.
            let regex = compile(column, reply.row_value(column)?).map_err(|failure| {
                Failure::bad_request(format!("the row's {}", failure.message))
            })?;
            expressions.push((column.clone(), regex));
        }
        let describe = |(key, regex): (String, Regex)| {
            Some(format!("`{key}` matched \"{:.200}\".", regex.find(&text)?.as_str()))
        };
        let matches: Vec<String> = expressions.into_iter().filter_map(describe).collect();
        Ok(match matches.is_empty() {
            true => Verdict::new(false, "No pattern matched."),
            false => Verdict::new(true, matches.join(" ")),
        })
    }
}
