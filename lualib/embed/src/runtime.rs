//! Control passing between Rust and the VM. All of the crate's `unsafe` is here.
//!
//! The VM's values are valid only until the next collection, and only a call collects. So they are touched only inside
//! [`Lua::with_vm`], which runs no code of the embedder's, and wait in between on the stack or in anchors.

use std::any::{Any, TypeId};
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::panic::{self, AssertUnwindSafe};
use std::ptr::{self, NonNull};
use std::rc::Rc;
use std::time::Duration;

use mihir_lualib::stdio::flush_printed_lines;
use mihir_lualib::{Watchdog, debug, tasks};
use mihir_vm::{
    Anchor, ErrorKind, Event, FiberFrames, NativeFn, NativeResult, Operation, Raised, Return, State, Value as RawValue,
    Vm, Wait,
};

use crate::{Error, Lua, Result};

/// Where the state is in its life.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Idle,
    Running,
    /// Its owner has been dropped in the middle of a call.
    Abandoned,
}

pub(crate) struct Runtime {
    /// Owned, until it is closed.
    state: NonNull<State>,
    /// Null unless the embedder's code has control and nothing has borrowed the VM.
    available: Cell<*mut Vm>,
    phase: Cell<Phase>,
    message_handler: Anchor,
    pub globals: Anchor,
    pub time_limit: RefCell<Option<(Watchdog, Duration)>>,
    pub metatables: RefCell<HashMap<TypeId, Anchor>>,
    /// A panic of a callback, on its way past Lua's frames.
    panic: Cell<Option<Box<dyn Any + Send>>>,
    /// The last error to cross in either direction, in both forms, so that it can cross back unchanged.
    crossed: Cell<Option<(Anchor, Error)>>,
}

/// What the message handler saw of the last error.
#[derive(Default)]
struct Report {
    traceback: Vec<u8>,
    description: Option<Vec<u8>>,
}

fn record_error(vm: &mut Vm) -> NativeResult {
    *vm.extension() = Report { traceback: debug::traceback(vm, vm.current_thread(), 1), description: None };
    if vm.metamethod(vm.arg(1), Event::ToString).is_nil() {
        return Ok(Return::values(1));
    }
    vm.push(vm.arg(1));
    vm.suspend(async |mut task| {
        task.stringify().await?;
        let vm = task.vm();
        vm.extension::<Report>().description = vm.pop().as_str().map(|text| text.to_vec());
        Ok(Return::values(1))
    })
}

pub(crate) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// The error that an operation has raised without running Lua.
#[cold]
pub(crate) fn caught(vm: &mut Vm, raised: Raised) -> Error {
    match vm.take_error(raised) {
        (ErrorKind::Memory, _) => Error::Memory,
        (_, error) => Error::runtime(describe(vm, error)),
    }
}

fn describe(vm: &mut Vm, error: RawValue) -> String {
    text(&mihir_lualib::error_message(vm, error))
}

impl Runtime {
    pub fn new(state: State) -> Rc<Self> {
        let state = Box::leak(Box::new(state));
        let (message_handler, globals) = state.enter_unchecked(|vm| {
            let handler = vm.new_function(record_error);
            (vm.anchor(handler), vm.anchor(vm.globals()))
        });
        Rc::new(Self {
            available: Cell::new(state.vm_pointer()),
            state: NonNull::from(state),
            phase: Cell::new(Phase::Idle),
            message_handler,
            globals,
            time_limit: RefCell::default(),
            metatables: RefCell::default(),
            panic: Cell::default(),
            crossed: Cell::default(),
        })
    }

    /// Runs the finalizers and frees the state, at once or when the call in progress ends. Only the owner calls it.
    pub fn close(&self) {
        if self.phase.replace(Phase::Abandoned) != Phase::Idle || self.available.replace(ptr::null_mut()).is_null() {
            return;
        }
        self.start_clock();
        // SAFETY: `new` leaked the box, nothing is using it, and from now on only its finalizers are lent the VM.
        drop(unsafe { Box::from_raw(self.state.as_ptr()) });
        self.time_limit.take();
        flush_printed_lines();
    }

    #[inline(always)]
    fn start_clock(&self) {
        if let Some((watchdog, limit)) = &*self.time_limit.borrow() {
            watchdog.arm(*limit);
        }
    }

