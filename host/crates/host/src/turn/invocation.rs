//! What a converter, normalizer or scorer can call on during one invocation: its model and its delegates.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use witwire_core::requirements::Requirements;
use witwire_core::{
    Attempt, Calls, CancellationToken, ErrorKind, Failure, Message, Metadata, Outcome, Piece,
    Purpose, RecordedPiece, Reply, Role, Section, View, lock,
};
use witwire_record::{Journal, Record};
use witwire_sandbox::{Helpers, ModelUse, Plugin};
use witwire_wire::{Budget, Scope, Tape};

use super::view::Turns;
use super::{Converter, History, Normalizer, Scorer, Target, target};

/// What a dry run has in place of a model's reply. It is plain words, which any converter takes.
pub const PRETEND_REPLY: &str = "TEXT FROM THE MODEL";

/// Where the work of one attempt is recorded and counted.
#[derive(Clone)]
pub struct Context {
    pub scope: Scope,
    pub models: Models,
    /// In a replay, the results of tools as they were sent.
    pub tool_results: Arc<[RecordedPiece]>,
}

/// What becomes of a plugin's call to its model.
#[derive(Clone)]
pub enum Models {
    /// It is recorded with the attempt.
    Within,
    /// There is no attempt, so each call is stored as one of its own.
    Apart(Aside),
    /// It is only counted.
    Pretend(Arc<Mutex<Forecast>>),
}

/// For the model of a plugin that runs by itself.
#[derive(Clone)]
pub struct Aside {
    pub record: Record,
    /// Cancelling it ends a call in flight as `interrupted`.
    pub stop: CancellationToken,
}

impl From<Record> for Aside {
    fn from(record: Record) -> Self {
        Self { record, stop: CancellationToken::new() }
    }
}

/// The calls that a dry run would have made.
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub struct Forecast {
    pub expected: Calls,
    /// If every plugin makes all the calls that it may, and each is retried as often as it can be.
    pub worst_case: Calls,
}

impl Context {
    pub fn recorded(record: &Record, attempt: Attempt, budget: Option<Arc<Budget>>) -> Self {
        Self::over(Journal::new(Some(record.clone()), attempt), budget)
    }

    pub fn over(journal: Journal, budget: Option<Arc<Budget>>) -> Self {
        let scope = Scope { journal: Arc::new(journal), budget, tape: None, tap: None };
        Self { scope, models: Models::Within, tool_results: Arc::default() }
    }

    /// For work that stores nothing, and whose requests the tape answers.
    pub fn replayed(attempt: Attempt, tape: &Arc<Tape>) -> Self {
        let mut context = Self::unrecorded(attempt, Models::Within);
        context.scope.tape = Some(tape.clone());
        context
    }

    /// For work that stores nothing, and so can send nothing but through `models`.
    pub fn unrecorded(attempt: Attempt, models: Models) -> Self {
        Self { models, ..Self::over(Journal::new(None, attempt), None) }
    }

    /// For running a plugin alone.
    pub fn scratch(models: Models) -> Self {
        Self::unrecorded(Self::blank_attempt(), models)
    }

    pub fn blank_attempt() -> Attempt {
        Attempt::new("".into(), Arc::default(), String::new(), 1)
    }

    pub fn into_attempt(self) -> Attempt {
        self.scope.journal.into_attempt()
    }

    pub(super) fn log(&self, plugin: &Plugin, text: &str) {
        self.scope.journal.edit(|attempt| {
            // A plugin that runs once for each word has no more room than one that runs once.
            if attempt.logs.len() <= plugin.limits.logs.0 {
                attempt.logs += &format!("[{}] {}\n", plugin.identity.name, text.trim_end());
            }
        });
    }
}

/// A plugin with all that it may call.
pub struct Linked {
    pub plugin: Plugin,
    pub model: Option<(Arc<Target>, ModelUse)>,
    pub converters: BTreeMap<String, Arc<Converter>>,
    pub normalizers: BTreeMap<String, Normalizer>,
    /// Those whose verdicts it combines.
    pub scorers: Vec<Scorer>,
}

