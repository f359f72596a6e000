//! Folding constants and identities, for the builder and for value numbering.
//!
//! A rule must give the interpreter's result bit for bit, and must make the instruction simpler, so that folding ends.

use mihir_vm::Tag;
use mihir_vm::number;

use super::{Args, Cond, FloatOp, Function, IntOp, Op, Repr, Test, Val};

impl IntOp {
    pub fn apply(self, a: i64, b: i64) -> Option<i64> {
        let (x, y, count) = (a as u32, b as u32, b as u32);
        Some(match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::MulHigh => ((u128::from(a as u64) * u128::from(b as u64)) >> 64) as i64,
            Self::FloorDiv => number::int_floor_div(a, b)?,
            Self::Mod => number::int_mod(a, b)?,
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Shl => a.wrapping_shl(count),
            Self::Shr => (a as u64).wrapping_shr(count) as i64,
            Self::Sar => a.wrapping_shr(count),
            Self::Rotate => a.rotate_left(count),
            Self::Add32 => x.wrapping_add(y).into(),
            Self::Sub32 => x.wrapping_sub(y).into(),
            Self::Mul32 => x.wrapping_mul(y).into(),
            Self::Shl32 => x.wrapping_shl(count).into(),
            Self::Rotate32 => x.rotate_left(count).into(),
        })
    }
}

impl FloatOp {
    fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Min => {
                if a < b {
                    a
                } else {
                    b
                }
            }
            Self::Max => {
                if a > b {
                    a
                } else {
                    b
                }
            }
            Self::Neg => -a,
            Self::Abs => a.abs(),
            Self::Sqrt => a.sqrt(),
            Self::Floor => a.floor(),
            Self::Ceil => a.ceil(),
        }
    }
}

impl Cond {
    pub fn holds(self, a: u64, b: u64) -> bool {
        let passes = match self.test {
            Test::Eq => a == b,
            Test::Less => (a as i64) < b as i64,
            Test::Below => a < b,
            Test::HasBit => a.wrapping_shr(b as u32) & 1 != 0,
            Test::FloatEq => f64::from_bits(a) == f64::from_bits(b),
            Test::FloatLess => f64::from_bits(a) < f64::from_bits(b),
            Test::FloatLessEq => f64::from_bits(a) <= f64::from_bits(b),
        };
        passes == self.expect
    }
}

impl Function {
    /// The value that an instruction would give, if one exists already. Otherwise it may make the instruction simpler.
    pub fn fold(&mut self, op: &mut Op, args: &mut Args) -> Option<Val> {
        match *op {
            Op::Int(_) => self.fold_int(op, args),
            Op::Float(float) => self.fold_float(float, op, args),
            Op::IntToFloat if let Some((Op::WholeToInt, &[whole])) = self.definition(args[0]) => {
                // The trip through an integer only takes the sign from a zero.
                (*op, *args) = (Op::Float(FloatOp::Add), [whole, self.float(0.0)][..].into());
                None
            }
            Op::IntToFloat => self.as_int(args[0]).map(|int| self.float(int as f64)),
            Op::FloatToInt | Op::WholeToInt => {
                self.as_float(args[0]).and_then(number::float_to_int).map(|int| self.int(int))
            }
            Op::NumberToFloat => {
                *op = if self.as_int(args[0])? == Tag::Int as i64 { Op::IntToFloat } else { Op::Cast(Repr::Float) };
                args.remove(0);
                self.fold(op, args)
            }
            Op::Cast(repr) if self.repr(args[0]) == repr => Some(args[0]),
            Op::Cast(repr) => match self.definition(args[0]) {
                Some((Op::Cast(_), &[original])) => Some(original),
                _ => self.bits_of(args[0]).map(|bits| self.constant(bits, repr)),
            },
            Op::Select(_) if args[2] == args[3] => Some(args[2]),
            Op::Select(cond) => self.decide(cond, args[0], args[1]).map(|holds| args[if holds { 2 } else { 3 }]),
            Op::Load(mut place) | Op::Store(mut place) if place.scale != 0 => {
                let position = place.operands() - 1;
                let offset =
                    self.as_int(args[position])?.checked_mul(place.scale.into())?.checked_add(place.offset.into())?;
                (place.offset, place.scale) = (offset.try_into().ok()?, 0);
                args.remove(position);
                *op = if let Op::Load(_) = op { Op::Load(place) } else { Op::Store(place) };
                None
            }
            _ => None,
        }
    }

    fn fold_int(&mut self, op: &mut Op, args: &mut Args) -> Option<Val> {
        use IntOp::{Add, And, Mul, Or, Sar, Shl, Shr, Sub, Xor};
        let Op::Int(int) = *op else { return None };
        if int.commutes() && !args[0].is_inst() {
            args.swap(0, 1);
        }
        let (lhs, rhs) = (args[0], args[1]);
        let Some(constant) = self.as_int(rhs) else {
            return match int {
                Sub | Xor if lhs == rhs => Some(self.int(0)),
                And | Or if lhs == rhs => Some(lhs),
                _ => None,
            };
        };
        if let Some(first) = self.as_int(lhs) {
            return int.apply(first, constant).map(|result| self.int(result));
        }
        let (simpler, operand, constant) = match (int, constant, self.definition(lhs)) {
            (Add | Sub | Or | Xor | Shl | Shr | Sar, 0, _) | (Mul, 1, _) | (And, -1, _) => return Some(lhs),
            (Mul | And, 0, _) | (Or, -1, _) => return Some(rhs),
            (Sub, ..) => (Add, lhs, constant.wrapping_neg()),
            (Mul, 2.., _) if constant.count_ones() == 1 => (Shl, lhs, constant.trailing_zeros().into()),
            (Add | And | Or | Xor, _, Some((inner, &[operand, first]))) if inner == *op => {
                (int, operand, int.apply(self.as_int(first)?, constant)?)
            }
            _ => return None,
        };
        *op = Op::Int(simpler);
        (args[0], args[1]) = (operand, self.int(constant));
        self.fold_int(op, args)
    }

    /// `-0.0 + 0.0` is `0.0`, and NaNs have signs, so floats have few identities.
    fn fold_float(&mut self, float: FloatOp, op: &mut Op, args: &mut Args) -> Option<Val> {
        let last = self.as_float(*args.last()?)?;
        if let Some(first) = self.as_float(args[0]) {
            return Some(self.float(float.apply(first, last)));
        }
        let is_power_of_two = last.is_normal() && last.to_bits() << 12 == 0 && last.recip().is_normal();
        if float == FloatOp::Div && is_power_of_two {
            (*op, args[1]) = (Op::Float(FloatOp::Mul), self.float(last.recip()));
        }
        None
    }

    /// Whether a condition holds, if its operands alone say.
    pub fn decide(&self, cond: Cond, lhs: Val, rhs: Val) -> Option<bool> {
        let holds = match (cond.test, self.bits_of(lhs).zip(self.bits_of(rhs))) {
            (Test::Eq, _) if lhs == rhs => true,
            (Test::Less | Test::Below, _) if lhs == rhs => false,
            (Test::Below, None) if self.bits_of(rhs) == Some(0) => false,
            (_, bits) => return bits.map(|(a, b)| cond.holds(a, b)),
        };
        Some(holds == cond.expect)
    }
}
