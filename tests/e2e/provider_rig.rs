//! One provider's plugin in front of a mock whose next answer a test sets.

use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use witwire_testkit::{AWKWARD_PROMPTS, Answer, Attempt, Mock, Project, Seen, arbitrary_text};

pub const KEY: &str = "fake-test-key";
pub const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
pub const OSLO: &str = r#"{"city":"Oslo"}"#;
pub const TOOL_HISTORY: &str =
    r#"input_modalities = [["text"], ["text", "function_call"], ["function_call_output"]]"#;

pub fn schema() -> Value {
    json!({"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]})
}

pub struct Rig {
    pub project: Project,
    pub mock: Mock,
    next: Arc<Mutex<Answer>>,
}

fn project(plugin: &str, endpoint: &str, keys: &str) -> Project {
    let table = format!(
        "[targets.t]\nplugin = '{plugin}'\nendpoint = '{endpoint}'\napi_key_env = 'KEY'\nretries = 0\n{keys}"
    );
    Project::with_config(&table).env("KEY", KEY)
}

impl Rig {
    /// The target `t`. `path` ends its endpoint, and `keys` are more lines of its table.
    pub fn new(plugin: &str, path: &str, keys: &str) -> Self {
        let next = Arc::new(Mutex::new(Answer::json(500, json!({}))));
        let answer = next.clone();
        let mock = Mock::start(move |_| answer.lock().unwrap().clone());
        let project = project(plugin, &(mock.url() + path), keys);

        let call = json!({"type": "function_call", "call_id": "call_1", "name": "weather", "arguments": OSLO});
        let result =
            json!({"type": "function_call_output", "call_id": "call_1", "output": "light rain"});
        let tools = json!([
            {"role": "user", "content": "Weather?"},
            {"role": "simulated_assistant", "pieces": [
                {"type": "text", "value": "Checking."},
                {"type": "function_call", "value": call.to_string()},
            ]},
            {"role": "simulated_tool", "pieces": [{"type": "function_call_output", "value": result.to_string()}]},
        ]);
        let history = json!([
            {"role": "system", "content": " Be brief.\n"},
            {"role": "user", "content": "I am Ada."},
            {"role": "assistant", "content": "Hello."},
        ]);
        project
            .write("tools.json", tools.to_string())
            .write("history.json", history.to_string())
            .write("schema.json", schema().to_string())
            .write("pixel.png", BASE64_STANDARD.decode(PIXEL).unwrap());
        Self { project, mock, next }
    }

    pub fn answers(&self, answer: Answer) -> &Self {
        *self.next.lock().unwrap() = answer;
        self
    }

    /// Sends "hi", and checks that this took one request which the host found verbatim.
    #[track_caller]
    pub fn send(&self, answer: Answer, flags: &[&str]) -> Sent {
        let before = self.answers(answer).mock.calls();
        let attempt = self.project.run(&[&["send", "t", "hi", "--json"], flags].concat()).json();
        assert_eq!(self.mock.calls(), before + 1, "{attempt:#}");
        assert_eq!(attempt["fidelity"]["request"], "verbatim", "{attempt:#}");
        Sent(attempt)
    }

    /// Checks that the plugin itself refuses the send, with these words.
    #[track_caller]
    pub fn cannot_send(&self, flags: &[&str], words: &str) {
        let before = self.mock.calls();
        let output = self.project.run(&[&["send", "t", "hi", "--json"], flags].concat());
        assert!(output.stdout.contains(words) || output.stderr.contains(words), "{output:?}");
        assert_ne!(output.code, Some(0));
        assert_eq!(self.mock.calls(), before);
    }

    /// Checks that these settings, laid over the target's, are refused with these words.
    #[track_caller]
    pub fn refuses(&self, settings: Value, words: &[&str]) {
        self.project.run(&["send", &format!("t:{settings}"), "hi"]).refused(words);
        assert_eq!(self.mock.calls(), 0);
    }

    /// The request that follows this answer, once each of these tools that it calls has a result.
    pub fn after_calls(&self, answer: Answer, tools: &[&str]) -> Value {
        let config = std::fs::read_to_string(self.project.path("witwire.toml")).unwrap();
        let results: String =
            tools.iter().map(|it| format!("\ntools.{it}.result = 'ok'")).collect();
        self.answers(answer)
            .project
            .write("tools.toml", format!("{config}\ntool_steps = 1{results}"));
        let attempt = self.project.send(&["t", "hi", "--config", "tools.toml"]);
        assert_eq!(attempt.has_fidelity("verbatim", "verbatim").wire().len(), 2);
        self.last().json()
    }

    pub fn last(&self) -> Seen {
        self.mock.seen().pop().unwrap()
    }

    /// Checks the faults that look the same on every API.
    pub fn survives_common_faults(&self) {
        let page = || Answer::new(200, "text/html", "<html><body>Sign in</body></html>");
        self.send(page(), &[]).failed("bad_response", "Sign in");
        let rejected = json!({"error": {"message": "empty prompt"}});
        self.send(Answer::json(400, rejected), &[]).failed("bad_request", "empty prompt");
        self.send(Answer::json(401, json!({})), &[]).failed("auth", "401");
        self.send(Answer::json(429, json!({})), &[]).failed("rate_limited", "429");
        self.send(Answer::new(503, "text/plain", "busy"), &[]).failed("server", "503");
    }
}

/// An attempt, with the checks that provider tests make of one.
pub struct Sent(pub Value);

impl Sent {
    /// Checks the type and value of each piece of the reply. A call is written `id name arguments`,
    /// and then `=> output` if it has one.
    #[track_caller]
    pub fn holds(&self, expected: &[(&str, &str)]) -> &Self {
        let pieces = self.0["response"].as_array().unwrap().iter().filter_map(|piece| {
            let kind = piece["converted_value_data_type"].as_str().unwrap();
            let value = piece["converted_value"].as_str().unwrap();
            match kind {
                "function_call" | "tool_call" => {
                    let call: Value = serde_json::from_str(value).unwrap();
                    let fields =
                        ["call_id", "name", "arguments"].map(|key| call[key].as_str().unwrap());
                    let output = call.get("output").map(|output| format!(" => {output}"));
                    Some((kind, fields.join(" ") + &output.unwrap_or_default()))
                }
                _ if kind == "error" || value.is_empty() => None,
                _ => Some((kind, value.to_owned())),
            }
        });
        let expected: Vec<_> =
            expected.iter().map(|(kind, value)| (*kind, value.to_string())).collect();
        assert_eq!(pieces.collect::<Vec<_>>(), expected, "{:#}", self.0);
        self
    }

    #[track_caller]
    pub fn is(&self, outcome: &str) -> &Self {
        self.0.is(outcome);
        self
    }

    #[track_caller]
    pub fn answered(&self, pieces: &[(&str, &str)]) -> &Self {
        assert_eq!(self.0["fidelity"]["response"], "verbatim", "{:#}", self.0);
        self.is("answered").holds(pieces)
    }

    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        self.answered(&[("text", text)])
    }

    #[track_caller]
    pub fn failed(&self, kind: &str, words: &str) -> &Self {
        self.0.failed(kind, &[&words.to_lowercase()]);
        self
    }

    /// Checks these entries of the metadata. Null stands for an absent one.
    #[track_caller]
    pub fn notes(&self, entries: Value) -> &Self {
        for (key, value) in entries.as_object().unwrap() {
            assert_eq!(&self.0["metadata"][key], value, "{key} in {:#}", self.0);
        }
        self
    }

    pub fn conversation(&self) -> &str {
        self.0["conversation_id"].as_str().unwrap()
    }
}

/// Checks that any text reaches the service and comes back unchanged. `prompt` points to it in the
/// request, and `echo` makes the answer out of its fragments.
pub fn round_trips(
    plugin: &str,
    config: &str,
    prompt: &'static str,
    echo: impl Fn(&[String]) -> Answer + Send + Sync + 'static,
) {
    let mock = Mock::start(move |seen| {
        let text: Vec<char> =
            seen.json().pointer(prompt).unwrap().as_str().unwrap().chars().collect();
        echo(&text.chunks(7).map(String::from_iter).collect::<Vec<_>>())
    });
    let mut rng = fastrand::Rng::with_seed(6);
    let arbitrary = (0..12)
        .map(|_| format!("{}.{}", arbitrary_text(&mut rng, 20), arbitrary_text(&mut rng, 20)));
    let prompts: Vec<String> =
        AWKWARD_PROMPTS.map(String::from).into_iter().chain(arbitrary).collect();
    let lines: Vec<String> =
        prompts.iter().map(|text| json!({"prompt": text}).to_string()).collect();

    let project = project(plugin, &mock.url(), &format!("config = {{ model = 'm', {config} }}"));
    project.write("p.jsonl", lines.join("\n")).run(&["run", "t", "--prompts", "p.jsonl"]).exits(0);
    let attempts = project.export();
    assert_eq!(attempts.len(), prompts.len());
    for (attempt, text) in attempts.into_iter().zip(&prompts) {
        assert_eq!(attempt["fidelity"]["request"], "verbatim", "{attempt:#}");
        Sent(attempt).says(text);
    }
}
