//! A broken file in a plugin folder, at the start and on a reload.

use std::fs;

use serde_json::json;
use witwire_testkit::{Project, guest};

use super::{chat, content, reload};

const CONFIG: &str = "plugin_dirs = ['mine']\n";

#[test]
fn the_server_starts_and_reloads_beside_a_broken_file() {
    let project = Project::with_config(CONFIG);
    let server = project.write("mine/first.wasm", "junk").serve(&[]);
    assert!(server.stderr().contains("first.wasm"), "{}", server.stderr());
    assert_eq!(content(chat(&server, "echo", "hi")), "you said: hi");

    reload(&server, "loaded", || _ = project.write("mine/second.wasm", "junk"));
    assert!(server.stderr().contains("second.wasm"), "{}", server.stderr());
    let config = format!("{CONFIG}[routes.added]\ntarget = 'echo'");
    reload(&server, "loaded", || _ = project.write("witwire.toml", config));
    assert_eq!(content(chat(&server, "added", "hi")), "you said: hi");
}

#[test]
fn a_plugin_in_use_outlasts_the_breaking_of_its_file() {
    let (project, good) =
        (Project::with_config(CONFIG), fs::read(guest("test-converters")).unwrap());
    let server = project.write("mine/good.wasm", &good).serve(&[]);
    let request = json!({"converters": ["unruly-converter"], "text": "hi"});
    let convert = || server.post("/api/v1/convert", &request);
    let before = convert().is(200).json();

    reload(&server, "failed", || _ = project.write("mine/good.wasm", &good[..200]));
    assert!(server.stderr().contains("good.wasm"), "{}", server.stderr());
    assert_eq!(convert().is(200).json(), before);

    reload(&server, "loaded", || fs::remove_file(project.path("mine/good.wasm")).unwrap());
    convert().refused(400, "invalid_request", &["no converter named"]);
}
