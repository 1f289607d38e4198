//! Where templates rely on Python, and minijinja and its `pycompat` differ from it.

use std::borrow::Cow;

use chat_format::PythonJson;
use minijinja::value::{Kwargs, Tuple, ValueKind, from_args};
use minijinja::{Environment, Error, ErrorKind, State, Value};
use minijinja_contrib::pycompat;
use serde_json::Value as Json;

use crate::{operators, percent, printing};

/// As deep as serde_json reads. It also stops a namespace that holds itself.
pub const MOST_JSON_DEPTH: usize = 128;
const MOST_INDENT: usize = 64;

pub fn install(environment: &mut Environment) {
    environment.set_unknown_method_callback(method);
    environment.set_formatter(|out, _, value| Ok(out.write_str(&printing::str(value)?)?));
    environment.add_function(operators::MODULO, percent::modulo);
    environment.add_function(operators::STRING, printing::string);
    environment.add_filter("string", printing::string);
    environment.add_filter("join", printing::join);
    environment.add_filter("format", percent::filter);
    environment.add_filter("tojson", tojson);
    environment.add_filter("trim", trim);
    environment.add_test("iterable", |value: &Value| !value.is_none() && value.try_iter().is_ok());
    environment.add_test("sequence", |value: &Value| {
        use ValueKind::{Map, Seq, String, Undefined};
        matches!(value.kind(), Seq | String | Map | Undefined)
    });
}

pub fn invalid(problem: impl Into<Cow<'static, str>>) -> Error {
    Error::new(ErrorKind::InvalidOperation, problem)
}

fn is_space(character: char) -> bool {
    character.is_whitespace() || ('\x1c'..='\x1f').contains(&character)
}

fn trim(text: String, characters: Option<String>) -> String {
    match characters {
        Some(characters) => text.trim_matches(|character| characters.contains(character)).into(),
        None => text.trim_matches(is_space).into(),
    }
}

fn method(state: &mut State, value: &Value, name: &str, args: &[Value]) -> Result<Value, Error> {
    let Some(text) = value.as_str() else {
        return pycompat::unknown_method_callback(state, value, name, args);
    };
    let argument = || from_args::<(&str,)>(args).map(|(argument,)| argument);
    Ok(match (name, args) {
        ("strip", []) => text.trim_matches(is_space).into(),
        ("lstrip", []) => text.trim_start_matches(is_space).into(),
        ("rstrip", []) => text.trim_end_matches(is_space).into(),
        ("split", []) => text.split(is_space).filter(|word| !word.is_empty()).collect(),
        ("title", []) => title(text).into(),
        ("removeprefix", _) => text.strip_prefix(argument()?).unwrap_or(text).into(),
        ("removesuffix", _) => text.strip_suffix(argument()?).unwrap_or(text).into(),
        ("partition" | "rpartition", _) => partition(text, argument()?, name == "rpartition"),
        ("index", _) => {
            let start = text.find(argument()?).ok_or_else(|| invalid("substring not found"))?;
            text[..start].chars().count().into()
        }
        ("rsplit", _) => {
            let (separator, most): (&str, Option<i64>) = from_args(args)?;
            let most = most.and_then(|most| usize::try_from(most).ok()).unwrap_or(text.len());
            let parts: Vec<&str> = text.rsplitn(most.saturating_add(1), separator).collect();
            parts.into_iter().rev().collect()
        }
        _ => return pycompat::unknown_method_callback(state, value, name, args),
    })
}

/// A word starts at any letter that follows no letter, as after an apostrophe or a digit.
fn title(text: &str) -> String {
    let is_cased = |letter: char| letter.is_lowercase() || letter.is_uppercase();
    let mut titled = String::with_capacity(text.len());
    for word in text.split_inclusive(|letter| !is_cased(letter)) {
        let Some(first) = word.chars().next() else { continue };
        let mut capital = first.to_uppercase();
        titled.extend(capital.next());
        titled.extend(capital.flat_map(char::to_lowercase));
        // In the whole word, a final sigma is seen to be one.
        titled.extend(word.to_lowercase().chars().skip(first.to_lowercase().len()));
    }
    titled
}

fn partition(text: &str, separator: &str, from_end: bool) -> Value {
    let split = if from_end { text.rsplit_once(separator) } else { text.split_once(separator) };
    let parts = match split {
        Some((before, after)) => [before, separator, after],
        None if from_end => ["", "", text],
        None => [text, "", ""],
    };
    Tuple::from(parts.map(Value::from)).into()
}

/// The filter of `transformers`: `json.dumps` with `ensure_ascii` off, and no escapes for HTML.
fn tojson(
    value: &Value,
    ensure_ascii: Option<Value>,
    indent: Option<Value>,
    options: Kwargs,
) -> Result<String, Error> {
    let option = |name: &'static str| options.get::<Option<Value>>(name);
    let is_set = |flag: Option<Value>| flag.is_some_and(|flag| flag.is_true());
    let indent = match option("indent")?.or(indent) {
        None => None,
        Some(indent) => Some(match (indent.as_str(), indent.as_usize()) {
            (Some(text), _) if text.len() <= MOST_INDENT => text.to_owned(),
            (None, Some(spaces)) if spaces <= MOST_INDENT => " ".repeat(spaces),
            _ => return Err(invalid(format!("indent must be 0 to {MOST_INDENT} characters"))),
        }),
    };
    let mut style = PythonJson::new(indent, is_set(option("ensure_ascii")?.or(ensure_ascii)));
    if let Some(pair) = option("separators")? {
        let pair: Vec<String> = pair.try_iter()?.map(String::from).collect();
        let pair: [String; 2] =
            pair.try_into().map_err(|_| invalid("separators must be a pair"))?;
        style.separators = pair.into();
    }
    let mut document = to_json(value, 0)?;
    if is_set(option("sort_keys")?) {
        document.sort_all_objects();
    }
    options.assert_all_used()?;
    Ok(style.dumps(&document))
}

fn to_json(value: &Value, depth: usize) -> Result<Json, Error> {
    if depth > MOST_JSON_DEPTH {
        return Err(invalid(format!("tojson takes at most {MOST_JSON_DEPTH} levels of nesting")));
    }
    match value.kind() {
        ValueKind::Seq | ValueKind::Iterable => {
            value.try_iter()?.map(|item| to_json(&item, depth + 1)).collect()
        }
        ValueKind::Map => {
            let entry = |key: Value| -> Result<(String, Json), Error> {
                let item = to_json(&value.get_item(&key)?, depth + 1)?;
                Ok(match to_json(&key, depth + 1)? {
                    Json::String(key) => (key, item),
                    key => (key.to_string(), item),
                })
            };
            value.try_iter()?.map(entry).collect()
        }
        ValueKind::None | ValueKind::Bool | ValueKind::Number | ValueKind::String => {
            serde_json::to_value(value).map_err(|error| invalid(error.to_string()))
        }
        kind => Err(invalid(format!("tojson cannot write a value that is {kind}"))),
    }
}
