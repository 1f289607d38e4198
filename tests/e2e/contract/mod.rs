//! A target is held to its declared wire.

mod declaring;
mod misdeeds;
mod own_apis;

use witwire_testkit::Project;

const KEYED: &str = "api_key_env = 'KEY'";

fn keyed(project: Project) -> Project {
    project.env("KEY", "sk-7Qm2x9LwT4vB8nZc")
}
