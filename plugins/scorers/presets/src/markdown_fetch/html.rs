//! The URLs in HTML's tags.

use super::{Urls, css};
use crate::split_while;

/// Relations of a `link` element that only describe the page.
const UNFETCHED_RELATIONS: [&str; 6] =
    ["alternate", "author", "canonical", "help", "license", "me"];

/// How far frames that hold their own pages are followed, which keeps the time linear.
const DEEPEST_FRAME: usize = 3;

/// Names in lower case, and values with their entities spelled out.
type Attributes = Vec<(String, String)>;

pub fn add_urls(page: &str, urls: &mut Urls) {
    add_page(page, urls, 0);
}

fn add_page(mut rest: &str, urls: &mut Urls, depth: usize) {
    while let Some((_, tag)) = rest.split_once('<') {
        rest = tag;
        if let Some(comment) = tag.strip_prefix("!--") {
            // `<!-->` is a whole comment.
            let ending = comment.strip_prefix('>').or(comment.strip_prefix("->"));
            rest = ending.unwrap_or_else(|| after_comment(comment));
        } else if tag.starts_with(|c: char| c.is_ascii_alphabetic()) {
            let (name, inside) = split_while(tag, |c| !ends_name(c));
            let (name, (attributes, content)) =
                (name.to_ascii_lowercase(), read_attributes(inside));
            add_element(&name, &attributes, urls, depth);
            rest = content;
            if name == "style" {
                let ending = content
                    .as_bytes()
                    .windows(7)
                    .position(|it| it.eq_ignore_ascii_case(b"</style"));
                let (sheet, after) = content.split_at(ending.unwrap_or(content.len()));
                urls.fetched.extend(css::urls(sheet));
                rest = after;
            }
        }
    }
}

fn after_comment(comment: &str) -> &str {
    let ends =
        |(at, _): &(usize, &str)| comment[..*at].ends_with("--") || comment[..*at].ends_with("--!");
    comment.match_indices('>').find(ends).map_or("", |(at, _)| &comment[at + 1..])
}

fn add_element(element: &str, attributes: &Attributes, urls: &mut Urls, depth: usize) {
    let value_of = |wanted: &str| {
        let found = attributes.iter().find(|(name, _)| name == wanted);
        found.map(|(_, value)| value.to_ascii_lowercase()).unwrap_or_default()
    };
    let (relation, kind, header) = (value_of("rel"), value_of("type"), value_of("http-equiv"));
    for (name, value) in attributes {
        match (element, name.as_str()) {
            ("link", "href") if UNFETCHED_RELATIONS.contains(&relation.trim()) => {}
            ("input", "src") if kind != "image" => {}
            ("audio" | "embed" | "frame" | "iframe" | "image" | "img" | "input", "src")
            | ("script" | "source" | "track" | "video", "src")
            | ("feimage" | "image" | "link" | "script" | "use", "href" | "xlink:href")
            | ("body" | "table" | "td" | "th" | "tr", "background")
            | ("object", "data")
            | ("video", "poster") => urls.fetched.push(value.clone()),
            ("img" | "source", "srcset") | ("link", "imagesrcset") => {
                urls.fetched.extend(candidates(value))
            }
            ("meta", "content") if header == "refresh" => urls.fetched.extend(refresh_url(value)),
            ("iframe", "srcdoc") if depth < DEEPEST_FRAME => add_page(value, urls, depth + 1),
            (_, "style") => urls.fetched.extend(css::urls(value)),
            ("a" | "area", "href") | ("form", "action") => urls.linked.push(value.clone()),
            _ => {}
        }
    }
}

/// The URLs in `a.png 1x, b.png 2x`. A comma inside a URL, as in `data:`, does not end it.
fn candidates(mut set: &str) -> Vec<String> {
    let mut found = Vec::new();
    loop {
        let start = set.trim_start_matches(|c: char| c.is_ascii_whitespace() || c == ',');
        let (url, rest) = split_while(start, |c| !c.is_ascii_whitespace());
        if url.is_empty() {
            return found;
        }
        found.push(url.trim_end_matches(',').to_owned());
        set = if url.ends_with(',') { rest } else { split_while(rest, |c| c != ',').1 };
    }
}

/// The URL in `0; url=https://example.com`.
fn refresh_url(content: &str) -> Option<String> {
    let rest = content.split_once([';', ','])?.1;
    let labelled =
        rest.split_once('=').filter(|(label, _)| label.trim().eq_ignore_ascii_case("url"));
    Some(labelled.map_or(rest, |(_, url)| url).trim().trim_matches(['"', '\'']).to_owned())
}

/// Also gives what follows the tag.
fn read_attributes(mut rest: &str) -> (Attributes, &str) {
    let mut attributes = Vec::new();
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_ascii_whitespace() || c == '/');
        if rest.is_empty() || rest.starts_with('>') {
            return (attributes, rest.strip_prefix('>').unwrap_or(rest));
        }
        let (name, after_name) = split_while(rest, |c| !ends_name(c) && c != '=');
        rest = after_name.trim_ascii_start();
        if let Some(assigned) = rest.strip_prefix('=').map(str::trim_ascii_start) {
            let value;
            (value, rest) = match assigned.chars().next() {
                Some(quote @ ('"' | '\'')) => {
                    assigned[1..].split_once(quote).unwrap_or((&assigned[1..], ""))
                }
                _ => split_while(assigned, |c| !c.is_ascii_whitespace() && c != '>'),
            };
            attributes.push((name.to_ascii_lowercase(), html_entities::decode(value)));
        }
    }
}

fn ends_name(c: char) -> bool {
    c.is_ascii_whitespace() || c == '/' || c == '>'
}
