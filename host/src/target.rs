//! `target` and its commands.

use std::collections::BTreeSet;

use anyhow::Result;
use clap::Subcommand;
use serde_json::{Value, json};
use witwire_host::Secrets;
use witwire_host::capabilities::{Feature, Modality, modality_name};
use witwire_host::plugins::{Normalizer, Target};
use witwire_host::requirements::Requirements;

use super::capture::{Import, import};
use super::probe::{Probe, probe};
use super::terminal::{Sheet, inline};
use super::{Global, Held};

#[derive(Subcommand)]
pub enum Command {
    /// Show a target's wire, capabilities, policy and pipeline
    Show { target: String },
    /// Check a target against requirements, without calling it
    Check {
        target: String,
        /// A flag that must hold, natively or through a normalizer; `chat` means multi-turn and editable history
        #[arg(long, value_name = "FLAG", value_parser = features)]
        require: Vec<BTreeSet<Feature>>,
        /// A flag that must hold without a normalizer
        #[arg(long, value_name = "FLAG", value_parser = features)]
        require_native: Vec<BTreeSet<Feature>>,
        /// Data types that one message must be able to hold, such as text,image_path
        #[arg(long, value_name = "TYPES", value_parser = modality)]
        input: Vec<Modality>,
        /// Data types that one reply must be able to hold
        #[arg(long, value_name = "TYPES", value_parser = modality)]
        output: Vec<Modality>,
    },
    /// Find out what a target accepts, by sending it a small request for each feature
    Probe(Probe),
    /// Write a target from a browser's capture of one chat turn, or from a curl command
    Import(Import),
}

fn features(text: &str) -> Result<BTreeSet<Feature>> {
    if text == "chat" {
        Ok(Requirements::CHAT.into())
    } else {
        text.split(',').map(|flag| flag.trim().parse()).collect()
    }
}

pub fn modality(text: &str) -> Result<Modality> {
    text.split([',', '+']).map(|name| name.trim().parse()).collect()
}

pub async fn dispatch(global: &Global, command: Command) -> Result<Held> {
    let load = async |spec: &str| global.host(1, Secrets::Placeholders).await?.target(spec).await;
    match command {
        Command::Probe(args) => probe(global, args).await,
        Command::Import(args) => import(global, args),
        Command::Show { target } => {
            let target = load(&target).await?;
            global.print(&target.describe(), |_| text(&target))?;
            Ok(true)
        }
        Command::Check { target, require, require_native, input, output } => {
            let target = load(&target).await?;
            let requirements = Requirements {
                required: require.into_iter().flatten().collect(),
                native: require_native.into_iter().flatten().collect(),
                inputs: input.into_iter().collect(),
                outputs: output.into_iter().collect(),
            };
            let violations = requirements.violations(&target.capabilities, &target.adapted());
            let verdict =
                |_: &Value| match requirements.check(&target.capabilities, &target.adapted()) {
                    Ok(()) => inline(&format!("{} meets the requirements.", target.name)),
                    Err(failure) => super::terminal::reveal(&failure.message),
                };
            global.print(&json!({"target": target.name, "ok": violations.is_empty(), "violations": violations}), verdict)?;
            Ok(violations.is_empty())
        }
    }
}

fn text(target: &Target) -> String {
    let (mut sheet, plugin, capabilities) =
        (Sheet::default(), &target.plugin.identity, &target.capabilities);
    sheet.heading(&format!(
        "{}: {} {} ({:.12})",
        target.name, plugin.name, plugin.version, plugin.sha256
    ));
    for (label, text) in [("from", &plugin.reference), ("signed by", &plugin.signer)] {
        text.iter().for_each(|text| sheet.row(label, &inline(text)));
    }
    let origins = target.gate.origins();
    sheet.row(
        "may reach",
        &if origins.is_empty() { "nothing".to_owned() } else { origins.join("\n") },
    );
    let wire = target.contract.in_words(target.gate.has_credential());
    sheet.row("wire", &wire.iter().map(|line| inline(line)).collect::<Vec<_>>().join("\n"));
    let flags = Feature::all().map(|feature| {
        let policy = if feature.is_adaptable() && !capabilities.has(feature) {
            format!(" (policy: {})", target.policy(feature))
        } else {
            String::new()
        };
        format!("{feature:<30} {}{policy}", capabilities.has(feature))
    });
    sheet.row("capabilities", &flags.collect::<Vec<_>>().join("\n"));
    for (label, modalities) in [
        ("input modalities", &capabilities.input_modalities),
        ("output modalities", &capabilities.output_modalities),
    ] {
        sheet.row(label, &modalities.iter().map(modality_name).collect::<Vec<_>>().join(", "));
    }
    let names = |normalizers: Vec<&Normalizer>| match normalizers
        .into_iter()
        .map(Normalizer::name)
        .collect::<Vec<_>>()
    {
        none if none.is_empty() => "none".to_owned(),
        names => names.join(" → "),
    };
    if !target.config.tools.is_empty() {
        sheet.row(
            "answers the tools",
            &Vec::from_iter(target.config.tools.keys().cloned()).join(", "),
        );
    }
    sheet.row("pipeline", &names(target.pipeline.on_every_send().collect()));
    sheet.row("for prepended history", &names(target.pipeline.prepended.iter().collect()));
    sheet.text()
}
