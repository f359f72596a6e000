//! Searching for plain text.

use mihir_vm::bytes;

use crate::string::byte_set::ByteSet;

/// The bytes that make `string.find` read its argument as a pattern.
pub const SPECIALS: ByteSet = ByteSet::ranges(&[*b"$%", *b"((", *b"*+", *b"-.", *b"??", *b"[[", *b"^^"]);

/// Up to this length, checking each candidate in full keeps a search linear enough.
pub const LONGEST_QUICK_NEEDLE: usize = 32;

#[inline]
pub fn is_plain(source: &[u8]) -> bool {
    !source.iter().any(|&byte| SPECIALS.contains(byte))
}

#[inline(always)]
pub fn starts_with(text: &[u8], prefix: &[u8]) -> bool {
    text.get(..prefix.len()).is_some_and(|start| bytes::same(start, prefix))
}

/// Most subjects are short, so this tries the searches that need no setting up before the one that scans fastest.
pub fn find_text(text: &[u8], needle: &[u8]) -> Option<usize> {
    const QUICK_STARTS: usize = 256;
    let starts = text.len().checked_sub(needle.len())? + 1;
    let searched = match *needle {
        [] => return Some(0),
        [byte] => return memchr::memchr(byte, text),
        _ if needle.len() > LONGEST_QUICK_NEEDLE => 0,
        _ => starts.min(QUICK_STARTS),
    };
    find_among_first(searched, text, needle).or_else(|| {
        let rest = (searched < starts).then(|| &text[searched..])?;
        memchr::memmem::find(rest, needle).map(|offset| searched + offset)
    })
}

/// Tries the first `starts` positions, a word of them at a time, by the first and last bytes of `needle`.
#[inline(always)]
fn find_among_first(starts: usize, text: &[u8], needle: &[u8]) -> Option<usize> {
    const WORD: usize = 8;
    const ONES: u64 = u64::MAX / 255;
    let is_match = |&at: &usize| starts_with(&text[at..], needle);
    let last = needle.len() - 1;
    if starts < WORD {
        return (0..starts).filter(|&at| text[at] == needle[0]).find(is_match);
    }
    let (first_bytes, last_bytes) = (ONES * u64::from(needle[0]), ONES * u64::from(needle[last]));
    let word = |at: usize| text[at..].first_chunk().map_or(0, |&bytes| u64::from_le_bytes(bytes));
    for block in (0..starts).step_by(WORD).map(|block| block.min(starts - WORD)) {
        let differences = (word(block) ^ first_bytes) | (word(block + last) ^ last_bytes);
        // A top bit for each zero byte, and for a few others that the full check turns down.
        let mut candidates = differences.wrapping_sub(ONES) & !differences & (ONES << 7);
        while candidates != 0 {
            let at = block + candidates.trailing_zeros() as usize / 8;
            if is_match(&at) {
                return Some(at);
            }
            candidates &= candidates - 1;
        }
    }
    None
}
