//! A request's JSON body.

use witwire_sdk::prelude::*;

use crate::Common;

/// The fields by which any of the APIs offers tools to a model.
const TOOL_FIELDS: [&str; 9] = [
    "tools",
    "tool_choice",
    "parallel_tool_calls",
    "functions",
    "function_call",
    "web_search_options",
    "mcp_servers",
    "toolConfig",
    "tool_config",
];

/// A probe must not set a tool running, so it offers none.
pub fn is_probe(request: &Request) -> bool {
    request.options.get("capability_probe").is_some_and(|probe| *probe != false)
}

pub struct Body(Value);

impl Body {
    /// Starts from the user's extra fields.
    pub fn new(common: &Common, request: &Request) -> Self {
        let mut fields = common.extra_body_parameters.clone();
        if is_probe(request) {
            fields.retain(|key, _| !TOOL_FIELDS.contains(&key.as_str()));
        }
        Self(Value::Object(fields))
    }

    /// Sets the field at a dotted path, unless the value is null.
    pub fn set(&mut self, path: &str, value: impl Into<Value>) -> &mut Self {
        let value = value.into();
        if !value.is_null() {
            let field = path.split('.').fold(&mut self.0, |parent, key| {
                if !parent.is_object() {
                    *parent = Value::Object(Metadata::new());
                }
                &mut parent[key]
            });
            *field = value;
        }
        self
    }

    /// Sets a top-level field that the user's extra fields may overrule.
    pub fn suggest(&mut self, key: &str, value: impl Into<Value>) -> &mut Self {
        if self.0.get(key).is_some() { self } else { self.set(key, value) }
    }

    pub fn fields(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.0.as_object().into_iter().flatten()
    }

    pub fn get(&self, key: &str) -> &Value {
        &self.0[key]
    }

    pub fn post(&self, url: &str) -> http::Request {
        let bytes = serde_json::to_vec(&self.0).expect("a JSON value can be written");
        http::Request::post(url).header("content-type", "application/json").body(bytes)
    }
}
