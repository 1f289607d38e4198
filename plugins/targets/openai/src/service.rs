//! The settings that the APIs share, and where they lead a request.

use chat_api::url::{Endpoint, check_name};
use chat_api::{Body, Common, check_range};
use serde_json::Number;
use witwire_sdk::prelude::*;

#[derive(Deserialize, JsonSchema)]
pub struct Service {
    #[serde(flatten)]
    common: Common,
    /// Has the reply streamed.
    #[schemars(extend("default" = false))]
    stream: Option<bool>,
    /// The endpoint is an Azure OpenAI resource. The key goes in `api-key`, and `model` names the
    /// deployment.
    #[serde(default)]
    pub azure: bool,
    /// With `azure`, a dated API version such as "2024-10-21". Without it, the v1 API is used.
    api_version: Option<String>,
}

impl Service {
    /// Checks the settings. `conversation` points to the body's field that holds it.
    pub fn profile(
        &self,
        dialect: Dialect,
        conversation: &str,
        capabilities: Capabilities,
        ceiling: Capabilities,
    ) -> Result<TargetProfile> {
        self.common.check(&[conversation])?;
        if let Some(version) = &self.api_version {
            if !self.azure {
                let message = "`api_version` is for Azure OpenAI; set `azure = true` or remove it";
                return Err(Failure::config(message));
            }
            check_name("api_version", version)?;
            check_name("model", self.common.required_model()?)?;
        }
        let profile = TargetProfile::new(capabilities)
            .with_model(self.common.model(), ceiling)
            .with_wire(Wire::dialect(dialect));
        Ok(if self.azure { profile.with_key_header("api-key") } else { profile })
    }

    pub fn streams(&self) -> bool {
        self.stream == Some(true)
    }

    pub fn body(&self, request: &Request) -> Body {
        let mut body = Body::new(&self.common, request);
        body.set("model", self.common.model())
            .set("temperature", self.common.temperature.clone())
            .set("top_p", self.common.top_p.clone())
            .set("stream", self.stream);
        body
    }

    pub fn url(&self, request: &Request, route: &str) -> Result<String> {
        if !self.azure {
            return request.url(route);
        }
        let endpoint = Endpoint::of(request)?;
        let version = self.api_version.as_deref();
        let is_resource = endpoint.path.is_empty() || endpoint.path.ends_with("/openai");
        let route = match version {
            _ if !is_resource => route.to_owned(),
            None => format!("/openai/v1{route}"),
            Some(_) if route == "/responses" => format!("/openai{route}"),
            Some(_) => format!("/openai/deployments/{}{route}", self.common.required_model()?),
        };
        Ok(endpoint.url(&endpoint.completed(&route), version.map(|it| ("api-version", it))))
    }
}

// The settings that Chat Completions and Completions share.
#[derive(Deserialize, JsonSchema)]
pub struct Sampling {
    /// Discourages tokens by how often they have appeared, from -2 to 2.
    frequency_penalty: Option<Number>,
    /// Discourages tokens that have appeared at all, from -2 to 2.
    presence_penalty: Option<Number>,
    /// Asks the service to sample repeatably.
    seed: Option<i64>,
    /// Texts at which the reply ends.
    stop: Option<Vec<String>>,
    /// How many replies to ask for. Only 1 is accepted, as an attempt has one reply.
    n: Option<u32>,
}

impl Sampling {
    pub fn check(&self) -> Result<()> {
        check_range("frequency_penalty", &self.frequency_penalty, -2.0, 2.0)?;
        check_range("presence_penalty", &self.presence_penalty, -2.0, 2.0)?;
        match self.n {
            None | Some(1) => Ok(()),
            Some(_) => Err(Failure::config(
                "`n` must be 1, as an attempt has one reply; repeat the prompt to get more",
            )),
        }
    }

    pub fn fill(&self, body: &mut Body, stream: bool) {
        body.set("frequency_penalty", self.frequency_penalty.clone())
            .set("presence_penalty", self.presence_penalty.clone())
            .set("seed", self.seed)
            .set("stop", self.stop.clone());
        if stream {
            body.suggest("stream_options", json!({"include_usage": true}));
        }
    }
}
