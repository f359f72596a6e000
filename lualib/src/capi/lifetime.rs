//! States that C code makes and closes, their libraries, and control of the collector.

#![expect(non_snake_case, reason = "these are C's names")]

use std::ffi::{c_int, c_uint, c_void};
use std::mem::replace;
use std::ptr::{self, NonNull};

use mihir_vm::{GcMode, NativeFn, Return};

use super::pointers::{Out, Text};
use super::state::{Protection, State};
use super::{CFunction, PREPARE_STATE};
use crate::system::c_string;
use crate::tasks;

pub(super) const VERSION: f64 = 504.0;

pub(super) type Allocator = unsafe extern "C" fn(*mut c_void, *mut c_void, usize, usize) -> *mut c_void;
type WarningHandler = extern "C" fn(*mut c_void, Text, c_int);

pub extern "C" fn luaL_newstate() -> State {
    let owner = Box::leak(Box::<mihir_vm::State>::default());
    // SAFETY: C code is the host from here on, and works between calls.
    let vm = unsafe { &mut *owner.vm_pointer() };
    if let Some(&prepare) = PREPARE_STATE.get() {
        prepare(vm);
        // SAFETY: the module that asks for this state was loaded in the same way.
        unsafe { super::enable(vm, prepare) };
    }
    let l = State::of(vm, vm.main_thread());
    l.shared().owner = Some(NonNull::from(owner));
    l
}

/// Lua's own objects never come from the allocator, which serves only those who ask `lua_getallocf`.
pub extern "C" fn lua_newstate(allocator: Allocator, data: *mut c_void) -> State {
    let l = luaL_newstate();
    lua_setallocf(l, allocator, data);
    l
}

pub extern "C" fn lua_close(l: State) {
    let running = l.running();
    match running.shared().owner {
        // SAFETY: `luaL_newstate` leaked the box, and nothing of the state is running.
        Some(owner) if running.vm().fiber_thread().is_none() => drop(unsafe { Box::from_raw(owner.as_ptr()) }),
        // One of its own functions is about to end the process.
        _ => run(running, |vm| vm.suspend(async |mut task| task.close_state().await.map(|()| Return::NOTHING))),
    }
}

fn run(l: State, task: NativeFn) {
    l.unwrap(l.run_task(0, Protection::None, task));
}

pub extern "C" fn lua_version(_: Option<State>) -> f64 {
    VERSION
}

pub extern "C" fn lua_atpanic(l: State, handler: Option<CFunction>) -> Option<CFunction> {
    replace(&mut l.shared().panic, handler)
}

/// Deprecated, and as in the reference it only reports the fixed limit.
pub extern "C" fn lua_setcstacklimit(_: State, _limit: c_uint) -> c_int {
    200
}

unsafe extern "C" fn reallocate(_: *mut c_void, block: *mut c_void, _old_size: usize, size: usize) -> *mut c_void {
    // SAFETY: the block is null or came from here.
    unsafe {
        if size > 0 {
            return libc::realloc(block, size);
        }
        libc::free(block);
    }
    ptr::null_mut()
}

pub extern "C" fn lua_getallocf(l: State, data: Out<*mut c_void>) -> Allocator {
    let (allocator, own_data) = l.shared().allocator.unwrap_or((reallocate, ptr::null_mut()));
    data.set(own_data);
    allocator
}

pub extern "C" fn lua_setallocf(l: State, allocator: Allocator, data: *mut c_void) {
    l.shared().allocator = Some((allocator, data));
}

pub extern "C" fn lua_setwarnf(l: State, handler: Option<WarningHandler>, data: *mut c_void) {
    l.vm().set_warning_handler(move |piece, more| {
        handler.inspect(|handler| handler(data, c_string(piece).as_c_str().into(), more.into()));
    });
}

pub extern "C" fn lua_warning(l: State, piece: Text, more: c_int) {
    l.vm().warn(piece.bytes(), more != 0);
}

/// C declares it variadic. Its integers arrive in the same registers either way.
pub extern "C" fn lua_gc(l: State, request: c_int, first: c_int, second: c_int) -> c_int {
    const STOP: c_int = 0;
    const RESTART: c_int = 1;
    const COLLECT: c_int = 2;
    const COUNT_KILOBYTES: c_int = 3;
    const COUNT_BYTES: c_int = 4;
    const STEP: c_int = 5;
    const SET_PAUSE: c_int = 6;
    const SET_STEP_MULTIPLIER: c_int = 7;
    const IS_RUNNING: c_int = 9;
    const GENERATIONAL: c_int = 10;
    const INCREMENTAL: c_int = 11;
    let collect = || run(l, tasks::collect_garbage);
    let (vm, mut settings) = (l.vm(), l.vm().gc_settings());
    let result = match request {
        _ if vm.in_finalizer() => return -1,
        STOP | RESTART => {
            settings.running = request == RESTART;
            0
        }
        COLLECT => {
            collect();
            return 0;
        }
        COUNT_KILOBYTES => (vm.heap_bytes() >> 10) as c_int,
        COUNT_BYTES => (vm.heap_bytes() & 1023) as c_int,
        STEP => return vm.gc_step(first.max(0) as usize).then(collect).is_some().into(),
        SET_PAUSE => replace(&mut settings.pause, first as u32) as c_int,
        SET_STEP_MULTIPLIER => replace(&mut settings.step_multiplier, first as u32) as c_int,
        IS_RUNNING => settings.running.into(),
        GENERATIONAL | INCREMENTAL => {
            let mode = if request == INCREMENTAL { GcMode::Incremental } else { GcMode::Generational };
            for (setting, given) in [(&mut settings.pause, first), (&mut settings.step_multiplier, second)] {
                if given != 0 && mode == GcMode::Incremental {
                    *setting = given as u32;
                }
            }
            if replace(&mut settings.mode, mode) == GcMode::Incremental { INCREMENTAL } else { GENERATIONAL }
        }
        _ => return -1,
    };
    vm.set_gc_settings(settings);
    result
}

pub extern "C" fn luaL_openlibs(l: State) {
    l.unwrap(crate::open_all(l.vm()));
}

macro_rules! openers {
    ($($name:ident $library:ident)*) => {$(
        pub extern "C" fn $name(l: State) -> c_int {
            l.push(l.unwrap(crate::$library::open(l.vm())));
            1
        }
    )*};
}

openers! {
    luaopen_base base
    luaopen_coroutine coroutine
    luaopen_debug debug
    luaopen_io io
    luaopen_math math
    luaopen_os os
    luaopen_package package
    luaopen_string string
    luaopen_table table
    luaopen_utf8 utf8
}
