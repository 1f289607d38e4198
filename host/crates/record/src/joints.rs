//! Which words follow each other in a stretch of attempts.
//!
//! Every stretch has the common words, so they alone would rule out none for a phrase. A joint is the
//! end of one word and the start of the next. A stretch's joints are stored as a Bloom filter, whose
//! bits are part of the record's format.

/// Bytes of each word, which together fill a `u64`.
const REACH: usize = 4;
/// With these, a joint that is absent seems present in under 2% of stretches.
const BITS_FOR_A_JOINT: usize = 10;
const MIXERS: [u64; 3] = [0x9e37_79b9_7f4a_7c15, 0xbf58_476d_1ce4_e5b9, 0x94d0_49bb_1331_11eb];

fn joint(left: &str, right: &str) -> u64 {
    let (end, start) = (left.bytes().rev().take(REACH), right.bytes().take(REACH));
    let packed = |all: u64, byte: u8| all << 8 | u64::from(byte);
    end.fold(0, packed) << 32 | start.fold(0, packed)
}

/// The byte and the mask of each bit that stands for a joint.
fn bits(joint: u64, bytes: usize) -> [(usize, u8); 3] {
    MIXERS.map(|mixer| {
        let mixed = joint.wrapping_mul(mixer);
        let mixed = (mixed ^ mixed >> 32).wrapping_mul(mixer) >> 32;
        ((mixed >> 3) as usize % bytes, 1 << (mixed & 7))
    })
}

/// The filter for some texts, each given as its words.
pub(super) fn filter<'a>(texts: impl Iterator<Item = impl Iterator<Item = &'a str>>) -> Vec<u8> {
    let mut joints = Vec::new();
    for words in texts {
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        joints.extend(words.windows(2).map(|pair| joint(pair[0], pair[1])));
    }
    joints.sort_unstable();
    joints.dedup();
    let bytes = joints.len() * BITS_FOR_A_JOINT / 8 + 1;
    let mut filter = vec![0; bytes];
    for (byte, mask) in joints.into_iter().flat_map(|joint| bits(joint, bytes)) {
        filter[byte] |= mask;
    }
    filter
}

/// Whether the words may follow each other. The first and the last may be parts of longer ones.
pub(super) fn may_join(filter: &[u8], words: &[&str]) -> bool {
    let is_known = |at: usize| words[at].len() >= REACH || (at > 0 && at + 1 < words.len());
    let known: Vec<_> =
        (0..words.len()).filter(|at| !words[*at].is_empty() && is_known(*at)).collect();
    let is_set = |(byte, mask): (usize, u8)| filter.get(byte).is_none_or(|it| it & mask != 0);
    let mut joints = known.windows(2).map(|at| joint(words[at[0]], words[at[1]]));
    joints.all(|joint| bits(joint, filter.len().max(1)).into_iter().all(is_set))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_absent_joints_seem_present() {
        let words: Vec<_> = (1000..4000).map(|number| number.to_string()).collect();
        let filter = filter([words.iter().map(String::as_str)].into_iter());
        let joined = |left: usize, right: usize| {
            let pairs = words.windows(2);
            pairs.filter(|pair| may_join(&filter, &[&pair[left], &pair[right]])).count()
        };
        assert_eq!(joined(0, 1), 2999);
        assert!(joined(1, 0) < 90, "{}", joined(1, 0));
    }

    #[test]
    fn the_stored_bits_stay_the_same() {
        assert_eq!(filter(["where is my order".split(' ')].into_iter()), [192, 100, 128, 84]);
    }
}
