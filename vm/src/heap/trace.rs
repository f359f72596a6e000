//! Marking: finding what is alive, and telling gc-arena.
//!
//! gc-arena keeps the marks and sweeps, but the queue is here. A value's tag says how to trace it, so a loop can do what
//! gc-arena needs two indirect jumps an object for.

use std::ptr::NonNull;

use gc_arena::{Finalization, Gc};

use super::Handle;
use crate::table::ShapeId;
use crate::{Table, Tag, Value, View, Vm};

pub(crate) struct Marker<'a, 'gc> {
    pub(crate) vm: &'a mut Vm,
    queue: Queue<'gc>,
}

/// The objects that are marked but not yet traced.
struct Queue<'gc> {
    verdict: Verdict<'gc>,
    tables: Vec<Table>,
    others: Vec<Value>,
}

impl Queue<'_> {
    #[inline(always)]
    fn mark(&mut self, value: Value) {
        if value.object().is_some_and(|object| self.verdict.revive(object)) {
            match value.as_table() {
                Some(table) => self.tables.push(table),
                None if value.tag() == Tag::Str => {}
                None => self.others.push(value),
            }
        }
    }
}

impl<'a, 'gc> Marker<'a, 'gc> {
    pub(super) fn new(vm: &'a mut Vm, verdict: Verdict<'gc>) -> Self {
        Self { vm, queue: Queue { verdict, tables: Vec::new(), others: Vec::new() } }
    }

    #[inline(always)]
    pub(crate) fn mark(&mut self, value: impl Into<Value>) {
        self.queue.mark(value.into());
    }

    pub(crate) fn mark_all(&mut self, values: impl IntoIterator<Item = impl Into<Value>>) {
        values.into_iter().for_each(|value| self.mark(value));
    }

    /// Marks a prototype or an upvalue's cell, and traces it at once. Only prototypes nest, as deeply as the syntax.
    #[inline(always)]
    pub(crate) fn mark_part(&mut self, part: impl Handle) {
        if self.queue.verdict.revive(part.object()) {
            part.trace(self);
        }
    }

    #[inline(always)]
    pub(crate) fn mark_shape(&mut self, shape: ShapeId) {
        if !self.vm.shapes[shape].is_marked() {
            self.vm.shapes.mark(shape, |value| self.queue.mark(value));
        }
    }

    /// Marks all that the marked objects lead to.
    #[inline(never)]
    pub(super) fn drain(&mut self) {
        loop {
            while let Some(table) = self.queue.tables.pop() {
                self.trace(table);
            }
            let Some(value) = self.queue.others.pop() else { return };
            match value.view() {
                View::Closure(closure) => self.trace(closure),
                View::Native(native) => self.trace(native),
                View::Userdata(userdata) => self.trace(userdata),
                View::Thread(thread) => self.trace(thread),
                View::Array(array) => self.trace(array),
                _ => unreachable!("nothing else is queued"),
            }
        }
    }

    #[inline(always)]
    fn trace(&mut self, handle: impl Handle) {
        super::prefetch(handle.object().as_ptr(), -super::AHEAD_BYTES);
        if !self.vm.gc.weak.waiting.is_empty() {
            self.release_waiting(handle.object());
        }
        handle.trace(self);
    }
}

/// The result of marking so far.
#[derive(Clone, Copy)]
pub(crate) struct Verdict<'gc>(pub(super) &'gc Finalization<'gc>);

fn gc<'gc>(object: NonNull<()>) -> Gc<'gc, ()> {
    // SAFETY: every handle came from `Gc::as_ptr` in this arena, and nothing has been swept in this cycle.
    unsafe { Gc::from_ptr(object.as_ptr()) }
}

impl Verdict<'_> {
    pub(crate) fn is_dead(self, handle: impl Handle) -> bool {
        Gc::is_dead(self.0, gc(handle.object()))
    }

    pub(crate) fn is_dead_value(self, value: Value) -> bool {
        value.object().is_some_and(|object| Gc::is_dead(self.0, gc(object)))
    }

    /// Marks an object, and returns whether it was dead until now.
    #[inline(always)]
    fn revive(self, object: NonNull<()>) -> bool {
        let was_dead = Gc::is_dead(self.0, gc(object));
        if was_dead {
            // Unlike `Gc::resurrect`, this does not queue an object that gc-arena has no need to trace.
            self.0.forward_barrier(None, gc(object));
        }
        was_dead
    }
}
