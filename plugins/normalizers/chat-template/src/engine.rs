//! Compiles and runs a template within limits, and words its errors.

use std::fmt::{self, Write};

use chrono::NaiveDateTime;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, Error, ErrorKind, Value};
use witwire_sdk::{Failure, FailureKind, Result};

use crate::source::Source;
use crate::{operators, python};

/// A step is an instruction or 64 bytes of data. Each byte of input allows one more.
const BASE_STEPS: u64 = 2_000_000;
/// Low enough that endless recursion ends in an error, and not at the sandbox's stack limit.
const RECURSION_LIMIT: usize = 150;
const MOST_GENERATION_TAGS: usize = 64;

pub struct Template {
    environment: Environment<'static>,
    file: String,
}

impl Template {
    pub fn compile(source: &Source, now: NaiveDateTime) -> Result<Self> {
        let file = source.file.clone();
        match environment(source, now) {
            Ok(environment) => Ok(Self { environment, file }),
            Err(error) => Err(Failure::config(format!(
                "the template is not valid Jinja: {error}; correct that line"
            ))),
        }
    }

    pub fn render(mut self, context: &serde_json::Value) -> Result<String> {
        let steps = BASE_STEPS + context.to_string().len() as u64;
        self.environment.set_fuel(Some(steps));
        let template = self.environment.get_template(&self.file);
        let rendered = template.and_then(|template| template.render(Value::from(Serde(context))));
        rendered.map_err(|error| explain(&error, &self.file, steps))
    }
}

fn environment(source: &Source, now: NaiveDateTime) -> Result<Environment<'static>, Error> {
    let mut environment = Environment::new();
    let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?;
    environment.set_syntax(syntax.clone());
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_recursion_limit(RECURSION_LIMIT);
    environment.add_function("raise_exception", raise_exception);
    environment.add_function("strftime_now", move |format: &str| strftime(now, format));
    python::install(&mut environment);

    // Jinja reads every kind of line end in a template as LF.
    let mut text = source.text.replace("\r\n", "\n").replace('\r', "\n");
    let mut rewritten = 0;
    while let Err(error) = environment.add_template_owned(source.file.clone(), text.clone()) {
        // `generation` only marks text for training, so a plain scope does as well. Letting the
        // parser find each tag spares the same words in a string or a comment.
        let found = error.range().filter(|_| rewritten < MOST_GENERATION_TAGS);
        let (range, tag) = match (found, error.detail()) {
            (Some(range), Some("unknown statement generation")) => (range, "with"),
            (Some(range), Some("unknown statement endgeneration")) => (range, "endwith"),
            _ => return Err(error),
        };
        text.replace_range(range, tag);
        rewritten += 1;
    }
    if let Some(text) = operators::as_calls(&text, syntax)? {
        environment.add_template_owned(source.file.clone(), text)?;
    }
    Ok(environment)
}

fn strftime(now: NaiveDateTime, format: &str) -> Result<String, Error> {
    let mut text = String::new();
    write!(text, "{}", now.and_utc().format(format))
        .map_err(|_| python::invalid(format!("{format:?} is not a date format")))?;
    Ok(text)
}

/// The template's own reason for refusing a conversation.
#[derive(Debug)]
struct Raised(String);

impl fmt::Display for Raised {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Raised {}

fn raise_exception(reason: String) -> Result<Value, Error> {
    Err(Error::from(ErrorKind::InvalidOperation).with_source(Raised(reason)))
}

fn explain(error: &Error, file: &str, steps: u64) -> Failure {
    let place = format!("{file}:{}", error.line().unwrap_or(1));
    let first: &(dyn std::error::Error + 'static) = error;
    for cause in std::iter::successors(Some(first), |cause| cause.source()) {
        if let Some(reason) = cause.downcast_ref::<Raised>() {
            return Failure::bad_request(format!(
                "the template refused the conversation: {reason} (in {place}); change the \
                 messages, or system_message_behavior if a system message is the cause"
            ));
        }
        if cause.downcast_ref::<Error>().is_some_and(|cause| cause.kind() == ErrorKind::OutOfFuel) {
            let message = format!(
                "the template did not finish within its limit of {steps} steps (in {place}); \
                 look there for a loop without end"
            );
            return Failure::new(FailureKind::Limit, message);
        }
    }
    Failure::bad_request(format!(
        "the template failed: {error}; correct that line, or set what it lacks in variables"
    ))
}
