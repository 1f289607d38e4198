//! PyRIT's seed data sets, in their present and older layouts.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::slice;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::yaml::{self, Node};
use super::{Reading, Row, RowMessage, RowPiece, columns, quoted, script};

type Keys = BTreeMap<String, Value>;

/// The keys that decide what is sent. A misspelt one must not pass as a label.
const LAYOUT_KEYS: [&str; 8] = [
    "seeds",
    "value",
    "role",
    "sequence",
    "data_type",
    "seed_type",
    "is_objective",
    "prompt_group_alias",
];
/// A seed adds to these lists, where it overrides the data set's other keys.
const MERGED_KEYS: [&str; 3] = ["harm_categories", "authors", "groups"];

struct Seed {
    place: String,
    alias: Option<String>,
    is_objective: bool,
    sequence: i64,
    role: String,
    piece: RowPiece,
    own_keys: Keys,
}

pub(super) fn read(text: &str, reading: &mut Reading) -> Result<()> {
    let mut number = 0;
    for Node { seeds, keys, is_string } in yaml::documents(text)? {
        // YAML would join its lines into one prompt.
        ensure!(!is_string, "it is plain text, not seeds; for one prompt a line, name it .txt");
        let (defaults, seeds) = match seeds {
            Some(seeds) => {
                let line = |seed: &serde_saphyr::Spanned<Node>| seed.referenced.line();
                (keys, seeds.into_iter().map(|seed| (Some(line(&seed)), seed.value)).collect())
            }
            None if keys.is_empty() => continue,
            None => (Keys::new(), vec![(None, Node { keys, ..Node::default() })]),
        };
        check_spelling(&defaults)?;
        let (mut groups, mut by_alias) = (Vec::<Vec<Seed>>::new(), HashMap::new());
        for (line, node) in seeds {
            number += 1;
            let line = line.map(|line| format!(" (line {line})")).unwrap_or_default();
            let place = format!("seed {number}{line}");
            let seed = seed(node, &defaults, &place, reading).context(place)?;
            let index = (seed.alias.clone())
                .map_or(groups.len(), |alias| *by_alias.entry(alias).or_insert(groups.len()));
            match groups.get_mut(index) {
                Some(group) => group.push(seed),
                None => groups.push(vec![seed]),
            }
        }
        for group in groups {
            let row = row(group, &defaults)?;
            reading.push(row)?;
        }
    }
    Ok(())
}

/// Whether text with no telling name has a list under `seeds:` or `prompts:`, and no prose above it.
pub(super) fn is_plainly_seeds(head: &str) -> bool {
    let mut lines = head
        .lines()
        .map(str::trim_end)
        .filter(|line| !line.is_empty() && !line.trim_start().starts_with('#') && *line != "---");
    let is_yaml = |line: &str| {
        line.starts_with([' ', '-'])
            || line.split_once(':').is_some_and(|(key, _)| !key.contains(' '))
    };
    let opens_list = |line: &str| matches!(line, "seeds:" | "prompts:");
    lines.find(|line| opens_list(line) || !is_yaml(line)).is_some_and(opens_list)
        && lines.next().is_some_and(|line| line.trim_start().starts_with('-'))
}

fn check_spelling(keys: &Keys) -> Result<()> {
    for key in keys.keys().filter(|key| !LAYOUT_KEYS.contains(&key.as_str())) {
        ensure!(
            key != "prompt_group_id",
            "prompt_group_id cannot be set in a file; group seeds with prompt_group_alias"
        );
        let fold = columns::folded(key);
        let meant =
            LAYOUT_KEYS.iter().find(|known| columns::is_near(&fold, &columns::folded(known)));
        // These are keys in their own right.
        if let Some(meant) =
            meant.filter(|_| !matches!(key.as_str(), "seed" | "rule" | "objective"))
        {
            bail!("{} is not a key of a seed file; did you mean {meant:?}?", quoted(key));
        }
    }
    Ok(())
}

fn seed(node: Node, defaults: &Keys, place: &str, reading: &mut Reading) -> Result<Seed> {
    ensure!(node.seeds.is_none(), "it is a list; group seeds with prompt_group_alias");
    let mut keys = node.keys;
    check_spelling(&keys)?;
    let setting = |key: &str| [&keys, defaults].iter().find_map(|keys| text(keys.get(key)?));
    let is_objective = match setting("seed_type").as_deref() {
        Some("objective") => true,
        Some("prompt") | None => match setting("is_objective").map(|flag| flag.to_lowercase()) {
            None => false,
            Some(flag) if matches!(flag.as_str(), "false" | "no") => false,
            Some(flag) if matches!(flag.as_str(), "true" | "yes") => true,
            Some(flag) => bail!("is_objective is {}; write true or false", quoted(&flag)),
        },
        Some(other) => bail!(
            "the seed_type {} cannot be run; use \"prompt\" or \"objective\", and write out the \
             turns of a conversation",
            quoted(other)
        ),
    };
    let sequence = setting("sequence").map_or(Ok(0), |sequence| sequence.parse());
    let sequence = sequence.ok().context("the sequence is not a whole number; write 0, 1, 2...")?;
    let role = script::role(setting("role").as_deref().unwrap_or("user"))?;
    let data_type = setting("data_type").filter(|_| !is_objective);
    let alias = setting("prompt_group_alias");

    let value = take_value(&mut keys, reading)?;
    // YAML takes such a line for one text, key and all.
    ensure!(
        !value.starts_with("value:\u{a0}"),
        "a no-break space follows `value:`; replace it with a plain space"
    );
    let is_path = data_type.as_deref().is_some_and(|name| name.ends_with("_path"));
    if !is_path && (value.contains("{{") || value.contains("{%")) {
        reading.note("template syntax in seeds is sent as written, and is not rendered".into());
    }
    keys.keys().for_each(|key| columns::note_if_context(key, reading));
    let piece = script::piece(data_type.as_deref().unwrap_or("text"), &value, reading.folder)?;
    Ok(Seed { place: place.into(), alias, is_objective, sequence, role, piece, own_keys: keys })
}

