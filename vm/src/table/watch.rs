//! Watched tables: globals, libraries, metatables and `__index` targets, whose fields others assume to be constant.
//!
//! A watched table has a private shape, so no cached store reaches it unless the key is *volatile*, which it becomes,
//! for good, by being overwritten a few times. Every other write is noted here and tells those who depend on the key.
//! Absence is a value like any other.

use hashbrown::HashMap;

use super::{Event, Family, Flag, ShapeId, Table};
use crate::compiled::CodeId;
use crate::heap::Verdict;
use crate::{Str, Value, Vm};

const CHANGES_UNTIL_VOLATILE: u8 = 3;
/// The flags that a watched table has until it gets these keys.
const ABSENCES: [(Event, Flag); 5] = [
    (Event::Gc, Flag::LacksGc),
    (Event::Eq, Flag::LacksEq),
    (Event::Metatable, Flag::IsShown),
    (Event::Len, Flag::LacksListEvents),
    (Event::NewIndex, Flag::LacksListEvents),
];

/// Who relies on an answer.
#[derive(Clone, Copy)]
pub enum Dependent {
    /// An inline cache, which stays valid for as long as the VM's epoch does.
    Cache,
    Code(CodeId),
}

#[derive(Default)]
struct Watchers {
    caches: bool,
    code: Vec<CodeId>,
}

#[derive(Default)]
pub(super) struct KeyState {
    pub(super) slot: Option<u32>,
    changes: u8,
    watchers: Watchers,
}

pub(super) struct Private {
    pub(super) owner: Table,
    pub(super) keys: HashMap<Str, KeyState>,
    /// The stand-in for metatables that are just `{__index = owner}`.
    pub(super) template: Option<Table>,
    metatable_watchers: Watchers,
}

impl Private {
    /// The others have only been asked for, and there may be no end of those.
    pub(super) fn strong_keys(&self) -> impl Iterator<Item = Str> {
        self.keys
            .iter()
            .filter(|(_, state)| state.slot.is_some() || !state.watchers.code.is_empty())
            .map(|(&key, _)| key)
    }
}

impl Vm {
    /// Forgets the keys that are about to be freed, and lets go of those that only invalid code watches.
    pub(crate) fn purge_watched_keys(&mut self, verdict: Verdict) {
        let mut was_cached = false;
        for private in self.shapes.marked_privates() {
            private.keys.retain(|&key, state| {
                if state.slot.is_some() {
                    return true;
                }
                state.watchers.code.retain(|&code| self.code.is_valid(code));
                let is_dead = verdict.is_dead(key);
                was_cached |= is_dead && state.watchers.caches;
                !is_dead
            });
            private.keys.shrink_to(4 * private.keys.len());
        }
        self.epoch += u64::from(was_cached);
    }

    /// Lets both tiers treat the fields of `table` as constants until they change.
    pub fn watch(&mut self, mut table: Table) {
        // The whole `__index` chain is watched at once, so that a lookup never has to change a shape.
        while !table.has(Flag::Watched) {
            let shape = &self.shapes[table.shape()];
            let keys =
                (0..).zip(shape.keys()).map(|(slot, &key)| (key, KeyState { slot: Some(slot), ..KeyState::default() }));
            let private =
                Private { owner: table, keys: keys.collect(), template: None, metatable_watchers: Watchers::default() };
            table.data().shape.set(self.add_private_shape(shape.keys.clone(), shape.family, Box::new(private)));
            table.set_flag(Flag::Watched, true);
            ABSENCES
                .iter()
                .for_each(|&(_, flag)| table.set_flag(flag, !(flag == Flag::IsShown && table.has(Flag::Template))));
            for (event, flag) in ABSENCES {
                if !table.get_str(self, self.event_name(event)).is_nil() {
                    table.set_flag(flag, false);
                }
            }
            table = table.get_str(self, self.event_name(Event::Index)).as_table().unwrap_or(table);
        }
    }

    pub(super) fn private(&mut self, shape: ShapeId) -> &mut Private {
        self.shapes[shape].private.as_mut().expect("the shape of a watched table")
    }

    pub(super) fn add_private_key(&mut self, table: Table, key: Str) {
        let shape = &mut self.shapes[table.shape()];
        let slot = shape.keys.len() as u32;
        shape.keys.push(key);
        shape.may_have_mode |= key.bytes() == b"__mode";
        self.private(table.shape()).keys.entry(key).or_default().slot = Some(slot);
        self.shapes.cache.forget(table.shape(), key);
    }

