//! Numbers to and from text, as the lexer, `tonumber` and `tostring` see them.

use super::{Number, decimal};

/// Reads a numeral with an optional sign and surrounding white space.
pub fn parse(text: &[u8]) -> Option<Number> {
    let is_content = |byte: &u8| !matches!(byte, b' ' | b'\t'..=b'\r');
    let text = &text[text.iter().position(is_content)?..=text.iter().rposition(is_content)?];
    let (negative, unsigned) = split_sign(text);
    let signed_int = |bits: u64| Number::Int(if negative { bits.wrapping_neg() } else { bits } as i64);
    let signed_float = |float: f64| Number::Float(if negative { -float } else { float });
    match unsigned {
        [b'0', b'x' | b'X', digits @ ..] => {
            hex_integer(digits).map(signed_int).or_else(|| hex_float(digits).map(signed_float))
        }
        // Requiring a digit or a point keeps out `inf`, `nan` and a second sign.
        [b'0'..=b'9' | b'.', ..] => match decimal_integer(unsigned) {
            Some(magnitude) if magnitude <= i64::MAX as u64 + u64::from(negative) => Some(signed_int(magnitude)),
            _ => str::from_utf8(unsigned).ok()?.parse().ok().map(signed_float),
        },
        _ => None,
    }
}

/// Appends what `tostring` gives.
pub fn write(number: Number, out: &mut Vec<u8>) {
    match number {
        Number::Int(int) => out.extend_from_slice(itoa::Buffer::new().format(int).as_bytes()),
        Number::Float(float) => write_float(float, out),
    }
}

fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        _ => (false, text),
    }
}

fn decimal_integer(digits: &[u8]) -> Option<u64> {
    digits
        .iter()
        .try_fold(0u64, |value, &byte| value.checked_mul(10)?.checked_add(char::from(byte).to_digit(10)?.into()))
}

fn hex_integer(digits: &[u8]) -> Option<u64> {
    digits.first()?;
    digits.iter().try_fold(0u64, |value, &byte| Some(value << 4 | u64::from(char::from(byte).to_digit(16)?)))
}

fn hex_float(text: &[u8]) -> Option<f64> {
    let (digits, mut exponent) = match text.iter().position(|byte| matches!(byte, b'p' | b'P')) {
        Some(mark) => (&text[..mark], binary_exponent(&text[mark + 1..])?),
        None => (text, 0),
    };
    let (mut mantissa, mut seen_point, mut seen_digit) = (0u64, false, false);
    for &byte in digits {
        if byte == b'.' && !seen_point {
            seen_point = true;
            continue;
        }
        let digit = u64::from(char::from(byte).to_digit(16)?);
        seen_digit = true;
        if mantissa >> 60 == 0 {
            mantissa = mantissa << 4 | digit;
        } else {
            // Digits this far down only break ties.
            mantissa |= u64::from(digit != 0);
            exponent += 4;
        }
        exponent -= 4 * i64::from(seen_point);
    }
    seen_digit.then(|| nearest_float(mantissa, exponent))
}

fn binary_exponent(text: &[u8]) -> Option<i64> {
    const BEYOND_ANY_FLOAT: u64 = 1 << 48;
    let (negative, digits) = split_sign(text);
    if digits.is_empty() || !digits.iter().all(u8::is_ascii_digit) {
        return None;
    }
    let magnitude = decimal_integer(digits).unwrap_or(u64::MAX).min(BEYOND_ANY_FLOAT) as i64;
    Some(if negative { -magnitude } else { magnitude })
}

/// `mantissa * 2^exponent`, rounded once, ties to even.
fn nearest_float(mantissa: u64, exponent: i64) -> f64 {
    let Some(top_bit) = mantissa.checked_ilog2() else { return 0.0 };
    let magnitude = exponent + i64::from(top_bit);
    if magnitude > 1023 {
        return f64::INFINITY;
    }
    let subnormal_shift = (-1022 - magnitude).clamp(0, 60) as u32;
    let dropped = 11 + subnormal_shift;
    let normalized = u128::from(mantissa << (63 - top_bit));
    let kept = (normalized + (1 << (dropped - 1)) - 1 + (normalized >> dropped & 1)) >> dropped;
    // The leading bit of `kept` adds one to the exponent field, and so does a carry from rounding.
    f64::from_bits((((magnitude + 1022).max(0) as u64) << 52) + kept as u64)
}

