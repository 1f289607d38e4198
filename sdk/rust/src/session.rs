//! Values that the host keeps for one conversation with one target.

use crate::Result;
use crate::bindings::host;
use crate::testing::faked;

/// The text that this or an earlier turn set, if any.
pub fn get(key: &str) -> Option<String> {
    faked(|script| script.session.get(key).cloned())
        .unwrap_or_else(|| host::session::get(key).and_then(|value| String::from_utf8(value).ok()))
}

/// Keeps a value, even if the call then fails. A conversation holds at most 1 MiB.
pub fn set(key: &str, value: &str) -> Result<()> {
    faked(|script| script.session.insert(key.into(), value.into()))
        .map_or_else(|| Ok(host::session::set(key, value.as_bytes())?), |_| Ok(()))
}
