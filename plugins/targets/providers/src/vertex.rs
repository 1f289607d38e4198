//! Where a model is on Vertex AI.

use chat_api::url::{Endpoint, check_name};
use witwire_sdk::prelude::*;

#[derive(Deserialize, JsonSchema)]
pub struct Vertex {
    /// With `location`: the endpoint is Vertex AI, and this is the Google Cloud project.
    project: Option<String>,
    /// On Vertex AI, the model's region, such as "us-east5" or "global".
    location: Option<String>,
}

impl Vertex {
    /// Checks the settings, and says whether they name a project.
    pub fn is_used(&self) -> Result<bool> {
        match (&self.project, &self.location) {
            (None, None) => Ok(false),
            (Some(project), Some(location)) => {
                check_name("project", project).and(check_name("location", location)).map(|()| true)
            }
            _ => {
                Err(Failure::config("Vertex AI needs both `project` and `location`; add the other"))
            }
        }
    }

    /// The path under which a publisher's models are, if this is Vertex AI.
    pub fn base(&self, endpoint: &Endpoint, publisher: &str) -> Option<String> {
        let (project, location) = self.project.as_ref().zip(self.location.as_ref())?;
        let version = if endpoint.path.is_empty() { "/v1" } else { endpoint.path };
        Some(format!("{version}/projects/{project}/locations/{location}/publishers/{publisher}"))
    }
}
