//! Coroutines and their stacks. One growable stack holds all the frames of a coroutine, interpreted or compiled.
//!
//! The running coroutine's frame bounds are in the `Vm`. Growth moves the stack and rewrites those, and open upvalues;
//! anything else holds offsets, or reloads `base` after whatever may grow it.

mod frame;
mod inspect;
mod link;
mod native;

use std::any::Any;
use std::cell::{OnceCell, UnsafeCell};
use std::ptr::NonNull;

pub(crate) use frame::{RawFrame, RawKind, function_of, link_slot_of, varargs_of};
pub use inspect::{Frame, Frames};
pub use link::Link;
pub(crate) use link::{Continuation, Resume, Target};

use crate::call::{Hook, Resumption, TaskRecord};
use crate::compiled::Image;
use crate::heap::{self, MIN_BYTES_GROWN_IN_PLACE, Marker, Object, SizeClass, Verdict, handle};
use crate::{ErrorKind, Raised, UpvalueCell, Value, Vm};

/// The reference's limit.
pub const MAX_STACK_SLOTS: usize = 1_000_000;
/// For the message handler of a stack overflow.
const HANDLER_SLOTS: usize = 2000;
/// Free slots past any frame: enough to set up a metamethod call, or the arguments that travel in registers.
pub const STACK_SLACK_SLOTS: usize = 8;
const INITIAL_SLOTS: usize = 28;
/// Enough that an ordinary call does not move the count of a program that is watching its memory.
pub(crate) const MAIN_STACK_SLOTS: usize = 512;

handle! {
    /// A coroutine.
    Thread(UnsafeCell<ThreadData>) by identity
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// No call is in progress: it has not started, or it has ended.
    Idle,
    Yielded,
    /// It runs, or waits for a coroutine that it resumed.
    Active,
    /// An error ended it, and left its frames for inspection.
    Failed(ErrorKind),
}

#[derive(Clone, Copy)]
pub(crate) struct ToClose {
    pub(crate) slot: u32,
    /// The slot holds a function to call, not a value with `__close`.
    pub(crate) deferred: bool,
}

pub(crate) struct ThreadData {
    pub(crate) stack: *mut Value,
    slots: u32,
    /// The slots that frames may fill before the stack must grow or overflow. The slack is among the rest.
    usable: u32,
    /// The top frame, which is native, while the thread is not running.
    pub(crate) base: *mut Value,
    pub(crate) top: *mut Value,
    /// From the top of the stack down.
    pub(crate) open_cells: Option<UpvalueCell>,
    is_listed_as_capturing: bool,
    pub(crate) status: Status,
    pub(crate) resumption: Option<Resumption>,
    /// Whether it yielded from a task, which is then what a resume continues.
    pub(crate) yielded_from_task: bool,
    /// While it is suspended, its protected calls and calls from tasks in progress.
    pub(crate) depth: u32,
    pub(crate) unyieldable: u16,
    pub(crate) overflowed: bool,
    /// The VM's count of invalidations when this thread's frames were last checked.
    pub(crate) seen_invalidations: u64,
    pub(crate) failure: Value,
    pub(crate) to_close: Vec<ToClose>,
    pub(crate) tasks: Vec<TaskRecord>,
    pub(crate) images: Vec<Image>,
    pub(crate) hook: Option<Box<Hook>>,
    pub(crate) yields: u32,
    companion: OnceCell<Box<dyn Any>>,
}

impl Object for UnsafeCell<ThreadData> {
    fn trace(this: NonNull<Self>, marker: &mut Marker) {
        let thread = Thread(this);
        let state = thread.state();
        marker.mark(state.failure);
        marker.mark_all(state.resumption.map(|resumption| resumption.resumer));
        marker.mark_all(state.hook.as_ref().map(|hook| hook.settings.function));
        state.open_cells().for_each(|cell| marker.mark_part(cell));
        marker.trace_frames(thread);
    }
}

impl Drop for ThreadData {
    fn drop(&mut self) {
        // SAFETY: the thread owns its stack.
        unsafe { heap::release_buffer(self.stack.cast(), self.slots as usize * size_of::<Value>()) }
    }
}

impl ThreadData {
    #[inline(always)]
    pub(crate) fn offset_of(&self, slot: *const Value) -> u32 {
        ((slot.addr() - self.stack.addr()) / size_of::<Value>()) as u32
    }

