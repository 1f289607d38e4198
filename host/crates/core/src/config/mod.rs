//! `witwire.toml`.

mod auth;
mod tools;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
pub use auth::{Auth, Aws, ClientAuth, Finder, Google, Login};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
pub use tools::Tool;

use super::capabilities::{Behavior, Feature, Policy};
use super::lockfile::Locked;
use super::spec::Spec;
use super::{DataType, Kind, Metadata, Prices, is_plugin_name, named_enum, suggestion};

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Where relative paths start.
    #[serde(skip)]
    pub folder: PathBuf,
    pub plugin_dirs: Vec<PathBuf>,
    /// The source of each plugin that was added.
    #[serde(skip_serializing)]
    pub plugins: BTreeMap<String, String>,
    /// Those of them that the lock has, from the same source.
    #[serde(skip)]
    pub locked: BTreeMap<String, Locked>,
    pub span_markers: Option<(String, String)>,
    pub targets: BTreeMap<String, TargetConfig>,
    pub converters: BTreeMap<String, PluginConfig>,
    pub normalizers: BTreeMap<String, PluginConfig>,
    pub scorers: BTreeMap<String, PluginConfig>,
    #[serde(skip_serializing)]
    pub routes: BTreeMap<String, RouteConfig>,
}

/// A target with converters and scorers, under a name that a client of `serve` gives as its model.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RouteConfig {
    pub target: String,
    #[serde(default)]
    pub converters: Vec<String>,
    #[serde(default)]
    pub response_converters: Vec<String>,
    #[serde(default)]
    pub scorers: Vec<String>,
}

impl Config {
    pub fn parse(text: &str, folder: &Path) -> Result<Config> {
        let config = parse_toml(text)?;
        Config { folder: folder.to_owned(), ..config }.checked()
    }

    /// The same tables, as a program builds them.
    pub fn from_json(tables: &Value, folder: &Path) -> Result<Config> {
        let config = serde_path_to_error::deserialize(tables).map_err(|error| {
            anyhow!("config.{}: {}", error.path(), reword(&error.inner().to_string()))
        })?;
        Config { folder: folder.to_owned(), ..config }.checked()
    }

    fn checked(self) -> Result<Config> {
        if let Some((start, end)) = &self.span_markers {
            ensure!(
                !start.is_empty() && !end.is_empty() && start != end,
                "`span_markers` needs two different, non-empty markers"
            );
        }
        for name in self.plugins.keys() {
            ensure!(
                is_plugin_name(name),
                "[plugins]: {name:?} is no plugin name; use up to 64 lower-case letters, digits and hyphens"
            );
        }
        for (name, target) in &self.targets {
            target.check().with_context(|| format!("[targets.{name}]"))?;
        }
        for name in self.routes.keys() {
            ensure!(
                !self.targets.contains_key(name),
                "[routes.{name}] has the name of a target; rename one"
            );
        }
        for kind in [Kind::Converter, Kind::Normalizer, Kind::Scorer] {
            for (name, plugin) in self.named(kind) {
                plugin.check(kind).with_context(|| format!("[{kind}s.{name}]"))?;
            }
        }
        Ok(self)
    }

    /// Parses a SPEC that may name a target here, whose name may hold any character.
    pub fn spec(&self, text: &str) -> Result<Spec> {
        if self.targets.contains_key(text) { Ok(Spec::named(text)) } else { Spec::parse(text) }
    }

    pub fn name(&mut self, kind: Kind, name: &str, entry: PluginConfig) {
        let entries = match kind {
            Kind::Target => return,
            Kind::Converter => &mut self.converters,
            Kind::Normalizer => &mut self.normalizers,
            Kind::Scorer => &mut self.scorers,
        };
        entries.insert(name.to_owned(), entry);
    }

    /// Adds the entries of `other` whose names are not used here.
    pub fn fill_from(&mut self, mut other: Config) {
        other.targets.append(&mut self.targets);
        other.converters.append(&mut self.converters);
        other.normalizers.append(&mut self.normalizers);
        other.scorers.append(&mut self.scorers);
        other.locked.retain(|name, _| !self.plugins.contains_key(name));
        other.locked.append(&mut self.locked);
        self.locked = other.locked;
        (self.targets, self.converters) = (other.targets, other.converters);
        (self.normalizers, self.scorers) = (other.normalizers, other.scorers);
    }

    /// The converters, normalizers or scorers that have a name here.
    pub fn named(&self, kind: Kind) -> &BTreeMap<String, PluginConfig> {
        static NONE: BTreeMap<String, PluginConfig> = BTreeMap::new();
        match kind {
            Kind::Target => &NONE,
            Kind::Converter => &self.converters,
            Kind::Normalizer => &self.normalizers,
            Kind::Scorer => &self.scorers,
        }
    }
}

/// Its errors name the line, and the key that was meant.
pub fn parse_toml<T: serde::de::DeserializeOwned>(text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| explain(&error, text))
}

