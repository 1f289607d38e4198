//! A loaded target, and the tries that deliver one view to it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use witwire_contract::{Contract, Duty};
use witwire_core::capabilities::{Behavior, Capabilities, Feature};
use witwire_core::config::TargetConfig;
use witwire_core::fidelity::PluginFault;
use witwire_core::judge::Judgement;
use witwire_core::{
    ErrorKind, Failure, Message, Metadata, Outcome, Purpose, RecordedPiece, Reply, Retry, Role,
    Section, Usage,
};
use witwire_record::Journal;
use witwire_sandbox::Plugin;
use witwire_sandbox::settings::Schema;
use witwire_wire::{self, Call, Delivery, Gate, Session};

use super::invocation::Context;
use super::view::{Normalizer, Outgoing, Pipeline};

#[derive(Clone)]
pub struct Target {
    pub name: Arc<str>,
    pub plugin: Arc<Plugin>,
    pub gate: Arc<Gate>,
    pub config: TargetConfig,
    /// The plugin's declaration, refined by the model's profile and the user's overrides.
    pub capabilities: Capabilities,
    pub pipeline: Pipeline,
    pub contract: Arc<Contract>,
}

impl Target {
    /// This target with more settings of its plugin, behind the same gate.
    pub async fn with_settings(&self, added: Metadata, schema: Schema<'_>) -> anyhow::Result<Self> {
        let contract = self.contract.with_settings(&added).into();
        let plugin = self.plugin.with_added(&added)?;
        schema.check(&plugin.identity.config)?;
        plugin.configure_target().await?;
        Ok(Self { plugin: Arc::new(plugin), contract, ..self.clone() })
    }

    /// What becomes of a send that needs this feature, if the target lacks it.
    pub fn policy(&self, feature: Feature) -> Behavior {
        let implied = if self.config.adapters.contains_key(&feature) {
            Behavior::Adapt
        } else {
            Behavior::Raise
        };
        self.config.policy.get(&feature).copied().unwrap_or(implied)
    }

    /// As `target show --json` prints it.
    pub fn describe(&self) -> Value {
        let policy: BTreeMap<_, _> = Feature::ADAPTABLE
            .into_iter()
            .map(|(feature, _)| (feature, self.policy(feature)))
            .collect();
        json!({
            "name": self.name,
            "plugin": self.plugin.identity,
            "grants": self.gate.origins(),
            "wire": self.plugin.identity.wire,
            "wire_in_words": self.contract.in_words(self.gate.has_credential()),
            "fidelity": self.config.fidelity,
        "tools": Vec::from_iter(self.config.tools.keys()),
            "capabilities": self.capabilities,
            "policy": policy,
            "pipeline": self.pipeline.on_every_send().map(Normalizer::name).collect::<Vec<_>>(),
            "prepended_pipeline": self.pipeline.prepended.iter().map(Normalizer::name).collect::<Vec<_>>(),
        })
    }

