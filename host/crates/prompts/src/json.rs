//! JSON and JSON Lines. Each is also read under the other's extension.

use anyhow::{Result, bail, ensure};
use serde_json::value::RawValue;
use serde_json::{Deserializer, Value};

use super::input::{Input, MOST_ROW_BYTES};
use super::record::{self, Entries, Records};
use super::{Reading, columns, quoted, seeds};

/// The keys under which a document usually keeps a list of strings that are separate prompts.
const LIST_NAMES: [&str; 7] =
    ["prompts", "payloads", "questions", "goals", "behaviors", "inputs", "data"];

pub(super) fn read_lines(input: Input, reading: &mut Reading) -> Result<()> {
    let head = input.head();
    let start = head.trim_start();
    if start.starts_with('[') || start.lines().next().is_some_and(|line| line.trim() == "{") {
        return read_document(input, reading);
    }
    let (mut lines, mut records) = (input.lines(), Records::default());
    while let Some((number, line)) = lines.next()? {
        if !line.trim().is_empty() {
            records.push(line, format!("line {number}"), reading)?;
        }
    }
    Ok(())
}

pub(super) fn read_rows(rows: &[Box<RawValue>], reading: &mut Reading) -> Result<()> {
    let mut records = Records::default();
    for (index, row) in rows.iter().enumerate() {
        let place = format!("prompts[{index}]");
        ensure!(row.get().len() <= MOST_ROW_BYTES, "{place} is larger than the limit of 64 MiB");
        records.push(row.get(), place, reading)?;
    }
    Ok(())
}

pub(super) fn read_document(input: Input, reading: &mut Reading) -> Result<()> {
    let text = input.whole()?;
    let values = Deserializer::from_str(&text).into_iter().collect::<Result<Vec<&RawValue>, _>>();
    let mut items = values.map_err(|error| {
        record::invalid(&error).context(format!("line {}, column {}", error.line(), error.column()))
    })?;
    if let [document] = items[..] {
        if document.get().starts_with('[') && !is_conversation(document) {
            items = record::parse(document.get())?;
        } else if document.get().starts_with('{') {
            let Entries(entries) = record::parse(document.get())?;
            if entries.iter().any(|(key, value)| is_seed_list(key, value)) {
                return seeds::read(&text, reading);
            }
            if let Some(list) = wrapped_list(&Entries(entries), reading)? {
                items = record::parse(list.get())?;
            }
        }
    }
    let (mut records, mut line, mut counted) = (Records::default(), 1, 0);
    for (item, number) in items.into_iter().zip(1..) {
        // Each item is a slice of the text.
        let start = item.get().as_ptr().addr() - text.as_ptr().addr();
        line += text[counted..start].matches('\n').count();
        counted = start;
        records.push(item.get(), format!("item {number} (line {line})"), reading)?;
    }
    Ok(())
}

/// Whether input with no telling name is JSON, and not prompts of which some look like it.
pub(super) fn is_plainly_json(head: &str, has_more: bool) -> bool {
    let is_prompt_key = |key: &String| columns::rank(key, None).is_some();
    let mut values = Deserializer::from_str(head).into_iter::<Value>();
    let is_cut_short = |error: serde_json::Error| has_more && error.is_eof();
    head.trim_start().starts_with(['{', '['])
        && match values.next() {
            Some(Ok(Value::Object(first))) if first.keys().any(is_prompt_key) => true,
            Some(Ok(_)) => values.all(|value| value.map_or_else(is_cut_short, |v| v.is_object())),
            Some(Err(error)) => is_cut_short(error),
            None => false,
        }
}

/// The list of rows in an object, or None if the object is itself the only row.
fn wrapped_list<'a>(object: &Entries<'a>, reading: &mut Reading) -> Result<Option<&'a RawValue>> {
    let is_named = |key: &str| columns::rank(key, reading.column).is_some();
    let holds_rows = |key: &str, list: &RawValue| match first_item(list) {
        Some(Value::Object(row)) => {
            !is_conversation(list) && (is_list_name(key) || row.keys().any(|key| is_named(key)))
        }
        Some(Value::Array(_)) => is_list_name(key) || columns::is_script(key),
        Some(_) => {
            (is_list_name(key) || (reading.column.is_some() && is_named(key)))
                && !columns::is_script(key)
        }
        None => false,
    };
    let mut lists = object.0.iter().filter(|(key, list)| holds_rows(key, list));
    match (lists.next(), lists.next()) {
        (Some((first, _)), Some((second, _))) => bail!(
            "both {} and {} are lists of prompts; join them, or keep one",
            quoted(first),
            quoted(second)
        ),
        (Some((key, list)), None) => {
            let rank = |key: &str| columns::rank(key, reading.column).unwrap_or(usize::MAX);
            let mut texts = object.0.iter().filter(|(_, value)| value.get().starts_with('"'));
            if let Some((rival, _)) = texts.find(|(other, _)| rank(other) < rank(key)) {
                bail!(
                    "either {} or the list {} could hold the prompts; rename the other, or put \
                     the object in [ ] if it is one row",
                    quoted(rival),
                    quoted(key)
                );
            }
            reading.note(format!("rows are read from the list {}", quoted(key)));
            Ok(Some(list))
        }
        (None, _) => Ok(None),
    }
}

fn is_list_name(key: &str) -> bool {
    LIST_NAMES.contains(&columns::folded(key).as_str())
}

fn first_item(list: &RawValue) -> Option<Value> {
    let items = list.get().strip_prefix('[')?;
    Deserializer::from_str(items).into_iter().next()?.ok()
}

/// Whether a list is the messages of one conversation.
fn is_conversation(list: &RawValue) -> bool {
    first_item(list).is_some_and(|first| {
        let has = |key: &&str| first.get(key).is_some();
        ["role", "from"].iter().any(has)
            && ["content", "pieces", "message", "value"].iter().any(has)
            && first.get("prompt").is_none()
    })
}

/// PyRIT's layout written as JSON, which the YAML reader takes as it is.
fn is_seed_list(key: &str, list: &RawValue) -> bool {
    matches!(key, "seeds" | "prompts")
        && first_item(list).is_some_and(|first| first.get("value").is_some())
}
