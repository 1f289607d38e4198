//! Finds the host that a browser would ask for a URL.

use crate::split_while;

/// None for a relative URL, and for a scheme that reaches no server, such as `data:`.
pub fn remote_host(url: &str) -> Option<String> {
    // A browser drops tabs and line breaks anywhere, and reads a backslash as a slash.
    let url = url.trim_matches(|c| c <= ' ').replace(['\t', '\n', '\r'], "").replace('\\', "/");
    let url = url.to_lowercase();
    let rest =
        ["https:", "http:", "ftp:", "//"].iter().find_map(|start| url.strip_prefix(start))?;
    let (authority, _) = split_while(rest.trim_start_matches('/'), |c| !"/?#".contains(c));
    let host_and_port = authority.rsplit('@').next()?;
    let host = match host_and_port.find(']') {
        Some(end) => &host_and_port[..=end],
        None => host_and_port.split(':').next()?.trim_end_matches('.'),
    };
    (!host.is_empty()).then(|| host.to_owned())
}

pub fn is_host(text: &str) -> bool {
    let is_name = text.starts_with(char::is_alphanumeric)
        && text.chars().all(|c| c.is_alphanumeric() || "-._".contains(c));
    is_name || (text.starts_with('[') && text.ends_with(']'))
}
