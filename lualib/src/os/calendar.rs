//! Dates through the C library, which knows the time zone and the locale.

use std::mem;

#[derive(Clone, Copy)]
pub(super) enum Zone {
    Local,
    Utc,
}

/// A broken-down time, in C's conventions.
pub(super) struct Date(pub libc::tm);

// SAFETY: the one pointer in a `tm` names a time zone in the C library's static storage.
unsafe impl Send for Date {}

impl Date {
    /// `%c` is the longest conversion.
    pub const MAX_BYTES_PER_FORMAT_BYTE: usize = 32;

    pub fn zeroed() -> Self {
        // SAFETY: `tm` holds only integers and a pointer that may be null.
        Self(unsafe { mem::zeroed() })
    }

    /// `None` if the year does not fit.
    pub fn from_timestamp(timestamp: i64, zone: Zone) -> Option<Self> {
        let mut date = Self::zeroed();
        // SAFETY: both pointers come from references.
        let filled = unsafe {
            match zone {
                Zone::Utc => libc::gmtime_r(&timestamp, &mut date.0),
                Zone::Local => libc::localtime_r(&timestamp, &mut date.0),
            }
        };
        (!filled.is_null()).then_some(date)
    }

    /// Brings every field into its range, and returns the timestamp of this local time.
    pub fn normalize(&mut self) -> Option<i64> {
        // SAFETY: the pointer comes from a reference.
        Some(unsafe { libc::mktime(&mut self.0) }).filter(|&timestamp| timestamp != -1)
    }

    /// Expands the `strftime` conversions of C99. On meeting another, returns the format from just after its `%`.
    pub fn format<'a>(&self, mut format: &'a [u8]) -> Result<Vec<u8>, &'a [u8]> {
        let mut text = Vec::with_capacity(2 * format.len());
        while let Some(percent) = memchr::memchr(b'%', format) {
            text.extend_from_slice(&format[..percent]);
            let rest = &format[percent + 1..];
            let length = conversion_length(rest).ok_or(rest)?;
            let mut conversion = [b'%', 0, 0, 0];
            conversion[1..=length].copy_from_slice(&rest[..length]);
            let mut field = [0u8; 256];
            // SAFETY: `conversion` ends in a NUL, and the size given is that of `field`.
            let written =
                unsafe { libc::strftime(field.as_mut_ptr().cast(), field.len(), conversion.as_ptr().cast(), &self.0) };
            text.extend_from_slice(&field[..written]);
            format = &rest[length..];
        }
        text.extend_from_slice(format);
        Ok(text)
    }
}

fn conversion_length(after_percent: &[u8]) -> Option<usize> {
    match after_percent {
        [b'E', letter, ..] if b"cCxXyY".contains(letter) => Some(2),
        [b'O', letter, ..] if b"deHImMSuUVwWy".contains(letter) => Some(2),
        [letter, ..] if b"aAbBcCdDeFgGhHIjmMnprRStTuUVwWxXyYzZ%".contains(letter) => Some(1),
        _ => None,
    }
}
