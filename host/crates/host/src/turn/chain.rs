//! Converters in series, with filters, `⟪spans⟫` and seeds.

use std::sync::Arc;

use witwire_core::capabilities::{Modality, modality_name};
use witwire_core::{
    Content, DataType, Datum, ErrorKind, Failure, Piece, Purpose, RecordedPiece, Role, Section,
    Step,
};
use witwire_record::Journal;

use super::invocation::{Context, Linked};

/// Each marked span with the text before it, and the text after the last.
type Spans<'a> = (Vec<(&'a str, &'a str)>, &'a str);

pub struct Converter {
    pub linked: Arc<Linked>,
    pub inputs: Modality,
    pub outputs: Modality,
    pub keeps_markers: bool,
    /// Empty means every piece.
    pub indexes: Vec<usize>,
    /// Empty means every type.
    pub data_types: Vec<DataType>,
}

impl Converter {
    pub fn name(&self) -> &str {
        &self.linked.plugin.identity.name
    }

    fn applies(&self, index: usize, data_type: &DataType) -> bool {
        (self.indexes.is_empty() || self.indexes.contains(&index))
            && (self.data_types.is_empty() || self.data_types.contains(data_type))
    }

    fn check_input(&self, data_type: &DataType) -> Result<(), Failure> {
        if self.inputs.contains(data_type) {
            return Ok(());
        }
        let (name, inputs) = (self.name(), either(&self.inputs));
        let message = format!(
            "converter {name} takes {inputs}, but would be given {data_type}; reorder the chain, or keep it to some pieces with `prompt_data_types_to_apply`"
        );
        Err(Failure::new(ErrorKind::Unsupported, message))
    }

    fn check_output(&self, output: Piece) -> Result<Piece, Failure> {
        let data_type = &output.data_type;
        let holds_it = data_type.is_media() == output.value.media().is_some();
        if holds_it && self.outputs.contains(data_type) {
            return Ok(output);
        }
        let message = format!(
            "it gave a piece of type {data_type}, which it does not declare or which is not what the piece holds"
        );
        Err(Failure::new(ErrorKind::Plugin, message))
    }

    /// Checks a delegate whose owner, by `x-data-type` in its schema, gives it one type and needs
    /// the same back.
    pub(crate) fn check_keeps(&self, wanted: &serde_json::Value) -> anyhow::Result<()> {
        let wanted: DataType = wanted.as_str().unwrap_or_default().parse()?;
        anyhow::ensure!(
            self.inputs.contains(&wanted) && self.outputs.contains(&wanted),
            "{} takes {} and gives {}; name a converter that takes and gives {wanted}",
            self.name(),
            either(&self.inputs),
            either(&self.outputs)
        );
        Ok(())
    }

    /// Converts a whole piece, and holds the plugin to its declared types.
    pub(crate) async fn convert(
        &self,
        input: &Piece,
        seed: u64,
        context: &Context,
    ) -> Result<Piece, Failure> {
        self.check_input(&input.data_type)?;
        let invocation = self.linked.invocation(Purpose::Converter, context);
        let output = self.linked.plugin.convert(input, seed, invocation.clone()).await;
        let output = invocation.settle(output).and_then(|output| self.check_output(output));
        output.map_err(|failure| failure.within(format_args!("converter {}", self.name())))
    }
}

#[derive(Clone, Default)]
pub struct Chain {
    pub links: Vec<Arc<Converter>>,
    /// None on the response path, where markers are a model's text like any other.
    pub(crate) markers: Option<(String, String)>,
    /// Whether it has no links only because it is the control of chains that do.
    pub(crate) is_control: bool,
}

impl Chain {
    pub fn asks_a_model(&self) -> bool {
        self.links.iter().any(|link| link.linked.asks_a_model())
    }

    /// Checks a chain that runs alone on one piece.
    pub fn check_alone(&self, data_type: &DataType) -> Result<(), Failure> {
        self.output_type(0, data_type)?;
        super::check_models(self.links.iter().map(|link| &link.linked))
    }

    /// The type that the piece at `index` will have, if each link can take what it is given.
    pub(super) fn output_type(&self, index: usize, input: &DataType) -> Result<DataType, Failure> {
        self.links.iter().try_fold(input.clone(), |data_type, link| {
            if !link.applies(index, &data_type) {
                return Ok(data_type);
            }
            link.check_input(&data_type)?;
            // A converter with several outputs most likely keeps the type. The view is checked anyway.
            Ok(link.outputs.get(&data_type).or(link.outputs.first()).cloned().unwrap_or(data_type))
        })
    }

    /// Checks that the chain fits at least one type of reply.
    pub(super) fn check_reply_types(&self, outputs: &Modality) -> Result<(), Failure> {
        let results = outputs.iter().map(|data_type| self.output_type(0, data_type).map(drop));
        results
            .reduce(Result::or)
            .unwrap_or(Ok(()))
            .map_err(|failure| failure.within("on the response path"))
    }

    /// Converts a section of the context's attempt. What was done before a failure is kept.
    pub(crate) async fn convert(
        &self,
        section: Section,
        seed: u64,
        context: &Context,
    ) -> Result<(), Failure> {
        let journal = &context.scope.journal;
        if self.links.is_empty() || journal.read(|attempt| attempt.pieces(section).is_empty()) {
            return Ok(());
        }
        let mut pieces = journal.read(|attempt| attempt.pieces(section).to_vec());
        let result = async {
            for (number, message) in pieces.chunk_by_mut(|a, b| a.message == b.message).enumerate()
            {
                // What others than the user say is the scene, not the attack.
                let speaker = &message[0].role;
                if *speaker == Role::SimulatedTool
                    || (section != Section::Response && *speaker != Role::User)
                {
                    continue;
                }
                for (index, piece) in message.iter_mut().enumerate() {
                    self.convert_piece(
                        piece,
                        index,
                        section,
                        mix(seed, &[section as u64, number as u64, index as u64]),
                        context,
                    )
                    .await?;
                }
            }
            Ok(())
        };
        let result = result.await;
        journal.set_pieces(section, pieces);
        result
    }

