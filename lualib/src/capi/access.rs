//! Reading values on the stack, and Lua's operators.

use std::ffi::{CStr, c_int, c_void};
use std::ptr;

use mihir_vm::bytecode::{ArithOp, CompareOp};
use mihir_vm::number::Number;
use mihir_vm::{Operation, Tag, Value, View};

use super::pointers::{Out, Text};
use super::state::State;
use crate::support::is_text;

pub(super) const NO_TYPE: c_int = -1;

#[inline(always)]
pub(super) fn type_of(value: Value) -> c_int {
    match value.tag() {
        Tag::Nil => 0,
        Tag::False | Tag::True => 1,
        Tag::LightUserdata => 2,
        Tag::Int | Tag::Float => 3,
        Tag::Str => 4,
        Tag::Table | Tag::IntArray | Tag::FloatArray => 5,
        Tag::Closure | Tag::Native => 6,
        Tag::Userdata => 7,
        Tag::Thread => 8,
    }
}

pub extern "C" fn lua_type(l: State, index: c_int) -> c_int {
    l.get(index).map_or(NO_TYPE, type_of)
}

pub extern "C" fn lua_typename(_: Option<State>, code: c_int) -> Text {
    const NAMES: [&CStr; 9] =
        [c"nil", c"boolean", c"userdata", c"number", c"string", c"table", c"function", c"userdata", c"thread"];
    NAMES.get(code as usize).copied().unwrap_or(c"no value").into()
}

pub extern "C" fn lua_isnumber(l: State, index: c_int) -> c_int {
    l.at(index).to_number().is_some().into()
}

pub extern "C" fn lua_isstring(l: State, index: c_int) -> c_int {
    is_text(l.at(index)).into()
}

pub extern "C" fn lua_iscfunction(l: State, index: c_int) -> c_int {
    (l.at(index).tag() == Tag::Native).into()
}

pub extern "C" fn lua_isinteger(l: State, index: c_int) -> c_int {
    (l.at(index).tag() == Tag::Int).into()
}

pub extern "C" fn lua_isuserdata(l: State, index: c_int) -> c_int {
    matches!(l.at(index).tag(), Tag::Userdata | Tag::LightUserdata).into()
}

pub extern "C" fn lua_tonumberx(l: State, index: c_int, converted: Out<c_int>) -> f64 {
    let float = l.at(index).to_number().map(Number::to_float);
    converted.set(float.is_some().into());
    float.unwrap_or(0.0)
}

pub extern "C" fn lua_tointegerx(l: State, index: c_int, converted: Out<c_int>) -> i64 {
    let int = l.at(index).to_number().and_then(Number::to_int);
    converted.set(int.is_some().into());
    int.unwrap_or(0)
}

pub extern "C" fn lua_toboolean(l: State, index: c_int) -> c_int {
    l.at(index).is_truthy().into()
}

#[inline]
pub extern "C" fn lua_tolstring(l: State, index: c_int, len: Out<usize>) -> Text {
    let Some(string) = l.at(index).as_str() else { return convert_to_string(l, index, len) };
    len.set(string.len());
    l.text(string)
}

#[inline(never)]
extern "C" fn convert_to_string(l: State, index: c_int, len: Out<usize>) -> Text {
    let Some(number) = l.at(index).as_number() else {
        len.set(0);
        return Text::NULL;
    };
    l.set(index, l.unwrap(l.vm().number_to_string(number)).into());
    l.collect_if_due();
    lua_tolstring(l, index, len)
}

pub extern "C" fn lua_rawlen(l: State, index: c_int) -> u64 {
    match l.at(index).view() {
        View::Str(string) => string.len() as u64,
        View::Table(table) => table.length() as u64,
        View::Array(array) => array.length() as u64,
        View::Userdata(userdata) => userdata.block().len() as u64,
        _ => 0,
    }
}

pub extern "C" fn lua_touserdata(l: State, index: c_int) -> *mut c_void {
    match l.at(index).view() {
        View::Userdata(userdata) => userdata.block().as_ptr().cast(),
        View::LightUserdata(address) => address as *mut c_void,
        _ => ptr::null_mut(),
    }
}

pub extern "C" fn lua_tothread(l: State, index: c_int) -> Option<State> {
    l.at(index).as_thread().map(|thread| State::of(l.vm(), thread))
}

pub extern "C" fn lua_topointer(l: State, index: c_int) -> *const c_void {
    match l.at(index).view() {
        View::Userdata(_) => lua_touserdata(l, index),
        View::Thread(thread) => State::of(l.vm(), thread).address(),
        _ => l.at(index).address().unwrap_or(0) as *const c_void,
    }
}

pub extern "C" fn lua_rawequal(l: State, first: c_int, second: c_int) -> c_int {
    l.get(first).zip(l.get(second)).is_some_and(|(first, second)| first == second).into()
}

pub extern "C" fn lua_compare(l: State, first: c_int, second: c_int, operator: c_int) -> c_int {
    let operation = Operation::Compare([CompareOp::Eq, CompareOp::Lt, CompareOp::Le][operator as usize]);
    l.get(first).zip(l.get(second)).is_some_and(|(a, b)| l.operate(operation, [a, b]).is_truthy()).into()
}

pub extern "C" fn lua_arith(l: State, operator: c_int) {
    use ArithOp::*;
    const BINARY: [ArithOp; 12] = [Add, Sub, Mul, Mod, Pow, Div, FloorDiv, BitAnd, BitOr, BitXor, Shl, Shr];
    let last = l.pop();
    l.push(match BINARY.get(operator as usize) {
        Some(&op) => l.operate(Operation::Arith(op), [l.pop(), last]),
        None => l.operate([Operation::Neg, Operation::BitNot][operator as usize - BINARY.len()], [last]),
    });
}

pub extern "C" fn lua_concat(l: State, count: c_int) {
    let below = l.vm().arg_count() - count as usize;
    let parts = &l.vm().args()[below..];
    if count != 1 && parts.iter().all(|&part| is_text(part)) {
        let joined = l.unwrap(l.vm().concat(parts));
        l.vm().truncate_args(below);
        return l.push_new(joined);
    }
    for _ in 1..count {
        let last = l.pop();
        l.push(l.operate(Operation::Concat, [l.pop(), last]));
    }
}

pub extern "C" fn lua_len(l: State, index: c_int) {
    l.push(l.operate(Operation::Len, [l.at(index)]));
}
