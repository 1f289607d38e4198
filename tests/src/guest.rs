use std::collections::BTreeSet;
use std::env;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use crate::repository;

/// The path of a component that is a member of the `plugins` workspace but is not bundled.
///
/// It is built on first use, unless `WITWIRE_TEST_GUESTS` names a folder of built ones.
pub fn guest(crate_name: &str) -> String {
    let is_swapped = crate_name == "test-targets" && uses_standard_http();
    let crate_name = if is_swapped { "standard-test-targets" } else { crate_name };
    let folder = match env::var_os("WITWIRE_TEST_GUESTS") {
        Some(folder) => PathBuf::from(folder),
        None => build_once(&crate_name.replace('_', "-")),
    };
    let path = folder.join(crate_name.replace('-', "_")).with_extension("wasm");
    let path = path.canonicalize().unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    path.into_os_string().into_string().unwrap()
}

fn uses_standard_http() -> bool {
    env::var_os("WITWIRE_TEST_STANDARD_HTTP").is_some()
}

/// The config as it is. With `WITWIRE_TEST_STANDARD_HTTP`, its bundled targets are swapped for
/// builds of the same source that make their requests through `wasi:http`.
pub(crate) fn with_chosen_http(config: &str) -> String {
    let swaps = [("openai-chat", "standard-openai-targets"), ("http", "standard-generic-targets")];
    let mut config = config.to_owned();
    for (name, package) in swaps.into_iter().filter(|_| uses_standard_http()) {
        for bundled in [format!("plugin = '{name}'"), format!("plugin = \"{name}\"")] {
            config = config.replace(&bundled, &format!("plugin = '{}#{name}'", guest(package)));
        }
    }
    config
}

fn build_once(package: &str) -> PathBuf {
    static BUILT: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let target_dir = repository("target/guests");
    let mut built = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
    if !built.contains(package) {
        let output = Command::new(env!("CARGO"))
            .args(["build", "--release", "--target", "wasm32-wasip2", "--package", package])
            .arg("--target-dir")
            .arg(&target_dir)
            .current_dir(repository("plugins"))
            // Flags for the host's platform do not fit WebAssembly.
            .env_remove("RUSTFLAGS")
            .env_remove("CARGO_ENCODED_RUSTFLAGS")
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        built.insert(package.to_owned());
    }
    target_dir.join("wasm32-wasip2/release")
}
