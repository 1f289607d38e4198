//! Compiles a plugin's folder to a component, and installs the tools for that inside the folder.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{fs, io};

use anyhow::{Context, Result};
use serde_json::Value;
use witwire_host::Environment;

use super::tools::{install_once, run, run_script, sdk_file, tool};
use super::{Language, python};

const RUST_TARGET: &str = "wasm32-wasip2";
const NEEDS_RUST: &str = "install Rust with rustup";
const NEEDS_NODE: &str = "install Node.js 20.19 or later, with npm";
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
        Language::Python => python::build(folder, &folder.join(".venv"), &draft),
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
    run_script(tool(folder, "node").arg(script).arg(component), NEEDS_NODE)
}
