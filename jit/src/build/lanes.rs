//! Keeping floats apart from numbers that may be either kind.
//!
//! Programs write `0` for `0.0`, so an operation that nearly always has floats sometimes has an integer. If the paths
//! met again after each one, all that follows from its result would test tags and move bits between registers. So the
//! path on which they have all been floats stays apart from the *mixed* one for as long as it knows more.

use mihir_vm::{Tag, TagSet};

use super::Builder;
use super::path::Path;
use super::value::Lua;

const FLOAT: TagSet = TagSet::of(Tag::Float);
/// Each lane is a copy of the code.
const MAX_WORK: usize = 2000;

impl Builder<'_> {
    /// Has `on_floats` deal with two numbers where each that may be either kind is a float, and goes on as mixed.
    pub(super) fn split_lanes(&mut self, numbers: [Lua; 2], on_floats: impl FnOnce(&mut Self, Lua, Lua)) {
        let is_either = |number: &Lua| number.tags == TagSet::NUMBER;
        let is_wanted = self.request.patience.is_none() && !self.request.include_cold && !self.has_spent(MAX_WORK);
        if !is_wanted || !numbers.iter().any(is_either) || self.path.as_ref().is_none_or(|path| path.is_mixed) {
            return;
        }
        let mut others = Vec::new();
        let [lhs, rhs] = numbers.map(|number| {
            if !is_either(&number) {
                return number;
            }
            let is_float = self.has_tag(number, FLOAT);
            others.extend(self.fork(is_float));
            self.refine(number, FLOAT)
        });
        on_floats(self, lhs, rhs);
        self.join_forks(others);
        self.path.iter_mut().for_each(|path| path.is_mixed = true);
    }

    /// Puts the paths that wait at the current instruction in one lane, unless the floats are still worth their own.
    pub(super) fn settle_lanes(&self, paths: &mut [Path]) {
        if paths.iter().all(|path| path.is_mixed == paths[0].is_mixed) {
            return;
        }
        let live = self.layout().live_before(self.pc());
        let outer = -1..self.frame().saved.base as i16;
        let is_float_in = |is_mixed: bool, slot: i16| {
            paths.iter().filter(|path| path.is_mixed == is_mixed).all(|path| path.get(slot).is(Tag::Float))
        };
        let knows_more = outer
            .chain(live.iter().map(|reg| self.slot_of(reg)))
            .any(|slot| is_float_in(false, slot) && !is_float_in(true, slot));
        if !knows_more || self.has_spent(MAX_WORK) {
            paths.iter_mut().for_each(|path| path.is_mixed = false);
        }
    }
}
