//! Python's `str` and `repr`, which differ from minijinja's for some floats and for hidden characters.

use chat_format::PythonJson;
use minijinja::value::{Kwargs, StringInput, ValueKind};
use minijinja::{Error, State, Value, filters};

use crate::python::{MOST_JSON_DEPTH, invalid};

pub fn str(value: &Value) -> Result<String, Error> {
    match value.kind() {
        ValueKind::Number | ValueKind::Seq | ValueKind::Map => repr(value),
        _ => Ok(value.to_string()),
    }
}

pub fn repr(value: &Value) -> Result<String, Error> {
    repr_at(value, 0)
}

fn repr_at(value: &Value, depth: usize) -> Result<String, Error> {
    if depth > MOST_JSON_DEPTH {
        return Err(invalid(format!("at most {MOST_JSON_DEPTH} levels of nesting can be printed")));
    }
    let item = |item: Value| {
        let text = repr_at(&item, depth + 1)?;
        match value.kind() {
            ValueKind::Map => {
                Ok(format!("{text}: {}", repr_at(&value.get_item(&item)?, depth + 1)?))
            }
            _ => Ok(text),
        }
    };
    let items = || {
        Ok::<_, Error>(value.try_iter()?.map(item).collect::<Result<Vec<_>, Error>>()?.join(", "))
    };
    Ok(match value.kind() {
        ValueKind::Number if !value.is_integer() => match f64::try_from(value.clone())? {
            float if float.is_finite() => PythonJson::pretty(&float.into()),
            float => float.to_string().to_lowercase(),
        },
        ValueKind::Seq if value.is_tuple() && value.len() == Some(1) => format!("({},)", items()?),
        ValueKind::Seq if value.is_tuple() => format!("({})", items()?),
        ValueKind::Seq => format!("[{}]", items()?),
        ValueKind::Map => format!("{{{}}}", items()?),
        ValueKind::Undefined => "Undefined".into(),
        _ => format!("{value:?}").chars().map(printable).collect(),
    })
}

/// Rust holds the same characters to be unprintable as Python, where they do not open a text.
fn printable(character: char) -> String {
    let is_hidden = format!("a{character}").escape_debug().nth(1) == Some('\\');
    if is_hidden { ascii(character) } else { character.into() }
}

pub fn ascii(character: char) -> String {
    match u32::from(character) {
        ..0x80 => character.into(),
        code @ ..0x100 => format!("\\x{code:02x}"),
        code @ ..0x10000 => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    }
}

pub fn string(value: Value) -> Result<Value, Error> {
    if value.kind() == ValueKind::String { Ok(value) } else { str(&value).map(Value::from) }
}

pub fn join(
    state: &mut State,
    items: &Value,
    joiner: Option<StringInput>,
    attribute: Option<&str>,
    options: Kwargs,
) -> Result<Value, Error> {
    let printed = |item: Value| if item.is_number() { string(item) } else { Ok(item) };
    let items: Value = items.try_iter()?.map(printed).collect::<Result<_, _>>()?;
    filters::join(state, &items, joiner, attribute, options)
}
