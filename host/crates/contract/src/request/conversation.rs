//! Compares the messages of a dialect's request with the view: text, roles, order, media and tools.

use serde_json::Value;
use witwire_core::{Content, DataType};

use super::pieces::is_media;
use super::scan::{Due, Scan, is_plain};
use crate::json::Node;
use crate::parts::{Found, ToolCall, Within};
use crate::wording::{quoted, request_difference};

/// What may stand between pieces that are sent as one text.
pub const SEPARATORS: [&str; 4] = ["", "\n\n", "\n", " "];

#[derive(Default)]
struct Sent<'n> {
    role: Option<&'n str>,
    /// None if the dialect has no messages.
    node: Option<&'n Node<'n>>,
    /// Each with the list that it stands in.
    items: Vec<(Found<'n>, usize)>,
}

impl<'a> Scan<'a> {
    pub fn match_conversation(&mut self) -> Result<(), String> {
        let (mut messages, mut free) = (vec![Sent::default()], Vec::new());
        let mut take = |found, within: Within| match (found, messages.last_mut()) {
            (Found::Message(role, node), _) => {
                messages.push(Sent { role, node: Some(node), items: Vec::new() })
            }
            (Found::Free(node), _) => free.push(node),
            (Found::Text(node), _) if !node.is_set() => {}
            (Found::Place | Found::Repeat | Found::Json(_), _) | (_, None) => {}
            (item, Some(message)) => message.items.push((item, within.list)),
        };
        self.call.conversation.read(&self.documents.body, Within::default(), &mut take);
        free.into_iter().for_each(|node| self.claim(node));

        self.due.iter_mut().for_each(|due| due.is_found = false);
        let mut next = 0;
        for message in &messages {
            next = self.match_message(message, next)?;
        }
        self.examined.place = Some("at its declared place".into());
        self.match_json_format()
    }

    /// Gives the first piece that is still due after this message.
    fn match_message(&mut self, message: &Sent<'a>, mut next: usize) -> Result<usize, String> {
        if message.items.is_empty() {
            let Some(node) = message.node.filter(|it| it.get("role").is_some()) else {
                return Ok(next);
            };
            let is_it = |due: &Due| due.is_optional() && self.may_send(due, message);
            return match self.due.get(next).is_some_and(is_it) {
                true => Ok(next + 1),
                false => Err(format!("added: an empty message at {}", self.place_of(node))),
            };
        }
        let (mut end, mut latest) = (next, (0, next));
        for (item, list) in &message.items {
            let matched = self.match_item(*item, message, next)?;
            if let Some(&first) = matched.first() {
                if *list != 0 && latest.0 == *list && first < latest.1 {
                    return Err(self.moved(first));
                }
                latest = (*list, first);
            }
            for at in matched {
                (self.due[at].is_found, end) = (true, end.max(at + 1));
            }
            next += self.due[next..].iter().take_while(|due| due.is_found).count();
        }
        let mut passed = self.due[next.min(end)..end].iter();
        passed
            .find(|due| !due.is_found && !due.is_optional())
            .map_or(Ok(end), |due| Err(due.dropped()))
    }

    /// Each API has its own role for a tool's result.
    fn may_send(&self, due: &Due, message: &Sent) -> bool {
        match message.role {
            _ if due.piece.data_type == DataType::FunctionCallOutput => true,
            Some(role) => self.names_of(due.role).any(|name| name == role),
            None => message.node.is_none() || due.piece.data_type.is_tool_use(),
        }
    }