    #[inline(always)]
    pub(crate) fn slot_at(&self, offset: u32) -> *mut Value {
        self.stack.wrapping_add(offset as usize)
    }

    #[inline(always)]
    pub(crate) fn limit(&self) -> *mut Value {
        self.slot_at(self.usable)
    }

    /// Small stacks grow gently, since a program may have a million of them.
    fn next_size(&self) -> usize {
        let usable = self.usable as usize;
        usable + if usable < 2 * INITIAL_SLOTS { usable / 2 } else { usable }
    }

    fn open_cells(&self) -> impl Iterator<Item = UpvalueCell> + use<> {
        std::iter::successors(self.open_cells, |cell| cell.next_open().get())
    }

    #[inline(always)]
    pub(crate) fn close_cells(&mut self, from: *const Value) {
        while let Some(cell) = self.open_cells
            && cell.location().cast_const() >= from
        {
            self.open_cells = cell.next_open().get();
            cell.close();
        }
    }

    /// Whether a variable at or above `from` is waiting to be closed.
    #[inline(always)]
    pub(crate) fn has_to_close(&self, from: *const Value) -> bool {
        self.to_close.last().is_some_and(|entry| entry.slot >= self.offset_of(from))
    }
}

impl Thread {
    /// Callers keep the reference only until the next call that may use the thread.
    #[inline(always)]
    pub(crate) fn state<'a>(self) -> &'a mut ThreadData {
        // SAFETY: the VM is single-threaded, and no two references are in use at once.
        unsafe { &mut *self.data().get() }
    }

    pub fn status(self) -> Status {
        self.state().status
    }

    /// Changes whenever the thread yields.
    pub fn yield_count(self) -> u32 {
        self.state().yields
    }

    /// What stands for the thread in the C API, and is freed with it.
    #[inline(always)]
    pub fn companion<'a>(self) -> &'a OnceCell<Box<dyn Any>> {
        &self.state().companion
    }
}

impl Vm {
    pub fn new_thread(&mut self) -> Result<Thread, Raised> {
        self.new_thread_for(0)
    }

    /// A thread whose first call can have a frame of so many slots without growing the stack.
    pub(crate) fn new_thread_for(&mut self, frame_slots: usize) -> Result<Thread, Raised> {
        let slots = INITIAL_SLOTS.max(2 + frame_slots + STACK_SLACK_SLOTS);
        let stack = self.allocate_buffer(slots * size_of::<Value>())?.cast::<Value>().as_ptr();
        // SAFETY: the first slot is in the stack.
        unsafe { Link::BOTTOM.store_with(stack, self.builtins().placeholder.address()) };
        let head = ThreadData {
            stack,
            slots: slots as u32,
            usable: (slots - STACK_SLACK_SLOTS) as u32,
            base: stack.wrapping_add(1),
            top: stack.wrapping_add(1),
            open_cells: None,
            is_listed_as_capturing: false,
            status: Status::Idle,
            resumption: None,
            yielded_from_task: false,
            depth: 0,
            unyieldable: 0,
            overflowed: false,
            seen_invalidations: self.code.invalidations,
            failure: Value::NIL,
            to_close: Vec::new(),
            tasks: Vec::new(),
            images: Vec::new(),
            hook: None,
            yields: 0,
            companion: OnceCell::new(),
        };
        Ok(Thread(self.allocate(SizeClass::holding(0), UnsafeCell::new(head))))
    }

    #[inline(always)]
    pub fn current_thread(&self) -> Thread {
        self.thread
    }

    #[inline(always)]
    pub(crate) fn save_running_thread(&mut self) {
        let state = self.thread.state();
        (state.base, state.top) = (self.base, self.top);
    }

    /// Makes `thread` the one whose stack the VM uses.
    #[inline(always)]
    pub(crate) fn load_thread(&mut self, thread: Thread) {
        self.load_thread_with_top(thread, thread.state().top);
    }

    #[inline(always)]
    pub(crate) fn load_thread_with_top(&mut self, thread: Thread, top: *mut Value) {
        let state = thread.state();
        (self.thread, self.base, self.top, self.stack_limit) = (thread, state.base, top, state.limit());
        self.poll.set_stack_limit(self.stack_limit);
    }

    /// Runs `work` with the top frame of another thread as the current frame, to read or write its values.
    pub fn with_thread<R>(&mut self, thread: Thread, work: impl FnOnce(&mut Self) -> R) -> R {
        let running = self.thread;
        self.visit_thread(thread);
        let result = work(self);
        self.visit_thread(running);
        result
    }

