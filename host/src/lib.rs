//! The command line, for the `witwire` program and the Python package. It parses, prints, and gives
//! the host its environment.

#![deny(unsafe_code, clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod args;
mod budget;
mod campaign;
mod capture;
mod compare;
mod convert;
mod export;
mod gate;
mod global;
mod input;
mod label;
mod memory;
mod output;
mod plugin;
mod plugin_check;
mod plugin_info;
mod probe;
pub mod process;
mod record;
mod replay;
mod report;
mod review;
mod run;
mod runs;
mod seal;
mod send;
mod serve;
mod shipping;
mod show;
mod target;
mod terminal;

use std::ffi::OsString;

use anyhow::Result;
use args::{Cli, Command};
use clap::{CommandFactory, Parser};
use global::Global;
pub use report::{plain_report, remarks};
use terminal::tell;
use witwire_host::{Error, Fault, Record};

/// Whether all went well. If not, the exit status is 1, and the output has said why.
type Held = bool;

/// The command did its work, and its answer is no.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Unmet(String);

/// The status is 0 when done; 1 when an attempt failed, a check did not hold or the work stopped
/// part-way; 2 for bad usage, config or input, in which case nothing was sent; and 3 when a replay
/// differs or a gate fails.
pub fn main(arguments: &[OsString]) -> u8 {
    process::allow_many_sockets();
    let complain = |message: &str| tell(&memory::without_passwords(message, arguments));
    let mut has_sent = false;
    let result = match Cli::try_parse_from(arguments) {
        Ok(Cli { global, command }) => {
            let result = in_runtime(dispatch(&global, command));
            has_sent = global.record.get().is_some_and(Record::may_have_sent);
            result
        }
        Err(error) if error.use_stderr() => {
            complain(error.render().to_string().trim_end());
            return 2;
        }
        Err(help) => output::settle(help.print()).map(|()| true),
    };
    match result {
        Ok(held) => u8::from(!held),
        Err(error) => {
            complain(&format!("error: {error:#}"));
            if error.is::<Unmet>() {
                return 3;
            }
            let is_unprinted = error.is::<output::Unprinted>();
            let is_input = !has_sent && !is_unprinted && Error::from(error).fault != Fault::Storage;
            if is_input { 2 } else { 1 }
        }
    }
}

fn in_runtime(work: impl Future<Output = Result<Held>>) -> Result<Held> {
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
    let result = runtime.block_on(work);
    // A name lookup that hangs must not keep the process alive.
    runtime.shutdown_background();
    result
}

async fn dispatch(global: &Global, command: Command) -> Result<Held> {
    match command {
        Command::Send(args) => send::send(global, args).await,
        Command::Run(args) => run::run(global, args).await,
        Command::Resume(args) => run::resume(global, args).await,
        Command::Campaign(args) => campaign::start(global, args).await,
        Command::Convert(args) => convert::convert(global, args).await,
        Command::Normalize { spec, file } => convert::normalize(global, &spec, &file).await,
        Command::Target(command) => target::dispatch(global, command).await,
        Command::Runs { command } => runs::dispatch(global, command).await,
        Command::Show { id, wire } => record::show(global, &id, wire),
        Command::Report { run, by, html } => report::report(global, run, by.as_deref(), html),
        Command::Compare(args) => compare::compare(global, args),
        Command::Gate(flags) => gate::gate(global, flags),
        Command::Label(command) => label::dispatch(global, command).await,
        Command::Seal { run } => seal::seal(global, run.as_deref()).await,
        Command::Verify { run, digest } => seal::verify(global, run.as_deref(), digest.as_deref()),
        Command::Score(args) => run::score(global, args).await,
        Command::Replay(args) => replay::replay(global, args).await,
        Command::Audit { run } => record::audit(global, run.as_deref()),
        Command::Export { run, format, bundle: None } => {
            export::export(global, run.as_deref(), format)
        }
        Command::Export { run, bundle: Some(file), .. } => {
            let (run, file) = global.run_and_file(run, file);
            seal::export_bundle(global, run.as_deref(), file.as_deref())
        }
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
