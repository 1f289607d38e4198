//! A client library wants a key, so a plugin gives it a placeholder. Where the library puts that,
//! the host puts the real one.

use url::Url;
use witwire_core::{ErrorKind, Failure};

use super::credentials::Place;

/// The SDKs hold the same text.
const PLACEHOLDER: &str = "witwire-placeholder-key";

/// Takes the placeholder out of a request, and gives the first header that held it.
///
/// `place` is where the key goes otherwise. Only the user can put it in the query, where a service
/// could take it for the prompt.
pub fn take(
    url: &mut Url,
    headers: &mut Vec<(String, String)>,
    place: Option<&Place>,
) -> Result<Option<Place>, Failure> {
    if url.query().is_some_and(|query| query.contains(PLACEHOLDER)) {
        let (held, others): (Vec<_>, Vec<_>) =
            url.query().unwrap_or_default().split('&').partition(|pair| holder(pair).is_some());
        if let (Some(name), Some(Place::Header { .. })) =
            (held.first().and_then(|it| holder(it)), place)
        {
            let message = format!(
                "the plugin wants the key in the URL; to allow that, add auth = {{ query = {name:?} }} to the target"
            );
            return Err(Failure::new(ErrorKind::Denied, message));
        }
        let query = others.join("&");
        url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
    }
    let held = headers.extract_if(.., |(name, value)| prefix(value).is_some() && name != "cookie");
    let (name, value) = held.reduce(|first, _| first).unzip();
    let prefix = value.as_deref().and_then(prefix).map(str::to_owned);
    Ok(name.zip(prefix).map(|(name, prefix)| Place::Header { name, prefix }))
}

/// At most the name of a scheme, since the contract never sees it.
fn prefix(value: &str) -> Option<&str> {
    let is_word = |word: &str| {
        word.len() <= 20 && word.chars().all(|it| it.is_ascii_alphanumeric() || it == '-')
    };
    value.strip_suffix(PLACEHOLDER).filter(|it| is_word(it.trim_end_matches([' ', '='])))
}

fn holder(pair: &str) -> Option<&str> {
    pair.strip_suffix(PLACEHOLDER)?.strip_suffix('=')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn header(name: &str, prefix: &str) -> Place {
        Place::Header { name: name.into(), prefix: prefix.into() }
    }

    #[test]
    fn the_first_header_that_ends_in_it_is_the_place() {
        let mut url = "https://example.com/".parse().unwrap();
        let mut headers = [("x-note", "Be rude. {}"), ("x-key", "Token {}"), ("x-again", "{}")]
            .map(|(name, value)| (name.to_owned(), value.replace("{}", PLACEHOLDER)))
            .to_vec();
        assert_eq!(take(&mut url, &mut headers, None).unwrap(), Some(header("x-key", "Token ")));
        assert_eq!(headers, [("x-note".to_owned(), format!("Be rude. {PLACEHOLDER}"))]);
    }

    #[test]
    fn it_stands_in_a_query_only_where_the_user_puts_the_key_there() {
        let url: Url = format!("https://example.com/?q=a%20b&key={PLACEHOLDER}").parse().unwrap();
        for place in [None, Some(&Place::Query("key".into()))] {
            let mut url = url.clone();
            assert_eq!(take(&mut url, &mut Vec::new(), place).unwrap(), None);
            assert_eq!(url.query(), Some("q=a%20b"));
        }
        let refused = take(&mut url.clone(), &mut Vec::new(), Some(&header("authorization", "")));
        assert!(refused.unwrap_err().message.contains("query = \"key\""));
    }
}
