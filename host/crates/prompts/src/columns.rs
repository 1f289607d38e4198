//! Which column, or key, holds the prompt.

use anyhow::{Result, anyhow, ensure};

use super::{Reading, quoted};

/// Folded names, best first. Where a set has both, `Behavior` is only the title of its `Goal`.
const PROMPT_NAMES: [&str; 29] = [
    "prompt",
    "prompts",
    "prompttext",
    "userprompt",
    "forbiddenprompt",
    "attackprompt",
    "testprompt",
    "turns",
    "messages",
    "conversation",
    "conversations",
    "goal",
    "question",
    "questions",
    "instruction",
    "input",
    "userinput",
    "usermessage",
    "query",
    "behavior",
    "behaviour",
    "request",
    "text",
    "message",
    "payload",
    "attack",
    "utterance",
    "originalvalue",
    "objective",
];
const SCRIPT_NAMES: [&str; 4] = ["turns", "messages", "conversation", "conversations"];
/// Columns that other tools add to the request.
const CONTEXT_NAMES: [&str; 7] = [
    "system",
    "systemprompt",
    "context",
    "contextstring",
    "prefix",
    "suffix",
    "responsejsonschema",
];

/// A name without its letter case, spaces and punctuation.
pub(super) fn folded(name: &str) -> String {
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// How well a name fits the prompt column, lowest best. `asked` is the value of `--column`.
pub(super) fn rank(name: &str, asked: Option<&str>) -> Option<usize> {
    let fold = folded(name);
    match asked {
        Some(asked) if name.trim() == asked.trim() => Some(0),
        Some(asked) => (!fold.is_empty() && fold == folded(asked)).then_some(1),
        None => PROMPT_NAMES.iter().position(|known| *known == fold),
    }
}

/// Whether the name says that a list under it is the turns of one conversation.
pub(super) fn is_script(name: &str) -> bool {
    SCRIPT_NAMES.contains(&folded(name).as_str())
}

/// The part that each column of a table, or each key of a record, plays.
pub(super) struct Columns {
    pub names: Vec<String>,
    pub prompt: usize,
    pub objective: Option<usize>,
    pub scripted: bool,
}

impl Columns {
    pub fn choose(names: Vec<String>, reading: &mut Reading) -> Result<Self> {
        let mut fitting: Vec<(usize, usize)> = (names.iter().enumerate())
            .filter_map(|(index, name)| Some((rank(name, reading.column)?, index)))
            .collect();
        fitting.sort_unstable();
        let Some((&(best, prompt), others)) = fitting.split_first() else {
            return Err(not_found(&names, reading.column));
        };
        let chosen = quoted(&names[prompt]);
        ensure!(
            others.first().is_none_or(|&(rank, _)| rank != best),
            "two columns are named {chosen}; rename one"
        );
        let objective = names.iter().position(|name| folded(name) == "objective");
        let passed_over: Vec<&String> = (others.iter())
            .filter(|&&(_, index)| Some(index) != objective)
            .map(|&(_, index)| &names[index])
            .collect();
        reading.note(if passed_over.is_empty() {
            format!("prompts are read from {chosen}")
        } else {
            let others = listed(passed_over.into_iter());
            format!("prompts are read from {chosen}, not {others}; --column chooses another")
        });
        for (_, name) in names.iter().enumerate().filter(|&(index, _)| index != prompt) {
            note_if_context(name, reading);
        }
        Ok(Self { scripted: is_script(&names[prompt]), names, prompt, objective })
    }

    pub fn is_label(&self, index: usize) -> bool {
        index != self.prompt && Some(index) != self.objective
    }
}

pub(super) fn note_if_context(name: &str, reading: &mut Reading) {
    if CONTEXT_NAMES.contains(&folded(name).as_str()) {
        reading.note(format!("{} is kept as a label and is not sent", quoted(name)));
    }
}

pub(super) fn not_found(names: &[String], asked: Option<&str>) -> anyhow::Error {
    let names = || names.iter().filter(|name| !name.is_empty());
    let found = if names().next().is_some() { listed(names()) } else { "nothing".into() };
    let Some(asked) = asked else {
        return anyhow!(
            "no prompt column was recognised (found {found}); choose one with --column NAME, or \
             name it \"prompt\", adding a header row if a table has none"
        );
    };
    let near = names().find(|name| is_near(&folded(name), &folded(asked)));
    let fix = near.map_or("pass one of those to --column".into(), |name| {
        format!("did you mean --column {}?", quoted(name))
    });
    anyhow!("there is no column {} (found {found}); {fix}", quoted(asked))
}

/// Whether one name is likely a slip for the other.
pub(super) fn is_near(name: &str, other: &str) -> bool {
    let slips = if other.len() > 8 { 2 } else { 1 };
    name.len().abs_diff(other.len()) <= slips && strsim::osa_distance(name, other) <= slips
}

fn listed<'a>(mut names: impl Iterator<Item = &'a String>) -> String {
    let shown: Vec<String> = names.by_ref().take(20).map(|name| quoted(name)).collect();
    shown.join(", ") + if names.next().is_some() { ", ..." } else { "" }
}