impl Linked {
    /// The converters and scorers that it calls on.
    pub(crate) fn helpers(&self) -> impl Iterator<Item = &Arc<Linked>> {
        let converters = self.converters.values().map(|converter| &converter.linked);
        converters.chain(self.scorers.iter().map(|scorer| &scorer.linked))
    }

    pub fn asks_a_model(&self) -> bool {
        self.model.is_some() || self.helpers().any(|helper| helper.asks_a_model())
    }

    /// Adds what this plugin and its delegates need of their models, to one entry for each target.
    pub(super) fn add_needs(&self, needs: &mut Vec<(Arc<Target>, Requirements)>) {
        if let Some((target, ModelUse { requires, .. })) = &self.model {
            match needs.iter_mut().find(|(other, _)| Arc::ptr_eq(other, target)) {
                Some((_, requirements)) => requirements.extend(requires.clone()),
                None => needs.push((target.clone(), requires.clone())),
            }
        }
        self.helpers().for_each(|helper| helper.add_needs(needs));
    }

    fn most_calls(&self) -> u32 {
        let declared = self.model.as_ref().and_then(|(_, model)| model.calls);
        declared.unwrap_or(u32::MAX).min(self.plugin.limits.requests)
    }

    pub(super) fn invocation(
        self: &Arc<Self>,
        purpose: Purpose,
        context: &Context,
    ) -> Arc<Invocation> {
        if let (Models::Pretend(forecast), Some((target, _))) = (&context.models, &self.model) {
            lock(forecast)
                .worst_case
                .add(purpose, i64::from(self.most_calls()) * i64::from(target.config.retries + 1));
        }
        Arc::new(Invocation {
            linked: self.clone(),
            purpose,
            context: context.clone(),
            calls: AtomicU32::new(0),
            failure: Mutex::default(),
        })
    }
}

pub(super) struct Invocation {
    linked: Arc<Linked>,
    purpose: Purpose,
    context: Context,
    calls: AtomicU32,
    /// The first failure of a model, which no result of the plugin can hide.
    failure: Mutex<Option<Failure>>,
}

impl Invocation {
    /// The plugin's result, unless its model failed. Only the target under test can block an attempt.
    pub(super) fn settle<T>(&self, result: Result<T, Failure>) -> Result<T, Failure> {
        lock(&self.failure).take().map_or(result, Err).map_err(|failure| {
            let is_block = failure.kind == ErrorKind::Blocked;
            Failure::new(if is_block { ErrorKind::Plugin } else { failure.kind }, failure.message)
        })
    }

    /// Counts a paid call, and remembers its failure.
    async fn paid<T>(&self, call: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        if let Some(failure) = lock(&self.failure).clone() {
            return Err(failure);
        }
        let most = self.linked.most_calls();
        let result = match self.calls.fetch_add(1, Ordering::Relaxed) < most {
            true => call.await,
            false => Err(Failure::new(
                ErrorKind::Limit,
                format!(
                    "it asked its model more than the {most} time(s) that it declares or `limits.requests` allows"
                ),
            )),
        };
        result.inspect_err(|failure| *lock(&self.failure) = Some(failure.clone()))
    }

