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
    if let Some((digits, exponent)) = round_quickly(float, count) {
        return consume(itoa::Buffer::new().format(digits).as_bytes(), exponent);
    }
    let text = format!("{float:.*e}", count - 1).replace('.', "");
    let (digits, exponent) = text.split_once('e').expect("scientific notation has an exponent");
    consume(digits.as_bytes(), exponent.parse().expect("an exponent is an integer"));
}

fn round_quickly(float: f64, count: usize) -> Option<(u64, i32)> {
    if !float.is_normal() {
        return (float == 0.0 && count == 1).then_some((0, 0));
    }
    let overflow = *POWERS_OF_TEN.get(count)?;
    // The ratio is log10(2), so the estimate is right or one too low.
    let estimate = (((float.to_bits() >> 52) as i32 - 1023) * 315_653) >> 20;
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

const MAX_POWER: usize = 330;

/// The leading bits of each power of ten from `-MAX_POWER` up, of which over 110 are right.
static LEADING_BITS: [u128; 2 * MAX_POWER + 1] = {
    let mut bits = [1 << 127; _];
    let mut distance = 1;
    while distance <= MAX_POWER {
        let (up, down): (u128, u128) = (bits[MAX_POWER + distance - 1] / 16 * 10, bits[MAX_POWER - distance + 1] / 10);
        (bits[MAX_POWER + distance], bits[MAX_POWER - distance]) =
            (up << up.leading_zeros(), down << down.leading_zeros());
        distance += 1;
    }
    bits
};

/// `float * 10^power` rounded to a whole number, ties to even, where 128 bits suffice to find it.
#[inline]
fn scale(float: f64, power: i32) -> Option<u64> {
    let mantissa = u128::from(float.to_bits() & ((1 << 52) - 1) | 1 << 52);
    let exponent = (float.to_bits() >> 52) as i32 - 1075;
    let rounded = match (POWERS_OF_TEN.get(power as usize), exponent) {
        (Some(_), ..=-128) => 0,
        (Some(ten_to_power), ..0) => {
            let (product, dropped) = (mantissa * ten_to_power, -exponent);
            (product + (1 << (dropped - 1)) - 1 + (product >> dropped & 1)) >> dropped
        }
        _ if float.is_normal() => scale_roughly(mantissa, exponent, power)?,
        _ => return None,
    };
    rounded.try_into().ok()
}

/// `None` if the result is too near a tie to tell.
fn scale_roughly(mantissa: u128, exponent: i32, power: i32) -> Option<u128> {
    const MAX_ERROR: u128 = 1 << 10;
    let bits = *LEADING_BITS.get(MAX_POWER.checked_add_signed(power as isize)?)?;
    let product = mantissa * (bits >> 64) + ((mantissa * u128::from(bits as u64)) >> 64);
    // The ratio is log2(10).
    let dropped = Some(63 - exponent - ((power * 217_706) >> 16)).filter(|dropped| (32..128).contains(dropped))?;
    let round = |product: u128| (product + (1 << (dropped - 1))) >> dropped;
    Some(round(product - MAX_ERROR)).filter(|&low| low == round(product + MAX_ERROR))
}
