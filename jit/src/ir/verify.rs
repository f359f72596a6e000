//! The verifier, which debug builds run after the builder and after each pass. It checks that:
//!
//! - each block ends in its only terminator, and leads only to blocks in the order;
//! - a jump passes one value of the right kind for each parameter, and a branch's targets have no other predecessor;
//! - a back edge goes to a block that dominates its source;
//! - every operand and saved value is defined before its use on every path, and is of the kind that the operation takes;
//! - exactly the operations that can leave or call have a frame state;
//! - `ResultTag` directly follows what it belongs to.

use super::{BlockId, Cfg, Dominators, Function, Op, Repr, Test, Val, Width};

pub fn verify(function: &Function) -> Result<(), String> {
    let mut defined_at = vec![None; function.insts.len()];
    for &block in &function.order {
        let is_last = |index: usize| index + 1 == function[block].insts.len();
        let misplaced = function[block]
            .insts
            .iter()
            .enumerate()
            .any(|(index, &val)| function[val].op.is_terminator() != is_last(index));
        if misplaced || function[block].insts.is_empty() {
            return Err(format!("{block:?} does not end in its only terminator"));
        }
        for (index, val) in function[block].params.iter().chain(&function[block].insts).enumerate() {
            defined_at[val.index()] = Some((block, index));
        }
    }
    let cfg = Cfg::new(function);
    let dominators = Dominators::new(function, &cfg);
    for &block in &function.order {
        check_edges(function, &cfg, &dominators, block).map_err(|problem| format!("{block:?}: {problem}"))?;
        for (index, &val) in function[block].insts.iter().enumerate() {
            let is_available = |operand: &Val| match operand.is_inst().then(|| defined_at[operand.index()]) {
                None => !operand.is_object(),
                Some(None) => false,
                Some(Some((home, at))) if home == block => at < function[block].params.len() + index,
                Some(Some((home, _))) => dominators.dominates(home, block),
            };
            let fail = |problem| Err(format!("{block:?}, {val:?} ({:?}): {problem}", function[val].op));
            if !function[val].args.iter().chain(function.state_values(val)).all(is_available) {
                return fail("uses a value that may not be defined");
            }
            let previous = index.checked_sub(1).map(|previous| function[block].insts[previous]);
            check_inst(function, val, previous).or_else(fail)?;
        }
    }
    Ok(())
}

fn check_edges(function: &Function, cfg: &Cfg, dominators: &Dominators, block: BlockId) -> Result<(), &'static str> {
    let terminator = function.terminator(block);
    for target in function.successors(block) {
        if cfg.position[target.index()] == usize::MAX {
            return Err("leads to a block that is not in use");
        }
        if cfg.is_back_edge(block, target) && !dominators.dominates(target, block) {
            return Err("goes back into the middle of a loop");
        }
        let reprs = |values: &[Val]| values.iter().map(|&val| function.repr(val)).collect::<Vec<_>>();
        match terminator.op {
            Op::Jump(_) if reprs(&terminator.args) != reprs(&function[target].params) => {
                return Err("passes the wrong arguments");
            }
            Op::Branch(..) if cfg.predecessors[target.index()].len() > 1 || !function[target].params.is_empty() => {
                return Err("branches to a block where paths meet");
            }
            _ => {}
        }
    }
    Ok(())
}

fn check_inst(function: &Function, val: Val, previous: Option<Val>) -> Result<(), &'static str> {
    let inst = &function[val];
    let needs_state = matches!(
        inst.op,
        Op::Guard(..)
            | Op::Poll
            | Op::Length
            | Op::SetElement { .. }
            | Op::CopyVarargs { .. }
            | Op::Call(..)
            | Op::Exit(_)
    );
    if needs_state != inst.state.is_some() {
        return Err("has a frame state that it cannot use, or lacks one");
    }
    if inst.op == Op::ResultTag && previous != Some(inst.args[0]) {
        return Err("is apart from its instruction");
    }
    let takes_float = |position: usize| match inst.op {
        Op::Float(_) | Op::FloatToInt | Op::WholeToInt | Op::Cast(Repr::Word) => true,
        Op::Guard(cond, _) | Op::Branch(cond, ..) | Op::Select(cond) => {
            position < 2 && matches!(cond.test, Test::FloatEq | Test::FloatLess | Test::FloatLessEq)
        }
        Op::Store(place) => position == place.operands() && place.width == Width::Float,
        Op::Jump(_) | Op::Helper(_) | Op::Vector(_) => function.repr(inst.args[position]) == Repr::Float,
        _ => false,
    };
    let has_result = |arg: Val| !arg.is_inst() || function[arg].op.result().is_some();
    let fits = |(position, &arg): (usize, &Val)| {
        has_result(arg) && (function.repr(arg) == Repr::Float) == takes_float(position)
    };
    if inst.args.iter().enumerate().all(fits) { Ok(()) } else { Err("has an operand of the wrong kind") }
}