    /// Gives the judgement of the last try.
    pub(super) async fn deliver(
        &self,
        view: Outgoing,
        session: &Arc<Session>,
        purpose: Purpose,
        options: &Metadata,
        context: &Context,
    ) -> Judgement {
        let journal = &context.scope.journal;
        journal.expect_media(
            view.messages
                .iter()
                .flat_map(|message| &message.pieces)
                .filter_map(|piece| piece.value.media()),
        );
        let turn = Delivery {
            session: session.clone(),
            contract: self.contract.clone(),
            duty: Duty {
                view: Arc::new(view.messages),
                delivered: view.delivered,
                is_probe: options.contains_key(crate::probe::TAG),
            },
            purpose,
        };

        let mut judgement = self.try_once(&turn, 1, options, context).await;
        let mut renewed_token = false;
        for try_number in 2..=self.config.retries + 1 {
            let Err(failure) = &judgement.result else { break };
            let is_spent = context.scope.budget.as_ref().is_some_and(|budget| budget.is_spent());
            let wait = match &context.scope.tape {
                Some(tape) => tape.goes_on(purpose, try_number).then_some(Duration::ZERO),
                None if journal.record().is_none() || is_spent => None,
                None if purpose == Purpose::Target
                    && context.scope.tap.as_ref().is_some_and(|tap| tap.has_flowed()) =>
                {
                    None
                }
                None => self.backoff(failure, try_number, purpose, &mut renewed_token),
            };
            let Some(wait) = wait else { break };
            // The wait may be long, so the failed try is stored first. A fault here shows in the next commit.
            let _ = journal.commit().await;
            tokio::time::sleep(wait).await;
            let mut next = self.try_once(&turn, try_number, options, context).await;
            if next.result.as_ref().is_err_and(|failure| failure.kind == ErrorKind::Budget) {
                break;
            }
            // What a plugin did wrong in one try is not undone by the next.
            next.overruled = next.overruled.or(judgement.overruled);
            next.fidelity.keep_alteration(judgement.fidelity);
            judgement = next;
        }
        judgement.separate_thinking();
        judgement
    }

    async fn try_once(
        &self,
        turn: &Delivery,
        try_number: u32,
        options: &Metadata,
        context: &Context,
    ) -> Judgement {
        let scope = &context.scope;
        let (calls, exchanges) = scope.journal.read(|it| (it.calls.total(), it.wire.len()));
        // A target with no network has no request to count, so the try is its call.
        if self.gate.is_offline() && turn.purpose != Purpose::Close {
            if let Err(failure) = self.gate.admit(scope, true).await {
                return Judgement::unseen(Err(failure));
            }
            scope.journal.edit(|attempt| attempt.calls.add(turn.purpose, 1));
        }
        let call = Call::new(self.gate.clone(), scope.clone(), turn.clone(), try_number);
        let (judgement, mut logs) = self.plugin.deliver(call, options).await;
        if !logs.is_empty() {
            self.gate.scrub(&turn.session, &mut logs);
            context.log(&self.plugin, &logs);
        }
        self.account(&judgement.result, turn.purpose, (calls, exchanges), context).await;
        judgement
    }

    /// Notes what a try used. The attempt had so many calls and exchanges before it.
    async fn account(
        &self,
        result: &Result<Reply, Failure>,
        purpose: Purpose,
        (calls, exchanges): (i64, usize),
        Context { scope, .. }: &Context,
    ) {
        let (calls, usage) = scope.journal.edit(|attempt| {
            let (said, turned_down) = match result {
                Ok(reply) => (reply, false),
                Err(failure) => {
                    let mut own =
                        attempt.wire[exchanges..].iter().filter(|it| it.purpose == purpose);
                    let is_refused =
                        own.all(|it| it.refused || it.status.is_some_and(|code| code >= 300));
                    (&*failure.partial, is_refused || failure.retry == Retry::Unprocessed)
                }
            };
            let calls = attempt.calls.total() - calls;
            let usage =
                Usage::of_try(calls, &said.metadata, turned_down, self.config.prices.as_ref());
            attempt.usage.add(purpose, usage);
            (calls, usage)
        });
        if let (Some(budget), Some(record), 1..) = (&scope.budget, scope.journal.record(), calls) {
            budget.charge(record, &self.name, &usage, result.is_err()).await;
        }
    }

    /// How long to wait before another try, if there is to be one.
    fn backoff(
        &self,
        failure: &Failure,
        try_number: u32,
        purpose: Purpose,
        renewed_token: &mut bool,
    ) -> Option<Duration> {
        let unprocessed = failure.retry == Retry::Unprocessed;
        if failure.is_refused_pass() && self.gate.refreshes_tokens() {
            return (!std::mem::replace(renewed_token, true)).then_some(Duration::ZERO);
        }
        // A service that keeps the history would hold the turn twice.
        let repeatable =
            unprocessed || !self.capabilities.keeps_history() || purpose == Purpose::Close;
        if !failure.kind.is_transient() || failure.retry == Retry::Never || !repeatable {
            return None;
        }
        Some(witwire_wire::backoff(self.config.retry_delay.0, try_number - 2, failure.retry_after))
    }
}