    /// Claims an item, and gives the pieces from `next` on that it stands for.
    fn match_item(
        &mut self,
        item: Found<'a>,
        message: &Sent,
        next: usize,
    ) -> Result<Vec<usize>, String> {
        let is_open =
            |at: &usize| self.due[*at].is_optional() || self.may_send(&self.due[*at], message);
        let is_candidate = |at: &usize| {
            let due = &self.due[*at];
            !due.is_found && self.may_send(due, message) && is_of_kind(item, &due.piece.data_type)
        };
        let mut candidates = (next..self.due.len()).take_while(is_open).filter(is_candidate);
        let (nodes, matched) = match item {
            Found::Text(node) | Found::Reasoning(node) => (
                [Some(node), None, None],
                self.joined(node.as_str().unwrap_or_default(), candidates),
            ),
            _ => {
                let first =
                    candidates.next().filter(|at| is_piece(item, &self.due[*at].piece.value));
                (nodes_of(item), first.map(|at| vec![at]))
            }
        };
        let node =
            nodes.into_iter().flatten().next().or(message.node).unwrap_or(&self.documents.body);
        let configured = &self.check.contract.configured;
        let is_users_instruction = matches!(message.role, Some("system" | "developer"))
            && node
                .as_str()
                .is_some_and(|it| it.trim().contains(' ') && configured.is_whole_text(it));
        let matched = matched.or(is_users_instruction.then(Vec::new));
        let matched = matched.ok_or_else(|| self.mismatch(node, message, next))?;
        nodes.into_iter().flatten().for_each(|node| self.claim(node));
        Ok(matched)
    }

    /// The pieces that `text` is made of, which are the first of `candidates`.
    fn joined(
        &self,
        mut text: &str,
        candidates: impl Iterator<Item = usize>,
    ) -> Option<Vec<usize>> {
        let mut matched = Vec::new();
        for at in candidates {
            let (due, gaps) =
                (&self.due[at], if matched.is_empty() { 1 } else { SEPARATORS.len() });
            let piece = due.piece.value.text()?;
            match SEPARATORS[..gaps]
                .iter()
                .find_map(|gap| text.strip_prefix(gap)?.strip_prefix(piece))
            {
                Some("") => return Some([matched, vec![at]].concat()),
                Some(rest) if !due.is_optional() || !matched.is_empty() => {
                    matched.push(at);
                    text = rest;
                }
                _ if due.is_optional() => {}
                _ => return None,
            }
        }
        None
    }

    fn moved(&self, at: usize) -> String {
        self.due[at]
            .dropped()
            .replacen("dropped", "moved", 1)
            .replace("on the wire", "in its place")
    }

    fn mismatch(&self, node: &Node, message: &Sent, next: usize) -> String {
        let (sent, place) = (node.written(), self.place_of(node));
        let open = || {
            self.due
                .iter()
                .enumerate()
                .skip(next)
                .filter(|(_, due)| !due.is_found && !due.is_optional())
        };
        let is_sent = |due: &Due| due.piece.value.text() == Some(&sent);
        let is_elsewhere = |due: &Due| {
            let mut is_there = false;
            self.documents.body.each_value(&mut |text| is_there |= due.words() == Some(&text));
            is_there
        };
        let role = message.role.unwrap_or("none");
        match open().next() {
            Some((_, due)) if is_sent(due) => {
                format!(
                    "changed: the {} message {} was sent as {role}'s at {place}",
                    due.role,
                    quoted(&sent)
                )
            }
            Some((at, due)) if open().any(|(_, later)| is_sent(later)) => {
                if is_elsewhere(due) {
                    self.moved(at)
                } else {
                    due.dropped()
                }
            }
            Some((_, due)) if self.may_send(due, message) => {
                request_difference(&due.piece.value.label(), &sent, &place)
            }
            _ => format!("added: {} at {place}", quoted(&sent)),
        }
    }

