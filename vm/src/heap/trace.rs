//! Marking: the bridge from Mihir's handles to gc-arena's tracer.

use std::cell::Cell;
use std::ptr::{self, NonNull};

use gc_arena::collect::Trace;
use gc_arena::{Finalization, Gc, GcWeak};

use super::{Handle, Object};
use crate::table::ShapeId;
use crate::{Value, Vm};

thread_local! {
    /// The VM that is being collected. gc-arena passes no context to `trace` or to `Drop`.
    pub(super) static COLLECTING: Cell<*mut Vm> = const { Cell::new(ptr::null_mut()) };
}

pub(crate) struct Marker<'a, C> {
    tracer: &'a mut C,
    pub(crate) vm: &'a mut Vm,
}

fn gc<'gc>(object: NonNull<()>) -> Gc<'gc, ()> {
    // SAFETY: every handle came from `Gc::as_ptr` in this arena, and nothing has been swept in this cycle.
    unsafe { Gc::from_ptr(object.as_ptr()) }
}

impl<'a, 'gc, C: Trace<'gc>> Marker<'a, C> {
    #[inline(always)]
    pub(super) fn new(tracer: &'a mut C) -> Self {
        // SAFETY: the collector sets the pointer for the cycle, and holds no reference while gc-arena marks.
        Self { tracer, vm: unsafe { &mut *COLLECTING.get() } }
    }

    #[inline(always)]
    pub(super) fn trace_object<T: Object>(object: NonNull<T>, tracer: &'a mut C) {
        super::prefetch(object.as_ptr(), -super::AHEAD_BYTES);
        let mut marker = Self::new(tracer);
        if !marker.vm.gc.weak.waiting.is_empty() {
            marker.release_waiting(object.cast());
        }
        T::trace(object, &mut marker);
    }

    #[inline(always)]
    pub(crate) fn mark(&mut self, handle: impl Handle) {
        self.tracer.trace_gc(gc(handle.object()));
    }

    #[inline(always)]
    pub(crate) fn mark_value(&mut self, value: Value) {
        if let Some(object) = value.object() {
            self.tracer.trace_gc(gc(object));
        }
    }

    pub(crate) fn mark_all(&mut self, values: impl IntoIterator<Item = impl Into<Value>>) {
        values.into_iter().for_each(|value| self.mark_value(value.into()));
    }

    #[inline(always)]
    pub(crate) fn mark_shape(&mut self, shape: ShapeId) {
        if !self.vm.shapes[shape].is_marked() {
            let tracer = &mut *self.tracer;
            self.vm.shapes.mark(shape, |object| tracer.trace_gc(gc(object)));
        }
    }
}

impl Vm {
    /// Gives `visit` the VM that is being swept, for the few objects that it lists.
    pub(crate) fn while_sweeping(visit: impl FnOnce(&mut Vm)) {
        // SAFETY: the collector sets the pointer for the cycle, and holds no reference while gc-arena sweeps.
        if let Some(vm) = unsafe { COLLECTING.get().as_mut() } {
            visit(vm);
        }
    }
}

/// The result of marking so far. Marking through it resurrects.
#[derive(Clone, Copy)]
pub(crate) struct Verdict<'gc>(pub(super) &'gc Finalization<'gc>);

impl Verdict<'_> {
    pub(crate) fn is_dead(self, handle: impl Handle) -> bool {
        Gc::is_dead(self.0, gc(handle.object()))
    }

    pub(crate) fn is_dead_value(self, value: Value) -> bool {
        value.object().is_some_and(|object| Gc::is_dead(self.0, gc(object)))
    }
}

impl<'gc> Trace<'gc> for Verdict<'gc> {
    fn trace_gc(&mut self, object: Gc<'gc, ()>) {
        Gc::resurrect(self.0, object);
    }

    fn trace_gc_weak(&mut self, _: GcWeak<'gc, ()>) {}
}
