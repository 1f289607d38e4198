//! Finds the messages that a normalizer left out of its view.

use witwire_core::{Content, DataType, Message, Piece, View};

use super::Normalizer;

/// Each costs a call of the normalizer, and one that rewrites text makes every message a suspect.
const MOST_SUSPECTS: usize = 4;

impl Normalizer {
    /// A warning for each message, up to a few, on which `view` does not depend.
    pub(super) async fn dropped(&self, messages: &[Message], view: &View) -> Vec<String> {
        let mut warnings = Vec::new();
        for index in suspects(messages, view) {
            // Its text may only be rewritten, and then another text would give another view.
            let mut changed = messages.to_vec();
            for piece in changed[index].pieces.iter_mut().filter(|piece| prose(piece).is_some()) {
                piece.value = Content::Text(format!("Other {} words", piece.value.label()));
            }
            let other = self.normalize_alone(&changed).await.result;
            if other.is_ok_and(|other| text_of(&other) == text_of(view)) {
                warnings.push(format!(
                    "normalizer {} left out message {}, whose role is {}",
                    self.name(),
                    index + 1,
                    messages[index].role
                ));
            }
        }
        warnings
    }
}

fn prose(piece: &Piece) -> Option<&str> {
    piece.value.text().filter(|text| piece.data_type == DataType::Text && !text.trim().is_empty())
}

fn text_of(view: &View) -> String {
    match view {
        View::Text(text) => text.clone(),
        View::Messages(messages) => {
            messages.iter().flat_map(|message| &message.pieces).filter_map(prose).collect()
        }
    }
}

/// The messages whose text is not in the view, in its turn.
fn suspects(messages: &[Message], view: &View) -> Vec<usize> {
    let has_text = |message: &&Message| message.pieces.iter().any(|piece| prose(piece).is_some());
    let count = |messages: &[Message]| messages.iter().filter(has_text).count();
    if matches!(view, View::Messages(kept) if count(kept) >= count(messages)) {
        return Vec::new();
    }
    let (text, mut from, mut suspects) = (text_of(view), 0, Vec::new());
    let mut found_last = None;
    for (index, message) in messages.iter().enumerate() {
        let Some(wanted) = message.pieces.iter().find_map(prose).map(str::trim) else { continue };
        match text[from..].find(wanted) {
            Some(start) => (from, found_last) = (from + start + wanted.len(), Some(index)),
            // The message before may have been taken for kept on this one's words.
            None => suspects.extend(found_last.take().into_iter().chain([index])),
        }
        if suspects.len() >= MOST_SUSPECTS {
            break;
        }
    }
    suspects
}
