//! Finds AWS keys: from a command, the environment, a profile or, if allowed, the instance.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, bail, ensure};
use aws_credential_types::Credentials;
use configparser::ini::Ini;
use reqwest::{Method, Response};
use serde_json::Value;
use url::Url;
use witwire_core::{Environment, Failure, Secrets, config};

use super::ask::Question;
use super::{Asker, Command, Granted, Pass, Signer, denied, is_token};
use crate::grant;

/// A profile with one of these gets its keys from a service, which the AWS CLI knows how to ask.
const INDIRECT: [&str; 4] = ["role_arn", "sso_session", "sso_start_url", "login_session"];
const METADATA: &str = "the metadata service";

pub struct Aws {
    settings: config::Aws,
    command: Option<Command>,
    environment: Environment,
    signer: Signer,
}

enum Origin {
    Keys(Credentials),
    Command(Command),
    Instance(Url),
}

type Profile = HashMap<String, String>;

impl Aws {
    pub fn new(
        settings: &config::Aws,
        endpoint: Option<&str>,
        command: Option<Command>,
        environment: &Environment,
    ) -> Result<Self> {
        let service = settings.service.clone().unwrap_or("bedrock".into());
        let signer = Signer { service, region: String::new() };
        let mut aws =
            Self { settings: settings.clone(), command, environment: environment.clone(), signer };
        let region = settings.region.clone().or_else(|| region_in(endpoint?));
        aws.signer.region = match (region, environment.secrets) {
            (Some(region), _) => region,
            (None, Secrets::Placeholders) => "unknown".into(),
            (None, Secrets::Required) => aws.usual_region().context("`auth.aws`")?,
        };
        if environment.secrets == Secrets::Required {
            aws.origin().context("`auth.aws`")?;
        }
        Ok(aws)
    }

    fn usual_region(&self) -> Result<String> {
        let variables = ["AWS_REGION", "AWS_DEFAULT_REGION"];
        match variables.iter().find_map(|name| self.environment.variable(name)) {
            Some(region) => Ok(region),
            None => (self.profile()?.1.remove("region"))
                .context("the endpoint names no region; set `auth.aws.region` or AWS_REGION"),
        }
    }

    /// Looked for at each renewal, since other tools rewrite the files.
    fn origin(&self) -> Result<Origin> {
        if let Some(command) = &self.command {
            return Ok(Origin::Command(command.clone()));
        }
        let from_variables = keys(|name| self.environment.variable(&name.to_uppercase()));
        if let Some(keys) = from_variables.filter(|_| self.settings.profile.is_none()) {
            return Ok(Origin::Keys(keys));
        }
        let (name, profile) = self.profile()?;
        if INDIRECT.iter().any(|key| profile.contains_key(*key)) {
            let export = ["aws", "configure", "export-credentials", "--profile", &name];
            return self.run(&export.map(String::from));
        }
        if let Some(keys) = keys(|key| profile.get(key).cloned()) {
            return Ok(Origin::Keys(keys));
        }
        if let Some(line) = profile.get("credential_process") {
            let line = if cfg!(windows) { line.replace('\\', "/") } else { line.clone() };
            let words = shlex::split(&line).filter(|words| !words.is_empty());
            return self.run(&words.with_context(|| {
                format!(
                    "the `credential_process` of the profile {name} is no command; check its quotes"
                )
            })?);
        }
        ensure!(name == "default", "the AWS profile {name} is missing or has no keys");
        if !self.settings.instance_metadata {
            bail!(
                "there are no AWS keys; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, name a `profile`, or on EC2 add `instance_metadata = true`"
            );
        }
        let address = self.environment.variable("AWS_EC2_METADATA_SERVICE_ENDPOINT");
        let address = grant::parse(address.as_deref().unwrap_or("http://169.254.169.254"));
        address.context("AWS_EC2_METADATA_SERVICE_ENDPOINT").map(Origin::Instance)
    }

    fn run(&self, words: &[String]) -> Result<Origin> {
        let mut command = Command::new(words, &self.environment.folder)?;
        if !self.settings.instance_metadata {
            command.variables.push(("AWS_EC2_METADATA_DISABLED", "true"));
        }
        Ok(Origin::Command(command))
    }

    /// The chosen profile's name and keys. Those of the credentials file win.
    fn profile(&self) -> Result<(String, Profile)> {
        let environment = &self.environment;
        let name = self.settings.profile.clone().or_else(|| environment.variable("AWS_PROFILE"));
        let (name, mut profile) = (name.unwrap_or("default".into()), Profile::new());
        for (variable, file) in
            [("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")]
        {
            let usual = environment.home.as_ref().map(|home| home.join(".aws").join(file));
            let path = environment.variable(variable).map(PathBuf::from).or(usual);
            if let Some(path) = path.filter(|path| path.is_file()) {
                profile.extend(section(&path, &name).with_context(|| path.display().to_string())?);
            }
        }
        Ok((name, profile))
    }

    pub fn placeholder(&self) -> Pass {
        self.pass(Credentials::new("", "", None, None, "witwire"))
    }

    fn pass(&self, keys: Credentials) -> Pass {
        Pass { aws: Some((self.signer.clone(), keys)), ..Pass::default() }
    }

