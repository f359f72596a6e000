//! Removes the poll from a loop that cannot run long and allocates nothing.
//!
//! A `for` loop that uses an element at its index in every iteration ends, or leaves, within the length of that array.

use crate::ir::{Base, BlockId, Cfg, Function, IntOp, Op, Val};

pub fn remove_polls(function: &mut Function) {
    if function.inductions.is_empty() {
        return;
    }
    let cfg = Cfg::new(function);
    for found in &cfg.loops {
        let blocks = &function.order[found.positions.clone()];
        let header = blocks[0];
        let is_simple = |&block: &BlockId| cfg.loop_depth(block) == found.depth && is_plain(function, block);
        if blocks.iter().all(is_simple) && walks_an_array(function, &cfg, header) {
            let polls = |val: &Val| function[*val].op == Op::Poll;
            function[header].insts = function[header].insts.iter().copied().filter(|val| !polls(val)).collect();
        }
    }
}

/// Whether a block neither allocates nor takes a time that depends on its data.
fn is_plain(function: &Function, block: BlockId) -> bool {
    function[block].insts.iter().map(|&val| function[val].op).all(|op| op == Op::Poll || !crate::x64::calls_out(op))
}

fn walks_an_array(function: &Function, cfg: &Cfg, block: BlockId) -> bool {
    let header = &function[block];
    // A `while` that opens the body shares the header, and goes round without a step.
    let always_steps = |index: Val, position: usize| {
        let mut back_edges = cfg.predecessors[block.index()].iter().filter(|&&from| cfg.is_back_edge(from, block));
        back_edges.all(|&from| matches!(function.definition(function.terminator(from).args[position]), Some((Op::Int(IntOp::Add), args)) if args.contains(&index)))
    };
    let is_index = |val: Val| {
        header.params.iter().position(|&param| param == val).is_some_and(|position| always_steps(val, position))
            && function.inductions.iter().any(|induction| induction.index == val)
    };
    let is_invariant = |val: Val| !header.params.contains(&val) && !header.insts.contains(&val);
    let follows_index = |val: Val| match function.definition(val) {
        Some((Op::Int(IntOp::Add | IntOp::Sub), &[a, b])) => {
            (is_index(a) && is_invariant(b)) || (is_invariant(a) && is_index(b))
        }
        // The tags of an array part lie at the complement of the index.
        Some((Op::Int(IntOp::Xor), &[a, b])) => is_index(a) && function.as_int(b) == Some(-1),
        _ => is_index(val),
    };
    header.insts.iter().any(|&val| match function[val].op {
        Op::Load(place) | Op::Store(place) => {
            place.base == Base::Pointer && place.scale != 0 && follows_index(function[val].args[1])
        }
        _ => false,
    })
}
