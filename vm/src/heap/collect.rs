//! A collection cycle, and when to run one.

use gc_arena::Rootable;
use std::cell::Cell;
use std::collections::VecDeque;
use std::mem::ManuallyDrop;

use super::weak::{Cleared, WeakTables};
use super::{FREED_BYTES, Marker, Verdict};
use crate::poll::Request;
use crate::{Thread, Value, Vm};

/// The least that is allocated between two cycles. Less would fit a cache better, but each cycle marks the libraries and
/// goes through all feedback.
const MIN_CYCLE_BYTES: usize = 1536 << 10;
/// A short run does better to collect than to touch new pages, so that least starts here and rises with each cycle.
pub(super) const FIRST_CYCLE_BYTES: usize = MIN_CYCLE_BYTES / 8;
const CYCLE_BYTES_STEP: usize = 64 << 10;

const MAX_STEADY_EXTRA_BYTES: usize = 32 << 20;
/// A heap that has shrunk often grows again, and giving pages back and getting them anew costs more than filling them.
const MIN_SPARE_BYTES: usize = 16 << 20;

/// What `collectgarbage` reports as the mode. Both run whole cycles; they differ in what a step means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GcMode {
    Incremental,
    Generational,
}

#[derive(Clone, Copy, Debug)]
pub struct GcSettings {
    pub running: bool,
    /// Collects at every poll after an allocation.
    pub stress: bool,
    pub mode: GcMode,
    /// A cycle starts when the heap is this percentage of what the last one left.
    pub pause: u32,
    /// Kept for `collectgarbage` to report.
    pub step_multiplier: u32,
}

/// How what the last cycle left compares with what the one before did.
#[derive(Clone, Copy)]
enum Trend {
    Growing,
    Steady,
    /// It includes garbage that only the next cycle can free: objects to be finalized, or the keys of lost weak values.
    Lagging,
}

pub(crate) struct Collector {
    pub(crate) settings: GcSettings,
    pub(super) weak: WeakTables,
    /// Objects with `__gc`, in the order in which they got it.
    pub(crate) finalizable: Vec<Value>,
    /// Dead objects whose finalizers have yet to run.
    pub(crate) to_finalize: VecDeque<Value>,
    pub(crate) in_finalizer: bool,
    pub(crate) is_closing: bool,
    /// Coroutines that have had open upvalues.
    pub(crate) capturing_threads: Vec<Thread>,
    /// Whether the last cycle removed anything from a weak table.
    pub(crate) changed_tables: bool,
    pub(super) cleared: Cleared,
    /// Memory has just run out, so the next cycle leaves the program time to let go of some.
    pub(crate) is_recovering: bool,
    trend: Trend,
    min_cycle_bytes: usize,
    /// The most that the heap has held, leaving out what went past a threshold, lest the two push each other up.
    peak_bytes: usize,
    step_credit: usize,
}

impl Collector {
    pub(crate) fn new() -> Self {
        Self {
            settings: GcSettings {
                running: true,
                stress: false,
                mode: GcMode::Incremental,
                pause: 200,
                step_multiplier: 100,
            },
            weak: WeakTables::default(),
            finalizable: Vec::new(),
            to_finalize: VecDeque::new(),
            in_finalizer: false,
            is_closing: false,
            capturing_threads: Vec::new(),
            changed_tables: false,
            cleared: Cleared::default(),
            is_recovering: false,
            trend: Trend::Growing,
            min_cycle_bytes: FIRST_CYCLE_BYTES,
            peak_bytes: 0,
            step_credit: 0,
        }
    }
}

/// What `ulimit -v` allows the process.
pub fn address_space_bytes() -> usize {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: this only fills in numbers.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &raw mut limit) };
    limit.rlim_cur as usize
}

/// The heap may use this share of what the process may, which leaves room for garbage and for the collector's lists.
pub(super) fn process_limit() -> usize {
    // SAFETY: these only return numbers.
    let physical = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) * libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    // The executable and the stack take their part first.
    (address_space_bytes().saturating_sub(16 << 20) / 3).min(physical / 4 * 3)
}

