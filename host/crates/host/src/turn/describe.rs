//! What loaded plugins say of themselves, as JSON.

use serde_json::{Value, json};

use super::{Chain, Converter, Plan, Scorer};

impl Plan {
    /// Its target, under the `name` by which it was asked for, with its converters.
    pub fn describe(&self, name: &str) -> Value {
        let identities = |chain: &Chain| {
            chain.links.iter().map(|link| json!(link.linked.plugin.identity)).collect::<Value>()
        };
        let mut target = self.target.describe();
        target["name"] = name.into();
        target["target"] = json!(self.target.name);
        target["adapted"] = json!(self.target.adapted());
        target["converters"] = identities(&self.converters);
        target["response_converters"] = identities(&self.response_converters);
        target
    }
}

impl Converter {
    pub fn describe(&self) -> Value {
        json!({
            "plugin": self.linked.plugin.identity,
            "input_types": self.inputs,
            "output_types": self.outputs,
            "keeps_markers": self.keeps_markers,
        })
    }
}

impl Scorer {
    pub fn describe(&self) -> Value {
        json!({
            "plugin": self.linked.plugin.identity,
            "model": self.linked.model.as_ref().map(|(model, _)| &model.plugin.identity),
            "input_types": self.inputs,
            "blocked_is_hit": self.blocked_is_hit,
        })
    }
}
