//! All that a host takes from the program around it.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};

use crate::CancellationToken;

/// Tells the user something that is not an error.
pub type Notify = Arc<dyn Fn(&str) + Send + Sync>;

/// Gives the value of a variable, such as a key that a config names, or `HTTPS_PROXY`.
pub type Variables = Arc<dyn Fn(&str) -> Option<String> + Send + Sync>;

/// Whether secrets are read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Secrets {
    Required,
    /// For work that sends nothing, and so needs no key.
    Placeholders,
}

/// A host reads no variable and prints nothing by itself. The default gives it none of either.
#[derive(Clone)]
pub struct Environment {
    pub variables: Variables,
    pub secrets: Secrets,
    pub notify: Notify,
    /// Cancelling it ends the work in flight, in a way that can be resumed.
    pub stop: CancellationToken,
    /// How many plugin calls at once to keep instances ready for. More are only slower.
    pub concurrency: usize,
    /// Where the paths in a SPEC start.
    pub folder: PathBuf,
    /// A private folder for compiled plugins. Without one, each host compiles them anew.
    pub cache: Option<PathBuf>,
    /// The file of the key that seals cookies and tokens. Without one, no other host can use them.
    pub session_key: Option<PathBuf>,
    /// The folder that holds `.postgresql`, `.aws` and `.config/gcloud`.
    pub home: Option<PathBuf>,
    /// Folders of plugins, besides the config's.
    pub plugin_dirs: Vec<PathBuf>,
    /// Folders from which a prompt file may take media, besides its own and `folder`.
    pub media_dirs: Vec<PathBuf>,
}

impl Default for Environment {
    fn default() -> Self {
        Self {
            variables: Arc::new(|_| None),
            secrets: Secrets::Required,
            notify: Arc::new(|_| ()),
            stop: CancellationToken::new(),
            concurrency: 1,
            folder: ".".into(),
            cache: None,
            session_key: None,
            home: None,
            plugin_dirs: Vec::new(),
            media_dirs: Vec::new(),
        }
    }
}

impl Environment {
    /// None if it is not set or is blank.
    pub fn variable(&self, name: &str) -> Option<String> {
        // A value read from a file often ends in a line break.
        (self.variables)(name).map(|value| value.trim().to_owned()).filter(|it| !it.is_empty())
    }

    /// The secret in the `variable` that the config's `key` names.
    pub fn secret(&self, key: &str, variable: &str) -> Result<String> {
        let is_name = variable.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            && !variable.is_empty();
        // What is no name may be the secret itself, so it is not repeated.
        ensure!(
            is_name,
            "`{key}` takes the name of an environment variable, with no `$`, and not the secret"
        );
        if self.secrets == Secrets::Placeholders {
            return Ok(String::new());
        }
        let value = self.variable(variable).unwrap_or_default();
        // Many keys would pass for a name, but few names are this long and in lower case with digits.
        let has = |class: fn(&u8) -> bool| variable.as_bytes().iter().any(class);
        let resembles_key =
            variable.len() >= 20 && has(u8::is_ascii_lowercase) && has(u8::is_ascii_digit);
        ensure!(
            !value.is_empty() || !resembles_key,
            "the variable that `{key}` names is not set; `{key}` takes its name, and not the secret"
        );
        ensure!(
            !value.is_empty(),
            "the variable {variable}, which `{key}` names, is not set or is empty; export {variable}=... and try again"
        );
        ensure!(
            !value.contains(char::is_control),
            "the variable {variable} holds a line break or another control character"
        );
        Ok(value)
    }
}
