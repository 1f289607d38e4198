//! What a user is shown of a plugin before accepting it.

use serde_json::{Value, json};
use witwire_shipping::{Addition, Changes, Difference};

use super::plugin_info;
use super::terminal::{Sheet, inline};

pub fn json(Addition { name, candidate, info, changes, .. }: &Addition) -> Value {
    let locked = &candidate.locked;
    json!({
        "name": name,
        "kind": info.kind,
        "version": locked.version,
        "sha256": locked.sha256,
        "reference": locked.reference(),
        "manifest": locked.manifest,
        "signer": locked.signer(),
        "annotations": candidate.notes,
        "plugin": info.plugins.first(),
        "changes": changes,
    })
}

pub fn text(Addition { name, candidate, info, changes, .. }: &Addition) -> String {
    let (mut sheet, locked) = (Sheet::default(), &candidate.locked);
    sheet.heading(&format!("{name}: a {} from {}", info.kind, locked.reference()));
    let signer = locked.signer().map(|signer| format!("holds the key {signer}"));
    sheet.row(
        "publisher",
        &signer.unwrap_or("is not verified; `plugin add --key` demands a signature".into()),
    );
    for (label, key) in [
        ("claims the authors", "authors"),
        ("claims the vendor", "vendor"),
        ("claims the source", "source"),
        ("claims the licence", "licenses"),
    ] {
        candidate.notes.get(key).into_iter().for_each(|note| sheet.row(label, &inline(note)));
    }
    match changes {
        Some(changes) => compare(changes, &locked.version, &locked.sha256, &mut sheet),
        None => {
            sheet.row("sha256", &locked.sha256);
            info.plugins.iter().for_each(|plugin| plugin_info::describe(plugin, &mut sheet));
            let shown: Vec<_> = info.plugins.iter().flat_map(|it| &it.permissions).collect();
            let more = locked.wire.iter().filter(|line| !shown.contains(line));
            more.for_each(|line| sheet.row("with your settings", &inline(line)));
        }
    }
    sheet.text()
}

fn compare(changes: &Changes, version: &str, sha256: &str, sheet: &mut Sheet) {
    let older = if changes.is_downgrade { ", which is OLDER" } else { "" };
    sheet.row("version", &inline(&format!("{} → {version}{older}", changes.from_version)));
    match changes.from_sha256.as_str() {
        same if same == sha256 => sheet.row("sha256", same),
        old => sheet.row("sha256", &format!("{old}\n→ {sha256}")),
    }
    for (label, difference) in [
        (if changes.is_wider() { "wire, now WIDER" } else { "wire" }, Some(&changes.wire)),
        ("capabilities", changes.capabilities.as_ref()),
        ("settings", changes.settings.as_ref()),
        ("granted", changes.grants.as_ref()),
    ] {
        sheet.row(
            label,
            &difference.map_or("not compared, as the old version does not load".into(), lines),
        );
    }
}

fn lines(Difference { added, removed }: &Difference) -> String {
    let marked = added.iter().map(|line| ('+', line)).chain(removed.iter().map(|line| ('-', line)));
    let lines: Vec<_> = marked.map(|(mark, line)| format!("{mark} {}", inline(line))).collect();
    if lines.is_empty() { "the same".into() } else { lines.join("\n") }
}