    /// Moves a watched table to a new shape. The old one is left with no keys and no owner.
    pub(super) fn renew_private_shape(&mut self, old: ShapeId, family: Family) -> ShapeId {
        let watchers = std::mem::take(&mut self.private(old).metatable_watchers);
        self.tell(watchers, "a watched table changed its metatable or layout");
        let shape = &mut self.shapes[old];
        let private = shape.private.as_mut().expect("the shape of a watched table");
        let moved = Private {
            owner: private.owner,
            keys: std::mem::take(&mut private.keys),
            template: private.template.take(),
            metatable_watchers: Watchers::default(),
        };
        let keys = std::mem::take(&mut shape.keys);
        self.add_private_shape(keys, family, Box::new(moved))
    }

    /// Whether a table has this shape, or may get it.
    pub fn is_current_shape(&self, shape: ShapeId) -> bool {
        self.shapes[shape].owner().is_none_or(|owner| owner.shape() == shape)
    }

    #[inline(never)]
    pub(super) fn note_watched_write(&mut self, table: Table, key: Str, value: Value) {
        if key.is(self.event_name(Event::Index)) {
            value.as_table().inspect(|&target| self.watch(target));
        }
        for (event, flag) in ABSENCES {
            if key.is(self.event_name(event)) {
                table.set_flag(flag, false);
            }
        }
        let old = table.get_str(self, key);
        let Some(state) = self.private(table.shape()).keys.get_mut(&key) else { return };
        let watched = state.watchers.caches || !state.watchers.code.is_empty();
        if state.changes >= CHANGES_UNTIL_VOLATILE || ((watched || value.tag().is_object()) && old.is_identical(value))
        {
            return;
        }
        // Data that changes under compiled code will do so again, and each time would cost a compile.
        let is_costly = !state.watchers.code.is_empty() && !old.is_nil() && !old.is_function();
        state.changes += u8::from(!old.is_nil()) + u8::from(watched) + u8::from(is_costly);
        let watchers = std::mem::take(&mut state.watchers);
        self.tell(watchers, "a watched field changed");
    }

    fn tell(&mut self, watchers: Watchers, reason: &'static str) {
        self.epoch += u64::from(watchers.caches);
        self.invalidate_all(watchers.code, reason);
    }

    /// Whether stores to `key` of the watched table with this shape need no bookkeeping.
    pub fn is_volatile_field(&self, shape: ShapeId, key: Str) -> bool {
        self.key_state(shape, key).is_some_and(|state| state.changes >= CHANGES_UNTIL_VOLATILE)
    }

    fn key_state(&self, shape: ShapeId, key: Str) -> Option<&KeyState> {
        self.shapes[shape].private.as_ref()?.keys.get(&key)
    }

    /// Whether writing `key` of `table`, or changing its metatable for `None`, could invalidate compiled code.
    #[inline]
    pub(crate) fn code_depends_on(&self, table: Table, key: Option<Str>) -> bool {
        if !table.has(Flag::Watched) {
            return false;
        }
        let Some(private) = &self.shapes[table.shape()].private else { return false };
        // A new key may open the shape.
        let state = key.and_then(|key| private.keys.get(&key));
        let keeps_shape = state.is_some_and(|state| state.slot.is_some())
            || (key.is_some() && self.shapes[table.shape()].family.open);
        state.is_some_and(|state| self.any_valid(&state.watchers.code))
            || (!keeps_shape && self.any_valid(&private.metatable_watchers.code))
    }

    /// The raw value of a field that `dependent` may assume until it is told otherwise.
    pub fn constant_field(&mut self, table: Table, key: Str, dependent: Dependent) -> Option<Value> {
        if !table.has(Flag::Watched) || !key.is_short() || self.is_volatile_field(table.shape(), key) {
            return None;
        }
        // The collector clears weak tables without telling anyone.
        let value = table.get_str(self, key);
        let collectable = value.tag() > crate::Tag::Str;
        if collectable && !self.assume_strong(table, dependent) {
            return None;
        }
        self.add_watcher(table, dependent, |private| &mut private.keys.entry(key).or_default().watchers);
        Some(value)
    }

    fn assume_strong(&mut self, table: Table, dependent: Dependent) -> bool {
        let mode = self.event_name(Event::Mode);
        self.constant_metatable(table, dependent).is_none_or(|metatable| {
            metatable.get_str(self, mode).is_nil() && self.constant_field(metatable, mode, dependent).is_some()
        })
    }

    /// The metatable of a watched table, which `dependent` may assume, with the table's shape.
    pub fn constant_metatable(&mut self, table: Table, dependent: Dependent) -> Option<Table> {
        self.add_watcher(table, dependent, |private| &mut private.metatable_watchers);
        table.metatable()
    }

    fn add_watcher(&mut self, table: Table, dependent: Dependent, select: impl Fn(&mut Private) -> &mut Watchers) {
        let mut watchers = std::mem::take(select(self.private(table.shape())));
        match dependent {
            Dependent::Cache => watchers.caches = true,
            Dependent::Code(code) => self.add_dependent(&mut watchers.code, code),
        }
        *select(self.private(table.shape())) = watchers;
    }
}
