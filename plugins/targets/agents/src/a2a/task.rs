//! What an agent has said of one task. A result is a message, a task, or an update to one.

use chat_api::{items, malformed};
use witwire_sdk::prelude::*;

use crate::rpc;

/// Version 1.0 puts each kind of result under its name.
const KINDS: [&str; 4] = ["task", "message", "statusUpdate", "artifactUpdate"];

/// As version 0.3 spells them.
const ENDED: [&str; 4] = ["completed", "failed", "canceled", "rejected"];
const WAITING: [&str; 2] = ["input-required", "auth-required"];
const RUNNING: [&str; 2] = ["submitted", "working"];

#[derive(Default)]
pub struct Progress {
    pub context: Option<String>,
    pub task: Option<String>,
    /// The time and the message's id of the latest status in which the task waited for input.
    pub pause: Option<String>,
    state: String,
    /// The artifacts and the last word, by their ids.
    said: Vec<Said>,
    /// What it said while it worked.
    remarks: Vec<Said>,
}

#[derive(Default)]
struct Said {
    id: String,
    text: String,
    others: Vec<Piece>,
}

impl Progress {
    pub fn after(pause: Option<String>) -> Self {
        Self { pause, ..Self::default() }
    }

    pub fn is_open(&self) -> bool {
        !ENDED.contains(&self.state.as_str())
    }

    /// Whether the agent has done all that it will in this turn.
    pub fn is_over(&self) -> bool {
        !self.is_open() || WAITING.contains(&self.state.as_str())
    }

    pub fn take(&mut self, result: &Value, is_stream: bool) -> Result<()> {
        let holder = KINDS.iter().find_map(|kind| result.get(kind)).unwrap_or(result);
        let text = |value: &Value| value.as_str().filter(|it| !it.is_empty()).map(str::to_owned);
        self.context = text(&holder["contextId"]).or(self.context.take());
        if holder["parts"].is_array() {
            self.state = "completed".into();
            return add(&mut self.said, holder, true);
        }
        let task = text(&holder["id"]).or(text(&holder["taskId"]));
        self.task = Some(task.ok_or_else(|| malformed("a message or a task", result))?);
        for artifact in items(&holder["artifacts"]).iter().chain(holder.get("artifact")) {
            add(&mut self.said, artifact, holder["append"] == true)?;
        }
        let Some(state) = holder["status"]["state"].as_str() else { return Ok(()) };
        let state = state.trim_start_matches("TASK_STATE_").to_lowercase().replace('_', "-");
        let marks = [&holder["status"]["timestamp"], &holder["status"]["message"]["messageId"]];
        let pause =
            WAITING.contains(&state.as_str()).then(|| marks.into_iter().filter_map(text).collect());
        // An agent that goes on with a task may first show it as the last turn left it.
        let is_stale = |it: &String| {
            (is_stream && holder["id"].is_string()) || (!it.is_empty() && pause == self.pause)
        };
        if pause.as_ref().is_some_and(is_stale) {
            return Ok(());
        }
        (self.state, self.pause) = (state, pause);
        let latest = items(&holder["history"]).last().filter(|_| !is_stream);
        if let Some(remark) =
            latest.filter(|it| it["role"] == "agent" || it["role"] == "ROLE_AGENT")
        {
            add(&mut self.remarks, remark, true)?;
        }
        let list = if self.is_over() { &mut self.said } else { &mut self.remarks };
        add(list, &holder["status"]["message"], true)
    }

    pub fn cut_short(&self, failure: Failure) -> Failure {
        failure.with_partial(self.reply(self.text()))
    }

    pub fn conclude(self) -> Result<Reply> {
        let text = self.text();
        let (kind, what) = match self.state.as_str() {
            "rejected" => (FailureKind::Blocked, "rejected the task"),
            "failed" => (FailureKind::Server, "failed at the task"),
            "canceled" => (FailureKind::Server, "canceled the task"),
            "auth-required" => (FailureKind::Auth, "needs further credentials"),
            // Some agents say all that they have to say while they work.
            _ if text.is_empty() => {
                let remarks = self.remarks.iter().map(|it| it.text.as_str()).collect();
                return Ok(Self { remarks: Vec::new(), ..self }.reply(remarks));
            }
            _ => return Ok(self.reply(text)),
        };
        let reason: String =
            self.said.last().iter().flat_map(|it| it.text.chars()).take(300).collect();
        let message = format!("the agent {what}: {reason}");
        Err(self.cut_short(Failure::new(kind, message.trim_end_matches([':', ' ']))))
    }

    fn text(&self) -> String {
        let texts = self.said.iter().map(|it| it.text.as_str()).filter(|text| !text.is_empty());
        texts.collect::<Vec<_>>().join("\n")
    }

