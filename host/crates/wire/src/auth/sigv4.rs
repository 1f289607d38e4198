//! AWS Signature Version 4.

use std::time::SystemTime;

use anyhow::Result;
use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use reqwest::Method;
use reqwest::header::HeaderMap;
use url::Url;

#[derive(Clone)]
pub struct Signer {
    pub region: String,
    pub service: String,
}

impl Signer {
    /// The headers that a request lacks to be signed.
    pub fn headers(
        &self,
        keys: &Credentials,
        (method, url, headers, body): (&Method, &Url, &HeaderMap, &[u8]),
    ) -> Result<Vec<(String, String)>> {
        let identity = keys.clone().into();
        let parameters = SigningParams::builder()
            .identity(&identity)
            .region(&self.region)
            .name(&self.service)
            .time(SystemTime::now())
            .settings(SigningSettings::default())
            .build()?;
        let headers =
            headers.iter().filter_map(|(name, it)| Some((name.as_str(), it.to_str().ok()?)));
        let request = SignableRequest::new(
            method.as_str(),
            url.as_str(),
            headers,
            SignableBody::Bytes(body),
        )?;
        let (instructions, _) = sign(request, &parameters.into())?.into_parts();
        Ok(instructions.headers().map(|(name, value)| (name.into(), value.into())).collect())
    }
}
