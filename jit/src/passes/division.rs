//! Turns `//` and `%` by a positive constant into a multiplication.

use super::ranges::Ranges;
use crate::ir::{Function, Inst, IntOp, Op, Val};

fn constant_division(function: &Function, val: Val) -> Option<(IntOp, Val, i64)> {
    let (Op::Int(op @ (IntOp::FloorDiv | IntOp::Mod)), &[dividend, divisor]) = function.definition(val)? else {
        return None;
    };
    Some((op, dividend, function.as_int(divisor).filter(|&divisor| divisor > 1)?))
}

pub fn divide_by_constants(function: &mut Function) {
    if !(0..function.insts.len()).any(|index| constant_division(function, Val::from_index(index)).is_some()) {
        return;
    }
    let ranges = Ranges::of_function(function);
    for block in function.order.clone() {
        for val in std::mem::take(&mut function[block].insts) {
            if let Some((op, dividend, divisor)) = constant_division(function, val) {
                let is_natural = ranges.bits(function, dividend) >= 0;
                let mut steps = multiply(function, val, op, dividend, divisor, is_natural);
                function[val] = function[steps.pop().expect("there is a last step")].clone();
                function[block].insts.extend(steps);
            }
            function[block].insts.push(val);
        }
    }
}

/// For a negative `x`, `x // d` is `~(~x // d)`. So the dividend is below 2^63, and a 64-bit reciprocal is exact.
fn multiply(
    function: &mut Function,
    original: Val,
    op: IntOp,
    dividend: Val,
    divisor: i64,
    is_natural: bool,
) -> Vec<Val> {
    let shift = (divisor - 1).ilog2();
    let reciprocal = (1u128 << (64 + shift)).div_ceil(divisor as u128) as i64;
    let [reciprocal, shift, divisor, top_bit] = [reciprocal, shift.into(), divisor, 63].map(|int| function.int(int));
    let mut steps = Vec::new();
    let mut step = |op, lhs, rhs| {
        steps.push(function.add_inst(Inst {
            op: Op::Int(op),
            args: [lhs, rhs][..].into(),
            ..function[original].clone()
        }));
        steps[steps.len() - 1]
    };
    let sign = (!is_natural).then(|| step(IntOp::Sar, dividend, top_bit));
    let magnitude = sign.map_or(dividend, |sign| step(IntOp::Xor, dividend, sign));
    let high = step(IntOp::MulHigh, magnitude, reciprocal);
    let quotient = step(IntOp::Shr, high, shift);
    let quotient = sign.map_or(quotient, |sign| step(IntOp::Xor, quotient, sign));
    if op == IntOp::Mod {
        let product = step(IntOp::Mul, quotient, divisor);
        step(IntOp::Sub, dividend, product);
    }
    steps
}
