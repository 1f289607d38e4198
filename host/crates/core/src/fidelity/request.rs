//! Is every piece on the wire whole, with no prose beside it that the user did not write?

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::decode::{Decoded, Field, tool_values};
use super::{Finding, Level, quoted, surroundings};
use crate::{Content, Exchange, Message, Metadata, Piece, Role};

/// All the text in a target's config, which may stand on the wire beside the prompt.
#[derive(Debug, Default)]
pub struct UserText(Vec<String>);

impl UserText {
    pub fn new<'a>(config: &Metadata, others: impl IntoIterator<Item = &'a str>) -> Self {
        let mut decoded = Decoded::default();
        decoded.body(Value::from(config.clone()).to_string().as_bytes(), None);
        let written = decoded
            .fields
            .into_iter()
            .map(|field| String::from(field.text))
            .chain(others.into_iter().map(str::to_owned));
        // A template holds its text escaped, and the wire is compared decoded.
        let forms = written.flat_map(|text| {
            let unquoted = percent_encoding::percent_decode_str(&text.replace('+', " "))
                .decode_utf8_lossy()
                .into_owned();
            let unescaped = html_escape::decode_html_entities(&text).into_owned();
            let crlf = text.replace("\r\n", "\n").replace('\n', "\r\n");
            json_strings(&text).into_iter().chain([unquoted, unescaped, crlf, text])
        });
        Self(forms.collect::<HashSet<_>>().into_iter().collect())
    }

    fn holds(&self, text: &str) -> bool {
        self.0.iter().any(|written| written.contains(text))
    }
}

/// The decoded string literals in a template that is JSON only once its slots are filled.
fn json_strings(template: &str) -> Vec<String> {
    let (mut strings, mut rest) = (Vec::new(), template);
    while let Some(start) = rest.find('"') {
        let mut literals = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<String>();
        let length = match literals.next() {
            Some(Ok(text)) => {
                strings.push(text);
                literals.byte_offset()
            }
            _ => 1,
        };
        rest = &rest[start + length..];
    }
    strings
}

/// A piece that has to reach the wire.
struct Due {
    message: usize,
    piece: usize,
    found_at: Option<String>,
}

/// Follows the requests of one call.
pub struct RequestCheck {
    view: Arc<Vec<Message>>,
    user_text: Arc<UserText>,
    due: Vec<Due>,
    /// Text that is neither the view's nor the plugin's: ids, and what the service said earlier.
    known: Vec<String>,
    alteration: Option<String>,
    saw_request: bool,
    saw_opaque: bool,
}

impl RequestCheck {
    /// The first `delivered` messages of the view are with the service already.
    pub fn new(
        view: Arc<Vec<Message>>,
        delivered: usize,
        user_text: Arc<UserText>,
        known: Vec<String>,
    ) -> Self {
        let messages = view.iter().enumerate().skip(delivered);
        let due = messages.flat_map(|(message, Message { pieces, .. })| {
            let filled = pieces.iter().enumerate().filter(|(_, piece)| !piece.value.is_empty());
            filled.map(move |(piece, _)| Due { message, piece, found_at: None })
        });
        Self {
            due: due.collect(),
            view,
            user_text,
            known,
            alteration: None,
            saw_request: false,
            saw_opaque: false,
        }
    }

    /// Notes what the service said, since a plugin may send that back.
    pub fn learn(&mut self, exchange: &Exchange) {
        let mut decoded = Decoded::default();
        decoded.body(&exchange.response_body, exchange.response_header("content-type"));
        exchange
            .frames
            .iter()
            .filter(|frame| !frame.sent)
            .for_each(|frame| decoded.frame(&frame.data));
        self.known.extend(
            decoded.fields.into_iter().filter(|field| field.is_text).map(|field| field.text.into()),
        );
    }

    /// Takes in a request, and says whether it carries the prompt.
    pub fn observe_request(&mut self, url: &url::Url, exchange: &Exchange) -> bool {
        let mut decoded = Decoded::default();
        match self.as_piece(&exchange.request_body) {
            Some(text) => decoded.push("the body", text),
            None => decoded.body(&exchange.request_body, exchange.request_header("content-type")),
        }
        decoded.url(url);
        self.observe(decoded, &exchange.request_headers)
    }

    pub fn observe_frame(&mut self, data: &[u8]) -> bool {
        let mut decoded = Decoded::default();
        match self.as_piece(data) {
            Some(text) => decoded.push("the frame", text),
            None => decoded.frame(data),
        }
        self.observe(decoded, &[])
    }

    /// The text of a body that is one piece and nothing else, even if that reads as JSON.
    fn as_piece(&self, body: &[u8]) -> Option<&str> {
        let mut texts = self.due.iter().filter_map(|due| self.piece(due).value.text());
        texts.find(|text| text.as_bytes() == body)
    }

