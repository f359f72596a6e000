//! Finds what a function's calls of itself can change, so that a loop round one need not forget the rest.
//!
//! Such a call does only what the function's own code does, unless control departs to the VM on the way. Each call
//! checks for that when it returns, and then leaves compiled code.

use crate::ir::{Call, Cfg, Function, Heaps, Op, Target};

pub fn bound_recursion(function: &mut Function) {
    let (mut writes, mut calls) = (Heaps::STACK, Vec::new());
    for &block in function.order.iter().filter(|_| function.may_bound_recursion) {
        for &val in &function[block].insts {
            match function[val].op {
                Op::Call(Call { target: Target::Recursive, .. }, _) => calls.push(block),
                // Every collection would make all the frames leave.
                Op::Call(..) | Op::TailCall(_) | Op::Allocate(_) => return,
                op => writes = writes | op.effects().writes,
            }
        }
    }
    if !calls.is_empty() {
        let cfg = Cfg::new(function);
        function.recursion_writes = calls.iter().any(|&block| cfg.loop_depth(block) > 0).then_some(writes);
    }
}
