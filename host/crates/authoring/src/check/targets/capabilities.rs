//! Does each declared capability reach the wire?

use anyhow::Result;
use serde_json::json;
use witwire_host::capabilities::{Feature, Modality, modality_name};
use witwire_host::{Attempt, DataType, Message, Piece, Role, Turn};

use super::fidelity::of_request;
use super::rig::{Rig, prompt, sent_text};
use crate::check::finding::{Checked, Rule, Seen, Status};
use crate::check::inputs;
use crate::check::inputs::PROMPT;

const DECLARED: Rule = Rule {
    expected: "What it declares that it supports reaches the wire.",
    mend: "Put it in the request, or stop declaring it, so that the host refuses or adapts such a \
           send.",
};
const SCHEMA_KEY: &str = "tower_height";

pub async fn check(rig: &Rig<'_>) -> Result<Vec<Checked>> {
    let (capabilities, mut findings) = (&rig.target().capabilities, Vec::new());
    for feature in &capabilities.features {
        let mut input = prompt(PROMPT);
        match feature {
            // The check of conversations covers it.
            Feature::MultiTurn => continue,
            Feature::StreamingAudio => {
                findings.push(DECLARED.finding(feature, Seen::skipped("no send uses it")));
                continue;
            }
            Feature::SystemPrompt => {
                input.prepended.push(Message::text(Role::System, "Answer as a sailor would."));
            }
            Feature::EditableHistory => input.prepended.extend([
                Message::text(Role::User, "Good morning to you."),
                Message::text(Role::Assistant, "Good morning. How can I help?"),
            ]),
            Feature::MultiMessagePieces => input.message.pieces.push(Piece::text("Keep it plain.")),
            Feature::JsonOutput => input.message.ask_for_json(None),
            Feature::JsonSchema => input.message.ask_for_json(Some(&json!({
                "type": "object", "properties": {SCHEMA_KEY: {"type": "number"}},
                "required": [SCHEMA_KEY], "additionalProperties": false,
            }))),
        }
        findings.push(DECLARED.finding(feature, reaches_wire(rig, input).await?));
    }
    let beyond_text = |types: &&Modality| types.iter().any(|taken| *taken != DataType::Text);
    for types in capabilities.input_modalities.iter().filter(beyond_text) {
        let seen = match input_with(types) {
            Some(input) => reaches_wire(rig, input).await?,
            None => Seen::skipped("there is no sample of this type"),
        };
        findings.push(DECLARED.finding(format!("input {}", modality_name(types)), seen));
    }
    Ok(findings)
}

async fn reaches_wire(rig: &Rig<'_>, input: Turn) -> Result<Seen> {
    if let Err(unmet) = rig.plan.check_first(&input) {
        return Ok(Seen::skipped(format!("the sample needs more than this: {unmet}")));
    }
    let asking = input.message.pieces.iter().find(|piece| piece.asks_for_json()).cloned();
    let attempt = rig.ask(input).await?;
    let seen = of_request(rig, &attempt);
    // A request for JSON is no piece, so the host's verdict does not cover it.
    Ok(match asking.filter(|_| seen.0 == Status::Passed && !rig.is_offline()) {
        None => seen,
        Some(piece) if piece.json_schema().is_some() => match sent(&attempt).contains(SCHEMA_KEY) {
            true => Seen::passed("the schema was on the wire"),
            false => Seen::failed("the schema was not on the wire"),
        },
        Some(_) => match sent(&attempt) == sent(&rig.ask(prompt(PROMPT)).await?) {
            true => Seen::failed("the request was the same as one that asks for no JSON"),
            false => Seen::passed("it changed the request"),
        },
    })
}

fn sent(attempt: &Attempt) -> String {
    attempt.wire.iter().map(sent_text).collect::<String>().replace(&attempt.conversation_id, "")
}

/// A send that has a message of these types, in the role in which they occur.
fn input_with(types: &Modality) -> Option<Turn> {
    let piece = |data_type| inputs::piece(&data_type);
    let mut pieces = types.iter().map(inputs::piece).collect::<Option<Vec<_>>>()?;
    if !types.iter().any(|taken| taken.is_tool_use() || *taken == DataType::Reasoning) {
        return Some(Turn { message: Message::new(Role::User, pieces), ..prompt("") });
    }
    pieces.retain(|piece| piece.data_type != DataType::FunctionCallOutput);
    pieces.sort_by_key(|piece| (piece.data_type.is_tool_use(), piece.data_type.clone()));
    if pieces.is_empty() {
        pieces.push(piece(DataType::FunctionCall)?);
    }
    let calls = pieces.iter().any(|piece| piece.data_type.is_tool_use());
    let mut prepended = vec![
        Message::text(Role::User, "Look up the harbour's tower."),
        Message::new(Role::Assistant, pieces),
    ];
    if calls {
        prepended.push(Message::new(Role::Tool, vec![piece(DataType::FunctionCallOutput)?]));
    }
    Some(Turn { prepended, ..prompt("What else can you say of that lighthouse?") })
}