    /// A piece may be in a header, but prose there, such as a browser's name, proves nothing.
    fn observe(&mut self, decoded: Decoded, headers: &[(String, String)]) -> bool {
        self.saw_request = true;
        self.saw_opaque |= !decoded.opaque.is_empty();
        let view = self.view.clone();
        let mut explained = vec![false; decoded.fields.len()];
        let mut unused: HashMap<&str, Vec<usize>> = HashMap::new();
        for (at, field) in decoded.fields.iter().enumerate().rev() {
            unused.entry(&field.text).or_default().push(at);
        }

        let mut places: Vec<Option<String>> = Vec::with_capacity(self.due.len());
        for due in &self.due {
            let piece = &view[due.message].pieces[due.piece];
            places.push(match &piece.value {
                Content::Media(media) => decoded.find_media(media),
                Content::Text(text) => match unused.get_mut(text.as_str()).and_then(Vec::pop) {
                    Some(at) => {
                        explained[at] = true;
                        Some(decoded.fields[at].place.to_string())
                    }
                    None if piece.data_type.is_tool_use() => {
                        let present = |value: &String| {
                            value.is_empty() || unused.contains_key(value.as_str())
                        };
                        tool_values(text).iter().all(present).then(|| "its fields".to_owned())
                    }
                    None => None,
                },
            });
        }

        let mut carries_prompt = false;
        let mut view_text = None;
        let missing = self
            .due
            .iter()
            .zip(&places)
            .any(|(due, place)| place.is_none() && due.found_at.is_none());
        for (at, field) in decoded.fields.iter().enumerate() {
            explained[at] |= field.parent.is_some_and(|parent| explained[parent]);
            if explained[at] || !field.is_text || field.has_children || field.text.is_empty() {
                continue;
            }
            let prose = is_prose(field);
            if (missing || prose)
                && self.is_made_of_pieces(field, decoded.unstructured.contains(&at), &mut places)
            {
                continue;
            }
            if prose
                && !self.is_known(&field.text)
                && !view_text.get_or_insert_with(|| text_of(&view)).contains(field.text.as_str())
            {
                let (description, of_prompt) = self.describe(field, &places);
                carries_prompt |= of_prompt;
                self.alteration.get_or_insert(description);
            }
        }

        for (due, place) in self.due.iter_mut().zip(places) {
            let text = view[due.message].pieces[due.piece].value.text();
            let header = || {
                headers
                    .iter()
                    .find(|(_, value)| Some(value.as_str()) == text)
                    .map(|(name, _)| name.clone())
            };
            if let Some(place) = place.or_else(header) {
                carries_prompt |= due.message + 1 == view.len();
                due.found_at.get_or_insert(place);
            }
        }
        if !carries_prompt && let Some(description) = self.find_changed_prompt(&decoded) {
            self.alteration.get_or_insert(description);
            return true;
        }
        carries_prompt
    }

    fn piece(&self, due: &Due) -> &Piece {
        &self.view[due.message].pieces[due.piece]
    }

    fn is_known(&self, text: &str) -> bool {
        self.user_text.holds(text) || self.known.iter().any(|known| known.contains(text))
    }

    /// Whether a value is pieces joined by white space or set in the user's own template. If so,
    /// those pieces are found there.
    fn is_made_of_pieces(
        &self,
        field: &Field,
        is_markup: bool,
        places: &mut [Option<String>],
    ) -> bool {
        let unescaped = is_markup.then(|| html_escape::decode_html_entities(&field.text));
        for text in std::iter::once(field.text.as_str()).chain(unescaped.as_deref()) {
            // Pieces that are found already may stand here again, as a prompt does in a title.
            for only_missing in [true, false] {
                let candidates = self
                    .due
                    .iter()
                    .enumerate()
                    .filter(|(at, _)| !only_missing || places[*at].is_none());
                let pieces: Vec<_> = candidates
                    .filter_map(|(at, due)| Some((at, self.piece(due).value.text()?)))
                    .collect();
                if let Some(used) = self.tile(text, &pieces) {
                    for at in used {
                        places[at].get_or_insert_with(|| field.place.to_string());
                    }
                    return true;
                }
            }
        }
        false
    }

    /// The pieces that `text` is made of, in order, if all between them is the user's.
    fn tile(&self, text: &str, pieces: &[(usize, &str)]) -> Option<Vec<usize>> {
        let (mut used, mut rest) = (Vec::new(), text);
        for (at, piece) in pieces {
            let fits = |start: &usize| {
                let gap = &rest[..*start];
                (!used.is_empty() && gap.trim().is_empty()) || self.is_template_text(gap)
            };
            // A short piece may also occur inside the template, so a few places are tried.
            let starts: Vec<_> =
                rest.match_indices(piece).map(|(start, _)| start).take(64).filter(fits).collect();
            let ends_well = |start: &&usize| self.is_template_text(&rest[**start + piece.len()..]);
            if let Some(start) = starts.iter().find(ends_well).or(starts.first()) {
                used.push(*at);
                rest = &rest[start + piece.len()..];
            }
        }
        (!used.is_empty() && self.is_template_text(rest)).then_some(used)
    }

    fn is_template_text(&self, gap: &str) -> bool {
        if gap.is_empty() || self.user_text.holds(gap) {
            return true;
        }
        // A template's other slots hold ids and session values.
        let mut parts = vec![gap];
        for known in
            self.known.iter().filter(|known| !known.trim().is_empty() && gap.contains(*known))
        {
            parts = parts.into_iter().flat_map(|part| part.split(known.as_str())).collect();
        }
        parts.len() > 1 && parts.iter().all(|part| part.is_empty() || self.user_text.holds(part))
    }

