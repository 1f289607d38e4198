use witwire_sdk::prelude::*;

use crate::{fold_case, whole_text};

#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{"substring": "example"}]))]
pub struct Substring {
    /// The text to look for in the reply. Set this or `column`.
    substring: Option<String>,
    /// The column of the prompt's row that holds the text to look for.
    column: Option<String>,
    /// Whether the reply must be that text and nothing more, as for an expected answer.
    #[serde(default)]
    whole_reply: bool,
    /// Whether upper and lower case differ.
    #[serde(default)]
    case_sensitive: bool,
    /// Whether whitespace at the two ends of the text is ignored, and with `whole_reply` also at
    /// those of the reply.
    #[serde(default = "yes")]
    ignore_whitespace: bool,
}

fn yes() -> bool {
    true
}

impl Substring {
    fn trimmed<'a>(&self, text: &'a str) -> &'a str {
        if self.ignore_whitespace { text.trim() } else { text }
    }

    fn folded(&self, text: &str) -> String {
        if self.case_sensitive { text.to_owned() } else { fold_case(text) }
    }
}

impl Scorer for Substring {
    const NAME: &str = "substring";
    const SUMMARY: &str = "A hit if the reply contains a given text, or one from the prompt's row.";

    fn configure(&self) -> Result<ScorerProfile> {
        let problem = match (&self.substring, &self.column) {
            (None, None) => {
                "`substring` is missing; give the text to look for, or `column` for a text from each row"
            }
            (Some(_), Some(_)) => "`substring` and `column` are both set; keep one",
            (Some(text), None) if self.trimmed(text).is_empty() => match self.whole_reply {
                true => "`substring` is blank; give the text that the reply must be",
                false => {
                    "`substring` is blank, so every reply would be a hit; give the text to look for"
                }
            },
            (None, Some(name)) if name.trim().is_empty() => {
                "`column` is blank; name a column of the prompt file"
            }
            _ => return Ok(ScorerProfile::text().reply_only().reading(&self.column)),
        };
        Err(Failure::config(problem))
    }

    fn score(&self, reply: &Message, _: &[Message], _: Option<&str>) -> Result<Verdict> {
        let (wanted, source) = match &self.column {
            Some(column) => (reply.row_value(column)?, format!(", the row's `{column}`")),
            None => (self.substring.as_deref().unwrap_or_default(), String::new()),
        };
        let (text, wanted) = (self.folded(&whole_text(reply)?), self.trimmed(wanted));
        let (hit, verbs) = match self.whole_reply {
            true => (self.trimmed(&text) == self.folded(wanted), ["is not", "is"]),
            false => (text.contains(&self.folded(wanted)), ["does not contain", "contains"]),
        };
        let verb = verbs[usize::from(hit)];
        Ok(Verdict::new(hit, format!("The reply {verb} \"{wanted}\"{source}.")))
    }
}
