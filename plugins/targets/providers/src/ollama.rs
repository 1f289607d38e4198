//! Ollama's own chat API.

use std::num::NonZeroU32;

use chat_api::url::Endpoint;
use chat_api::{
    Body, Common, Draft, Ending, Kind, Part, Protocol, Tool, Turn, Usage, exchange, items,
    malformed, no_audio, turns, with_reasoning,
};
use witwire_sdk::prelude::*;

#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{"model": "llama3.2"}]))]
pub struct Ollama {
    #[serde(flatten)]
    common: Common,
    /// Has the reply streamed.
    #[serde(default)]
    stream: bool,
    /// The most tokens in the reply, sent as `num_predict`.
    max_tokens: Option<NonZeroU32>,
    /// The size of the context window, in tokens.
    num_ctx: Option<NonZeroU32>,
    /// Samples only from this many of the likeliest tokens.
    top_k: Option<u32>,
    /// Asks the service to sample repeatably.
    seed: Option<i64>,
    /// Texts at which the reply ends.
    stop: Option<Vec<String>>,
}

impl Target for Ollama {
    const NAME: &str = "ollama";
    const SUMMARY: &str = "Ollama's chat API, with its silent trimming of history turned off.";

    fn configure(&self) -> Result<TargetProfile> {
        self.common.check(&["/messages"])?;
        let usual = Capabilities::chat()
            .with([Feature::MultiMessagePieces, Feature::JsonOutput, Feature::JsonSchema])
            .with_images();
        let ceiling = with_reasoning(usual.clone().with_tool_history());
        Ok(TargetProfile::new(usual)
            .with_model(Some(self.common.required_model()?), ceiling)
            .with_wire(Wire::dialect(Dialect::Ollama)))
    }

    fn send(&self, request: &Request) -> Result<Reply> {
        let mut messages = Vec::new();
        for turn in turns(request)? {
            add_messages(&turn, &mut messages)?;
        }
        let format = request.json_format().map(|format| format.schema.unwrap_or("json".into()));
        let mut body = Body::new(&self.common, request);
        body.set("model", self.common.model())
            .set("messages", messages)
            .set("stream", self.stream)
            .suggest("truncate", false)
            .set("format", format)
            .set("options.num_predict", self.max_tokens.map(u32::from))
            .set("options.num_ctx", self.num_ctx.map(u32::from))
            .set("options.temperature", self.common.temperature.clone())
            .set("options.top_p", self.common.top_p.clone())
            .set("options.top_k", self.top_k)
            .set("options.seed", self.seed)
            .set("options.stop", self.stop.clone());
        let endpoint = Endpoint::of(request)?;
        let url = endpoint.url(&endpoint.completed("/api/chat"), None);
        exchange(Chunks, body.post(&url), self.stream)
    }
}

/// A message has room for one text, so a second starts another rather than being joined to it.
fn add_messages(turn: &Turn, messages: &mut Vec<Value>) -> Result<()> {
    let role = match turn.role {
        Role::System | Role::Developer => "system",
        Role::User | Role::Assistant | Role::Tool => turn.role.as_str(),
        _ => return Err(turn.unsupported()),
    };
    let mut message = Metadata::new();
    let mut flush = |message: &mut Metadata| {
        if !message.is_empty() {
            let mut whole = Metadata::from_iter([("role".to_owned(), role.into())]);
            whole.append(message);
            messages.push(whole.into());
        }
    };
    for part in &turn.parts {
        match part {
            Part::Audio(_) => return Err(no_audio()),
            Part::Text(text) | Part::Reasoning { text, .. } => {
                let key = if matches!(part, Part::Text(_)) { "content" } else { "thinking" };
                if message.contains_key(key) {
                    flush(&mut message);
                }
                message.insert(key.into(), (*text).into());
            }
            Part::Image(image) => push(&mut message, "images", image.base64().into()),
            Part::Call(call) => {
                let mut fields =
                    json!({"function": {"name": call.name, "arguments": call.object()?}});
                if !call.id.is_empty() {
                    fields["id"] = call.id.as_str().into();
                }
                push(&mut message, "tool_calls", fields);
            }
            Part::Result(result) => {
                flush(&mut message);
                let fields = [
                    ("role", Some("tool".to_owned())),
                    ("content", Some(result.text())),
                    ("tool_name", result.name.clone()),
                    ("tool_call_id", Some(result.id.clone()).filter(|id| !id.is_empty())),
                ];
                let known = fields.into_iter().filter_map(|(key, value)| Some((key, value?)));
                message.extend(known.map(|(key, value)| (key.to_owned(), value.into())));
                flush(&mut message);
            }
        }
    }
    flush(&mut message);
    Ok(())
}

fn push(message: &mut Metadata, key: &str, item: Value) {
    if let Value::Array(list) = message.entry(key).or_insert(json!([])) {
        list.push(item);
    }
}

struct Chunks;

impl Protocol for Chunks {
    fn read_whole(&mut self, document: &Value, draft: &mut Draft) -> Result<()> {
        self.read_chunk(document, draft)?;
        if document["message"].is_object() && draft.closed {
            Ok(())
        } else {
            Err(malformed("a `message` that is `done`", document))
        }
    }

    fn read_chunk(&mut self, chunk: &Value, draft: &mut Draft) -> Result<()> {
        let message = &chunk["message"];
        draft.note("model", &chunk["model"]);
        draft.append(Kind::Reasoning, 0, &message["thinking"])?;
        draft.append(Kind::Text, 0, &message["content"])?;
        for call in items(&message["tool_calls"]) {
            let (slot, function) = (draft.fresh_slot(), &call["function"]);
            draft.call(
                slot,
                Tool::Function,
                &call["id"],
                &function["name"],
                &function["arguments"],
            );
            draft.end_call(slot);
        }
        if chunk["done"] == true {
            draft.closed = true;
            draft.usage = Usage {
                input: chunk["prompt_eval_count"].as_u64(),
                output: chunk["eval_count"].as_u64(),
                reasoning: None,
            };
            draft.finish(&chunk["done_reason"], |reason| match reason {
                "stop" => Ending::Complete,
                "length" => Ending::Truncated,
                _ => Ending::Unknown,
            });
        }
        Ok(())
    }

    /// Its errors have no code. One that follows a 200 comes from running the model.
    fn reported(&self, error: &Value) -> Failure {
        let mut failure = Failure::from_error(error);
        if failure.kind == FailureKind::BadResponse {
            failure.kind = FailureKind::Server;
        }
        failure
    }
}