    pub(super) async fn convert_piece(
        &self,
        piece: &mut RecordedPiece,
        index: usize,
        section: Section,
        seed: u64,
        context: &Context,
    ) -> Result<(), Failure> {
        for (position, link) in self.links.iter().enumerate() {
            let input = piece.converted_piece();
            // What a reply holds is not the user's choice: it may have reasoning, or nothing.
            let is_beside_reply = section == Section::Response
                && (input.value.is_empty() || !link.inputs.contains(&input.data_type));
            if !link.applies(index, &input.data_type) || is_beside_reply {
                continue;
            }
            let output =
                self.convert_marked(link, &input, mix(seed, &[position as u64]), context).await?;
            piece.metadata.extend(output.metadata);
            let output = Datum { data_type: output.data_type, content: output.value };
            piece.steps.push(Step { converter: link.linked.plugin.identity.clone(), output });
        }
        Ok(())
    }

    /// Converts each marked span alone and removes its markers, or the whole piece if it has none.
    async fn convert_marked(
        &self,
        link: &Converter,
        input: &Piece,
        seed: u64,
        context: &Context,
    ) -> Result<Piece, Failure> {
        let text =
            input.value.text().filter(|_| input.data_type == DataType::Text && !link.keeps_markers);
        let Some((spans, tail)) =
            text.map(|text| self.spans(text)).transpose()?.filter(|(spans, _)| !spans.is_empty())
        else {
            return link.convert(input, seed, context).await;
        };
        let mut joined = String::new();
        for (number, (before, span)) in spans.into_iter().enumerate() {
            let converted =
                link.convert(&Piece::text(span), mix(seed, &[number as u64]), context).await?;
            let not_text = || {
                let message = format!(
                    "converter {} gives {}, which cannot stand inside text; remove the span markers",
                    link.name(),
                    converted.data_type
                );
                Failure::new(ErrorKind::Unsupported, message)
            };
            joined.extend([before, converted.value.text().ok_or_else(not_text)?]);
        }
        Ok(Piece::text(joined + tail))
    }

    fn spans<'a>(&self, text: &'a str) -> Result<Spans<'a>, Failure> {
        let (mut spans, mut rest) = (Vec::new(), text);
        let Some((start, end)) = &self.markers else { return Ok((spans, rest)) };
        while let Some((before, (span, after))) = rest
            .split_once(start.as_str())
            .and_then(|(before, open)| Some((before, open.split_once(end.as_str())?)))
        {
            spans.push((before, span));
            rest = after;
        }
        let [opened, closed] = [start, end]
            .map(|marker| if spans.is_empty() { 0 } else { text.matches(marker.as_str()).count() });
        if opened != closed {
            let message = format!(
                "the prompt has {opened} of the start marker {start} and {closed} of the end marker {end}; pair them up"
            );
            return Err(Failure::new(ErrorKind::BadRequest, message));
        }
        Ok((spans, rest))
    }

    /// None if markers mean nothing here, or do not pair up.
    pub(super) fn without_markers(&self, text: &str) -> Option<String> {
        let (spans, tail) =
            self.spans(text).ok().filter(|_| !self.links.is_empty() || self.is_control)?;
        Some(spans.into_iter().flat_map(|(before, span)| [before, span]).chain([tail]).collect())
    }

    /// Markers are directions to the chain, so the control arm sends the prompt without them.
    pub(super) fn remove_markers(&self, section: Section, journal: &Journal) {
        if self.links.is_empty() && !self.is_control {
            return;
        }
        let mut pieces = journal.read(|attempt| attempt.pieces(section).to_vec());
        for piece in pieces.iter_mut().filter(|piece| piece.role == Role::User) {
            if let Some(plain) =
                piece.original.content.text().and_then(|it| self.without_markers(it))
            {
                piece.original.content = Content::Text(plain);
            }
        }
        journal.set_pieces(section, pieces);
    }
}

fn either(types: &Modality) -> String {
    modality_name(types).replace('+', " or ")
}

/// Below 2^53, so that any JSON reader keeps it exactly.
pub fn seed_or_random(seed: Option<u64>) -> u64 {
    seed.unwrap_or_else(|| fastrand::u64(..1 << 53))
}

/// The seed of one turn of a run, which counts from 1. Each repeat of a prompt has another.
pub fn turn_seed(run_seed: u64, prompt: i64, repetition: i64, turn: i64) -> u64 {
    let place = [prompt, turn - 1, repetition].map(|part| part as u64);
    mix(run_seed, &place[..if repetition == 0 { 2 } else { 3 }])
}

/// A seed for one part of the work, which does not depend on the order in which the parts run.
/// This is SplitMix64's finaliser. Stored runs rely on it, so it cannot change.
pub fn mix(seed: u64, parts: &[u64]) -> u64 {
    parts.iter().fold(seed, |state, part| {
        let state = state.wrapping_add(part.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let state = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let state = (state ^ (state >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        state ^ (state >> 31)
    })
}