impl super::Heap {
    /// A few live blocks can hold on to many pages, which are of no use for other sizes. What they hold beyond the
    /// room that is kept for garbage anyway comes off the limit.
    fn update_limit(&mut self) {
        let stranded = self.blocks.mapped_bytes().saturating_sub(self.live_bytes + self.process_limit);
        self.limit = self.chosen_limit.min(self.process_limit.saturating_sub(stranded));
    }
}

impl Vm {
    pub fn gc_settings(&self) -> GcSettings {
        self.gc.settings
    }

    pub fn set_gc_settings(&mut self, settings: GcSettings) {
        self.gc.settings = settings;
        self.pace();
    }

    /// Makes `not enough memory` the result of keeping more than `bytes` alive.
    pub fn set_memory_limit(&mut self, bytes: usize) {
        self.heap.chosen_limit = bytes;
        self.heap.update_limit();
        self.pace();
    }

    /// Whether a finalizer is running, in which case `collectgarbage` must refuse.
    pub fn in_finalizer(&self) -> bool {
        self.gc.in_finalizer
    }

    /// Takes a step of `collectgarbage("step")`, and returns whether the caller should now collect.
    pub fn gc_step(&mut self, kilobytes: usize) -> bool {
        const BASIC_STEP_KILOBYTES: usize = 64;
        /// Programs expect such a step to free what has just died, but may take one every frame beside a large heap.
        const GENERATIONAL_STEP_KILOBYTES: usize = 4096;
        let (kilobytes, cost) = match self.gc.settings.mode {
            GcMode::Generational => (kilobytes.max(GENERATIONAL_STEP_KILOBYTES), self.heap.live_bytes),
            GcMode::Incremental => (if kilobytes == 0 { BASIC_STEP_KILOBYTES } else { kilobytes }, self.heap.bytes),
        };
        self.gc.step_credit = self.gc.step_credit.saturating_add(kilobytes.saturating_mul(1024));
        self.gc.step_credit >= cost
    }

    pub(crate) fn is_over_memory_limit(&self) -> bool {
        self.heap.live_bytes > self.heap.limit
    }

    /// Sets the size at which the next cycle starts.
    pub(crate) fn pace(&mut self) {
        let (room, settings, heap) = (self.memory_room(), self.gc.settings, &mut self.heap);
        let used_bytes = heap.live_bytes.saturating_sub(self.gc.cleared.vacant_bytes);
        // Cycles are whole, so a pause under 150 would make their cost quadratic.
        let growth = (used_bytes / 100).saturating_mul(settings.pause.max(150) as usize - 100);
        let growth = match self.gc.trend {
            // That garbage would otherwise let each cycle make more than the last.
            Trend::Lagging => growth.min(used_bytes / 4 * 3),
            Trend::Growing => growth,
            // Marking the same objects again is worth putting off, above all with memory that was needed before.
            Trend::Steady => {
                let below_peak = self.gc.peak_bytes.saturating_sub(heap.live_bytes.saturating_add(growth));
                growth.saturating_add(below_peak.clamp(growth / 3, growth).min(MAX_STEADY_EXTRA_BYTES))
            }
        };
        heap.threshold = match settings {
            GcSettings { running: false, .. } => heap.live_bytes + room,
            _ if self.gc.in_finalizer => heap.live_bytes + room,
            GcSettings { stress: true, .. } => heap.bytes,
            _ => heap.live_bytes + growth.max(self.gc.min_cycle_bytes).min(room),
        };
        self.poll.withdraw(Request::Collect);
        self.count_bytes(0);
    }
}

/// The root is empty, since `Marker` starts from the `Vm`.
type Objects = gc_arena::Arena<Rootable![()]>;

pub(crate) struct Arena {
    arena: ManuallyDrop<Objects>,
}

thread_local! {
    /// The VM that is being swept. gc-arena passes no context to `Drop`.
    static SWEEPING: Cell<*mut Vm> = const { Cell::new(std::ptr::null_mut()) };
}

impl Vm {
    /// Gives `visit` the VM that is being swept, for the few objects that it lists.
    pub(crate) fn while_sweeping(visit: impl FnOnce(&mut Vm)) {
        // SAFETY: the collector sets the pointer for the sweep, and holds no reference meanwhile.
        if let Some(vm) = unsafe { SWEEPING.get().as_mut() } {
            visit(vm);
        }
    }
}

