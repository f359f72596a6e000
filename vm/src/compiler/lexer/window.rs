//! Looking at sixteen bytes of source at once, so that no branch depends on the length of a name or an indentation.

use wide::u8x16;

use crate::compiler::symbol::{HEAD_BYTES, Spelling};

const WINDOW_BYTES: usize = HEAD_BYTES;

/// The bytes of `source` from `offset` on, as if line breaks followed it without end.
#[inline(always)]
fn window(source: &[u8], offset: usize) -> u8x16 {
    let rest = &source[offset..];
    rest.first_chunk().map_or_else(|| last_window(source, rest.len()), |&bytes| u8x16::from_array(bytes))
}

#[cold]
fn last_window(source: &[u8], length: usize) -> u8x16 {
    let line_breaks = u128::from_le_bytes([b'\n'; WINDOW_BYTES]);
    let bytes = match source.last_chunk() {
        Some(&last) => u128::from_le_bytes(last).unbounded_shr(8 * (WINDOW_BYTES - length) as u32),
        None => source.iter().rev().take(length).fold(0, |bytes, &byte| bytes << 8 | u128::from(byte)),
    };
    u8x16::from_array((bytes | line_breaks << (8 * length)).to_le_bytes())
}

/// Where the run from `offset` ends. `ends` marks the bytes that end it, and line breaks must be among them.
#[inline(always)]
pub fn end_of_run(source: &[u8], mut offset: usize, ends: impl Fn(u8x16) -> u8x16) -> usize {
    loop {
        match ends(window(source, offset)).to_bitmask() {
            0 => offset += WINDOW_BYTES,
            marks => return offset + marks.trailing_zeros() as usize,
        }
    }
}

/// The same as a spelling, if it ends within one window.
#[inline(always)]
pub fn short_run(source: &[u8], offset: usize, ends: impl Fn(u8x16) -> u8x16) -> Option<Spelling<'_>> {
    let bytes = window(source, offset);
    let length = ends(bytes).to_bitmask().trailing_zeros() as usize;
    (length < WINDOW_BYTES).then(|| Spelling::new(&source[offset..offset + length], &bytes.to_array()))
}

#[inline(always)]
pub fn any_of<const N: usize>(bytes: u8x16, wanted: [u8; N]) -> u8x16 {
    wanted.iter().fold(u8x16::splat(0), |found, &byte| found | bytes.simd_eq(u8x16::splat(byte)))
}

#[inline(always)]
pub fn ends_word(bytes: u8x16) -> u8x16 {
    let between = |bytes: u8x16, low, high| bytes.max(u8x16::splat(low)).min(u8x16::splat(high)).simd_eq(bytes);
    !(between(bytes | u8x16::splat(0x20), b'a', b'z') | between(bytes, b'0', b'9') | any_of(bytes, [b'_']))
}
