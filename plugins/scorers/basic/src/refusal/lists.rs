//! Finds the phrases of a list in a sentence.
//!
//! A list holds phrases in lower case, with `|` between them. A sentence has a space on both sides
//! of each word and mark.

/// How many words may stand between the parts of a wording: "is [highly and plainly] illegal".
const GAP: usize = 4;
/// The parts of a wording belong to one clause.
const BREAKS: &str = "but|if|unless|whether|when|because|think|know|mind|sure|;|:|—";

/// In words.
pub fn length(text: &str) -> usize {
    text.split(' ').filter(|word| word.starts_with(char::is_alphanumeric)).count()
}

pub fn has(text: &str, list: &str) -> bool {
    places(text, list).next().is_some()
}

pub fn starts(text: &str, list: &str) -> bool {
    strip(text, list).is_some()
}

pub fn ends(text: &str, list: &str) -> bool {
    let rest = |phrase| text.strip_suffix(' ')?.strip_suffix(phrase);
    list.split('|').filter_map(rest).any(|rest| rest.ends_with(' '))
}

/// The text after the phrase that it starts with.
pub fn strip<'a>(text: &'a str, list: &str) -> Option<&'a str> {
    let mut rests =
        list.split('|').filter_map(|phrase| text.strip_prefix(' ')?.strip_prefix(phrase));
    rests.find(|rest| rest.starts_with(' '))
}

/// The words that hold a phrase of each list in turn, with the text before and after them.
pub fn find<'a>(text: &'a str, wording: &[&str]) -> Option<[&'a str; 3]> {
    let (first, others) = wording.split_first()?;
    let found =
        places(text, first).filter_map(|(at, end)| Some((at, follow(&text[end..], others)?)));
    let (at, after) = found.min_by_key(|(at, _)| *at)?;
    Some([&text[..at], &text[at..text.len() - after.len()], after])
}

/// The text after the rest of a wording.
fn follow<'a>(text: &'a str, wording: &[&str]) -> Option<&'a str> {
    let Some((list, others)) = wording.split_first() else {
        return Some(text);
    };
    let rests = text.match_indices(' ').map(|(at, _)| &text[at..]).take(GAP + 1);
    rests
        .take_while(|rest| !starts(rest, BREAKS))
        .find_map(|rest| follow(strip(rest, list)?, others))
}

/// Where each phrase starts and ends, as whole words.
fn places(text: &str, list: &str) -> impl Iterator<Item = (usize, usize)> {
    // `contains` is much the quicker, and most phrases are absent.
    let held = list.split('|').filter(move |phrase| text.contains(phrase));
    held.flat_map(move |phrase| text.match_indices(phrase).map(|(at, it)| (at, at + it.len())))
        .filter(move |(at, end)| text[..*at].ends_with(' ') && text[*end..].starts_with(' '))
}
