//! The format strings of `string.pack`, read one field at a time, and the bytes of their numbers.

use crate::string::MAX_SIZE;

pub const MAX_INTEGER_BYTES: usize = 16;
/// The strictest alignment among the C types that a Lua state holds.
const NATIVE_ALIGNMENT: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LayoutError {
    #[error("integral size ({0}) out of limits [1,16]")]
    IntegerSize(usize),
    #[error("missing size for format option 'c'")]
    MissingSize,
    #[error("invalid next option for option 'X'")]
    NothingToAlignTo,
    #[error("format asks for alignment not power of 2")]
    OddAlignment,
    /// The option is a byte, which may not be text, so the caller adds it.
    #[error("invalid format option")]
    UnknownOption(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Signed,
    Unsigned,
    Float,
    Double,
    FixedString,
    /// The field's size is that of the length in front.
    CountedString,
    TerminatedString,
    Padding,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub kind: Kind,
    pub size: usize,
    /// The bytes of alignment that come first.
    pub gap: usize,
}

pub struct Layout<'a> {
    rest: &'a [u8],
    little_endian: bool,
    max_alignment: usize,
}

impl<'a> Layout<'a> {
    pub fn new(format: &'a [u8]) -> Self {
        Self { rest: format, little_endian: cfg!(target_endian = "little"), max_alignment: 1 }
    }

    /// The next field, which follows `offset` bytes of data.
    #[inline(always)]
    pub fn next_field(&mut self, offset: usize) -> Result<Option<Field>, LayoutError> {
        loop {
            let (kind, size, alignment) = match self.next_option() {
                None => return Ok(None),
                Some(b'X') => (Kind::Padding, 0, self.borrowed_alignment()?),
                Some(option) => match self.read(option)? {
                    Some((Kind::FixedString, size)) => (Kind::FixedString, size, 1),
                    Some((kind, size)) => (kind, size, size.max(1)),
                    None => continue,
                },
            };
            if self.max_alignment == 1 {
                return Ok(Some(Field { kind, size, gap: 0 }));
            }
            let alignment = alignment.min(self.max_alignment);
            if !alignment.is_power_of_two() {
                return Err(LayoutError::OddAlignment);
            }
            return Ok(Some(Field { kind, size, gap: offset.wrapping_neg() & (alignment - 1) }));
        }
    }

    /// Appends the low `size` bytes of `value`.
    #[inline(always)]
    pub fn write_integer(&self, value: i128, size: usize, out: &mut Vec<u8>) {
        let end = out.len() + size;
        // A copy of constant size needs no call.
        let shifted = value << (8 * (MAX_INTEGER_BYTES - size));
        out.extend_from_slice(&if self.little_endian { value.to_le_bytes() } else { shifted.to_be_bytes() });
        out.truncate(end);
    }

    /// The integer in `bytes`, which are not empty, unless it needs more than 64 bits.
    #[inline(always)]
    pub fn read_integer(&self, bytes: &[u8], signed: bool) -> Option<i64> {
        let (low, excess) = match bytes.len().checked_sub(8) {
            None | Some(0) => (bytes, &[][..]),
            Some(_) if self.little_endian => bytes.split_at(8),
            Some(excess) => (&bytes[excess..], &bytes[..excess]),
        };
        let little = match *low {
            [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
            [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
            _ => low.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)),
        };
        let unused_bits = 64 - 8 * low.len() as u32;
        let high = if self.little_endian { little << unused_bits } else { little.swap_bytes() };
        let value = if signed { high.cast_signed() >> unused_bits } else { (high >> unused_bits).cast_signed() };
        let filler = if signed && value < 0 { 0xff } else { 0 };
        excess.iter().all(|&byte| byte == filler).then_some(value)
    }

    /// A zero byte ends the format, as it would in C.
    #[inline(always)]
    fn next_option(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied().filter(|&option| option != 0)
    }

    /// The kind and size that `option` stands for, or nothing if it is a setting.
    #[inline(always)]
    fn read(&mut self, option: u8) -> Result<Option<(Kind, usize)>, LayoutError> {
        let integer = if option.is_ascii_lowercase() { Kind::Signed } else { Kind::Unsigned };
        Ok(Some(match option {
            b'b' | b'B' => (integer, 1),
            b'h' | b'H' => (integer, 2),
            b'i' | b'I' => (integer, self.integer_size(4)?),
            b'l' | b'L' | b'j' | b'J' | b'T' => (integer, 8),
            b'f' => (Kind::Float, 4),
            b'd' | b'n' => (Kind::Double, 8),
            b'c' => (Kind::FixedString, self.size().ok_or(LayoutError::MissingSize)?),
            b's' => (Kind::CountedString, self.integer_size(8)?),
            b'z' => (Kind::TerminatedString, 0),
            b'x' => (Kind::Padding, 1),
            setting => {
                match setting {
                    b' ' => {}
                    b'<' | b'>' => self.little_endian = setting == b'<',
                    b'=' => self.little_endian = cfg!(target_endian = "little"),
                    b'!' => self.max_alignment = self.integer_size(NATIVE_ALIGNMENT)?,
                    _ => return Err(LayoutError::UnknownOption(setting)),
                }
                return Ok(None);
            }
        }))
    }

    #[cold]
    fn borrowed_alignment(&mut self) -> Result<usize, LayoutError> {
        let option = self.next_option().filter(|&option| option != b'X').ok_or(LayoutError::NothingToAlignTo)?;
        match self.read(option)? {
            Some((kind, size @ 1..)) if kind != Kind::FixedString => Ok(size),
            _ => Err(LayoutError::NothingToAlignTo),
        }
    }

    #[inline(always)]
    fn integer_size(&mut self, default: usize) -> Result<usize, LayoutError> {
        match self.size().unwrap_or(default) {
            size @ 1..=MAX_INTEGER_BYTES => Ok(size),
            size => Err(LayoutError::IntegerSize(size)),
        }
    }

    /// Digits that could overflow are left, and fail as options.
    #[inline(always)]
    fn size(&mut self) -> Option<usize> {
        let mut size = None;
        while let [digit @ b'0'..=b'9', rest @ ..] = self.rest
            && size <= Some((MAX_SIZE - 9) / 10)
        {
            (size, self.rest) = (Some(size.unwrap_or(0) * 10 + usize::from(digit - b'0')), rest);
        }
        size
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn alignment_follows_size_up_to_the_maximum() {
        let mut layout = Layout::new(b"!4 i8 c8 Xh");
        let mut gap = |offset| layout.next_field(offset).unwrap().map(|field| field.gap);
        assert_eq!([gap(1), gap(1), gap(1), gap(1)], [Some(3), Some(0), Some(1), None]);
        assert_eq!(Layout::new(b"!4 i3").next_field(0), Err(LayoutError::OddAlignment));
    }

    #[test]
    fn integers_of_every_size_round_trip_in_both_orders() {
        for little_endian in [true, false] {
            let layout = Layout { little_endian, ..Layout::new(b"") };
            for size in 1..=MAX_INTEGER_BYTES {
                let value = -0x0102_0304_0506_0708_i64 >> (8 * 8_usize.saturating_sub(size));
                let mut bytes = Vec::new();
                layout.write_integer(value.into(), size, &mut bytes);
                assert_eq!((bytes.len(), bytes[if little_endian { 0 } else { size - 1 }]), (size, value as u8));
                assert_eq!(layout.read_integer(&bytes, true), Some(value));
                assert_eq!(layout.read_integer(&bytes, false).is_some(), size <= 8);
            }
        }
    }
}
