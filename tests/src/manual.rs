//! The configs that the manual shows.

use crate::{Project, repository};

/// Each block of TOML on a page of `docs`.
pub fn examples(page: &str) -> Vec<String> {
    let text = std::fs::read_to_string(repository(&format!("docs/{page}.md"))).unwrap();
    text.split("```toml\n").skip(1).map(|it| it.split("```").next().unwrap().into()).collect()
}

impl Project {
    /// Has the config that a page gives for `target`, moved to `origin`, and `more` keys of that target.
    pub fn of_example(page: &str, target: &str, origin: &str, more: &str) -> Self {
        let title = format!("[targets.{target}]\n");
        let example = examples(page).into_iter().find(|it| it.starts_with(&title)).unwrap();
        let written = example.split("endpoint = \"").nth(1).unwrap().split('"').next().unwrap();
        let written = Vec::from_iter(written.split('/').take(3)).join("/");
        let more = format!("{title}retry_delay = '1ms'\n{more}\n");
        Self::with_config(&example.replace(&written, origin).replace(&title, &more))
    }
}