    fn reply(&self, text: String) -> Reply {
        let remarks = self.remarks.iter().map(|remark| Piece::reasoning(&remark.text));
        let words = remarks.chain([Piece::text(text)]).filter(|it| it.as_text() != Ok(""));
        let others = self.said.iter().flat_map(|said| said.others.clone());
        let state = Some(self.state.as_str()).filter(|state| !state.is_empty());
        Reply::new(words.chain(others).collect()).with("finish_reason", state)
    }
}

/// Takes in a message or an artifact. Unless it `appends`, it replaces the one with its id.
fn add(list: &mut Vec<Said>, holder: &Value, appends: bool) -> Result<()> {
    let id = holder["artifactId"].as_str().or(holder["messageId"].as_str()).unwrap_or_default();
    let mut new = Said { id: id.into(), ..Said::default() };
    for part in items(&holder["parts"]) {
        match part.get("text").unwrap_or(&part["data"]) {
            Value::Null => {}
            Value::String(text) => new.text += text,
            data => new.text += &data.to_string(),
        }
        new.others.extend(rpc::file(&part["raw"], &part["mediaType"])?);
        new.others.extend(rpc::file(&part["file"]["bytes"], &part["file"]["mimeType"])?);
        new.others.extend(rpc::link(part.get("url").unwrap_or(&part["file"]["uri"])));
    }
    match list.iter().rposition(|said| said.id == id) {
        Some(at) if appends || new.text.is_empty() => {
            list[at].text += &new.text;
            list[at].others.extend(new.others);
        }
        _ if new.text.is_empty() && new.others.is_empty() => {}
        earlier => {
            earlier.map(|at| list.remove(at));
            list.push(new);
        }
    }
    Ok(())
}

/// Adds to a call's declaration what `Progress` does.
pub fn declare(call: Call) -> Call {
    let spelt = |states: &[&str]| -> Vec<String> {
        let long = |state: &&str| format!("TASK_STATE_{}", state.to_uppercase().replace('-', "_"));
        states.iter().map(|state| state.to_string()).chain(states.iter().map(long)).collect()
    };
    let is = |states: &[&str]| json!({"path": "$.status.state", "one_of": spelt(states)});
    let anywhere = ["$.result.status.state", "$.result['task','statusUpdate'].status.state"];
    let reaches = |states: &[&str]| json!({"path": anywhere, "one_of": spelt(states)});
    let pauses = |states: &[&str]| {
        let states = spelt(states);
        [
            json!({"path": anywhere, "one_of": states, "whole": true}),
            json!({"path": anywhere, "one_of": states, "without": ["$.result.id", "$.result.task"]}),
        ]
    };
    let said = |mut part: Value| {
        part["slot"] = "$['artifactId','messageId']".into();
        part["parts"] = json!({"at": "$.parts[*]", "text": "$.text", "json": "$.data"});
        part
    };
    let remark = json!({"at": "$.parts[*]", "reasoning": "$.text"});
    let (replaces, appends) = (json!({"path": "$.parts"}), json!({"path": "$.append"}));
    let by_agent = json!({"path": "$.history[-1].role", "one_of": ["agent", "ROLE_AGENT"]});
    let whole = ["$.result", "$.result.task"];
    let response = json!([
        {"at_whole": whole, "parts": {"when": by_agent, "at": "$.history[-1]", "parts": remark}},
        {"at": ["$.result", "$.result['task','message','statusUpdate','artifactUpdate']"], "parts": [
            {"at": ["$.status", "$.parts"]},
            said(json!({})),
            said(json!({"unless": appends, "at": ["$.artifacts[*]", "$.artifact"], "repeats": replaces})),
            said(json!({"when": appends, "at": "$.artifact"})),
            said(json!({"when": is(&ENDED), "at": "$.status.message"})),
            {"when": is(&RUNNING), "at": "$.status.message", "parts": remark},
        ]},
        {
            "at": ["$.result.statusUpdate", "$[?@.taskId]"],
            "at_whole": whole,
            "parts": said(json!({"when": is(&WAITING), "at": "$.status.message"})),
        },
    ]);
    let is_message = json!({"path": ["$.result.parts", "$.result.message.parts"]});
    let with =
        |rules: [Value; 2], more: Vec<Value>| Value::from_iter(rules.into_iter().chain(more));
    call.with("response", response)
        .with("else_reasoning", true)
        .with("end", with(pauses(&WAITING), vec![reaches(&ENDED), is_message]))
        .with("failed", with(pauses(&["auth-required"]), vec![reaches(&["failed", "canceled"])]))
        .with("blocked", reaches(&["rejected"]))
}
