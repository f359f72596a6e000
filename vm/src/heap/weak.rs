//! Weak tables and ephemerons.

use std::ptr::NonNull;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::{Marker, Verdict};
use crate::{Table, Tag, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Weakness {
    pub(crate) keys: bool,
    pub(crate) values: bool,
}

/// What marking has found out about weak tables in this cycle.
#[derive(Default)]
pub(crate) struct WeakTables {
    tables: Vec<(Table, Weakness)>,
    /// How many of `tables` have had their ephemerons looked at.
    examined: usize,
    /// The values of ephemerons whose key was dead when last seen. Tracing the key marks them, so chains take linear
    /// time.
    pub(super) waiting: HashMap<NonNull<()>, SmallVec<[Value; 1]>>,
}

/// What the last cycle removed from weak tables. Some of what it left is there only for those entries, and if that put
/// off the next cycle, each would find more entries than the last.
#[derive(Default)]
pub(super) struct Cleared {
    /// The room that the entries took up, which a table keeps until it next runs out.
    pub(super) vacant_bytes: usize,
    /// Whether an entry had an object for a strong key, which has been marked with all that it refers to.
    pub(super) left_keys: bool,
}

impl Marker<'_, '_> {
    /// Marks the strong parts of a weak table, strings among them, and remembers it.
    #[cold]
    pub(crate) fn trace_weak(&mut self, table: Table, weakness: Weakness) {
        self.vm.gc.weak.tables.push((table, weakness));
        table.retain(self.vm.shapes[table.shape()].keys().len(), |key, value| {
            let strong_key = !weakness.keys || key.tag() <= Tag::Str;
            // A string key must not outlive a weak value, so `clear_weak` marks it.
            if strong_key && !(key.tag() == Tag::Str && weakness.values) {
                self.mark(key);
            }
            if value.tag() == Tag::Str || (strong_key && !weakness.values) {
                self.mark(value);
            }
            true
        });
    }

    #[cold]
    pub(super) fn release_waiting(&mut self, key: NonNull<()>) {
        if let Some(values) = self.vm.gc.weak.waiting.remove(&key) {
            self.mark_all(values);
        }
    }

    /// Marks until no ephemeron with a live key has an unmarked value.
    pub(super) fn settle_ephemerons(&mut self, verdict: Verdict) {
        self.drain();
        while self.mark_ephemerons(verdict) {
            self.drain();
        }
    }

    /// Marks the values of the newly found ephemerons whose keys are alive. Returns whether there were any tables.
    fn mark_ephemerons(&mut self, verdict: Verdict) -> bool {
        let found = self.vm.gc.weak.tables.len();
        let fresh = std::mem::replace(&mut self.vm.gc.weak.examined, found)..found;
        for index in fresh.clone() {
            let (table, Weakness { keys: true, values: false }) = self.vm.gc.weak.tables[index] else { continue };
            table.retain(self.vm.shapes[table.shape()].keys().len(), |key, value| {
                match key.object() {
                    Some(object) if verdict.is_dead_value(key) && verdict.is_dead_value(value) => {
                        self.vm.gc.weak.waiting.entry(object).or_default().push(value);
                    }
                    _ => self.mark(value),
                }
                true
            });
        }
        !fresh.is_empty()
    }

    /// Removes the entries whose weak value is dead, and with `keys` also those whose weak key is.
    pub(super) fn clear_weak(&mut self, verdict: Verdict, keys: bool) {
        for index in 0..self.vm.gc.weak.tables.len() {
            let (table, weakness) = self.vm.gc.weak.tables[index];
            let (mut removed, mut left_keys) = (0, false);
            table.retain(self.vm.shapes[table.shape()].keys().len(), |key, value| {
                let lost_value = weakness.values && verdict.is_dead_value(value);
                if !lost_value && key.tag() == Tag::Str {
                    self.mark(key);
                }
                let dead = lost_value || (keys && key.tag() != Tag::Str && verdict.is_dead_value(key));
                removed += usize::from(dead);
                left_keys |= lost_value && !weakness.keys && key.tag() > Tag::Str;
                !dead
            });
            self.vm.gc.changed_tables |= removed > 0;
            let cleared = &mut self.vm.gc.cleared;
            cleared.vacant_bytes += table.bytes_taken_by(removed);
            cleared.left_keys |= left_keys;
        }
    }
}
