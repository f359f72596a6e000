//! Lua's numbers apart from the heap: arithmetic, comparison and conversion.

mod arithmetic;
pub mod decimal;
mod generator;
mod text;

pub use arithmetic::{
    ArithError, arith, compare, float_floor_div, float_mod, float_pow, float_to_int, int_floor_div, int_mod,
    log_in_base, shift_left, shift_right,
};
pub use generator::Generator;
pub use text::{parse, write};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Int(i64),
    Float(f64),
}

impl Number {
    #[inline]
    pub fn to_float(self) -> f64 {
        match self {
            Self::Int(int) => int as f64,
            Self::Float(float) => float,
        }
    }

    /// The integer with exactly this value.
    #[inline]
    pub fn to_int(self) -> Option<i64> {
        match self {
            Self::Int(int) => Some(int),
            Self::Float(float) => float_to_int(float),
        }
    }
}
