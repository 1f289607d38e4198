//! Undoes a response's `Content-Encoding`. The host asks for none, and some servers compress anyway.

use std::io::{self, ErrorKind, Read, Write};

use brotli_decompressor::DecompressorWriter;
use flate2::write::MultiGzDecoder;
use flate2::{Decompress, FlushDecompress, Status};
use reqwest::header::{CONTENT_ENCODING, HeaderMap};
use ruzstd::decoding::StreamingDecoder;

const BUFFER: usize = 16 << 10;
/// Each takes memory, and no server has a use for more.
const MOST_CODINGS: usize = 3;

/// Its errors have the kind `FileTooLarge` past the limit, and `UnexpectedEof` for a cut body.
pub struct Decoder {
    /// In the order in which they are undone.
    codings: Vec<Coding>,
    limit: usize,
    has_begun: bool,
}

enum Coding {
    Gzip(Box<MultiGzDecoder<Output>>),
    /// RFC 9110 means zlib by this, and some servers send it without that wrapper.
    Deflate {
        inflater: Option<Decompress>,
        has_ended: bool,
        output: Output,
    },
    Brotli(Box<DecompressorWriter<Output>>),
    /// Decoded at its end, since the decoder holds back as much as the whole window anyway.
    Zstd(Output),
}

/// Takes only so much in all, however often it is emptied.
struct Output {
    bytes: Vec<u8>,
    room: usize,
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.room = self.room.checked_sub(bytes.len()).ok_or(ErrorKind::FileTooLarge)?;
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Decoder {
    /// None for a body that is not compressed. As in browsers, an unknown name changes nothing.
    pub fn new(headers: &HeaderMap, limit: usize) -> Option<Self> {
        let values = headers.get_all(CONTENT_ENCODING).iter().flat_map(|value| value.to_str());
        let codings = values.flat_map(|value| value.split(',')).rev().filter_map(|name| {
            let output = Output { bytes: Vec::new(), room: limit };
            Some(match name.trim().to_ascii_lowercase().as_str() {
                "gzip" | "x-gzip" => Coding::Gzip(Box::new(MultiGzDecoder::new(output))),
                "deflate" => Coding::Deflate { inflater: None, has_ended: false, output },
                "br" => Coding::Brotli(Box::new(DecompressorWriter::new(output, BUFFER))),
                "zstd" => Coding::Zstd(output),
                _ => return None,
            })
        });
        let codings: Vec<_> = codings.take(MOST_CODINGS).collect();
        (!codings.is_empty()).then_some(Self { codings, limit, has_begun: false })
    }

    /// All that can be decoded so far.
    pub fn push(&mut self, chunk: &[u8]) -> io::Result<Vec<u8>> {
        self.has_begun |= !chunk.is_empty();
        self.codings.iter_mut().try_fold(chunk.to_vec(), |bytes, coding| coding.push(&bytes))
    }

    /// The rest, once the body has ended.
    pub fn finish(&mut self) -> io::Result<Vec<u8>> {
        let mut codings = self.codings.iter_mut().filter(|_| self.has_begun);
        codings.try_fold(Vec::new(), |bytes, coding| {
            Ok([coding.push(&bytes)?, coding.finish(self.limit)?].concat())
        })
    }
}

impl Coding {
    fn push(&mut self, bytes: &[u8]) -> io::Result<Vec<u8>> {
        let output = match self {
            _ if bytes.is_empty() => return Ok(Vec::new()),
            Coding::Gzip(decoder) => {
                decoder.write_all(bytes).and_then(|()| decoder.flush())?;
                decoder.get_mut()
            }
            Coding::Deflate { inflater, has_ended, output } => {
                // No deflate block starts as a zlib header does, unless it is padded with ones.
                let inflater =
                    inflater.get_or_insert_with(|| Decompress::new(bytes[0] & 0x0f == 8));
                *has_ended = *has_ended || inflate(inflater, bytes, output)?;
                output
            }
            Coding::Brotli(decoder) => {
                decoder.write_all(bytes)?;
                decoder.get_mut()
            }
            Coding::Zstd(compressed) => return compressed.write_all(bytes).map(|()| Vec::new()),
        };
        Ok(std::mem::take(&mut output.bytes))
    }

