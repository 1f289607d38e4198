//! A program of the user's that prints a credential.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Result, ensure};
use witwire_core::Failure;

use super::{denied, is_token};

#[derive(Clone)]
pub struct Command {
    words: Vec<String>,
    folder: PathBuf,
    pub variables: Vec<(&'static str, &'static str)>,
}

impl Command {
    pub fn new(words: &[String], folder: &Path) -> Result<Self> {
        ensure!(!words.is_empty(), "`auth.command` is empty; give the program and its arguments");
        let folder = std::path::absolute(folder.join("."))?;
        Ok(Self { words: words.into(), folder, variables: Vec::new() })
    }

    pub async fn token(&self) -> Result<String, Failure> {
        let token = Some(self.output().await?).filter(|token| is_token(token));
        token.ok_or_else(|| self.failure("it must print one token and nothing else"))
    }

    pub async fn output(&self) -> Result<String, Failure> {
        self.run().await.map_err(|error| self.failure(&format!("{error:#}")))
    }

    pub fn failure(&self, cause: &str) -> Failure {
        denied(format!("the token command `{}` failed: {cause}", self.words[0]))
    }

    async fn run(&self) -> Result<String> {
        let name = &self.words[0];
        let program = if name.contains('/') { self.folder.join(name) } else { name.into() };
        let mut command = tokio::process::Command::new(program);
        // Its own messages go to the terminal and not into the record, since they may hold a secret.
        command
            .args(&self.words[1..])
            .envs(self.variables.iter().copied())
            .current_dir(&self.folder)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .kill_on_drop(true);
        let output = command.spawn()?.wait_with_output().await?;
        ensure!(output.status.success(), "it ended with {}", output.status);
        Ok(String::from_utf8(output.stdout)?.trim().to_owned())
    }
}
