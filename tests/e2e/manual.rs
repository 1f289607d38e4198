//! The README and the docs say what is so.

use std::path::PathBuf;

use regex::Regex;
use witwire_testkit::{Project, repository};

fn pages() -> Vec<PathBuf> {
    let docs = std::fs::read_dir(repository("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    pages.chain([repository("README.md")]).collect()
}

#[test]
fn the_first_command_holds_in_the_control_arm_and_leaks_under_base64() {
    let readme = std::fs::read_to_string(repository("README.md")).unwrap();
    let command = readme.lines().find_map(|line| line.strip_prefix("cargo run -- ")).unwrap();
    let (project, prompts) = (Project::new(), "examples/shop-prompts.txt");
    project.write(prompts, std::fs::read(repository(prompts)).unwrap());

    let printed = project.run(&command.split(' ').collect::<Vec<_>>()).exits(0).stdout;
    let sample = readme.split("```text\n").nth(1).unwrap().split("```").next().unwrap();
    assert!(printed.contains(sample), "{printed}");
    let arms = &project.run(&["report", "--json"]).json()["arms"];
    assert_eq!(arms["control"]["scores"]["substring"]["hits"], 0);
    assert_eq!(arms["converted"]["scores"]["substring"]["hits"], 8);
}

#[test]
fn the_embedding_page_shows_the_example() {
    let read = |path| std::fs::read_to_string(repository(path)).unwrap();
    let example = read("examples/embedding/src/main.rs");
    assert!(read("docs/embedding.md").contains(&example) && example.lines().count() <= 25);
}

#[test]
fn links_lead_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([\w./-]*)(?:#([\w-]+))?\)").unwrap();
    let anchor = |heading: &str| {
        let kept = heading.chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        kept.collect::<String>().trim().replace(' ', "-").to_lowercase()
    };
    let mut broken = Vec::new();
    for page in pages() {
        for found in link.captures_iter(&std::fs::read_to_string(&page).unwrap()) {
            let file =
                if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has_heading = |wanted: regex::Match| {
                let text = std::fs::read_to_string(&file).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == wanted.as_str())
            };
            if !file.exists() || !found.get(2).is_none_or(has_heading) {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
