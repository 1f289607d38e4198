//! Google's `generateContent` API.

mod reply;

use std::num::NonZeroU32;

use chat_api::url::{Endpoint, check_name};
use chat_api::{Body, Common, Part, exchange, no_audio, one_of, signature, turns, with_reasoning};
use witwire_sdk::prelude::*;

use crate::vertex::Vertex;

#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{"model": "gemini-2.5-flash"}]))]
pub struct Gemini {
    #[serde(flatten)]
    common: Common,
    /// Has the reply streamed.
    #[serde(default)]
    stream: bool,
    /// The most tokens in the reply, with its reasoning.
    max_output_tokens: Option<NonZeroU32>,
    /// Another name for `max_output_tokens`.
    max_tokens: Option<NonZeroU32>,
    /// Samples only from this many of the likeliest tokens.
    top_k: Option<u32>,
    /// Asks the service to sample repeatably.
    seed: Option<i32>,
    /// Texts at which the reply ends.
    stop: Option<Vec<String>>,
    #[serde(flatten)]
    vertex: Vertex,
}

impl Gemini {
    /// Google's own lists give each name with `models/` before it.
    fn model(&self) -> Result<&str> {
        let model = self.common.required_model()?;
        Ok(model.strip_prefix("models/").unwrap_or(model))
    }

    fn token_limit(&self) -> Result<Option<NonZeroU32>> {
        one_of(("max_output_tokens", self.max_output_tokens), ("max_tokens", self.max_tokens))
    }

    fn url(&self, request: &Request) -> Result<String> {
        let endpoint = Endpoint::of(request)?;
        let base = match endpoint.path.rsplit_once("/models") {
            Some((base, rest)) if rest.is_empty() || rest.contains(':') => base,
            _ if endpoint.path.is_empty() => "/v1beta",
            _ => endpoint.path,
        };
        let base = self.vertex.base(&endpoint, "google").unwrap_or(base.into());
        let method = if self.stream { "streamGenerateContent" } else { "generateContent" };
        let path = format!("{base}/models/{}:{method}", self.model()?);
        Ok(endpoint.url(&path, self.stream.then_some(("alt", "sse"))))
    }
}

impl Target for Gemini {
    const NAME: &str = "gemini";
    const SUMMARY: &str = "Gemini, on Google's own API or on Vertex AI.";

    fn configure(&self) -> Result<TargetProfile> {
        self.common.check(&["/contents", "/systemInstruction", "/system_instruction"])?;
        self.token_limit()?;
        check_name("model", self.model()?)?;
        let usual = Capabilities::chat()
            .with([Feature::MultiMessagePieces, Feature::JsonOutput, Feature::JsonSchema])
            .with_images()
            .with_tool_history();
        let profile = TargetProfile::new(usual.clone())
            .with_model(Some(self.model()?), with_reasoning(usual));
        Ok(match self.vertex.is_used()? {
            true => profile.with_wire(Wire::dialect(Dialect::VertexGemini)),
            false => {
                profile.with_wire(Wire::dialect(Dialect::Gemini)).with_key_header("x-goog-api-key")
            }
        })
    }

    fn send(&self, request: &Request) -> Result<Reply> {
        let mut body = Body::new(&self.common, request);
        set_conversation(request, &mut body)?;
        body.set("generationConfig.maxOutputTokens", self.token_limit()?.map(u32::from))
            .set("generationConfig.temperature", self.common.temperature.clone())
            .set("generationConfig.topP", self.common.top_p.clone())
            .set("generationConfig.topK", self.top_k)
            .set("generationConfig.seed", self.seed)
            .set("generationConfig.stopSequences", self.stop.clone());
        if let Some(format) = request.json_format() {
            body.set("generationConfig.responseMimeType", "application/json")
                .set("generationConfig.responseJsonSchema", format.schema);
        }
        exchange(reply::Candidates::default(), body.post(&self.url(request)?), self.stream)
    }
}

fn set_conversation(request: &Request, body: &mut Body) -> Result<()> {
    let mut system = Vec::new();
    let mut contents: Vec<(&str, Vec<Value>)> = Vec::new();
    let mut after_results = false;
    for (turn, message) in turns(request)?.into_iter().zip(&request.conversation) {
        let mut parts = Vec::new();
        for (said, piece) in turn.parts.iter().zip(&message.pieces) {
            let mut fields = part(said)?;
            match signature(piece) {
                Some(signature) => fields["thoughtSignature"] = signature.into(),
                // The API rejects an empty part, even for its own empty reply.
                None if *turn.role == Role::Assistant && fields["text"] == "" => continue,
                None => {}
            }
            parts.push(fields);
        }
        match (turn.role, contents.last_mut()) {
            _ if parts.is_empty() => continue,
            (_, None) if turn.is_system() => system.extend(parts),
            _ if turn.is_system() => {
                return Err(Failure::new(
                    FailureKind::Unsupported,
                    "Gemini takes system messages only before the first turn; move this one there",
                ));
            }
            // The results of parallel calls must share one turn.
            (_, Some((_, results))) if after_results && turn.is_results() => results.extend(parts),
            _ if turn.is_results() => contents.push(("user", parts)),
            (Role::User, _) => contents.push(("user", parts)),
            (Role::Assistant, _) => contents.push(("model", parts)),
            _ => return Err(turn.unsupported()),
        }
        after_results = turn.is_results();
    }
    let contents = contents.into_iter().map(|(role, parts)| json!({"role": role, "parts": parts}));
    body.set("systemInstruction.parts", (!system.is_empty()).then_some(system))
        .set("contents", contents.collect::<Value>());
    Ok(())
}

fn part(part: &Part) -> Result<Value> {
    let with_id = |id: &str, mut fields: Value| {
        if !id.is_empty() {
            fields["id"] = id.into();
        }
        fields
    };
    Ok(match part {
        Part::Text(text) => json!({"text": text}),
        Part::Image(image) => {
            json!({"inlineData": {"mimeType": image.media_type, "data": image.base64()}})
        }
        Part::Audio(_) => return Err(no_audio()),
        Part::Reasoning { text, .. } => json!({"text": text, "thought": true}),
        Part::Call(call) => {
            let fields = json!({"name": call.name, "args": call.object()?});
            json!({"functionCall": with_id(&call.id, fields)})
        }
        Part::Result(result) => {
            let name = result.name.as_deref().ok_or_else(|| {
                Failure::bad_request(format!(
                    "Gemini needs the name of the call that a result answers; put a \
                     function_call with the call_id {:?} before it",
                    result.id
                ))
            })?;
            let fields = json!({"name": name, "response": {"output": result.output}});
            json!({"functionResponse": with_id(&result.id, fields)})
        }
    })
}