/// What the thread was sweeping before. A userdata that is being swept may own another state, and drop it.
struct Sweep(*mut Vm, usize);

impl Sweep {
    fn begin(vm: *mut Vm) -> Self {
        Self(SWEEPING.replace(vm), FREED_BYTES.replace(0))
    }

    /// Returns the bytes that have been freed.
    fn end(self) -> usize {
        SWEEPING.set(self.0);
        FREED_BYTES.replace(self.1)
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        let sweep = Sweep::begin(std::ptr::null_mut());
        // SAFETY: it is not used again.
        unsafe { ManuallyDrop::drop(&mut self.arena) };
        sweep.end();
    }
}

impl Arena {
    pub(crate) fn new() -> Self {
        Self { arena: ManuallyDrop::new(gc_arena::Arena::new(|_| ())) }
    }

    /// Lets the VM allocate while `work` runs.
    #[inline(always)]
    pub(crate) fn mutate<R>(&self, vm: &mut Vm, work: impl FnOnce(&mut Vm) -> R) -> R {
        self.arena.mutate(|mutation, _| {
            vm.heap.arena = std::ptr::from_ref(mutation).cast();
            work(vm)
        })
    }

    /// Readies the heap to be dropped with the arena.
    pub(crate) fn close(&mut self, vm: &mut Vm) {
        vm.heap.pools.abandon();
    }

    pub(crate) fn collect(&mut self, vm: &mut Vm) {
        vm.heap.pools.abandon();
        vm.gc.peak_bytes = vm.gc.peak_bytes.max(vm.heap.bytes.min(vm.heap.threshold));
        vm.gc.changed_tables = false;
        vm.gc.cleared = Cleared::default();
        vm.save_running_thread();
        let marked = self.arena.finish_marking().expect("the last cycle was swept to its end");
        marked.finalize(|finalization, ()| mark_heap(vm, Verdict(finalization)));

        let sweep = Sweep::begin(vm);
        self.arena.finish_cycle();
        vm.heap.bytes -= sweep.end() + vm.shapes.take_freed_bytes();
        vm.gc.trend = match vm.heap.bytes {
            _ if !vm.gc.to_finalize.is_empty() || vm.gc.cleared.left_keys => Trend::Lagging,
            bytes if bytes > vm.heap.live_bytes + vm.heap.live_bytes / 4 => Trend::Growing,
            _ => Trend::Steady,
        };
        vm.heap.live_bytes = vm.heap.bytes;
        vm.gc.step_credit = 0;
        vm.heap.blocks.reclaim((2 * vm.heap.bytes).max(MIN_SPARE_BYTES));
        vm.heap.update_limit();
        vm.strings.after_sweep();
        vm.pace();
        vm.gc.min_cycle_bytes = MIN_CYCLE_BYTES.min(vm.gc.min_cycle_bytes + CYCLE_BYTES_STEP);
    }
}

/// Marks what is alive, and makes the VM forget the rest.
fn mark_heap(vm: &mut Vm, verdict: Verdict) {
    let marker = &mut Marker::new(vm, verdict);
    Vm::trace_roots(marker);
    marker.settle_ephemerons(verdict);

    // An object that is about to be finalized leaves weak values first, and weak keys only once it is freed.
    marker.clear_weak(verdict, false);
    let gc = &mut marker.vm.gc;
    let dead: Vec<_> = gc.finalizable.extract_if(.., |object| verdict.is_dead_value(*object)).collect();
    gc.to_finalize.extend(dead.iter().rev());
    marker.mark_all(dead);
    marker.settle_ephemerons(verdict);

    marker.clear_weak(verdict, true);
    marker.vm.gc.weak = WeakTables::default();
    marker.vm.close_upvalues_of_dead_threads(verdict);
    marker.purge_feedback(verdict);
    marker.purge_code(verdict);
    marker.drain();
    marker.vm.purge_watched_keys(verdict);
    marker.vm.shapes.sweep();
}
