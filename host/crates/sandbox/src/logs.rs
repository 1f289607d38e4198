//! A plugin's stdout and stderr: kept up to a limit, and never blocking or trapping beyond it.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use tokio::io::AsyncWrite;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};
use witwire_core::lock;

#[derive(Clone)]
pub struct Logs {
    most_bytes: usize,
    /// What is kept, and how many bytes were dropped.
    written: Arc<Mutex<(Vec<u8>, usize)>>,
}

impl Logs {
    pub fn new(most_bytes: usize) -> Self {
        Self { most_bytes, written: Arc::default() }
    }

    fn append(&self, bytes: &[u8]) {
        let (kept, dropped) = &mut *lock(&self.written);
        let room = (self.most_bytes - kept.len()).min(bytes.len());
        kept.extend_from_slice(&bytes[..room]);
        *dropped += bytes.len() - room;
    }

    pub fn text(&self) -> String {
        let (kept, dropped) = &*lock(&self.written);
        let cut = if *dropped > 0 {
            format!("\n[{dropped} more bytes of logs were dropped]\n")
        } else {
            String::new()
        };
        String::from_utf8_lossy(kept).into_owned() + &cut
    }
}

impl IsTerminal for Logs {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Logs {
    /// Only WASI 0.3 asks for this, and it is not linked.
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

#[async_trait::async_trait]
impl Pollable for Logs {
    async fn ready(&mut self) {}
}

impl OutputStream for Logs {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.append(&bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(64 << 10)
    }
}
