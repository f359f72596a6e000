//! The Rust functions that compiled code calls without a frame. None runs Lua or moves the stack.
//!
//! Values arrive as payloads, with their tags packed a byte each into one word. The builder emits a helper only with the
//! operands that it takes, which is what makes each `unsafe` here sound.

use mihir_vm::bytecode::{ArithOp, CompareOp, NumKind};
use mihir_vm::compiled::{Attempt, Leaf};
use mihir_vm::{Cursor, Operation, Pool, Searcher, Str, Table, Tag, Userdata, Value, Variable};
use mihir_vm::{bytes, number};

use crate::ir::{Effects, Heaps, Repr};

/// In place of a tag: the helper did nothing, and the interpreter must do the instruction.
pub const REFUSED: u64 = 0xFF;
/// Added to the tag of a metamethod that has to be called. Its first argument is in the slot that the helper was given.
pub const HANDLER: u64 = 0x40;
/// A cursor that stands for the key in the control variable.
pub const UNKNOWN_CURSOR: u64 = u64::MAX;

pub const SEARCH_RESULTS: usize = 12;

#[repr(C)]
pub struct Pair {
    payload: u64,
    tag: u64,
}

impl From<Value> for Pair {
    fn from(value: Value) -> Self {
        Self { payload: value.payload(), tag: value.tag() as u64 }
    }
}

impl Pair {
    fn or_refused(value: Option<impl Into<Value>>) -> Self {
        value.map_or(Self { payload: 0, tag: REFUSED }, |value| value.into().into())
    }

    fn of_attempt(attempt: Attempt, receiver_slot: &mut Value) -> Self {
        match attempt {
            Attempt::Done(value) => value.into(),
            Attempt::Call { handler, receiver } => {
                *receiver_slot = receiver;
                Self { payload: handler.payload(), tag: handler.tag() as u64 + HANDLER }
            }
            Attempt::Refused => Self::or_refused(None::<Value>),
        }
    }
}

/// The tags of up to four values.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Tags(u64);

impl Tags {
    #[inline(always)]
    fn value(self, position: u32, payload: u64) -> Value {
        // SAFETY: see the module's header.
        unsafe { Value::from_parts(std::mem::transmute::<u8, Tag>((self.0 >> (8 * position)) as u8), payload) }
    }
}

/// The operations that `Operate` is given by number.
pub const OPERATIONS: [Operation; 19] = {
    use ArithOp::*;
    use Operation::{Arith, Compare};
    [
        Arith(Add),
        Arith(Sub),
        Arith(Mul),
        Arith(Mod),
        Arith(Pow),
        Arith(Div),
        Arith(FloorDiv),
        Arith(BitAnd),
        Arith(BitOr),
        Arith(BitXor),
        Arith(Shl),
        Arith(Shr),
        Compare(CompareOp::Eq),
        Compare(CompareOp::Lt),
        Compare(CompareOp::Le),
        Operation::Neg,
        Operation::BitNot,
        Operation::Len,
        Operation::Concat,
    ]
};

/// What a helper gives. A `Value` is a payload, which `ResultTag` may follow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gives {
    Nothing,
    Word,
    Float,
    Value,
}

