//! Functions written in Rust.

use std::cell::Cell;
use std::mem::offset_of;
use std::ptr::NonNull;

use crate::heap::{self, Marker, Object, SizeClass, handle};
use crate::{NativeResult, Proto, Str, Value, Vm};

pub type NativeFn = fn(&mut Vm) -> NativeResult;

/// A library function whose meaning the VM and the JIT know, so that they can do without the call. They handle only
/// the common arguments, and leave the rest, errors included, to the function itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Intrinsic {
    Assert,
    GetMetatable,
    /// `ipairs`, whose first upvalue is the `IpairsNext` that it returns.
    Ipairs,
    IpairsNext,
    Next,
    /// `pairs`, whose first upvalue is the `Next` that it returns.
    Pairs,
    Pcall,
    RawEqual,
    RawGet,
    RawLen,
    RawSet,
    Select,
    SetMetatable,
    ToNumber,
    ToString,
    Type,
    Xpcall,
    Resume,
    /// What `coroutine.wrap` returns, whose first upvalue is the coroutine.
    ResumeWrapped,
    Yield,
    MathAbs,
    MathAcos,
    MathAsin,
    MathAtan,
    MathCeil,
    MathCos,
    MathExp,
    MathFloor,
    MathFmod,
    MathLog,
    MathMax,
    MathMin,
    MathModf,
    MathPow,
    MathRandom,
    MathSin,
    MathSqrt,
    MathTan,
    MathToInteger,
    MathType,
    MathUlt,
    StringByte,
    StringChar,
    /// This and `StringMatch` need [`Vm::searchers`].
    StringFind,
    StringFormat,
    StringLen,
    StringMatch,
    StringSub,
    TableInsert,
    TablePack,
    TableRemove,
    TableUnpack,
    /// `io.write` or the method of a file, which take the argument that [`Vm::stage_text`] gives as its text.
    Write,
    /// `ravi.debugstr`.
    DebugStr,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SearchKind {
    Find,
    FindPlain,
    Match,
}

/// `string.find` or `string.match` without a frame: it takes the subject, the pattern and the first position. It gives
/// the number of results, having stored those that fit, or `None` in place of an error.
pub type Searcher = fn(&mut Vm, Str, Str, i64, &mut [Value]) -> Option<usize>;

handle!(Native(NativeData) by identity);

#[repr(C)]
pub(crate) struct NativeData {
    /// Always `None`. A closure has its prototype here, which is how a frame tells the two apart.
    proto: Option<Proto>,
    function: NativeFn,
    token: usize,
    intrinsic: Option<Intrinsic>,
    /// A part of the VM that runs as a frame, and that the debug library does not show.
    hidden: bool,
    upvalues: u8,
}

const _: () = assert!(offset_of!(NativeData, proto) == 0);

impl Object for NativeData {
    fn trace(this: NonNull<Self>, marker: &mut Marker) {
        marker.mark_all(Native(this).upvalues().iter().map(Cell::get));
    }
}

impl Native {
    pub const MAX_UPVALUES: usize = 255;

    #[inline(always)]
    pub fn function(self) -> NativeFn {
        self.data().function
    }

    #[inline(always)]
    pub fn intrinsic(self) -> Option<Intrinsic> {
        self.data().intrinsic
    }

    /// Whether compiled code calls it just as the interpreter does.
    pub fn stays_a_call(self) -> bool {
        use Intrinsic::{Resume, ResumeWrapped, Write, Yield};
        matches!(self.intrinsic(), None | Some(Resume | ResumeWrapped | Yield | Write))
    }

    /// The number given to [`Vm::new_closure_with_token`].
    pub fn token(self) -> usize {
        self.data().token
    }

    pub fn is_hidden(self) -> bool {
        self.data().hidden
    }

    #[inline]
    pub fn upvalues<'a>(self) -> &'a [Cell<Value>] {
        // SAFETY: the tail holds this many values.
        unsafe { std::slice::from_raw_parts(heap::tail(self.0), self.data().upvalues.into()) }
    }
}

impl Vm {
    pub fn new_function(&mut self, function: NativeFn) -> Native {
        self.new_closure(function, &[])
    }

    pub fn new_closure(&mut self, function: NativeFn, upvalues: &[Value]) -> Native {
        self.new_closure_with_token(function, 0, upvalues)
    }

    /// Makes a function that carries a number, such as the address of the C function that it calls.
    pub fn new_closure_with_token(&mut self, function: NativeFn, token: usize, upvalues: &[Value]) -> Native {
        self.new_native(
            NativeData { proto: None, function, token, intrinsic: None, hidden: false, upvalues: 0 },
            upvalues,
        )
    }

    pub fn new_intrinsic(&mut self, function: NativeFn, intrinsic: Intrinsic, upvalues: &[Value]) -> Native {
        let head =
            NativeData { proto: None, function, token: 0, intrinsic: Some(intrinsic), hidden: false, upvalues: 0 };
        self.new_native(head, upvalues)
    }

    /// A function that the debug library and error levels do not see.
    pub fn new_hidden_function(&mut self, function: NativeFn) -> Native {
        self.new_hidden_function_with_token(function, 0)
    }

    pub fn new_hidden_function_with_token(&mut self, function: NativeFn, token: usize) -> Native {
        self.new_native(NativeData { proto: None, function, token, intrinsic: None, hidden: true, upvalues: 0 }, &[])
    }

    pub(super) fn new_hidden_closure(&mut self, function: NativeFn, upvalues: &[Value]) -> Native {
        let head = NativeData { proto: None, function, token: 0, intrinsic: None, hidden: true, upvalues: 0 };
        self.new_native(head, upvalues)
    }

    fn new_native(&mut self, head: NativeData, upvalues: &[Value]) -> Native {
        let head = NativeData { upvalues: upvalues.len().try_into().expect("at most `MAX_UPVALUES`"), ..head };
        let native = Native(self.allocate(SizeClass::holding(upvalues.len() * 2), head));
        // SAFETY: the tail has two words for each value.
        unsafe { heap::tail::<_, Value>(native.0).copy_from_nonoverlapping(upvalues.as_ptr(), upvalues.len()) };
        native
    }
}
