//! `plugin push`, `add`, `update`, `remove` and `sync`.

use std::io::{BufRead, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use serde_json::json;
use witwire_host::plugins::Replacement;
use witwire_host::prompts::read_text;
use witwire_host::run::replay::AT_ONCE;
use witwire_host::{Environment, Host, Kind, Secrets, read_config};
use witwire_shipping::{
    Addition, Connection, PrivateKey, Project, PublicKey, Publication, Published, publish,
};

use super::global::DEFAULT_CONFIG;
use super::terminal::{self, Sheet, inline, tell};
use super::{Global, replay, review};

#[derive(Args)]
pub struct Push {
    /// The .wasm file
    file: PathBuf,
    /// REGISTRY/REPOSITORY:TAG
    #[arg(value_name = "REF")]
    reference: String,
    /// Sign it with this private key of cosign's: a file, or env://VARIABLE
    #[arg(long, value_name = "KEY")]
    sign: Option<String>,
    /// Its licence, as an SPDX expression [default: what its build noted]
    #[arg(long, alias = "licence", value_name = "SPDX")]
    license: Option<String>,
    /// The URL of its source code [default: what its build noted]
    #[arg(long, value_name = "URL")]
    source: Option<String>,
}

#[derive(Args)]
pub struct Add {
    /// REGISTRY/REPOSITORY:TAG, an https:// URL or a .wasm file, with #NAME if it holds several
    source: String,
    /// Its name here [default: its own]
    #[arg(long = "as", value_name = "NAME")]
    name: Option<String>,
    /// Take this and every later version only if this key signed it: a file, or env://VARIABLE
    #[arg(long, value_name = "PUBLIC")]
    key: Option<String>,
    /// Take it only if the component has this digest
    #[arg(long, value_name = "HEX")]
    sha256: Option<String>,
    /// Also write a target of that name, with this endpoint
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
    /// The variable that holds that target's key
    #[arg(long, value_name = "VARIABLE", requires = "endpoint")]
    api_key_env: Option<String>,
    #[command(flatten)]
    consent: Consent,
}

#[derive(Args)]
pub struct Update {
    /// [default: all that were added]
    name: Option<String>,
    /// Accept it only if it behaves as the old one did in this run, or in this export of one
    #[arg(long, value_name = "RUN")]
    replay: Option<String>,
    #[command(flatten)]
    consent: Consent,
}

#[derive(Args)]
struct Consent {
    /// Accept it without asking, unless its wire has become wider
    #[arg(short, long)]
    yes: bool,
    /// Accept it without asking, even if it may send more than the version before
    #[arg(long)]
    allow_wider_wire: bool,
}

/// The config's path, and a host that has it. These commands mend what others would warn of.
async fn open(global: &Global) -> Result<(Host, PathBuf)> {
    let path = global.config.clone().unwrap_or(DEFAULT_CONFIG.into());
    let config = path.exists().then(|| read_config(&path)).transpose()?;
    let is_shown = |text: &str| !text.starts_with("warning: the added plugin");
    let environment = Environment {
        concurrency: AT_ONCE,
        secrets: Secrets::Placeholders,
        notify: std::sync::Arc::new(move |text| {
            if is_shown(text) {
                tell(text)
            }
        }),
        ..global.environment()
    };
    Ok((Host::new(config.unwrap_or_default(), environment).await?, path))
}

fn key<T>(place: &str, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    // What has no room in a path may be the key itself, so it is not repeated.
    ensure!(
        !place.contains('\n'),
        "give the key's file, or env://VARIABLE, and not the key itself"
    );
    let text = match place.strip_prefix("env://") {
        Some(name) => {
            std::env::var(name).with_context(|| format!("cannot read the key in {name}"))?
        }
        None => read_text(Path::new(place))?,
    };
    parse(&text).with_context(|| format!("cannot use the key {place}"))
}

fn password() -> Result<String> {
    match std::env::var("COSIGN_PASSWORD") {
        Err(_) if std::io::stdin().is_terminal() => {
            tell("The key's password:");
            Ok(console::Term::stderr().read_secure_line()?)
        }
        given => Ok(given.unwrap_or_default()),
    }
}

pub async fn push(global: &Global, args: Push) -> Result<()> {
    let Push { file, reference, sign, license, source } = args;
    let key = sign.map(|it| key(&it, |text| PrivateKey::from_pem(text, password))).transpose()?;
    let publication = Publication { file: &file, reference: &reference, key, license, source };
    let published = publish(&open(global).await?.0, publication).await?;
    global.print(&published, |Published { reference, name, version, sha256, manifest, signer }| {
        let mut sheet = Sheet::default();
        sheet.heading(&format!("Pushed {name} {version} to {reference}"));
        sheet.row("sha256", sha256);
        sheet.row("manifest", manifest);
        sheet.row("signed by", signer.as_deref().unwrap_or("nobody; --sign KEY signs it"));
        sheet.text()
    })
}

pub async fn add(global: &Global, args: Add) -> Result<()> {
    let Add { source, name, key: public, sha256, endpoint, api_key_env, consent } = args;
    let public = public.map(|place| key(&place, PublicKey::from_pem)).transpose()?;
    let (host, path) = open(global).await?;
    let (project, connection) = (Project::open(&host, path)?, Connection { endpoint, api_key_env });
    let addition =
        project.addition(&source, name.as_deref(), public, sha256.as_deref(), connection);
    let additions = [addition.await?];
    show(global, &review::text(&additions[0]))?;
    consent.ask(&additions[0])?;
    project.accept(&additions)?;
    global.print(&review::json(&additions[0]), |_| {
        inline(&format!("Added. {}", next_step(&additions[0], &host)))
    })
}

fn next_step(Addition { name, info, connection, .. }: &Addition, host: &Host) -> String {
    let has_endpoint = connection.endpoint.is_some() || host.config.targets.contains_key(name);
    match info.kind {
        Kind::Target if info.connects && !has_endpoint => format!(
            "Use it as plugin = \"{name}\" in a target's table, or try: witwire send {name}:endpoint=URL \"Hello.\""
        ),
        Kind::Target => format!("Try: witwire send {name} \"Hello.\""),
        Kind::Converter => format!("Try: witwire convert -c {name} \"Hello.\""),
        Kind::Normalizer => format!("Use it as normalizers = [\"{name}\"] in a target's table."),
        Kind::Scorer => format!("Try: witwire send echo \"Hello.\" --scorer {name}"),
    }
}

pub async fn update(global: &Global, Update { name, replay: run, consent }: Update) -> Result<()> {
    let (host, path) = open(global).await?;
    let (project, mut additions) = (Project::open(&host, path)?, Vec::new());
    let recording = run.map(|run| replay::recording(global, &run)).transpose()?;
    for name in project.names(name.as_deref())? {
        let addition =
            project.update(&name).await.with_context(|| format!("`{name}` was not updated"))?;
        addition.iter().try_for_each(|addition| show(global, &review::text(addition)))?;
        additions.extend(addition);
    }
    let mut report = json!({"updated": [], "replay": null});
    if let Some(recording) = recording.filter(|_| !additions.is_empty()) {
        let new = additions
            .iter()
            .map(|it| Replacement::new(&it.name, vec![it.candidate.listing.clone()]));
        let replayed = recording.replay(&host, new.collect(), global.config.is_some()).await?;
        show(global, &replay::text(&replayed))?;
        report["replay"] = json!(replayed);
        if let Err(differs) = replay::verdict(&replayed) {
            global.json.then(|| terminal::print(&report.to_string())).transpose()?;
            return Err(differs.context("nothing was updated; without --replay it can be accepted"));
        }
    }
    additions.iter().try_for_each(|addition| consent.ask(addition))?;
    if !additions.is_empty() {
        project.accept(&additions)?;
    }
    report["updated"] = additions.iter().map(review::json).collect();
    global.print(&report, |_| {
        if additions.is_empty() { "Nothing to update." } else { "Updated." }.into()
    })
}

pub async fn remove(global: &Global, name: &str) -> Result<()> {
    let (host, path) = open(global).await?;
    let project = Project::open(&host, path)?;
    project.remove(name)?;
    let users = project.users(name);
    if !users.is_empty() {
        tell(&format!("warning: the config still uses it in {}", users.join(", ")));
    }
    global.print(&json!({"removed": name, "still_used_by": users}), |_| {
        inline(&format!("Removed {name}."))
    })
}

pub async fn sync(global: &Global) -> Result<()> {
    let (host, path) = open(global).await?;
    ensure!(
        path.exists(),
        "there is no {}; run this where the config is, or give --config",
        path.display()
    );
    let project = Project::open(&host, path)?;
    let synced = project.sync().await?;
    let each = synced.iter().map(|(name, locked, is_fetched)| {
        json!({"name": name, "version": locked.version, "sha256": locked.sha256, "fetched": is_fetched})
    });
    global.print(&Vec::from_iter(each), |_| {
        let fetched = synced.iter().filter(|(.., is_fetched)| *is_fetched).count();
        format!("The cache has all that the lock names: {fetched} of {} fetched now.", synced.len())
    })
}

/// What the user decides on. It goes to stderr if stdout is for JSON, or not where the question is seen.
fn show(global: &Global, text: &str) -> Result<()> {
    if global.json || (std::io::stdin().is_terminal() && !std::io::stdout().is_terminal()) {
        tell(&console::strip_ansi_codes(text));
        return Ok(());
    }
    terminal::print(&format!("{text}\n"))
}

impl Consent {
    fn ask(&self, Addition { name, changes, .. }: &Addition) -> Result<()> {
        let wider = changes.as_ref().and_then(|changes| changes.wire.added.first());
        if self.allow_wider_wire || (self.yes && wider.is_none()) {
            return Ok(());
        }
        match wider {
            _ if std::io::stdin().is_terminal() && !self.yes => {}
            Some(line) => bail!(
                "nothing was changed, as `{name}` has a wider wire ({line}), to which --yes does not agree; review it, and pass --allow-wider-wire"
            ),
            None => bail!(
                "nothing was changed, as there is no terminal to ask on; review `{name}`, and pass --yes"
            ),
        }
        tell(&match wider {
            Some(_) => format!("Let `{name}` send more than before? [y/N]"),
            None => format!("Accept `{name}`? [y/N]"),
        });
        let answer = std::io::stdin().lock().lines().next().transpose()?.unwrap_or_default();
        ensure!(matches!(&*answer.trim().to_lowercase(), "y" | "yes"), "nothing was changed");
        Ok(())
    }
}
