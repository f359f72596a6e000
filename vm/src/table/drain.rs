//! Emptying a sequence by calling `next(t)` anew each time, in linear time.
//!
//! Once that has had to cross many nils, the table is marked as draining. Elements from 1 up to its *first live* index
//! are then all nil, and the payload of element 1 holds that index. Every store to a marked table goes through Rust.

use super::{Cursor, Flag, Table};
use crate::{Value, Vm};

/// Scanning fewer nils than this costs little.
const MIN_SKIPPED: u32 = 1 << 13;

impl Table {
    #[inline(always)]
    pub(super) fn first_live(self) -> u32 {
        if self.has(Flag::Draining) { self.element(1).payload() as u32 } else { 1 }
    }

    fn set_first_live(self, index: u32) {
        self.set_flag(Flag::Draining, index > 1);
        // SAFETY: any payload will do for a nil.
        self.write_element(1, unsafe { Value::from_parts(crate::Tag::Nil, index.into()) });
    }

    #[cold]
    pub(super) fn set_while_draining(self, index: u32, value: Value) {
        let is_skipped = (1..self.first_live()).contains(&index);
        if is_skipped && !value.is_nil() {
            self.set_first_live(index);
        }
        if !(is_skipped && value.is_nil()) {
            self.write_element(index, value);
        }
    }

    /// Learns from a step of a traversal, which went from one cursor to another or to the end. Returns false if that takes
    /// invalidating compiled code, which [`Table::next`] does.
    #[inline(always)]
    pub fn note_step(self, vm: &Vm, from: Cursor, to: Option<Cursor>) -> bool {
        if from != Cursor::START || self.array_end() <= MIN_SKIPPED {
            return true;
        }
        let first = to.map_or(u64::MAX, |Cursor(after)| after - 1).min(self.array_end().into()) as u32;
        if first >= MIN_SKIPPED && vm.has_drained_arrays {
            self.set_first_live(first);
        }
        first < MIN_SKIPPED || vm.has_drained_arrays
    }
}

impl Vm {
    /// Whether compiled stores to the array part have to look for [`Flag::Draining`].
    pub fn has_drained_arrays(&self) -> bool {
        self.has_drained_arrays
    }

    #[cold]
    pub(crate) fn allow_draining(&mut self) {
        self.has_drained_arrays = true;
        self.invalidate_everything("a large array is being drained");
    }
}
