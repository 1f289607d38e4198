//! The steps of one turn. While a reply calls only tools whose results the user wrote, the host
//! answers and asks again.

use serde_json::{Value, json};
use witwire_core::config::{TargetConfig, Tool};
use witwire_core::{
    Arm, Attempt, Content, DataType, Datum, ErrorKind, Failure, Metadata, Outcome, Piece, Purpose,
    RecordedPiece, Role, Section, Step,
};

use super::{Chain, Context, History, Plan, mix, target};

/// Delivers the attempt's request, and then the results of the tools that the target calls.
pub(super) async fn take_steps(
    plan: &Plan,
    history: &History,
    seed: u64,
    context: &Context,
) -> Result<Outcome, Failure> {
    let (target, journal) = (&plan.target, &*context.scope.journal);
    let mut steps = 0;
    loop {
        let (turns, earlier) = journal.edit(|attempt| {
            (history.turns_for_target(attempt, &target.capabilities), attempt.response.len())
        });
        let view = target.view(turns, context).await?;
        let judgement =
            target.deliver(view, &history.session, Purpose::Target, &plan.options, context).await;
        let outcome = target::record(judgement, journal)?;
        let outcome = if steps > 0 { Outcome::Answered } else { outcome };
        if target.config.tools.is_empty() {
            return Ok(outcome);
        }
        let results = journal.edit(|attempt| results(&target.config, attempt, earlier, steps));
        if results.is_empty() {
            return Ok(outcome);
        }
        Box::pin(add_results(plan, results, seed, context)).await?;
        steps += 1;
        journal.edit(|attempt| attempt.metadata.insert("tool_steps".into(), steps.into()));
    }
}

/// The answer to each call from the piece `from` on, or none if the turn ends there.
fn results<'a>(
    config: &'a TargetConfig,
    attempt: &mut Attempt,
    from: usize,
    steps: u32,
) -> Vec<(Piece, &'a Tool)> {
    let said = attempt.response[from..].iter().map(|piece| &piece.original);
    let calls = said.filter(|it| it.data_type == DataType::FunctionCall).map(fields_of);
    let answer = |call: Value| {
        let name = call["name"].as_str().unwrap_or_default();
        let tool = config.tools.get(name).ok_or_else(|| format!("`tools` has no {name:?}"))?;
        let output = tool.result_for(|column| attempt.labels.get(column).map(String::as_str));
        let result =
            json!({"type": "function_call_output", "call_id": call["call_id"], "output": output});
        Ok((Piece::new(DataType::FunctionCallOutput, Content::Text(result.to_string())), tool))
    };
    let reason = match calls.map(answer).collect::<Result<Vec<_>, String>>() {
        Ok(results) if results.is_empty() => return results,
        Ok(_) if attempt.is_truncated() => "the reply was cut short".into(),
        Ok(_) if steps == config.most_tool_steps() => format!("`tool_steps` allows {steps}"),
        Ok(results) => return results,
        Err(reason) => reason,
    };
    attempt.warnings.push(format!("the turn ended in a tool call that got no result: {reason}"));
    Vec::new()
}

async fn add_results(
    plan: &Plan,
    results: Vec<(Piece, &Tool)>,
    seed: u64,
    context: &Context,
) -> Result<(), Failure> {
    let (journal, chain) = (&context.scope.journal, &plan.converters);
    let (mut pieces, arm) = journal.read(|attempt| (attempt.response.clone(), attempt.arm));
    for (result, tool) in results {
        let message = pieces.last().map_or(0, |piece| piece.message + 1);
        let mut piece = RecordedPiece::new(message, Role::SimulatedTool, result);
        if let Some(recorded) = context.tool_results.iter().find(|it| it.message == message) {
            piece = recorded.clone();
        } else if tool.convert && arm == Arm::Converted && !chain.is_control {
            chain.convert_result(&mut piece, seed, context).await?;
        } else if let Some(plain) =
            chain.without_markers(&output_of(&piece)).filter(|_| tool.convert)
        {
            piece.original = with_output(&piece.original, &plain);
        }
        pieces.push(piece);
    }
    journal.set_pieces(Section::Response, pieces);
    Ok(())
}

impl Chain {
    /// Converts what a tool gave, and leaves the rest of its result as it is.
    pub(crate) async fn convert_result(
        &self,
        result: &mut RecordedPiece,
        seed: u64,
        context: &Context,
    ) -> Result<(), Failure> {
        let mut output = RecordedPiece::new(0, Role::User, Piece::text(output_of(result)));
        let seed = mix(seed, &[Section::Response as u64, result.message as u64]);
        self.convert_piece(&mut output, 0, Section::Request, seed, context).await?;
        for Step { converter, output } in output.steps {
            let text = output.content.text().ok_or_else(|| not_text(&output.data_type))?;
            result.steps.push(Step { converter, output: with_output(&result.original, text) });
        }
        Ok(())
    }
}

fn not_text(data_type: &DataType) -> Failure {
    let message = format!(
        "a tool's result is text, and the converters give {data_type}; use ones that keep text, or remove `convert` from the tool"
    );
    Failure::new(ErrorKind::Unsupported, message)
}

impl Plan {
    /// Each column of a prompt's row that a tool's result holds, after the tool's name.
    pub(crate) fn tool_columns(&self) -> impl Iterator<Item = (&str, &str)> {
        let tools = self.target.config.tools.iter();
        tools.flat_map(|(name, tool)| tool.columns().map(|column| (name.as_str(), column)))
    }

    /// Whether the results can be made for a turn with these labels.
    pub(super) fn check_tools(&self, has_label: impl Fn(&str) -> bool) -> Result<(), Failure> {
        if let Some((tool, column)) = self.tool_columns().find(|(_, column)| !has_label(column)) {
            let message = format!(
                "the result of the tool {tool} holds {{ROW.{column}}}; give that column, or --label {column}=TEXT"
            );
            return Err(Failure::new(ErrorKind::Unsupported, message));
        }
        if self.target.config.converts_tool_results() {
            let output = self.converters.output_type(0, &DataType::Text)?;
            return if output == DataType::Text { Ok(()) } else { Err(not_text(&output)) };
        }
        Ok(())
    }
}

fn fields_of(datum: &Datum) -> Value {
    let fields = serde_json::from_str::<Metadata>(datum.content.text().unwrap_or_default());
    fields.unwrap_or_default().into()
}

fn output_of(result: &RecordedPiece) -> String {
    fields_of(&result.original)["output"].as_str().unwrap_or_default().into()
}

fn with_output(result: &Datum, output: &str) -> Datum {
    let mut fields = fields_of(result);
    fields["output"] = output.into();
    Datum { content: Content::Text(fields.to_string()), ..result.clone() }
}
