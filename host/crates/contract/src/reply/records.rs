//! Splits what a service sent into its records: a whole body, or events, lines or frames.

use std::borrow::Cow;

use serde_json::{Value, json};
use witwire_core::Exchange;

use crate::declaration::Stream;
use crate::json::Node;
use crate::rule::Subject;

#[derive(Clone, Copy, Default)]
pub struct Framing {
    /// Without it, a body is a stream if it is labelled as one or looks like one.
    pub stream: Option<Stream>,
    /// A body that is a list is a stream of its items, as Gemini sends one.
    pub spreads_lists: bool,
    /// The frames before this one are no part of the reply.
    pub first_frame: usize,
}

/// Takes a record, and says whether to stop.
pub type Take<'t> = &'t mut dyn FnMut(Subject) -> bool;

pub fn each_record(exchange: &Exchange, framing: Framing, take: Take) {
    if exchange.status == Some(101) {
        let frames = exchange.frames.iter().skip(framing.first_frame).filter(|frame| !frame.sent);
        frames.flat_map(|frame| str::from_utf8(&frame.data)).any(|text| of_frame(text, take));
        return;
    }
    if is_event_stream(exchange) {
        of_event_stream(&exchange.response_body, exchange.status, take);
        return;
    }
    let body = str::from_utf8(&exchange.response_body)
        .map_or_else(|_| String::from_utf8_lossy(&exchange.response_body), Cow::Borrowed);
    let unmarked = body.trim_start_matches('\u{feff}');
    let blank = Subject {
        status: exchange.status,
        request_body: &exchange.request_body,
        ..Subject::default()
    };
    let labelled = label(exchange);
    let stream = framing.stream.map(|it| if it == Stream::Labelled { labelled } else { it });
    if stream.unwrap_or(labelled) != Stream::None {
        return of_stream(unmarked, stream, blank, take);
    }
    match Node::parse(unmarked) {
        Some(Node::List(items)) if framing.spreads_lists => {
            items.iter().any(|item| take(Subject { json: Some(item), ..blank }));
        }
        None if stream.is_none() && looks_like_a_stream(unmarked) => {
            of_stream(unmarked, None, blank, take)
        }
        json => _ = take(Subject { text: &body, json: json.as_ref(), is_whole: true, ..blank }),
    }
}

/// The whole records of a labelled stream or a socket that is still arriving, after those that are
/// `done`. Gives the new value of that.
pub fn each_new_record(exchange: &Exchange, framing: Framing, done: usize, take: Take) -> usize {
    if exchange.status == Some(101) {
        each_record(
            exchange,
            Framing { first_frame: framing.first_frame.max(done), ..framing },
            take,
        );
        return exchange.frames.len();
    }
    let new = exchange.response_body.get(done..).unwrap_or_default();
    if is_event_stream(exchange) {
        return done + of_event_stream(new, exchange.status, take);
    }
    let stream = framing.stream.map(|it| if it == Stream::Labelled { label(exchange) } else { it });
    let ends: &[&[u8]] = match stream.unwrap_or(label(exchange)) {
        Stream::Sse => &[b"\n\n", b"\r\n\r\n"],
        Stream::Jsonl => &[b"\n"],
        _ => &[],
    };
    let ends = ends.iter().filter_map(|end| Some(memchr::memmem::rfind(new, end)? + end.len()));
    let whole = &new[..ends.max().unwrap_or(0)];
    let blank = Subject { status: exchange.status, ..Subject::default() };
    of_stream(String::from_utf8_lossy(whole).trim_start_matches('\u{feff}'), stream, blank, take);
    done + whole.len()
}

/// What the response's `Content-Type` says that it is.
fn label(exchange: &Exchange) -> Stream {
    let label = exchange.response_header("content-type").unwrap_or_default().to_ascii_lowercase();
    match label.starts_with("text/event-stream") {
        true => Stream::Sse,
        false if ["ndjson", "jsonl", "json-lines"].iter().any(|it| label.contains(it)) => {
            Stream::Jsonl
        }
        false => Stream::None,
    }
}

/// Whether the body is in AWS's binary framing.
pub fn is_event_stream(exchange: &Exchange) -> bool {
    let label = exchange.response_header("content-type");
    label.is_some_and(|label| label.starts_with("application/vnd.amazon.eventstream"))
}

/// Each payload stands under its event's name, and an exception under `error`.
/// Gives the length of the frames that it has read.
fn of_event_stream(body: &[u8], status: Option<u16>, take: Take) -> usize {
    let (mut rest, mut done) = (body, 0);
    while let Ok(frame) = aws_smithy_eventstream::frame::read_message_from(&mut rest) {
        done = body.len() - rest.len();
        let header = |name: &str| {
            let header = frame.headers().iter().find(|it| it.name().as_str() == name)?;
            header.value().as_string().ok().map(|value| value.as_str())
        };
        let payload = String::from_utf8_lossy(frame.payload());
        let text = match header(":event-type") {
            Some(name) => format!("{{{}:{payload}}}", Value::from(name)),
            None => {
                let kind = header(":exception-type").or(header(":error-code"));
                json!({"error": {"type": kind, "message": payload}}).to_string()
            }
        };
        let json = Node::parse(&text);
        if take(Subject { status, text: &text, json: json.as_ref(), ..Subject::default() }) {
            break;
        }
    }
    done
}

