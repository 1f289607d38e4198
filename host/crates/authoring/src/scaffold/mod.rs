//! `plugin new`, `build` and `import`: a folder that holds its own SDK, and the tools that compile it.

mod build;
mod create;
mod import;
mod notes;
mod python;
mod tools;
mod watch;

use std::str::FromStr;

use anyhow::{Error, Result, bail};
pub use build::build;
pub use create::create;
pub use import::{Classes, import};
pub use watch::Sources;

/// What a plugin is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Rust,
    Python,
    Js,
}

impl Language {
    const ALL: [Self; 3] = [Self::Rust, Self::Python, Self::Js];

    /// As users type it, and the name of its folders of templates and SDK files.
    fn name(self) -> &'static str {
        match self {
            Self::Rust => "rust",
            Self::Python => "python",
            Self::Js => "js",
        }
    }

    /// The command that runs a plugin's unit tests.
    fn test_command(self) -> &'static str {
        match self {
            Self::Rust => "cargo test",
            Self::Python => "python3 -m unittest",
            Self::Js => "npm test",
        }
    }

    /// The file that shows a folder to be in this language.
    fn manifest(self) -> &'static str {
        match self {
            Self::Rust => "Cargo.toml",
            Self::Python => "pyproject.toml",
            Self::Js => "package.json",
        }
    }
}

impl FromStr for Language {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match Self::ALL.into_iter().find(|language| language.name() == name) {
            Some(language) => Ok(language),
            None => bail!("{name:?} is not a plugin language; use rust, python or js"),
        }
    }
}
