//! Calls in both directions, continuations and coroutines.
//!
//! As in the reference, a C function that has yielded, or has called something that did, does not go on where it was:
//! its frames are dropped and its continuation runs.

use std::ffi::c_int;
use std::{mem, ptr};

use mihir_vm::{FiberFrames, Native, NativeFn, NativeResult, Raised, Return, Status, Value, Vm};

use super::pointers::Out;
use super::state::{OK, Protection, Shared, State, YIELD, status_of};
use crate::tasks;

pub type CFunction = extern "C" fn(State) -> c_int;
type Continuation = extern "C" fn(State, c_int, isize) -> c_int;

/// The value of a C function without upvalues.
pub(crate) fn c_function(vm: &mut Vm, function: CFunction) -> Value {
    let address = function as usize;
    if let Some(known) = vm.extension::<Shared>().functions.get(&address).map(|known| known.address()) {
        // SAFETY: the anchor keeps the function alive.
        return unsafe { Native::from_address(known as u64) }.into();
    }
    let native = vm.new_closure_with_token(call_c_function, address, &[]);
    let anchor = vm.anchor(native);
    vm.extension::<Shared>().functions.insert(address, anchor);
    native.into()
}

fn function_of(native: Native) -> CFunction {
    // SAFETY: callers pass a function that runs `call_c_function`, whose token is a C function.
    unsafe { mem::transmute::<usize, CFunction>(native.token()) }
}

#[inline(never)]
fn call_c_function(vm: &mut Vm) -> NativeResult {
    let function = function_of(vm.callee());
    run_c_code(vm, move |l| function(l))
}

/// Continues the running native function as C code that returns its number of results.
#[inline(always)]
pub(super) fn run_c_code(vm: &mut Vm, code: impl FnOnce(State) -> c_int + 'static) -> NativeResult {
    let l = State::of(vm, vm.current_thread());
    vm.run_on_fiber(FiberFrames::Disposable, move || {
        let results = code(l) as usize;
        l.close_from(1);
        let vm = l.vm();
        if results > vm.arg_count() {
            return Err(vm.error("C function returned more values than it has"));
        }
        Ok(Return::values(results))
    })
}

fn continue_with(l: State, continuation: Continuation, status: c_int, context: isize) -> ! {
    l.leave(|vm| vm.suspend(async move |mut task| run_c_code(task.vm(), move |l| continuation(l, status, context))))
}

pub extern "C" fn lua_pushcclosure(l: State, function: CFunction, upvalues: c_int) {
    let vm = l.vm();
    if upvalues == 0 {
        return l.push(c_function(vm, function));
    }
    let below = vm.arg_count() - upvalues as usize;
    let closure = vm.new_closure_with_token(call_c_function, function as usize, &l.vm().args()[below..]);
    vm.set_arg_count(below);
    l.push_new(closure);
}

/// The library's own functions are not C's, and give null.
pub extern "C" fn lua_tocfunction(l: State, index: c_int) -> Option<CFunction> {
    let is_c = |native: &Native| ptr::fn_addr_eq(native.function(), call_c_function as NativeFn);
    l.at(index).as_native().filter(is_c).map(function_of)
}

#[inline(always)]
fn call_continuing(
    l: State,
    (args, results): (c_int, c_int),
    protection: Protection,
    context: isize,
    continuation: Option<Continuation>,
) -> c_int {
    let continuation = continuation.filter(|_| l.vm().fiber_thread() == Some(l.thread()) && lua_isyieldable(l) != 0);
    let yields = l.thread().yield_count();
    let status = match l.try_call(args as usize, results.try_into().ok(), protection, continuation.is_some()) {
        Ok(()) if continuation.is_none() || l.thread().yield_count() == yields => return OK,
        Ok(()) => YIELD,
        Err(raised) if matches!(protection, Protection::None) => l.throw(raised),
        Err(raised) => l.push_error(raised),
    };
    continuation.map_or(status, |continuation| continue_with(l, continuation, status, context))
}

pub extern "C" fn lua_callk(l: State, args: c_int, results: c_int, context: isize, continuation: Option<Continuation>) {
    call_continuing(l, (args, results), Protection::None, context, continuation);
}

pub extern "C" fn lua_pcallk(
    l: State,
    args: c_int,
    results: c_int,
    handler: c_int,
    context: isize,
    continuation: Option<Continuation>,
) -> c_int {
    let handler = (handler != 0).then(|| l.position(handler));
    call_continuing(l, (args, results), Protection::Handler(handler), context, continuation)
}

pub extern "C" fn lua_error(l: State) -> c_int {
    let error = l.pop();
    let is_out_of_memory = error.as_str().is_some_and(|message| *message == *b"not enough memory");
    l.throw(if is_out_of_memory { l.vm().out_of_memory() } else { l.vm().raise(error) })
}

pub extern "C" fn lua_yieldk(l: State, count: c_int, context: isize, continuation: Option<Continuation>) -> c_int {
    if l.vm().fiber_thread() != Some(l.thread()) {
        l.throw(l.vm().raise_message("attempt to yield from outside a coroutine"));
    }
    if continuation.is_none() && !l.data().has_marked.get() {
        l.leave(|vm| vm.yield_values(count as usize));
    }
    l.leave(|vm| {
        vm.suspend(async move |mut task| {
            let below = task.vm().arg_count() - count as usize;
            task.yield_values(count as usize).await?;
            run_c_code(task.vm(), move |l| match continuation {
                Some(continuation) => continuation(l, YIELD, context),
                None => (l.vm().arg_count() - below) as c_int,
            })
        })
    })
}

pub extern "C" fn lua_isyieldable(l: State) -> c_int {
    l.vm().is_yieldable(l.thread()).into()
}

pub extern "C" fn lua_status(l: State) -> c_int {
    match l.thread().status() {
        Status::Idle | Status::Active => OK,
        Status::Yielded => YIELD,
        Status::Failed(kind) => status_of(kind),
    }
}

pub extern "C" fn lua_newthread(l: State) -> State {
    let thread = l.unwrap(l.vm().new_thread());
    let hook = l.vm().hook(l.thread());
    l.vm().set_hook(thread, hook);
    l.push_new(thread);
    State::of(l.vm(), thread)
}

/// Runs a task on the running thread, with `l` and then its last `args` values. The results go to `l`.
fn control(l: State, args: usize, task: NativeFn) -> Result<usize, Raised> {
    let running = l.running();
    l.transfer(running, args);
    let below = running.vm().arg_count() - args;
    running.vm().insert_arg(below + 1, l.thread());
    running.run_task(args + 1, Protection::Handler(None), task)?;
    let results = running.vm().arg_count() - below;
    running.transfer(l, results);
    Ok(results)
}

pub extern "C" fn lua_resume(l: State, _from: Option<State>, args: c_int, results: Out<c_int>) -> c_int {
    let outcome = control(l, args as usize, tasks::resume);
    let (status, count) = outcome.map_or_else(|raised| (l.push_error(raised), 1), |count| (lua_status(l), count));
    results.set(count as c_int);
    status
}

pub extern "C" fn lua_closethread(l: State, _from: Option<State>) -> c_int {
    if l.thread().status() == Status::Active {
        super::stack::lua_settop(l, 0);
        return OK;
    }
    let close: NativeFn = |vm| vm.suspend(async |mut task| task.close_thread(1).await.map(|()| Return::NOTHING));
    control(l, 0, close).map_or_else(|raised| l.push_error(raised), |_| OK)
}

pub extern "C" fn lua_resetthread(l: State) -> c_int {
    lua_closethread(l, None)
}
