//! `memory`, and keeping a memory's password out of errors.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Subcommand;
use witwire_host::Record;
use witwire_host::record::{Copied, may_hold_password};

use super::terminal::{count, inline};
use super::{Global, Held, seal};

#[derive(Subcommand)]
pub enum Command {
    /// Add all of one memory to another; safe to repeat
    Copy {
        /// A SQLite file or a postgres:// URL
        from: String,
        /// The same; it is made if it does not exist
        to: String,
    },
    /// Add the runs of a file that `export --bundle` wrote; safe to repeat
    Import { file: PathBuf },
    /// Make any counts and index entries that are missing, and rewrite the files without what was deleted
    Compact,
}

pub async fn dispatch(global: &Global, command: Command) -> Result<Held> {
    let copied = match command {
        Command::Copy { from, to } => {
            let source = Record::open(&from, &global.environment())?.with_context(|| {
                let place = if may_hold_password(&from) { "in that database" } else { &from };
                format!(
                    "there is no memory to copy ({place}); `memory copy` takes the source first"
                )
            })?;
            source.copy_into(&Record::create(&to, &global.environment())?).await?
        }
        Command::Import { file } => {
            seal::checked_bundle(&file)?.import(&global.create_record()?).await?
        }
        Command::Compact => {
            let record =
                global.open_record()?.context("there is no memory; choose another --memory")?;
            record.catch_up().await?;
            record.compact()?;
            return global
                .print(&serde_json::json!({"compacted": true}), |_| "Compacted.".into())
                .map(|()| true);
        }
    };
    global.print(&copied, text)?;
    Ok(copied.runs_left_out.is_empty() && copied.conversations_left_out.is_empty())
}

fn text(copied: &Copied) -> String {
    let mut lines = vec![format!(
        "Copied {} and {}; the destination lacked {} of the attempts or had them in an earlier state.",
        count(copied.runs, "run"),
        count(copied.attempts, "attempt"),
        copied.attempts_written,
    )];
    for (what, ids) in
        [("run", &copied.runs_left_out), ("conversation", &copied.conversations_left_out)]
    {
        lines.extend(ids.iter().map(|id| {
            inline(&format!("Left out the {what} {id}, which was continued in both memories."))
        }));
    }
    lines.join("\n")
}

/// An error may quote an argument, and a database's URL may have been typed in any place.
pub fn without_passwords(message: &str, arguments: &[OsString]) -> String {
    let mut message = message.to_owned();
    for argument in arguments.iter().map(|argument| argument.to_string_lossy()) {
        let option = argument.split_once('=').filter(|(name, _)| name.starts_with("--"));
        let value = option.map_or(&*argument, |(_, value)| value);
        let lower_case = value.trim().to_ascii_lowercase();
        let is_address = lower_case.contains("postgres") || lower_case.starts_with("password=");
        if is_address && may_hold_password(value) && value.contains(['@', '=']) {
            message = message.replace(value, "postgres://…");
        }
    }
    message
}
