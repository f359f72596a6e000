//! Indexing, metatables and user values. Raw access takes a typed array for the table that it claims to be.

use std::cell::Cell;
use std::ffi::{c_int, c_void};

use mihir_vm::{Operation, Value, View};

use super::access::{NO_TYPE, type_of};
use super::pointers::Text;
use super::state::State;

impl State {
    /// Pushes a value and returns its type.
    #[inline(always)]
    pub(super) fn deliver(self, value: Value) -> c_int {
        self.push(value);
        type_of(value)
    }

    /// The one copy of indexing, for all that the fast paths leave.
    #[inline(never)]
    pub(super) fn index(self, target: Value, key: Value) -> Value {
        self.operate(Operation::Index, [target, key])
    }

    #[inline(never)]
    pub(super) fn assign(self, target: Value, key: Value, value: Value) {
        self.operate(Operation::SetIndex, [target, key, value]);
    }

    #[inline(always)]
    fn raw_get(self, target: Value, key: Value) -> Value {
        target.as_table().map_or_else(|| self.raw_get_other(target, key), |table| table.get(self.vm(), key))
    }

    #[cold]
    fn raw_get_other(self, target: Value, key: Value) -> Value {
        target.as_array().unwrap_or_else(|| self.reject_non_table()).get(key).ok().into()
    }

    #[inline(never)]
    fn raw_set(self, target: Value, key: Value, value: Value) {
        let vm = self.vm();
        self.unwrap(match target.view() {
            View::Table(table) => table.set(vm, key, value),
            View::Array(array) => array.set(vm, key, value).map_err(|error| vm.raise_array_error(error)),
            _ => self.reject_non_table(),
        });
    }

    #[cold]
    fn reject_non_table(self) -> ! {
        self.throw(self.vm().error("table expected"))
    }

    /// What the registry has for the globals, which C code may have replaced.
    pub(super) fn globals(self) -> Value {
        const GLOBALS_KEY: i64 = 2;
        self.vm().registry().get_int(GLOBALS_KEY)
    }
}

pub extern "C" fn lua_createtable(l: State, items: c_int, fields: c_int) {
    l.push_new(l.unwrap(l.vm().new_table_with(items.max(0) as u32, fields.max(0) as usize)));
}

pub extern "C" fn lua_getglobal(l: State, name: Text) -> c_int {
    l.deliver(l.index(l.globals(), l.name(name).into()))
}

pub extern "C" fn lua_gettable(l: State, index: c_int) -> c_int {
    l.deliver(l.index(l.at(index), l.pop()))
}

pub extern "C" fn lua_getfield(l: State, index: c_int, name: Text) -> c_int {
    l.deliver(l.index(l.at(index), l.name(name).into()))
}

pub extern "C" fn lua_geti(l: State, index: c_int, key: i64) -> c_int {
    let target = l.at(index);
    let present = target.as_table().map(|table| table.get_int(key)).filter(|value| !value.is_nil());
    l.deliver(present.unwrap_or_else(|| l.index(target, key.into())))
}

pub extern "C" fn lua_rawget(l: State, index: c_int) -> c_int {
    l.deliver(l.raw_get(l.at(index), l.pop()))
}

pub extern "C" fn lua_rawgeti(l: State, index: c_int, key: i64) -> c_int {
    let target = l.at(index);
    l.deliver(target.as_table().map_or_else(|| l.raw_get_other(target, key.into()), |table| table.get_int(key)))
}

pub extern "C" fn lua_rawgetp(l: State, index: c_int, key: *const c_void) -> c_int {
    l.deliver(l.raw_get(l.at(index), Value::light_userdata(key as usize)))
}

pub extern "C" fn lua_setglobal(l: State, name: Text) {
    l.assign(l.globals(), l.name(name).into(), l.pop());
}

pub extern "C" fn lua_settable(l: State, index: c_int) {
    let (target, value) = (l.at(index), l.pop());
    l.assign(target, l.pop(), value);
}

pub extern "C" fn lua_setfield(l: State, index: c_int, name: Text) {
    l.assign(l.at(index), l.name(name).into(), l.pop());
}

pub extern "C" fn lua_seti(l: State, index: c_int, key: i64) {
    let (target, value) = (l.at(index), l.pop());
    match target.as_table().filter(|table| table.metatable().is_none()) {
        Some(table) => l.unwrap(table.set_int(l.vm(), key, value)),
        None => l.assign(target, key.into(), value),
    }
}

pub extern "C" fn lua_rawset(l: State, index: c_int) {
    let (target, value) = (l.at(index), l.pop());
    l.raw_set(target, l.pop(), value);
}

pub extern "C" fn lua_rawseti(l: State, index: c_int, key: i64) {
    let (target, value) = (l.at(index), l.pop());
    match target.as_table() {
        Some(table) => l.unwrap(table.set_int(l.vm(), key, value)),
        None => l.raw_set(target, key.into(), value),
    }
}

pub extern "C" fn lua_rawsetp(l: State, index: c_int, key: *const c_void) {
    l.raw_set(l.at(index), Value::light_userdata(key as usize), l.pop());
}

pub extern "C" fn lua_next(l: State, index: c_int) -> c_int {
    let (target, key) = (l.at(index), l.pop());
    let entry = match target.view() {
        View::Table(table) => l.unwrap(table.next(l.vm(), key)),
        View::Array(array) => array.next(key),
        _ => l.reject_non_table(),
    };
    let Some((key, value)) = entry else { return 0 };
    l.push(key);
    l.push(value);
    1
}

pub extern "C" fn lua_getmetatable(l: State, index: c_int) -> c_int {
    l.unwrap(l.vm().get_metatable(l.at(index))).inspect(|&metatable| l.push(metatable)).is_some().into()
}

pub extern "C" fn lua_setmetatable(l: State, index: c_int) -> c_int {
    l.vm().set_metatable(l.at(index), l.pop().as_table());
    1
}

fn user_value<'a>(l: State, index: c_int, number: c_int) -> Option<&'a Cell<Value>> {
    l.at(index).as_userdata()?.user_values().get(number.wrapping_sub(1) as usize)
}

pub extern "C" fn lua_getiuservalue(l: State, index: c_int, number: c_int) -> c_int {
    let value = user_value(l, index, number).map(Cell::get);
    l.push(value);
    value.map_or(NO_TYPE, type_of)
}

pub extern "C" fn lua_setiuservalue(l: State, index: c_int, number: c_int) -> c_int {
    let (slot, value) = (user_value(l, index, number), l.pop());
    slot.inspect(|slot| slot.set(value)).is_some().into()
}
