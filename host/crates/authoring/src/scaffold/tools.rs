//! Installs and runs the programs that build a plugin.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};

pub fn sdk_file(folder: &Path, name: &str) -> Result<PathBuf> {
    let path = folder.join(name);
    ensure!(
        path.is_file(),
        "{} is missing; copy the folder sdk from a plugin that `witwire plugin new` made",
        path.display()
    );
    Ok(path)
}

/// Runs `install`, unless it has already put the same `packages` into `tools`.
pub fn install_once(
    tools: &Path,
    packages: &str,
    install: impl FnOnce() -> Result<String>,
) -> Result<()> {
    let stamp = tools.join(".witwire-installed");
    if fs::read_to_string(&stamp).is_ok_and(|installed| installed == packages) {
        return Ok(());
    }
    install().with_context(|| format!("cannot install the build tools in {}", tools.display()))?;
    fs::write(&stamp, packages).with_context(|| format!("cannot write {}", stamp.display()))
}

/// A program whose output goes to stderr, since stdout may be a JSON document.
pub fn tool(folder: &Path, program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    command.current_dir(folder).stdin(Stdio::null()).stdout(io::stderr()).stderr(Stdio::inherit());
    command
}

/// Returns the command's stdout, if that was piped.
pub fn run(command: &mut Command, if_missing: &str) -> Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command.output().with_context(|| format!("cannot run {program}; {if_missing}"))?;
    if !output.status.success() {
        let arguments: Vec<_> = command.get_args().map(|word| word.to_string_lossy()).collect();
        bail!(
            "`{program} {}` failed ({}); its output is above",
            arguments.join(" "),
            output.status
        );
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Runs a script of the SDK's, which explains its own failure.
pub fn run_script(command: &mut Command, if_missing: &str) -> Result<()> {
    let program = command.get_program().to_string_lossy().into_owned();
    let status = command.status().with_context(|| format!("cannot run {program}; {if_missing}"))?;
    ensure!(status.success(), "the plugin was not built; the cause is above");
    Ok(())
}
