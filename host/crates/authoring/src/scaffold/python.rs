//! Runs the Python SDK's scripts.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use super::tools::{install_once, run, run_script, sdk_file, tool};

const NEEDS_PYTHON: &str = "install Python 3.11 or later, with its venv module";
const PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };
const IN_VENV: &str = if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" };

/// Builds the plugin in `folder` with the tools in the virtual environment `tools`.
pub fn build(folder: &Path, tools: &Path, component: &Path) -> Result<()> {
    let script = sdk_file(folder, "sdk/build.py")?;
    let requirements = sdk_file(folder, "sdk/requirements.txt")?;
    let python = || tool(folder, tools.join(IN_VENV));
    fs::create_dir_all(tools)?;
    let turn = File::create(tools.join(".witwire-lock"))?;
    turn.lock()?;
    install_once(tools, &fs::read_to_string(&requirements)?, || {
        check_version(folder)?;
        run(tool(folder, PYTHON).args(["-m", "venv"]).arg(tools), NEEDS_PYTHON)
            .context(NEEDS_PYTHON)?;
        let install = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "-r"];
        run(python().args(install).arg(&requirements), NEEDS_PYTHON)
    })?;
    drop(turn);
    let fix = format!("remove {} and build again", tools.display());
    run_script(python().arg("-B").arg(script).arg(component), &fix)
}

/// Copies PyRIT classes into `folder`, with all that they need.
pub fn gather(folder: &Path, request: &Value) -> Result<()> {
    check_version(folder)?;
    let mut python = tool(Path::new("."), PYTHON);
    python.arg("-B").arg(sdk_file(folder, "sdk/import_pyrit.py")?);
    run_script(python.arg(folder).arg(request.to_string()), NEEDS_PYTHON)
}

fn check_version(folder: &Path) -> Result<()> {
    let is_recent = "import sys; sys.exit(sys.version_info < (3, 11))";
    run(tool(folder, PYTHON).args(["-c", is_recent]), NEEDS_PYTHON).map(drop).context(NEEDS_PYTHON)
}
