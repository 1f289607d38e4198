//! An HTTP/1.1 server on loopback that answers as a test says, faults included.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

/// A request as the server received it.
#[derive(Clone, Debug)]
pub struct Seen {
    /// How many requests came before it.
    pub index: usize,
    pub method: String,
    /// With the query.
    pub path: String,
    /// Names in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Seen {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn text(&self) -> &str {
        std::str::from_utf8(&self.body).unwrap()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    /// The text of the last message of a chat request.
    pub fn prompt(&self) -> String {
        let body = self.json();
        let last = body["messages"].as_array().and_then(|messages| messages.last());
        last.and_then(|message| message["content"].as_str()).unwrap_or_default().to_owned()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Complete,
    Cut,
    KeptOpen,
}

/// What the server does with a request.
#[derive(Clone)]
pub struct Answer {
    status: u16,
    headers: Vec<(String, String)>,
    chunks: Vec<Vec<u8>>,
    delay: Duration,
    pause: Duration,
    ending: Ending,
}

impl Answer {
    pub fn new(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self::chunks(status, content_type, vec![body.into()])
    }

    /// A body whose parts are written one by one, with a pause between them.
    pub fn chunks(status: u16, content_type: &str, chunks: Vec<Vec<u8>>) -> Self {
        let headers = vec![("content-type".into(), content_type.into())];
        let (delay, pause) = (Duration::ZERO, Duration::from_millis(2));
        Self { status, headers, chunks, delay, pause, ending: Ending::Complete }
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::new(status, "application/json", body.to_string())
    }

    /// A finished OpenAI chat completion.
    pub fn chat(text: &str) -> Self {
        let message = json!({"role": "assistant", "content": text});
        let choice = json!({"index": 0, "message": message, "finish_reason": "stop"});
        let usage = json!({"prompt_tokens": 9, "completion_tokens": 2});
        Self::json(200, json!({"model": "mock", "choices": [choice], "usage": usage}))
    }

    /// Server-sent events, one for each item of data.
    pub fn events<T: ToString>(data: impl IntoIterator<Item = T>) -> Self {
        let events =
            data.into_iter().map(|data| format!("data: {}\n\n", data.to_string()).into_bytes());
        Self::chunks(200, "text/event-stream", events.collect())
    }

    /// No answer for as long as a test lasts.
    pub fn hang() -> Self {
        Self::chat("too late").after(Duration::from_secs(600))
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Sets the pause after each part of the body.
    pub fn paced(self, pause: Duration) -> Self {
        Self { pause, ..self }
    }

    /// Drops the connection before the body's end is signalled.
    pub fn cut(self) -> Self {
        Self { ending: Ending::Cut, ..self }
    }

    /// Sends the body and then neither ends it nor closes.
    pub fn kept_open(self) -> Self {
        Self { ending: Ending::KeptOpen, ..self }
    }

    fn write_to(&self, stream: &mut impl Write) -> io::Result<()> {
        thread::sleep(self.delay);
        let mut head = format!("HTTP/1.1 {} Mock\r\n", self.status);
        for (name, value) in &self.headers {
            head += &format!("{name}: {value}\r\n");
        }
        if let ([body], Ending::Complete) = (self.chunks.as_slice(), self.ending) {
            head += &format!("content-length: {}\r\n\r\n", body.len());
            stream.write_all(&[head.as_bytes(), body].concat())?;
            return stream.flush();
        }
        stream.write_all(format!("{head}transfer-encoding: chunked\r\n\r\n").as_bytes())?;
        for chunk in self.chunks.iter().filter(|chunk| !chunk.is_empty()) {
            stream.write_all(
                &[format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat(),
            )?;
            stream.flush()?;
            thread::sleep(self.pause);
        }
        match self.ending {
            Ending::Complete => stream.write_all(b"0\r\n\r\n").and_then(|()| stream.flush()),
            Ending::Cut => Err(io::ErrorKind::ConnectionAborted.into()),
            Ending::KeptOpen => io::Result::Ok(()),
        }
    }
}

type Handler = dyn Fn(&Seen) -> Answer + Send + Sync;

/// A running server, which stops accepting when dropped.
pub struct Mock {
    address: SocketAddr,
    seen: Arc<Mutex<Vec<Seen>>>,
    stopped: Arc<AtomicBool>,
}

impl Mock {
    pub fn start(handler: impl Fn(&Seen) -> Answer + Send + Sync + 'static) -> Self {
        Self::start_over(Ok, handler)
    }

    pub fn always(answer: Answer) -> Self {
        Self::start(move |_| answer.clone())
    }

    /// A server whose connections `wrap` first puts a layer on, such as TLS.
    pub fn start_over<S: Read + Write>(
        wrap: impl Fn(TcpStream) -> io::Result<S> + Send + Sync + 'static,
        handler: impl Fn(&Seen) -> Answer + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self {
            address: listener.local_addr().unwrap(),
            seen: Arc::default(),
            stopped: Arc::default(),
        };
        let (shared, stopped) =
            (Arc::new((wrap, handler, mock.seen.clone())), mock.stopped.clone());
        thread::spawn(move || {
            for stream in
                listener.incoming().flatten().take_while(|_| !stopped.load(Ordering::Relaxed))
            {
                let shared = shared.clone();
                thread::spawn(move || {
                    let (wrap, handler, seen) = &*shared;
                    stream.set_nodelay(true)?;
                    serve(wrap(stream)?, handler, seen)
                });
            }
        });
        mock
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }

    /// The origin, without a final slash.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }

    pub fn calls(&self) -> usize {
        self.seen.lock().unwrap().len()
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::Relaxed);
        // Wakes the accepting thread.
        let _ = TcpStream::connect(self.address);
    }
}

fn serve(
    mut stream: impl Read + Write,
    handler: &Handler,
    log: &Mutex<Vec<Seen>>,
) -> io::Result<()> {
    loop {
        let mut seen = read_request(&mut stream)?;
        {
            let mut log = log.lock().unwrap();
            seen.index = log.len();
            log.push(seen.clone());
        }
        handler(&seen).write_to(&mut stream)?;
    }
}

fn read_request(stream: &mut impl Read) -> io::Result<Seen> {
    let mut buffer = Vec::new();
    loop {
        let mut part = [0; 4096];
        match stream.read(&mut part)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            count => buffer.extend_from_slice(&part[..count]),
        }
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut head = httparse::Request::new(&mut headers);
        let httparse::Status::Complete(start) = head.parse(&buffer).map_err(io::Error::other)?
        else {
            continue;
        };
        let header = |header: &httparse::Header| {
            (header.name.to_lowercase(), String::from_utf8_lossy(header.value).into_owned())
        };
        let mut seen = Seen {
            index: 0,
            method: head.method.unwrap().into(),
            path: head.path.unwrap().into(),
            headers: head.headers.iter().map(header).collect(),
            body: buffer[start..].to_vec(),
        };
        let (arrived, length) =
            (seen.body.len(), seen.header("content-length").map_or(0, |n| n.parse().unwrap()));
        seen.body.resize(length, 0);
        stream.read_exact(&mut seen.body[arrived..])?;
        return Ok(seen);
    }
}
