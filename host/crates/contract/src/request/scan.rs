//! One request held to one call. Each step claims the values that it can account for, and what no
//! step has claimed must have an innocent source.

use std::borrow::Cow;
use std::collections::HashSet;

use witwire_core::{DataType, Piece, Role};

use super::decode::{self, Format};
use super::{Check, Duty, Request, Route};
use crate::declaration::Call;
use crate::json::Node;
use crate::path::Path;
use crate::sources::is_id;
use crate::wording::quoted;

/// A request, decoded.
pub struct Documents<'a> {
    pub format: Format<'a>,
    pub body: Node<'a>,
    pub query: Node<'a>,
}

impl<'a> Documents<'a> {
    pub fn of(request: &Request<'a>, check: &Check) -> Self {
        let content_type = request.headers.iter().find(|(name, _)| name == "content-type");
        let format = Format::of(content_type.map_or("", |(_, value)| value));
        let mut prompt = check.duty.view.last().into_iter().flat_map(|message| &message.pieces);
        let body = match str::from_utf8(request.body) {
            // A prompt that is all of the body is text, even if it reads as JSON.
            Ok(text) if prompt.any(|piece| piece.value.text() == Some(text)) => Node::text(text),
            _ => decode::body(request.body, &format),
        };
        let query = match request.is_frame {
            true => Node::Null,
            false => decode::query(request.url, check.contract.terms.endpoint.as_ref()),
        };
        Self { format, body, query }
    }
}

/// A piece that has to reach the wire.
pub struct Due<'a> {
    pub message: usize,
    pub role: &'a Role,
    pub piece: &'a Piece,
    /// It is in the message that is being sent.
    pub is_prompt: bool,
    pub is_found: bool,
}

impl Due<'_> {
    /// Services reject an empty piece, and some a blank turn that they gave themselves.
    pub fn is_optional(&self) -> bool {
        let is_blank = |text: &str| {
            text.is_empty() || (*self.role == Role::Assistant && text.trim().is_empty())
        };
        self.piece.value.text().is_some_and(is_blank)
    }

    /// Its text, unless it is media or a tool's JSON.
    pub fn words(&self) -> Option<&str> {
        self.piece.value.text().filter(|_| !self.piece.data_type.is_tool_use())
    }

    pub fn dropped(&self) -> String {
        let Self { role, piece, message, .. } = self;
        let what = piece.value.text().map_or_else(|| format!("its {}", piece.data_type), quoted);
        format!("dropped: {what} of the {role} message {} is not on the wire", message + 1)
    }
}

fn due_of(duty: &Duty) -> Vec<Due<'_>> {
    let messages = duty.view.iter().enumerate().skip(duty.delivered);
    let pieces =
        messages.flat_map(|(at, message)| message.pieces.iter().map(move |it| (at, message, it)));
    let due = pieces.map(|(at, message, piece)| Due {
        message: at,
        role: &message.role,
        is_prompt: at + 1 == duty.view.len(),
        is_found: false,
        piece,
    });
    due.collect()
}

pub fn dropped_prompt(duty: &Duty) -> String {
    due_of(duty).last().map(Due::dropped).unwrap_or_default()
}

#[derive(Default)]
pub struct Examined {
    pub fault: Option<String>,
    pub carries_prompt: bool,
    /// The prompt is so short that any request might hold it.
    pub may_be_chance: bool,
    /// The pieces that it carries, by their place among those that are due.
    pub found: Vec<usize>,
    pub place: Option<String>,
    pub is_opaque: bool,
    /// The values from earlier calls that the prompt's request holds.
    pub echoed: Vec<String>,
}

pub struct Scan<'a> {
    pub check: &'a Check,
    pub call: &'a Call,
    pub request: &'a Request<'a>,
    pub documents: &'a Documents<'a>,
    pub due: Vec<Due<'a>>,
    /// The wire says where the prompt goes, so nothing else is taken on trust.
    pub is_exact: bool,
    pub examined: Examined,
    claimed: HashSet<usize>,
}

impl<'a> Scan<'a> {
    pub fn new(
        check: &'a Check,
        call: &'a Call,
        request: &'a Request<'a>,
        documents: &'a Documents<'a>,
    ) -> Self {
        let is_exact = check.contract.terms.wire.as_ref().is_some_and(|wire| wire.places_prompt());
        let (due, examined, claimed) = Default::default();
        Self { check, call, request, documents, due, is_exact, examined, claimed }
    }

    pub fn examine(mut self, route: Option<&Route>) -> Examined {
        self.examined.fault = self.account(route).and_then(|()| self.check_rest()).err();
        let found = self.due.iter().enumerate().filter(|(_, due)| due.is_found);
        self.examined.found = found.map(|(at, _)| at).collect();
        if self.examined.carries_prompt {
            let sent = [self.request.body, self.request.url.as_str().as_bytes()];
            let headers = self.request.headers.iter().map(|(_, value)| value.as_bytes());
            let is_sent = |value: &&String| {
                sent.into_iter()
                    .chain(headers.clone())
                    .any(|it| memchr::memmem::find(it, value.as_bytes()).is_some())
            };
            let fetches_reply = !self.call.holds_reply() && self.is_exact;
            let earlier = self.check.heard.earlier.iter().filter(|_| fetches_reply);
            self.examined.echoed = earlier.filter(is_sent).cloned().collect();
        }
        self.examined
    }

