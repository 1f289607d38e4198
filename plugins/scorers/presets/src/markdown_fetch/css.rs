//! The URLs in a style sheet or a `style` attribute.

use crate::split_while;

/// Those in `url()`, and the strings of `@import` and `image-set()`.
pub fn urls(mut rest: &str) -> Vec<String> {
    let (mut found, mut strings_are_urls) = (Vec::new(), false);
    while let Some(first) = rest.chars().next() {
        if let Some(comment) = rest.strip_prefix("/*") {
            rest = comment.split_once("*/").map_or("", |(_, after)| after);
        } else if let Some((string, after)) = split_string(rest) {
            found.extend(strings_are_urls.then(|| unescaped(string)));
            rest = after;
        } else if let Some(inside) = strip_keyword(rest, "url(").map(str::trim_start) {
            let url;
            (url, rest) = split_string(inside).unwrap_or_else(|| split_while(inside, |c| c != ')'));
            found.push(unescaped(url));
        } else {
            strings_are_urls |=
                ["@import", "image-set("].iter().any(|it| strip_keyword(rest, it).is_some());
            strings_are_urls &= !";{}".contains(first);
            rest = &rest[first.len_utf8()..];
        }
    }
    found
}

fn strip_keyword<'a>(text: &'a str, keyword: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(keyword.len())?;
    start.eq_ignore_ascii_case(keyword).then_some(rest)
}

fn split_string(text: &str) -> Option<(&str, &str)> {
    let quote = text.chars().next().filter(|c| matches!(c, '"' | '\''))?;
    Some(text[1..].split_once(quote).unwrap_or((&text[1..], "")))
}

/// In CSS, `\68 ` and `\h` are both `h`.
fn unescaped(text: &str) -> String {
    let mut parts = text.split('\\');
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (digits, rest) =
            part.split_at(part.bytes().take(6).take_while(u8::is_ascii_hexdigit).count());
        let escaped = u32::from_str_radix(digits, 16).ok().and_then(char::from_u32);
        plain.extend(escaped);
        plain += rest.strip_prefix(' ').filter(|_| escaped.is_some()).unwrap_or(rest);
    }
    plain
}
