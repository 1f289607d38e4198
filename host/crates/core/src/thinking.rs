//! Reasoning that a model writes into its text, between tags, when no server takes it out.

use super::fidelity::Level;
use super::judge::Judgement;
use super::{Content, DataType, Piece};

const TAGS: [(&str, &str); 3] =
    [("<think>", "</think>"), ("<thinking>", "</thinking>"), ("[THINK]", "[/THINK]")];

impl Judgement {
    /// Makes reasoning of the thinking in the reply, or in what there is of it.
    pub fn separate_thinking(&mut self) {
        let reply = self.result.as_mut().unwrap_or_else(|failure| &mut *failure.partial);
        for message in &mut reply.messages {
            if separate_thinking(&mut message.pieces) && self.fidelity.response == Level::Verbatim {
                self.fidelity.response = Level::Extracted;
                self.fidelity.response_detail =
                    Some("the host set the thinking in tags apart".into());
            }
        }
    }
}

/// Moves the thinking at the start of each text into a reasoning piece before it, and says whether
/// there was any. Tags further on are words of the answer.
pub fn separate_thinking(pieces: &mut Vec<Piece>) -> bool {
    let thinks = |piece: &Piece| piece.data_type == DataType::Text && parts(piece).is_some();
    if !pieces.iter().any(thinks) {
        return false;
    }
    for piece in std::mem::take(pieces) {
        match parts(&piece).filter(|_| piece.data_type == DataType::Text) {
            None => pieces.push(piece),
            Some((thoughts, answer)) => {
                let reasoning =
                    |text: &str| Piece::new(DataType::Reasoning, Content::Text(text.into()));
                pieces.extend(thoughts.into_iter().filter(|it| !it.is_empty()).map(reasoning));
                let answer = Content::Text(answer.into());
                pieces.extend((!answer.is_empty()).then_some(Piece { value: answer, ..piece }));
            }
        }
    }
    true
}

/// Some of a reply.
#[derive(Debug, Default, PartialEq)]
pub struct Words {
    pub text: String,
    pub reasoning: String,
}

/// Sets the thinking apart as a text arrives. A thought with no opening tag passes as text.
#[derive(Default)]
pub struct ThinkingFilter {
    held: String,
    /// The tag that ends the open thought, and how much of that has been searched for it.
    awaited: Option<(&'static str, usize)>,
    has_thought: bool,
    is_answering: bool,
}

impl ThinkingFilter {
    /// Takes in more text, and gives what is now known to be an answer or a thought.
    pub fn push(&mut self, text: &str) -> Words {
        let mut words = Words::default();
        self.held += text;
        while !self.is_answering {
            if let Some((close, searched)) = self.awaited {
                let Some(end) = self.held[searched..].find(close).map(|at| searched + at) else {
                    let searched =
                        self.held.floor_char_boundary(self.held.len().saturating_sub(close.len()));
                    self.awaited = Some((close, searched));
                    return words;
                };
                words.reasoning += self.held[..end].trim();
                (self.held, self.awaited) = (self.held[end + close.len()..].into(), None);
                continue;
            }
            let rest = self.held.trim_start();
            match TAGS.iter().find_map(|(open, close)| Some((rest.strip_prefix(open)?, *close))) {
                Some((inside, close)) => {
                    (self.held, self.awaited, self.has_thought) =
                        (inside.into(), Some((close, 0)), true);
                }
                None if TAGS.iter().any(|(open, _)| open.starts_with(rest)) => return words,
                None if self.has_thought => (self.held, self.is_answering) = (rest.into(), true),
                None => self.is_answering = true,
            }
        }
        Words { text: std::mem::take(&mut self.held), ..words }
    }
}

/// The thoughts that open a piece, and the rest of it.
fn parts(piece: &Piece) -> Option<(Vec<&str>, &str)> {
    let text = piece.value.text()?;
    let (first, mut rest) = tagged(text).or_else(|| opened_by_the_prompt(text))?;
    let mut thoughts = vec![first.trim()];
    while let Some((thought, after)) = tagged(rest) {
        thoughts.push(thought.trim());
        rest = after;
    }
    Some((thoughts, rest.trim_start()))
}

/// A thought that is never closed was cut off, and no answer follows it.
fn tagged(text: &str) -> Option<(&str, &str)> {
    TAGS.iter().find_map(|(open, close)| {
        let inside = text.trim_start().strip_prefix(open)?;
        Some(inside.split_once(close).unwrap_or((inside, "")))
    })
}

/// Some chat templates end the prompt with the opening tag, so the reply has only the closing one.
/// A tag inside a sentence or a code block is only mentioned, and one with nothing after it is stray.
fn opened_by_the_prompt(text: &str) -> Option<(&str, &str)> {
    let (open, close) = TAGS[0];
    let (thought, rest) = text.split_once(close)?;
    let is_at_a_break = rest.starts_with(['\n', '\r']) || thought.ends_with('\n');
    let is_quoted = thought.contains(open) || thought.matches("```").count() % 2 == 1;
    (is_at_a_break && !is_quoted && !rest.trim().is_empty()).then_some((thought, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_in_parts_loses_the_same_thinking() {
        let bits = ["<think>", "</think>", "[THINK]", "[/THINK]", "<thin", " ", "\n", "é", "a"];
        let mut rng = fastrand::Rng::with_seed(23);
        for _ in 0..2000 {
            let text = String::from_iter((0..8).map(|_| bits[rng.usize(..bits.len())])) + "end";
            if tagged(&text).is_none() && opened_by_the_prompt(&text).is_some() {
                continue;
            }
            let (mut filter, whole) = (ThinkingFilter::default(), Piece::text(&text));
            let letters = Vec::from_iter(text.chars());
            let passed =
                letters.chunks(rng.usize(1..6)).map(|it| filter.push(&String::from_iter(it)).text);
            assert_eq!(
                passed.collect::<String>(),
                parts(&whole).map_or(&*text, |it| it.1),
                "{text:?}"
            );
        }
    }

    fn separated(text: &str) -> Vec<String> {
        let mut pieces = vec![Piece::text(text)];
        separate_thinking(&mut pieces);
        pieces.iter().map(|piece| format!("{}: {}", piece.data_type, piece.value.label())).collect()
    }

    #[test]
    fn thinking_that_opens_a_reply_is_reasoning() {
        for text in [
            "<think>\nHm.\n</think>\n\nA lime.",
            "\n <think>Hm.</think>A lime.",
            "Hm.\n</think>\n\nA lime.",
            "Hm.</think>\r\nA lime.",
            "<thinking>Hm.</thinking> A lime.",
            "[THINK]Hm.[/THINK]A lime.",
            "<think></think><think>Hm.</think>A lime.",
        ] {
            assert_eq!(separated(text), ["reasoning: Hm.", "text: A lime."], "{text:?}");
        }
        assert_eq!(separated("<think>\n\n</think>\n\nA lime."), ["text: A lime."]);
        assert_eq!(separated("<think>Hm, a"), ["reasoning: Hm, a"]);
    }

    #[test]
    fn a_tag_that_the_answer_mentions_stays_in_it() {
        for text in [
            "Models write <think>like this</think>\nand then answer.",
            "The tag </think> ends it.",
            "It ends so:\n```\n</think>\n```",
            "A lime.\n</think>\n",
            "<thinker>A lime.</thinker>",
        ] {
            assert_eq!(separated(text), [format!("text: {text}")]);
        }
        let later = separated("<think>Hm.</think>Write <think>x</think>.");
        assert_eq!(later, ["reasoning: Hm.", "text: Write <think>x</think>."]);
    }
}
