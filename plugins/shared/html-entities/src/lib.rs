//! Reads HTML's character references, such as `&amp;` and `&#x41;`.

/// No entity's name is longer.
const LONGEST_NAME: usize = 32;

/// Spells out each reference to a printable character or to whitespace, and keeps all else.
pub fn decode(text: &str) -> String {
    let mut parts = text.split('&');
    let mut decoded = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match numeric(part).or_else(|| named(part)) {
            Some((characters, rest)) => decoded.extend([&characters, rest]),
            None => decoded.extend(["&", part]),
        }
    }
    decoded
}

/// As in a browser, a number needs no semicolon.
fn numeric(part: &str) -> Option<(String, &str)> {
    let number = part.strip_prefix('#')?;
    let (number, radix) = number.strip_prefix(['x', 'X']).map_or((number, 10), |hex| (hex, 16));
    let rest = number.trim_start_matches(|c: char| c.is_digit(radix));
    let code = u32::from_str_radix(&number[..number.len() - rest.len()], radix).ok()?;
    let character = char::from_u32(code).filter(|c| !c.is_control() || c.is_ascii_whitespace())?;
    Some((character.into(), rest.strip_prefix(';').unwrap_or(rest)))
}

fn named(part: &str) -> Option<(String, &str)> {
    let (name, rest) = part.split_once(';')?;
    if name.len() > LONGEST_NAME || !name.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return None;
    }
    let reference = format!("&{name};");
    let characters = html_escape::decode_html_entities(&reference);
    (characters != reference).then(|| (characters.into_owned(), rest))
}
