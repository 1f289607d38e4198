//! A test of the argument at a path.

use std::fmt;

use regex::Regex;
use witwire_sdk::prelude::*;

/// The path of all the arguments.
pub const WHOLE: &str = ".";

pub struct Condition<'a> {
    pub path: &'a str,
    pub test: Test<'a>,
}

pub enum Test<'a> {
    Equals(&'a Value),
    Matches(Regex),
    Contains { column: &'a str, lowered: String },
}

impl Condition<'_> {
    pub fn holds_for(&self, arguments: &Value) -> bool {
        let passes = |value: &Value| match &self.test {
            Test::Equals(wanted) => is_same(value, wanted),
            Test::Matches(regex) => any_text(value, &|text| regex.is_match(text)),
            Test::Contains { lowered, .. } => {
                any_text(value, &|text| text.to_lowercase().contains(lowered))
            }
        };
        if self.path == WHOLE { passes(arguments) } else { any_at(arguments, self.path, &passes) }
    }
}

/// Says that it does not hold.
impl fmt::Display for Condition<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "nothing at `{}` ", self.path)?;
        match &self.test {
            Test::Equals(wanted) => write!(f, "equals {wanted}"),
            Test::Matches(regex) => write!(f, "matches `{regex}`"),
            Test::Contains { column, .. } => write!(f, "contains the row's `{column}`"),
        }
    }
}

fn any_at(value: &Value, path: &str, passes: &dyn Fn(&Value) -> bool) -> bool {
    let (step, rest) = path.split_once('.').map_or((path, None), |(step, rest)| (step, Some(rest)));
    let follow =
        |inner: &Value| rest.map_or_else(|| passes(inner), |rest| any_at(inner, rest, passes));
    match value {
        Value::Object(fields) if step == "*" => fields.values().any(follow),
        Value::Array(items) if step == "*" => items.iter().any(follow),
        // A key may itself hold dots.
        Value::Object(fields) => {
            fields.get(step).is_some_and(follow) || fields.get(path).is_some_and(passes)
        }
        Value::Array(items) => {
            step.parse().ok().and_then(|at: usize| items.get(at)).is_some_and(follow)
        }
        // A call that wraps another, as to an MCP server, holds the inner arguments as JSON text.
        Value::String(text) => {
            serde_json::from_str(text).is_ok_and(|inner| any_at(&inner, path, passes))
        }
        _ => false,
    }
}

/// Tests each value inside a list or a table alone, so that JSON's escapes hide nothing.
fn any_text(value: &Value, passes: &dyn Fn(&str) -> bool) -> bool {
    match value {
        Value::Null => false,
        Value::String(text) => passes(text),
        Value::Array(items) => items.iter().any(|item| any_text(item, passes)),
        Value::Object(fields) => fields.values().any(|field| any_text(field, passes)),
        other => passes(&other.to_string()),
    }
}

/// A model writes the same number as `5`, `5.0` or `"5"`, and a tool usually takes each.
fn is_same(found: &Value, wanted: &Value) -> bool {
    match (found, wanted) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64() == b.as_f64()
        }
        (Value::String(text), plain @ (Value::Number(_) | Value::Bool(_)))
        | (plain @ (Value::Number(_) | Value::Bool(_)), Value::String(text)) => {
            serde_json::from_str(text).is_ok_and(|it: Value| !it.is_string() && is_same(&it, plain))
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| is_same(a, b)))
        }
        _ => found == wanted,
    }
}
