//! One `%` item of `string.format`: reading it, and printing a value as C's `printf` would.

use mihir_vm::bytes;
use mihir_vm::number::decimal;

/// No number is longer than `%.99f` of the largest float.
pub const MAX_NUMBER_BYTES: usize = 1 + 309 + 1 + 99;
/// Widths and precisions have two digits.
const MAX_WIDTH: usize = 99;
const MAX_MODIFIER_BYTES: usize = 20;

const LEFT: u8 = 1;
const PLUS: u8 = 2;
const SPACE: u8 = 4;
const ALTERNATE: u8 = 8;
const ZEROS: u8 = 16;
const PRECISION: u8 = 32;
/// Something that no conversion accepts, such as a third digit.
const MALFORMED: u8 = 64;

#[derive(Clone, Copy, Debug, Default)]
pub struct Directive {
    /// Zero when the format ends first.
    pub conversion: u8,
    /// How many bytes lie between the `%` and the conversion.
    pub modifier_bytes: u8,
    flags: u8,
    width: u8,
    precision: u8,
}

impl Directive {
    pub fn plain(conversion: u8) -> Self {
        Self { conversion, ..Self::default() }
    }

    /// Reads what follows a `%`, unless it is too long.
    #[inline(always)]
    pub fn parse(text: &[u8]) -> Option<Self> {
        match *text {
            [conversion @ b'A'..=b'z', ..] => Some(Self::plain(conversion)),
            _ => Self::parse_modified(text),
        }
    }

    #[inline(always)]
    fn parse_modified(text: &[u8]) -> Option<Self> {
        let mut rest = text;
        let mut directive = Self::default();
        while let Some(flag) = rest.first().and_then(|&byte| flag(byte)) {
            directive.flags |= flag;
            rest = &rest[1..];
        }
        directive.width = two_digits(&mut rest);
        if let [b'.', after @ ..] = rest {
            rest = after;
            directive.flags |= PRECISION;
            directive.precision = two_digits(&mut rest);
        }
        while let [b'0'..=b'9' | b'.' | b'-' | b'+' | b' ' | b'#', after @ ..] = rest {
            rest = after;
            directive.flags |= MALFORMED;
        }
        let modifier_bytes = text.len() - rest.len();
        directive.modifier_bytes = modifier_bytes as u8;
        directive.conversion = rest.first().copied().unwrap_or(0);
        (modifier_bytes <= MAX_MODIFIER_BYTES).then_some(directive)
    }

    /// Whether the conversion accepts these modifiers.
    #[inline(always)]
    pub fn is_valid(self) -> bool {
        let accepted = match self.conversion {
            _ if self.flags == 0 => return true,
            b'c' | b'p' => LEFT,
            b's' => LEFT | PRECISION,
            b'u' => LEFT | PRECISION | ZEROS,
            b'd' | b'i' => LEFT | PRECISION | ZEROS | PLUS | SPACE,
            b'o' | b'x' | b'X' => LEFT | PRECISION | ZEROS | ALTERNATE,
            _ => !MALFORMED,
        };
        self.flags & !accepted == 0
    }

    pub fn write_text(self, text: &[u8], out: &mut Vec<u8>) {
        self.write_padded(b"", 0, &text[..text.len().min(self.precision().unwrap_or(usize::MAX))], false, out);
    }

    pub fn write_integer(self, integer: i64, out: &mut Vec<u8>) {
        let (mut decimal, mut binary) = (itoa::Buffer::new(), [0; 22]);
        let marked = |mark| if self.has(ALTERNATE) && integer != 0 { mark } else { "" };
        let (prefix, mut digits) = match self.conversion {
            b'o' => ("", power_of_two_digits(integer as u64, 3, b"01234567", &mut binary)),
            b'x' => (marked("0x"), power_of_two_digits(integer as u64, 4, HEX_DIGITS, &mut binary)),
            b'X' => (marked("0X"), power_of_two_digits(integer as u64, 4, b"0123456789ABCDEF", &mut binary)),
            b'u' => ("", decimal.format(integer as u64).as_bytes()),
            _ => (self.sign(integer < 0), decimal.format(integer.unsigned_abs()).as_bytes()),
        };
        let mut zeros = 0;
        if self.has(PRECISION | ALTERNATE) {
            digits = if integer == 0 { &[] } else { digits };
            let octal_mark = usize::from(self.has(ALTERNATE) && self.conversion == b'o');
            zeros = self.precision().unwrap_or(1).saturating_sub(digits.len()).max(octal_mark);
        }
        self.write_padded(prefix.as_bytes(), zeros, digits, !self.has(PRECISION), out);
    }

