//! The private form in which instructions run. It has the same positions as the plain bytecode.

use std::cell::{Cell, UnsafeCell};

use super::feedback::{Feedback, OperandSite, Site};
use crate::bytecode::{Count, Instr, Pc, Reg};
use crate::{Proto, Value, Vm};

/// In the comments, `[a]` is a register, `K` a constant held in the instruction, and *seen* a set of tags that the
/// value must be in. A branch goes `a` instructions on when its condition equals `d`, and otherwise skips the `Jump`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(u8)]
pub(crate) enum Op {
    /// No fast form, or not run yet.
    General = 0,
    Move,
    /// `[a]` = tag `d`, payload `k`.
    LoadConst,
    LoadBoolSkip,
    LoadNil,
    /// Copies `[b]` to `[a]` if its tag is in `c`.
    MoveChecked,
    /// `[a]` = upvalue `b`, seen `c`.
    GetUpval,
    /// Upvalue `b`, which is volatile, = `[a]`, whose tag is in `c`.
    SetUpval,
    /// `k` is the site of these. A load goes to `[a]`, from `[b]` or upvalue `b`, seen `c`.
    GetGlobal,
    GetField,
    Method,
    StringMethod,
    UserdataMethod,
    /// A store takes `[c]`, or with `CONSTANT_VALUE` in `d` the site's constant.
    SetGlobal,
    SetField,
    /// `[a]` = `[b][[c]]` in the array part, or with `PAST_END` just past it; seen `k`.
    GetIndex,
    /// The same with the index `c`.
    GetIndexK,
    /// Any raw load, or with `INHERITED` a cached one; `k` has the tags of keys above those of results.
    GetAny,
    /// `[a][[b]]` = `[c]`, either of which `d` may take from the site `k`. With `PAST_END` it may append.
    SetIndex,
    SetAny,
    /// The same for a typed array, whose tag is in `k` for a load and is the site's for a store.
    GetArray,
    SetArray,
    NewTable,
    SetList,
    AddInt,
    AddFloat,
    AddIntK,
    AddFloatK,
    SubInt,
    SubFloat,
    SubFloatK,
    MulInt,
    MulFloat,
    MulIntK,
    MulFloatK,
    DivFloat,
    /// By a positive constant.
    ModIntK,
    BitAndInt,
    BitAndIntK,
    BitXorInt,
    /// Any operator on numbers, as the site `k` says.
    Arith,
    /// Of `[b]`, seen `c`.
    Neg,
    Not,
    Len,
    Concat,
    /// Calls the metamethod that the site `k` describes. With a result, seen `c`, `d` says what to do: store it in `[a]`,
    /// or branch by `a`.
    Handler,
    Jump,
    /// A jump backwards. Loops count down `c`, and jump by `k`.
    Loop,
    /// `[b] == [c]`; `k` has the tags seen of each.
    Eq,
    /// `[b]` is the constant with tag `c` and payload `k`, which is not a long string.
    EqK,
    LtInt,
    LeInt,
    LtFloat,
    LeFloat,
    /// `[b] < K`, for an integer. The other three orders are this with another constant or expectation.
    LtIntK,
    /// Any order of numbers, as the site `k` says.
    Order,
    Test,
    /// Copies `[b]` to `[c]` if it branches.
    TestSet,
    /// Calls `[a]`, with `b` arguments, for `c - 1` results or all. The callee, or its prototype, is `k` unless that
    /// is 0. `d` counts the calls, up to 255.
    Call,
    /// With the arguments up to `top`; `b` has a bit for each number of them seen.
    CallOpen,
    /// The same two for a tail call, which is an ordinary call if the callee is native.
    TailNative,
    TailNativeOpen,
    /// `setmetatable`, which is `k`, with a fresh `{__index = ...}`.
    CallSetClass,
    TailCall,
    /// Returns `b` values from `[a]`. With `d`, the function may have variables to close.
    Return,
    ReturnOne,
    ForPrepInt,
    ForLoopInt,
    TForPrep,
    /// `TForCall`, whose `a` is the register of the call, by the kind of iterator, which is `k`.
    TForNext,
    TForIpairs,
    TForCall,
    TForLoop,
    Closure,
    Vararg,
    Close,
}

impl Op {
    /// Whether it starts or ends a function, or does the work of one that a hook would see.
    #[inline(always)]
    pub(super) fn calls_or_returns(self) -> bool {
        use Op::*;
        let calls = matches!(self, Handler | Call | CallOpen | CallSetClass | TForNext | TForIpairs | TForCall);
        calls || matches!(self, TailNative | TailNativeOpen | TailCall | Return | ReturnOne)
    }
}

pub(super) const CONSTANT_VALUE: u8 = 1;
pub(super) const CONSTANT_KEY: u8 = 2;
pub(super) const PAST_END: u8 = 4;
/// The expectation of `Order`, whose `d` also has the flags above.
pub(super) const EXPECT_TRUE: u8 = 8;
pub(super) const INHERITED: u8 = 16;

/// Registers are byte offsets from the frame's base.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Exec {
    pub(super) op: Op,
    pub(super) d: u8,
    pub(crate) a: u16,
    pub(super) b: u16,
    pub(super) c: u16,
    pub(super) k: u64,
}

pub(super) fn offset(reg: Reg) -> u16 {
    (reg.index() * size_of::<Value>()) as u16
}

