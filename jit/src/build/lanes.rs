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
    /// Has `on_floats` deal with two operands where each that is `likely` to be either kind of number is a float. Goes on
    /// as mixed, with what is left of them.
    pub(super) fn split_lanes(
        &mut self,
        operands: [Lua; 2],
        likely: [TagSet; 2],
        on_floats: impl FnOnce(&mut Self, Lua, Lua),
    ) -> [Lua; 2] {
        let is_wanted = self.request.patience.is_none() && !self.request.include_cold && !self.has_spent(MAX_WORK);
        let is_one_value = operands[0].is_same_as(operands[1]);
        let likely = if is_one_value { [likely[0].intersection(likely[1]); 2] } else { likely };
        let applies = likely[0].union(likely[1]) == TagSet::NUMBER && likely.contains(&TagSet::NUMBER);
        if !is_wanted || !applies || self.path.as_ref().is_none_or(|path| path.is_mixed) {
            return operands;
        }
        let is_either = likely.map(|tags| tags == TagSet::NUMBER);
        let operands = [0, 1]
            .map(|side| if is_either[side] { operands[side] } else { self.expect_tags(operands[side], likely[side]) });
        let mut others = Vec::new();
        let mut as_float = |side: usize| {
            if !is_either[side] {
                return operands[side];
            }
            let is_float = self.has_tag(operands[side], FLOAT);
            others.extend(self.fork(is_float));
            self.refine(operands[side], FLOAT)
        };
        let lhs = as_float(0);
        let rhs = if is_one_value { lhs } else { as_float(1) };
        on_floats(self, lhs, rhs);
        self.join_forks(others);
        self.mark_rare();
        self.path.iter_mut().for_each(|path| path.is_mixed = true);
        // Where just one value was tested, it is known to be the one that is no float.
        let is_known = |side: usize| is_either[side] && (is_one_value || !is_either[1 - side]);
        [0, 1].map(|side| {
            if is_known(side) { self.refine(operands[side], TagSet::ALL.without(Tag::Float)) } else { operands[side] }
        })
    }

    /// Of the paths that wait at the current instruction, lets those that have all of its floats join their lane.
    pub(super) fn settle_lanes(&self, paths: &mut [Path]) {
        if paths.iter().all(|path| path.is_mixed == paths[0].is_mixed) {
            return;
        }
        let live = self.layout().live_before(self.pc());
        let outer = -1..self.frame().saved.base as i16;
        let is_float = |slot: &i16| paths.iter().all(|path| path.is_mixed || path.get(*slot).is(Tag::Float));
        let floats: Vec<_> = outer.chain(live.iter().map(|reg| self.slot_of(reg))).filter(is_float).collect();
        for path in paths {
            path.is_mixed &= !self.has_spent(MAX_WORK) && floats.iter().any(|&slot| !path.get(slot).is(Tag::Float));
        }
    }
}
