//! What a host takes from the process that it runs in.

use std::path::PathBuf;
use std::sync::Arc;

use witwire_host::Environment;

/// The process's variables, and the folders that they name or that are usual on this system.
pub fn environment() -> Environment {
    let path = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let folders = |name| {
        let listed = path(name).unwrap_or_default();
        std::env::split_paths(&listed).filter(|it| !it.as_os_str().is_empty()).collect()
    };
    let own = |name, usual: Option<PathBuf>| {
        std::path::absolute(path(name).map(PathBuf::from).or(usual)?).ok()
    };
    Environment {
        variables: Arc::new(|name| std::env::var(name).ok()),
        folder: std::env::current_dir().unwrap_or(".".into()),
        cache: own("WITWIRE_CACHE_DIR", dirs::cache_dir().map(|it| it.join("witwire"))),
        session_key: own(
            "WITWIRE_SESSION_KEY_FILE",
            dirs::data_local_dir().map(|it| it.join("witwire/session.key")),
        ),
        home: dirs::home_dir(),
        plugin_dirs: folders("WITWIRE_PLUGIN_DIRS"),
        media_dirs: folders("WITWIRE_MEDIA_DIRS"),
        ..Environment::default()
    }
}

/// Each conversation in flight holds a socket or two. If this fails, the usual limit stays.
pub fn allow_many_sockets() {
    let _ = rlimit::increase_nofile_limit(1 << 16);
}