impl Exec {
    pub(super) const GENERAL: Self = Self { op: Op::General, d: 0, a: 0, b: 0, c: 0, k: 0 };

    /// The results that a call instruction needs padded with nil.
    #[inline(always)]
    pub(crate) fn wanted_results(self) -> usize {
        usize::from(self.c.saturating_sub(1))
    }

    /// What a return reads from a call instruction, whatever its form.
    fn call(instr: Instr) -> Option<Self> {
        let (func, results) = match instr {
            Instr::Call { func, results, .. } => (func, results),
            Instr::TailCall { func, .. } => (func, Count::Open),
            Instr::TForCall { base, results } => (base.plus(4), Count::Fixed(results)),
            _ => return None,
        };
        let c = if let Count::Fixed(count) = results { u16::from(count) + 1 } else { 0 };
        Some(Self { a: offset(func), c, ..Self::GENERAL })
    }
}

/// What a function needs once it runs.
pub(crate) struct Body {
    pub(super) code: Box<[Cell<Exec>]>,
    pub(super) feedback: Box<[Cell<Feedback>]>,
    pub(super) sites: UnsafeCell<Vec<Site>>,
    /// The instructions before this are in no loop. They are not worth feedback until the function is called again.
    pub(super) first_observed: Cell<Pc>,
    pub(super) has_variables_to_close: bool,
    /// What it has added to the size of the heap.
    pub(super) counted_bytes: Cell<usize>,
}

impl Body {
    fn new(proto: Proto) -> Self {
        let function = proto.function();
        let len = function.code.len();
        // SAFETY: zeros are `Exec::GENERAL` and empty feedback. Pages that stay zero cost no memory.
        let (code, feedback): (Box<[Cell<Exec>]>, _) =
            unsafe { (Box::new_zeroed_slice(len).assume_init(), Box::new_zeroed_slice(len).assume_init()) };
        let mut first_loop = Pc(len as u32);
        let mut has_variables_to_close = function.locals.iter().any(|local| local.captured);
        for (index, &instr) in function.code.iter().enumerate() {
            Exec::call(instr).inspect(|&call| code[index].set(call));
            has_variables_to_close |=
                matches!(instr, Instr::ToClose { .. } | Instr::Defer { .. } | Instr::TForPrep { .. });
            first_loop = instr.back_edge(Pc(index as u32)).map_or(first_loop, |header| header.min(first_loop));
        }
        let first_observed = Cell::new(first_loop);
        let (sites, counted_bytes) = Default::default();
        Self { code, feedback, sites, first_observed, has_variables_to_close, counted_bytes }
    }
}

impl Instr {
    /// The loop header to which this instruction may go back.
    pub fn back_edge(self, pc: Pc) -> Option<Pc> {
        match self {
            Self::Jump { target } | Self::ForLoop { body: target, .. } | Self::TForLoop { body: target, .. } => {
                (target <= pc).then_some(target)
            }
            _ => None,
        }
    }
}

impl Proto {
    #[inline(always)]
    pub(super) fn body<'a>(self) -> &'a Body {
        self.state().body.get().expect("the function has been prepared")
    }

    #[inline(always)]
    pub(crate) fn pc_of(self, exec: *const Exec) -> Pc {
        Pc(((exec.addr() - self.state().start.get().addr()) / size_of::<Exec>()) as u32)
    }

    #[inline(always)]
    pub(crate) fn exec_at(self, pc: Pc) -> *mut Exec {
        self.state().start.get().wrapping_add(pc.index())
    }

    pub(crate) fn observe_throughout(self) {
        self.body().first_observed.set(Pc(0));
    }

    /// How often the interpreter has run the call instruction at `pc`, up to 255.
    pub fn call_count(self, pc: Pc) -> u8 {
        self.state().body.get().map_or(0, |body| body.code[pc.index()].get().d)
    }

    /// Counts an iteration, and returns whether the loop's budget had room for it.
    pub(crate) fn spend_loop_budget(self, back_edge: Pc) -> bool {
        let left = self.body().code[back_edge.index()].get().c.saturating_sub(1);
        self.set_loop_budget(back_edge, left);
        left > 0
    }

    /// Sets the iterations after which a loop next considers compiled code.
    pub(crate) fn set_loop_budget(self, back_edge: Pc, iterations: u16) {
        self.body().code[back_edge.index()].update(|exec| Exec { c: iterations, ..exec });
    }
}

impl Vm {
    /// Readies a function to be interpreted.
    #[inline]
    pub fn prepare(&mut self, proto: Proto) {
        if proto.state().start.get().is_null() {
            self.make_body(proto);
        }
    }

    #[cold]
    fn make_body(&mut self, proto: Proto) {
        let body = proto.state().body.get_or_init(|| Body::new(proto));
        proto.state().start.set(body.code.as_ptr().cast_mut().cast());
        self.warm_protos.push(proto);
        self.count_body(proto);
    }

    /// Adds what a body has grown by to the size of the heap, so that the memory limit holds for loaded code too.
    pub(super) fn count_body(&mut self, proto: Proto) {
        const SITE_BYTES: usize = 2 * size_of::<Site>() + size_of::<OperandSite>();
        let body = proto.body();
        let bytes = size_of_val(&*body.code) + size_of_val(&*body.feedback) + proto.sites().len() * SITE_BYTES;
        let added = bytes - body.counted_bytes.replace(bytes);
        if added > 0 {
            self.body_bytes += added;
            self.count_bytes(added);
        }
    }
}
