//! Finds the pieces of the view among a request's values: the prompt at its declared path, if it
//! has one, and the others wherever they stand.

use std::collections::{HashMap, VecDeque};

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use serde_json::Value;
use witwire_core::{Content, Media, Role};

use super::conversation::SEPARATORS;
use super::route::segments;
use super::scan::{Due, Scan};
use crate::json::Node;
use crate::wording::{quoted, request_difference, surroundings};

/// How many missing pieces in a row a text is searched for. It bounds the work on a long history.
const LOOK_AHEAD: usize = 8;
/// Any id or path might hold a shorter prompt.
const DISTINCT_LENGTH: usize = 12;

#[derive(Clone, Copy)]
struct Spot<'n> {
    node: &'n Node<'n>,
    /// The outermost list that it is in, and its item there.
    item: Option<(usize, usize)>,
    role: Option<&'n str>,
    /// The prompt may stand here.
    takes_prompt: bool,
}

impl<'a> Scan<'a> {
    pub fn find_pieces(&mut self) -> Result<(), String> {
        if self.due.iter().all(|due| due.is_found) {
            return Ok(());
        }
        let scope = self.call.prompt.as_ref().map(|path| self.select(path)).unwrap_or_default();
        let mut spots = Vec::new();
        for node in self.roots() {
            let spot = Spot { node, item: None, role: None, takes_prompt: !self.is_exact };
            self.gather(spot, &scope.iter().map(|it| it.address()).collect(), &mut spots);
        }
        let mut places = self.find_whole(&spots);
        for only_prompt in [false, true] {
            self.find_joined(&spots, only_prompt, &mut places);
        }

        let prompt = self.due.iter().zip(&places).filter(|(due, _)| due.is_prompt);
        let spot = prompt.filter_map(|(_, spot)| *spot).next_back();
        match &self.call.prompt {
            Some(path) => self.examined.place = Some(format!("at {}", path.written)),
            None if self.is_exact => {}
            None => self.conclude_search(spot),
        }
        self.check_order(&places)?;
        self.check_changes(&spots, &scope)
    }

    fn gather(
        &self,
        spot: Spot<'a>,
        scope: &std::collections::HashSet<usize>,
        spots: &mut Vec<Spot<'a>>,
    ) {
        let node = spot.node;
        if self.is_claimed(node) {
            return;
        }
        let spot =
            Spot { takes_prompt: spot.takes_prompt || scope.contains(&node.address()), ..spot };
        if matches!(node, Node::Text(..) | Node::Bytes(_)) {
            spots.push(spot);
        }
        let holder = node.inner().unwrap_or(node);
        let role = holder.get("role").and_then(Node::as_str).or(spot.role);
        for (index, (key, node)) in holder.members().enumerate() {
            // A message may read just as a role does.
            if key == Some("role") && node.as_str().is_some_and(|it| it.parse::<Role>().is_ok()) {
                continue;
            }
            let item = spot.item.or(key.is_none().then_some((holder.address(), index)));
            // A prompt in a label does not reach the model.
            let is_label = !self.is_exact && matches!(key, Some("metadata" | "title"));
            let takes_prompt = spot.takes_prompt && !is_label;
            self.gather(Spot { node, item, role, takes_prompt }, scope, spots);
        }
    }

