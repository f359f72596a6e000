//! The operators on numbers. Both tiers and both constant folders get their results here.

use std::cmp::Ordering;

use super::Number;
use crate::bytecode::ArithOp;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ArithError {
    #[error("attempt to divide by zero")]
    DivideByZero,
    #[error("attempt to perform 'n%0'")]
    ModuloByZero,
    #[error("number has no integer representation")]
    NoInteger,
}

#[inline(always)]
pub fn arith(op: ArithOp, lhs: Number, rhs: Number) -> Result<Number, ArithError> {
    use Number::{Float, Int};
    let bitwise = |apply: fn(i64, i64) -> i64| match (lhs.to_int(), rhs.to_int()) {
        (Some(a), Some(b)) => Ok(Int(apply(a, b))),
        _ => Err(ArithError::NoInteger),
    };
    let (x, y) = (lhs.to_float(), rhs.to_float());
    Ok(match (op, lhs, rhs) {
        (ArithOp::Add, Int(a), Int(b)) => Int(a.wrapping_add(b)),
        (ArithOp::Sub, Int(a), Int(b)) => Int(a.wrapping_sub(b)),
        (ArithOp::Mul, Int(a), Int(b)) => Int(a.wrapping_mul(b)),
        (ArithOp::Mod, Int(a), Int(b)) => Int(int_mod(a, b).ok_or(ArithError::ModuloByZero)?),
        (ArithOp::FloorDiv, Int(a), Int(b)) => Int(int_floor_div(a, b).ok_or(ArithError::DivideByZero)?),
        (ArithOp::Add, ..) => Float(x + y),
        (ArithOp::Sub, ..) => Float(x - y),
        (ArithOp::Mul, ..) => Float(x * y),
        (ArithOp::Mod, ..) => Float(float_mod(x, y)),
        (ArithOp::FloorDiv, ..) => Float(float_floor_div(x, y)),
        (ArithOp::Div, ..) => Float(x / y),
        (ArithOp::Pow, ..) => Float(float_pow(x, y)),
        (ArithOp::BitAnd, ..) => bitwise(|a, b| a & b)?,
        (ArithOp::BitOr, ..) => bitwise(|a, b| a | b)?,
        (ArithOp::BitXor, ..) => bitwise(|a, b| a ^ b)?,
        (ArithOp::Shl, ..) => bitwise(shift_left)?,
        (ArithOp::Shr, ..) => bitwise(shift_right)?,
    })
}

/// Orders two numbers by their exact values; `None` if either is NaN.
#[inline(always)]
pub fn compare(lhs: Number, rhs: Number) -> Option<Ordering> {
    match (lhs, rhs) {
        (Number::Int(a), Number::Int(b)) => Some(a.cmp(&b)),
        (Number::Float(a), Number::Float(b)) => a.partial_cmp(&b),
        (Number::Int(a), Number::Float(b)) => compare_mixed(a, b),
        (Number::Float(a), Number::Int(b)) => compare_mixed(b, a).map(Ordering::reverse),
    }
}

#[inline]
fn compare_mixed(int: i64, float: f64) -> Option<Ordering> {
    // Rounding is monotonic, so only a tie needs a closer look, and then the float is a whole number.
    match (int as f64).partial_cmp(&float)? {
        Ordering::Equal if float >= TWO_TO_63 => Some(Ordering::Less),
        Ordering::Equal => Some(int.cmp(&(float as i64))),
        unequal => Some(unequal),
    }
}

const TWO_TO_63: f64 = -(i64::MIN as f64);

#[inline]
pub fn float_to_int(float: f64) -> Option<i64> {
    let int = float as i64;
    (int as f64 == float && float < TWO_TO_63).then_some(int)
}

#[inline]
pub fn int_floor_div(a: i64, b: i64) -> Option<i64> {
    (b != 0).then(|| a.wrapping_div(b) - i64::from(a.wrapping_rem(b) != 0 && (a ^ b) < 0))
}

#[inline]
pub fn int_mod(a: i64, b: i64) -> Option<i64> {
    let remainder = (b != 0).then(|| a.wrapping_rem(b))?;
    Some(if remainder != 0 && (remainder ^ b) < 0 { remainder + b } else { remainder })
}

#[inline]
pub fn float_floor_div(a: f64, b: f64) -> f64 {
    (a / b).floor()
}

pub fn float_mod(a: f64, b: f64) -> f64 {
    const EXACT_QUOTIENTS: f64 = (1u64 << 52) as f64;
    let (size, step) = (a.abs(), b.abs());
    let quotient = size / step;
    // C's `fmod` loops over the bits of the quotient. Rounding makes that at most one too large, and a fused
    // multiply-add then gives the remainder, or the remainder less one step, exactly.
    let remainder = if quotient < EXACT_QUOTIENTS && step.is_finite() {
        let rest = (-(quotient as i64 as f64)).mul_add(step, size);
        (if rest < 0.0 { rest + step } else { rest }).copysign(a)
    } else {
        a % b
    };
    if (remainder > 0.0 && b < 0.0) || (remainder < 0.0 && b > 0.0) { remainder + b } else { remainder }
}

#[inline]
pub fn float_pow(base: f64, exponent: f64) -> f64 {
    if exponent == 2.0 { base * base } else { base.powf(exponent) }
}

pub fn log_in_base(float: f64, base: f64) -> f64 {
    match base {
        2.0 => float.log2(),
        10.0 => float.log10(),
        _ => float.ln() / base.ln(),
    }
}

#[inline]
pub fn shift_left(value: i64, count: i64) -> i64 {
    match count {
        0..64 => value << count,
        -63..0 => (value as u64 >> -count) as i64,
        _ => 0,
    }
}

#[inline]
pub fn shift_right(value: i64, count: i64) -> i64 {
    shift_left(value, count.wrapping_neg())
}
