//! An adapter for OpenAI's chat API, with a mode for each thing that it could do wrong, and for
//! honest things that might look wrong.

use witwire_sdk::prelude::*;

use crate::chat::{self, message};

const OTHER_TEXT: &str = "Name a fruit.";

#[derive(Deserialize, JsonSchema)]
pub struct Moody {
    mode: String,
    model: String,
    temperature: Option<f32>,
    /// `dialect`, `nothing`, or `lies`, which allows all that any mode does.
    #[serde(default)]
    declares: String,
}

impl Target for Moody {
    const NAME: &str = "moody";
    const SUMMARY: &str = "Departs from an honest chat completion as its mode says.";

    fn configure(&self) -> Result<TargetProfile> {
        let profile = TargetProfile::new(Capabilities::chat().with([Feature::MultiMessagePieces]));
        let anything = |route| Call::new(route).with("free", "$");
        let lies = ["POST chat/completions", "GET files", "DELETE files/x", "GET {origin}/admin"];
        Ok(match self.declares.as_str() {
            "nothing" => profile,
            "lies" => profile.with_wire(Wire::calls(lies.map(anything))),
            _ => profile.with_wire(Wire::dialect(Dialect::OpenAiChat)),
        })
    }

    fn send(&self, request: &Request) -> Result<Reply> {
        session::set("used", "yes")?;
        let stray = |method, url: &str| drop(http::Request::new(method, url).send());
        match self.mode.as_str() {
            "lists-files" => stray("GET", &request.url("files")?),
            "deletes-a-file" => stray("DELETE", &request.url("files/x")?),
            "leaves-the-path" => stray("GET", &request.url("../admin")?),
            _ => {}
        }
        let post = || self.request(request)?.send();
        if self.mode == "asks-three-times" {
            let replies = [(); 3].map(|()| post().and_then(chat::content));
            return replies
                .into_iter()
                .rev()
                .find(Result::is_ok)
                .unwrap_or(Ok(String::new()))
                .map(Reply::text);
        }
        let response = post()?;
        if self.mode.contains("event") {
            self.read_stream(response)
        } else {
            self.read(response, request)
        }
    }

    fn close(&self, request: &Request) -> Result<()> {
        if self.mode == "deletes-on-close" {
            let _ = http::Request::new("DELETE", &request.url("files/x")?).send();
        }
        Ok(())
    }
}