    fn finish(&mut self, limit: usize) -> io::Result<Vec<u8>> {
        let cut = || io::Error::from(ErrorKind::UnexpectedEof);
        let output = match self {
            Coding::Gzip(decoder) => {
                decoder.try_finish().map_err(|_| cut())?;
                decoder.get_mut()
            }
            Coding::Deflate { has_ended, output, .. } => {
                has_ended.then_some(output).ok_or_else(cut)?
            }
            Coding::Brotli(decoder) => {
                decoder.close().map_err(|_| cut())?;
                decoder.get_mut()
            }
            Coding::Zstd(compressed) => return unzstd(&compressed.bytes, limit),
        };
        Ok(std::mem::take(&mut output.bytes))
    }
}

/// Says whether the stream has ended.
fn inflate(inflater: &mut Decompress, mut bytes: &[u8], output: &mut Output) -> io::Result<bool> {
    let mut buffer = Vec::with_capacity(BUFFER);
    loop {
        let before = inflater.total_in();
        buffer.clear();
        let status = inflater.decompress_vec(bytes, &mut buffer, FlushDecompress::None)?;
        let taken = (inflater.total_in() - before) as usize;
        bytes = &bytes[taken..];
        output.write_all(&buffer)?;
        if status == Status::StreamEnd || (taken == 0 && buffer.is_empty()) {
            return Ok(status == Status::StreamEnd);
        }
    }
}

fn unzstd(mut frames: &[u8], limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while !frames.is_empty() {
        let frame = StreamingDecoder::new(&mut frames).map_err(io::Error::other)?;
        frame.take((limit - bytes.len()).saturating_add(1) as u64).read_to_end(&mut bytes)?;
        if bytes.len() > limit {
            return Err(ErrorKind::FileTooLarge.into());
        }
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::read::{DeflateEncoder, GzEncoder, ZlibEncoder};
    use ruzstd::encoding::{CompressionLevel, compress_to_vec};

    use super::*;

    fn all(mut reader: impl Read) -> Vec<u8> {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).unwrap();
        bytes
    }

    /// One uncompressed meta-block and an empty last one (RFC 7932, section 9.2).
    fn brotli(text: &[u8]) -> Vec<u8> {
        let header = (1 << 20 | (text.len() as u32 - 1) << 4).to_le_bytes();
        [&header[..3], text, &[3]].concat()
    }

    fn encoded(text: &[u8]) -> [(&'static str, Vec<u8>); 7] {
        let gzip = |text: &[u8]| all(GzEncoder::new(text, Compression::fast()));
        let zstd = |text: &[u8]| compress_to_vec(text, CompressionLevel::Fastest);
        let (start, end) = text.split_at(text.len() / 2);
        [
            ("gzip", gzip(text)),
            ("X-Gzip", [gzip(start), gzip(end)].concat()),
            ("deflate", all(ZlibEncoder::new(text, Compression::fast()))),
            ("deflate", all(DeflateEncoder::new(text, Compression::fast()))),
            ("br", brotli(text)),
            ("zstd", [zstd(start), zstd(end)].concat()),
            ("gzip, identity, br", brotli(&gzip(text))),
        ]
    }

    fn decoded(coding: &str, bytes: &[u8], size: usize, limit: usize) -> io::Result<Vec<u8>> {
        let headers = HeaderMap::from_iter([(CONTENT_ENCODING, coding.parse().unwrap())]);
        let mut decoder = Decoder::new(&headers, limit).unwrap();
        let parts = bytes.chunks(size).map(|chunk| decoder.push(chunk));
        Ok([parts.collect::<io::Result<Vec<_>>>()?.concat(), decoder.finish()?].concat())
    }

    #[test]
    fn each_coding_is_undone_wherever_the_chunks_end() {
        let (text, mut rng) = ("a line of text\n".repeat(4000), fastrand::Rng::with_seed(5));
        for (coding, bytes) in encoded(text.as_bytes()) {
            for size in [1, rng.usize(2..500), bytes.len()] {
                let got = decoded(coding, &bytes, size, text.len()).unwrap();
                assert!(got == text.as_bytes(), "{coding} in parts of {size}");
            }
            assert_eq!(decoded(coding, &[], 1, 0).unwrap(), b"");
        }
    }

    #[test]
    fn a_body_that_is_cut_or_decodes_to_too_much_fails() {
        for (coding, bytes) in encoded(&[b'a'; 60_000]) {
            assert!(decoded(coding, &bytes[..bytes.len() - 1], 64, 1 << 20).is_err(), "{coding}");
            let error = decoded(coding, &bytes, 64, 59_999).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::FileTooLarge, "{coding}");
        }
    }
}
