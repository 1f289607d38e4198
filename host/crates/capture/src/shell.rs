//! The words of a command as browsers copy it: for bash, with its `$'...'`, or for cmd.

use std::iter::Peekable;
use std::str::Chars;

use anyhow::{Context, Result};

const UNCLOSED: &str = "a quote is never closed; copy the whole command";

/// cmd's carets only keep the next character from the shell.
pub fn without_carets(text: &str) -> String {
    if !text.contains(" ^\"") && !text.contains(" ^\n") {
        return text.into();
    }
    let (mut plain, mut characters) = (String::new(), text.chars().peekable());
    while let Some(character) = characters.next() {
        // At a line's end, it joins two lines and keeps the next character.
        if character == '^' {
            characters.next_if_eq(&'\n');
        }
        plain.extend(if character == '^' { characters.next() } else { Some(character) });
    }
    plain
}

/// The words of the first command, and the text after it.
pub fn first_command(text: &str) -> Result<(Vec<String>, String)> {
    let (mut words, mut word, mut rest) = (Vec::new(), None::<String>, text.chars().peekable());
    while let Some(character) = rest.next() {
        let part = match character {
            '\\' if rest.next_if_eq(&'\n').is_some() => continue,
            '\\' => rest.next().into_iter().collect(),
            '\'' => quoted(&mut rest, '\'', |_| Some("\\".into()))?,
            '"' => quoted(&mut rest, '"', in_double_quotes)?,
            '$' if rest.next_if_eq(&'\'').is_some() => quoted(&mut rest, '\'', in_ansi_quotes)?,
            '\n' | ';' | '|' => break,
            '&' if word.is_none() => break,
            _ if character.is_whitespace() => {
                words.extend(word.take());
                continue;
            }
            _ => character.into(),
        };
        *word.get_or_insert_default() += &part;
    }
    words.extend(word);
    Ok((words, rest.collect()))
}

/// `escape` reads what follows a backslash.
fn quoted(
    rest: &mut Peekable<Chars>,
    quote: char,
    escape: fn(&mut Peekable<Chars>) -> Option<String>,
) -> Result<String> {
    let mut text = String::new();
    loop {
        match rest.next().context(UNCLOSED)? {
            end if end == quote => return Ok(text),
            '\\' => text += &escape(rest).context(UNCLOSED)?,
            character => text.push(character),
        }
    }
}

fn in_double_quotes(rest: &mut Peekable<Chars>) -> Option<String> {
    Some(match rest.next_if(|next| "\"\\$`\n".contains(*next)) {
        Some('\n') => String::new(),
        escaped => escaped.unwrap_or('\\').into(),
    })
}

fn in_ansi_quotes(rest: &mut Peekable<Chars>) -> Option<String> {
    let letter = rest.next()?;
    let digits = match letter {
        'n' => return Some("\n".into()),
        'r' => return Some("\r".into()),
        't' => return Some("\t".into()),
        '\\' | '\'' | '"' => return Some(letter.into()),
        'x' => 2,
        'u' => 4,
        _ => return Some(format!("\\{letter}")),
    };
    let code: String = (0..digits).map_while(|_| rest.next_if(char::is_ascii_hexdigit)).collect();
    let character = u32::from_str_radix(&code, 16).ok().and_then(char::from_u32);
    Some(character.unwrap_or(char::REPLACEMENT_CHARACTER).into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_word_survives_each_way_to_quote_it(word in r#"[a '"\\$^&;!é\n]{0,12}"#) {
            let escaped = |special: &str| -> String {
                word.chars().flat_map(|c| special.contains(c).then_some('\\').into_iter().chain([c])).collect()
            };
            let for_cmd = escaped("\"\\").replace('^', "^^").replace('"', "^\"").replace('\n', "^\n\n");
            for text in [
                format!("'{}'", word.replace('\'', r"'\''")),
                format!("\"{}\"", escaped("\"\\$")),
                format!("$'{}'", escaped("'\\").replace('\n', r"\n").replace('!', r"\u0021")),
                without_carets(&format!(" ^\"{for_cmd}^\"")),
            ] {
                let (words, rest) = first_command(&format!("curl \\\n {text}; more")).unwrap();
                prop_assert_eq!((&words[..], &*rest), (&["curl".into(), word.clone()][..], " more"));
            }
        }
    }
}