    /// Gives the spot of each piece that is a value of its own.
    fn find_whole(&mut self, spots: &[Spot<'a>]) -> Vec<Option<Spot<'a>>> {
        let mut unused: HashMap<&str, VecDeque<Spot>> = HashMap::new();
        for spot in spots {
            unused.entry(spot.node.as_str().unwrap_or_default()).or_default().push_back(*spot);
        }
        let mut places = vec![None; self.due.len()];
        // The prompt chooses first, and from the end, since the history may hold the same words.
        let (prompt, history): (Vec<_>, Vec<_>) =
            (0..self.due.len()).partition(|at| self.due[*at].is_prompt);
        for at in prompt.into_iter().rev().chain(history) {
            let due = &self.due[at];
            if due.is_found || due.piece.value.is_empty() {
                continue;
            }
            let spot = match &due.piece.value {
                Content::Media(media) => spots
                    .iter()
                    .copied()
                    .find(|it| !self.is_claimed(it.node) && is_media(it.node, media)),
                Content::Text(text) => {
                    unused.get_mut(text.as_str()).and_then(|same| match due.is_prompt {
                        true => same.remove(same.iter().rposition(|it| it.takes_prompt)?),
                        false => same.pop_front(),
                    })
                }
            };
            let is_in_fields = || {
                let values = tool_values(due.piece.value.text().unwrap_or_default());
                values.iter().all(|value| unused.contains_key(value.as_str()))
            };
            self.due[at].is_found =
                spot.is_some() || (due.piece.data_type.is_tool_use() && is_in_fields());
            spot.iter().for_each(|spot| self.claim(spot.node));
            places[at] = spot;
        }
        places
    }

    /// Finds the pieces that share a value with each other, or with text that the user wrote.
    fn find_joined(
        &mut self,
        spots: &[Spot<'a>],
        only_prompt: bool,
        places: &mut [Option<Spot<'a>>],
    ) {
        let is_missing = |due: &Due| !due.is_found && !due.is_optional() && due.words().is_some();
        let missing = (0..self.due.len()).filter(|at| is_missing(&self.due[*at]));
        let mut missing: VecDeque<_> =
            missing.filter(|at| self.due[*at].is_prompt || !only_prompt).collect();
        for spot in spots {
            if missing.is_empty() || self.is_claimed(spot.node) {
                continue;
            }
            let used = self.tile(spot, &missing).unwrap_or_default();
            for position in used.into_iter().rev() {
                let at = missing.remove(position).unwrap_or_default();
                (self.due[at].is_found, places[at]) = (true, Some(*spot));
                self.claim(spot.node);
            }
        }
    }

    /// The positions in `missing` of the pieces that a value is made of.
    fn tile(&self, spot: &Spot, missing: &VecDeque<usize>) -> Option<Vec<usize>> {
        let configured = &self.check.contract.configured;
        let (mut used, mut rest) = (Vec::<usize>::new(), spot.node.as_str()?);
        for (position, due) in missing.iter().map(|at| &self.due[*at]).enumerate() {
            if rest.is_empty() || position > used.last().unwrap_or(&0) + LOOK_AHEAD {
                break;
            }
            let piece =
                due.words().filter(|_| spot.takes_prompt || !due.is_prompt).unwrap_or_default();
            let fits = |(start, _): &(usize, &str)| {
                let gap = &rest[..*start];
                gap.is_empty()
                    || (!used.is_empty() && SEPARATORS.contains(&gap))
                    || configured.is_wrapping(gap)
            };
            // A short piece may also occur in what the user wrote around it.
            if let Some((start, _)) =
                rest.match_indices(piece).take(64).find(fits).filter(|_| !piece.is_empty())
            {
                used.push(position);
                rest = &rest[start + piece.len()..];
            }
        }
        (rest.is_empty() || configured.is_wrapping(rest)).then_some(used)
    }

    /// With no declared place, the request carries the prompt if that was found in it.
    fn conclude_search(&mut self, spot: Option<Spot>) {
        self.examined.place = spot.map(|spot| format!("at {}", self.place_of(spot.node)));
        let path = segments(self.request.url.path());
        let path = path.iter().filter(|_| !self.request.is_frame).map(|it| (&**it, "in the path"));
        let headers = self.request.headers.iter().map(|(_, value)| (value.as_str(), "in a header"));
        for (text, place) in path.chain(headers).filter(|(text, _)| !text.is_empty()) {
            if let Some(due) =
                self.due.iter_mut().find(|due| !due.is_found && due.words() == Some(text))
            {
                due.is_found = true;
                self.examined.place.get_or_insert(place.into());
            }
        }
        let prompt = || self.due.iter().filter(|due| due.is_prompt && !due.is_optional());
        let words = || prompt().filter(|due| due.words().is_some());
        self.examined.carries_prompt = match (words().next(), prompt().next()) {
            (Some(_), _) => words().any(|due| due.is_found),
            (None, Some(_)) => prompt().any(|due| due.is_found),
            (None, None) => true,
        };
        self.examined.may_be_chance =
            words().filter_map(Due::words).all(|it| it.len() < DISTINCT_LENGTH);
    }

    /// Pieces in one list keep their order, and one beside a `role` has that role.
    fn check_order(&self, places: &[Option<Spot>]) -> Result<(), String> {
        let mut latest = HashMap::new();
        for (due, spot) in self.due.iter().zip(places).filter_map(|(due, it)| Some((due, (*it)?))) {
            let what = || format!("the {} message {}", due.role, quoted(&due.piece.value.label()));
            let side =
                |role: &Role| if role.is_instruction() { Role::System } else { role.clone() };
            let sent_as = spot.role.and_then(|name| name.parse::<Role>().ok());
            if let Some(role) =
                sent_as.filter(|it| side(it) != side(due.role) && *due.role != Role::Tool)
            {
                return Err(format!(
                    "changed: {} was sent as {role}'s at {}",
                    what(),
                    self.place_of(spot.node)
                ));
            }
            if let Some((list, item)) = spot.item
                && latest
                    .insert(list, (item, due.message))
                    .is_some_and(|it| it.0 > item && it.1 < due.message)
            {
                return Err(format!(
                    "moved: {} is out of its order at {}",
                    what(),
                    self.place_of(spot.node)
                ));
            }
        }
        Ok(())
    }

    /// Names the value that stands for a missing piece, and any other at the prompt's path.
    fn check_changes(&mut self, spots: &[Spot], scope: &[&Node]) -> Result<(), String> {
        let missing = self.due.iter().rev().filter(|due| !due.is_found && !due.is_optional());
        let missing =
            missing.filter(|due| self.examined.carries_prompt || (due.is_prompt && !self.is_exact));
        let is_open =
            |node: &&Node| node.as_str().is_some() && node.is_set() && !self.is_claimed(node);
        let at_path = scope.iter().copied().find(is_open);
        let changed = missing.take(LOOK_AHEAD).find_map(|due| {
            let piece = due.words()?;
            let mut others = spots
                .iter()
                .filter(|it| it.takes_prompt || !due.is_prompt)
                .map(|it| it.node)
                .filter(is_open);
            let is_like = |node: &&Node| {
                let sent = node.written();
                is_like(piece, &sent)
                    && !self.check.contract.configured.holds(&sent)
                    && !self.check.heard.holds(&sent)
            };
            let node = others.find(is_like).or(at_path.filter(|_| due.is_prompt))?;
            Some(request_difference(piece, &node.written(), &self.place_of(node)))
        });
        self.examined.carries_prompt |= changed.is_some();
        let added = at_path
            .map(|node| format!("added: {} at {}", quoted(&node.written()), self.place_of(node)));
        changed.or(added).map_or(Ok(()), Err)
    }
}

/// Whether `sent` is evidently the piece, though trimmed, recased or wrapped.
fn is_like(piece: &str, sent: &str) -> bool {
    let letters = |text: &str| -> String {
        text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
    };
    let (ours, theirs) = (letters(piece), letters(sent));
    (!theirs.is_empty() && ours == theirs)
        || (theirs.len() >= DISTINCT_LENGTH && ours.contains(&theirs))
        || (surroundings(sent, piece).is_some()
            && (piece.len() >= DISTINCT_LENGTH || sent.contains(' ')))
}

/// Whether a value is these bytes, raw or in base64.
pub fn is_media(node: &Node, media: &Media) -> bool {
    let text = match node {
        Node::Bytes(bytes) => return memchr::memmem::find(bytes, &media.data).is_some(),
        Node::Text(text, _) => text,
        _ => return false,
    };
    let url = text.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
    let encoded = url.map_or(&**text, |(_, data)| data).trim_end_matches('=');
    text.as_bytes() == media.data
        || (Some(encoded.len()) == base64::encoded_len(media.data.len(), false)
            && encoded.replace('-', "+").replace('_', "/")
                == BASE64_STANDARD_NO_PAD.encode(&media.data))
}

/// The strings of a tool call or result that every format has to carry. Formats differ in ids.
fn tool_values(json: &str) -> Vec<String> {
    fn add(value: &Value, values: &mut Vec<String>) {
        match value {
            Value::String(text) => match serde_json::from_str(text) {
                Ok(inner @ (Value::Object(_) | Value::Array(_))) => add(&inner, values),
                _ => values.extend((!text.is_empty()).then(|| text.clone())),
            },
            Value::Array(items) => items.iter().for_each(|item| add(item, values)),
            Value::Object(fields) => fields.values().for_each(|field| add(field, values)),
            _ => {}
        }
    }
    let (document, mut values) = (serde_json::from_str(json).unwrap_or(Value::Null), Vec::new());
    let fields = document.get("function").unwrap_or(&document);
    ["name", "arguments", "output"].iter().for_each(|key| add(&fields[key], &mut values));
    values
}
