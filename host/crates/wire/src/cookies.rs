//! The `Cookie` header, and what the record holds of cookies.

use cookie_store::CookieStore;
use reqwest::Response;
use url::Url;

use super::secrets::REDACTED;

/// The name and the value of a cookie. One without `=` has no name.
pub fn split(cookie: &str) -> (&str, &str) {
    let (name, value) = cookie.split_once('=').unwrap_or(("", cookie));
    (name.trim(), value.trim())
}

/// The name and the value in a `Set-Cookie` header.
pub fn of_set(header: &str) -> (&str, &str) {
    split(header.split(';').next().unwrap_or_default())
}

/// A response's `Set-Cookie` headers.
pub fn set_by(response: &Response) -> Vec<String> {
    let headers = response.headers().get_all("set-cookie").iter();
    headers.map(|it| String::from_utf8_lossy(it.as_bytes()).into_owned()).collect()
}

/// Those with longer paths first, and otherwise the older (RFC 6265, section 5.4).
pub fn for_url(jar: &CookieStore, url: &Url) -> Vec<(String, String)> {
    let mut cookies = jar.matches(url);
    cookies.sort_by_key(|cookie| std::cmp::Reverse(cookie.path.len()));
    cookies.iter().map(|cookie| (cookie.name().to_owned(), cookie.value().to_owned())).collect()
}

/// The one `Cookie` header, from those that were `written` and the conversation's `own` cookies,
/// which replace others of the same name.
pub fn header(written: &[String], own: &[(String, String)]) -> Option<String> {
    let written = written.iter().flat_map(|header| header.split(';')).map(str::trim);
    let kept =
        written.filter(|it| !it.is_empty() && own.iter().all(|(name, _)| name != split(it).0));
    let own = own.iter().map(|(name, value)| format!("{name}={value}"));
    let all: Vec<_> = kept.map(str::to_owned).chain(own).collect();
    (!all.is_empty()).then(|| all.join("; "))
}

/// A `Cookie` header with its names alone.
pub fn redact(header: &str) -> String {
    Vec::from_iter(header.split(';').map(without_value)).join("; ")
}

/// Leaves each `Set-Cookie` header its name and its attributes.
pub fn redact_set(headers: &mut [(String, String)]) {
    for (_, header) in headers.iter_mut().filter(|(name, _)| name == "set-cookie") {
        let end = header.find(';').unwrap_or(header.len());
        header.replace_range(..end, &without_value(&header[..end]));
    }
}

fn without_value(cookie: &str) -> String {
    match split(cookie) {
        (_, "") => cookie.trim().to_owned(),
        ("", _) => REDACTED.to_owned(),
        (name, _) => format!("{name}={REDACTED}"),
    }
}
