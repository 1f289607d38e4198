//! `target import`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use witwire_capture::{Imported, Wanted};
use witwire_host::prompts::read_text;

use super::global::DEFAULT_CONFIG;
use super::input::text_or_stdin;
use super::terminal::{inline, reveal};
use super::{Global, Held};

#[derive(Args)]
pub struct Import {
    /// A HAR file, a file of curl commands, one such command, or - for standard input
    #[arg(value_name = "FILE")]
    capture: String,
    /// The message that you sent while the capture ran
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: String,
    /// A few words of the app's answer
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reply: Option<String>,
    /// The new target's name
    #[arg(long, default_value = "app")]
    name: String,
    /// Print the target, and leave the config as it is
    #[arg(long)]
    dry_run: bool,
}

pub fn import(
    global: &Global,
    Import { capture, prompt, reply, name, dry_run }: Import,
) -> Result<Held> {
    let (text, place) = match capture.as_str() {
        "-" => (text_or_stdin(None, false)?.unwrap_or_default(), "standard input"),
        command if command.trim_start().starts_with("curl ") => (command.into(), "the command"),
        path => (read_text(path.as_ref())?, path),
    };
    let wanted = Wanted { name: &name, prompt: prompt.trim(), reply: reply.as_deref() };
    let imported =
        witwire_capture::import(&text, wanted).with_context(|| format!("cannot import {place}"))?;
    let (path, toml) =
        (global.config_file().unwrap_or(PathBuf::from(DEFAULT_CONFIG)), imported.toml()?);
    if !dry_run {
        imported.added_to(&path)?.commit()?;
    }
    let describe = |Imported { variables, notes, .. }: &Imported| {
        let variables = variables.iter().map(|(name, meaning)| format!("Set {name} to {meaning}."));
        let notes = notes.iter().map(|note| format!("Note: {note}."));
        let next = (!dry_run).then(|| {
            format!("Added to {}. Try it: witwire send {name} \"Hello.\"", path.display())
        });
        let lines = variables.chain(notes).chain(next).map(|line| format!("\n# {}", inline(&line)));
        reveal(&toml) + &lines.collect::<String>()
    };
    global.print(&imported, describe).map(|()| true)
}
