//! Finds the calls of one chat turn in a capture, and writes the target that makes them. It sends
//! nothing, and what it writes names a variable in place of each secret.

mod call;
mod curl;
mod gradio;
mod har;
mod login;
mod reply;
mod shell;
mod socket;
mod table;
mod template;
mod turn;

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use heck::ToShoutySnakeCase;
use serde::Serialize;
use serde_json::{Value, json};
use url::Url;

/// What the user said and saw while the capture ran.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    /// The target's.
    pub name: &'a str,
    pub prompt: &'a str,
    /// Some words of it are enough.
    pub reply: Option<&'a str>,
}

#[derive(Default, Serialize)]
pub struct Imported {
    pub name: String,
    /// The target's table.
    pub target: Value,
    /// The variables to set, each with what it stands for.
    pub variables: BTreeMap<String, String>,
    /// What the capture leaves open.
    pub notes: Vec<String>,
}

/// `capture` is a HAR file, or curl commands.
pub fn import(capture: &str, wanted: Wanted) -> Result<Imported> {
    ensure!(!wanted.prompt.trim().is_empty(), "--prompt is empty; give the message that you typed");
    ensure!(
        wanted.reply.is_none_or(|reply| reply.contains(char::is_alphanumeric)),
        "--reply has no word; give a few of those that the app answered"
    );
    let mut imported = Imported { name: wanted.name.into(), ..Imported::default() };
    let calls = match capture.trim_start().starts_with('{') {
        true => har::calls(capture, &mut imported.notes)?,
        false => curl::calls(capture)?,
    };
    if !gradio::import(&calls, wanted, &mut imported)?
        && !socket::import(&calls, wanted, &mut imported)?
    {
        turn::import(&calls, wanted, &mut imported)?;
    }
    table::prune(&mut imported.target);
    Ok(imported)
}

impl Imported {
    fn begin(&mut self, plugin: &str, url: &Url) {
        self.target = json!({"plugin": plugin, "endpoint": url.origin().ascii_serialization()});
    }

    /// Names the variable for a secret. A shell's own variable in its place keeps its name.
    fn variable(&mut self, name: &str, value: &str, meaning: String) -> String {
        let own = value.strip_prefix('$').map(|name| name.trim_matches(['{', '}']));
        let is_name = |name: &&str| {
            name.starts_with(|first: char| first.is_ascii_uppercase())
                && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
        };
        let made = || {
            let plain = format!("{} {name}", self.name).replace(|c: char| !c.is_ascii(), " ");
            plain.trim_start_matches(|c: char| !c.is_alphabetic()).to_shouty_snake_case()
        };
        let variable = own.filter(is_name).map_or_else(made, str::to_owned);
        self.variables.insert(variable.clone(), meaning);
        variable
    }

    /// Gives the slot for a secret in a body or a query.
    fn secret_slot(&mut self, key: &str, value: &str) -> String {
        let name = template::slot_name(key);
        let variable = self.variable(&name, value, format!("the value of `{key}`"));
        self.target["secrets_env"][&name] = variable.into();
        format!("{{SECRET.{name}}}")
    }

    fn secret_header(&mut self, name: &str, value: &str) {
        match value.strip_prefix("Bearer ").filter(|_| name == "authorization") {
            Some(token) => {
                let variable = self.variable("token", token, "the token after `Bearer`".into());
                self.target["api_key_env"] = variable.into();
            }
            None => {
                let variable = self.variable(name, value, format!("the header {name}"));
                self.target["headers_env"][name] = variable.into();
            }
        }
    }

    fn secret_cookies(&mut self, names: &[&str]) {
        let shape = Vec::from_iter(names.iter().map(|name| format!("{name}=..."))).join("; ");
        self.target["headers_env"]["cookie"] =
            self.variable("cookie", "", format!("the cookies, as {shape}")).into();
        self.note("all conversations share the cookies. If the app follows a chat by them, capture its login too".into());
    }

    /// Gives the secrets of a call that stands alone their variables, and the rest of its headers.
    fn headers_of(&mut self, call: &call::Call) -> Value {
        let cookies = Vec::from_iter(call.secret_cookies().into_iter().map(|(name, _)| name));
        if !cookies.is_empty() {
            self.secret_cookies(&cookies);
        }
        let mut templater =
            template::Templater { imported: self, prompt: "\0", trace: &mut |_, _| None };
        Value::from_iter(templater.headers(call))
    }

    fn note(&mut self, note: String) {
        self.notes.extend((!self.notes.contains(&note)).then_some(note));
    }
}
