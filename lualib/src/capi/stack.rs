//! Moving values on the stack, and pushing new ones.

use std::ffi::{c_int, c_void};

use mihir_vm::{Value, number};

use super::pointers::Text;
use super::state::{REGISTRY_INDEX, State};

pub extern "C" fn lua_absindex(l: State, index: c_int) -> c_int {
    if index > REGISTRY_INDEX { l.position(index) as c_int } else { index }
}

pub extern "C" fn lua_gettop(l: State) -> c_int {
    l.vm().arg_count() as c_int
}

pub extern "C" fn lua_settop(l: State, index: c_int) {
    let count = l.position(index);
    if count > l.vm().arg_count() || l.data().has_marked.get() {
        return resize(l, count);
    }
    l.vm().truncate_args(count);
}

#[inline(never)]
extern "C" fn resize(l: State, count: usize) {
    if count > mihir_vm::MAX_STACK_SLOTS {
        l.throw(l.vm().error("invalid new top"));
    }
    l.close_from(count + 1);
    l.vm().set_arg_count(count);
}

pub extern "C" fn lua_pushvalue(l: State, index: c_int) {
    l.push(l.at(index));
}

pub extern "C" fn lua_rotate(l: State, index: c_int, distance: c_int) {
    let first = l.position(index) - 1;
    let values = &mut l.vm().args_mut()[first..];
    // One step at a time is what `lua_insert` and `lua_remove` ask for, mostly on two or three values.
    match distance {
        1 => (1..values.len()).rev().for_each(|upper| swap(values, upper)),
        -1 => (1..values.len()).for_each(|upper| swap(values, upper)),
        0.. => values.rotate_right(distance as usize),
        _ => values.rotate_left(distance.unsigned_abs() as usize),
    }
}

#[inline(always)]
fn swap(values: &mut [Value], upper: usize) {
    (values[upper - 1], values[upper]) = (values[upper], values[upper - 1]);
}

pub extern "C" fn lua_copy(l: State, from: c_int, to: c_int) {
    l.set(to, l.at(from));
}

pub extern "C" fn lua_checkstack(l: State, slots: c_int) -> c_int {
    l.vm().try_reserve(slots.max(0) as usize).into()
}

pub extern "C" fn lua_xmove(from: State, to: State, count: c_int) {
    from.transfer(to, count as usize);
}

pub extern "C" fn lua_toclose(l: State, index: c_int) {
    l.data().has_marked.set(true);
    l.unwrap(l.vm().mark_to_close(l.position(index)));
}

pub extern "C" fn lua_closeslot(l: State, index: c_int) {
    l.close_from(l.position(index));
    l.set(index, Value::NIL);
}

pub extern "C" fn lua_pushnil(l: State) {
    l.push(Value::NIL);
}

pub extern "C" fn lua_pushboolean(l: State, truth: c_int) {
    l.push(truth != 0);
}

pub extern "C" fn lua_pushinteger(l: State, int: i64) {
    l.push(int);
}

pub extern "C" fn lua_pushnumber(l: State, float: f64) {
    l.push(float);
}

pub extern "C" fn lua_pushlightuserdata(l: State, pointer: *mut c_void) {
    l.push(Value::light_userdata(pointer as usize));
}

pub extern "C" fn lua_pushthread(l: State) -> c_int {
    l.push(l.thread());
    (l.thread() == l.vm().main_thread()).into()
}

pub extern "C" fn lua_pushlstring(l: State, text: Text, len: usize) -> Text {
    l.push_string(l.vm().string(text.counted(len)))
}

pub extern "C" fn lua_pushstring(l: State, text: Text) -> Text {
    if text.is_null() {
        l.push(Value::NIL);
        return Text::NULL;
    }
    l.push_string(text.intern(l.vm()))
}

pub extern "C" fn lua_stringtonumber(l: State, text: Text) -> usize {
    number::parse(text.bytes()).inspect(|&number| l.push(number)).map_or(0, |_| text.bytes().len() + 1)
}

pub extern "C" fn lua_newuserdatauv(l: State, size: usize, user_values: c_int) -> *mut c_void {
    let userdata = l.unwrap(l.vm().new_userdata(size, user_values as u16));
    l.push_new(userdata);
    userdata.block().as_ptr().cast()
}
