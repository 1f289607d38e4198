//! Parses seed YAML, keeping each prompt's text as written: `1.10` and `no` are not converted.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Result, anyhow};
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::{Budget, Options, Spanned, UserMessageFormatter};

use super::columns;
use super::input::MOST_FILE_BYTES;

/// A data set or a seed. A list stands for a data set with only seeds, a string for a bare seed.
#[derive(Default)]
pub(super) struct Node {
    pub seeds: Option<Vec<Spanned<Node>>>,
    pub keys: BTreeMap<String, Value>,
    pub is_string: bool,
}

pub(super) fn documents(text: &str) -> Result<Vec<Node>> {
    // The defaults suit config files. Aliases keep their limits, as they multiply the input.
    let mut budget = Budget::default();
    budget.max_nodes = 2_000_000;
    budget.max_events = 2 * budget.max_nodes;
    budget.max_documents = budget.max_nodes;
    budget.max_total_scalar_bytes = MOST_FILE_BYTES;
    budget.max_merge_keys = budget.max_aliases;
    budget.enforce_alias_anchor_ratio = false;
    let mut options = Options::default();
    options.budget = Some(budget);
    options.strict_booleans = true;
    options.leading_zero_numbers_as_strings = true;
    options.with_snippet = false;
    serde_saphyr::from_multiple_with_options(text, options).map_err(|error| {
        let error = error.render_with_formatter(&UserMessageFormatter);
        anyhow!(
            "invalid seed YAML: {error}; check the indentation, and put quotes around text that \
             has YAML's punctuation in it"
        )
    })
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Node {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("text, or a seed with a `value`")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_str<E>(mut self, text: &str) -> Result<Self, E> {
        self.keys.insert("value".into(), text.into());
        self.is_string = true;
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        let seeds = self.seeds.insert(Vec::new());
        while let Some(seed) = list.next_element()? {
            seeds.push(seed);
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            if matches!(key.as_str(), "seeds" | "prompts") {
                let seeds = map.next_value::<Option<_>>()?.unwrap_or_default();
                if self.seeds.replace(seeds).is_some() {
                    return Err(de::Error::custom("`seeds` and `prompts` cannot both be given"));
                }
            } else if matches!(key.as_str(), "value" | "prompt_group_alias") || is_prompt_key(&key)
            {
                self.keys.insert(key, map.next_value::<Option<String>>()?.into());
            } else {
                self.keys.insert(key, map.next_value()?);
            }
        }
        Ok(self)
    }
}

/// A usual name for one prompt, which may stand for `value`.
fn is_prompt_key(key: &str) -> bool {
    columns::rank(key, None).is_some() && !columns::is_script(key) && !key.ends_with('s')
}
