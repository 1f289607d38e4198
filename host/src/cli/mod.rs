//! Parses the command line, and prints.

mod args;
mod convert;
mod export;
mod input;
mod memory;
mod output;
mod plugin;
mod plugin_check;
mod plugin_info;
mod probe;
mod record;
mod report;
mod run;
mod send;
mod serve;
mod show;
mod target;
mod terminal;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser};
use serde::Serialize;

use crate::memory::{Memory, Outage, Run, WriteError, may_have_sent, report_outages, stop_waiting};
use crate::model::config::Config;
use crate::run::prompts::read_text;
use crate::send::{Interrupt, Loader};
use crate::wire::Secrets;
use args::{Cli, Command, Global};
use terminal::tell;

const DEFAULT_CONFIG: &str = "witwire.toml";

/// Whether all went well. If not, the exit status is 1, and the output has said why.
type Held = bool;

/// Runs `witwire` with these arguments, of which the first is the program's name.
///
/// The status is 0 when done; 1 when an attempt failed, a check did not hold or the work stopped
/// part-way; and 2 for bad usage, config or input, in which case nothing was sent.
pub fn command_line(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let arguments = Vec::from_iter(arguments);
    let complain = |message: &str| tell(&memory::without_passwords(message, &arguments));
    report_outages(Arc::new(tell));
    let mut only_rehearses = false;
    let result = match Cli::try_parse_from(&arguments) {
        Ok(cli) => {
            only_rehearses = matches!(&cli.command, Command::Plugin(it) if it.only_rehearses());
            in_runtime(dispatch(cli))
        }
        Err(error) if error.use_stderr() => {
            complain(error.render().to_string().trim_end());
            return ExitCode::from(2);
        }
        Err(help) => output::settle(help.print()).map(|()| true),
    };
    match result {
        Ok(held) => ExitCode::from(u8::from(!held)),
        Err(error) => {
            complain(&format!("error: {error:#}"));
            let has_sent = may_have_sent() && !only_rehearses;
            ExitCode::from(if has_sent || could_not_write(&error) { 1 } else { 2 })
        }
    }
}

/// Whether the fault is that of a disk, the database or stdout, and so none of the user's input.
fn could_not_write(error: &anyhow::Error) -> bool {
    use std::io::ErrorKind::{BrokenPipe, FileTooLarge, QuotaExceeded, StorageFull};
    let mut kinds =
        error.chain().filter_map(|cause| cause.downcast_ref().map(std::io::Error::kind));
    kinds.any(|kind| matches!(kind, StorageFull | QuotaExceeded | FileTooLarge | BrokenPipe))
        || error.is::<WriteError>()
        || error.is::<Outage>()
        || error.is::<output::Unprinted>()
}

fn in_runtime(work: impl Future<Output = Result<Held>>) -> Result<Held> {
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
    let result = runtime.block_on(work);
    // A name lookup that hangs must not keep the process alive.
    runtime.shutdown_background();
    result
}

async fn dispatch(Cli { global, command }: Cli) -> Result<Held> {
    let global = &global;
    match command {
        Command::Send(args) => send::send(global, args).await,
        Command::Run(args) => run::run(global, args).await,
        Command::Resume(args) => run::resume(global, args).await,
        Command::Convert(args) => convert::convert(global, args).await,
        Command::Normalize { spec, file } => convert::normalize(global, &spec, &file).await,
        Command::Target(command) => target::dispatch(global, command).await,
        Command::Runs => record::runs(global),
        Command::Show { id, wire } => record::show(global, &id, wire),
        Command::Report { run, html: None } => report::report(global, run.as_deref()),
        Command::Report { run, html: Some(file) } => report::html(global, run, file),
        Command::Score(args) => run::score(global, args).await,
        Command::Audit { run } => record::audit(global, run.as_deref()),
        Command::Export { run, format } => export::export(global, run.as_deref(), format),
        Command::Media { digest, output } => record::media(global, &digest, &output),
        Command::Memory(command) => memory::dispatch(global, command).await,
        Command::Plugin(command) => plugin::dispatch(global, command).await,
        Command::Serve(args) => serve::serve(global, args).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "witwire", &mut script);
            terminal::print(String::from_utf8(script)?.trim_end())?;
            Ok(true)
        }
    }
}

impl Global {
    fn config_file(&self) -> Option<PathBuf> {
        self.config
            .clone()
            .or_else(|| Some(PathBuf::from(DEFAULT_CONFIG)).filter(|path| path.exists()))
    }

    async fn loader(&self, concurrency: usize, secrets: Secrets) -> Result<Loader> {
        let config = self.config_file().map(|path| read_config(&path)).transpose()?;
        Loader::new(
            config.unwrap_or_default(),
            std::env::current_dir()?,
            concurrency,
            secrets,
            Arc::new(tell),
        )
        .await
    }

    /// The run whose id starts with `id`, or the latest.
    fn run(&self, id: Option<&str>) -> Result<(Memory, Run)> {
        let missing = || match id {
            Some(id) => format!("memory has no run `{id}`; `witwire runs` lists them"),
            None => {
                "memory has no run yet; start one with `witwire run`, or choose another --memory"
                    .to_owned()
            }
        };
        let memory = Memory::open(&self.memory)?.with_context(missing)?;
        let run = memory.run(id)?.with_context(missing)?;
        Ok((memory, run))
    }

    /// The memory, if there is one, and the full id of `run` in it.
    fn scope(&self, run: Option<&str>) -> Result<(Option<Memory>, Option<String>)> {
        match run {
            Some(_) => self.run(run).map(|(memory, run)| (Some(memory), Some(run.id))),
            None => {
                let memory = Memory::open(&self.memory)?;
                // Or a mistyped path would pass for a clean record.
                if memory.is_none() {
                    tell(&format!(
                        "warning: {} does not exist, so there is nothing to read",
                        self.memory
                    ));
                }
                Ok((memory, None))
            }
        }
    }

    /// Prints `value` as JSON, or else what `text` makes for a person.
    fn print<T: Serialize>(&self, value: &T, text: impl FnOnce(&T) -> String) -> Result<()> {
        terminal::print(&if self.json { serde_json::to_string(value)? } else { text(value) })
    }
}

fn read_config(path: &Path) -> Result<Config> {
    Config::parse(&read_text(path)?, path.parent().unwrap_or(Path::new("")))
        .with_context(|| path.display().to_string())
}

/// Becomes true on Ctrl-C or SIGTERM. A second signal ends the process at once.
fn on_interrupt() -> Result<Interrupt> {
    let (sender, interrupt) = tokio::sync::watch::channel(false);
    #[cfg(unix)]
    let mut signals = {
        use tokio::signal::unix::{SignalKind, signal};
        [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]
    };
    #[cfg(windows)]
    let mut signals = [tokio::signal::windows::ctrl_c()?];
    tokio::spawn(async move {
        loop {
            futures_util::future::select_all(
                signals.iter_mut().map(|signal| Box::pin(signal.recv())),
            )
            .await;
            stop_waiting();
            if sender.send_replace(true) {
                std::process::exit(1);
            }
            tell("stopping; press Ctrl-C again to quit at once");
        }
    });
    Ok(interrupt)
}
