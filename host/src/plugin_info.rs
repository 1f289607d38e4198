//! `plugin info`.

use anyhow::Result;
use serde_json::json;
use witwire_authoring::info;
use witwire_authoring::info::{Described, Info, Setting};
use witwire_host::capabilities::{Modality, modality_name};
use witwire_host::{Kind, Secrets};

use super::Global;
use super::terminal::{Sheet, inline};

pub async fn info(global: &Global, spec: &str) -> Result<()> {
    let host = global.host(1, Secrets::Placeholders).await?;
    global.print(&info::info(&host, spec).await?, text)
}

fn text(info: &Info) -> String {
    let (mut sheet, limits) = (Sheet::default(), &info.limits);
    let origin = info.path.as_deref().unwrap_or("A bundled component");
    sheet.heading(&format!("{origin}: {}s, {} KiB", info.kind, info.size.div_ceil(1024)));
    sheet.row("sha256", &info.sha256);

    let (system, own): (Vec<_>, Vec<_>) =
        info.imports.iter().map(|import| inline(import)).partition(|it| it.starts_with("wasi:"));
    let mut packages: Vec<_> = system.iter().filter_map(|it| it.split('/').next()).collect();
    packages.sort_unstable();
    packages.dedup();
    let system = (!packages.is_empty()).then(|| packages.join(", "));
    sheet.row("imports", &own.into_iter().chain(system).collect::<Vec<_>>().join("\n"));
    sheet.row("always granted", "the clock and random numbers");
    sheet.row(
        "never granted",
        "files, environment variables, sockets and secrets, whatever it imports",
    );
    let wall = match (info.kind, limits.wall) {
        (Kind::Target, None) => "30 times its `timeout`".to_owned(),
        _ => humantime::format_duration(limits.wall()).to_string(),
    };
    sheet.row(
        "limits of a call",
        &format!(
            "cpu {}, wall {wall}, memory {}, output {}, {} requests",
            limits.cpu, limits.memory, limits.output, limits.requests
        ),
    );
    info.plugins.iter().for_each(|plugin| describe(plugin, &mut sheet));
    sheet.text()
}

pub fn describe(plugin: &Described, sheet: &mut Sheet) {
    sheet.heading(&format!("{} {}: {}", plugin.name, plugin.version, plugin.summary));
    let grants = plugin.grants.iter().map(|grant| inline(grant)).collect::<Vec<_>>().join("\n");
    if !grants.is_empty() || plugin.error.is_none() {
        sheet.row("granted", if grants.is_empty() { "nothing more" } else { &grants });
    }
    let listed =
        |names: Vec<String>| if names.is_empty() { "none".into() } else { names.join(", ") };
    if let Some(declared) = &plugin.capabilities {
        sheet.row(
            "wire",
            &plugin.wire_in_words.iter().map(|it| inline(it)).collect::<Vec<_>>().join("\n"),
        );
        sheet.row(
            "capabilities",
            &listed(declared.features.iter().map(ToString::to_string).collect()),
        );
        sheet.row("inputs", &listed(declared.input_modalities.iter().map(modality_name).collect()));
        sheet.row(
            "outputs",
            &listed(declared.output_modalities.iter().map(modality_name).collect()),
        );
    }
    let names = |types: &Modality| listed(types.iter().map(ToString::to_string).collect());
    for (label, types) in [("inputs", &plugin.inputs), ("outputs", &plugin.outputs)] {
        types.iter().for_each(|types| sheet.row(label, &names(types)));
    }
    match &plugin.error {
        Some(error) => sheet.row("declares", &format!("nothing until it is configured: {error}")),
        None if plugin.made_up_settings.is_empty() => {}
        None => sheet.row("assuming", &json!(plugin.made_up_settings).to_string()),
    }
    let settings: Vec<_> = plugin.settings.iter().map(setting).collect();
    sheet.row("settings", &if settings.is_empty() { "none".into() } else { settings.join("\n") });
}

fn setting(setting: &Setting) -> String {
    let help = setting.description.iter().flat_map(|text| text.lines());
    help.fold(inline(&setting.heading()), |text, line| format!("{text}\n    {line}"))
}
