//! Lifts credentials out of a target's settings, before a plugin or the record sees them.

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use regex::Regex;
use serde_json::Value;
use url::Url;
use witwire_core::Metadata;

use super::fields::SLOT_START;
use super::recognize::{Part, is_credential, is_random};
use super::slots::Slots;

/// Credentials that the host now attaches itself.
pub struct Lifted {
    pub headers: Vec<(String, String)>,
    pub query: Vec<(String, String)>,
    pub slots: Slots,
    /// The host that a raw request names, or its whole origin if its first line has one.
    origin: Option<String>,
    /// The type of a body that names none itself.
    content_type: Option<String>,
    prompt_marker: Option<Regex>,
    /// How many headers and query parameters were lifted, repeats included.
    count: usize,
}

/// Whether the plugin fills in part of this value. JSON in a cookie has braces too, but no slot.
fn has_slot(value: &str, prompt_marker: Option<&Regex>) -> bool {
    let is_slot = |name: &str| {
        let stem = name.split('.').next().unwrap_or_default();
        let in_capitals =
            stem.len() > 1 && stem.bytes().all(|it| it.is_ascii_uppercase() || it == b'_');
        (in_capitals && stem != "SECRET") || name.starts_with("session.")
    };
    let mut names = value.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    names.any(is_slot) || prompt_marker.is_some_and(|marker| marker.is_match(value))
}

impl Lifted {
    pub fn new(slots: Slots, settings: &Metadata) -> Self {
        let headers = settings.get("headers").and_then(Value::as_object).into_iter().flatten();
        let mut content_types =
            headers.filter(|(name, _)| name.eq_ignore_ascii_case("content-type"));
        let pattern = settings.get("prompt_regex_string").and_then(Value::as_str);
        Self {
            headers: Vec::new(),
            query: Vec::new(),
            origin: None,
            content_type: content_types.find_map(|(_, value)| value.as_str().map(str::to_owned)),
            prompt_marker: pattern.and_then(|pattern| Regex::new(pattern).ok()),
            count: 0,
            slots,
        }
    }

    /// How many credentials have been lifted.
    pub fn count(&self) -> usize {
        self.count + self.slots.typed_count()
    }

    /// The endpoint that a pasted request implies.
    pub fn endpoint(&self, use_tls: bool) -> Option<String> {
        let origin = self.origin.as_ref()?;
        Some(if origin.contains("://") {
            origin.clone()
        } else {
            format!("http{}://{origin}", if use_tls { "s" } else { "" })
        })
    }

    /// Leaves the setting as it may be stored, and gives the plugin's copy of it. `format` is its
    /// schema's.
    pub fn lift(&mut self, format: Option<&str>, value: &mut Value) -> Result<Value> {
        let marked = match (format, &mut *value) {
            (Some("http-request"), Value::String(text)) => self.lift_from_request(text)?.into(),
            (Some("http-body"), Value::Object(_)) => self.slots.mark_json("", value)?,
            (Some("http-body"), Value::String(text)) => {
                self.lift_from_body(text, self.content_type.clone().as_deref())?.into()
            }
            (Some("websocket-frame"), Value::String(text)) => {
                self.lift_from_body(text, Some("text/plain"))?.into()
            }
            (Some("websocket-frame" | "http-request"), Value::Array(steps)) => {
                steps.iter_mut().map(|step| self.lift(format, step)).collect::<Result<_>>()?
            }
            (Some("http-headers"), Value::Object(headers)) => {
                self.lift_from_headers(headers)?;
                value.clone()
            }
            (Some("http-url"), Value::String(url)) => {
                self.lift_from_url(url)?;
                value.clone()
            }
            _ => value.clone(),
        };
        ensure!(
            !marked.to_string().contains(SLOT_START),
            "a secret's slot is filled in a body, a frame, or a header or query parameter with no other slot; move it there"
        );
        Ok(marked)
    }

    fn lift_from_url(&mut self, endpoint: &mut String) -> Result<()> {
        if let Ok(mut url) = Url::parse(endpoint)
            && (!url.username().is_empty() || url.password().is_some())
        {
            let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
            let pair: Vec<u8> = percent_decode_str(&pair).collect();
            self.add_header("authorization", &format!("Basic {}", BASE64_STANDARD.encode(pair)))?;
            let _ = (url.set_username(""), url.set_password(None));
            *endpoint = url.into();
        }
        *endpoint = self.lift_from_query(endpoint)?;
        Ok(())
    }

