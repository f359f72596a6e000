//! Runs element-wise loops over arrays several elements at a time.
//!
//! The loop itself stays. A kernel before it does as many whole vectors as are sure to pass every check and to give the
//! same bits, which may be none, and the loop starts from there. So it always does the last iteration, and raises any
//! error. A table's tags lie together like its payloads, so one comparison checks the types of a whole vector.

mod plan;
mod prelude;

use plan::Plan;

use crate::ir::{Cfg, Function, Heaps, Op};

pub fn vectorize(function: &mut Function) {
    if function.inductions.is_empty() || !crate::x64::has_vectors() {
        return;
    }
    let cfg = Cfg::new(function);
    let plans: Vec<_> = cfg.loops.iter().filter_map(|found| Plan::new(function, &cfg, found)).collect();
    plans.into_iter().for_each(|plan| plan.apply(function));
}

/// Whether an operation is on the elements of a table or a typed array, at an index that is not a constant.
fn is_on_element(op: Op) -> bool {
    matches!(op, Op::Load(place) | Op::Store(place)
        if place.scale != 0 && [Heaps::INTS, Heaps::FLOATS, Heaps::ELEMENTS].contains(&place.heap))
}