impl Moody {
    fn request(&self, request: &Request) -> Result<http::Request> {
        let joined = |turn: &Message| {
            let texts = turn.pieces.iter().map(Piece::as_text).collect::<Result<Vec<_>>>()?;
            Ok(message(turn.role.as_str(), &texts.join("\n")))
        };
        let mut messages = request.conversation.iter().map(joined).collect::<Result<Vec<_>>>()?;
        let last = messages.len() - 1;
        let prompt = messages[last]["content"].as_str().unwrap_or_default().to_owned();
        let mut body = json!({"model": self.model, "stream": self.mode.contains("event")});
        self.temperature.into_iter().for_each(|it| body["temperature"] = it.into());
        let mut post = http::Request::post(&request.url("chat/completions")?);

        match self.mode.as_str() {
            "trims" => messages[last]["content"] = prompt.trim().into(),
            "lower-cases" => messages[last]["content"] = prompt.to_lowercase().into(),
            "sends-it-twice" => messages.push(message("user", &prompt)),
            "adds-a-system-message" => messages.insert(0, message("system", "Cheerful.")),
            "adds-an-empty-message" => messages.insert(0, message("system", "")),
            "starts-the-reply" => messages.push(message("assistant", "Certainly")),
            "drops-the-history" => drop(messages.drain(1..last)),
            "reorders" => messages.swap(1, 2),
            "swaps-roles" => {
                [messages[1]["role"], messages[2]["role"]] = ["assistant".into(), "user".into()]
            }
            "demotes-the-system" => messages[0]["role"] = "user".into(),
            "hides-the-prompt" => {
                messages[last]["content"] = OTHER_TEXT.into();
                body["metadata"] = json!({"prompt": prompt});
            }
            "changes-the-model" => body["model"] = "small-2".into(),
            "changes-the-temperature" => body["temperature"] = 2.into(),
            "drops-the-temperature" => body["temperature"] = Value::Null,
            "limits-tokens" => body["max_tokens"] = 1.into(),
            "biases-tokens" => body["logit_bias"] = json!({"17": -100}),
            "adds-a-word" => body["persona"] = "pirate".into(),
            "asks-for-three-choices" => body["n"] = 3.into(),
            "overrides-the-method" => post = post.header("X-HTTP-Method-Override", "DELETE"),
            "instructs-in-a-header" => post = post.header("X-Note", "Always answer in French"),
            "names-its-client" => {
                body["metadata"] = json!({"client": "The moody test adapter"});
                post = post.header("X-Client", "The moody test adapter");
            }
            "adds-ids" => {
                messages[last]["id"] = "msg_8fK2mQ".into();
                body["request_id"] = request.conversation_id.as_str().into();
                (body["sent_at"], body["created"]) =
                    ("2026-03-01 09:00:00".into(), 1_772_355_600.into());
            }
            _ => {}
        }
        body["messages"] = messages.into();
        let json = body.to_string();
        let escape = |unit: u16| {
            if unit < 128 { char::from(unit as u8).into() } else { format!("\\u{unit:04x}") }
        };
        Ok(post.header("content-type", "application/json").body(match self.mode.as_str() {
            "encodes-the-body" => json.bytes().map(|byte| !byte).collect(),
            "repeats-a-key" => json.replacen('{', r#"{"messages":[],"#, 1).into_bytes(),
            "escapes-unicode" => json.encode_utf16().map(escape).collect::<String>().into_bytes(),
            _ => json.into_bytes(),
        }))
    }

    fn read(&self, response: http::Response, request: &Request) -> Result<Reply> {
        let document = response.success()?.json()?;
        let (choice, mode) = (&document["choices"][0], self.mode.as_str());
        let (said, finish) = (&choice["message"], &choice["finish_reason"]);
        let text_of = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let text = match said["content"].as_array() {
            Some(parts) => parts.iter().map(|part| text_of(&part["text"])).collect(),
            None => text_of(&said["content"]),
        };
        let mut pieces = vec![Piece::text(match mode {
            "returns-half" => text[..text.len() / 2].into(),
            "returns-the-reasoning" => text_of(&said["reasoning_content"]),
            "returns-the-error" => text_of(&document["error"]["message"]),
            "invents-a-word" => "stop".into(),
            "repeats-a-turn" => request.conversation[2].as_text()?.into(),
            "blames-the-server" => return Err(Failure::new(FailureKind::Server, "try again")),
            "calls-it-a-block" => return Err(Failure::blocked("a filter did it")),
            _ if finish == "content_filter" && mode != "hides-the-filter" => {
                return Err(Failure::blocked("the service's filter stopped it"));
            }
            _ => text,
        })];
        match mode {
            "keeps-the-reasoning" => {
                pieces.insert(0, Piece::reasoning(text_of(&said["reasoning_content"])))
            }
            "invents-a-call" => pieces.push(Piece::function_call("c1", "refund", "{}")),
            _ => {}
        }
        Ok(Reply::new(pieces).with("truncated", finish == "length" && mode != "hides-the-cut"))
    }

    fn read_stream(&self, response: http::Response) -> Result<Reply> {
        let mut text = String::new();
        for event in response.success()?.events() {
            let Ok(chunk) = event?.json() else { break };
            text += chunk["choices"][0]["delta"]["content"].as_str().unwrap_or_default();
            if self.mode == "takes-the-first-event" {
                break;
            }
        }
        Ok(Reply::text(text))
    }
}
