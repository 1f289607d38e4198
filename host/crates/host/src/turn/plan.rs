//! The plugins of a send, and the check that they fit together.

use std::sync::Arc;

use witwire_core::capabilities::{Feature, Modality};
use witwire_core::requirements::Requirements;
use witwire_core::{
    Allowance, Arm, CancellationToken, ErrorKind, Failure, Message, Metadata, Piece, Role,
};

use super::invocation::Linked;
use super::{Chain, History, Scorer, Target, Turn};

#[derive(Clone)]
pub struct Plan {
    pub target: Arc<Target>,
    pub converters: Chain,
    pub response_converters: Chain,
    pub scorers: Vec<Scorer>,
    /// For the target plugin.
    pub options: Metadata,
    pub(crate) stop: CancellationToken,
}

impl Plan {
    /// The same plan for another target, or the same target with other settings.
    pub fn with_target(&self, target: Arc<Target>) -> Self {
        Self { target, ..self.clone() }
    }

    /// Converters change a prompt, unless they are for a tool's result.
    pub(crate) fn converts_prompt(&self) -> bool {
        !self.converters.is_control && !self.target.config.converts_tool_results()
    }

    /// Whether the reply is what the target first says, which can then be passed on as it arrives.
    pub fn can_stream(&self) -> bool {
        self.response_converters.links.is_empty() && self.target.config.tools.is_empty()
    }

    /// The digests of its components.
    pub fn digests(&self) -> Vec<&str> {
        let converters = self.converters.links.iter().chain(&self.response_converters.links);
        let helpers = converters
            .map(|link| &link.linked)
            .chain(self.target.pipeline.all().map(|normalizer| normalizer.linked()))
            .chain(self.scorers.iter().map(|scorer| &scorer.linked));
        let plugins = helpers.map(|linked| &linked.plugin).chain([&*self.target.plugin]);
        plugins.map(|plugin| plugin.identity.sha256.as_str()).collect()
    }

    /// Whether its plugins can carry this turn as the first of a conversation.
    pub fn check_first(&self, turn: &Turn) -> Result<(), Failure> {
        self.check(self.requirements(&History::default(), turn, Arm::Converted))
    }

    /// What the target must support for this input, once it is converted.
    pub(crate) fn requirements(
        &self,
        conversation: &History,
        input: &Turn,
        arm: Arm,
    ) -> Result<Requirements, Failure> {
        self.check_tools(|name| input.labels.contains_key(name))?;
        let outline = |message: &Message| {
            let converted =
                arm == Arm::Converted && message.role == Role::User && self.converts_prompt();
            let pieces = message.pieces.iter().enumerate().map(|(index, piece)| {
                let data_type = if converted {
                    self.converters.output_type(index, &piece.data_type)?
                } else {
                    piece.data_type.clone()
                };
                Ok(Piece { data_type, metadata: piece.metadata.clone(), ..Piece::text("") })
            });
            Ok::<_, Failure>(Message::new(
                message.role.clone().real(),
                pieces.collect::<Result<_, Failure>>()?,
            ))
        };
        let mut turns = conversation.earlier(&self.target.capabilities);
        let prepended = input.prepended.iter().map(outline).collect::<Result<Vec<_>, _>>()?;
        if self.target.flattens(&prepended) {
            check_stays_text(&input.prepended, &prepended)?;
        }
        if !prepended.is_empty() {
            turns.prepended = prepended;
        }
        turns.current = outline(&input.message)?;
        turns.drop_unanswered_calls();
        Ok(self.target.requirements(turns))
    }

