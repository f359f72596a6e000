//! The original UTF-8, with sequences of up to six bytes for values below 2^31.

pub const MAX_CODE: u32 = 0x7FFF_FFFF;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Validation {
    /// Unicode's characters only: no surrogates, and nothing above U+10FFFF.
    Strict,
    Lax,
}

#[inline(always)]
pub fn is_continuation(byte: u8) -> bool {
    byte & 0xC0 == 0x80
}

/// The code that `text` starts with, and its length.
#[inline(always)]
pub fn decode(text: &[u8], validation: Validation) -> Option<(u32, usize)> {
    let first = *text.first()?;
    if first.is_ascii() {
        return Some((first.into(), 1));
    }
    let length @ 2..=6 = first.leading_ones() as usize else { return None };
    let code = text.get(1..length)?.iter().try_fold(u32::from(first & 0x7F >> length), |code, &byte| {
        is_continuation(byte).then_some(code << 6 | u32::from(byte & 0x3F))
    })?;
    let is_shortest = code >= [0x80, 0x800, 0x1_0000, 0x20_0000, 0x400_0000][length - 2];
    (is_shortest && (validation == Validation::Lax || char::from_u32(code).is_some())).then_some((code, length))
}

/// How many characters start in the first `bytes` of `text`, or else where the first invalid one does.
pub fn count(text: &[u8], bytes: usize, validation: Validation) -> Result<usize, usize> {
    let (mut count, mut at) = (0, 0);
    while at < bytes {
        // Only what is not Unicode, or runs past the end, is left to decode by hand.
        let valid = match simdutf8::compat::from_utf8(&text[at..bytes]) {
            Ok(_) => bytes - at,
            Err(error) => error.valid_up_to(),
        };
        count += text[at..at + valid].chunks(BLOCK).map(starts_in).sum::<usize>();
        at += valid;
        if at < bytes {
            at += decode(&text[at..], validation).ok_or(at)?.1;
            count += 1;
        }
    }
    Ok(count)
}

/// Where character `index`, from 0, starts. The end of `text` counts as one more.
pub fn nth_start(text: &[u8], mut index: usize) -> Option<usize> {
    let mut at = 0;
    while index >= BLOCK
        && let Some(block) = text.get(at..at + BLOCK)
    {
        (index, at) = (index - starts_in(block), at + BLOCK);
    }
    (at..=text.len()).filter(|&at| !text.get(at).copied().is_some_and(is_continuation)).nth(index)
}

/// Few enough bytes to count in one byte, which lets the count be vectorised.
const BLOCK: usize = 64;

#[inline(always)]
fn starts_in(block: &[u8]) -> usize {
    block.iter().map(|&byte| u8::from(!is_continuation(byte))).sum::<u8>().into()
}
