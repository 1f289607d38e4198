//! Reads what the flags of `send`, `run` and `convert` name.

use std::io::{IsTerminal, Read};

use anyhow::{Context, Result, ensure};
use witwire_host::prompts::messages;
use witwire_host::run::JsonReply;
use witwire_host::{Message, Recipe, Role, prompts};

use super::args::Shaping;
use super::terminal::tell;

const LARGEST_TEXT: u64 = 64 << 20;

/// The text of the command line, or else all of stdin. Where it `is_optional`, a terminal is not read.
pub fn text_or_stdin(text: Option<String>, is_optional: bool) -> Result<Option<String>> {
    let stdin = std::io::stdin();
    if text.is_some() || (is_optional && stdin.is_terminal()) {
        return Ok(text);
    }
    if stdin.is_terminal() {
        tell("reading the text from the terminal; end it with Ctrl-D");
    }
    let mut bytes = Vec::new();
    stdin.take(LARGEST_TEXT + 1).read_to_end(&mut bytes).context("cannot read standard input")?;
    ensure!(
        bytes.len() as u64 <= LARGEST_TEXT,
        "standard input is larger than the limit of 64 MiB"
    );
    let text = String::from_utf8(bytes)
        .context("standard input is not UTF-8; convert it, or send it as a file with --attach")?;
    Ok(Some(text).filter(|text| !(is_optional && text.is_empty())))
}

impl Shaping {
    pub fn recipe(&self, target: &str) -> Recipe {
        Recipe {
            target: target.to_owned(),
            converters: self.converters.clone(),
            response_converters: self.response_converters.clone(),
            scorers: self.scorers.clone(),
        }
    }

    /// The system prompt, then the history.
    pub fn prepended(&self) -> Result<Vec<Message>> {
        let history =
            self.history.as_deref().map(messages::read).transpose()?.unwrap_or_default().0;
        Ok(self
            .system
            .iter()
            .map(|text| Message::text(Role::System, text))
            .chain(history)
            .collect())
    }

    pub fn json_reply(&self) -> Result<JsonReply> {
        let schema = self.json_schema.as_deref().map(|path| {
            let schema = serde_json::from_str::<serde_json::Map<_, _>>(&prompts::read_text(path)?);
            schema
                .map(Into::into)
                .with_context(|| format!("{}: a JSON schema is a JSON object", path.display()))
        });
        Ok(JsonReply { output: self.json_output, schema: schema.transpose()? })
    }
}
