//! The view of a conversation that one send uses: what the normalizers make of the stored turns.

use std::collections::BTreeSet;
use std::sync::Arc;

use witwire_core::capabilities::Feature;
use witwire_core::requirements::Requirements;
use witwire_core::{DataType, ErrorKind, Failure, Message, Piece, Purpose, Role, View};

use super::Target;
use super::invocation::{Context, Linked};

/// The stored turns and the message being sent.
pub struct Turns {
    pub prepended: Vec<Message>,
    pub live: Vec<Message>,
    pub current: Message,
}

impl Turns {
    /// Services reject a call that no result follows. Says whether the target had made one.
    pub(super) fn drop_unanswered_calls(&mut self) -> bool {
        let holds = |message: &Message, kind| message.pieces.iter().any(|it| it.data_type == kind);
        let (mut is_answered, mut found) =
            (holds(&self.current, DataType::FunctionCallOutput), false);
        for message in self.live.iter_mut().rev() {
            if !is_answered
                && message.role == Role::Assistant
                && holds(message, DataType::FunctionCall)
            {
                message.pieces.retain(|it| {
                    !matches!(it.data_type, DataType::FunctionCall | DataType::Reasoning)
                });
                message.pieces.extend(message.pieces.is_empty().then(|| Piece::text("")));
                found = true;
            }
            is_answered = holds(message, DataType::FunctionCallOutput);
        }
        found
    }
}

/// A validated view.
pub struct Outgoing {
    pub messages: Vec<Message>,
    /// How many leading messages the service already holds.
    pub delivered: usize,
}

#[derive(Clone)]
pub struct Normalizer(pub(crate) Arc<Linked>);

impl Normalizer {
    pub fn name(&self) -> &str {
        &self.0.plugin.identity.name
    }

    pub fn linked(&self) -> &Arc<Linked> {
        &self.0
    }

    pub(crate) async fn normalize(
        &self,
        conversation: &[Message],
        context: &Context,
    ) -> Result<View, Failure> {
        let invocation = self.0.invocation(Purpose::Converter, context);
        let view = self.0.plugin.normalize(conversation, invocation.clone()).await;
        invocation
            .settle(view)
            .map_err(|failure| failure.within(format_args!("normalizer {}", self.name())))
    }

    /// Replaces the messages by their view. A text view becomes one user message.
    async fn apply(&self, messages: &mut Vec<Message>, context: &Context) -> Result<(), Failure> {
        let view = self.normalize(messages, context).await?;
        let warnings = Box::pin(self.dropped(messages, &view)).await;
        *messages = match view {
            View::Messages(view) => view,
            View::Text(text) => {
                let asking = messages
                    .last()
                    .into_iter()
                    .flat_map(|message| &message.pieces)
                    .find(|piece| piece.asks_for_json());
                let metadata = asking.map(|piece| piece.metadata.clone()).unwrap_or_default();
                vec![Message::new(Role::User, vec![Piece { metadata, ..Piece::text(text) }])]
            }
        };
        context.scope.journal.edit(|attempt| {
            attempt.normalizers.push(self.0.plugin.identity.clone());
            attempt.warnings.extend(warnings);
        });
        if messages.is_empty() {
            return Err(Failure::new(
                ErrorKind::Plugin,
                format!("normalizer {} left no message to send", self.name()),
            ));
        }
        Ok(())
    }
}

/// A target's normalizers, in the order in which they run.
#[derive(Clone, Default)]
pub struct Pipeline {
    /// Flatten prepended history for a target that cannot be given earlier turns.
    pub prepended: Vec<Normalizer>,
    /// Each stands in for a feature that the target lacks.
    pub adapters: Vec<(Feature, Normalizer)>,
    /// The target's own `normalizers`.
    pub last: Vec<Normalizer>,
    /// One of `last` renders any conversation as one text, as a chat template does.
    pub renders_text: bool,
}

impl Pipeline {
    pub fn all(&self) -> impl Iterator<Item = &Normalizer> {
        self.prepended.iter().chain(self.on_every_send())
    }

    fn adapts(&self, feature: Feature) -> bool {
        self.adapters.iter().any(|(adapted, _)| *adapted == feature)
    }

    pub fn on_every_send(&self) -> impl Iterator<Item = &Normalizer> {
        self.adapters.iter().map(|(_, normalizer)| normalizer).chain(&self.last)
    }
}

impl Target {
    /// The features that a normalizer stands in for.
    pub fn adapted(&self) -> BTreeSet<Feature> {
        let rendered =
            [Feature::MultiTurn, Feature::SystemPrompt, Feature::MultiMessagePieces].into_iter();
        let rendered = rendered.filter(|_| self.pipeline.renders_text);
        self.pipeline.adapters.iter().map(|(feature, _)| *feature).chain(rendered).collect()
    }

    pub fn check(&self, requirements: &Requirements) -> Result<(), Failure> {
        requirements
            .check(&self.capabilities, &self.adapted())
            .map_err(|failure| self.with_advice(failure))
    }

    fn with_advice(&self, failure: Failure) -> Failure {
        let advice = format!(
            "If the endpoint does support this, say so in `capabilities` of [targets.{}]; where the policy is RAISE, \
             `policy = {{ FLAG = \"adapt\" }}` lets a normalizer stand in.",
            self.name
        );
        Failure { message: format!("{}\n{advice}", failure.message), ..failure }
    }

    /// Whether prepended turns reach the target inside the prompt. Instructions alone follow the policy.
    pub(super) fn flattens(&self, prepended: &[Message]) -> bool {
        !self.pipeline.prepended.is_empty()
            && prepended.iter().any(|message| !message.role.is_instruction())
    }

