//! Uses narrow instructions under a 32-bit mask, and turns a pair of shifts into a rotation.

use super::ranges::Ranges;
use crate::ir::{Function, IntOp, Op, Val};

const LOW_HALF: i64 = 0xFFFF_FFFF;

pub fn narrow_masks(function: &mut Function) {
    if !function.insts.iter().any(|inst| matches!(inst.op, Op::Int(IntOp::And | IntOp::Shr))) {
        return;
    }
    let ranges = Ranges::of_function(function);
    let insts: Vec<_> = function.order.iter().flat_map(|&block| &function[block].insts).copied().collect();
    for val in insts {
        if let Some((op, lhs, rhs)) = rotation(function, &ranges, val).or_else(|| narrowed(function, val)) {
            (function[val].op, function[val].args) = (Op::Int(op), [lhs, rhs][..].into());
        }
    }
}

fn int_op(function: &Function, val: Val) -> Option<(IntOp, Val, Val)> {
    match function.definition(val)? {
        (Op::Int(op), &[lhs, rhs]) => Some((op, lhs, rhs)),
        _ => None,
    }
}

/// What `val` is the low half of.
fn unmasked(function: &Function, val: Val) -> Option<Val> {
    int_op(function, val)
        .filter(|&(op, _, mask)| op == IntOp::And && function.as_int(mask) == Some(LOW_HALF))
        .map(|(_, whole, _)| whole)
}

fn narrowed(function: &mut Function, val: Val) -> Option<(IntOp, Val, Val)> {
    let (op, lhs, rhs) = int_op(function, unmasked(function, val)?)?;
    let narrow = match op {
        IntOp::Add => IntOp::Add32,
        IntOp::Sub => IntOp::Sub32,
        IntOp::Mul => IntOp::Mul32,
        IntOp::Shl if function.as_int(rhs)? < 32 => IntOp::Shl32,
        _ => return None,
    };
    // The narrow instruction ignores the high halves of its operands.
    let [lhs, rhs] = [lhs, rhs].map(|operand| match function.as_int(operand) {
        Some(constant) => function.int((constant as i32).into()),
        None => unmasked(function, operand).unwrap_or(operand),
    });
    Some((narrow, lhs, rhs))
}

fn rotation(function: &Function, ranges: &Ranges, val: Val) -> Option<(IntOp, Val, Val)> {
    let outer_mask = unmasked(function, val);
    let (IntOp::Or | IntOp::Xor | IntOp::Add, first, second) = int_op(function, outer_mask.unwrap_or(val))? else {
        return None;
    };
    [(first, second), (second, first)].into_iter().find_map(|(left, right)| {
        let (shift @ (IntOp::Shl | IntOp::Shl32), source, up) = int_op(function, left)? else { return None };
        let (IntOp::Shr, shifted_down, down) = int_op(function, right)? else { return None };
        let same_low_half = |a: Val, b: Val| a == b || unmasked(function, b) == Some(a);
        match (function.as_int(up)? + function.as_int(down)?, shift, outer_mask) {
            (64, IntOp::Shl, None) if source == shifted_down => Some((IntOp::Rotate, source, up)),
            (32, IntOp::Shl32, _) | (32, _, Some(_))
                if same_low_half(source, shifted_down) && ranges.bits(function, shifted_down) & !LOW_HALF == 0 =>
            {
                Some((IntOp::Rotate32, source, up))
            }
            _ => None,
        }
    })
}
