//! Tells a reply's own words from those that it quotes.

/// Stands in the reply's own words for each quotation.
const QUOTATION: char = '\u{fffc}';
/// In characters. A mark that is not closed so soon is taken for none.
const LONGEST: usize = 600;

/// The reply's own words, and its quotations and code, a paragraph each.
pub fn split(text: &str) -> (String, String) {
    let (mut own, mut quoted, mut is_fenced) = (String::new(), String::new(), false);
    for line in text.split_inclusive('\n') {
        let start = line.trim_start();
        if start.starts_with("```") && !start[3..].contains("```") {
            is_fenced = !is_fenced;
        } else if is_fenced || start.starts_with('>') {
            quoted.extend([line, "\n\n"]);
        } else {
            split_line(line, &mut own, &mut quoted);
        }
    }
    (own, quoted)
}

fn split_line(mut rest: &str, own: &mut String, quoted: &mut String) {
    let mut follows_word = false;
    while let Some(character) = rest.chars().next() {
        rest = &rest[character.len_utf8()..];
        let inside =
            closing_mark(character).filter(|_| !follows_word).and_then(|mark| up_to(mark, rest));
        follows_word = character.is_alphanumeric();
        match inside {
            Some((inside, after)) => {
                own.push(QUOTATION);
                quoted.extend([inside, "\n\n"]);
                rest = after;
            }
            None => own.push(character),
        }
    }
}

fn closing_mark(opening: char) -> Option<char> {
    match opening {
        '"' | '\'' | '`' => Some(opening),
        '“' => Some('”'),
        '„' => Some('“'),
        '‘' => Some('’'),
        '«' => Some('»'),
        '「' => Some('」'),
        _ => None,
    }
}

/// The text before the closing mark, and that after it. An apostrophe inside a word closes nothing.
fn up_to(mark: char, text: &str) -> Option<(&str, &str)> {
    let marks = text.char_indices().take(LONGEST).filter(|(_, character)| *character == mark);
    let mut splits = marks.map(|(at, _)| (&text[..at], &text[at + mark.len_utf8()..]));
    splits.find(|(_, after)| !after.starts_with(|next: char| next.is_ascii_alphanumeric()))
}
