//! The auxiliary library: argument checks, named metatables, references and the making of modules.

#![expect(non_snake_case, reason = "these are C's names")]

use std::ffi::{c_int, c_void};
use std::{io, ptr};

use mihir_vm::number::{ArithError, Number};
use mihir_vm::{Event, NativeResult, Operation, Value, Vm};

use super::CFunction;
use super::access::{lua_tolstring, lua_type, lua_typename, type_of};
use super::call::lua_pushcclosure;
use super::lifetime::VERSION;
use super::pointers::{List, Out, Text};
use super::stack::{lua_absindex, lua_checkstack};
use super::state::{REGISTRY_INDEX, State};
use super::table::{lua_getfield, lua_rawgeti, lua_rawseti, lua_setfield, lua_setglobal};
use crate::support::is_text;
use crate::system::{ret_exit_status, ret_outcome};

/// `luaL_Reg`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Registration {
    name: Text,
    function: Option<CFunction>,
}

pub extern "C" fn luaL_checkversion_(l: State, version: f64, number_sizes: usize) {
    if number_sizes != size_of::<i64>() * 16 + size_of::<f64>() {
        l.throw(l.vm().error("core and library have incompatible numeric types"));
    }
    if version != VERSION {
        let message = "version mismatch: app. needs Lua";
        l.throw(l.vm().error(format_args!("{message} {version:.1}, library provides {VERSION:.1}")));
    }
}

#[cold]
fn reject(l: State, index: c_int, complaint: impl FnOnce() -> Vec<u8>) -> ! {
    let raised = l.vm().arg_error_numbered(index.into(), &complaint());
    l.throw(raised)
}

#[cold]
fn reject_type(l: State, index: c_int, expected: &[u8]) -> ! {
    reject(l, index, || l.vm().describe_mismatch(l.get(index), expected))
}

pub extern "C" fn luaL_argerror(l: State, index: c_int, message: Text) -> c_int {
    reject(l, index, || message.or(b"(null)").to_vec())
}

pub extern "C" fn luaL_typeerror(l: State, index: c_int, expected: Text) -> c_int {
    reject_type(l, index, expected.bytes())
}

pub extern "C" fn luaL_checkany(l: State, index: c_int) {
    if l.get(index).is_none() {
        luaL_argerror(l, index, c"value expected".into());
    }
}

pub extern "C" fn luaL_checktype(l: State, index: c_int, code: c_int) {
    if lua_type(l, index) != code {
        luaL_typeerror(l, index, lua_typename(None, code));
    }
}

pub extern "C" fn luaL_checknumber(l: State, index: c_int) -> f64 {
    l.at(index).to_number().unwrap_or_else(|| reject_type(l, index, b"number")).to_float()
}

pub extern "C" fn luaL_optnumber(l: State, index: c_int, default: f64) -> f64 {
    if l.at(index).is_nil() { default } else { luaL_checknumber(l, index) }
}

pub extern "C" fn luaL_checkinteger(l: State, index: c_int) -> i64 {
    let number = l.at(index).to_number().unwrap_or_else(|| reject_type(l, index, b"number"));
    number.to_int().unwrap_or_else(|| reject(l, index, || ArithError::NoInteger.to_string().into()))
}

pub extern "C" fn luaL_optinteger(l: State, index: c_int, default: i64) -> i64 {
    if l.at(index).is_nil() { default } else { luaL_checkinteger(l, index) }
}

pub extern "C" fn luaL_checklstring(l: State, index: c_int, len: Out<usize>) -> Text {
    if !is_text(l.at(index)) {
        reject_type(l, index, b"string");
    }
    lua_tolstring(l, index, len)
}

pub extern "C" fn luaL_optlstring(l: State, index: c_int, default: Text, len: Out<usize>) -> Text {
    if !l.at(index).is_nil() {
        return luaL_checklstring(l, index, len);
    }
    len.set(default.bytes().len());
    default
}