    /// A request for a JSON reply is on the wire just if the view makes one.
    fn match_json_format(&mut self) -> Result<(), String> {
        let asking = self.due.iter().find(|due| due.is_prompt && due.piece.asks_for_json());
        let Some((format, piece)) = self.call.json.as_ref().zip(asking.map(|due| due.piece)) else {
            return Ok(());
        };
        let (asked, schemas) = (self.select(&format.at), self.select(&format.schema));
        let has_schema = |schema: &Value| {
            schemas.first().is_some_and(|sent| sent.inner().unwrap_or(sent).equals(schema))
        };
        if asked.is_empty() || !piece.json_schema().is_none_or(has_schema) {
            return Err(format!(
                "dropped: the request for a JSON reply is not whole at {}",
                format.at.written
            ));
        }
        schemas.into_iter().filter(|_| piece.json_schema().is_some()).for_each(|it| self.claim(it));
        asked.into_iter().for_each(|node| self.claim_words(node));
        Ok(())
    }

    /// Claims the flags and single words in a value.
    fn claim_words(&mut self, node: &Node) {
        match node {
            Node::Bool(_) => self.claim(node),
            Node::Text(text, _) if text.len() <= 64 && !text.contains(char::is_whitespace) => {
                self.claim(node)
            }
            _ if self.is_claimed(node) => {}
            _ => node.members().for_each(|(_, member)| self.claim_words(member)),
        }
    }
}

fn is_of_kind(item: Found, data_type: &DataType) -> bool {
    match item {
        Found::Reasoning(_) => *data_type == DataType::Reasoning,
        Found::Media(_) => data_type.is_media() || *data_type == DataType::Url,
        Found::Call(_) => matches!(data_type, DataType::FunctionCall | DataType::ToolCall),
        Found::Result { .. } => *data_type == DataType::FunctionCallOutput,
        _ => is_plain(data_type),
    }
}

fn nodes_of(item: Found<'_>) -> [Option<&Node<'_>>; 3] {
    match item {
        Found::Call(ToolCall { id, name, arguments, .. }) => [arguments, name, id],
        Found::Result { id, output } => [output, id, None],
        Found::Media(node) => [Some(node), None, None],
        _ => [None; 3],
    }
}

fn is_piece(item: Found, piece: &Content) -> bool {
    let fields: Value = match (item, piece) {
        (Found::Media(node), Content::Media(media)) => return is_media(node, media),
        (Found::Media(node), Content::Text(url)) => return node.as_str() == Some(url),
        _ => piece.text().and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default(),
    };
    let own_id = fields["call_id"].as_str().or(fields["id"].as_str()).unwrap_or_default();
    let has_id = |id: Option<&Node>| {
        let id = id.map(Node::written).unwrap_or_default();
        id.is_empty() || id == own_id || (own_id.is_empty() && crate::sources::is_id("id", &id))
    };
    match item {
        Found::Call(ToolCall { id, name, arguments, .. }) => {
            let function = fields.get("function").unwrap_or(&fields);
            has_id(id)
                && name.is_some_and(|name| name.equals(&function["name"]))
                && arguments.is_some_and(|arguments| holds(arguments, &function["arguments"]))
        }
        Found::Result { id, output } => {
            has_id(id) && output.is_some_and(|it| holds_alone(it, &fields["output"]))
        }
        _ => false,
    }
}

/// Equal, be either of them JSON or a string that holds it.
fn holds(node: &Node, value: &Value) -> bool {
    let parsed = value.as_str().and_then(|json| serde_json::from_str::<Value>(json).ok());
    node.equals(value)
        || node.inner().unwrap_or(node).equals(parsed.as_ref().unwrap_or(value))
        || (!value.is_string()
            && node.as_str().is_some_and(|text| text == value.to_string().as_str()))
}

/// As `holds`, through any wrapper such as `[{"type": "text", "text": ...}]`.
fn holds_alone(node: &Node, value: &Value) -> bool {
    let mut members = node.members().filter(|(key, _)| *key != Some("type"));
    let only = members.next().filter(|(key, _)| key.is_none_or(|key| !key.contains(' ')));
    holds(node, value)
        || (members.next().is_none() && only.is_some_and(|(_, it)| holds_alone(it, value)))
}
