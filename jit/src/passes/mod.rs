//! The passes between the builder and lowering.
//!
//! The builder has already inlined, peeled loops and removed allocations, because each of those decides what it builds
//! next. Peeling is also what hoists: the loop proper finds its invariant loads and guards done by the first iteration.

mod dead_code;
mod division;
mod floats;
mod holds;
mod masks;
mod number_values;
mod polls;
mod ranges;
mod recursion;
mod simplify;
mod stores;
mod vectors;

use crate::ir::{Function, verify};

type Pass = (&'static str, fn(&mut Function));

macro_rules! passes {
    ($($module:ident :: $pass:ident),* $(,)?) => { &[$((stringify!($pass), $module::$pass)),*] };
}

const PASSES: &[Pass] = passes![
    simplify::simplify_flow, // First, since a needless parameter hides that two values are the same.
    recursion::bound_recursion,
    number_values::number_values,
    simplify::simplify_flow, // Numbering decides branches, and makes arguments equal.
    floats::pass_floats,
    ranges::apply_ranges,
    masks::narrow_masks,           // After ranges, which remove the masks that do nothing.
    division::divide_by_constants, // Last, since ranges understand a remainder and not its parts.
    dead_code::remove_dead_code,
    vectors::vectorize, // This and the next go by what is really left of each loop.
    polls::remove_polls,
    holds::optimize_holds, // After polls, since a loop without one needs no hold.
    stores::join_stores,
];

pub fn optimize(function: &mut Function) {
    verify_after("build", function);
    for (name, run) in PASSES {
        run(function);
        verify_after(name, function);
    }
}

fn verify_after(pass: &str, function: &Function) {
    if cfg!(debug_assertions)
        && let Err(problem) = verify(function)
    {
        panic!("broken IR after {pass}: {problem}\n{function}");
    }
}
