//! Samples for a profiler. A timer's signal notes what the processor is doing, and the next poll adds the stack.
//!
//! Polls come at calls, returns and back edges, so in the interpreter a tick goes to the right function. Compiled code
//! has fewer, and there the interrupted address says which function, inlined or not, and which line it was.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicUsize};

use crate::bytecode::Pc;
use crate::poll::Request;
use crate::{Frame, Proto, Value, Vm};

/// A deeper stack loses its outermost frames.
const MAX_FRAMES: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Running,
    Collecting,
    Compiling,
}

impl Activity {
    const ALL: [Self; 3] = [Self::Running, Self::Collecting, Self::Compiling];
}

/// Its values are valid only until the sampler returns.
pub struct Sample<'a> {
    pub activity: Activity,
    pub ticks: u32,
    /// Innermost first, going on through the coroutines that wait for the running one.
    pub frames: &'a [SampledFrame],
}

#[derive(Clone, Copy)]
pub enum SampledFrame {
    Lua { proto: Proto, pc: Pc, is_compiled: bool },
    Native(Value),
}

/// Where each stretch of machine code came from.
#[derive(Default)]
pub struct SourceMap {
    /// The address at which each stretch starts, in order, and its index in `stacks`. The last only ends the one before.
    pub starts: Vec<(usize, u32)>,
    /// A function and those inlined in it, outermost first.
    pub stacks: Vec<Box<[(Proto, Pc)]>>,
}

impl SourceMap {
    /// A signal comes after the instruction that took the time, so `address` counts for the stretch that ends there.
    pub(crate) fn stack_at(&self, address: usize) -> Option<&[(Proto, Pc)]> {
        let next = self.starts.partition_point(|&(start, _)| start < address);
        let (_, stack) = self.starts[next.checked_sub(1).filter(|_| next < self.starts.len())?];
        self.stacks.get(stack as usize).map(|stack| &**stack)
    }
}

pub(crate) type Sampler = Box<dyn FnMut(&mut Vm, Sample)>;

/// What the signals since the last sample have found.
#[derive(Default)]
pub(crate) struct Ticks {
    activity: AtomicU8,
    by_activity: [AtomicU32; Activity::ALL.len()],
    /// The instruction pointer and the VM's `base`, at the first tick of running code.
    address: AtomicUsize,
    base: AtomicUsize,
}

impl Ticks {
    pub(crate) fn note(&self, address: usize, base: usize) {
        let activity = usize::from(self.activity.load(Relaxed));
        if self.by_activity[activity].fetch_add(1, Relaxed) == 0 && activity == Activity::Running as usize {
            self.address.store(address, Relaxed);
            self.base.store(base, Relaxed);
        }
    }
}

impl Vm {
    /// Sets what receives the ticks of [`Interrupter::tick`](crate::Interrupter::tick). Do so before running any code.
    pub fn set_sampler(&mut self, sampler: impl FnMut(&mut Vm, Sample) + 'static) {
        self.sampler = Some(Box::new(sampler));
    }

    pub fn is_sampled(&self) -> bool {
        self.sampler.is_some()
    }

    #[inline(always)]
    pub(crate) fn wants_sample(&self) -> bool {
        self.poll.is_requested(Request::Sample)
    }

    /// Charges the ticks during `work` to `activity`.
    pub(crate) fn occupied_with<R>(&mut self, activity: Activity, work: impl FnOnce(&mut Self) -> R) -> R {
        let outer = self.interrupter.ticks().activity.swap(activity as u8, Relaxed);
        let result = work(self);
        self.interrupter.ticks().activity.store(outer, Relaxed);
        result
    }

    /// Hands the waiting ticks to the sampler. The top frame must be native.
    #[cold]
    pub(crate) fn take_sample(&mut self) {
        self.poll.withdraw(Request::Sample);
        let Some(mut sampler) = self.sampler.take() else { return };
        let frames = self.sampled_frames();
        for activity in Activity::ALL {
            let ticks = self.interrupter.ticks().by_activity[activity as usize].swap(0, Relaxed);
            if ticks > 0 {
                sampler(self, Sample { activity, ticks, frames: &frames });
            }
        }
        self.sampler = Some(sampler);
    }

    fn sampled_frames(&mut self) -> Vec<SampledFrame> {
        let ticks = self.interrupter.ticks();
        let source = self.code.source_of(ticks.address.swap(0, Relaxed));
        let was_in_top_frame = source.is_none() && ticks.base.load(Relaxed) == self.base.addr();
        let threads = std::iter::successors(Some(self.thread), |thread| Some(thread.state().resumption?.resumer));
        let mut frames: Vec<Frame> = threads.flat_map(|thread| self.frames(thread)).take(MAX_FRAMES).collect();
        if !was_in_top_frame && !self.callee().is_hidden() {
            frames.remove(0);
        }
        let mut sampled = Vec::new();
        if let Some((code, stack)) = source {
            // The code may since have called, or returned.
            frames.drain(..frames.iter().position(|frame| frame.is_outermost_of(code)).map_or(0, |at| at + 1));
            let shown = stack.iter().rev().filter(|(proto, _)| !proto.is_builtin());
            sampled.extend(shown.map(|&(proto, pc)| SampledFrame::Lua { proto, pc, is_compiled: true }));
        }
        sampled.extend(frames.iter().map(|frame| match frame.position {
            Some((proto, pc)) => SampledFrame::Lua { proto, pc, is_compiled: frame.is_compiled() },
            None => SampledFrame::Native(self.frame_function(frame)),
        }));
        sampled
    }
}
