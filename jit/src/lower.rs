//! Lowering to self-contained continuations: every value that a block uses is a parameter or is defined in it.
//!
//! The parameters that a block gains are the values live into it. They keep their names, so one sorted list for each
//! block describes them, and an edge passes them without listing them.

use crate::ir::{Cfg, Function, Liveness};

pub struct Continuations {
    pub cfg: Cfg,
    /// The parameters that each block has beside its own.
    pub captured: Liveness,
}

pub fn lower(function: &Function) -> Continuations {
    let cfg = Cfg::new(function);
    let captured = Liveness::new(function, &cfg, |val, live| {
        live.remove(val);
        live.extend(&function[val].args);
        live.extend(function.state_values(val));
    });
    Continuations { cfg, captured }
}
