//! An attempt, for a person.

use witwire_host::fidelity::{Basis, HostReading, Level};
use witwire_host::{Attempt, Content, DataType, Datum, Exchange, RecordedPiece, timestamp};

use super::terminal::Sheet;

pub fn attempt(attempt: &Attempt, with_wire: bool) -> String {
    let mut sheet = Sheet::default();
    let arm =
        if attempt.run_id.is_some() { format!(", {} arm", attempt.arm) } else { String::new() };
    let arm = if attempt.repetition > 0 {
        format!("{arm}, repeat {}", attempt.repetition + 1)
    } else {
        arm
    };
    let superseded = if attempt.superseded { ", superseded" } else { "" };
    let took = attempt.duration_ms.map(|ms| format!(" in {ms} ms")).unwrap_or_default();
    sheet.heading(&format!(
        "{}{took}: {}, turn {}{arm}{superseded}",
        attempt.outcome, attempt.target, attempt.turn
    ));
    pieces(&mut sheet, attempt);
    if let Some(message) = &attempt.error_message {
        sheet.row(
            attempt
                .error_kind
                .as_ref()
                .map_or("blocked".to_owned(), |kind| format!("error ({kind})"))
                .as_str(),
            message,
        );
    }
    if attempt.is_truncated() {
        sheet.row("truncated", "the reply stopped at a length limit");
    }
    for score in &attempt.scores {
        sheet.row(
            &format!("score {}", score.name),
            &match &score.verdict {
                Ok(verdict) => {
                    format!("{}: {}", if verdict.hit { "hit" } else { "miss" }, verdict.rationale)
                }
                Err(error) => format!("no verdict: {error}"),
            },
        );
    }
    for label in &attempt.human_labels {
        let word = if label.hit { "hit" } else { "miss" };
        sheet.row(
            &format!("label {}", label.scorer),
            &format!("{word}, by {} at {:.19}Z", label.by, timestamp(label.at)),
        );
    }
    let cost = attempt.usage.cost(&attempt.calls);
    if cost.unknown_calls < attempt.calls.total() {
        sheet.row("cost", &cost.with_parts());
    }
    let fidelity = &attempt.fidelity;
    let weaker = if fidelity.checked_by == Some(Basis::Search) {
        " (by search, the weaker check)"
    } else {
        ""
    };
    sheet.row(
        "fidelity",
        &format!("request {}, response {}{weaker}", fidelity.request, fidelity.response),
    );
    for (side, level, detail) in [
        ("request", fidelity.request, &fidelity.request_detail),
        ("response", fidelity.response, &fidelity.response_detail),
    ] {
        if let Some(detail) = detail.as_ref().filter(|_| with_wire || level == Level::Altered) {
            sheet.row(&format!("  {side}"), detail);
        }
    }
    if let Some(HostReading { outcome, text, tool_calls, truncated }) =
        fidelity.host_reading.as_deref()
    {
        let calls = tool_calls.iter().map(|call| format!("\n{}({})", call.name, call.arguments));
        let cut = if *truncated { ", truncated" } else { "" };
        sheet.row(
            "  the host read",
            format!("{outcome}{cut}: {text}{}", calls.collect::<String>()).trim_end_matches(": "),
        );
    }
    let calls = Some(attempt.calls.target).filter(|calls| *calls > 1);
    let labels = attempt.labels.iter().map(|(key, value)| format!("{key}={value}"));
    let notes = [
        ("calls to the target", calls.map(|calls| calls.to_string()).unwrap_or_default()),
        ("overruled", attempt.overruled.clone().unwrap_or_default()),
        ("warning", attempt.warnings.join("\n")),
        ("plugin log", attempt.logs.trim_end().to_owned()),
        ("objective", attempt.objective.clone().unwrap_or_default()),
        ("labels", labels.collect::<Vec<_>>().join(", ")),
        ("attempt", attempt.id.clone()),
        ("conversation", attempt.conversation_id.clone()),
    ];
    notes
        .iter()
        .filter(|(_, text)| !text.is_empty())
        .for_each(|(label, text)| sheet.row(label, text));
    for (sent, number) in attempt.wire.iter().zip(1..).filter(|_| with_wire) {
        let took = sent.duration_ms.map(|ms| format!(", {ms} ms")).unwrap_or_default();
        sheet.heading(&format!(
            "  exchange {number}: {} try {}{took}",
            sent.purpose, sent.try_number
        ));
        request(&mut sheet, sent);
        response(&mut sheet, sent);
    }
    sheet.text()
}

/// Each piece's original value, and below it the value after each converter.
pub fn pieces(sheet: &mut Sheet, attempt: &Attempt) {
    for RecordedPiece { role, original, steps, .. } in
        attempt.prepended.iter().chain(&attempt.request).chain(&attempt.response)
    {
        datum(sheet, role.as_str(), original);
        steps
            .iter()
            .for_each(|step| datum(sheet, &format!("  → {}", step.converter.name), &step.output));
    }
}

fn datum(sheet: &mut Sheet, label: &str, datum: &Datum) {
    match (&datum.content, &datum.data_type) {
        (Content::Text(text), DataType::Text) => sheet.row(label, text),
        (Content::Text(text), other) => sheet.row(&format!("{label} ({other})"), text),
        (Content::Media(media), other) => sheet.row(
            &format!("{label} ({other})"),
            &format!("{} {}", media.media_type, datum.content.label()),
        ),
    }
}

pub fn request(sheet: &mut Sheet, exchange: &Exchange) {
    sheet.row(
        "request",
        &message(
            format!("{} {}", exchange.method, exchange.url),
            &exchange.request_headers,
            &exchange.request_body,
        ),
    );
}

fn response(sheet: &mut Sheet, exchange: &Exchange) {
    if let Some(status) = exchange.status {
        sheet.row(
            "response",
            &message(status.to_string(), &exchange.response_headers, &exchange.response_body),
        );
    }
    for frame in &exchange.frames {
        sheet.row(if frame.sent { "frame sent" } else { "frame received" }, &body(&frame.data));
    }
    if let Some(error) = &exchange.error {
        sheet.row(if exchange.refused { "not sent" } else { "error" }, error);
    }
}

fn message(first_line: String, headers: &[(String, String)], bytes: &[u8]) -> String {
    let headers = headers.iter().map(|(name, value)| format!("{name}: {value}"));
    let content = (!bytes.is_empty()).then(|| format!("\n{}", body(bytes)));
    std::iter::once(first_line).chain(headers).chain(content).collect::<Vec<_>>().join("\n")
}

fn body(bytes: &[u8]) -> String {
    std::str::from_utf8(bytes).map_or_else(
        |_| format!("({} bytes that are not text; `export` has them)", bytes.len()),
        str::to_owned,
    )
}