    /// A call from outside any callback.
    ///
    /// # Safety
    /// `vm` must have been taken from `available`.
    #[inline(always)]
    unsafe fn call_as_host(
        &self,
        vm: *mut Vm,
        args: usize,
        results: Option<usize>,
        handler: usize,
    ) -> Result<(), Raised> {
        self.phase.set(Phase::Running);
        self.start_clock();
        // SAFETY: the state is open and idle, and nothing has borrowed its VM.
        let (outcome, vm) = unsafe { ((*self.state.as_ptr()).call(args, results, Some(handler)), &mut *vm) };
        if let Some((watchdog, _)) = &*self.time_limit.borrow() {
            watchdog.disarm();
            vm.cancel_interrupts();
        }
        flush_printed_lines();
        outcome.map_err(|kind| {
            let error = vm.pop();
            vm.raise_as(kind, error)
        })
    }

    #[cold]
    fn error_from_lua(&self, vm: &mut Vm, raised: Raised) -> Error {
        let (kind, value) = vm.take_error(raised);
        let Report { traceback, description } = std::mem::take(vm.extension());
        let traceback = text(&traceback);
        let crossed = self.crossed.take().filter(|(last, _)| last.get(vm).is_some_and(|last| last.is_identical(value)));
        match (kind, crossed) {
            (ErrorKind::Memory, _) => Error::Memory,
            (ErrorKind::Termination, _) => Error::Timeout,
            (_, Some((_, cause))) if !matches!(cause, Error::Runtime { .. }) => match cause {
                Error::Callback { .. } => cause,
                _ => Error::Callback { cause: Box::new(cause), traceback },
            },
            _ => {
                let message = description.map_or_else(|| describe(vm, value), |description| text(&description));
                self.crossed.set(Some((vm.anchor(value), Error::runtime(&message))));
                Error::Runtime { message, traceback }
            }
        }
    }

    #[cold]
    fn raise_in_lua(&self, vm: &mut Vm, error: Error) -> Raised {
        let raised = match (&error, self.crossed.take()) {
            (Error::Memory, _) => return vm.out_of_memory(),
            (Error::Timeout, _) if let Err(termination) = vm.check_interrupt() => return termination,
            (Error::Runtime { message, .. }, Some((value, Error::Runtime { message: last, .. })))
                if *message == last =>
            {
                return vm.raise(value.get(vm));
            }
            (Error::Runtime { message, .. }, _) => return vm.error(message),
            (Error::BadArgument { position, cause }, _) => vm.arg_error(*position, cause),
            (Error::Callback { cause, .. }, _) => vm.error(cause),
            _ => vm.error(&error),
        };
        let (kind, message) = vm.take_error(raised);
        self.crossed.set(Some((vm.anchor(message), error)));
        vm.raise_as(kind, message)
    }
}

impl Lua {
    /// Borrows the VM. `work` may not let a raw value out.
    #[inline(always)]
    pub(crate) fn with_vm<R>(&self, work: impl FnOnce(&mut Vm) -> R) -> Result<R> {
        let vm = self.runtime.available.replace(ptr::null_mut());
        // SAFETY: whoever takes the pointer has the VM until it is put back.
        let Some(borrowed) = (unsafe { vm.as_mut() }) else { return Err(Error::Unavailable) };
        let result = work(borrowed);
        self.runtime.available.set(vm);
        Ok(result)
    }

    /// As [`Lua::with_vm`], for work that may raise an error.
    #[inline(always)]
    pub(crate) fn attempt<R>(&self, work: impl FnOnce(&mut Vm) -> Result<R, Raised>) -> Result<R> {
        self.with_vm(|vm| work(vm).map_err(|raised| caught(vm, raised)))?
    }

    /// Starts to use the stack.
    #[inline(always)]
    pub(crate) fn scratch(&self) -> Result<Scratch<'_>> {
        self.with_vm(|vm| {
            vm.push(self.runtime.message_handler.get(vm));
            Scratch { lua: self, handler: vm.arg_count() }
        })
    }

    /// Collects if that is due, as whatever allocates without running Lua must.
    #[inline(always)]
    pub(crate) fn poll(&self) -> Result<()> {
        if self.with_vm(|vm| vm.is_collection_due())? {
            self.run_task(tasks::poll)?;
        }
        Ok(())
    }

    #[inline(never)]
    pub(crate) fn run_task(&self, task: NativeFn) -> Result<()> {
        let scratch = self.scratch()?;
        scratch.push_task(task)?;
        scratch.call(Some(0))
    }
}