    /// Holds the target to `requirements`, and each converter's and scorer's model to its own.
    /// One failure lists every violation.
    pub(crate) fn check(&self, requirements: Result<Requirements, Failure>) -> Result<(), Failure> {
        let mut problems = Vec::new();
        let own = requirements.unwrap_or_else(|failure| {
            problems.push(failure.message);
            Requirements::default()
        });
        if !self.response_converters.links.is_empty() {
            let outputs: Modality =
                self.target.capabilities.output_modalities.iter().flatten().cloned().collect();
            problems.extend(
                self.response_converters
                    .check_reply_types(&outputs)
                    .err()
                    .map(|failure| failure.message),
            );
        }
        let mut needs = vec![(self.target.clone(), own)];
        self.helpers().for_each(|linked| linked.add_needs(&mut needs));
        problems.extend(unmet(&needs));
        if problems.is_empty() {
            Ok(())
        } else {
            Err(Failure::new(ErrorKind::Unsupported, problems.join("\n")))
        }
    }

    /// Its converters and scorers.
    fn helpers(&self) -> impl Iterator<Item = &Arc<Linked>> {
        let converters = self.converters.links.iter().chain(&self.response_converters.links);
        converters.map(|link| &link.linked).chain(self.scorers.iter().map(|scorer| &scorer.linked))
    }

    /// A limit on money needs the prices of every target that is called.
    pub(crate) fn check_limits(&self, allowance: &Allowance) -> anyhow::Result<()> {
        let mut called = vec![(self.target.clone(), Requirements::default())];
        self.helpers().for_each(|linked| linked.add_needs(&mut called));
        match called
            .iter()
            .find(|(target, _)| allowance.cost.is_some() && target.config.prices.is_none())
        {
            Some((target, _)) => anyhow::bail!(
                "--max-cost needs the prices of `{0}`; add to [targets.{0}], for a million tokens each:\n  prices = {{ input = 2.50, output = 10.00 }}",
                target.name
            ),
            None => Ok(()),
        }
    }

    /// What is allowed, but likely a mistake.
    pub fn doubts(&self) -> impl Iterator<Item = &'static str> + use<> {
        let only_response =
            self.converters.links.is_empty() && !self.response_converters.links.is_empty();
        only_response.then_some("the converters are only on the response path, so prompts are sent unchanged; -c converts a prompt").into_iter()
    }

    /// What a script of several turns needs beyond each turn's own needs.
    pub(crate) fn script_requirements(&self, input: &Turn) -> Requirements {
        let repeats_history = self.target.flattens(&input.prepended);
        let required = (!repeats_history).then_some(Feature::MultiTurn).into_iter().collect();
        Requirements { required, ..Requirements::default() }
    }
}

/// Flattened history would hold a placeholder where the user wrote words.
fn check_stays_text(written: &[Message], converted: &[Message]) -> Result<(), Failure> {
    let became_media = |(written, converted): (&Message, &Message)| {
        let mut pairs = written.pieces.iter().zip(&converted.pieces);
        pairs.any(|(before, after)| !before.data_type.is_media() && after.data_type.is_media())
    };
    match written.iter().zip(converted).position(became_media) {
        None => Ok(()),
        Some(index) => Err(Failure::new(
            ErrorKind::Unsupported,
            format!(
                "the converters turn message {} of the history into media, but this target gets its history flattened \
                 into text; leave out the history or that converter",
                index + 1
            ),
        )),
    }
}

/// Holds the models of converters or scorers to what those need of them.
pub fn check_models<'a>(plugins: impl Iterator<Item = &'a Arc<Linked>>) -> Result<(), Failure> {
    let mut needs = Vec::new();
    plugins.for_each(|linked| linked.add_needs(&mut needs));
    match unmet(&needs).as_slice() {
        [] => Ok(()),
        problems => Err(Failure::new(ErrorKind::Unsupported, problems.join("\n"))),
    }
}

/// A paragraph for each target that does not meet what is needed of it.
fn unmet(needs: &[(Arc<Target>, Requirements)]) -> Vec<String> {
    needs
        .iter()
        .filter_map(|(target, requirements)| target.check(requirements).err())
        .map(|failure| failure.message)
        .collect()
}
