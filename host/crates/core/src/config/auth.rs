//! How a target's requests are authorised.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Span;
use crate::named_enum;

named_enum! {
    #[derive(Copy)]
    ClientAuth, "way to send the client's secret" {
        Body = "body",
        Basic = "basic",
    }
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Auth {
    pub header: Option<String>,
    pub prefix: Option<String>,
    pub query: Option<String>,
    pub token_url: Option<String>,
    pub client_id: Option<String>,
    pub client_id_env: Option<String>,
    pub client_secret_env: Option<String>,
    pub client_auth: Option<ClientAuth>,
    pub scope: Option<String>,
    pub audience: Option<String>,
    pub command: Option<Vec<String>>,
    pub ttl: Option<Span>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub aws: Option<Aws>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub google: Option<Google>,
}

/// Has requests signed with AWS Signature Version 4.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, expecting = "a table, which may be empty: auth.aws = {}")]
pub struct Aws {
    pub region: Option<String>,
    pub service: Option<String>,
    pub profile: Option<String>,
    pub instance_metadata: bool,
}

/// Has tokens fetched with Google's application default credentials.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, expecting = "a table, which may be empty: auth.google = {}")]
pub struct Google {
    pub instance_metadata: bool,
}

/// An app's own login, which the host performs.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Login {
    pub url: String,
    pub method: Option<String>,
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    pub body: Option<String>,
    /// Fetched first, for its cookies and for `from_page`.
    pub page: Option<String>,
    /// What fills `{SECRET.name}` slots beside `secrets_env`.
    #[serde(default)]
    pub from_page: BTreeMap<String, Finder>,
    pub token: Option<Finder>,
    pub expires_in: Option<Finder>,
    /// Headers for every later request.
    #[serde(default)]
    pub send_back: BTreeMap<String, Finder>,
    /// Those beside 401 that mean that the login has ended.
    #[serde(default)]
    pub expired_status: Vec<u16>,
    pub shared: Option<bool>,
}

/// Where a value is in a response.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected a path such as \"data.token\", or a table with one of `header`, `cookie` and `regex`"
)]
pub enum Finder {
    Path(String),
    Header { header: String },
    Cookie { cookie: String },
    Regex { regex: String },
}
