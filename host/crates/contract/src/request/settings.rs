//! Compares a request's settings with the config, and its constants with the declaration.

use serde_json::Value;

use super::scan::Scan;
use crate::declaration::Setting;
use crate::json::Node;
use crate::sources::is_id;
use witwire_core::excerpt;

impl Scan<'_> {
    pub fn match_settings(&mut self) -> Result<(), String> {
        let call = self.call;
        call.settings.iter().try_for_each(|setting| self.match_setting(setting))?;
        for (path, value) in &call.fixed.0 {
            for node in self.select(path) {
                // A form holds a number as text.
                let is_it = node.equals(value)
                    || (!value.is_string() && node.as_str() == Some(&value.to_string()));
                if !is_it && !self.is_claimed(node) {
                    return Err(self.differs(node, "the declaration", value));
                }
                self.claim(node);
            }
        }
        for node in call.free.iter().flat_map(|path| self.select(path)).collect::<Vec<_>>() {
            self.claim(node);
        }
        Ok(())
    }

    fn match_setting(&mut self, setting: &Setting) -> Result<(), String> {
        let (configured, sent) = (&self.check.contract.configured, self.select(&setting.at));
        let keys = || setting.keys.iter().map(String::as_str).chain(setting.at.key());
        let wanted = configured.setting(keys());
        if let Some(wanted) = wanted.filter(|_| sent.is_empty() && !self.check.duty.is_probe) {
            let wanted = excerpt(&wanted.to_string(), 120);
            return Err(format!("dropped: the config's {wanted} is not at {}", setting.at.written));
        }
        for node in sent {
            let is_default = |key: &str| {
                let default = configured.defaults.get(key);
                default.is_some_and(|it| (it.is_number() || it.is_boolean()) && node.equals(it))
            };
            let is_innocent = || match node {
                Node::Number(_) if setting.needed => true,
                Node::Text(name, _) if setting.needed && is_name(name) => true,
                Node::Text(id, _) if is_id("id", id) && self.check.heard.holds(id) => true,
                Node::List(items) if items.is_empty() => true,
                _ => {
                    setting.usual.as_ref().is_some_and(|usual| node.equals(usual))
                        || keys().any(|key| configured.gives(key, node) || is_default(key))
                        || self
                            .call
                            .fixed
                            .0
                            .iter()
                            .any(|(path, it)| node.equals(it) && self.is_at(path, node))
                }
            };
            match wanted {
                Some(wanted) if !is_value(node, wanted) => {
                    return Err(self.differs(node, "the config", wanted));
                }
                None if !is_innocent() => return Err(self.added(node)),
                _ => self.claim(node),
            }
        }
        Ok(())
    }

    fn is_at(&self, path: &crate::path::Path, node: &Node) -> bool {
        self.select(path).iter().any(|it| it.address() == node.address())
    }

    pub fn differs(&self, node: &Node, source: &str, wanted: &Value) -> String {
        let [sent, wanted] = [&node.to_value(), wanted].map(|it| excerpt(&it.to_string(), 120));
        format!("changed: {source} has {wanted}, and {sent} was sent at {}", self.place_of(node))
    }
}

/// Such as `meta-llama/Llama-3.1-8B:free`.
fn is_name(text: &str) -> bool {
    text.len() <= 128 && text.chars().all(|c| c.is_ascii_graphic())
}

/// Equal, though one may be a list of the other, or a number written as text.
pub fn is_value(node: &Node, value: &Value) -> bool {
    match (node, value) {
        (Node::List(items), Value::String(_)) => matches!(&items[..], [only] if only.equals(value)),
        (Node::Text(..), Value::Array(items)) => matches!(&items[..], [only] if node.equals(only)),
        (Node::Text(text, _), Value::Number(number)) => text.parse().ok() == number.as_f64(),
        _ => node.equals(value),
    }
}
