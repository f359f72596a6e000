//! Finds what a function's calls of itself can change, so that a loop round one need not forget the rest.
//!
//! Such a call does only what the function's own code does, unless control departs to the VM on the way. Each call
//! checks for that when it returns, and then leaves compiled code.

use super::number_values::number_values;
use crate::ir::{Call, Cfg, Function, Heaps, Op, RecursionWrites, Target, Width};

pub fn bound_recursion(function: &mut Function) {
    if !function.may_bound_recursion || !loops_round_own_calls(function) {
        return;
    }
    // Most stores of a tag change nothing, which only numbering can show.
    let mut numbered = function.clone();
    number_values(&mut numbered);
    let (mut anything, mut payloads) = (Heaps::STACK, Heaps::NONE);
    for op in numbered.instructions().map(|val| numbered[val].op) {
        match op {
            Op::Call(..) => {}
            Op::Store(place) if place.width != Width::U8 => payloads = payloads | place.heap,
            _ => anything = anything | op.effects().writes,
        }
    }
    function.recursion_writes = Some(RecursionWrites { anything, payloads });
}

/// Whether it calls only itself, and does so in a loop. With allocation, every collection would make all frames leave.
fn loops_round_own_calls(function: &Function) -> bool {
    let mut calls = Vec::new();
    for &block in &function.order {
        for &val in &function[block].insts {
            match function[val].op {
                Op::Call(Call { target: Target::Recursive, .. }, _) => calls.push(block),
                Op::Call(..) | Op::TailCall(_) | Op::Allocate(_) => return false,
                _ => {}
            }
        }
    }
    !calls.is_empty() && {
        let cfg = Cfg::new(function);
        calls.iter().any(|&block| cfg.loop_depth(block) > 0)
    }
}