    /// Makes the top frame of `thread` the current frame. The running thread must be visited again before its native
    /// function calls or returns.
    pub fn visit_thread(&mut self, thread: Thread) {
        self.save_running_thread();
        self.load_thread(thread);
    }

    /// The most slots that frames may fill. Compiled frames hold their inlined callees' slots too, so with the JIT
    /// there is more room, and a program can go at least as deep.
    fn frame_limit(&self) -> usize {
        MAX_STACK_SLOTS << u32::from(self.code.has_compiled)
    }

    /// Makes room up to `end`, which moves with the stack as `base` does, or raises `stack overflow`.
    #[inline(always)]
    pub(crate) fn ensure_stack(&mut self, end: *const Value) -> Result<(), Raised> {
        if end > self.stack_limit { self.grow_stack(end) } else { Ok(()) }
    }

    /// As `ensure_stack`, for what can do without the room.
    pub(crate) fn try_ensure_stack(&mut self, end: *const Value) -> bool {
        end <= self.stack_limit
            || (self.thread.state().offset_of(end) as usize <= self.frame_limit() && self.grow_stack(end).is_ok())
    }

    #[cold]
    fn grow_stack(&mut self, end: *const Value) -> Result<(), Raised> {
        let (needed, limit) = (self.thread.state().offset_of(end) as usize, self.frame_limit());
        if needed <= limit {
            let usable = self.thread.state().next_size().clamp(needed, limit);
            // The largest stack has the handler's room already, which saves moving it again.
            self.resize_stack(if usable == limit { limit + HANDLER_SLOTS } else { usable })?;
            self.set_usable_slots(usable);
            return Ok(());
        }
        if std::mem::replace(&mut self.thread.state().overflowed, true) {
            return Err(self.raise_handler_failure());
        }
        if limit + HANDLER_SLOTS + STACK_SLACK_SLOTS > self.thread.state().slots as usize {
            self.resize_stack(limit + HANDLER_SLOTS)?;
        }
        self.set_usable_slots(limit + HANDLER_SLOTS);
        Err(self.raise_here("stack overflow"))
    }

    /// Whether `slots` more would fit above `top`, after growing the stack if need be.
    #[inline]
    pub fn try_reserve(&mut self, slots: usize) -> bool {
        slots <= MAX_STACK_SLOTS && (self.top.wrapping_add(slots) <= self.stack_limit || self.grow_for_values(slots))
    }

    #[cold]
    fn grow_for_values(&mut self, slots: usize) -> bool {
        let used = self.thread.state().offset_of(self.top) as usize;
        let limit = if used < MAX_STACK_SLOTS / 2 { MAX_STACK_SLOTS } else { self.frame_limit() };
        used + slots <= limit && self.resize_stack(self.thread.state().next_size().clamp(used + slots, limit)).is_ok()
    }

    /// Makes room up to `end` whatever the limits, for what cannot fail and needs only a few slots. Frames may not use
    /// what this adds past their limit, or a recursion that always came here first would never overflow.
    #[cold]
    pub(crate) fn force_stack(&mut self, end: *const Value) {
        let state = self.thread.state();
        let (needed, limit) = (state.offset_of(end) as usize, self.frame_limit().max(state.usable as usize));
        if needed + STACK_SLACK_SLOTS > state.slots as usize {
            let room = (needed * 2).min(limit.max(needed + HANDLER_SLOTS * 8));
            let stack = self
                .past_memory_limit(|vm| vm.allocate_buffer((room + STACK_SLACK_SLOTS) * size_of::<Value>()))
                .expect("room past the memory limit");
            self.move_stack(stack.cast().as_ptr(), room + STACK_SLACK_SLOTS, room.min(limit));
        }
    }

    /// Gives back the room that an overflow took, now that the error has been caught.
    #[inline]
    pub(crate) fn recover_from_overflow(&mut self) {
        let state = self.thread.state();
        if !state.overflowed {
            return;
        }
        let (top, limit) = (state.offset_of(self.top) as usize, self.frame_limit());
        // No frame needs more than this above the frames that it has called.
        let in_use = top + u16::MAX as usize;
        if in_use < limit.min(state.usable as usize) {
            state.overflowed = self.resize_stack(in_use).is_err();
        } else if top < limit - STACK_SLACK_SLOTS || !self.is_handling_error() {
            state.overflowed = false;
            self.set_usable_slots(limit.min(state.usable as usize));
        }
    }

