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
        let applies = likely[0].union(likely[1]) == TagSet::NUMBER && likely.contains(&TagSet::NUMBER);
        if !is_wanted || !applies || self.path.as_ref().is_none_or(|path| path.is_mixed) {
            return operands;
        }
        let (mut others, mut rest) = (Vec::new(), operands);
        let [lhs, rhs] = [0, 1].map(|side| {
            if likely[side] != TagSet::NUMBER {
                rest[side] = self.expect_tags(operands[side], likely[side]);
            }
            rest[side]
        });
        let is_one_value = lhs.is_same_as(rhs);
        let mut as_float = |this: &mut Self, operand: Lua| {
            let is_float = this.has_tag(operand, FLOAT);
            others.extend(this.fork(is_float));
            this.refine(operand, FLOAT)
        };
        let lhs = if likely[0] == TagSet::NUMBER { as_float(self, lhs) } else { lhs };
        let rhs = if likely[1] == TagSet::NUMBER && !is_one_value { as_float(self, rhs) } else { rhs };
        let rhs = if is_one_value { lhs } else { rhs };
        on_floats(self, lhs, rhs);
        self.join_forks(others);
        self.mark_rare();
        self.path.iter_mut().for_each(|path| path.is_mixed = true);
        if is_one_value || likely[0] != likely[1] {
            for side in (0..2).filter(|&side| likely[side] == TagSet::NUMBER) {
                rest[side] = self.refine(rest[side], TagSet::ALL.without(Tag::Float));
            }
        }
        rest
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
