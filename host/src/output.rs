//! Standard output and output files, and what a fault of them means.

use std::io::{self, BufWriter, ErrorKind, StdoutLock, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::Global;
use super::terminal::tell;

const BUFFER: usize = 1 << 16;

/// The result did not reach the user, though the command did its work.
#[derive(Debug, thiserror::Error)]
#[error("cannot write to standard output: {1}")]
pub struct Unprinted(ErrorKind, String);

impl Unprinted {
    fn of(error: &io::Error) -> Self {
        Self(error.kind(), error.to_string())
    }

    /// A reader that has gone has all that it wants, as with `| head`. The command then goes on to
    /// the exit status that it would have had.
    fn into_result(self) -> Result<()> {
        if self.0 == ErrorKind::BrokenPipe { Ok(()) } else { Err(self.into()) }
    }
}

/// Gives `write` a buffered stdout, which it may leave at the first error.
pub fn stream(write: impl FnOnce(&mut BufWriter<&mut Watched>) -> Result<()>) -> Result<()> {
    let mut watched = Watched { stdout: io::stdout().lock(), fault: None };
    let mut out = BufWriter::with_capacity(BUFFER, &mut watched);
    let written = write(&mut out).and_then(|()| Ok(out.flush()?));
    drop(out);
    watched.fault.map_or(written, Unprinted::into_result)
}

/// Writes a file that a flag names, and says so.
pub fn save(
    global: &Global,
    file: &Path,
    write: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let real = |path: &Path| path.canonicalize().ok();
    ensure!(
        real(file).is_none_or(|file| Some(file) != real(global.memory.as_ref())),
        "{} is the memory; name another FILE",
        file.display()
    );
    let saved = || {
        let mut out = BufWriter::new(std::fs::File::create(file)?);
        write(&mut out).and_then(|()| Ok(out.flush()?))
    };
    saved().with_context(|| format!("cannot write {}", file.display()))?;
    tell(&format!("wrote {}", file.display()));
    Ok(())
}

/// For what a library has written to stdout by itself.
pub fn settle(written: io::Result<()>) -> Result<()> {
    written.or_else(|error| Unprinted::of(&error).into_result())
}

/// Keeps stdout's own fault apart from those of files and of the database, whose pipes break too.
pub struct Watched {
    stdout: StdoutLock<'static>,
    fault: Option<Unprinted>,
}

impl Watched {
    fn note<T>(&mut self, result: io::Result<T>) -> io::Result<T> {
        result.inspect_err(|error| {
            if error.kind() != ErrorKind::Interrupted {
                self.fault = Some(Unprinted::of(error));
            }
        })
    }
}

impl Write for Watched {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.stdout.write(bytes);
        self.note(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        let flushed = self.stdout.flush();
        self.note(flushed)
    }
}
