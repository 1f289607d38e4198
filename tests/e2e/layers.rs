//! Holds the crates to the table in `docs/architecture.md`.

use std::fs::{read_dir, read_to_string};
use std::path::{Path, PathBuf};

use witwire_testkit::repository;

/// Each package's folder, and the crates of ours that it may use.
const PACKAGES: [(&str, &[&str]); 13] = [
    ("host/python", &["host", "server"]),
    ("host", &["host", "server", "shipping", "authoring", "capture"]),
    ("host/crates/capture", &["host"]),
    ("host/crates/shipping", &["host", "authoring"]),
    ("host/crates/authoring", &["host"]),
    ("host/crates/server", &["host"]),
    ("host/crates/host", &["core", "contract", "record", "wire", "sandbox", "prompts"]),
    ("host/crates/prompts", &["core"]),
    ("host/crates/sandbox", &["core", "wire"]),
    ("host/crates/wire", &["core", "contract", "record"]),
    ("host/crates/contract", &["core"]),
    ("host/crates/record", &["core"]),
    ("host/crates/core", &[]),
];

/// A library, and who may use it.
const CONFINED: [(&str, &[&str]); 10] = [
    ("clap", &["host"]),
    ("pyo3", &["host/python"]),
    ("axum", &["server", "authoring"]),
    ("wasmtime", &["sandbox"]),
    ("reqwest", &["wire", "shipping"]),
    ("oci-client", &["shipping"]),
    ("rusqlite", &["record"]),
    ("tokio-postgres", &["record"]),
    ("calamine", &["prompts"]),
    ("serde-saphyr", &["prompts"]),
];

fn dependencies(package: &str) -> Vec<String> {
    let manifest = read_to_string(repository(package).join("Cargo.toml")).unwrap();
    let table = manifest.split("[dependencies]\n").nth(1).unwrap().split("\n\n").next().unwrap();
    table.lines().map(|line| line.split(['.', ' ']).next().unwrap().to_owned()).collect()
}

fn sources(folder: &Path) -> Vec<PathBuf> {
    let entries = read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries
        .flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] })
        .filter(|path| path.extension().is_some_and(|extension| extension == "rs"))
        .collect()
}

fn assert_lacks(package: &str, words: &[&str]) {
    for path in sources(&repository(package).join("src")) {
        let code = read_to_string(&path).unwrap();
        for word in words {
            let before_tests = code.split("#[cfg(test)]").next().unwrap();
            assert!(!before_tests.contains(word), "{} has {word}", path.display());
        }
    }
}

#[test]
fn dependencies_point_down() {
    for (package, allowed) in PACKAGES {
        let name = package.strip_prefix("host/crates/").unwrap_or(package);
        for dependency in dependencies(package) {
            let is_allowed = match dependency.strip_prefix("witwire-") {
                Some(ours) => allowed.contains(&ours),
                None => {
                    CONFINED.iter().all(|(it, users)| *it != dependency || users.contains(&name))
                }
            };
            assert!(is_allowed, "{package} uses {dependency}");
        }
    }
}

#[test]
fn libraries_do_not_print_exit_or_read_the_environment() {
    for (package, _) in &PACKAGES[2..] {
        assert_lacks(package, &["println!", "print!", "process::exit", "env::var", "dirs::"]);
    }
    for package in ["host/crates/core", "host/crates/contract"] {
        assert_lacks(package, &["std::fs", "std::net", "std::process", "tokio::"]);
    }
}
