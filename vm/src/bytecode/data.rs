//! Large constructors that hold only literals, as data files do. One constant stands for all their instructions.
//!
//! The constant is a run of records. A table is `Open`, its fields and `Close`; a field is a value, or `Key` and two.

use super::encoding::{Encode, Reader};
use crate::number::Number;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Record<'a> {
    Nil,
    Bool(bool),
    Number(Number),
    Str(&'a [u8]),
    Open { items: u32, keyed: u32 },
    Key,
    Close,
}

impl<'a> Record<'a> {
    pub(crate) fn write(self, out: &mut Vec<u8>) {
        out.push(match self {
            Self::Nil => b'n',
            Self::Bool(true) => b't',
            Self::Bool(false) => b'f',
            Self::Number(Number::Int(_)) => b'i',
            Self::Number(Number::Float(_)) => b'd',
            Self::Str(_) => b's',
            Self::Open { .. } => b'{',
            Self::Key => b'=',
            Self::Close => b'}',
        });
        match self {
            Self::Number(Number::Int(int)) => (int as u64).encode(out),
            Self::Number(Number::Float(float)) => float.encode(out),
            Self::Str(text) => {
                text.len().encode(out);
                out.extend_from_slice(text);
            }
            Self::Open { items, keyed } => out.extend(Self::counts(items, keyed)),
            Self::Nil | Self::Bool(_) | Self::Key | Self::Close => {}
        }
    }

    /// Replaces the counts of the `Open` that was written at `position`.
    pub(crate) fn set_counts(out: &mut [u8], position: usize, items: u32, keyed: u32) {
        out[position + 1..][..size_of::<u64>()].copy_from_slice(&Self::counts(items, keyed));
    }

    fn counts(items: u32, keyed: u32) -> [u8; 8] {
        (u64::from(keyed) << 32 | u64::from(items)).to_le_bytes()
    }

    /// Takes a record from the start of `bytes`.
    #[inline]
    pub(crate) fn read(bytes: &mut &'a [u8]) -> Option<Self> {
        let reader = &mut Reader::new(bytes);
        let record = match u8::decode(reader)? {
            b'n' => Self::Nil,
            b't' => Self::Bool(true),
            b'f' => Self::Bool(false),
            b'i' => Self::Number(Number::Int(u64::decode(reader)? as i64)),
            b'd' => Self::Number(Number::Float(f64::decode(reader)?)),
            b's' => Self::Str(reader.string()?),
            b'{' => {
                i64::decode(reader).map(|counts| Self::Open { items: counts as u32, keyed: (counts >> 32) as u32 })?
            }
            b'=' => Self::Key,
            b'}' => Self::Close,
            _ => return None,
        };
        *bytes = reader.bytes;
        Some(record)
    }
}