    fn set_usable_slots(&mut self, usable: usize) {
        self.thread.state().usable = usable as u32;
        self.visit_thread(self.thread);
    }

    pub(crate) fn resize_stack(&mut self, usable: usize) -> Result<(), Raised> {
        let (slots, state) = (usable + STACK_SLACK_SLOTS, self.thread.state());
        let (bytes, old_bytes) = (slots * size_of::<Value>(), state.slots as usize * size_of::<Value>());
        if (MIN_BYTES_GROWN_IN_PLACE..bytes).contains(&old_bytes) {
            // SAFETY: the thread owns its stack, and next learns where that has gone.
            let stack = unsafe { self.grow_buffer(state.stack.cast(), old_bytes, bytes) }?;
            self.adopt_stack(stack.cast().as_ptr(), slots, usable);
        } else {
            let stack = self.allocate_buffer(bytes)?;
            self.move_stack(stack.cast().as_ptr(), slots, usable);
        }
        Ok(())
    }

    fn move_stack(&mut self, stack: *mut Value, slots: usize, usable: usize) {
        let (old, old_slots) = (self.thread.state().stack, self.thread.state().slots as usize);
        // SAFETY: both stacks have the slots copied, as bytes since links and spills are not values.
        unsafe {
            stack.cast::<u8>().copy_from_nonoverlapping(old.cast(), old_slots.min(slots) * size_of::<Value>());
            self.free_buffer(old.cast(), old_slots * size_of::<Value>());
        }
        self.adopt_stack(stack, slots, usable);
    }

    /// Makes all that points into the running thread's stack point into this one, which has its contents.
    fn adopt_stack(&mut self, stack: *mut Value, slots: usize, usable: usize) {
        self.save_running_thread();
        let state = self.thread.state();
        let old = state.stack;
        let moved = |slot: *mut Value| stack.wrapping_byte_add(slot.addr() - old.addr());
        state.open_cells().for_each(|cell| cell.relocate(moved(cell.location())));
        (state.stack, state.base, state.top) = (stack, moved(state.base), moved(state.top));
        (state.slots, state.usable) = (slots as u32, usable as u32);
        self.load_thread(self.thread);
    }

    /// The open cell of a slot of `thread`, and whether it is new.
    #[inline]
    pub(crate) fn capture(&mut self, thread: Thread, slot: *mut Value) -> (UpvalueCell, bool) {
        let (mut previous, mut next) = (None, thread.state().open_cells);
        while let Some(cell) = next
            && cell.location() >= slot
        {
            if cell.location() == slot {
                return (cell, false);
            }
            (previous, next) = (next, cell.next_open().get());
        }
        let cell = self.new_open_cell(slot, next);
        match previous {
            Some(previous) => previous.next_open().set(Some(cell)),
            None => thread.state().open_cells = Some(cell),
        }
        if !std::mem::replace(&mut thread.state().is_listed_as_capturing, true) {
            self.gc.capturing_threads.push(thread);
        }
        (cell, true)
    }

    pub(crate) fn close_upvalues_of_dead_threads(&mut self, verdict: Verdict) {
        self.gc.capturing_threads.retain(|&thread| {
            let state = thread.state();
            if verdict.is_dead(thread) {
                state.close_cells(state.stack);
            }
            state.is_listed_as_capturing = state.open_cells.is_some();
            state.is_listed_as_capturing
        });
    }
}

/// Copies values towards the bottom of the stack, or between two stacks.
///
/// # Safety
/// `from` must hold `count` values, and `to` have room for them.
#[inline(always)]
pub(crate) unsafe fn copy_down(from: *const Value, to: *mut Value, count: usize) {
    // SAFETY: the caller's promise.
    let copy = |index| unsafe { Value::load(from.add(index)).store(to.add(index)) };
    // The compiler would unroll the loop, at a cost to the counts that are usual.
    match count {
        0 => {}
        1 => copy(0),
        2 => (0..2).for_each(copy),
        _ => (0..count).for_each(copy),
    }
}

/// # Safety
/// `slots` must have room for `range`.
#[inline(always)]
pub(crate) unsafe fn fill_nil(slots: *mut Value, range: std::ops::Range<usize>) {
    for index in range {
        // SAFETY: the caller's promise.
        unsafe { Value::NIL.store(slots.add(index)) }
    }
}
