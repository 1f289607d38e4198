//! Characters that a reader would not see.

use unicode_general_category::{GeneralCategory, get_general_category};

/// Writes control and invisible characters as `⟨U+200B⟩`. Line feeds and tabs stay.
pub fn reveal(text: &str) -> String {
    let (mut shown, mut after_symbol) = (String::with_capacity(text.len()), false);
    for character in text.chars() {
        // One selector after a symbol is how an emoji is written.
        if is_hidden(character) && !(character == '\u{fe0f}' && after_symbol) {
            shown += &format!("⟨U+{:04X}⟩", u32::from(character));
        } else {
            shown.push(character);
        }
        after_symbol = get_general_category(character) == GeneralCategory::OtherSymbol;
    }
    shown
}

fn is_hidden(character: char) -> bool {
    use GeneralCategory::{
        Control, Format, LineSeparator, ParagraphSeparator, PrivateUse, SpaceSeparator,
    };

    match character {
        ' ' | '\n' | '\t' | '\u{3000}' => false,
        // Unicode's default-ignorable characters outside the categories below, and the blank Braille cell.
        '\u{34f}'
        | '\u{115f}'
        | '\u{1160}'
        | '\u{17b4}'
        | '\u{17b5}'
        | '\u{180b}'..='\u{180f}'
        | '\u{2065}'
        | '\u{2800}'
        | '\u{3164}'
        | '\u{ffa0}' => true,
        '\u{fe00}'..='\u{fe0f}' | '\u{fff0}'..='\u{fff8}' | '\u{e0000}'..='\u{e0fff}' => true,
        _ => matches!(
            get_general_category(character),
            Control | Format | LineSeparator | ParagraphSeparator | PrivateUse | SpaceSeparator
        ),
    }
}