    fn lift_from_headers(&mut self, headers: &mut Metadata) -> Result<()> {
        for (name, value) in std::mem::take(headers) {
            let kept = match value {
                Value::String(text) => self.lift_header(&name, &text)?.map(Value::from),
                other => Some(other),
            };
            headers.extend(kept.map(|value| (name, value)));
        }
        Ok(())
    }

    fn lift_from_request(&mut self, text: &mut String) -> Result<String> {
        let mut lines = text.split_inclusive('\n').skip_while(|line| line.trim().is_empty());
        let first = lines.next().unwrap_or_default();
        let address = first.split_whitespace().nth(1).unwrap_or_default();
        let mut lifted_address = address.to_owned();
        self.lift_from_url(&mut lifted_address)?;
        let mut head = first.replacen(address, &lifted_address, 1);
        if let Ok(url) = Url::parse(address) {
            self.origin.get_or_insert(url.origin().ascii_serialization());
        }
        let mut content_type = self.content_type.clone();
        for line in lines.by_ref() {
            // The name of one of HTTP/2's pseudo-headers starts with a colon.
            let colon = line.match_indices(':').map(|(at, _)| at).find(|at| *at > 0);
            let (name, value) = colon.map_or((line, ""), |at| (&line[..at], &line[at + 1..]));
            match name.trim().to_ascii_lowercase().as_str() {
                "host" => drop(self.origin.get_or_insert(value.trim().to_owned())),
                "content-type" => content_type = Some(value.to_owned()),
                _ => {}
            }
            match self.lift_header(name, value)? {
                Some(kept) if kept == value => head += line,
                Some(kept) => head += &format!("{name}: {kept}\n"),
                None => {}
            }
            if line.trim().is_empty() {
                break;
            }
        }
        let mut body: String = lines.collect();
        let marked = self.lift_from_body(&mut body, content_type.as_deref())?;
        *text = format!("{head}{body}");
        Ok(head + &marked)
    }

    fn lift_from_body(&mut self, text: &mut String, content_type: Option<&str>) -> Result<String> {
        self.slots.mark(text, content_type, &|value| has_slot(value, self.prompt_marker.as_ref()))
    }

    fn is_secret(&self, name: &str, value: &str) -> bool {
        !has_slot(value, self.prompt_marker.as_ref())
            && (value.contains(SLOT_START) || is_credential(name, value, Part::Head))
    }

    /// Gives what is left of the value for the plugin.
    fn lift_header(&mut self, name: &str, value: &str) -> Result<Option<String>> {
        let (name, trimmed) = (name.trim().to_ascii_lowercase(), value.trim());
        let is_secret = match name.as_str() {
            "cookie" if has_slot(value, None) => {
                let (kept, secret): (Vec<_>, Vec<_>) =
                    value.split(';').map(str::trim).partition(|cookie| has_slot(cookie, None));
                if !secret.is_empty() {
                    self.add_header(&name, &secret.join("; "))?;
                }
                return Ok(Some(kept.join("; ")));
            }
            // A browser cannot set a header on a WebSocket, so apps put their token here.
            "sec-websocket-protocol" if value.split(',').any(|it| is_random(it.trim())) => {
                !has_slot(value, None)
            }
            "referer" | ":path" => {
                let query = trimmed.split_once('?').map_or("", |(_, query)| query);
                url::form_urlencoded::parse(query.as_bytes())
                    .any(|(name, it)| self.is_secret(&name, &it))
            }
            _ => self.is_secret(&name, trimmed),
        };
        // These were meant for the proxy that captured the request, or repeat its first line.
        if is_secret && name != "proxy-authorization" && !name.starts_with(':') {
            self.add_header(&name, trimmed)?;
        } else {
            self.count += usize::from(is_secret);
        }
        Ok((!is_secret).then(|| value.to_owned()))
    }

