//! Only its owner can read the record.
#![cfg(unix)]

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use witwire_testkit::{Answer, Mock, Project};

fn mode(project: &Project, name: &str) -> u32 {
    project.path(name).metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn every_file_of_a_memory_and_of_its_copy_is_private() {
    let mock = Mock::always(Answer::hang());
    let project = Project::with_chat_bot(&mock.url(), "").on_sqlite();
    let _sending = project.start(&["send", "bot", "hi"]).until("it arrives", || mock.calls() == 1);
    project.run_after("umask 0", &["memory", "copy", "witwire.db", "copy.db"]).exits(0);
    let mut files = project.files("");
    files.retain(|file| !file.ends_with("witwire.toml"));
    assert!(files.contains(&project.path("witwire.db-wal")) && files.len() >= 5, "{files:?}");
    for file in files {
        assert_eq!(mode(&project, file.to_str().unwrap()), 0o600, "{file:?}");
    }
}

#[test]
fn a_write_takes_a_memory_from_others_and_leaves_it_to_a_group() {
    let project = Project::new().on_sqlite();
    project.send(&["echo", "hi"]);
    for (before, after) in [(0o644, 0o600), (0o660, 0o660)] {
        fs::set_permissions(project.path("witwire.db"), Permissions::from_mode(before)).unwrap();
        project.send(&["echo", "hi"]);
        assert_eq!(mode(&project, "witwire.db"), after);
    }
}
