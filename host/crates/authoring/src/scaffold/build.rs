//! Compiles a plugin's folder to a component, and installs the tools for that inside the folder.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use witwire_host::Environment;

use super::Language;

const RUST_TARGET: &str = "wasm32-wasip2";
const NEEDS_RUST: &str = "install Rust with rustup";
const NEEDS_PYTHON: &str = "install Python 3.11 or later, with its venv module";
const NEEDS_NODE: &str = "install Node.js 20.19 or later, with npm";
const PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };
const VENV_PYTHON: &str =
    if cfg!(windows) { ".venv/Scripts/python.exe" } else { ".venv/bin/python" };
const NPM: &str = if cfg!(windows) { "npm.cmd" } else { "npm" };

/// Builds the plugin in `folder`, and returns the path of the component: `NAME/NAME.wasm`.
pub fn build(folder: &Path, environment: &Environment) -> Result<PathBuf> {
    let folder = &fs::canonicalize(folder)
        .with_context(|| format!("cannot open the plugin's folder {}", folder.display()))?;
    let found = Language::ALL.into_iter().find(|found| folder.join(found.manifest()).is_file());
    let language = found.with_context(|| {
        format!(
            "{} has no Cargo.toml, pyproject.toml or package.json; name a plugin's folder, or \
             make one with `witwire plugin new`",
            folder.display()
        )
    })?;
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    // A hidden file is in no plugin folder's list, so a server never loads half of it.
    let (component, draft) = (folder.join(format!("{name}.wasm")), folder.join(".building.wasm"));
    let _ = fs::remove_file(&draft);
    let built = match language {
        Language::Rust => build_rust(folder, &draft, environment),
        Language::Python => build_python(folder, &draft),
        Language::Js => build_js(folder, &draft),
    };
    let built = built.and_then(|()| {
        super::notes::append(&draft, folder, language).context("the build left no component")?;
        fs::rename(&draft, &component)
            .with_context(|| format!("cannot write {}", component.display()))
    });
    let Err(error) = built else { return Ok(component) };
    let _ = fs::remove_file(&draft);
    // Left in place, the last build would be tested as if it were this one.
    let aside = folder.join(format!(".{name}.old.wasm"));
    Err(match fs::rename(&component, &aside) {
        Ok(()) => {
            error.context(format!("the build failed, and the last one is now {}", aside.display()))
        }
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => error,
        Err(cause) => error.context(format!(
            "{} is out of date, and cannot be moved ({cause})",
            component.display()
        )),
    })
}

fn build_rust(folder: &Path, component: &Path, environment: &Environment) -> Result<()> {
    let mut rustc = tool(folder, "rustc");
    rustc.args(["--print", "target-libdir", "--target", RUST_TARGET]).stdout(Stdio::piped());
    if !Path::new(run(&mut rustc, NEEDS_RUST)?.trim()).is_dir() {
        run(tool(folder, "rustup").args(["target", "add", RUST_TARGET]), NEEDS_RUST)
            .with_context(|| format!("cannot add the Rust target {RUST_TARGET}"))?;
    }

    let mut cargo = tool(folder, "cargo");
    cargo.args(["build", "--release", "--target", RUST_TARGET]);
    cargo.arg("--message-format=json-render-diagnostics").stdout(Stdio::piped());
    if let Some(shared) = environment.variable("CARGO_TARGET_DIR") {
        // A relative path starts where the user is, not where cargo runs.
        cargo.env("CARGO_TARGET_DIR", std::path::absolute(shared)?);
    }
    let built = rust_component(&run(&mut cargo, NEEDS_RUST)?, folder).with_context(|| {
        let manifest = folder.join("Cargo.toml");
        format!("{} builds no component; add \"cdylib\" to [lib] crate-type", manifest.display())
    })?;
    fs::copy(built, component).with_context(|| format!("cannot write {}", component.display()))?;
    Ok(())
}

/// The component that cargo's messages report for the crate in `folder`.
fn rust_component(messages: &str, folder: &Path) -> Option<PathBuf> {
    messages.lines().find_map(|line| {
        let message: Value = serde_json::from_str(line).ok()?;
        let manifest = fs::canonicalize(message["manifest_path"].as_str()?).ok()?;
        let mut files = message["filenames"].as_array()?.iter().filter_map(Value::as_str);
        let component = files.find(|file| file.ends_with(".wasm"))?;
        (manifest.parent() == Some(folder)).then(|| component.into())
    })
}

fn build_python(folder: &Path, component: &Path) -> Result<()> {
    let script = sdk_file(folder, "sdk/build.py")?;
    let requirements = sdk_file(folder, "sdk/requirements.txt")?;
    let python = || tool(folder, folder.join(VENV_PYTHON));
    install_once(&folder.join(".venv"), &fs::read_to_string(&requirements)?, || {
        let is_recent = "import sys; sys.exit(sys.version_info < (3, 11))";
        run(tool(folder, PYTHON).args(["-c", is_recent]), NEEDS_PYTHON)
            .and_then(|_| run(tool(folder, PYTHON).args(["-m", "venv", ".venv"]), NEEDS_PYTHON))
            .context(NEEDS_PYTHON)?;
        run(python().args(["-m", "pip", "install", "-r"]).arg(&requirements), NEEDS_PYTHON)
    })?;
    run(python().arg(script).arg(component), "remove .venv and build again").map(drop)
}

fn build_js(folder: &Path, component: &Path) -> Result<()> {
    let script = sdk_file(folder, "sdk/build.js")?;
    let path = folder.join("package.json");
    let manifest: Value = serde_json::from_slice(&fs::read(&path)?)
        .with_context(|| format!("{} is not JSON", path.display()))?;
    let packages = format!("{} {}", manifest["dependencies"], manifest["devDependencies"]);
    install_once(&folder.join("node_modules"), &packages, || {
        let install = ["install", "--include=dev", "--no-audit", "--no-fund"];
        run(tool(folder, NPM).args(install), NEEDS_NODE)
    })?;
    run(tool(folder, "node").arg(script).arg(component), NEEDS_NODE).map(drop)
}

fn sdk_file(folder: &Path, name: &str) -> Result<PathBuf> {
    let path = folder.join(name);
    ensure!(
        path.is_file(),
        "{} is missing; copy the folder sdk from a plugin that `witwire plugin new` made",
        path.display()
    );
    Ok(path)
}

/// Runs `install`, unless it has already put the same `packages` into `tools`.
fn install_once(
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
fn tool(folder: &Path, program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    command.current_dir(folder).stdin(Stdio::null()).stdout(io::stderr()).stderr(Stdio::inherit());
    command
}

/// Returns the command's stdout, if that was piped.
fn run(command: &mut Command, if_missing: &str) -> Result<String> {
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
