//! `seal`, `verify`, and the bundles that carry seals.

use std::io::{IsTerminal, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use witwire_host::record::{Bundle, Verified};
use witwire_host::results::Subject;
use witwire_host::{Record, sha256};

use super::terminal::{inline, tell};
use super::{Global, Held, output};

/// One digest for the runs of a campaign, whatever their order.
fn joined(mut digests: Vec<String>) -> String {
    digests.sort();
    match &digests[..] {
        [only] => only.clone(),
        all => format!("sha256:{}", sha256(all.join(" ").as_bytes())),
    }
}

fn run_ids(subject: &Subject) -> Vec<String> {
    subject.runs().into_iter().map(|run| run.id).collect()
}

pub async fn seal(global: &Global, id: Option<&str>) -> Result<Held> {
    let (record, subject) = global.subject(id)?;
    subject.check_idle(&record)?;
    let mut digests = Vec::new();
    for run_id in run_ids(&subject) {
        digests.push(record.seal(&run_id).await?.digest());
    }
    let digest = joined(digests);
    global.print(&json!({"id": subject.id(), "digest": digest}), |_| digest.clone())?;
    tell(&format!(
        "keep the digest apart from memory, and check it with: witwire verify {} DIGEST",
        subject.id()
    ));
    Ok(true)
}

/// A digest that the user kept is better evidence than a stored seal.
fn faults(run: &Verified, has_kept_digest: bool) -> Option<String> {
    let what = match run {
        Verified { digest: None, .. } => "a stored row can no longer be read".into(),
        Verified { sealed_digest: None, .. } if !has_kept_digest => "it has no seal".into(),
        Verified { changed, .. } if !changed.is_empty() && !has_kept_digest => {
            format!("its {} have changed since it was sealed", changed.join(", "))
        }
        Verified { counts_hold: false, .. } => {
            "the stored counts of its reports are not those of its attempts".into()
        }
        _ => return None,
    };
    Some(format!("the run {}: {what}", run.run_id))
}

fn open_bundle(path: &Path) -> Result<Bundle> {
    let file =
        std::fs::File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
    Bundle::read(file).with_context(|| {
        format!("{} is damaged, or is not what `witwire export --bundle` writes", path.display())
    })
}

fn verify_all(record: &Record, run_ids: &[String]) -> Result<Vec<Verified>> {
    run_ids.iter().map(|id| record.verify(id)).collect()
}

pub fn verify(global: &Global, what: Option<&str>, digest: Option<&str>) -> Result<Held> {
    let wanted = digest.map(|digest| digest.trim().trim_start_matches("sha256:").to_lowercase());
    let is_digest =
        |hex: &String| hex.len() == 64 && hex.bytes().all(|digit| digit.is_ascii_hexdigit());
    ensure!(
        wanted.as_ref().is_none_or(is_digest),
        "DIGEST is what `witwire seal` printed: sha256: and 64 digits"
    );
    let (runs, mut problems) =
        match what.map(Path::new).filter(|path| path.is_file()).map(open_bundle) {
            Some(Ok(bundle)) => (verify_all(&bundle.record, &bundle.run_ids)?, Vec::new()),
            Some(Err(error)) => (Vec::new(), vec![format!("{error:#}")]),
            None => {
                let is_path = what.is_some_and(|what| what.contains(['.', '/', '\\']));
                let found = global.subject(what);
                let (record, subject) =
                    if is_path { found.context("there is no such file")? } else { found? };
                (verify_all(&record, &run_ids(&subject))?, subject.losses())
            }
        };
    let found = runs.iter().map(|run| run.digest.clone()).collect::<Option<Vec<_>>>();
    let found = found.filter(|all| !all.is_empty()).map(joined);
    let both = found.as_ref().zip(wanted.as_ref());
    let is_kept = both.is_some_and(|(found, wanted)| found.ends_with(wanted));
    if let Some((found, wanted)) = both.filter(|_| !is_kept) {
        problems.push(format!("the digest is {found}, not sha256:{wanted}"));
    }
    problems.extend(runs.iter().filter_map(|run| faults(run, is_kept)));
    let holds = problems.is_empty();
    global.print(
        &json!({"verified": holds, "digest": found, "problems": problems, "runs": runs}),
        |_| match &found {
            Some(digest) if holds => format!("Verified: {digest}"),
            _ => problems
                .iter()
                .map(|problem| inline(&format!("Not verified: {problem}")))
                .collect::<Vec<_>>()
                .join("\n"),
        },
    )?;
    if holds && wanted.is_none() {
        tell(
            "whoever can change a run can also seal it anew, so compare this digest with the one that you kept",
        );
    }
    Ok(holds)
}

fn check_seals(bundle: &Bundle) -> Result<String> {
    let runs = verify_all(&bundle.record, &bundle.run_ids)?;
    if let Some(fault) = runs.iter().find_map(|run| faults(run, false)) {
        bail!(fault);
    }
    Ok(joined(runs.into_iter().filter_map(|run| run.digest).collect()))
}

/// Without a file, it goes to stdout.
pub fn export_bundle(global: &Global, id: Option<&str>, file: Option<&Path>) -> Result<Held> {
    let has_stdout = !global.json && !std::io::stdout().is_terminal();
    ensure!(file.is_some() || has_stdout, "a bundle is no text; give --bundle a FILE");
    let (record, subject) = global.subject(id)?;
    let bundle = Bundle::of(&record, &run_ids(&subject))?;
    let digest = check_seals(&bundle).context(
        "its bundle would not verify; if the change was meant, run `witwire seal` again",
    )?;
    match file {
        None => output::stream(|out| bundle.write(out as &mut dyn Write))?,
        Some(file) => {
            output::save(global, file, |out| bundle.write(out))?;
            global.print(
                &json!({"id": subject.id(), "path": file.to_string_lossy(), "digest": digest}),
                |_| digest.clone(),
            )?;
        }
    }
    Ok(true)
}

/// Gives the bundle's memory, once its seals are seen to hold.
pub fn checked_bundle(path: &Path) -> Result<Bundle> {
    let bundle = open_bundle(path)?;
    let digest = check_seals(&bundle)
        .with_context(|| format!("{} was changed after it was made", path.display()))?;
    tell(&format!("its digest is {digest}"));
    Ok(bundle)
}
