//! An agent that speaks A2A 1.0 or 0.3 over JSON-RPC.

mod card;
mod task;

use std::time::Duration;

use chat_api::files::with_files;
use serde::Serialize;
use witwire_sdk::prelude::*;

use self::card::Interface;
use self::task::Progress;
use crate::rpc;

const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const STATE: &str = "agent";

#[derive(Deserialize, JsonSchema)]
pub struct A2a {
    /// Has the task's progress streamed.
    #[serde(default)]
    stream: bool,
    /// The version of the protocol. With it, the endpoint is the JSON-RPC address and no card is read.
    version: Option<Version>,
    /// Sends the conversation's id as the context, for an agent that hands out none.
    #[serde(default)]
    own_context: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
enum Version {
    #[default]
    #[serde(rename = "1.0")]
    One,
    #[serde(rename = "0.3")]
    PointThree,
}

/// What a version calls things.
struct Names {
    version: &'static str,
    send: &'static str,
    stream: &'static str,
    get: &'static str,
    cancel: &'static str,
    user: &'static str,
}

impl Version {
    fn names(self) -> Names {
        let [version, send, stream, get, cancel, user] = match self {
            Self::One => {
                ["1.0", "SendMessage", "SendStreamingMessage", "GetTask", "CancelTask", "ROLE_USER"]
            }
            Self::PointThree => {
                ["0.3", "message/send", "message/stream", "tasks/get", "tasks/cancel", "user"]
            }
        };
        Names { version, send, stream, get, cancel, user }
    }
}

/// What a conversation keeps between its turns.
#[derive(Default, Serialize, Deserialize)]
struct State {
    interface: Interface,
    context: Option<String>,
    /// A task that is not over.
    task: Option<String>,
    /// What tells this pause from others, if that task waits for the next message.
    pause: Option<String>,
    messages: u64,
}

impl Target for A2a {
    const NAME: &str = "a2a";
    const SUMMARY: &str = "An agent that speaks A2A 1.0 or 0.3 over JSON-RPC.";

    fn configure(&self) -> Result<TargetProfile> {
        let mut capabilities = with_files(Capabilities::text().with([Feature::MultiTurn]));
        capabilities.outputs = rpc::outputs();
        let mut calls = Vec::from_iter(self.version.is_none().then(card::call));
        let at_card = self.version.is_none().then_some("POST {origin}/{path}");
        let call = |method| rpc::call(method).with("also", at_card);
        for version in self.version.map_or(vec![Version::One, Version::PointThree], |it| vec![it]) {
            let names = version.names();
            let mut send = call(if self.stream { names.stream } else { names.send })
                .prompt("$.params.message.parts[*].text")
                .fixed("$.params.message.role", names.user);
            if version == Version::PointThree {
                send = send
                    .fixed("$.params.message.kind", "message")
                    .fixed("$.params.message.parts[?@.text].kind", "text")
                    .fixed("$.params.message.parts[?@.file].kind", "file");
            }
            calls.extend([task::declare(send), task::declare(call(names.get)), call(names.cancel)]);
        }
        Ok(TargetProfile::new(capabilities).with_wire(Wire::calls(calls)))
    }

    fn send(&self, request: &Request) -> Result<Reply> {
        let mut state = match (State::stored(), self.version) {
            (Some(state), _) => state,
            (None, Some(version)) => {
                State { interface: Interface::at_endpoint(version), ..State::default() }
            }
            (None, None) => State { interface: card::read(request)?, ..State::default() },
        };
        if self.own_context {
            state.context.get_or_insert(request.conversation_id.clone());
        }
        if request.delivered > 0 && state.context.is_none() {
            return Err(Failure::bad_response(
                "the agent gave no `contextId`, so this turn would start over; set `own_context = true`",
            ));
        }
        state.messages += 1;
        state.store()?;

        let names = state.interface.version.names();
        let method = if self.stream { names.stream } else { names.send };
        let (params, mut pause) = (state.message(request)?, FIRST_PAUSE);
        let mut progress = state.follow(request, method, params)?;
        while !progress.is_over() {
            let Some(id) = state.task.clone() else {
                let problem = "the agent's answer ended with no message and no task";
                return Err(Failure::new(FailureKind::Connection, problem));
            };
            std::thread::sleep(pause);
            pause = LONGEST_PAUSE.min(pause.mul_f64(1.5));
            progress = state.follow(request, names.get, json!({"id": id}))?;
        }
        progress.conclude()
    }

    fn close(&self, request: &Request) -> Result<()> {
        let Some(mut state) = State::stored() else { return Ok(()) };
        let Some(id) = state.task.take() else { return Ok(()) };
        let cancel = state.interface.version.names().cancel;
        // An agent that cannot cancel says so under a 200, and nothing more can be done.
        state.interface.post(request, cancel, json!({"id": id}))?.success().map(drop)
    }
}

impl State {
    fn stored() -> Option<Self> {
        serde_json::from_str(&session::get(STATE)?).ok()
    }

    fn store(&self) -> Result<()> {
        session::set(STATE, &json!(self).to_string())
    }

    fn message(&self, request: &Request) -> Result<Value> {
        let version = self.interface.version;
        let parts = request.last()?.pieces.iter().map(|piece| match (&piece.value, version) {
            (Content::Text(text), Version::One) => json!({"text": text}),
            (Content::Text(text), _) => json!({"kind": "text", "text": text}),
            (Content::Media(file), Version::One) => {
                json!({"raw": file.base64(), "mediaType": file.media_type})
            }
            (Content::Media(file), _) => {
                json!({"kind": "file", "file": {"bytes": file.base64(), "mimeType": file.media_type}})
            }
        });
        let mut message = json!({
            "messageId": format!("{}-{}", request.conversation_id, self.messages),
            "role": version.names().user,
            "parts": parts.collect::<Value>(),
            "contextId": self.context,
            "taskId": self.task.as_ref().filter(|_| self.pause.is_some()),
            "kind": (version == Version::PointThree).then_some("message"),
        });
        message.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, it| !it.is_null()));
        Ok(match version {
            Version::One => json!({"message": message}),
            Version::PointThree => json!({"message": message, "configuration": {"blocking": true}}),
        })
    }

    /// Reads one response up to the end of the turn, or to its own.
    fn follow(&mut self, request: &Request, method: &str, params: Value) -> Result<Progress> {
        let response = self.interface.post(request, method, params)?;
        let is_stream =
            response.header("content-type").is_some_and(|it| it.starts_with("text/event-stream"));
        let mut progress = Progress::after(self.pause.clone());
        for result in rpc::results(response)? {
            result
                .and_then(|it| progress.take(&it, is_stream))
                .map_err(|it| progress.cut_short(it))?;
            self.context = progress.context.clone().or(self.context.take());
            self.task = progress.task.clone().filter(|_| progress.is_open());
            self.pause.clone_from(&progress.pause);
            self.store()?;
            if progress.is_over() {
                break;
            }
        }
        Ok(progress)
    }
}