    pub async fn fetch(&self, asker: &Asker<'_>) -> Result<Granted, Failure> {
        let shape = "JSON with AccessKeyId and SecretAccessKey";
        let keys = match self.origin().map_err(|error| denied(format!("{error:#}")))? {
            Origin::Keys(keys) => keys,
            Origin::Command(command) => {
                let printed = serde_json::from_str(&command.output().await?).unwrap_or_default();
                keys_in(&printed)
                    .ok_or_else(|| command.failure(&format!("it must print {shape}")))?
            }
            Origin::Instance(url) => keys_in(&of_instance(url, asker).await?)
                .ok_or_else(|| denied(format!("{METADATA} gave no {shape}")))?,
        };
        let secrets = [keys.access_key_id(), keys.secret_access_key()];
        secrets.into_iter().chain(keys.session_token()).for_each(|it| asker.keeper.conceal(it));
        let lifetime =
            keys.expiry().map(|at| at.duration_since(SystemTime::now()).unwrap_or_default());
        Ok((self.pass(keys), lifetime))
    }
}

pub fn has_expired(response: &Response) -> bool {
    let kind = response.headers().get("x-amzn-errortype");
    kind.is_some_and(|kind| kind.as_bytes().starts_with(b"ExpiredToken"))
}

/// As in `bedrock-runtime.us-east-1.amazonaws.com`, with a `vpce` label or without.
fn region_in(endpoint: &str) -> Option<String> {
    let url = Url::parse(endpoint).ok()?;
    let domains = [".amazonaws.com", ".amazonaws.com.cn", ".api.aws", ".on.aws"];
    let own = domains.iter().find_map(|domain| url.host_str()?.strip_suffix(domain))?;
    let is_region = |label: &&str| {
        label.matches('-').count() >= 2 && label.ends_with(|last: char| last.is_ascii_digit())
    };
    own.rsplit('.').find(is_region).map(str::to_owned)
}

fn section(path: &Path, name: &str) -> Result<Profile> {
    let mut file = Ini::new_cs();
    file.set_inline_comment_symbols(Some(&[]));
    // The parser's message would quote a line, which may hold a key.
    let text = std::fs::read_to_string(path)?.trim_start_matches('\u{feff}').to_owned();
    let sections = file.read(text).map_err(|_| anyhow!("it is not an INI file"))?;
    let is_it = |title: &str| title.strip_prefix("profile ").unwrap_or(title).trim() == name;
    let entries = sections.into_iter().filter(|(title, _)| is_it(title)).flat_map(|(_, it)| it);
    Ok(entries.filter_map(|(key, value)| Some((key.to_lowercase(), value?))).collect())
}

/// From where they have the names that a profile gives them.
fn keys(find: impl Fn(&str) -> Option<String>) -> Option<Credentials> {
    let find = |name| find(name).filter(|value| is_token(value));
    let (id, secret) = (find("aws_access_key_id")?, find("aws_secret_access_key")?);
    Some(Credentials::new(id, secret, find("aws_session_token"), None, "witwire"))
}

/// From what a `credential_process` prints, or the metadata service gives.
fn keys_in(document: &Value) -> Option<Credentials> {
    let text = |key: &str| document[key].as_str().filter(|it| is_token(it)).map(str::to_owned);
    let expiry = text("Expiration").and_then(|time| humantime::parse_rfc3339(&time).ok());
    let token = text("SessionToken").or(text("Token"));
    Some(Credentials::new(text("AccessKeyId")?, text("SecretAccessKey")?, token, expiry, "witwire"))
}

/// Asks version 2 of EC2's metadata service for the keys of the instance's role.
async fn of_instance(base: Url, asker: &Asker<'_>) -> Result<Value, Failure> {
    let question = |method, path: &str| {
        let mut url = base.clone();
        url.set_path(&format!("/latest/{path}"));
        Question::new(METADATA, method, url)
    };
    let open = question(Method::PUT, "api/token")
        .header("x-aws-ec2-metadata-token-ttl-seconds", "60")
        .header("content-length", "0");
    let token = asker.ask(&open).await?.text;
    asker.keeper.conceal(&token);
    let of_role = |role: &str| Question {
        secret_headers: vec![("x-aws-ec2-metadata-token".into(), token.clone())],
        ..question(Method::GET, &format!("meta-data/iam/security-credentials/{role}"))
    };
    let roles = asker.ask(&of_role("")).await?.text;
    Ok(asker.ask(&of_role(roles.lines().next().unwrap_or_default())).await?.json)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_aws_host_names_a_region() {
        for (host, region) in [
            ("bedrock-runtime.eu-west-3.amazonaws.com", Some("eu-west-3")),
            ("bedrock-runtime-fips.us-gov-west-1.amazonaws.com", Some("us-gov-west-1")),
            ("vpce-0a1-b2.bedrock-runtime.us-east-2.vpce.amazonaws.com", Some("us-east-2")),
            ("bedrock-runtime.ap-south-1.api.aws", Some("ap-south-1")),
            ("models.us-east-1.example", None),
        ] {
            assert_eq!(region_in(&format!("https://{host}")).as_deref(), region, "{host}");
        }
    }

    #[test]
    fn an_expiry_is_read_as_the_cli_and_the_instance_write_it() {
        for time in ["2030-01-01T00:00:00Z", "2030-01-01T00:00:00+00:00"] {
            let printed =
                serde_json::json!({"AccessKeyId": "a", "SecretAccessKey": "b", "Expiration": time});
            let expiry = keys_in(&printed).unwrap().expiry().unwrap();
            assert_eq!(
                expiry.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_secs(),
                1893456000
            );
        }
    }
}