macro_rules! helpers {
    ($($(#[$doc:meta])* $name:ident($vm:ident $(, $arg:ident: $type:ty)*) -> $gives:ident, $effects:expr, $body:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Helper { $($(#[$doc])* $name,)* }

        impl Helper {
            pub const fn effects(self) -> Effects {
                match self { $(Self::$name => $effects,)* }
            }

            pub const fn gives(self) -> Gives {
                match self { $(Self::$name => Gives::$gives,)* }
            }

            /// The function, whose first argument is the VM.
            pub fn address(self) -> usize {
                match self {
                    $(Self::$name => {
                        #[expect(non_snake_case, reason = "profiles show the name")]
                        extern "C" fn $name($vm: &mut Leaf $(, $arg: $type)*) -> helpers!(@type $gives) { $body }
                        $name as *const () as usize
                    })*
                }
            }
        }
    };
    (@type Nothing) => { () };
    (@type Word) => { u64 };
    (@type Float) => { f64 };
    (@type Value) => { Pair };
}

/// For what has two results, which value numbering does not keep together.
const LOOKS: Effects = Effects::UNIQUE;
const TRIES: Effects = Effects::writes(Heaps::STACK);
const STORES: Effects = Effects::writes(Heaps::TABLES.with(Heaps::STACK));
const ARRAY_PART: Heaps = Heaps::ARRAY.with(Heaps::ELEMENTS).with(Heaps::HASH);
/// Watching a table changes its shape.
const METATABLES: Effects = Effects::writes(Heaps::SHAPE.with(Heaps::METATABLE));

helpers! {
    /// `#` may move the end of the array part.
    Operate(vm, tags: Tags, a: u64, b: u64, slot: &mut Value, operation: usize) -> Value, Effects::writes(Heaps::STACK.with(Heaps::ARRAY)),
        Pair::of_attempt(vm.operate(OPERATIONS[operation], tags.value(0, a), tags.value(1, b)), slot);
    Index(vm, tags: Tags, table: u64, key: u64, slot: &mut Value) -> Value, TRIES,
        Pair::of_attempt(vm.operate(Operation::Index, tags.value(0, table), tags.value(1, key)), slot);
    GetField(vm, tags: Tags, table: u64, key: Str, slot: &mut Value) -> Value, TRIES,
        Pair::of_attempt(vm.get_field(tags.value(0, table), key), slot);
    SetIndex(vm, tags: Tags, table: u64, key: u64, value: u64, slot: &mut Value) -> Value, STORES,
        Pair::of_attempt(vm.set(tags.value(0, table), tags.value(1, key), tags.value(2, value), false), slot);
    SetField(vm, tags: Tags, table: u64, key: Str, value: u64, slot: &mut Value) -> Value, STORES,
        Pair::of_attempt(vm.set(tags.value(0, table), key.into(), tags.value(2, value), true), slot);
    RawGet(vm, table: Table, tags: Tags, key: u64) -> Value, LOOKS, table.get(&vm.0, tags.value(0, key)).into();
    RawSet(vm, table: Table, tags: Tags, key: u64, value: u64) -> Word, Effects::writes(Heaps::TABLES),
        vm.set_raw(table, tags.value(0, key), tags.value(1, value)).into();
    /// The same for a key that is not a string, which no shape knows of.
    RawSetOther(vm, table: Table, tags: Tags, key: u64, value: u64) -> Word, Effects::writes(ARRAY_PART),
        table.try_set(&mut vm.0, tags.value(0, key), tags.value(1, value)).is_ok().into();
    SetInt(vm, table: Table, index: i64, tags: Tags, value: u64) -> Word, Effects::writes(ARRAY_PART),
        table.set_int(&mut vm.0, index, tags.value(0, value)).is_ok().into();
    /// Gives `count`, or 0 if a kernel may not store from `first` to `last`.
    PrepareRun(vm, table: Table, first: u64, last: u64, count: u64) -> Word, Effects::writes(ARRAY_PART),
        if count != 0 && table.prepare_run(&mut vm.0, first, last) { count } else { 0 };
    Border(_vm, table: Table) -> Word, Effects::writes(Heaps::ARRAY), table.length() as u64;
    SetList(vm, tags: Tags, target: u64, offset: u32, items: *const Value, count: usize) -> Word,
        Effects::writes(ARRAY_PART.with(Heaps::TYPED_ARRAY)),
        vm.set_list(tags.value(0, target), offset, list(items, count)).into();
    /// Gives the next cursor, having put the key and value in the slots; 0 at the end; `UNKNOWN_CURSOR` if it refuses.
    Next(vm, table: Table, cursor: u64, tags: Tags, control: u64, slots: &mut [Value; 2]) -> Word, TRIES, {
        let cursor = if cursor == UNKNOWN_CURSOR { table.cursor_after(&vm.0, tags.value(0, control)) } else { Some(Cursor(cursor)) };
        let Some(cursor) = cursor else { return UNKNOWN_CURSOR };
        let found = table.advance(&vm.0, cursor);
        if !table.note_step(&vm.0, cursor, found.map(|(after, ..)| after)) {
            return UNKNOWN_CURSOR;
        }
        found.map_or(0, |(Cursor(next), key, value)| {
            *slots = [key, value];
            next
        })
    };
    SetMetatable(vm, table: Table, metatable: Option<Table>, is_literal: u64) -> Word, METATABLES,
        vm.set_metatable(table, metatable, is_literal != 0).into();
    GetMetatable(vm, tags: Tags, value: u64) -> Value, METATABLES, Pair::or_refused(vm.get_metatable(tags.value(0, value)));
    /// Gives 0 if the userdata has none.
    Class(vm, userdata: Userdata) -> Word, LOOKS, userdata.class(&vm.0).map_or(0, Table::address);
    HasUserType(vm, tags: Tags, value: u64, name: Str) -> Word, LOOKS, vm.0.has_user_type(tags.value(0, value), name).into();
    /// These give an address, or 0 when memory runs out.
    NewArray(vm, is_float: u64) -> Word, Effects::REQUIRED,
        vm.0.new_dynamic_array(if is_float == 0 { NumKind::Int } else { NumKind::Float }).map_or(0, |array| array.address());
    Concat(vm, parts: *const Value, count: usize) -> Word, Effects::REQUIRED, vm.0.concat(list(parts, count)).map_or(0, Str::address);
    StageText(vm, pieces: *const Value, count: usize) -> Word, Effects::REQUIRED, vm.0.stage_text(list(pieces, count)).map_or(0, Value::payload);
    ConcatStrings(vm, first: Str, second: Str) -> Word, Effects::REQUIRED, vm.0.append(first, &second).map_or(0, Str::address);
    Substring(vm, string: Str, start: usize, end: usize) -> Word, Effects::UNIQUE,
        vm.0.string(string.get(start..end).unwrap_or_default()).map_or(0, Str::address);
    PlainString(vm, tags: Tags, value: u64) -> Word, Effects::UNIQUE, vm.0.plain_string(tags.value(0, value)).map_or(0, Str::address);
    MakeText(vm, pieces: *const Value, count: usize) -> Word, Effects::UNIQUE, vm.0.make_text(list(pieces, count)).address();
    TextLength(vm, pieces: *const Value, count: usize) -> Word, Effects::UNIQUE, vm.0.with_text(list(pieces, count), |_, text| text.len() as u64);
    /// The second text starts at `split`.
    SameTexts(vm, pieces: *const Value, count: usize, split: usize) -> Word, Effects::UNIQUE, {
        let (first, second) = list(pieces, count).split_at(split);
        vm.0.with_text(first, |vm, first| vm.with_text(second, |_, second| bytes::same(first, second))).into()
    };
    SameBytes(_vm, a: *const u8, b: *const u8, length: usize) -> Word, Effects::UNIQUE, bytes::same(list(a, length), list(b, length)).into();
    /// Gives the number of results, or 0 if there is an error or they do not fit.
    Search(vm, searcher: usize, subject: Str, pattern: Str, init: i64, results: &mut [Value; SEARCH_RESULTS]) -> Word, TRIES, {
        // SAFETY: see the module's header.
        let searcher = unsafe { std::mem::transmute::<usize, Searcher>(searcher) };
        searcher(&mut vm.0, subject, pattern, init, results).filter(|&count| count <= SEARCH_RESULTS).unwrap_or(0) as u64
    };
    /// Stands for an allocation that nothing reads, since programs wait for a collection by making garbage.
    MakeGarbage(vm) -> Nothing, Effects::REQUIRED, _ = vm.0.new_table();
    RefillPool(vm, pool: Pool) -> Nothing, Effects::REQUIRED, vm.0.refill_pool(pool);
    Capture(vm, slot: *mut Value, variable: &Variable) -> Word, Effects::UNIQUE, vm.capture(slot, variable).map_or(0, |cell| cell.address());
    CloseCells(vm, from: *const Value) -> Nothing, Effects::REQUIRED, vm.close_cells(from);
    MarkToClose(vm, slot: *mut Value, deferred: u64) -> Word, Effects::REQUIRED, {
        // SAFETY: see the module's header.
        unsafe { vm.mark_to_close(slot, deferred != 0) }.into()
    };
    TakeCloser(vm, slot: *mut Value) -> Value, TRIES, Pair::or_refused(vm.take_closer(slot));
    LastIndex(_vm, start: i64, limit: i64, step: i64) -> Word, Effects::PURE, mihir_vm::last_index(start, limit, step).unwrap_or(start) as u64;
    /// Whether indexing gives nil at an index where the table has no value.
    EndsSequence(vm, table: Table, index: i64) -> Word, LOOKS,
        matches!(vm.operate(Operation::Index, table.into(), index.into()), Attempt::Done(value) if value.is_nil()).into();
    LacksPairs(vm, table: Table) -> Word, LOOKS, vm.0.metamethod(table.into(), mihir_vm::Event::Pairs).is_nil().into();
    /// A table's `__call`, or 0 if that is not a Lua function.
    CallHandler(vm, table: Table) -> Word, LOOKS,
        vm.0.metamethod(table.into(), mihir_vm::Event::Call).as_closure().map_or(0, |handler| handler.address());
    /// Moves an open list up a slot, into the slack of the stack at worst.
    ShiftUp(_vm, first: *mut Value, count: usize) -> Nothing, TRIES, {
        // SAFETY: see the module's header.
        unsafe { first.copy_to(first.add(1), count) }
    };
    /// Removes the last element, and gives it. Refuses an empty table whose `__index` may supply one.
    Pop(_vm, table: Table) -> Value, Effects::writes(ARRAY_PART),
        Pair::or_refused(Some(table.pop()).filter(|last| !last.is_nil() || table.metatable().is_none()));
    /// Negative, zero or positive.
    CompareStrings(_vm, a: Str, b: Str) -> Word, Effects::PURE, a.cmp(&b) as i64 as u64;
    RawEqual(_vm, tags: Tags, a: u64, b: u64) -> Word, Effects::PURE, (tags.value(0, a) == tags.value(1, b)).into();
    ParseNumber(_vm, text: Str) -> Value, LOOKS, Value::from(number::parse(&text)).into();
    RandomFloat(vm) -> Float, TRIES, number::Generator::unit_float(vm.0.generator.bits());
    RandomBetween(vm, low: i64, high: i64) -> Word, TRIES, {
        let draw = vm.0.generator.bits();
        vm.0.generator.between(draw, low, high) as u64
    };
    Pow(_vm, a: f64, b: f64) -> Float, Effects::PURE, number::float_pow(a, b);
    FloatMod(_vm, a: f64, b: f64) -> Float, Effects::PURE, number::float_mod(a, b);
    Sin(_vm, x: f64) -> Float, Effects::PURE, x.sin();
    Cos(_vm, x: f64) -> Float, Effects::PURE, x.cos();
    Tan(_vm, x: f64) -> Float, Effects::PURE, x.tan();
    Exp(_vm, x: f64) -> Float, Effects::PURE, x.exp();
    Log(_vm, x: f64) -> Float, Effects::PURE, x.ln();
    LogInBase(_vm, x: f64, base: f64) -> Float, Effects::PURE, number::log_in_base(x, base);
    Asin(_vm, x: f64) -> Float, Effects::PURE, x.asin();
    Acos(_vm, x: f64) -> Float, Effects::PURE, x.acos();
    Atan(_vm, y: f64, x: f64) -> Float, Effects::PURE, y.atan2(x);
    /// `math.pow`, which unlike `^` has no case for squares.
    MathPow(_vm, a: f64, b: f64) -> Float, Effects::PURE, a.powf(b);
}

fn list<'a, T>(first: *const T, count: usize) -> &'a [T] {
    // SAFETY: see the module's header.
    unsafe { std::slice::from_raw_parts(first, count) }
}

impl Helper {
    pub fn result(self) -> Option<Repr> {
        match self.gives() {
            Gives::Nothing => None,
            Gives::Word | Gives::Value => Some(Repr::Word),
            Gives::Float => Some(Repr::Float),
        }
    }
}
