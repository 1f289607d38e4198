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
    Allowance, Arm, Content, DataType, Error, Failure, Media, Message, Notify, Piece, new_id, now,
    suggestion,
};
use witwire_prompts::{Row, RowMessage, Source, read_media};
use witwire_record::{Record, StoredRun};

use super::Run;
use super::script::{Script, StoredMessage};
use super::settings::{MOST_IN_FLIGHT, MOST_REPEATS, Settings, file_digest};
use crate::Host;
use crate::turn::{History, Plan, Scorer};

/// Each is a row of the queue.
const MOST_CONVERSATIONS: i64 = 1_000_000_000;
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
        settings.check_counts()?;
        let plan = host.plan(&settings.recipe).await?;
        let of_scorers = plan.scorers.iter().flat_map(Scorer::columns).map(|it| ("scorer", it));
        let columns: Vec<_> =
            of_scorers.chain(plan.tool_columns().map(|it| ("tool", it))).collect();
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
            check_columns(&columns, &row, &settings).with_context(|| place.clone())?;
            let mut script = files.script(row).with_context(|| place.clone())?;
            writeln!(spool, "{}", serde_json::to_string(&script)?).context(NO_SPOOL)?;
            prompts += 1;
            ensure!(
                prompts * settings.repeats() <= MOST_CONVERSATIONS,
                "the prompts and their repeats are more than the limit of a billion; split the run"
            );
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

    /// Refuses limits that its targets cannot be held to.
    pub fn check(&self, allowance: &Allowance) -> Result<(), Error> {
        Ok(self.plan.check_limits(allowance)?)
    }

    /// Stores the run with its prompts and media, and queues all of it.
    pub async fn start(self, record: &Record, allowance: Allowance) -> Result<Run, Error> {
        self.check(&allowance)?;
        let id = new_id();
        record.allow(&id, allowance).await?;
        Ok(self.store(record, id, None).await?)
    }

    pub(crate) async fn store(
        self,
        record: &Record,
        id: String,
        campaign_id: Option<String>,
    ) -> Result<Run> {
        let run = StoredRun {
            target: self.plan.target.name.to_string(),
            settings: serde_json::to_string(&self.settings)
                .context("a path that the run must store is not UTF-8")?,
            prompts: self.prompts,
            repeats: self.settings.repeats(),
            stopped: None,
            started_at: now(),
            campaign_id,
            id,
        };
        let Files { shared, paths } = &self.files;
        let mut of_prompts = paths.keys().map(|digest| Ok((&**digest, self.fetch(digest)?)));
        let of_settings: Vec<_> =
            shared.iter().map(|(digest, data)| (&**digest, data.clone())).collect();
        record
            .create_run(&run, self.scripts()?, self.settings.control, &mut of_prompts, of_settings)
            .await?;
        Run::new(record, run, self.settings, self.plan, self.notify)
    }
}

/// `needed` has each column that a scorer or a tool reads, after the reader's kind and name.
fn check_columns(needed: &[(&str, (&str, &str))], row: &Row, settings: &Settings) -> Result<()> {
    for (kind, (reader, column)) in needed {
        let value = settings.labels.get(*column).or(row.labels.get(*column));
        ensure!(
            value.is_some_and(|value| !value.trim().is_empty()),
            "the {kind} {reader} reads the column `{column}`, which is missing or blank here; fill it in{}",
            suggestion(column, row.labels.keys().map(String::as_str).filter(|it| it != column))
        );
    }
    Ok(())
}

/// What the target must support to be sent this script in each arm.
fn requirements(
    plan: &Plan,
    settings: &Settings,
    script: &mut Script,
    shared: &[Message],
) -> Result<Result<Requirements, Failure>> {
    // Only the types matter here.
    let inputs = settings.inputs(script, (0, 0), shared, &|_| Ok(Bytes::new()))?;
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
    pub(super) fn repeats(&self) -> i64 {
        self.repeats.unwrap_or(1).into()
    }

    fn check_counts(&self) -> Result<()> {
        ensure!(
            (1..=MOST_REPEATS.into()).contains(&self.repeats()),
            "`repeat` must be from 1 to {MOST_REPEATS}"
        );
        ensure!(
            self.concurrency <= MOST_IN_FLIGHT,
            "`concurrency` must be from 1 to {MOST_IN_FLIGHT}"
        );
        Ok(())
    }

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