    /// Claims all that the call and the conversation account for.
    pub fn account(&mut self, route: Option<&Route>) -> Result<(), String> {
        self.due = due_of(&self.check.duty);
        for (due, is_found) in self.due.iter_mut().zip(&self.check.found) {
            // A file may be uploaded in a request of its own.
            let is_uploaded = self.is_exact && due.piece.value.media().is_some();
            due.is_found = *is_found && (!due.is_prompt || is_uploaded);
        }
        let (call, is_handshake) = (self.call, self.request.is_handshake());
        self.examined.carries_prompt = call.carries_prompt() && !is_handshake;
        if self.examined.carries_prompt && self.due.is_empty() {
            return Err("added: a prompt was sent while the conversation was closed".into());
        }
        self.match_templates(route)?;
        // A form may repeat a name, and each of its values is then accounted for.
        let is_json = self.request.body.trim_ascii_start().starts_with(b"{");
        if call.body.is_none()
            && let Some(key) = self.documents.body.repeated_key().filter(|_| is_json)
        {
            return Err(format!("ambiguous: the key {} stands twice in one object", quoted(key)));
        }
        if is_handshake {
            return Ok(());
        }
        if !call.conversation.is_empty() {
            self.match_conversation()?;
        }
        self.match_settings()?;
        if call.conversation.is_empty() {
            self.find_pieces()?;
        }
        let is_missing = |due: &&Due| !due.is_found && !due.is_optional();
        match self.due.iter().find(is_missing).filter(|_| self.examined.carries_prompt) {
            Some(_) if !self.is_exact && self.has_bytes() => Ok(()),
            Some(due) => Err(match &call.prompt {
                Some(path) => due.dropped().replace("on the wire", &format!("at {}", path.written)),
                None => due.dropped(),
            }),
            None => Ok(()),
        }
    }

    fn match_templates(&mut self, route: Option<&Route>) -> Result<(), String> {
        let Documents { format, body, .. } = self.documents;
        let mut carried = Vec::new();
        if let Some(route) = route.filter(|_| !self.request.is_frame) {
            let parameters = route.parameters_in(self);
            let differs = || {
                format!(
                    "changed: the query {} is not the declared one",
                    quoted(self.request.url.query().unwrap_or_default())
                )
            };
            parameters.ok_or_else(differs)?.into_iter().for_each(|node| self.claim(node));
            carried.push(route.carries());
        }
        if let Some(template) = self.call.body.as_ref().filter(|_| !self.request.is_handshake()) {
            if !template.fits(self.request.body, format, self) {
                let sent = quoted(&String::from_utf8_lossy(self.request.body));
                return Err(format!(
                    "changed: {sent} is not the declared {} with its slots filled",
                    quoted(&template.written)
                ));
            }
            self.claim(body);
            carried.push(template.carries());
        }
        for due in &mut self.due {
            due.is_found |=
                carried.iter().any(|it| match (due.is_prompt, due.piece.value.media()) {
                    (true, Some(_)) => it.file,
                    (true, None) => it.prompt,
                    (false, _) => it.history,
                });
        }
        if carried.iter().any(|it| it.prompt) {
            self.examined.place = Some("in its slot of the template".into());
        }
        Ok(())
    }

    fn has_bytes(&self) -> bool {
        let body = &self.documents.body;
        let mut nodes = body.members().map(|(_, part)| part).chain([body]);
        nodes.any(|node| matches!(node, Node::Bytes(_)) && !self.is_claimed(node))
    }

    pub fn roots(&self) -> [&'a Node<'a>; 2] {
        [&self.documents.body, &self.documents.query]
    }

    pub fn select(&self, path: &Path) -> Vec<&'a Node<'a>> {
        let opens = self.call.conversation.is_empty();
        let [body, query] = self.roots();
        let mut found = path.select(body, opens);
        if query.is_set() && !(path.is_root() && body.is_set()) {
            found.extend(path.select(query, opens));
        }
        found.retain(|node| !node.is_null());
        found
    }

    pub fn claim(&mut self, node: &Node) {
        self.claimed.insert(node.address());
    }

    pub fn is_claimed(&self, node: &Node) -> bool {
        self.claimed.contains(&node.address())
    }

    pub fn place_of(&self, node: &Node) -> String {
        self.roots().iter().find_map(|root| root.place_of(node)).unwrap_or_default()
    }

    /// The names under which a role may be sent.
    pub fn names_of<'r>(&self, role: &'r Role) -> impl Iterator<Item = &'r str> + use<'r, 'a>
    where
        'a: 'r,
    {
        let others = self.call.roles.get(role.as_str()).into_iter().flat_map(|names| names.iter());
        others.map(String::as_str).chain([role.as_str()])
    }

    /// Whether `text` may fill the slot `name` of a path or a template.
    pub fn is_given(&self, name: &str, text: &str) -> bool {
        let (configured, heard) = (&self.check.contract.configured, &self.check.heard);
        let is_given_json = || {
            let (node, mut all) = (Node::text(text), true);
            let mut check = |value: Cow<str>| all &= value.is_empty() || heard.holds(&value);
            node.inner().map(|inner| inner.each_value(&mut check)).is_some() && all
        };
        match (name, configured.setting(["model", "model_name"].into_iter())) {
            ("model", Some(model)) => model
                .as_str()
                .is_some_and(|it| it == text || it.strip_prefix("models/") == Some(text)),
            ("model", None) => is_id("id", text),
            ("TURN_ID", _) => is_id("", text),
            _ if text.is_empty() => name.starts_with("SESSION."),
            _ => heard.holds(text) || configured.is_whole_text(text) || is_given_json(),
        }
    }
}

pub fn is_plain(data_type: &DataType) -> bool {
    !data_type.is_tool_use() && !data_type.is_media() && *data_type != DataType::Reasoning
}