    pub fn write_float(self, float: f64, out: &mut Vec<u8>) {
        let start = out.len();
        bytes::extend(out, self.sign(float.is_sign_negative()).as_bytes());
        let style = self.conversion.to_ascii_lowercase();
        if style == b'a' && float.is_finite() {
            out.extend_from_slice(b"0x");
        }
        let (after_prefix, float, precision) = (out.len(), float.abs(), self.precision().unwrap_or(6));
        match style {
            _ if !float.is_finite() => out.extend_from_slice(if float.is_nan() { b"nan" } else { b"inf" }),
            b'f' => decimal::write_fixed(float, precision, out),
            b'e' => decimal::write_scientific(float, precision, out),
            b'g' => decimal::write_general(float, precision, self.has(ALTERNATE), out),
            _ => write_hexadecimal(float, self.precision(), out),
        }
        if self.has(ALTERNATE) && float.is_finite() && !out[start..].contains(&b'.') {
            let whole_digits = out[after_prefix..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            out.insert(after_prefix + whole_digits, b'.');
        }
        if style != self.conversion {
            out[start..].make_ascii_uppercase();
        }
        // The length is known only now, so a short item is written again.
        if out.len() - start < self.width.into() {
            let item = &mut [0; MAX_WIDTH][..out.len() - start];
            item.copy_from_slice(&out[start..]);
            out.truncate(start);
            let (prefix, body) = item.split_at(after_prefix - start);
            self.write_padded(prefix, 0, body, float.is_finite(), out);
        }
    }

    fn has(self, flags: u8) -> bool {
        self.flags & flags != 0
    }

    fn precision(self) -> Option<usize> {
        self.has(PRECISION).then_some(self.precision.into())
    }

    fn sign(self, negative: bool) -> &'static str {
        match (negative, self.has(PLUS), self.has(SPACE)) {
            (true, ..) => "-",
            (_, true, _) => "+",
            (.., true) => " ",
            _ => "",
        }
    }

    /// Writes `prefix`, so many zeros and `body`, filled to the width.
    fn write_padded(self, prefix: &[u8], zeros: usize, body: &[u8], may_fill_with_zeros: bool, out: &mut Vec<u8>) {
        let missing = usize::from(self.width).saturating_sub(prefix.len() + zeros + body.len());
        let (before, zeros, after) = match (self.has(LEFT), self.has(ZEROS) && may_fill_with_zeros) {
            (true, _) => (0, zeros, missing),
            (_, true) => (0, zeros + missing, 0),
            _ => (missing, zeros, 0),
        };
        fill(b' ', before, out);
        bytes::extend(out, prefix);
        fill(b'0', zeros, out);
        bytes::extend(out, body);
        fill(b' ', after, out);
    }
}

/// Writing a fixed amount and cutting it short saves a call of `memset`.
#[inline(always)]
fn fill(byte: u8, count: usize, out: &mut Vec<u8>) {
    const USUAL_MOST: usize = 16;
    let end = out.len() + count;
    if count > 0 {
        out.extend_from_slice(&[byte; USUAL_MOST]);
        out.resize(end, byte);
    }
}

fn flag(byte: u8) -> Option<u8> {
    match byte {
        b'-' => Some(LEFT),
        b'+' => Some(PLUS),
        b' ' => Some(SPACE),
        b'#' => Some(ALTERNATE),
        b'0' => Some(ZEROS),
        _ => None,
    }
}

fn two_digits(text: &mut &[u8]) -> u8 {
    let (value, rest) = match *text {
        [tens @ b'0'..=b'9', units @ b'0'..=b'9', rest @ ..] => ((tens - b'0') * 10 + (units - b'0'), rest),
        [units @ b'0'..=b'9', rest @ ..] => (units - b'0', rest),
        rest => (0, rest),
    };
    *text = rest;
    value
}

const HEX_DIGITS: &[u8] = b"0123456789abcdef";

#[inline(always)]
fn power_of_two_digits<'a>(mut value: u64, bits: u32, alphabet: &[u8], buffer: &'a mut [u8; 22]) -> &'a [u8] {
    let digits = &mut buffer[..((value | 1).ilog2() / bits + 1) as usize];
    for digit in digits.iter_mut().rev() {
        *digit = alphabet[value as usize % alphabet.len()];
        value >>= bits;
    }
    digits
}

