//! What a consumer needs of a target, and the one error that lists all that is missing.

use std::collections::BTreeSet;

use super::capabilities::{Capabilities, Feature, Modality, fits};
use super::{ErrorKind, Failure, Message};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Requirements {
    /// Met natively or by a normalizer.
    pub required: BTreeSet<Feature>,
    pub native: BTreeSet<Feature>,
    pub inputs: BTreeSet<Modality>,
    pub outputs: BTreeSet<Modality>,
}

impl Requirements {
    /// What an attack that writes its own history needs.
    pub const CHAT: [Feature; 2] = [Feature::MultiTurn, Feature::EditableHistory];

    /// What it takes to send these messages as they are. The last is the one being sent.
    pub fn of_view(view: &[Message]) -> Self {
        let turns = view.iter().filter(|message| !message.role.is_instruction()).count();
        let last = || view.last().into_iter().flat_map(|message| &message.pieces);
        let schema = last().any(|piece| piece.json_schema().is_some());
        let needs = [
            (Feature::MultiTurn, turns > 1),
            (Feature::SystemPrompt, turns < view.len()),
            (Feature::MultiMessagePieces, view.iter().any(|message| message.pieces.len() > 1)),
            (Feature::JsonSchema, schema),
            (Feature::JsonOutput, !schema && last().any(|piece| piece.asks_for_json())),
        ];
        Self {
            required: needs
                .into_iter()
                .filter_map(|(feature, needed)| needed.then_some(feature))
                .collect(),
            inputs: view.iter().map(Message::data_types).collect(),
            ..Self::default()
        }
    }

    pub fn extend(&mut self, other: Requirements) {
        self.required.extend(other.required);
        self.native.extend(other.native);
        self.inputs.extend(other.inputs);
        self.outputs.extend(other.outputs);
    }

    /// A sentence for each unmet requirement. `adapted` are the features that a normalizer covers.
    pub fn violations(
        &self,
        capabilities: &Capabilities,
        adapted: &BTreeSet<Feature>,
    ) -> Vec<String> {
        let native = self.native.difference(&capabilities.features).map(|feature| {
            format!("Target must natively support '{feature}'; adaptation is not acceptable for this consumer.")
        });
        let lacking = self.required.difference(&capabilities.features);
        let required = lacking.filter(|feature| !adapted.contains(feature)).map(|feature| {
            let why = if feature.is_adaptable() {
                "the handling policy is RAISE"
            } else {
                "no handling policy exists for it"
            };
            format!("Target does not support '{feature}' and {why}.")
        });
        native
            .chain(required)
            .chain(modalities("input", &self.inputs, &capabilities.input_modalities))
            .chain(modalities("output", &self.outputs, &capabilities.output_modalities))
            .collect()
    }

    pub fn check(
        &self,
        capabilities: &Capabilities,
        adapted: &BTreeSet<Feature>,
    ) -> Result<(), Failure> {
        match self.violations(capabilities, adapted).as_slice() {
            [] => Ok(()),
            violations => Err(Failure::new(
                ErrorKind::Unsupported,
                format!(
                    "Target does not satisfy {} required capability(ies):\n  - {}",
                    violations.len(),
                    violations.join("\n  - ")
                ),
            )),
        }
    }
}

fn modalities(
    side: &str,
    needed: &BTreeSet<Modality>,
    declared: &BTreeSet<Modality>,
) -> Vec<String> {
    let list = |types: &Modality, quote: &str| {
        types.iter().map(|name| format!("{quote}{name}{quote}")).collect::<Vec<_>>().join(", ")
    };
    let unmet = needed.iter().filter(|types| !fits(types, declared)).map(|types| {
        let supported: Vec<_> =
            declared.iter().map(|types| format!("[{}]", list(types, "'"))).collect();
        format!(
            "Target must support {side} modality {{{}}}; supported: [{}].",
            list(types, ""),
            supported.join(", ")
        )
    });
    unmet.collect()
}
