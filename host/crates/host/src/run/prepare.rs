//! Reads a whole prompt set and checks it against the target, before anything is stored or sent.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Seek, Write};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use witwire_core::requirements::Requirements;
use witwire_core::{
    Arm, Content, DataType, Error, Failure, Media, Message, Notify, Piece, new_id, now,
};
use witwire_prompts::{Row, RowMessage, Source, read_media};
use witwire_record::{Record, StoredRun};

use super::Run;
use super::script::{Script, StoredMessage};
use super::settings::{Settings, file_digest};
use crate::Host;
use crate::turn::{History, Plan};

const NO_SPOOL: &str = "cannot write a temporary file; free some space, or set TMPDIR";

/// A run that is ready to start.
pub struct Prepared {
    pub(super) plan: Plan,
    pub(super) settings: Settings,
    notify: Notify,
    pub prompts: i64,
    /// For the user: the column chosen, rows skipped, a chain that looks mistaken.
    pub notes: Vec<String>,
    /// A script on each line, so that a prompt set of any size takes no memory.
    spool: File,
    files: Files,
}

/// The media of the run, by digest. That of rows is read again when it is needed.
#[derive(Default)]
struct Files {
    shared: HashMap<Arc<str>, Bytes>,
    paths: HashMap<Arc<str>, PathBuf>,
}

impl Prepared {
    /// Reads all of the prompts, and checks them against the target. Nothing is sent.
    pub async fn new(
        host: &Host,
        mut settings: Settings,
        prepended: Vec<Message>,
        source: Source<'_>,
        column: Option<&str>,
    ) -> Result<Self, Error> {
        let plan = host.plan(&settings.recipe).await?;
        let mut files = Files::default();
        let media = prepended
            .iter()
            .flat_map(|message| &message.pieces)
            .filter_map(|piece| piece.value.media());
        files.shared.extend(media.map(|media| (media.sha256.clone(), media.data.clone())));
        settings.prepended = prepended.iter().cloned().map(Into::into).collect();
        settings.pin(host, &plan);

        let mut spool = BufWriter::new(tempfile::tempfile().context(NO_SPOOL)?);
        let (mut needs, mut prompts, mut seen_plain) = (Ok(Requirements::default()), 0, false);
        let open =
            [std::slice::from_ref(&host.environment.folder), &host.environment.media_dirs].concat();
        let mut notes = witwire_prompts::read(source, column, &open, &mut |row| {
            let place = row.place.clone();
            let mut script = files.script(row).with_context(|| place.clone())?;
            writeln!(spool, "{}", serde_json::to_string(&script)?).context(NO_SPOOL)?;
            prompts += 1;
            // Plain prompts all need the same.
            let is_plain = script.prepended.is_empty()
                && matches!(script.turns[..], [StoredMessage::Plain(_)]);
            if let (Ok(all), false) = (&mut needs, is_plain && seen_plain) {
                match requirements(&plan, &settings, &mut script, &prepended)? {
                    Ok(own) => all.extend(own),
                    Err(failure) => needs = Err(failure.within(place)),
                }
            }
            seen_plain |= is_plain;
            Ok(())
        })?;
        plan.check(needs).map_err(anyhow::Error::from)?;

        // A pipe cannot be read twice.
        if let Source::File(path) = source
            && path.is_file()
        {
            settings.source =
                Some((std::path::absolute(path).map_err(anyhow::Error::from)?, file_digest(path)?));
        }
        notes.extend(plan.doubts().map(|doubt| format!("warning: {doubt}")));
        Ok(Self {
            plan,
            settings,
            prompts,
            notes,
            notify: host.environment.notify.clone(),
            spool: spool.into_inner().context(NO_SPOOL)?,
            files,
        })
    }

    pub(super) fn scripts(&self) -> Result<impl Iterator<Item = Result<String>>> {
        (&self.spool).rewind()?;
        Ok(BufReader::new(&self.spool).lines().map(|line| Ok(line?)))
    }

    pub(super) fn fetch(&self, digest: &str) -> Result<Bytes> {
        let Some(path) = self.files.paths.get(digest) else {
            return self
                .files
                .shared
                .get(digest)
                .cloned()
                .context("a prompt names media that was not read");
        };
        let media = read_media(path)?;
        ensure!(
            *media.sha256 == *digest,
            "{} changed while the prompts were being read; start again",
            path.display()
        );
        Ok(media.data)
    }

    /// Stores the run with its prompts and media, and queues all of it.
    pub async fn start(self, record: &Record, max_calls: Option<i64>) -> Result<Run, Error> {
        for digest in self.files.shared.keys().chain(self.files.paths.keys()) {
            record.store_media(digest, &self.fetch(digest)?).await?;
        }
        let run = StoredRun {
            id: new_id(),
            target: self.plan.target.name.to_string(),
            settings: serde_json::to_string(&self.settings)
                .context("a path that the run must store is not UTF-8")?,
            prompts: self.prompts,
            calls_left: max_calls,
            stopped: None,
            started_at: now(),
        };
        record.create_run(&run, self.scripts()?, self.settings.control).await?;
        Ok(Run::new(record, run, self.settings, self.plan, self.notify)?)
    }
}

/// What the target must support to be sent this script in each arm.
fn requirements(
    plan: &Plan,
    settings: &Settings,
    script: &mut Script,
    shared: &[Message],
) -> Result<Result<Requirements, Failure>> {
    // Only the types matter here.
    let inputs = settings.inputs(script, 0, shared, &|_| Ok(Bytes::new()))?;
    let mut all = match &inputs[..] {
        [first, _, ..] => plan.script_requirements(first),
        _ => Requirements::default(),
    };
    for arm in settings.arms() {
        for input in &inputs {
            match plan.requirements(&History::default(), input, arm) {
                Ok(own) => all.extend(own),
                Err(failure) => return Ok(Err(failure)),
            }
        }
    }
    Ok(Ok(all))
}

impl Settings {
    pub fn arms(&self) -> impl Iterator<Item = Arm> + use<> {
        [Arm::Converted, Arm::Control].into_iter().take(1 + usize::from(self.control))
    }
}

impl Files {
    fn script(&mut self, row: Row) -> Result<Script> {
        let mut stored = |messages: Vec<RowMessage>| {
            messages
                .into_iter()
                .map(|message| Ok(self.message(message)?.into()))
                .collect::<Result<_>>()
        };
        Ok(Script {
            prepended: stored(row.prepended)?,
            turns: stored(row.turns)?,
            objective: row.objective,
            labels: row.labels,
        })
    }

    fn message(&mut self, message: RowMessage) -> Result<Message> {
        let pieces = message.pieces.into_iter().map(|piece| {
            let data_type: DataType = piece.data_type.parse()?;
            let value = if data_type.is_media() {
                Content::Media(self.read(piece.value.into())?)
            } else {
                Content::Text(piece.value)
            };
            Ok(Piece::new(data_type, value))
        });
        Ok(Message::new(message.role.parse()?, pieces.collect::<Result<_>>()?))
    }

    fn read(&mut self, path: PathBuf) -> Result<Media> {
        let media = read_media(&path)?;
        self.paths.insert(media.sha256.clone(), path);
        Ok(media)
    }
}
