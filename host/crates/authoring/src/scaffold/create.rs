//! Writes a new plugin from the embedded templates.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, File, include_dir};
use toml_edit::DocumentMut;

use super::Language;

/// A file here may end in `.in`, which hides it from cargo and git until it is
/// written.
static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates");
static WIT: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../../wit");
static RUST_SDK: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../../sdk/rust/src");
static PYTHON_SDK: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../../sdk/python/witwire_sdk");
static FOR_PYRIT: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../../sdk/python/for_pyrit");
static JS_SDK: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../../sdk/js/src");

/// A file of the repository, by its name in `folder`.
macro_rules! file_in {
    ($folder:literal, $name:literal) => {
        (
            PathBuf::from($name),
            include_str!(concat!("../../../../../", $folder, "/", $name)).to_owned(),
        )
    };
}

const KINDS: [&str; 4] = ["target", "converter", "normalizer", "scorer"];
const LONGEST_NAME: usize = 64;

/// Writes a working plugin, named after `folder`, which must be new or empty.
pub fn create(folder: &Path, kind: &str, language: Language) -> Result<()> {
    ensure!(KINDS.contains(&kind), "{kind:?} is not a plugin kind; use {}", KINDS.join(", "));
    let name = plugin_name(folder)?;
    let is_free = !folder.exists() || folder.read_dir().is_ok_and(|mut old| old.next().is_none());
    ensure!(is_free, "{} already exists; choose another name, or remove it", folder.display());

    let mut files = plugin_files(&name, kind, language)?;
    files.extend(sdk_files(language)?);
    write(folder, files)
}

pub(super) fn write(folder: &Path, files: Vec<(PathBuf, String)>) -> Result<()> {
    for (path, text) in files {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| fs::write(&path, text))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

fn plugin_name(folder: &Path) -> Result<String> {
    let absolute = std::path::absolute(folder).unwrap_or_default();
    let name = absolute.file_name().unwrap_or_default().to_string_lossy();
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_".contains(c);
    ensure!(
        name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.chars().all(is_allowed)
            && name.len() <= LONGEST_NAME,
        "{name:?} cannot name a plugin; start with a lower-case letter, and use at most \
         {LONGEST_NAME} lower-case letters, digits, - and _"
    );
    Ok(name.into_owned())
}

fn plugin_files(name: &str, kind: &str, language: Language) -> Result<Vec<(PathBuf, String)>> {
    let (test, language) = (language.test_command(), language.name());
    let mut files = files_under(&TEMPLATES, &format!("{language}/common"))?;
    files.extend(files_under(&TEMPLATES, &format!("{language}/{kind}s"))?);
    files.extend(files_under(&TEMPLATES, "common")?);
    let usage = text_of(&TEMPLATES, &format!("usage/{kind}.md"))?;
    for (_, text) in &mut files {
        *text = text.replace("{usage}\n", usage).replace("{kind}", kind).replace("{test}", test);
        *text = text.replace("PLUGIN_NAME", &name.replace('-', "_")).replace("PLUGIN-NAME", name);
    }
    Ok(files)
}

pub(super) fn sdk_files(language: Language) -> Result<Vec<(PathBuf, String)>> {
    let (source, folder, mut files) = match language {
        Language::Rust => {
            let (path, manifest) = file_in!("sdk/rust", "Cargo.toml");
            (&RUST_SDK, "src", vec![(path, without_workspace(&manifest)?)])
        }
        Language::Python => (
            &PYTHON_SDK,
            "witwire_sdk",
            vec![
                file_in!("sdk/python", "build.py"),
                file_in!("sdk/python", "dependencies.py"),
                file_in!("sdk/python", "import_pyrit.py"),
                file_in!("sdk/python", "requirements.txt"),
            ],
        ),
        Language::Js => {
            (&JS_SDK, "src", vec![file_in!("sdk/js", "build.js"), file_in!("sdk/js", "bundle.js")])
        }
    };
    files.push(file_in!(".", "LICENSE"));
    let for_pyrit = (language == Language::Python).then_some(("for_pyrit", &FOR_PYRIT));
    for (folder, embedded) in [(folder, source), ("wit", &WIT)].into_iter().chain(for_pyrit) {
        files.extend(
            files_under(embedded, "")?
                .into_iter()
                .map(|(path, text)| (Path::new(folder).join(path), text)),
        );
    }
    // A plugin's copy of the SDK has the WIT inside it.
    let copy = |text: String| text.replace(r#"path: "../../wit""#, r#"path: "wit""#);
    Ok(files.into_iter().map(|(path, text)| (Path::new("sdk").join(path), copy(text))).collect())
}

fn without_workspace(manifest: &str) -> Result<String> {
    let mut manifest: DocumentMut = manifest.parse()?;
    let package = manifest["package"].as_table_mut().context("the SDK has no [package]")?;
    package.remove("workspace");
    package.decor_mut().clear();
    Ok(manifest.to_string())
}

fn text_of<'a>(embedded: &'a Dir<'a>, path: &str) -> Result<&'a str> {
    let text = embedded.get_file(path).and_then(File::contents_utf8);
    text.with_context(|| format!("{path} is not embedded"))
}

/// The text files under `root`, by their paths from it.
fn files_under(embedded: &Dir, root: &str) -> Result<Vec<(PathBuf, String)>> {
    let folder = embedded.get_dir(root).or(root.is_empty().then_some(embedded));
    let folder = folder.with_context(|| format!("{root} is not embedded"))?;
    let (mut folders, mut files) = (vec![folder], Vec::new());
    while let Some(folder) = folders.pop() {
        folders.extend(folder.dirs().filter(|inner| !inner.path().ends_with("__pycache__")));
        for file in folder.files() {
            let mut path = file.path().strip_prefix(root)?.to_owned();
            if path.extension().is_some_and(|extension| extension == "in") {
                path.set_extension("");
            }
            files.extend(file.contents_utf8().map(|text| (path, text.to_owned())));
        }
    }
    Ok(files)
}
