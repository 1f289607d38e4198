//! Why a call failed, in the form from which Python makes its exception.

use pyo3::prelude::*;
use serde::Serialize;
use witwire_host::{Error, ErrorKind, Failure, Fault, reveal};

/// Each is the name of an exception in `witwire._errors`.
#[derive(Clone, Copy, Serialize)]
pub enum Class {
    #[serde(rename = "Error")]
    Internal,
    #[serde(rename = "InputError")]
    Input,
    #[serde(rename = "ConflictError")]
    Conflict,
    #[serde(rename = "StorageError")]
    Storage,
    #[serde(rename = "PluginError")]
    Plugin,
    #[serde(rename = "ForkError")]
    Fork,
}

#[derive(Serialize)]
pub struct Problem {
    class: Class,
    message: String,
    kind: Option<ErrorKind>,
}

impl Problem {
    pub fn new(class: Class, message: &str) -> Self {
        Self { class, message: reveal(message), kind: None }
    }

    /// A plugin cannot take what it was given, so nothing ran.
    pub fn refused(failure: Failure) -> Self {
        Self { kind: Some(failure.kind), ..Self::new(Class::Input, &failure.message) }
    }

    pub fn failed(failure: Failure) -> Self {
        Self { class: Class::Plugin, ..Self::refused(failure) }
    }

    pub fn json(&self) -> String {
        serde_json::json!(self).to_string()
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let class = match error.fault {
            Fault::Conflict => Class::Conflict,
            Fault::Storage => Class::Storage,
            _ => Class::Input,
        };
        Self::new(class, &format!("{error:#}"))
    }
}

impl From<anyhow::Error> for Problem {
    fn from(error: anyhow::Error) -> Self {
        Error::from(error).into()
    }
}

impl From<Problem> for PyErr {
    fn from(problem: Problem) -> Self {
        Python::attach(|py| {
            let made = py
                .import("witwire._errors")
                .and_then(|errors| errors.call_method1("from_native", (problem.json(),)));
            made.map_or_else(|error| error, PyErr::from_value)
        })
    }
}
