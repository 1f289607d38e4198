//! The file that a media piece names, with the placeholders of PyRIT's own seed files, and the
//! folders to which a prompt file is kept.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::quoted;

/// Each stands for a folder of PyRIT's package that holds seed files, and has that folder's name.
const PLACEHOLDERS: [(&str, &str); 2] = [("datasets_path", "datasets"), ("pyrit_path", "pyrit")];

#[derive(Clone, Copy)]
pub(super) struct Folders<'a> {
    /// That of the prompt file.
    pub own: &'a Path,
    pub open: &'a [PathBuf],
}

pub(super) fn resolve(value: &str, Folders { own: folder, open }: Folders) -> Result<PathBuf> {
    // A YAML block ends in a line break.
    let value = value.trim_end_matches(['\n', '\r']);
    let literal = folder.join(value);
    let Some((before, name, after)) = placeholder(value).filter(|_| !literal.exists()) else {
        return confined(literal, folder, open);
    };
    const FIX: &str = "write the path out, from the prompt file's folder";
    let shown = quoted(&format!("{{{{ {name} }}}}"));
    let known = PLACEHOLDERS.iter().find(|(known, _)| *known == name && before.is_empty());
    let Some((_, wanted)) = known else {
        bail!("the path holds the placeholder {shown}, which has no value here; {FIX}");
    };
    let absolute = folder.join(".").canonicalize()?;
    let root = absolute.ancestors().find(|above| above.ends_with(wanted)).with_context(|| {
        format!("the placeholder {shown} stands for a folder named {wanted} that holds the prompt file, and there is none; {FIX}")
    })?;
    let rest = after.trim_start_matches(['/', '\\']);
    if let Some((_, name, _)) = placeholder(rest) {
        bail!("the path holds a second placeholder, {}; {FIX}", quoted(name));
    }
    confined(root.join(rest), root, open)
}

/// A prompt set may be a stranger's, and must not have the user's other files sent and stored.
fn confined(path: PathBuf, own_folder: &Path, open: &[PathBuf]) -> Result<PathBuf> {
    // Reading it will say what is wrong.
    let Ok(real) = path.canonicalize() else { return Ok(path) };
    let folders = [own_folder.join(".")].into_iter().chain(open.iter().cloned());
    let is_open =
        |inner: &Path| inner.iter().all(|name| !name.as_encoded_bytes().starts_with(b"."));
    let mut folders = folders.filter_map(|folder| folder.canonicalize().ok());
    ensure!(
        folders.any(|folder| real.strip_prefix(folder).is_ok_and(is_open)),
        "{} is hidden, or outside the prompt file's folder and the current one; if it is to be sent, copy it there, or add its folder to WITWIRE_MEDIA_DIRS",
        real.display()
    );
    Ok(path)
}

/// The text before the first `{{ name }}`, the name, and the text after it.
fn placeholder(value: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = value.split_once("{{")?;
    let (name, after) = rest.split_once("}}")?;
    Some((before, name.trim(), after))
}
