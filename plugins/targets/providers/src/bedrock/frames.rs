//! AWS's event stream: each frame is two lengths, a checksum, headers, a payload and a checksum.

use witwire_sdk::prelude::*;

const PRELUDE: usize = 12;
const CHECKSUM: usize = 4;

pub struct Frame {
    /// Those whose values are strings.
    headers: Vec<(String, String)>,
    pub payload: Vec<u8>,
}

impl Frame {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}

pub struct Frames {
    response: http::Response,
    bytes: Vec<u8>,
    /// Where the next frame starts.
    at: usize,
}

impl Frames {
    pub fn new(response: http::Response) -> Self {
        Self { response, bytes: Vec::new(), at: 0 }
    }

    /// None at the body's end, be that inside a frame.
    pub fn next(&mut self) -> Result<Option<Frame>> {
        let Some(prelude) = self.peek(PRELUDE)? else { return Ok(None) };
        let length = checked(prelude).map(|lengths| number(&lengths[..4])).ok_or_else(corrupt)?;
        let Some(whole) = self.peek(length)? else { return Ok(None) };
        let frame = parse(whole).ok_or_else(corrupt)?;
        self.at += length;
        Ok(Some(frame))
    }

    fn peek(&mut self, length: usize) -> Result<Option<&[u8]>> {
        while self.bytes.len() - self.at < length {
            let Some(part) = self.response.read()? else { return Ok(None) };
            self.bytes.drain(..std::mem::take(&mut self.at));
            self.bytes.extend(part);
        }
        Ok(Some(&self.bytes[self.at..][..length]))
    }
}

fn corrupt() -> Failure {
    Failure::bad_response("a frame of the event stream is malformed, or fails its checksum")
}

fn number(big_endian: &[u8]) -> usize {
    big_endian.iter().fold(0, |number, byte| number << 8 | usize::from(*byte))
}

/// The bytes before the checksum that ends them, if it is theirs.
fn checked(bytes: &[u8]) -> Option<&[u8]> {
    let (content, checksum) = bytes.split_last_chunk::<CHECKSUM>()?;
    (crc32fast::hash(content).to_be_bytes() == *checksum).then_some(content)
}

fn parse(frame: &[u8]) -> Option<Frame> {
    let (prelude, content) = checked(frame)?.split_at_checked(PRELUDE)?;
    let (mut rest, payload) = content.split_at_checked(number(&prelude[4..8]))?;
    let mut headers = Vec::new();
    while let Some(length) = rest.split_off_first() {
        let (name, kind) = (rest.split_off(..usize::from(*length))?, *rest.split_off_first()?);
        let length = match kind {
            6 | 7 => number(rest.split_off(..2)?),
            // True, false, four sizes of integer, and after bytes and strings a time and a UUID.
            _ => *[0, 0, 1, 2, 4, 8, 0, 0, 8, 16].get(usize::from(kind))?,
        };
        let [name, value] = [name, rest.split_off(..length)?].map(String::from_utf8_lossy);
        headers.extend((kind == 7).then(|| (name.into(), value.into())));
    }
    Some(Frame { headers, payload: payload.into() })
}
