//! `plugin import`: a component from classes that were written for PyRIT.

use std::fs;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Error, Result, ensure};
use serde_json::json;
use witwire_host::Environment;

use super::{Language, create, python};

/// `FILE.py`, for all its classes, or `FILE.py:CLASS`.
#[derive(Clone, Debug)]
pub struct Classes {
    file: PathBuf,
    class: Option<String>,
}

impl FromStr for Classes {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let named = text.rsplit_once(':').filter(|(file, _)| file.ends_with(".py"));
        let (file, class) = named.map_or((text, None), |(file, class)| (file, Some(class.into())));
        ensure!(file.ends_with(".py"), "give a Python file, as FILE.py or FILE.py:CLASS");
        Ok(Self { file: file.into(), class })
    }
}

impl Classes {
    /// The class's name in lower case with hyphens, or else the file's.
    pub fn usual_output(&self) -> PathBuf {
        let stem = || self.file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let name = self.class.as_deref().map_or_else(stem, heck::ToKebabCase::to_kebab_case);
        format!("{name}.wasm").into()
    }
}

/// Builds `component` from the classes, with `packages` beside those that their files import.
pub fn import(
    classes: &[Classes],
    packages: &[String],
    component: &Path,
    environment: &Environment,
) -> Result<()> {
    let beside = component.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."));
    let scratch = tempfile::Builder::new().prefix(".witwire-import").tempdir_in(beside);
    let scratch = scratch.with_context(|| format!("cannot write in {}", beside.display()))?;
    let folder = &fs::canonicalize(scratch.path())?;
    create::write(folder, create::sdk_files(Language::Python)?)?;

    let classes: Vec<_> = classes.iter().map(|it| json!([it.file, it.class])).collect();
    python::gather(folder, &json!({"classes": classes, "packages": packages}))?;
    // Installed once for all imports, as there is no folder of the plugin's own.
    let shared = environment.cache.as_ref().filter(|cache| cache.is_dir());
    let draft = folder.join("draft.wasm");
    python::build(folder, &shared.unwrap_or(folder).join("python-tools"), &draft)?;
    fs::rename(draft, component).with_context(|| format!("cannot write {}", component.display()))
}
