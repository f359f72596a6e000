//! Sets of bytes, and scanning text for the end of a run of their members.

use std::ops::{BitAnd, BitOr, Not};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct ByteSet([u64; 4]);

impl ByteSet {
    pub const EMPTY: Self = Self([0; 4]);
    pub const ALL: Self = Self([!0; 4]);

    /// The union of inclusive ranges. A reversed range is empty.
    pub const fn ranges(mut ranges: &[[u8; 2]]) -> Self {
        let mut words = [0; 4];
        while let [[first, last], rest @ ..] = ranges {
            let mut byte = *first as usize;
            while byte <= *last as usize {
                words[byte / 64] |= 1 << (byte % 64);
                byte += 1;
            }
            ranges = rest;
        }
        Self(words)
    }

    pub fn of(byte: u8) -> Self {
        Self(std::array::from_fn(|word| 1_u64.unbounded_shl(u32::from(byte).wrapping_sub(64 * word as u32))))
    }

    #[inline(always)]
    pub fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte / 64)] >> (byte % 64) & 1 != 0
    }

    pub fn only_member(&self) -> Option<u8> {
        let index = self.0.iter().position(|&word| word != 0)?;
        let byte = (index as u32 * 64 + self.0[index].trailing_zeros()) as u8;
        (*self == Self::of(byte)).then_some(byte)
    }

    /// The first position from `start` on that holds no member, or the end of `text`.
    #[inline(always)]
    fn skip(&self, text: &[u8], start: usize) -> usize {
        #[cfg(target_arch = "x86_64")]
        if text.len() >= vector::LANES && is_x86_feature_detected!("ssse3") {
            // SAFETY: the processor has SSSE3.
            return unsafe { vector::skip(self, text, start) };
        }
        start + text[start..].iter().take_while(|&&byte| self.contains(byte)).count()
    }
}

impl Not for ByteSet {
    type Output = Self;
    fn not(self) -> Self {
        Self(self.0.map(Not::not))
    }
}

impl BitOr for ByteSet {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] | other.0[index]))
    }
}

impl BitAnd for ByteSet {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        !(!self | !other)
    }
}

/// A set together with the quickest way to pass over its members.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    pub set: ByteSet,
    stop: Stop,
}

#[derive(Clone, Copy, Debug)]
enum Stop {
    Never,
    AtByte(u8),
    OutsideSet,
}

impl Run {
    pub const EMPTY: Self = Self::avoiding(ByteSet::ALL);

    /// For a set that lacks several bytes.
    pub const fn avoiding(ByteSet([a, b, c, d]): ByteSet) -> Self {
        Self { set: ByteSet([!a, !b, !c, !d]), stop: Stop::OutsideSet }
    }

    pub fn over(set: ByteSet) -> Self {
        let stop = match (!set).only_member() {
            Some(byte) => Stop::AtByte(byte),
            None if set == ByteSet::ALL => Stop::Never,
            None => Stop::OutsideSet,
        };
        Self { set, stop }
    }

    /// Where the run that begins at `start` ends.
    #[inline(always)]
    pub fn end(&self, text: &[u8], start: usize) -> usize {
        match (text.get(start), self.stop) {
            (None, _) | (_, Stop::Never) => text.len(),
            (Some(&byte), _) if !self.set.contains(byte) => start,
            (_, Stop::AtByte(byte)) => memchr::memchr(byte, &text[start..]).map_or(text.len(), |found| start + found),
            (_, Stop::OutsideSet) => self.set.skip(text, start + 1),
        }
    }

    /// The last position of `text` that holds no member.
    #[inline]
    pub fn last_stop(&self, text: &[u8]) -> Option<usize> {
        match self.stop {
            Stop::Never => None,
            Stop::AtByte(byte) => memchr::memrchr(byte, text),
            Stop::OutsideSet => text.iter().rposition(|&byte| !self.set.contains(byte)),
        }
    }
}

/// Tests sixteen bytes at once. Short runs gain too: their length costs no mispredicted branch.
#[cfg(target_arch = "x86_64")]
mod vector {
    use std::arch::x86_64::*;

    use super::ByteSet;

    pub const LANES: usize = 16;

    /// `text` must be at least `LANES` long.
    #[target_feature(enable = "ssse3")]
    pub fn skip(set: &ByteSet, text: &[u8], mut at: usize) -> usize {
        let last_block = text.len() - LANES;
        while at < last_block {
            match strangers(set, &text[at..]) {
                0 => at += LANES,
                mask => return at + mask.trailing_zeros() as usize,
            }
        }
        let mask = (strangers(set, &text[last_block..]) | 1 << LANES) >> (at - last_block);
        at + mask.trailing_zeros() as usize
    }

    /// One bit for each of the first `LANES` bytes, set unless the byte is a member.
    #[inline]
    #[target_feature(enable = "ssse3")]
    fn strangers(ByteSet(words): &ByteSet, text: &[u8]) -> u32 {
        // SAFETY: the slice is `LANES` bytes long, and the load may be unaligned.
        let bytes = unsafe { _mm_loadu_si128(text[..LANES].as_ptr().cast()) };
        let low_half = _mm_set_epi64x(words[1] as i64, words[0] as i64);
        let high_half = _mm_set_epi64x(words[3] as i64, words[2] as i64);
        // A shuffle yields zero where its index has the top bit set, so each half answers for its own bytes only.
        let top_bit = _mm_set1_epi8(i8::MIN);
        let index = _mm_and_si128(_mm_srli_epi16(bytes, 3), _mm_set1_epi8(15));
        let index = _mm_or_si128(index, _mm_and_si128(bytes, top_bit));
        let row =
            _mm_or_si128(_mm_shuffle_epi8(low_half, index), _mm_shuffle_epi8(high_half, _mm_xor_si128(index, top_bit)));
        let powers_of_two = _mm_set1_epi64x(i64::from_le_bytes([1, 2, 4, 8, 16, 32, 64, 128]));
        let bit = _mm_shuffle_epi8(powers_of_two, _mm_and_si128(bytes, _mm_set1_epi8(7)));
        _mm_movemask_epi8(_mm_cmpeq_epi8(_mm_and_si128(row, bit), _mm_setzero_si128())) as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_ends_at_the_first_stranger_wherever_it_lies() {
        for stranger in 0..=u8::MAX {
            let member = stranger.wrapping_mul(7).wrapping_add(1);
            let run = Run::over(ByteSet::of(member));
            for length in [0, 1, 15, 16, 17, 32, 40] {
                for end in 0..=length {
                    let text: Vec<u8> = (0..length).map(|at| if at == end { stranger } else { member }).collect();
                    (0..=end).for_each(|start| assert_eq!(run.end(&text, start), end));
                }
            }
        }
    }
}
