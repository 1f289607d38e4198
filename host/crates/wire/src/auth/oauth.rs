//! OAuth 2 client credentials (RFC 6749, section 4.4).

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use url::Url;
use url::form_urlencoded::byte_serialize;
use witwire_core::config::{Auth, ClientAuth};
use witwire_core::{Environment, Failure};

use super::ask::Question;
use super::{Asker, Granted};
use crate::grant;
use crate::secrets::Scrubber;

pub struct Client {
    pub url: Url,
    id: String,
    secret: String,
    is_basic: bool,
    fields: Vec<(&'static str, String)>,
}

impl Client {
    pub fn new(
        url: &str,
        auth: &Auth,
        environment: &Environment,
        scrubber: &mut Scrubber,
    ) -> Result<Self> {
        let id = match (&auth.client_id, &auth.client_id_env) {
            (Some(id), None) => id.clone(),
            (None, Some(variable)) => environment.secret("auth.client_id_env", variable)?,
            _ => bail!("`auth.token_url` needs one of `client_id` and `client_id_env`"),
        };
        let variable = auth
            .client_secret_env
            .as_deref()
            .context("`auth.token_url` needs `client_secret_env`")?;
        let optional = [("scope", &auth.scope), ("audience", &auth.audience)].into_iter();
        let client = Self {
            url: grant::parse(url).context("`auth.token_url`")?,
            id,
            secret: environment.secret("auth.client_secret_env", variable)?,
            is_basic: auth.client_auth == Some(ClientAuth::Basic),
            fields: optional.filter_map(|(name, value)| Some((name, value.clone()?))).collect(),
        };
        scrubber.add_named("client_secret", &client.secret);
        scrubber.add(&client.basic_credential());
        scrubber.add_query(&client.url);
        Ok(client)
    }

    fn basic_credential(&self) -> String {
        let encode = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
        BASE64_STANDARD.encode(format!("{}:{}", encode(&self.id), encode(&self.secret)))
    }

    pub async fn request(&self, asker: &Asker<'_>) -> Result<Granted, Failure> {
        let mut plain = vec![("grant_type", "client_credentials")];
        plain.extend(self.fields.iter().map(|(name, value)| (*name, value.as_str())));
        let question = if self.is_basic {
            let basic = ("authorization".into(), format!("Basic {}", self.basic_credential()));
            Question {
                secret_headers: vec![basic],
                ..Question::form(self.url.clone(), &plain, &[])
            }
        } else {
            plain.push(("client_id", &self.id));
            Question::form(self.url.clone(), &plain, &[("client_secret", &self.secret)])
        };
        asker.ask(&question).await?.access_token()
    }
}