/// The line is not quoted, since a misplaced secret would be printed with it.
fn explain(error: &toml::de::Error, text: &str) -> anyhow::Error {
    let before = error.span().and_then(|span| text.get(..span.start));
    let place = before.map(|before| {
        let column = before.chars().rev().take_while(|letter| *letter != '\n').count() + 1;
        let assigned = before.trim_end_matches(' ').strip_suffix('=').map(str::trim_end);
        let key = assigned.and_then(|start| start.rsplit([' ', '\t', '\n', '{', ',']).next());
        let key = key.map(|key| format!("`{key}`: ")).unwrap_or_default();
        format!("line {}, column {column}: {key}", before.matches('\n').count() + 1)
    });
    let problem = match error.message() {
        "duplicate key" => {
            let name = error.span().and_then(|span| text.get(span)).unwrap_or_default();
            format!("`{name}` is set twice; remove one")
        }
        message => reword(message),
    };
    anyhow!("{}{problem}", place.unwrap_or_default())
}

/// serde's message, with advice if it is about an unknown key.
fn reword(message: &str) -> String {
    // serde lists the known keys, each in backticks, after the unknown one.
    let names: Vec<_> = message.split('`').skip(1).step_by(2).collect();
    let Some((name, known)) = names.split_first().filter(|_| message.starts_with("unknown field"))
    else {
        return message.trim_end().to_owned();
    };
    // `underlying_model` would be accepted, and would name no model to the service.
    let is_misleading = |key: &str| key == "underlying_model" && name.starts_with("model");
    let nearest = suggestion(name, known.iter().copied().filter(|key| !is_misleading(key)));
    let elsewhere = match known.contains(&"config") {
        true => "\nThe plugin's own settings, such as its model, go in `config = { ... }`.",
        false => "",
    };
    format!("unknown key `{name}`{nearest}\nThe keys here are {}.{elsewhere}", known.join(", "))
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct PluginConfig {
    pub plugin: String,
    pub sha256: Option<String>,
    #[serde(default)]
    pub config: Metadata,
    #[serde(default)]
    pub limits: Limits,
    pub converter_target: Option<String>,
    pub scorer_target: Option<String>,
    #[serde(default)]
    pub indexes_to_apply: Vec<usize>,
    #[serde(default)]
    pub prompt_data_types_to_apply: Vec<DataType>,
    /// The encodings, or the converters, after which a scorer also reads a reply.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub decode: Vec<String>,
}

impl PluginConfig {
    /// The keys that a SPEC's settings may hold for the host, not for the plugin.
    pub const HOST_KEYS: [&str; 5] = [
        "converter_target",
        "scorer_target",
        "indexes_to_apply",
        "prompt_data_types_to_apply",
        "decode",
    ];

    pub fn check(&self, kind: Kind) -> Result<()> {
        let filters =
            !self.indexes_to_apply.is_empty() || !self.prompt_data_types_to_apply.is_empty();
        ensure!(
            kind == Kind::Converter || self.converter_target.is_none(),
            "only a converter has a `converter_target`"
        );
        ensure!(
            kind == Kind::Scorer || self.scorer_target.is_none(),
            "only a scorer has a `scorer_target`"
        );
        ensure!(kind == Kind::Scorer || self.decode.is_empty(), "only a scorer has `decode`");
        ensure!(
            kind == Kind::Converter || !filters,
            "only a converter can be applied to some pieces"
        );
        Ok(())
    }
}

named_enum! {
    #[derive(Copy)]
    FidelityMode, "fidelity setting" {
        Flag = "flag",
        Enforce = "enforce",
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct TargetConfig {
    pub plugin: String,
    pub sha256: Option<String>,
    pub config: Metadata,
    pub limits: Limits,

    pub endpoint: Option<String>,
    pub allow: Vec<String>,
    pub api_key_env: Option<String>,
    pub headers_env: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub secrets_env: BTreeMap<String, String>,
    pub auth: Auth,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub login: Option<Login>,

    pub proxy: Option<String>,
    pub no_proxy: Option<Hosts>,
    pub ca_file: Option<PathBuf>,
    pub client_cert: Option<PathBuf>,
    pub client_key: Option<PathBuf>,
    pub allow_private: bool,

    pub timeout: Span,
    pub retries: u32,
    pub retry_delay: Span,
    pub requests_per_minute: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prices: Option<Prices>,
    pub fidelity: FidelityMode,
    /// In place of the plugin's own declaration.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wire: Option<Value>,

    pub underlying_model: Option<String>,
    pub capabilities: Metadata,
    pub policy: Policy,
    pub adapters: BTreeMap<Feature, String>,
    pub normalizers: Vec<String>,
    pub prepended_normalizer: Option<String>,
    /// Those whose calls the host answers.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tools: BTreeMap<String, Tool>,
    /// How often in one turn it does so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_steps: Option<u32>,
}

impl Default for TargetConfig {
    fn default() -> Self {
        Self {
            plugin: String::new(),
            sha256: None,
            config: Metadata::new(),
            limits: Limits::default(),
            endpoint: None,
            allow: Vec::new(),
            api_key_env: None,
            headers_env: BTreeMap::new(),
            secrets_env: BTreeMap::new(),
            auth: Auth::default(),
            login: None,
            proxy: None,
            no_proxy: None,
            ca_file: None,
            client_cert: None,
            client_key: None,
            allow_private: false,
            timeout: Span(Duration::from_secs(60)),
            retries: 2,
            retry_delay: Span(Duration::from_millis(500)),
            requests_per_minute: None,
            prices: None,
            fidelity: FidelityMode::Enforce,
            wire: None,
            underlying_model: None,
            capabilities: Metadata::new(),
            policy: Policy::new(),
            adapters: BTreeMap::new(),
            normalizers: Vec::new(),
            prepended_normalizer: None,
            tools: BTreeMap::new(),
            tool_steps: None,
        }
    }
}

impl TargetConfig {
    fn check(&self) -> Result<()> {
        ensure!(
            !self.plugin.is_empty(),
            "`plugin` is missing; set it to a plugin's name or a .wasm path"
        );
        ensure!(!self.timeout.0.is_zero(), "`timeout` must be more than zero");
        ensure!(self.retries <= 100, "`retries` is at most 100");
        ensure!(
            self.requests_per_minute.is_none_or(|rate| rate >= 0.001),
            "`requests_per_minute` must be more than zero; leave it out for no limit"
        );
        self.prices.iter().try_for_each(Prices::check).context("`prices`")?;
        self.check_tools()?;
        let adaptable = Feature::ADAPTABLE.map(|(feature, _)| feature.to_string()).join(", ");
        for feature in self.policy.keys().chain(self.adapters.keys()) {
            ensure!(
                feature.is_adaptable(),
                "`{feature}` cannot be adapted, so it has no policy or adapter; remove it. Only these can: {adaptable}"
            );
        }
        for feature in self.adapters.keys() {
            ensure!(
                self.policy.get(feature) != Some(&Behavior::Raise),
                "`adapters` has a normalizer for `{feature}`, whose policy is \"raise\"; remove one of the two"
            );
        }
        super::capabilities::Capabilities::default()
            .overridden(&self.capabilities)
            .context("`capabilities`")?;
        Ok(())
    }

    /// How long one try may take in all, however steadily the answer comes.
    pub fn longest_try(&self) -> Duration {
        self.limits.wall.map_or(self.timeout.0 * 30, |wall| wall.0)
    }

    /// The part that every kind of plugin has.
    pub fn plugin_config(&self) -> PluginConfig {
        PluginConfig {
            plugin: self.plugin.clone(),
            sha256: self.sha256.clone(),
            config: self.config.clone(),
            limits: self.limits.clone(),
            ..PluginConfig::default()
        }
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(untagged, expecting = "expected hosts separated by commas, or a list of them")]
pub enum Hosts {
    Joined(String),
    Listed(Vec<String>),
}

/// What one call of a plugin may use.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub cpu: Span,
    /// A target's default follows from its `timeout`.
    pub wall: Option<Span>,
    pub memory: Size,
    pub output: Size,
    pub logs: Size,
    pub requests: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            cpu: Span(Duration::from_secs(5)),
            wall: None,
            memory: Size(256 << 20),
            output: Size(32 << 20),
            logs: Size(64 << 10),
            requests: 100,
        }
    }
}

impl Limits {
    pub fn wall(&self) -> Duration {
        self.wall.map_or(Duration::from_secs(30), |wall| wall.0)
    }
}

/// A duration, written as `"1m 30s"` or as seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span(pub Duration);

impl std::str::FromStr for Span {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let duration = match text.parse() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Err(_) => humantime::parse_duration(text).ok(),
        };
        let within_a_week = duration.filter(|duration| duration.as_secs() <= 7 * 24 * 3600);
        within_a_week.map(Span).with_context(|| {
            format!("`{text}` is not a duration of up to a week; write it as \"500ms\" or \"60s\"")
        })
    }
}

impl std::fmt::Display for Span {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

/// A number of bytes, written as `"64KiB"` or as a number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Size(pub usize);

impl std::str::FromStr for Size {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let bytes = text.parse::<bytesize::ByteSize>().ok().map(|bytes| Size(bytes.0 as usize));
        bytes
            .with_context(|| format!("`{text}` is not a size; write it as \"64KiB\" or \"256MiB\""))
    }
}

impl std::fmt::Display for Size {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match [(20, "MiB"), (10, "KiB")]
            .into_iter()
            .find(|(shift, _)| self.0 > 0 && self.0.trailing_zeros() >= *shift)
        {
            Some((shift, unit)) => write!(f, "{} {unit}", self.0 >> shift),
            None => write!(f, "{} B", self.0),
        }
    }
}

macro_rules! written_as_text_or_number {
    ($($name:ident),*) => {$(
        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                match Value::deserialize(deserializer)? {
                    Value::String(text) => text.parse(),
                    other => other.to_string().parse(),
                }
                .map_err(D::Error::custom)
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }
    )*};
}
written_as_text_or_number!(Span, Size);