/// The top of the frame, from a message handler up. Dropping it drops those values.
pub(crate) struct Scratch<'a> {
    lua: &'a Lua,
    handler: usize,
}

impl Scratch<'_> {
    /// The position of the first value pushed, and after a call of its first result.
    #[inline(always)]
    pub fn first(&self) -> usize {
        self.handler + 1
    }

    pub fn push_task(&self, task: NativeFn) -> Result<()> {
        self.lua.with_vm(|vm| {
            let function = vm.new_hidden_function(task);
            vm.push(function);
        })
    }

    /// Calls the first value with the rest.
    pub fn call(&self, results: Option<usize>) -> Result<()> {
        let runtime = &*self.lua.runtime;
        let args = self.lua.with_vm(|vm| vm.arg_count() - self.first())?;
        let vm = runtime.available.replace(ptr::null_mut());
        let is_outermost = runtime.phase.get() == Phase::Idle;
        // SAFETY: the VM was available. During a call that is so only on a callback's fiber, whose frames hold no raw
        // values, and which a call by the host always returns to.
        let outcome = unsafe {
            let outcome = match is_outermost {
                true => runtime.call_as_host(vm, args, results, self.handler),
                false => Vm::call_from_fiber(vm, args, Wait::by_host(results, Some(self.handler))),
            };
            outcome.map_err(|raised| runtime.error_from_lua(&mut *vm, raised))
        };
        runtime.available.set(vm);
        if is_outermost && runtime.phase.replace(Phase::Idle) == Phase::Abandoned {
            runtime.close();
        }
        outcome.map_err(|error| runtime.panic.take().map_or(error, |payload| panic::resume_unwind(payload)))
    }

    /// Replaces the values with the result of an operation on them, metamethods included.
    #[inline(always)]
    pub fn operate(&self, operation: Operation) -> Result<()> {
        if self.lua.attempt(|vm| vm.begin_operation(operation))? { Ok(()) } else { self.call(Some(1)) }
    }
}

impl Drop for Scratch<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: as for `with_vm`; nothing else runs meanwhile.
        if let Some(vm) = unsafe { self.lua.runtime.available.get().as_mut() } {
            vm.truncate_args(self.handler - 1);
        }
    }
}

/// A Rust function as the VM holds it. `body` gets the number of arguments, and pushes the results.
pub(crate) struct Callback<F> {
    pub lua: Lua,
    pub body: F,
}

impl<F: Fn(&Lua, usize) -> Result<()> + 'static> Callback<F> {
    /// The native function, whose upvalue is a userdata that holds the callback.
    pub fn enter(vm: &mut Vm) -> NativeResult {
        let callback = vm.upvalue(0).get().as_userdata().and_then(|holder| holder.downcast::<Rc<Self>>());
        let callback =
            callback.ok_or_else(|| vm.error("the debug library replaced a Rust function's closure"))?.clone();
        let (args, pointer) = (vm.arg_count(), ptr::from_mut(vm));
        flush_printed_lines();
        vm.run_on_fiber(FiberFrames::Pinned, move || {
            let Self { lua, body } = &*callback;
            lua.runtime.available.set(pointer);
            let outcome = panic::catch_unwind(AssertUnwindSafe(|| body(lua, args)));
            lua.runtime.available.set(ptr::null_mut());
            // SAFETY: the VM waits for this fiber, and is no longer lent out.
            let vm = unsafe { &mut *pointer };
            match outcome {
                Ok(Ok(())) => Ok(Return::values(vm.arg_count() - args)),
                Ok(Err(error)) => Err(lua.runtime.raise_in_lua(vm, error)),
                Err(payload) => {
                    lua.runtime.panic.set(Some(payload));
                    Err(vm.raise_as(ErrorKind::Termination, RawValue::NIL))
                }
            }
        })
    }
}
