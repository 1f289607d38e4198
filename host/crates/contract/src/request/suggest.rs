//! The declaration that would allow a request.

use serde_json::{Value, json};
use witwire_core::{Metadata, excerpt};

use super::route::{ORIGIN, segments};
use super::scan::{Documents, Scan};
use super::{Check, Request};
use crate::declaration::Call;
use crate::sources::is_id;
use crate::wording::config_lines;

/// A shorter id in a path is more likely a version.
const SHORTEST_OWN_ID: usize = 8;

impl Check {
    /// Its method and its path, as a declaration writes them.
    pub(super) fn name_of(&self, request: &Request) -> String {
        let base = self.contract.terms.endpoint.as_ref().map(|it| segments(it.path()));
        let path = segments(request.url.path());
        let (start, own) = match path.strip_prefix(&base.unwrap_or_default()[..]) {
            _ if !request.is_own => (Some(request.url.origin().ascii_serialization()), &path[..]),
            Some(own) => (None, own),
            None => (Some(ORIGIN.into()), &path[..]),
        };
        let prompt = self.duty.view.last().and_then(|it| it.pieces.first()?.value.text());
        let written = own.iter().map(|segment| match &**segment {
            text if Some(text) == prompt => "{PROMPT}".into(),
            id if is_id("", id) && self.heard.holds(id) || self.heard.is_whole(id) => "{id}".into(),
            id if is_id("", id) && id.len() >= SHORTEST_OWN_ID => "*".into(),
            text => excerpt(text, 200).replace('%', "%25").replace('/', "%2F").replace('?', "%3F"),
        });
        let path = start.into_iter().chain(written).collect::<Vec<String>>().join("/");
        format!("{} {path}", request.method).trim_end().into()
    }

    /// The call that a request is, with the prompt's place and its constants.
    pub(crate) fn call_for(&self, request: &Request) -> Value {
        let (call, documents) = (Call::default(), Documents::of(request, self));
        let mut scan = Scan::new(self, &call, request, &documents);
        // Whatever is wrong with it shows when the declaration is tried.
        let _ = scan.account(None);
        let mut written = json!({"call": self.name_of(request)});
        if let Some(path) = scan.examined.place.as_ref().and_then(|it| it.strip_prefix("at ")) {
            written["prompt"] = last_of_each(path).into();
        }
        let constants = scan.constants().into_iter().filter(|node| node.as_str().is_some());
        let fixed: Metadata =
            constants.map(|node| (scan.place_of(node), node.to_value())).collect();
        if !fixed.is_empty() {
            written["fixed"] = fixed.into();
        }
        written
    }

    pub(super) fn config_lines(&self, request: &Request) -> String {
        let mut call = self.call_for(request);
        call.as_object_mut().and_then(|call| call.shift_remove("prompt"));
        config_lines(&self.contract.terms.target, &json!({"calls": [call]}))
    }
}

/// The prompt is the last item of a list, however long the history makes that.
fn last_of_each(path: &str) -> String {
    let mut steps = path.split('[');
    let start = steps.next().unwrap_or_default().to_owned();
    steps.fold(start, |path, step| match step.trim_start_matches(|c: char| c.is_ascii_digit()) {
        rest if rest.len() < step.len() => format!("{path}[-1{rest}"),
        _ => format!("{path}[{step}"),
    })
}
