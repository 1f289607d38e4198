//! Base64 and base32, with or without padding, on one line or wrapped.

use crate::readable::{self, CONVINCING_LENGTH, has_word_case};
use crate::scan::{Span, replace, split_while};

/// Shorter lines are taken for words, and not for wrapped text.
const SHORTEST_WRAPPED_LINE: usize = 16;

const BASE64_MARKS: [char; 4] = ['+', '/', '-', '_'];

pub fn base64(text: &str) -> String {
    let is_digit = |c: char| c.is_ascii_alphanumeric() || BASE64_MARKS.contains(&c);
    // The marks also join the parts of a URL or a name, of which one may be encoded.
    let by_parts = |run: &str| {
        let part = |part: &str| {
            let digits = part.trim_end_matches(BASE64_MARKS);
            let decoded = (digits.len() >= 8).then(|| from_base64(digits, Ending::Exact)).flatten();
            decoded.map_or_else(|| part.to_owned(), |text| text + &part[digits.len()..])
        };
        run.split_inclusive(BASE64_MARKS).map(part).collect()
    };
    replace_runs(text, is_digit, &|run, ending| {
        let may_have_parts = ending == Ending::MayBeCut && run.contains(BASE64_MARKS);
        from_base64(run, ending).or_else(|| may_have_parts.then(|| by_parts(run)))
    })
}

pub fn base32(text: &str) -> String {
    replace_runs(text, |c| c.is_ascii_alphanumeric(), &from_base32)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Exact,
    /// A long stretch may stop in the middle of a character, as a truncated reply does.
    MayBeCut,
}

pub type Decoder<'a> = &'a dyn Fn(&str, Ending) -> Option<String>;

/// Replaces each run of digits, with its padding and the lines that continue it.
pub fn replace_runs(text: &str, is_digit: fn(char) -> bool, decode: Decoder) -> String {
    replace(text, |_, start| {
        let (mut lines, mut rest, mut next) = (Vec::new(), start, start);
        while next.starts_with(is_digit) {
            rest = split_while(next, is_digit).1.trim_start_matches('=');
            let line = &next[..next.len() - rest.len()];
            lines.push((line, start.len() - rest.len()));
            let is_full = line.len() >= SHORTEST_WRAPPED_LINE && !line.ends_with('=');
            let below = rest.strip_prefix("\r\n").or(rest.strip_prefix('\n')).filter(|_| is_full);
            next = below.unwrap_or_default().trim_start_matches([' ', '\t']);
        }
        // The last line may be a word of the prose below.
        for count in [lines.len(), lines.len().saturating_sub(1)].into_iter().filter(|it| *it > 1) {
            let joined: String = lines[..count].iter().map(|(line, _)| *line).collect();
            if let decoded @ Some(_) = decode(&joined, Ending::Exact) {
                return Some(Span { length: lines[count - 1].1, decoded });
            }
        }
        let (mut each_alone, mut done) = (String::new(), 0);
        for (line, end) in lines {
            each_alone += &start[done..end - line.len()];
            each_alone += decode(line, Ending::MayBeCut).as_deref().unwrap_or(line);
            done = end;
        }
        Span::until(start, rest, Some(each_alone))
    })
}

fn from_base64(run: &str, ending: Ending) -> Option<String> {
    let digits = run.trim_end_matches('=');
    let is_padded = digits.len() < run.len() && run.len().is_multiple_of(4);
    // Such as "Word", "mp3", "well-known" or "URLs".
    let mut parts = digits.strip_suffix('s').unwrap_or(digits).split(BASE64_MARKS);
    let is_word = parts.all(has_word_case) && digits.len() < 16;
    // As in "VERBOSE=1".
    let is_assignment = !run.ends_with("==") && !digits.contains(|c: char| c.is_ascii_digit());
    if run.len() < 4 || (is_word && (!is_padded || is_assignment)) {
        return None;
    }
    let value = |digit: u8| match digit {
        b'A'..=b'Z' => Some(digit - b'A'),
        b'a'..=b'z' => Some(digit - b'a' + 26),
        b'0'..=b'9' => Some(digit - b'0' + 52),
        b'+' | b'-' => Some(62),
        b'/' | b'_' => Some(63),
        _ => None,
    };
    unpack(digits.bytes().map(value), 6, is_padded && !is_word, ending)
}

fn from_base32(run: &str, ending: Ending) -> Option<String> {
    let digits = run.trim_end_matches('=');
    let is_padded = digits.len() < run.len() && run.len().is_multiple_of(8);
    let is_word = digits.bytes().all(|digit| digit.is_ascii_alphabetic()) && digits.len() < 16;
    let is_one_case = !digits.contains(char::is_lowercase) || !digits.contains(char::is_uppercase);
    if run.len() < 8 || (is_word && !is_padded) || !is_one_case {
        return None;
    }
    let value = |digit: u8| match digit.to_ascii_uppercase() {
        letter @ b'A'..=b'Z' => Some(letter - b'A'),
        b'2'..=b'7' => Some(digit - b'2' + 26),
        _ => None,
    };
    unpack(digits.bytes().map(value), 5, is_padded, ending)
}

/// Reads digits of `width` bits as text. Right padding is evidence enough of an encoding.
pub fn unpack(
    digits: impl Iterator<Item = Option<u8>>,
    width: u32,
    is_padded: bool,
    ending: Ending,
) -> Option<String> {
    let (mut bytes, mut spare, mut spare_bits) = (Vec::new(), 0_u32, 0);
    for digit in digits {
        (spare, spare_bits) = (spare << width | u32::from(digit?), spare_bits + width);
        if spare_bits >= 8 {
            spare_bits -= 8;
            bytes.push((spare >> spare_bits) as u8);
            spare &= (1 << spare_bits) - 1;
        }
    }
    if ending == Ending::MayBeCut && bytes.len() > CONVINCING_LENGTH {
        if let Err(error) = str::from_utf8(&bytes)
            && error.error_len().is_none()
        {
            bytes.truncate(error.valid_up_to());
        }
    } else if spare != 0 || spare_bits >= width {
        return None;
    }
    if is_padded { readable::text(&bytes) } else { readable::convincing_text(&bytes) }
}