pub extern "C" fn luaL_checkoption(l: State, index: c_int, default: Text, options: List<Text>) -> c_int {
    let word = default.get().filter(|_| l.at(index).is_nil());
    let word = word.unwrap_or_else(|| luaL_checklstring(l, index, Out::UNWANTED).bytes());
    let found = options.until(|option| option.is_null()).position(|option| option.bytes() == word);
    found.unwrap_or_else(|| reject(l, index, || [b"invalid option '", word, b"'"].concat())) as c_int
}

pub extern "C" fn luaL_checkstack(l: State, slots: c_int, what: Text) {
    if lua_checkstack(l, slots) == 0 {
        let raised = match what.get() {
            Some(what) => l.vm().error_at(1, &[b"stack overflow (", what, b")"].concat()),
            None => l.vm().error("stack overflow"),
        };
        l.throw(raised);
    }
}

#[inline(always)]
fn registered(l: State, name: Text) -> Value {
    let name = l.name(name);
    l.vm().registry().get_str(l.vm(), name)
}

pub extern "C" fn luaL_newmetatable(l: State, name: Text) -> c_int {
    if l.deliver(registered(l, name)) != type_of(Value::NIL) {
        return 0;
    }
    let (metatable, name) = (l.vm().new_table(), l.name(name));
    l.set(-1, metatable.into());
    l.unwrap(metatable.set_field(l.vm(), "__name", name));
    l.unwrap(l.vm().registry().set(l.vm(), name.into(), metatable.into()));
    1
}

pub extern "C" fn luaL_setmetatable(l: State, name: Text) {
    l.vm().set_metatable(l.at(-1), registered(l, name).as_table());
}

#[inline]
pub extern "C" fn luaL_testudata(l: State, index: c_int, name: Text) -> *mut c_void {
    match l.at(index).as_userdata() {
        Some(userdata) if userdata.metatable().is_some_and(|actual| registered(l, name).as_table() == Some(actual)) => {
            userdata.block().as_ptr().cast()
        }
        _ => ptr::null_mut(),
    }
}

pub extern "C" fn luaL_checkudata(l: State, index: c_int, name: Text) -> *mut c_void {
    let block = luaL_testudata(l, index, name);
    if block.is_null() { reject_type(l, index, name.bytes()) } else { block }
}

pub extern "C" fn luaL_getmetafield(l: State, index: c_int, name: Text) -> c_int {
    let (metatable, name) = (l.unwrap(l.vm().get_metatable(l.at(index))), l.name(name));
    let field = metatable.map(|metatable| metatable.get_str(l.vm(), name)).filter(|field| !field.is_nil());
    field.map_or(type_of(Value::NIL), |field| l.deliver(field))
}

pub extern "C" fn luaL_callmeta(l: State, index: c_int, name: Text) -> c_int {
    let subject = l.at(index);
    if luaL_getmetafield(l, index, name) == type_of(Value::NIL) {
        return 0;
    }
    l.push(subject);
    l.call(1, 1);
    1
}

pub extern "C" fn luaL_tolstring(l: State, index: c_int, len: Out<usize>) -> Text {
    let value = l.at(index);
    if l.vm().metamethod(value, Event::ToString).is_nil() {
        l.push_string(l.vm().plain_string(value));
    } else if luaL_callmeta(l, index, c"__tostring".into()) != 0 && !is_text(l.at(-1)) {
        l.throw(l.vm().error("'__tostring' must return a string"));
    }
    lua_tolstring(l, -1, len)
}

pub extern "C" fn luaL_len(l: State, index: c_int) -> i64 {
    let length = l.operate(Operation::Len, [l.at(index)]).to_number().and_then(Number::to_int);
    length.unwrap_or_else(|| l.throw(l.vm().error("object length is not an integer")))
}

pub extern "C" fn luaL_where(l: State, level: c_int) {
    let position = l.vm().string(&l.vm().position(level as usize));
    l.push_string(position);
}