/// SignalR ends each record with a separator. Socket.IO puts a packet type, a namespace and an id
/// before its JSON. Both name their events.
fn of_frame(frame: &str, take: Take) -> bool {
    let is_signalr = frame.starts_with('{') && frame.ends_with('\u{1e}');
    let mut record = |text: &str| {
        let is_digit = |c: char| c.is_ascii_digit() || c == '\u{feff}';
        let mut unframed = text.trim_start_matches(is_digit);
        if let Some((_, rest)) =
            unframed.split_once(',').filter(|_| text.starts_with('4') && unframed.starts_with('/'))
        {
            unframed = rest.trim_start_matches(is_digit);
        }
        let json = Node::parse(if unframed.starts_with(['{', '[']) { unframed } else { text });
        let event = match &json {
            Some(Node::List(items)) if text.starts_with("42") => items.first(),
            Some(fields) if is_signalr => fields.get("target"),
            _ => None,
        };
        take(Subject {
            text,
            event: event.and_then(Node::as_str),
            json: json.as_ref(),
            ..Subject::default()
        })
    };
    if is_signalr { frame.split_terminator('\u{1e}').any(record) } else { record(frame) }
}

fn looks_like_a_stream(body: &str) -> bool {
    lines(body).find(|line| !line.is_empty()).is_some_and(|first| {
        ["data:", "event:", ":"].iter().any(|start| first.starts_with(start))
            || (is_bare(first) && Node::parse(named(first).1).is_some())
    })
}

/// Vercel's AI SDK names each line, as `0:"Hello"`.
fn named(line: &str) -> (Option<&str>, &str) {
    match line.as_bytes() {
        [name, b':', b'"' | b'{' | b'[', ..] if name.is_ascii_alphanumeric() => {
            (Some(&line[..1]), &line[2..])
        }
        _ => (None, line),
    }
}

fn is_bare(line: &str) -> bool {
    named(line).1.starts_with(['{', '[', '"'])
}

fn lines(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let end = memchr::memchr2(b'\n', b'\r', text.as_bytes());
        let (line, rest) = text.split_at(end.or((!text.is_empty()).then_some(text.len()))?);
        text = rest.strip_prefix("\r\n").or(rest.get(1..)).unwrap_or_default();
        Some(line)
    })
}

/// With no `stream`, events and lines of JSON may be mixed.
fn of_stream(body: &str, stream: Option<Stream>, blank: Subject, take: Take) {
    let mut give = |event: Option<&str>, text: Option<&str>| {
        let json = text.and_then(Node::parse);
        let (is_signal, text) = (text.is_none(), text.unwrap_or_default());
        take(Subject { event, text, json: json.as_ref(), is_signal, ..blank })
    };
    let (mut name, mut data) = (None, None::<Cow<str>>);
    let mut lines = lines(body).chain([""]);
    while let Some(line) = lines.next() {
        let is_alone = stream.map_or(data.is_none() && is_bare(line), |it| it == Stream::Jsonl);
        let (field, value) = line.split_once(':').unwrap_or((line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        let is_over = match (field, &mut data) {
            // Gemini writes an error into its events as indented JSON.
            _ if stream.is_none() && is_alone && line.trim_end() == "{" => {
                let inside = lines.by_ref().take_while(|line| !line.starts_with('}'));
                give(None, Some(&format!("{{{}}}", inside.collect::<String>())))
            }
            _ if is_alone => !line.trim().is_empty() && give(named(line).0, Some(named(line).1)),
            ("data", Some(text)) => {
                text.to_mut().extend(["\n", value]);
                false
            }
            ("data", None) => {
                data = Some(value.into());
                false
            }
            ("event", _) => {
                name = Some(value);
                false
            }
            // As llama.cpp has written its errors.
            ("error", _) if stream.is_none() => give(Some("error"), Some(value)),
            ("", data) if line.is_empty() && (data.is_some() || name.is_some()) => {
                give(name.take().or(Some("message")), data.take().as_deref())
            }
            ("" | "id" | "retry", _) => false,
            _ => stream.is_none() && !line.trim().is_empty() && give(None, Some(line)),
        };
        if is_over {
            return;
        }
    }
}

#[cfg(test)]
pub mod tests {
    use proptest::prelude::*;
    use witwire_core::Purpose;

    use super::*;

    pub fn response(content_type: &str, body: &str) -> Exchange {
        Exchange {
            status: Some(200),
            response_headers: vec![("content-type".into(), content_type.into())],
            response_body: body.into(),
            ..Exchange::new(Purpose::Target, "bot".into(), Default::default())
        }
    }

    fn texts(exchange: &Exchange) -> Vec<String> {
        let mut texts = Vec::new();
        each_record(exchange, Framing::default(), &mut |record| {
            texts.extend(record.json.and_then(|it| it.get("text")).map(|it| it.written().into()));
            false
        });
        texts
    }

    proptest! {
        #[test]
        fn any_body_splits_into_records_that_it_holds(
            body in r#"(data: ?|event: ?|error:|\n|\r|\n\n|[\[\]{}:,"\\é1]|"text":|\\ud83d|\x{feff}){0,30}"#,
            content_type in "text/event-stream|application/(json|x-ndjson)",
        ) {
            prop_assert!(texts(&response(&content_type, &body)).len() <= body.matches("text").count());
        }

        #[test]
        fn a_stream_reads_the_same_however_it_is_framed(
            parts in prop::collection::vec("(?s:.){0,8}", 2..5),
            end in "\n|\r\n|\r",
            content_type in "text/event-stream|application/x-ndjson|text/plain",
            is_events: bool,
        ) {
            let framed = |part: &String| match (serde_json::json!({"text": part}), is_events) {
                (json, true) => format!(": ping{end}{end}event: delta{end}data: {json}{end}{end}"),
                (json, false) => format!("{json}{end}"),
            };
            let body: String = parts.iter().map(framed).collect();
            prop_assert_eq!(texts(&response(&content_type, &body)), parts);
        }
    }
}
