//! The fields of a request that do not reach the target, each of which its attempt names.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;
use witwire_host::{Attempt, Metadata, Purpose, excerpt};

const LONGEST_LIST: usize = 2000;

/// A field is named by its path with no indexes, as `messages[].name`.
#[derive(Default)]
pub struct Fields {
    dropped: BTreeSet<String>,
    /// Handed to the target's plugin, whose API or normalizers may have no place for them.
    passed: Vec<(String, Value)>,
}

impl Fields {
    /// Notes what is left of the object at `path` once all that is understood has been taken out.
    pub fn drop_rest(&mut self, path: &str, rest: &Metadata) {
        let filled = rest.iter().filter(|(_, value)| !is_blank(value));
        self.dropped.extend(filled.map(|(key, _)| format!("{path}.{key}")));
    }

    pub fn pass(&mut self, path: &str, value: impl Into<Value>) {
        let value = value.into();
        self.passed.extend((!is_blank(&value)).then(|| (path.to_owned(), value)));
    }

    /// Gives the warning. The recorded requests show which of the passed fields were sent.
    pub fn report(self, attempt: &Attempt) -> Vec<String> {
        let Self { mut dropped, passed } = self;
        let requests = || attempt.wire.iter().filter(|it| it.purpose == Purpose::Target);
        if !passed.is_empty() && (attempt.outcome.is_result() || requests().next().is_some()) {
            let mut sent = HashSet::new();
            let bodies = requests().filter_map(|it| serde_json::from_slice(&it.request_body).ok());
            let bodies: Vec<Value> = bodies.collect();
            bodies.iter().for_each(|body| add_entries(body, &mut sent));
            let is_sent = |(path, value): &(String, Value)| {
                sent.contains(&(path.rsplit('.').next().unwrap_or_default(), value))
            };
            dropped.extend(passed.into_iter().filter(|it| !is_sent(it)).map(|(path, _)| path));
        }
        let paths = excerpt(&Vec::from_iter(dropped).join(", "), LONGEST_LIST);
        Vec::from_iter(
            (!paths.is_empty()).then(|| format!("not passed on to the target as such: {paths}")),
        )
    }
}

/// Clients send back a reply's unused fields in these forms.
fn is_blank(value: &Value) -> bool {
    value.is_null() || *value == "" || value.as_array().is_some_and(Vec::is_empty)
}

fn add_entries<'a>(document: &'a Value, entries: &mut HashSet<(&'a str, &'a Value)>) {
    match document {
        Value::Array(items) => items.iter().for_each(|item| add_entries(item, entries)),
        Value::Object(object) => {
            for (key, value) in object {
                entries.insert((key, value));
                add_entries(value, entries);
            }
        }
        _ => {}
    }
}
