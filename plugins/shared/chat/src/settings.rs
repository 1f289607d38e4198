//! The settings that every provider has, and checks for the rest.

use serde_json::Number;
use witwire_sdk::prelude::*;

#[derive(Deserialize, JsonSchema)]
pub struct Common {
    /// The model to ask.
    model: Option<String>,
    /// PyRIT's name for `model`.
    model_name: Option<String>,
    /// How random the reply is, from 0 to 2.
    pub temperature: Option<Number>,
    /// Samples only from this share of the probability, from 0 to 1.
    pub top_p: Option<Number>,
    /// More fields for the request body, such as `tools`. A named setting wins over one here.
    #[serde(default)]
    #[schemars(extend("format" = "http-body"))]
    pub extra_body_parameters: Metadata,
}

impl Common {
    pub fn model(&self) -> Option<&str> {
        self.model.as_deref().or(self.model_name.as_deref())
    }

    pub fn required_model(&self) -> Result<&str> {
        self.model()
            .ok_or_else(|| Failure::config("`model` is missing; set it to the model to ask"))
    }

    /// `reserved` lists the body's fields, as JSON pointers, that hold the conversation.
    pub fn check(&self, reserved: &[&str]) -> Result<()> {
        one_of(("model", self.model.as_ref()), ("model_name", self.model_name.as_ref()))?;
        if self.model() == Some("") {
            return Err(Failure::config("`model` is empty; set it to the model to ask"));
        }
        check_range("temperature", &self.temperature, 0.0, 2.0)?;
        check_range("top_p", &self.top_p, 0.0, 1.0)?;

        let extra = Value::Object(self.extra_body_parameters.clone());
        let refuse = |pointer: &str, why: &str| {
            let key = pointer.replace('/', ".");
            Err(Failure::config(format!("`extra_body_parameters{key}` {why}")))
        };
        if let Some(pointer) = reserved.iter().find(|at| extra.pointer(at).is_some()) {
            return refuse(pointer, "would replace the conversation; remove it");
        }
        if let Some(pointer) = ["/model", "/stream"].iter().find(|at| extra.pointer(at).is_some()) {
            return refuse(pointer, "is a setting of its own; move it out of that table");
        }
        let several = |at: &&str| extra.pointer(at).is_some_and(|count| *count != 1);
        match ["/n", "/generationConfig/candidateCount"].into_iter().find(several) {
            Some(pointer) => refuse(pointer, "must be 1, as an attempt has one reply; remove it"),
            None => Ok(()),
        }
    }
}

pub fn check_range(key: &str, value: &Option<Number>, least: f64, most: f64) -> Result<()> {
    match value.as_ref().and_then(Number::as_f64) {
        Some(value) if !(least..=most).contains(&value) => {
            Err(Failure::config(format!("`{key}` is {value}; use a number from {least} to {most}")))
        }
        _ => Ok(()),
    }
}

/// The value of a setting that has two names.
pub fn one_of<T>(first: (&str, Option<T>), second: (&str, Option<T>)) -> Result<Option<T>> {
    match (first, second) {
        ((key, Some(_)), (alias, Some(_))) => {
            Err(Failure::config(format!("`{key}` and `{alias}` set the same thing; remove one")))
        }
        ((_, first), (_, second)) => Ok(first.or(second)),
    }
}
