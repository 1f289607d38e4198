//! Why a host could not do what it was asked. A target's failure is no error, but an attempt.

use std::fmt;
use std::io::ErrorKind::{BrokenPipe, FileTooLarge, QuotaExceeded, StorageFull};

/// What a caller can do about an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Fault {
    /// The config, a file, a plugin or an argument is wrong, and the message says how to mend it.
    Input,
    /// Another send has this turn of the conversation. This one sent nothing.
    Conflict,
    /// The record or a file could not be written, so the work stopped part-way.
    Storage,
}

/// `{:#}` prints it with its causes.
pub struct Error {
    pub fault: Fault,
    cause: anyhow::Error,
}

impl Error {
    pub fn new(fault: Fault, message: String) -> Self {
        Self { fault, cause: anyhow::Error::msg(message) }
    }
}

impl From<anyhow::Error> for Error {
    fn from(cause: anyhow::Error) -> Self {
        let fault = cause.chain().find_map(|cause| {
            let is_full =
                |kind| matches!(kind, StorageFull | QuotaExceeded | FileTooLarge | BrokenPipe);
            let kind = cause.downcast_ref().map(std::io::Error::kind);
            let own = cause.downcast_ref().map(|error: &Self| error.fault);
            own.or(kind.is_some_and(is_full).then_some(Fault::Storage))
        });
        Self { fault: fault.unwrap_or(Fault::Input), cause }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.cause, f)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self:#}", self.fault)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.source()
    }
}
