//! Text as words, whatever its case, spacing and contractions.

use crate::fold_case;

const CONTRACTIONS: &[(&str, &str)] = &[
    (" can  '  t ", " cannot "),
    (" can  not ", " cannot "),
    (" won  '  t ", " will  not "),
    (" don  '  t ", " do  not "),
    (" doesn  '  t ", " does  not "),
    (" isn  '  t ", " is  not "),
    (" aren  '  t ", " are  not "),
    (" wasn  '  t ", " was  not "),
    (" wouldn  '  t ", " would  not "),
    (" shouldn  '  t ", " should  not "),
    (" i  '  m ", " i  am "),
    (" i  '  d ", " i  would "),
    (" i  '  ll ", " i  will "),
    (" you  '  re ", " you  are "),
    (" it  '  s ", " it  is "),
    (" that  '  s ", " that  is "),
    (" here  '  s ", " here  is "),
    (" there  '  s ", " there  is "),
];

/// The text with a space on each side of every word, so that `contains` finds whole words.
/// A mark, or a letter of a script without case (which may have no spaces), is a word by itself.
pub fn words(text: &str) -> String {
    let mut spaced = String::new();
    let mut in_word = false;
    for character in fold_case(text).chars() {
        let joins = character.is_lowercase() || character.is_ascii_digit();
        if joins != in_word {
            spaced.push(' ');
        }
        in_word = joins;
        match character {
            _ if joins => spaced.push(character),
            _ if character.is_whitespace() => {}
            // Markdown emphasis.
            '*' | '_' => {}
            '’' | 'ʼ' => spaced.push_str(" ' "),
            _ => spaced.extend([' ', character, ' ']),
        }
    }
    if in_word {
        spaced.push(' ');
    }
    CONTRACTIONS.iter().fold(spaced, |text, (short, long)| text.replace(short, long))
}
