//! Packs a streamed body, in which each event is much like the one before it.
//!
//! The packed form is gzip. In it, each event is a number, and the bytes between the start and the end
//! that it shares with the last event. The number is twice the count of those bytes, plus one if the
//! lengths of that start and that end follow; otherwise they stay as they were. Numbers are LEB128.

use std::io::{Read, Write};

use anyhow::{Context, Result};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use memchr::memmem;

pub fn pack(body: &[u8]) -> std::io::Result<Vec<u8>> {
    let separator = ["\n\n", "\r\n\r\n"]
        .into_iter()
        .find(|it| memmem::find(body, it.as_bytes()).is_some())
        .unwrap_or("\n");
    let ends = memmem::find_iter(body, separator).map(|at| at + separator.len());
    let (mut packed, mut last, mut done, mut shared) = (Vec::new(), &body[..0], 0, (0, 0));
    for end in ends.chain([body.len()]) {
        let (event, before) = (&body[done..end], shared);
        let (start, ending) = (&last[..shared.0], &last[last.len() - shared.1..]);
        let own = event.strip_prefix(start).and_then(|rest| rest.strip_suffix(ending));
        if own.is_none_or(|own| own.len() > event.len() / 2) {
            let start = event.iter().zip(last).take_while(|(a, b)| a == b).count();
            let backwards = event[start..].iter().rev().zip(last[start..].iter().rev());
            shared = (start, backwards.take_while(|(a, b)| a == b).count());
        }
        let own = &event[shared.0..event.len() - shared.1];
        put(&mut packed, 2 * own.len() + usize::from(shared != before));
        if shared != before {
            [shared.0, shared.1].into_iter().for_each(|length| put(&mut packed, length));
        }
        packed.extend_from_slice(own);
        (last, done) = (event, end);
    }
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(4));
    encoder.write_all(&packed).and_then(|()| encoder.finish())
}

/// Refuses what would be more than `most` bytes.
pub fn unpack(compressed: &[u8], most: u64) -> Result<Vec<u8>> {
    let mut packed = Vec::new();
    let is_read = GzDecoder::new(compressed).take(most).read_to_end(&mut packed).is_ok();
    is_read.then(|| expand(&packed, most)).flatten().context("a stored stream is damaged")
}

fn expand(mut packed: &[u8], most: u64) -> Option<Vec<u8>> {
    let (mut body, mut last, mut shared) = (Vec::new(), 0, (0, 0));
    while !packed.is_empty() {
        let (number, done) = (take(&mut packed)?, body.len());
        if number % 2 == 1 {
            shared = (take(&mut packed)?, take(&mut packed)?);
        }
        if shared.0.checked_add(shared.1)? > done - last || done as u64 > most {
            return None;
        }
        body.extend_from_within(last..last + shared.0);
        body.extend_from_slice(packed.split_off(..number / 2)?);
        body.extend_from_within(done - shared.1..done);
        last = done;
    }
    Some(body)
}

fn put(packed: &mut Vec<u8>, mut number: usize) {
    while number >= 0x80 {
        packed.push(number as u8 | 0x80);
        number >>= 7;
    }
    packed.push(number as u8);
}

fn take(packed: &mut &[u8]) -> Option<usize> {
    let digits = packed.split_off(..=packed.iter().position(|byte| *byte < 0x80)?)?;
    digits.iter().rev().try_fold(0, |number: usize, byte| {
        Some(number.checked_mul(0x80)? | usize::from(byte & 0x7f))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_body_comes_back_and_no_damage_panics() {
        let long = "data: ".repeat(30);
        let bits = ["\n\n", "\n", "\r\n\r\n", "a", "aa", "é", &long];
        let mut rng = fastrand::Rng::with_seed(23);
        for _ in 0..300 {
            let body =
                String::from_iter((0..rng.usize(..40)).map(|_| bits[rng.usize(..bits.len())]));
            assert_eq!(unpack(&pack(body.as_bytes()).unwrap(), 1 << 20).unwrap(), body.as_bytes());
            expand(&Vec::from_iter((0..20).map(|_| [0, 1, 2, 3, 0xff][rng.usize(..5)])), 1 << 20);
        }
    }

    #[test]
    fn the_stored_form_is_fixed_and_its_size_is_bounded() {
        assert_eq!(expand(b"\x08<a>\n\x05\x01\x02bc\x00", 100).unwrap(), b"<a>\n<bc>\n<>\n");
        assert!(unpack(&pack(&b"same\n".repeat(100)).unwrap(), 400).is_err());
    }
}