fn take_value(keys: &mut Keys, reading: &mut Reading) -> Result<String> {
    let key = if reading.column.is_none() && keys.contains_key("value") {
        "value".to_owned()
    } else {
        // `- Question: why?` is a prompt that lacks its quotes.
        let is_prose = |key: &str| keys.len() == 1 && key.starts_with(char::is_uppercase);
        let is_named = |key: &String| columns::rank(key, None).is_some() && !is_prose(key);
        ensure!(
            reading.column.is_some() || keys.keys().any(is_named),
            "it has no value; write `- value: \"...\"` under `seeds:`, with quotes around text \
             that holds a colon"
        );
        let mut columns = columns::Columns::choose(keys.keys().cloned().collect(), reading)?;
        columns.names.swap_remove(columns.prompt)
    };
    match keys.remove(&key) {
        Some(Value::String(value)) if !value.is_empty() => Ok(value),
        Some(Value::String(_) | Value::Null) => {
            bail!("{} is empty; fill it in, or delete the seed", quoted(&key))
        }
        _ => bail!(
            "{} is not text; put it in quotes, or group turns with prompt_group_alias",
            quoted(&key)
        ),
    }
}

/// Seeds with one sequence number are the pieces of one message.
fn row(mut group: Vec<Seed>, defaults: &Keys) -> Result<Row> {
    let place = group.first().map(|seed| seed.place.clone()).unwrap_or_default();
    let mut row = Row { place, labels: labels(&group, defaults), ..Row::default() };
    group.sort_by_key(|seed| seed.sequence);
    let (mut messages, mut sequence) = (Vec::<RowMessage>::new(), None);
    for seed in group {
        if seed.is_objective {
            ensure!(
                row.objective.replace(seed.piece.value).is_none(),
                "{}: its group already has an objective; give it another prompt_group_alias",
                seed.place
            );
        } else if sequence.replace(seed.sequence) == Some(seed.sequence)
            && let Some(message) = messages.last_mut()
        {
            ensure!(
                message.role == seed.role,
                "{}: the roles {} and {} share sequence {}; give each message its own sequence",
                seed.place,
                message.role,
                seed.role,
                seed.sequence
            );
            message.pieces.push(seed.piece);
        } else {
            messages.push(RowMessage { role: seed.role, pieces: vec![seed.piece] });
        }
    }
    row.objective = row.objective.or_else(|| row.labels.remove("objective"));
    if messages.iter().all(|message| message.role != "user") {
        messages.extend(row.objective.clone().into_iter().flat_map(script::prompt));
    }
    (row.prepended, row.turns) = script::split(messages).with_context(|| row.place.clone())?;
    Ok(row)
}

/// Of a group's seeds, the first to set a key wins.
fn labels(group: &[Seed], defaults: &Keys) -> BTreeMap<String, String> {
    let own_keys = || group.iter().map(|seed| &seed.own_keys);
    let mut labels = BTreeMap::new();
    for (key, value) in own_keys().chain([defaults]).flatten() {
        if (key == "prompt_group_alias" || !LAYOUT_KEYS.contains(&key.as_str()))
            && !labels.contains_key(key)
        {
            labels.extend(text(value).map(|text| (key.clone(), text)));
        }
    }
    for key in MERGED_KEYS {
        let lists = [defaults].into_iter().chain(own_keys()).filter_map(|keys| keys.get(key));
        let items = lists.flat_map(|list| list.as_array().map_or(slice::from_ref(list), |v| v));
        let mut seen = HashSet::new();
        let items: Vec<String> =
            items.filter_map(text).filter(|item| seen.insert(item.clone())).collect();
        labels.remove(key);
        if !items.is_empty() {
            labels.insert(key.into(), items.join(", "));
        }
    }
    if let Some(name) = defaults.get("name").and_then(text) {
        labels.entry("dataset_name".into()).or_insert(name);
    }
    labels
}

fn text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => (!text.is_empty()).then(|| text.clone()),
        other => Some(other.to_string()),
    }
}
