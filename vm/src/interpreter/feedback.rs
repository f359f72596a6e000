//! What the interpreter has seen at each instruction, for the JIT to speculate on. All of it is weak.

use smallvec::SmallVec;

use super::exec::{Exec, Op};
use super::field_cache::FieldCache;
use super::handlers::HandlerSite;
use crate::bytecode::{ArithOp, CompareOp, Pc};
use crate::heap::{Marker, Verdict};
use crate::table::{ConstructorSite, ShapeId};
use crate::{Native, Proto, TagSet, Value};

const MAX_SHAPES: usize = 5;
const MAX_CALLEES: usize = 4;

/// Something that has happened at an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u16)]
pub enum Seen {
    Ran = 1,
    /// An integer key in the array part.
    InArray = 2,
    /// An integer key past the array part of a table with no hash part: a miss, or an append. For `#`, a nil
    /// at the end of the array part.
    PastArray = 4,
    /// Any other variable key.
    Hashed = 8,
    /// The table had no value for the key, and had a metatable.
    Inherited = 16,
    /// A metamethod was called.
    Handler = 32,
    /// A field was added to a table that had no room for it, or had a hash part.
    Overflow = 64,
    /// The metatable of a `setmetatable` was a fresh `{__index = ...}`.
    LiteralMetatable = 128,
    /// Compiled code was thrown away because it kept leaving here, once or more often.
    Exited = 256,
    ExitedAgain = 512,
    ExitedOften = 1024,
    /// A `setmetatable` has been sampled once, and will be again.
    Sampled = 2048,
}

#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Feedback {
    /// The tags of the first operand, or of what is indexed.
    pub lhs: TagSet,
    /// The tags of the second operand, or of the key.
    pub rhs: TagSet,
    pub result: TagSet,
    /// For an instruction that takes an open list, a bit for each length that it had, with 15 for any longer.
    pub lengths: u16,
    pub(super) seen: u32,
    /// One more than its index among the function's sites.
    pub(super) site: u32,
}

impl Feedback {
    #[inline]
    pub fn has(self, seen: Seen) -> bool {
        self.seen & seen as u32 != 0
    }

    pub(super) fn note(&mut self, seen: Seen) {
        self.seen |= seen as u32;
    }

    /// The length that the open list has always had.
    pub fn only_length(self) -> Option<u8> {
        (self.lengths.is_power_of_two() && self.lengths < 1 << 15).then(|| self.lengths.trailing_zeros() as u8)
    }
}

#[inline(always)]
pub(super) fn length_bit(length: usize) -> u16 {
    1 << length.min(15)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    Lua(Proto),
    Native(Native),
}

/// The first few of something, or the knowledge that there were more.
pub(super) struct Few<T, const N: usize> {
    items: SmallVec<[T; N]>,
    overflowed: bool,
}

impl<T: PartialEq, const N: usize> Few<T, N> {
    fn new() -> Self {
        Self { items: SmallVec::new(), overflowed: false }
    }

    #[inline]
    pub(super) fn note(&mut self, item: T) {
        if !self.overflowed && self.items.first() != Some(&item) && !self.items.contains(&item) {
            if self.items.len() < N { self.items.push(item) } else { self.overflowed = true }
        }
    }

    pub(super) fn all(&self) -> Option<&[T]> {
        (!self.overflowed).then_some(&self.items)
    }
}

/// The constants and caches of an instruction that has operands.
#[repr(C)]
pub(super) struct OperandSite {
    pub(super) cache: FieldCache,
    /// The key, or the left operand, if it is a constant.
    pub(super) first: Value,
    /// The value, or the right operand, if it is a constant.
    pub(super) second: Value,
    pub(super) tags: [TagSet; 2],
    pub(super) arith: ArithOp,
    pub(super) order: CompareOp,
    pub(super) shapes: Few<ShapeId, MAX_SHAPES>,
    pub(super) handler: Option<Box<HandlerSite>>,
}

impl OperandSite {
    pub(super) fn new() -> Self {
        Self {
            cache: FieldCache::EMPTY,
            first: Value::NIL,
            second: Value::NIL,
            tags: [TagSet::EMPTY; 2],
            arith: ArithOp::Add,
            order: CompareOp::Lt,
            shapes: Few::new(),
            handler: None,
        }
    }
}

pub(super) struct CallSite {
    pub(super) pc: Pc,
    pub(super) callees: Few<Callee, MAX_CALLEES>,
    /// The shapes of callable tables, or of the first argument of an intrinsic that cares.
    pub(super) shapes: Few<ShapeId, MAX_SHAPES>,
    pub(super) debug_text: Option<Vec<u8>>,
    /// The errors that `pcall` has caught here, among the calls that have been counted.
    catches: u8,
}

impl CallSite {
    pub(super) fn new(pc: Pc) -> Self {
        Self { pc, callees: Few::new(), shapes: Few::new(), debug_text: None, catches: 0 }
    }
}

pub(super) enum Site {
    Operands(Box<OperandSite>),
    Call(Box<CallSite>),
    Constructor(Box<ConstructorSite>),
}

impl Proto {
    /// Empty if the function has not run.
    pub fn feedback(self, pc: Pc) -> Feedback {
        self.state().body.get().map_or_else(Feedback::default, |body| body.feedback[pc.index()].get())
    }

    pub(crate) fn note(self, pc: Pc, seen: Seen) {
        self.update_feedback(pc, |feedback| feedback.note(seen));
    }

