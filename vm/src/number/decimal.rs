//! C's `%f`, `%e` and `%g` for finite floats without a sign, rounded exactly. The point is `.` in every locale.

use std::io::Write;

use crate::bytes;

/// Appends `%.{decimals}f`.
pub fn write_fixed(float: f64, decimals: usize, out: &mut Vec<u8>) {
    let Some(scaled) = scale(float, decimals as i32) else {
        return write!(out, "{float:.decimals$}").expect("writing to a vector cannot fail");
    };
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(scaled).as_bytes();
    lay_out_plain(digits, digits.len() as i32 - decimals as i32 - 1, out);
}

/// Appends `%.{decimals}e`.
pub fn write_scientific(float: f64, decimals: usize, out: &mut Vec<u8>) {
    with_digits(float, decimals + 1, |digits, exponent| lay_out_scientific(digits, exponent, out));
}

/// Appends `%.{precision}g`, which drops trailing zeros unless told to keep them.
pub fn write_general(float: f64, precision: usize, keep_zeros: bool, out: &mut Vec<u8>) {
    let precision = precision.max(1);
    with_digits(float, precision, |digits, exponent| {
        let zeros = if keep_zeros { 0 } else { digits.iter().rev().take_while(|&&digit| digit == b'0').count() };
        let kept = (precision - zeros).max(1);
        if (-4..precision as i32).contains(&exponent) {
            lay_out_plain(&digits[..kept.max(exponent.max(0) as usize + 1)], exponent, out);
        } else {
            lay_out_scientific(&digits[..kept], exponent, out);
        }
    });
}

/// `exponent` is the first digit's power of ten, and `digits` reach at least to the units.
fn lay_out_plain(digits: &[u8], exponent: i32, out: &mut Vec<u8>) {
    if exponent < 0 {
        out.extend_from_slice(b"0.");
        out.resize(out.len() + (-1 - exponent) as usize, b'0');
        return bytes::extend(out, digits);
    }
    let (whole, fraction) = digits.split_at(exponent as usize + 1);
    bytes::extend(out, whole);
    if !fraction.is_empty() {
        out.push(b'.');
        bytes::extend(out, fraction);
    }
}

fn lay_out_scientific(digits: &[u8], exponent: i32, out: &mut Vec<u8>) {
    lay_out_plain(digits, 0, out);
    out.extend_from_slice(if exponent < 0 { b"e-" } else { b"e+" });
    if exponent.abs() < 10 {
        out.push(b'0');
    }
    bytes::extend(out, itoa::Buffer::new().format(exponent.abs()).as_bytes());
}

/// Rounds to `count` significant digits, and passes them on with the first one's power of ten.
fn with_digits(float: f64, count: usize, consume: impl FnOnce(&[u8], i32)) {
    if let Some((digits, exponent)) = round_mid_range(float, count) {
        return consume(itoa::Buffer::new().format(digits).as_bytes(), exponent);
    }
    let text = format!("{float:.*e}", count - 1).replace('.', "");
    let (digits, exponent) = text.split_once('e').expect("scientific notation has an exponent");
    consume(digits.as_bytes(), exponent.parse().expect("an exponent is an integer"));
}

fn round_mid_range(float: f64, count: usize) -> Option<(u64, i32)> {
    if float == 0.0 {
        return (count == 1).then_some((0, 0));
    }
    let overflow = *POWERS_OF_TEN.get(count)?;
    // 1233 / 4096 is log10(2), so the estimate is right or one too low.
    let estimate = (((float.to_bits() >> 52) as i32 - 1023) * 1233) >> 12;
    match scale(float, count as i32 - 1 - estimate)? {
        digits if u128::from(digits) < overflow => Some((digits, estimate)),
        _ => Some((scale(float, count as i32 - 2 - estimate)?, estimate + 1)),
    }
}

/// Each of these times a 53-bit mantissa is below 2^127.
const POWERS_OF_TEN: [u128; 23] = {
    let mut powers = [1; 23];
    let mut index = 1;
    while index < powers.len() {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};

/// `float * 10^power` rounded to a whole number, ties to even, where 128 bits suffice to find it.
#[inline]
fn scale(float: f64, power: i32) -> Option<u64> {
    let ten_to_power = *POWERS_OF_TEN.get(power.unsigned_abs() as usize)?;
    let mantissa = u128::from(float.to_bits() & ((1 << 52) - 1) | 1 << 52);
    let exponent = (float.to_bits() >> 52) as i32 - 1075;
    let divide = |dividend: u128, divisor: u128| {
        let quotient = dividend / divisor;
        quotient + u128::from((dividend - quotient * divisor) * 2 + (quotient & 1) > divisor)
    };
    let rounded = match (power, exponent) {
        (0.., ..=-128) => 0,
        (0.., ..0) => {
            let (product, dropped) = (mantissa * ten_to_power, -exponent);
            (product + (1 << (dropped - 1)) - 1 + (product >> dropped & 1)) >> dropped
        }
        (0.., 0..12) => (mantissa * ten_to_power).checked_mul(1 << exponent)?,
        (..0, -52..0) => divide(mantissa, ten_to_power << -exponent),
        (..0, 0..75) => divide(mantissa << exponent, ten_to_power),
        _ => return None,
    };
    rounded.try_into().ok()
}