/// `%.14g`, and then `.0` if that looks like an integer.
fn write_float(float: f64, out: &mut Vec<u8>) {
    if float.is_sign_negative() {
        out.push(b'-');
    }
    let (float, start) = (float.abs(), out.len());
    if !float.is_finite() {
        return out.extend_from_slice(if float.is_nan() { b"nan" } else { b"inf" });
    }
    if float < 1e14 && (float as i64) as f64 == float {
        write(Number::Int(float as i64), out);
    } else {
        decimal::write_general(float, 14, false, out);
    }
    if out[start..].iter().all(u8::is_ascii_digit) {
        out.extend_from_slice(b".0");
    }
}

#[cfg(test)]
mod tests {
    use super::Number::{Float, Int};
    use super::*;

    fn text(float: f64) -> String {
        let mut out = Vec::new();
        write(Float(float), &mut out);
        String::from_utf8(out).unwrap()
    }

    fn printf(format: &std::ffi::CStr, float: f64) -> String {
        let mut buffer = [0u8; 64];
        // SAFETY: both formats used here take one double, and `snprintf` is told the buffer's size.
        let length = unsafe { libc::snprintf(buffer.as_mut_ptr().cast(), buffer.len(), format.as_ptr(), float) };
        String::from_utf8(buffer[..length as usize].to_vec()).unwrap()
    }

    fn sample_floats() -> impl Iterator<Item = f64> {
        let step = |bits: &u64| Some(bits.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407));
        let random = std::iter::successors(Some(1), step).take(30_000).flat_map(|bits| {
            let scale = 10f64.powi((bits >> 32) as i32 % 16);
            [f64::from_bits(bits), f64::from_bits(bits >> 12), (bits >> (bits >> 58)) as f64 / scale]
        });
        let powers = (-20..20).map(|exponent| 10f64.powi(exponent)).flat_map(|x| [x.next_down(), x, x.next_up()]);
        random.chain(powers).chain([0.0, -0.0, 0.5, 1234567890123.25, 99999999999999.5]).filter(|x| x.is_finite())
    }

    #[test]
    fn floats_print_as_c_prints_them() {
        for float in sample_floats() {
            let mut expected = printf(c"%.14g", float);
            if !expected.contains(['.', 'e']) {
                expected.push_str(".0");
            }
            assert_eq!(text(float), expected);
        }
        assert_eq!([f64::NEG_INFINITY, f64::NAN, -f64::NAN].map(text), ["-inf", "nan", "-nan"]);
    }

    #[test]
    fn hexadecimal_floats_round_trip() {
        for float in sample_floats() {
            assert_eq!(parse(printf(c"%a", float).as_bytes()), Some(Float(float)));
        }
    }

    #[test]
    fn numerals_follow_the_manual() {
        for (numeral, number) in [
            (" \t10\x0b", Int(10)),
            ("-9223372036854775808", Int(i64::MIN)),
            ("9223372036854775808", Float(9223372036854775808.0)),
            ("0x1ffffffffffffffff", Int(-1)),
            ("+.5e1", Float(5.0)),
            ("5.", Float(5.0)),
            ("0x.8", Float(0.5)),
            ("0x1.00000000000008p0", Float(1.0)),
            ("0x1.000000000000080000001p0", Float(1f64.next_up())),
            ("0x1p-1075", Float(0.0)),
            ("0x1.1p-1075", Float(5e-324)),
            ("0x1p99999999999999999999", Float(f64::INFINITY)),
        ] {
            assert_eq!(parse(numeral.as_bytes()), Some(number), "{numeral}");
        }
        for bad in ["", " ", "-", ".", "0x", "0x.", "0x1p", "1e", "1 2", "--1", "inf", "nan", "1\0", "0x1..2"] {
            assert_eq!(parse(bad.as_bytes()), None, "{bad}");
        }
    }
}
