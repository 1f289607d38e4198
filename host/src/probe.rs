//! `target probe`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::json;
use witwire_host::capabilities::{Feature, Modality};
use witwire_host::config::Span;
use witwire_host::probe::{Assets, Discovery, Probes};
use witwire_host::{DataType, Metadata, Secrets, excerpt, probe};

use super::args::pair;
use super::target::modality;
use super::terminal::{inline, table, tell};
use super::{Global, Held};

#[derive(Args)]
pub struct Probe {
    /// A name in the config, a plugin that needs no settings, or a .wasm path
    target: String,
    /// Probe this flag and no others; may be repeated. `input_modalities` means the declared ones
    #[arg(long, value_name = "FLAG", value_delimiter = ',', value_parser = only)]
    only: Vec<Only>,
    /// Probe these data types in one message, such as text,image_path, in place of the declared
    /// modalities; may be repeated
    #[arg(long, value_name = "TYPES", value_parser = modality)]
    modality: Vec<Modality>,
    /// Send this file in place of the bundled sample, as in image_path=cat.png; may be repeated
    #[arg(long, value_name = "TYPE=FILE", value_parser = asset)]
    asset: Vec<(DataType, PathBuf)>,
    /// How long each try may take [default: 30s, or the target's `timeout` if that is shorter]
    #[arg(long, value_name = "DURATION", value_parser = timeout)]
    timeout: Option<Span>,
    /// Write what was found to the target's `capabilities` in the config file
    #[arg(long)]
    apply: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Only {
    Feature(Feature),
    Modalities,
}

fn only(text: &str) -> Result<Only> {
    match text.trim() {
        "input_modalities" => Ok(Only::Modalities),
        flag => flag.parse().map(Only::Feature),
    }
}

fn asset(text: &str) -> Result<(DataType, PathBuf)> {
    let (data_type, path) = pair(text).ok().context("write it as TYPE=FILE")?;
    Ok((data_type.parse()?, path.into()))
}

fn timeout(text: &str) -> Result<Span> {
    let span: Span = text.parse()?;
    ensure!(!span.0.is_zero(), "it must be more than zero");
    Ok(span)
}

impl Probe {
    fn features(&self) -> Vec<Feature> {
        if self.only.is_empty() {
            return probe::FEATURES.into();
        }
        Feature::all().filter(|feature| self.only.contains(&Only::Feature(*feature))).collect()
    }

    fn wants_declared_modalities(&self) -> bool {
        self.modality.is_empty() && (self.only.is_empty() || self.only.contains(&Only::Modalities))
    }
}

pub async fn probe(global: &Global, args: Probe) -> Result<Held> {
    let host = global.host(1, Secrets::Required).await?;
    let target =
        host.adjusted_target(&args.target, &|config| probe::limit(config, args.timeout)).await?;
    let file = global.config_file().filter(|_| host.config.targets.contains_key(&args.target));
    ensure!(
        file.is_some() || !args.apply,
        "--apply edits a target's table, and the config has no [targets.{}]; add one with its `plugin` and settings",
        args.target
    );
    let modalities =
        (!args.wants_declared_modalities()).then(|| args.modality.iter().cloned().collect());
    let probes =
        Probes::new(&host, &target, &args.features(), modalities, &Assets::read(&args.asset)?)?;

    let memory = global.create_record()?;
    tell(&format!("probing {}, with up to {} for each try", target.name, target.config.timeout));
    global.catch_signals()?;
    let discovery = probes.send(&memory).await?;

    let changes = discovery.changes();
    let file = file.filter(|_| args.apply && discovery.stopped.is_none() && !changes.is_empty());
    let written = file.as_ref().map_or(Ok(()), |file| probe::apply(file, &args.target, &changes));
    let applied = file.as_deref().filter(|_| written.is_ok());
    let by_name = |value: &dyn Fn(&probe::Evidence) -> serde_json::Value| -> Metadata {
        let findings = discovery.findings.iter();
        findings.map(|(subject, finding)| (subject.name(), value(finding))).collect()
    };
    let document = json!({
        "name": target.name,
        "declared": discovery.declared,
        "capabilities": discovery.found,
        "probes": by_name(&|finding| json!(finding.status)),
        "evidence": by_name(&|finding| json!(finding)),
        "changes": changes,
        "applied": applied.is_some(),
        "stopped": discovery.stopped,
    });
    global.print(&document, |_| text(&discovery, &changes, applied))?;
    let problem = written.err().map(|error| format!("{error:#}")).or(discovery.stopped);
    problem.iter().for_each(|problem| tell(&format!("error: {problem}")));
    Ok(problem.is_none())
}

fn text(discovery: &Discovery, changes: &Metadata, applied: Option<&Path>) -> String {
    let word = |answer: Option<bool>| answer.map_or("-", |yes| if yes { "yes" } else { "no" });
    let head = ["PROBE", "DECLARED", "FOUND", "REQUEST", "ON THE WIRE", "HONOURED"];
    let rows = discovery.findings.iter().map(|(subject, finding)| {
        let cells = [
            &subject.name(),
            word(Some(subject.is_in(&discovery.declared))),
            word(Some(subject.is_in(&discovery.found))),
            finding.status.as_str(),
            word(finding.on_wire),
            word(finding.honoured),
        ];
        cells.map(String::from).to_vec()
    });
    let mut notes: Vec<_> = discovery
        .findings
        .iter()
        .filter_map(|(subject, finding)| {
            Some(format!("{}: {}", subject.name(), excerpt(finding.detail.as_ref()?, 300)))
        })
        .collect();
    if discovery.found.keeps_history() && !discovery.declared.has(Feature::MultiTurn) {
        notes.push(format!(
            "The target took earlier turns from the caller, so also set `{}`, which has no probe.",
            Feature::EditableHistory
        ));
    }
    let keys = changes.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
    notes.push(match applied {
        Some(path) => format!("Wrote {keys} to {}.", path.display()),
        None if changes.is_empty() => "The declaration stands.".to_owned(),
        None => format!("Nothing was changed; --apply writes {keys}."),
    });
    let notes: Vec<_> = notes.iter().map(|note| inline(note)).collect();
    let rows = std::iter::once(head.map(String::from).to_vec()).chain(rows);
    format!("{}\n\n{}", table(rows), notes.join("\n"))
}