pub extern "C" fn luaL_traceback(l: State, subject: State, message: Text, level: c_int) {
    let traceback = {
        let message = message.get().map_or_else(Vec::new, |message| [message, b"\n"].concat());
        let frames = crate::debug::traceback(l.vm(), subject.thread(), level as usize);
        l.vm().string(&[message, frames].concat())
    };
    l.push_string(traceback);
}

/// Counts the results that a helper of the library pushes.
fn count_results(l: State, push: impl FnOnce(&mut Vm) -> NativeResult) -> c_int {
    let below = l.vm().arg_count();
    l.unwrap(push(l.vm()));
    (l.vm().arg_count() - below) as c_int
}

pub extern "C" fn luaL_fileresult(l: State, succeeded: c_int, path: Text) -> c_int {
    let outcome = if succeeded != 0 { Ok(()) } else { Err(io::Error::last_os_error()) };
    count_results(l, |vm| ret_outcome(vm, outcome, path.get()))
}

pub extern "C" fn luaL_execresult(l: State, status: c_int) -> c_int {
    let status = crate::io::exit_status(status);
    count_results(l, |vm| ret_exit_status(vm, status))
}

/// The key of the first free reference, whose own entry is the next one.
const FREE_REFERENCES: i64 = 3;
const NIL_REFERENCE: c_int = -1;

fn pop_integer(l: State) -> i64 {
    l.pop().as_int().unwrap_or(0)
}

pub extern "C" fn luaL_ref(l: State, index: c_int) -> c_int {
    if l.at(-1).is_nil() {
        l.pop();
        return NIL_REFERENCE;
    }
    let table = lua_absindex(l, index);
    lua_rawgeti(l, table, FREE_REFERENCES);
    let free = pop_integer(l);
    match free {
        0 => l.push(0),
        _ => _ = lua_rawgeti(l, table, free),
    }
    lua_rawseti(l, table, FREE_REFERENCES);
    let reference = if free == 0 { super::access::lua_rawlen(l, table) as i64 + 1 } else { free };
    lua_rawseti(l, table, reference);
    reference as c_int
}

pub extern "C" fn luaL_unref(l: State, index: c_int, reference: c_int) {
    if reference >= 0 {
        let table = lua_absindex(l, index);
        lua_rawgeti(l, table, FREE_REFERENCES);
        lua_rawseti(l, table, reference.into());
        l.push(i64::from(reference));
        lua_rawseti(l, table, FREE_REFERENCES);
    }
}

pub extern "C" fn luaL_setfuncs(l: State, functions: List<Registration>, upvalues: c_int) {
    for Registration { name, function } in functions.until(|registration| registration.name.is_null()) {
        match function {
            Some(function) => {
                (0..upvalues).for_each(|_| l.push(l.at(-upvalues)));
                lua_pushcclosure(l, function, upvalues);
            }
            None => l.push(false),
        }
        lua_setfield(l, -upvalues - 2, name);
    }
    l.vm().truncate_args(l.position(-upvalues - 1));
}

pub extern "C" fn luaL_getsubtable(l: State, index: c_int, name: Text) -> c_int {
    let parent = lua_absindex(l, index);
    lua_getfield(l, parent, name);
    if l.at(-1).as_table().is_some() {
        return 1;
    }
    l.set(-1, l.vm().new_table().into());
    l.push(l.at(-1));
    lua_setfield(l, parent, name);
    0
}

pub extern "C" fn luaL_requiref(l: State, name: Text, open: CFunction, as_global: c_int) {
    luaL_getsubtable(l, REGISTRY_INDEX, c"_LOADED".into());
    lua_getfield(l, -1, name);
    if !l.at(-1).is_truthy() {
        l.set(-1, super::c_function(l.vm(), open));
        l.push(l.name(name));
        l.call(1, 1);
        l.push(l.at(-1));
        lua_setfield(l, -3, name);
    }
    let module = l.pop();
    l.set(-1, module);
    if as_global != 0 {
        l.push(module);
        lua_setglobal(l, name);
    }
}
