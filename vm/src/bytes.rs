//! Comparing and copying bytes. Most runs are so short that a call to libc would cost more than the work.

/// `a == b`.
#[inline(always)]
pub fn same(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn same_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        (a.first_chunk::<N>() == b.first_chunk()) & (a.last_chunk::<N>() == b.last_chunk())
    }
    let len = a.len();
    len == b.len()
        && match len {
            0 => true,
            1..4 => (a[0] == b[0]) & (a[len / 2] == b[len / 2]) & (a[len - 1] == b[len - 1]),
            4..8 => same_ends::<4>(a, b),
            8..=16 => same_ends::<8>(a, b),
            17..=32 => same_ends::<16>(a, b),
            _ => a == b,
        }
}

/// `out.extend_from_slice(bytes)`.
#[inline(always)]
pub fn extend(out: &mut Vec<u8>, bytes: &[u8]) {
    out.reserve(bytes.len());
    // SAFETY: there is room, which `bytes` cannot borrow, and the copy initialises it.
    unsafe {
        copy(bytes, out.as_mut_ptr().add(out.len()));
        out.set_len(out.len() + bytes.len());
    }
}

/// Appends the original form of UTF-8, which has room for 31 bits and does not exclude surrogates.
pub fn push_utf8(code_point: u32, out: &mut Vec<u8>) {
    if code_point < 0x80 {
        return out.push(code_point as u8);
    }
    let continuations = (code_point.ilog2() - 1) / 5;
    out.push(!(0x7f >> continuations) | (code_point >> (6 * continuations)) as u8);
    out.extend((0..continuations).rev().map(|index| 0x80 | (code_point >> (6 * index)) as u8 & 0x3f));
}

/// As much of a name as a message quotes, or of a path as the system is given, which refuses far shorter ones. Copies
/// of it need no check against the memory limit.
pub fn clip(name: &[u8]) -> &[u8] {
    &name[..name.len().min(256 << 10)]
}

/// # Safety
/// `target` must have room for `bytes`, and not overlap them.
#[inline(always)]
pub(crate) unsafe fn copy(bytes: &[u8], target: *mut u8) {
    let (source, len) = (bytes.as_ptr(), bytes.len());
    macro_rules! copy_pieces {
        ($size:literal at $($offset:expr),*) => {{ $(target.add($offset).copy_from_nonoverlapping(source.add($offset), $size);)* }};
    }
    // SAFETY: each piece lies within `len` bytes, for which the caller promises room.
    unsafe {
        match len {
            0 => {}
            1..4 => copy_pieces!(1 at 0, len / 2, len - 1),
            // Four overlapping pieces cover any of these lengths without a branch to mispredict.
            4..=16 => copy_pieces!(4 at 0, len / 8 * 4, len - 4 - len / 8 * 4, len - 4),
            17..=32 => copy_pieces!(16 at 0, len - 16),
            _ => target.copy_from_nonoverlapping(source, len),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_of_every_length_counts() {
        for len in 0..40 {
            let (bytes, mut copy): (Vec<u8>, _) = ((1..=len).collect(), vec![0; 64]);
            copy.clear();
            extend(&mut copy, &bytes);
            assert!(copy == bytes && same(&copy, &bytes));
            for at in 0..copy.len() {
                copy[at] ^= 128;
                assert!(!same(&copy, &bytes) && !same(&bytes[..at], &bytes));
                copy[at] ^= 128;
            }
        }
    }
}