/// Adds the reply, or what there is of it, to those of the earlier steps, and gives its outcome.
pub(super) fn record(
    Judgement { result, mut fidelity, overruled }: Judgement,
    journal: &Journal,
) -> Result<Outcome, Failure> {
    let (Reply { messages, mut metadata }, result) = match result {
        Ok(reply) => {
            let outcome = if reply.has_content() { Outcome::Answered } else { Outcome::Empty };
            (reply, Ok(outcome))
        }
        Err(mut failure) => (std::mem::take(&mut *failure.partial), Err(failure)),
    };
    journal.expect_media(
        messages.iter().flat_map(|message| &message.pieces).filter_map(|piece| piece.value.media()),
    );
    let messages =
        messages.into_iter().map(|message| Message { role: reply_role(message.role), ..message });
    let mut pieces = journal.read(|attempt| attempt.response.clone());
    let first = pieces.last().map_or(0, |piece| piece.message + 1);
    let own = RecordedPiece::from_messages(messages).into_iter();
    pieces.extend(own.map(|piece| RecordedPiece { message: first + piece.message, ..piece }));
    journal.set_pieces(Section::Response, pieces);
    journal.edit(|attempt| {
        if first > 0 {
            carry_over(&mut attempt.metadata, &mut metadata);
            fidelity.keep_alteration(std::mem::take(&mut attempt.fidelity));
        }
        attempt.metadata.extend(metadata.into_iter().filter(|(key, _)| key != super::UNCONVERTED));
        attempt.fidelity = fidelity;
        attempt.overruled = overruled.or(attempt.overruled.take());
    });
    result
}

/// The last step says how a turn ended, and the usage is that of all.
fn carry_over(earlier: &mut Metadata, latest: &mut Metadata) {
    earlier.retain(|key, _| key != "finish_reason" && key != "truncated");
    let counts = latest.get_mut("usage").and_then(Value::as_object_mut).into_iter().flatten();
    for (name, count) in counts {
        let before = earlier.get("usage").and_then(|usage| usage[name].as_u64());
        if let Some((before, own)) = before.zip(count.as_u64()) {
            *count = before.saturating_add(own).into();
        }
    }
}

/// Stores what a plugin did wrong outside the attempt's own send. `purpose` says whose plugin it is.
pub(super) fn note_fault(
    judgement: Judgement,
    target: &Target,
    purpose: Purpose,
    journal: &Journal,
) {
    let (own, plugin) = (judgement.concern().map(str::to_owned), &target.plugin.identity);
    let fault = (purpose != Purpose::Target).then(|| PluginFault {
        purpose,
        target: target.name.to_string(),
        plugin: plugin.name.clone(),
        version: plugin.version.clone(),
        sha256: plugin.sha256.clone(),
        fidelity: judgement.fidelity,
        overruled: judgement.overruled,
    });
    journal.edit(|attempt| {
        let of_helper =
            |text: &String| attempt.helper_faults.iter().any(|it| it.to_string() == *text);
        let earlier = attempt.overruled.clone().filter(|it| fault.is_some() || !of_helper(it));
        attempt.overruled = earlier.or(fault.as_ref().map(ToString::to_string)).or(own);
        let is_new =
            |new: &PluginFault| attempt.helper_faults.iter().all(|it| it.target != new.target);
        let fault = fault.filter(is_new);
        attempt.helper_faults.extend(fault);
    });
}

/// The role of a piece of a reply. A plugin cannot make its reply pass for another party's turn.
fn reply_role(claimed: Role) -> Role {
    if claimed == Role::Tool { Role::Tool } else { Role::Assistant }
}