    /// Whether the written history has reasoning that is left out, as the target's own would be.
    fn drops_reasoning(&self, prepended: &[Message]) -> bool {
        let mut pieces = prepended.iter().flat_map(|message| &message.pieces);
        pieces.any(|piece| piece.data_type == DataType::Reasoning)
            && !self.capabilities.takes_reasoning()
            && !self.pipeline.renders_text
    }

    /// Splits the turns into those that the service holds, those to flatten into the prompt, and
    /// those to send as they are.
    fn arrange(&self, Turns { mut prepended, live, current }: Turns) -> [Vec<Message>; 3] {
        if self.drops_reasoning(&prepended) {
            for message in &mut prepended {
                message.pieces.retain(|piece| piece.data_type != DataType::Reasoning);
                message.pieces.extend(message.pieces.is_empty().then(|| Piece::text("")));
            }
        }
        if self.capabilities.keeps_history() && !live.is_empty() {
            let sent_apart =
                self.capabilities.has(Feature::SystemPrompt) && !self.flattens(&prepended);
            prepended.retain(|_| sent_apart);
            [[prepended, live].concat(), Vec::new(), vec![current]]
        } else if self.flattens(&prepended) {
            [Vec::new(), prepended, vec![current]]
        } else {
            prepended.extend(live.into_iter().chain([current]));
            [Vec::new(), Vec::new(), prepended]
        }
    }

    /// What it takes to send these turns, as far as that is known before the normalizers run.
    pub(super) fn requirements(&self, turns: Turns) -> Requirements {
        let [_, flattened, mut structured] = self.arrange(turns);
        let squashes = self.pipeline.adapts(Feature::MultiTurn)
            && structured.iter().filter(|message| !message.role.is_instruction()).count() > 1;
        let mut requirements = Requirements::default();
        if squashes || !flattened.is_empty() {
            // Earlier turns become one text with the prompt's own, whatever they hold.
            if structured.iter().any(|message| message.role.is_instruction()) {
                requirements.required.insert(Feature::SystemPrompt);
            }
            structured.drain(..structured.len() - 1);
            let pieces = &mut structured[0].pieces;
            let text = pieces.extract_if(.., |piece| is_text(piece)).reduce(|first, _| first);
            pieces.push(text.unwrap_or_else(|| Piece::text("")));
        }
        requirements.extend(Requirements::of_view(&structured));
        if self.pipeline.renders_text {
            requirements.inputs.retain(|types| types.iter().any(DataType::is_media));
        }
        if !self.pipeline.last.is_empty() && !self.pipeline.renders_text {
            // They may change anything, so only the view itself can be checked.
            return Requirements::default();
        }
        requirements
    }

    pub(super) async fn view(&self, turns: Turns, context: &Context) -> Result<Outgoing, Failure> {
        let warn =
            |warning: String| context.scope.journal.edit(|attempt| attempt.warnings.push(warning));
        let had_live_turns = !turns.live.is_empty();
        if self.drops_reasoning(&turns.prepended) {
            warn("the reasoning in the history was not sent, as the target takes none; memory has it".into());
        }
        let [held, mut flattened, mut messages] = self.arrange(turns);
        // A chat template has a form of its own for tool calls and reasoning.
        let at_risk = |messages: &[Message]| {
            let pieces = messages.iter().flat_map(|message| &message.pieces);
            let is_rendered =
                |piece: &Piece| self.pipeline.renders_text && !piece.data_type.is_media();
            pieces.filter(|piece| !is_text(piece) && !is_rendered(piece)).count()
        };
        let before = at_risk(&flattened) + at_risk(&messages);

        if !flattened.is_empty() {
            if had_live_turns {
                warn("the target is single-turn, so it got the prepended turns and this one, and none in between".into());
            }
            // The prompt's own media stays media.
            let media: Vec<_> =
                messages[0].pieces.extract_if(.., |piece| !is_text(piece)).collect();
            flattened.extend(messages.into_iter().filter(|message| !message.pieces.is_empty()));
            for normalizer in &self.pipeline.prepended {
                normalizer.apply(&mut flattened, context).await?;
            }
            flattened.last_mut().into_iter().for_each(|last| last.pieces.extend_from_slice(&media));
            messages = flattened;
        }
        for (feature, normalizer) in &self.pipeline.adapters {
            if Requirements::of_view(&messages).required.contains(feature) {
                if *feature == Feature::SystemPrompt {
                    // A target with no system role has no developer role either.
                    let instructions = messages.iter_mut().filter(|it| it.role.is_instruction());
                    instructions.for_each(|message| message.role = Role::System);
                }
                normalizer.apply(&mut messages, context).await?;
                if *feature == Feature::JsonSchema && !self.capabilities.has(Feature::JsonOutput) {
                    // The text now asks for JSON, which is all that this target can be told.
                    messages
                        .iter_mut()
                        .flat_map(|message| &mut message.pieces)
                        .for_each(|piece| drop(piece.metadata.shift_remove("response_format")));
                }
            }
        }
        for normalizer in &self.pipeline.last {
            normalizer.apply(&mut messages, context).await?;
        }
        for message in &mut messages {
            message.role = std::mem::replace(&mut message.role, Role::User).real();
            message.pieces.iter_mut().for_each(|piece| piece.original = None);
        }

        if let lost @ 1.. = before.saturating_sub(at_risk(&messages)) {
            warn(format!(
                "{lost} piece(s) of media or other structured content reached the target only as a text placeholder; memory has them whole"
            ));
        }
        Requirements::of_view(&messages)
            .check(&self.capabilities, &BTreeSet::new())
            .map_err(|failure| self.with_advice(failure))?;
        let delivered = held.len();
        messages.splice(..0, held);
        Ok(Outgoing { messages, delivered })
    }
}

fn is_text(piece: &Piece) -> bool {
    piece.data_type == DataType::Text
}
