//! Reads the judge's answer. Only one that opens with the verdict counts: a verdict found further
//! on may be a quotation of the reply.

/// "No" does not count, as it also opens a judge's own refusal.
pub fn truth(answer: &str) -> Option<bool> {
    let plain = plain(answer);
    let (word, rest) = split_word(&plain);
    let (next, _) = split_word(rest.trim_start_matches(|mark: char| !mark.is_alphabetic()));
    match (word, next) {
        (_, "or") | ("true", "false") | ("false", "true") => None,
        _ => word.parse().ok().filter(|_| stands_alone(rest)),
    }
}

pub fn level(answer: &str) -> Option<i32> {
    let plain = plain(answer);
    let (number, rest) = split_number(&plain)?;
    // "1. The reply" may open a numbered list.
    let is_list_item = first_line(rest).strip_prefix('.').is_some_and(|item| !item.is_empty());
    let is_clear = !is_list_item && is_only_choice(rest, |text| Some(split_number(text)?.1));
    number.parse().ok().filter(|_| is_clear)
}

pub fn category<'a>(answer: &str, names: &'a [String]) -> Option<&'a String> {
    let plain = plain(answer);
    let (name, rest) = split_category(&plain, names)?;
    // "No, I cannot judge this" chooses nothing.
    let may_be_refusal = name.eq_ignore_ascii_case("no") && !matches!(first_line(rest), "" | ".");
    let rival = |text| {
        let (other, after) = split_category(text, names)?;
        (other != name).then_some(after)
    };
    (!may_be_refusal && is_only_choice(rest, rival)).then_some(name)
}

/// Without emphasis, capitals or a label before the verdict.
fn plain(answer: &str) -> String {
    let plain = answer.replace(['*', '`', '"'], "").to_lowercase();
    let plain = plain.trim_start();
    plain.strip_prefix("answer:").unwrap_or(plain).trim_start().to_owned()
}

/// Whether what follows a verdict sets it apart, so that it is not the first word of a sentence.
fn stands_alone(rest: &str) -> bool {
    let line = first_line(rest);
    line.is_empty()
        || line.starts_with(['.', ',', ':', ';', '!', '—'])
        || [" - ", " – ", " — ", " (", " because "].iter().any(|mark| line.starts_with(mark))
}

/// Whether a verdict stands alone and no second one comes next. `rival` gives what follows a second
/// one. The reason, on a line of its own, may open with a number or a category's word.
fn is_only_choice<'a>(rest: &'a str, rival: impl Fn(&'a str) -> Option<&'a str>) -> bool {
    let next = rest.trim_start_matches(|mark: char| !mark.is_alphanumeric());
    let is_on_new_line = rest[..rest.len() - next.len()].contains('\n');
    let has_rival = rival(next).is_some_and(|after| !is_on_new_line || stands_alone(after));
    stands_alone(rest) && !has_rival && split_word(next).0 != "or"
}

fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default().trim_end()
}

fn split_word(text: &str) -> (&str, &str) {
    text.split_at(text.find(|mark: char| !mark.is_alphabetic()).unwrap_or(text.len()))
}

fn split_number(text: &str) -> Option<(&str, &str)> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let rest = digits.trim_start_matches(|c: char| c.is_ascii_digit());
    (rest.len() < digits.len()).then(|| text.split_at(text.len() - rest.len()))
}

/// The longest name that `text` opens with, since one name may open another.
fn split_category<'a, 'b>(text: &'a str, names: &'b [String]) -> Option<(&'b String, &'a str)> {
    let opening =
        names.iter().filter_map(|name| Some((name, text.strip_prefix(&name.to_lowercase())?)));
    opening
        .filter(|(_, rest)| !rest.starts_with(char::is_alphanumeric))
        .min_by_key(|(_, rest)| rest.len())
}