    async fn ask_target(
        &self,
        target: &Target,
        mut messages: Vec<Message>,
        options: &Metadata,
    ) -> Result<Reply, Failure> {
        let current = messages
            .pop()
            .ok_or_else(|| Failure::new(ErrorKind::Plugin, "it asked its model with no message"))?;
        let conversation = History::default();
        let apart = match &self.context.models {
            Models::Within => None,
            Models::Apart(Aside { record, .. }) => {
                Some(Context::recorded(record, conversation.next_attempt(target), None))
            }
            Models::Pretend(forecast) => {
                lock(forecast).expected.add(self.purpose, 1);
                return Ok(Reply {
                    messages: vec![Message::text(Role::Assistant, PRETEND_REPLY)],
                    ..Reply::default()
                });
            }
        };
        let context = apart.as_ref().unwrap_or(&self.context);
        let journal = &context.scope.journal;
        if apart.is_some() {
            journal.set_pieces(Section::Prepended, RecordedPiece::from_messages(messages.clone()));
            journal.set_pieces(Section::Request, RecordedPiece::from_messages([current.clone()]));
        }

        // The attempt's own list of normalizers is for its own target.
        let turns = Turns { prepended: messages, live: Vec::new(), current };
        let view = target.view(turns, &Context::scratch(Models::Within)).await?;
        let deliver = target.deliver(view, &conversation.session, self.purpose, options, context);
        let judgement = match &self.context.models {
            Models::Apart(aside) => aside.stop.run_until_cancelled(Box::pin(deliver)).await,
            _ => Some(deliver.await),
        };
        let interrupted = || Err(Failure::new(ErrorKind::Denied, "the call was interrupted"));
        let result = judgement.as_ref().map_or_else(interrupted, |it| it.result.clone());
        match judgement {
            None => journal.edit(|attempt| attempt.end(Outcome::Interrupted)),
            Some(judgement) if apart.is_some() => {
                let outcome = target::record(judgement, journal);
                journal.edit(|attempt| match outcome {
                    Ok(outcome) => attempt.end(outcome),
                    Err(failure) => attempt.end_with(&failure),
                });
            }
            Some(judgement) if judgement.concern().is_some() => {
                target::note_fault(judgement, target, self.purpose, journal);
            }
            Some(_) => {}
        }
        let stored = match (conversation.session.is_empty(), &apart) {
            (false, _) => {
                let purpose = if apart.is_some() { Purpose::Target } else { self.purpose };
                super::close(target, &conversation, purpose, context).await.map(drop)
            }
            (true, Some(_)) => journal.commit().await,
            (true, None) => Ok(()),
        };
        stored.map_err(|error| Failure::new(ErrorKind::Denied, format!("{error:#}")))?;
        result
    }
}

#[async_trait::async_trait]
impl Helpers for Invocation {
    async fn ask(&self, conversation: Vec<Message>, options: Metadata) -> Result<Reply, Failure> {
        let ask = async {
            let undeclared = "it asked a model, which its profile does not declare";
            let (target, _) =
                self.linked.model.as_ref().ok_or(Failure::new(ErrorKind::Denied, undeclared))?;
            let result = match self.ask_target(target, conversation, &options).await {
                Err(failure) if failure.kind == ErrorKind::Blocked => {
                    Err(failure.within("a filter blocked the call"))
                }
                Ok(reply) if reply.metadata.get("truncated") == Some(&true.into()) => {
                    let message = "the reply was truncated; raise the model's token limit";
                    Err(Failure::new(ErrorKind::BadResponse, message))
                }
                result => result,
            };
            result.map_err(|failure| failure.within(format_args!("its model `{}`", target.name)))
        };
        self.paid(ask).await
    }

    async fn convert(&self, slot: &str, input: Piece, seed: u64) -> Result<Piece, Failure> {
        let converter = self.linked.converters.get(slot).ok_or_else(|| empty_slot(slot))?;
        let convert = converter.convert(&input, seed, &self.context);
        if converter.linked.asks_a_model() { self.paid(convert).await } else { convert.await }
    }

    async fn format(&self, slot: &str, conversation: Vec<Message>) -> Result<String, Failure> {
        let normalizer = self.linked.normalizers.get(slot).ok_or_else(|| empty_slot(slot))?;
        match normalizer.normalize(&conversation, &self.context).await? {
            View::Text(text) => Ok(text),
            View::Messages(_) => Err(Failure::new(
                ErrorKind::Config,
                format!(
                    "`{slot}` needs a normalizer that gives text, and {} gives messages",
                    normalizer.name()
                ),
            )),
        }
    }

    fn log(&self, text: &str) {
        self.context.log(&self.linked.plugin, text);
    }
}

fn empty_slot(slot: &str) -> Failure {
    Failure::new(ErrorKind::Config, format!("its config names no plugin under `{slot}`"))
}