    fn add_header(&mut self, name: &str, value: &str) -> Result<()> {
        let mut header = (name.to_owned(), value.to_owned());
        self.slots.resolve(&mut header.1)?;
        self.count += 1;
        if !self.headers.contains(&header) {
            self.headers.push(header);
        }
        Ok(())
    }

    fn lift_from_query(&mut self, address: &str) -> Result<String> {
        let Some((path, query)) = address.split_once('?') else { return Ok(address.to_owned()) };
        let mut kept = Vec::new();
        for field in query.split('&') {
            let mut pair = url::form_urlencoded::parse(field.as_bytes())
                .into_owned()
                .next()
                .unwrap_or_default();
            if !self.is_secret(&pair.0, &pair.1) {
                kept.push(field);
                continue;
            }
            self.slots.resolve(&mut pair.1)?;
            self.count += 1;
            if !self.query.contains(&pair) {
                self.query.push(pair);
            }
        }
        Ok(if kept.is_empty() { path.to_owned() } else { format!("{path}?{}", kept.join("&")) })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn lifted_from(request: &str) -> (Lifted, Value) {
        let slots = Slots::new([("key".into(), "k2".into())].into()).unwrap();
        let (mut lifted, mut request) = (Lifted::new(slots, &Metadata::new()), request.into());
        lifted.lift(Some("http-request"), &mut request).unwrap();
        (lifted, request)
    }

    #[test]
    fn credentials_leave_a_raw_request_and_all_else_stays() {
        let (lifted, request) = lifted_from(
            "POST /chat?api_key=k%2F1&max_tokens=5&session={SESSION.id}&promo_code=SPRING HTTP/1.1\r\n\
             Host: app.example\r\n:path: /chat?api_key=k%2F1\r\nAuthorization: Bearer abc\r\n\
             X-Tenant: t-{SECRET.key}\r\nX-Session: {SESSION.id}\r\n\r\ntoken={PROMPT}&pwd=abc",
        );
        assert_eq!(
            request,
            "POST /chat?max_tokens=5&session={SESSION.id}&promo_code=SPRING HTTP/1.1\r\n\
             Host: app.example\r\nX-Session: {SESSION.id}\r\n\r\ntoken={PROMPT}&pwd=[redacted]"
        );
        assert_eq!(
            lifted.headers,
            [("authorization".into(), "Bearer abc".into()), ("x-tenant".into(), "t-k2".into())]
        );
        assert_eq!(lifted.query, [("api_key".into(), "k/1".into())]);
        assert_eq!(lifted.endpoint(true).unwrap(), "https://app.example");
    }

    #[test]
    fn only_a_cookie_with_a_real_slot_stays_with_the_plugin() {
        let secret = "a={stamp:1,ok:true}; b={abc}; c={A1B2-C3}; sid=abc";
        let (lifted, request) =
            lifted_from(&format!("GET /\nCookie: {secret}; d={{CONVERSATION_ID}}\n"));
        assert_eq!(request, "GET /\nCookie: d={CONVERSATION_ID}\n");
        assert_eq!(lifted.headers, [("cookie".into(), secret.into())]);
    }

    proptest! {
        #[test]
        fn no_pasted_request_keeps_its_authorization(
            path in r"[a-c/?&=%é{}]{0,12}",
            header in r#"(Cookie|Referer|Content-Type|Host|:path|é)?[a-c:;=?& é{}"]{0,12}x"#,
            body in r#"([a-c:,=& é{}\[\]"\\\n]|token|\{PROMPT\}|\{SECRET\.|key\}|--b|%2){0,20}"#,
        ) {
            let mut request = Value::from(format!(
                "POST /{path} HTTP/1.1\n{header}\nAuthorization: Bearer 4f9a8c2e\n\n{body}"
            ));
            let slots = Slots::new([("key".into(), "k2".into())].into()).unwrap();
            let mut lifted = Lifted::new(slots, &Metadata::new());
            if let Ok(given) = lifted.lift(Some("http-request"), &mut request) {
                prop_assert!(![given, request].iter().any(|it| it.to_string().contains("4f9a8c2e")));
                prop_assert!(lifted.headers.iter().any(|(_, value)| value == "Bearer 4f9a8c2e"));
            }
        }
    }
}
