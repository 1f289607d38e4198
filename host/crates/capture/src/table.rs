//! Writes the target into a config, as a person would.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value as Json;
use toml_edit::{DocumentMut, InlineTable, Item, Table, Value};
use witwire_host::Rewrite;

use crate::Imported;

/// Each of these gets a heading of its own.
const SECTIONS: [&str; 2] = ["login", "config"];

impl Imported {
    /// The config at `path` with the target added, once that is committed.
    pub fn added_to(&self, path: &Path) -> Result<Rewrite> {
        Rewrite::of_config(path, |document| self.add(document))
    }

    pub fn toml(&self) -> Result<String> {
        let mut document = DocumentMut::new();
        self.add(&mut document).map(|()| document.to_string())
    }

    fn add(&self, document: &mut DocumentMut) -> Result<()> {
        // Comments at the file's end stay where they are, above the new table.
        let comments = document.trailing().as_str().unwrap_or_default().trim_end().to_owned();
        let mut blank = Table::new();
        blank.set_implicit(true);
        let targets = document.entry("targets").or_insert(Item::Table(blank));
        let targets = targets.as_table_like_mut().context("`targets` is not a table")?;
        ensure!(
            !targets.contains_key(&self.name),
            "it has a target `{}` already; choose another with --name",
            self.name
        );
        let mut own = table(&self.target);
        for key in SECTIONS.into_iter().filter(|key| self.target[key].is_object()) {
            own.remove(key);
            own.insert(key, Item::Table(table(&self.target[key])));
        }
        if !comments.is_empty() {
            own.decor_mut().set_prefix(comments + "\n\n");
        }
        targets.insert(&self.name, Item::Table(own));
        document.set_trailing("");
        Ok(())
    }
}

/// Takes out of a table what is null or empty.
pub fn prune(table: &mut Json) {
    if let Json::Object(fields) = table {
        fields.values_mut().for_each(prune);
        let is_empty = |it: &Json| {
            it.as_array().is_some_and(Vec::is_empty)
                || it.as_object().is_some_and(|it| it.is_empty())
        };
        fields.retain(|_, field| !field.is_null() && !is_empty(field));
    }
}

fn table(fields: &Json) -> Table {
    fields.as_object().into_iter().flatten().map(|(key, field)| (key, value(field))).collect()
}

fn value(json: &Json) -> Value {
    match json {
        Json::Null => "".into(),
        Json::Bool(flag) => (*flag).into(),
        Json::Number(number) => {
            number.as_i64().map_or(number.as_f64().unwrap_or_default().into(), Value::from)
        }
        Json::String(text) => text.into(),
        Json::Array(items) => items.iter().map(value).collect(),
        Json::Object(fields) => {
            InlineTable::from_iter(fields.iter().map(|(key, it)| (key, value(it)))).into()
        }
    }
}
