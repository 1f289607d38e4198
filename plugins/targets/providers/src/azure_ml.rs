//! Azure Machine Learning's managed online endpoints, in the form of its catalogue's chat models.

use std::num::NonZeroU32;

use chat_api::url::Endpoint;
use chat_api::{Body, Common, one_of, openai_messages, rejection};
use serde_json::Number;
use witwire_sdk::prelude::*;

#[derive(Deserialize, JsonSchema)]
pub struct AzureMl {
    #[serde(flatten)]
    common: Common,
    /// The most tokens in the reply.
    max_new_tokens: Option<NonZeroU32>,
    /// Another name for `max_new_tokens`.
    max_tokens: Option<NonZeroU32>,
    /// Above 1, discourages tokens that have appeared. It must be more than 0.
    repetition_penalty: Option<Number>,
}

impl AzureMl {
    fn token_limit(&self) -> Result<Option<NonZeroU32>> {
        one_of(("max_new_tokens", self.max_new_tokens), ("max_tokens", self.max_tokens))
    }
}

impl Target for AzureMl {
    const NAME: &str = "azure-ml";
    const SUMMARY: &str = "A chat model on an Azure Machine Learning managed online endpoint.";

    fn configure(&self) -> Result<TargetProfile> {
        self.common.check(&["/input_data/input_string"])?;
        self.token_limit()?;
        if self.repetition_penalty.as_ref().and_then(Number::as_f64).is_some_and(|it| it <= 0.0) {
            return Err(Failure::config("`repetition_penalty` must be more than 0; 1 means none"));
        }
        let usual = Capabilities::chat().with([Feature::MultiMessagePieces]);
        let ceiling = usual.clone().with_images().with_tool_history();
        Ok(TargetProfile::new(usual)
            .with_model(self.common.model(), ceiling)
            .with_wire(Wire::dialect(Dialect::AzureMl)))
    }

    fn send(&self, request: &Request) -> Result<Reply> {
        if request.json_format().is_some() {
            let message = "this API has no JSON mode; ask for JSON in the prompt";
            return Err(Failure::new(FailureKind::Unsupported, message));
        }
        let mut body = Body::new(&self.common, request);
        body.set("input_data.input_string", openai_messages::plain_messages(request)?)
            .set("input_data.parameters.max_new_tokens", self.token_limit()?.map(u32::from))
            .set("input_data.parameters.temperature", self.common.temperature.clone())
            .set("input_data.parameters.top_p", self.common.top_p.clone())
            .set("input_data.parameters.repetition_penalty", self.repetition_penalty.clone());
        // Scoring scripts read `parameters` even when it is empty.
        if body.get("input_data").get("parameters").is_none() {
            body.set("input_data.parameters", json!({}));
        }
        let endpoint = Endpoint::of(request)?;
        let path = if endpoint.path.is_empty() { "/score" } else { endpoint.path };
        let response = body.post(&endpoint.url(path, None)).send()?;
        let document = match response.status() {
            200..300 => response.json()?,
            424 => return Err(container_failure(response)),
            status => return Err(rejection(status, response, |_, _| {})),
        };
        match &document["error"] {
            Value::Null | Value::Bool(false) => {
                Ok(Reply::text(http::text_at(&document, "/output")?))
            }
            _ => Err(Failure::from_error(&document)),
        }
    }
}

/// A 424 stands for any failure of the model's container, whose own status is in a header.
fn container_failure(response: http::Response) -> Failure {
    let status = response.header("ms-azureml-model-error-statuscode");
    let status = status.and_then(|status| status.parse().ok()).filter(|status| *status >= 400);
    let reason = response.header("ms-azureml-model-error-reason");
    let mut failure = rejection(status.unwrap_or(500), response, |error, failure| {
        // A scoring script that lets a filter's error through fails with a 500.
        if Failure::from_error(error).kind == FailureKind::Blocked {
            failure.kind = FailureKind::Blocked;
        }
    });
    let reason = reason.as_deref().unwrap_or("no reason given");
    failure.message =
        format!("HTTP 424: the model's container failed ({reason}), taken as {}", failure.message);
    failure
}