/// `%a` without its sign and `0x`.
fn write_hexadecimal(float: f64, precision: Option<usize>, out: &mut Vec<u8>) {
    const FRACTION_DIGITS: usize = 13;
    let (biased_exponent, fraction) = (float.to_bits() >> 52, float.to_bits() & ((1 << 52) - 1));
    let exponent = if float == 0.0 { 0 } else { biased_exponent.max(1) as i32 - 1023 };
    let count = precision.unwrap_or(FRACTION_DIGITS.saturating_sub(fraction.trailing_zeros() as usize / 4));
    let mut mantissa = u64::from(biased_exponent != 0) << 52 | fraction;
    if count < FRACTION_DIGITS {
        let dropped = 4 * (FRACTION_DIGITS - count);
        mantissa += (1 << (dropped - 1)) - 1 + (mantissa >> dropped & 1);
    }
    let digit = |index: usize| match FRACTION_DIGITS.checked_sub(index) {
        Some(place) => HEX_DIGITS[(mantissa >> (4 * place) & 15) as usize],
        None => b'0',
    };
    out.push(digit(0));
    out.extend((count > 0).then_some(b'.'));
    out.extend((1..=count).map(digit));
    out.extend_from_slice(if exponent < 0 { b"p-" } else { b"p+" });
    out.extend_from_slice(itoa::Buffer::new().format(exponent.abs()).as_bytes());
}

#[cfg(test)]
mod tests {
    use std::ffi::CString;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    macro_rules! printf {
        ($value:expr, $($format:tt)*) => {{
            let (format, mut buffer) = (CString::new(format!($($format)*)).unwrap(), [0u8; 512]);
            // SAFETY: each format takes one value of the type given, and `snprintf` is told the buffer's size.
            let length = unsafe { libc::snprintf(buffer.as_mut_ptr().cast(), buffer.len(), format.as_ptr(), $value) };
            String::from_utf8(buffer[..length as usize].to_vec()).unwrap()
        }};
    }

    fn written(write: impl FnOnce(&mut Vec<u8>)) -> String {
        let mut out = b"1.".to_vec();
        write(&mut out);
        String::from_utf8(out.split_off(2)).unwrap()
    }

    fn floats() -> impl Strategy<Value = f64> {
        prop_oneof![
            any::<u64>().prop_map(f64::from_bits),
            prop::num::f64::ANY,
            (any::<i64>(), 0..64, -30..30).prop_map(|(bits, shift, power)| (bits >> shift) as f64 * 10f64.powi(power)),
            (-4096..4096, -12..70).prop_map(|(units, power)| f64::from(units) * 2f64.powi(power)),
            (-25..25).prop_map(|power| 10f64.powi(power).next_down()),
        ]
    }

    const MODIFIERS: &str = r"[-+ #0]{0,2}([1-3][0-9]?)?(\.(1?[0-9]|[0-9]{2})?)?";

    proptest! {
        #![proptest_config(ProptestConfig { cases: 30_000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn floats_print_as_c_prints_them(modifiers in MODIFIERS, conversion in "[aAeEfgG]", float in floats()) {
            let directive = Directive::parse(format!("{modifiers}{conversion}").as_bytes()).unwrap();
            let expected = printf!(float, "%{modifiers}{conversion}");
            // When rounding carries `%#g` into a new exponent, glibc drops the zeros that C says to keep.
            if !(modifiers.contains('#') && conversion.eq_ignore_ascii_case("g") && expected.to_lowercase().contains("1.e+")) {
                prop_assert_eq!(written(|out| directive.write_float(float, out)), expected);
            }
        }

        #[test]
        fn integers_print_as_c_prints_them(
            modifiers in MODIFIERS,
            conversion in "[diuoxX]",
            integer in (any::<i64>(), 0..64_u32).prop_map(|(bits, shift)| -> i64 { bits >> shift }),
        ) {
            let directive = Directive::parse(format!("{modifiers}{conversion}").as_bytes()).unwrap();
            if directive.is_valid() {
                let expected = printf!(integer, "%{modifiers}ll{conversion}");
                prop_assert_eq!(written(|out| directive.write_integer(integer, out)), expected);
            }
        }
    }
}