    #[inline]
    pub(super) fn update_feedback(self, pc: Pc, update: impl FnOnce(&mut Feedback)) {
        let cell = &self.body().feedback[pc.index()];
        let mut feedback = cell.get();
        update(&mut feedback);
        cell.set(feedback);
    }

    pub(super) fn sites<'a>(self) -> &'a mut Vec<Site> {
        // SAFETY: callers use one site at a time, and sites are boxed, so growing the list moves none.
        unsafe { &mut *self.body().sites.get() }
    }

    pub(super) fn site<'a>(self, pc: Pc) -> Option<&'a mut Site> {
        let index = self.feedback(pc).site.checked_sub(1)?;
        Some(&mut self.sites()[index as usize])
    }

    #[inline(always)]
    pub(super) fn site_or<'a>(self, pc: Pc, make: impl FnOnce() -> Site) -> &'a mut Site {
        self.site(pc).unwrap_or_else(|| self.add_site(pc, make))
    }

    #[inline(never)]
    fn add_site<'a>(self, pc: Pc, make: impl FnOnce() -> Site) -> &'a mut Site {
        let site = make();
        self.sites().push(site);
        self.update_feedback(pc, |feedback| feedback.site = self.sites().len() as u32);
        self.site(pc).expect("just made")
    }

    /// The shapes of the tables that an instruction has worked on; `None` if they were many.
    pub fn shapes_seen<'a>(self, pc: Pc) -> Option<&'a [ShapeId]> {
        match self.site(pc) {
            Some(Site::Operands(site)) => site.shapes.all(),
            Some(Site::Call(site)) => site.shapes.all(),
            _ => Some(&[]),
        }
    }

    /// The functions that an instruction has called; `None` if they were many.
    pub fn callees_seen<'a>(self, pc: Pc) -> Option<&'a [Callee]> {
        if let Some(Site::Call(site)) = self.site(pc) { site.callees.all() } else { Some(&[]) }
    }

    /// Counts an error that the `pcall` at `pc` has caught.
    pub(crate) fn note_catch(self, pc: Pc) {
        if let Some(Site::Call(site)) = self.site(pc).filter(|_| self.call_count(pc) < u8::MAX) {
            site.catches = site.catches.saturating_add(1);
        }
    }

    /// The share of the calls at `pc` in which `pcall` has caught an error.
    pub fn catch_rate(self, pc: Pc) -> f32 {
        let Some(Site::Call(site)) = self.site(pc) else { return 0.0 };
        f32::from(site.catches) / f32::from(self.call_count(pc).max(1))
    }

    /// A number that changes whenever an instruction's feedback does.
    pub(crate) fn feedback_version(self, pc: Pc) -> u64 {
        let Feedback { lhs, rhs, result, lengths, seen, .. } = self.feedback(pc);
        let listed = |length: Option<usize>| length.map_or(15, |length| length as u64);
        let lists = listed(self.shapes_seen(pc).map(<[_]>::len)) + listed(self.callees_seen(pc).map(<[_]>::len));
        // Every part only grows.
        [lhs.0, rhs.0, result.0, lengths].into_iter().map(u64::from).sum::<u64>() + u64::from(seen) + lists
    }

    /// The string that the `ravi.debugstr` call at `pc` was last given.
    pub fn last_debug_text(self, pc: Pc) -> Option<Vec<u8>> {
        if let Some(Site::Call(site)) = self.site(pc) { site.debug_text.clone() } else { None }
    }

    /// The tags that the argument of a call at this position, from 0, has had. Kept for the first two of intrinsics.
    pub fn argument_tags(self, pc: Pc, position: usize) -> TagSet {
        let feedback = self.feedback(pc);
        [feedback.rhs, feedback.result].get(position).copied().unwrap_or_default()
    }
}

impl Marker<'_, '_> {
    /// Forgets the feedback about whatever is dead.
    pub(crate) fn purge_feedback(&mut self, verdict: Verdict) {
        self.vm.purge_sole_cells(verdict);
        let mut protos = std::mem::take(&mut self.vm.warm_protos);
        let dead = protos.extract_if(.., |&mut proto| verdict.is_dead(proto));
        let freed_bytes: usize = dead.map(|proto| proto.body().counted_bytes.get()).sum();
        self.vm.body_bytes -= freed_bytes;
        self.vm.uncount_bytes(freed_bytes);
        for &proto in &protos {
            for site in proto.sites() {
                match site {
                    Site::Operands(site) => {
                        site.shapes.items.retain(|&mut shape| self.keep_shape(verdict, shape));
                        site.cache.retain(|shape| self.keep_shape(verdict, shape));
                    }
                    Site::Call(site) => {
                        site.shapes.items.retain(|&mut shape| self.keep_shape(verdict, shape));
                        purge_callees(proto, site, verdict);
                    }
                    Site::Constructor(site) => site.purge(self, verdict),
                }
            }
        }
        self.vm.warm_protos = protos;
    }
}

fn purge_callees(proto: Proto, site: &mut CallSite, verdict: Verdict) {
    let is_dead = |callee: &Callee| match *callee {
        Callee::Lua(proto) => verdict.is_dead(proto),
        Callee::Native(native) => verdict.is_dead(native),
    };
    if site.callees.items.iter().any(is_dead) {
        // Callees that come and go are not worth guessing.
        (site.callees.overflowed, site.callees.items) = (true, SmallVec::new());
        proto.body().code[site.pc.index()].update(|exec| Exec { op: Op::General, ..exec });
    }
}