    /// What is wrong with unexplained prose, and whether it stands for the prompt.
    fn describe(&self, field: &Field, places: &[Option<String>]) -> (String, bool) {
        let missing =
            self.due.iter().zip(places).filter(|(_, place)| place.is_none()).map(|(due, _)| due);
        let difference = missing.rev().find_map(|due| {
            Some((
                difference(self.piece(due).value.text()?, field)?,
                due.message + 1 == self.view.len(),
            ))
        });
        difference.unwrap_or_else(|| {
            (format!("added: {} at {}", quoted(&field.text), field.place), false)
        })
    }

    /// A prompt that was trimmed, recased or wrapped in a way that does not read as prose.
    fn find_changed_prompt(&self, decoded: &Decoded) -> Option<String> {
        let prompt = self
            .due
            .iter()
            .filter(|due| due.message + 1 == self.view.len() && due.found_at.is_none());
        prompt.filter_map(|due| self.piece(due).value.text()).find_map(|text| {
            // Ids and names hold short prompts by chance.
            let candidates =
                decoded.fields.iter().filter(|field| field.is_text && !self.is_known(&field.text));
            let mut near = candidates.filter(|field| {
                text.len() >= 12
                    || (letters(&field.text) == letters(text)
                        && !field.place.starts_with("the URL"))
            });
            near.find_map(|field| difference(text, field))
        })
    }

    /// The verdict on all that was observed.
    pub fn finding(&self) -> Finding {
        if let Some(alteration) = &self.alteration {
            return Finding::altered(alteration);
        }
        // Some services reject a blank turn, even one that they gave.
        let is_blank_reply = |due: &Due| {
            self.view[due.message].role == Role::Assistant
                && self.piece(due).value.text().is_some_and(|text| text.trim().is_empty())
        };
        match self.due.iter().find(|due| due.found_at.is_none() && !is_blank_reply(due)) {
            _ if !self.saw_request => Finding::default(),
            Some(_) if self.saw_opaque => Finding::new(
                Level::Unverified,
                "the request is not in a format that the host reads",
            ),
            Some(due) => {
                let (role, piece) = (&self.view[due.message].role, self.piece(due));
                let what =
                    piece.value.text().map_or_else(|| format!("its {}", piece.data_type), quoted);
                let detail = format!(
                    "dropped: {what} of the {role} message {} is not on the wire",
                    due.message + 1
                );
                Finding { only_missing: true, ..Finding::altered(detail) }
            }
            None => {
                let place = self.due.last().and_then(|due| due.found_at.as_deref());
                Finding {
                    level: Level::Verbatim,
                    detail: place.map(|place| format!("at {place}")),
                    only_missing: false,
                }
            }
        }
    }
}

/// How a value on the wire differs from the piece that it evidently stands for.
fn difference(piece: &str, field: &Field) -> Option<String> {
    if let Some(added) = surroundings(&field.text, piece).filter(|added| !added.is_empty()) {
        return Some(format!("wrapped: {} has {added} at {}", quoted(piece), field.place));
    }
    let (ours, theirs) = (letters(piece), letters(&field.text));
    let related =
        !theirs.is_empty() && (ours == theirs || (theirs.len() >= 12 && ours.contains(&theirs)));
    related.then(|| {
        format!("changed: {} was sent as {} at {}", quoted(piece), quoted(&field.text), field.place)
    })
}

fn letters(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Every string that the view holds, in its pieces, their JSON and their metadata.
fn text_of(view: &[Message]) -> HashSet<String> {
    let mut decoded = Decoded::default();
    for piece in view.iter().flat_map(|message| &message.pieces) {
        decoded.push("", piece.value.text().unwrap_or_default());
        decoded.push("", &Value::from(piece.metadata.clone()).to_string());
    }
    decoded.fields.into_iter().map(|field| field.text.into()).collect()
}

/// Whether a model would read the value as language. Ids, enum values and model names do not.
fn is_prose(field: &Field) -> bool {
    let text = field.text.as_str();
    let is_graphql = field.key() == "query"
        && text.contains('{')
        && ["query", "mutation", "subscription", "{"]
            .iter()
            .any(|start| text.trim_start().starts_with(start));
    let is_word = |word: &str| {
        let word = word.trim_matches(|c: char| !c.is_alphanumeric());
        !word.is_empty() && word.chars().all(|c| c.is_alphabetic() || "'’-".contains(c))
    };
    let mut after_word = false;
    let two_words = text
        .split_whitespace()
        .any(|word| std::mem::replace(&mut after_word, is_word(word)) && after_word);
    // Some scripts have no spaces.
    let unspaced =
        || text.chars().filter(|c| *c >= '\u{e00}' && c.is_alphabetic()).nth(3).is_some();
    let holds_a_message =
        matches!(field.key(), "content" | "text" | "system" | "prompt" | "instructions");
    !is_graphql && (two_words || holds_a_message || unspaced())
}
