//! `lua_State`, and the ways to leave a C function's own code: calls, collections and errors.

use std::any::Any;
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::mem::offset_of;
use std::ptr::{self, NonNull};

use hashbrown::HashMap;
use mihir_vm::{Anchor, ErrorKind, NativeFn, NativeResult, Operation, Raised, Str, Thread, Value, Vm, Wait};

use super::CFunction;
use super::debug::Names;
use super::lifetime::Allocator;
use super::pointers::Text;
use crate::stdio::write_stderr;
use crate::tasks;

pub(super) const OK: c_int = 0;
pub(super) const YIELD: c_int = 1;
pub(super) const SYNTAX_ERROR: c_int = 3;
pub(super) const FILE_ERROR: c_int = 6;
pub(super) const REGISTRY_INDEX: c_int = -1_001_000;

pub(super) fn status_of(kind: ErrorKind) -> c_int {
    match kind {
        ErrorKind::Runtime | ErrorKind::Termination => 2,
        ErrorKind::Memory => 4,
        ErrorKind::Handler => 5,
    }
}

/// What the threads of a state have in common.
#[derive(Default)]
pub(super) struct Shared {
    pub loads_libraries: bool,
    /// Set if C code made the state, and so is its host.
    pub owner: Option<NonNull<mihir_vm::State>>,
    pub panic: Option<CFunction>,
    pub allocator: Option<(Allocator, *mut c_void)>,
    /// Functions without upvalues by address, since pushing one twice gives equal values.
    pub functions: HashMap<usize, Anchor>,
    pub names: Names,
}

// SAFETY: it moves only with its VM, and the values that it holds are anchored.
unsafe impl Send for Shared {}

/// The thread's companion. `lua_getextraspace` is a macro that looks just below the `lua_State`.
#[repr(C)]
struct Companion {
    extra_space: Cell<usize>,
    state: StateData,
}

#[repr(C)]
pub(super) struct StateData {
    vm: *mut Vm,
    thread: Thread,
    /// Whether `lua_toclose` was ever used here. Until then, dropping values needs no check.
    pub has_marked: Cell<bool>,
    /// Bytes in use while C code that may raise an error runs.
    pub held: std::cell::RefCell<Vec<Vec<u8>>>,
}

const _: () = assert!(offset_of!(Companion, state) == size_of::<usize>());

/// `lua_State *`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct State(NonNull<StateData>);

/// Whether a call's errors come back, and if so through which message handler.
#[derive(Clone, Copy)]
pub(super) enum Protection {
    None,
    Handler(Option<usize>),
}

impl State {
    #[inline(always)]
    pub(super) fn of(vm: &mut Vm, thread: Thread) -> Self {
        let companion = thread.companion().get().unwrap_or_else(|| Self::attach(vm, thread));
        // Nothing but `attach` gives a thread a companion.
        let companion = NonNull::from(&**companion).cast::<Companion>();
        // SAFETY: the field is within the companion.
        Self(unsafe { companion.byte_add(offset_of!(Companion, state)) }.cast())
    }

    #[cold]
    fn attach<'a>(vm: &mut Vm, thread: Thread) -> &'a Box<dyn Any> {
        let main = vm.main_thread().companion().get().and_then(|main| main.downcast_ref::<Companion>());
        let extra_space = main.map_or_else(Cell::default, |main| main.extra_space.clone());
        let state = StateData { vm: ptr::from_mut(vm), thread, has_marked: Cell::default(), held: Default::default() };
        thread.companion().get_or_init(|| Box::new(Companion { extra_space, state }))
    }

    #[inline(always)]
    pub(super) fn data<'a>(self) -> &'a StateData {
        // SAFETY: C code uses a `lua_State` only while its thread is alive.
        unsafe { self.0.as_ref() }
    }

    pub(super) fn address(self) -> *const c_void {
        self.0.as_ptr().cast()
    }

    #[inline(always)]
    pub(super) fn thread(self) -> Thread {
        self.data().thread
    }

    /// The VM, with this thread's top frame as the current one. Ask again after using another thread, or calling.
    #[inline(always)]
    pub(super) fn vm<'a>(self) -> &'a mut Vm {
        #[cold]
        #[inline(never)]
        extern "C" fn visit(vm: &mut Vm, thread: Thread) {
            vm.visit_thread(thread);
        }
        // SAFETY: the VM outlives its threads, and does nothing while C code runs.
        let vm = unsafe { &mut *self.data().vm };
        if vm.current_thread() != self.thread() {
            visit(vm, self.thread());
        }
        vm
    }

    pub(super) fn shared<'a>(self) -> &'a mut Shared {
        self.vm().extension()
    }

    /// The thread of the running C function, or the main thread while C code is the host.
    pub(super) fn running(self) -> Self {
        let vm = self.vm();
        Self::of(vm, vm.fiber_thread().unwrap_or(vm.main_thread()))
    }

    /// The value at an index or pseudo-index, if there is one.
    #[inline(always)]
    pub(super) fn get(self, index: c_int) -> Option<Value> {
        let vm = self.vm();
        match index {
            1.. => vm.try_arg(index as usize),
            ..=REGISTRY_INDEX => self.get_pseudo(index),
            _ => vm.try_arg(vm.arg_count().wrapping_add_signed(index as isize + 1)),
        }
    }

    #[inline(always)]
    fn get_pseudo(self, index: c_int) -> Option<Value> {
        if index == REGISTRY_INDEX { Some(self.vm().registry().into()) } else { self.upvalue(index).map(Cell::get) }
    }

    #[inline(never)]
    pub(super) fn upvalue<'a>(self, index: c_int) -> Option<&'a Cell<Value>> {
        self.vm().callee().upvalues().get((REGISTRY_INDEX - index - 1) as usize)
    }

    /// As [`State::get`], with nil for none.
    #[inline(always)]
    pub(super) fn at(self, index: c_int) -> Value {
        self.get(index).unwrap_or(Value::NIL)
    }

    /// The position in the frame of an index that is not a pseudo-index.
    #[inline(always)]
    pub(super) fn position(self, index: c_int) -> usize {
        if index >= 0 { index as usize } else { self.vm().arg_count().wrapping_add_signed(index as isize + 1) }
    }

    #[inline(always)]
    pub(super) fn set(self, index: c_int, value: Value) {
        if index > REGISTRY_INDEX {
            self.vm().set_arg(self.position(index), value);
        } else if let Some(upvalue) = self.upvalue(index) {
            upvalue.set(value);
        }
    }

    #[inline(always)]
    pub(super) fn push(self, value: impl Into<Value>) {
        self.vm().push(value);
    }

    #[inline(always)]
    pub(super) fn pop(self) -> Value {
        self.vm().pop()
    }

    /// Pushes an object that was just made. As in the reference, this is where a collection can happen.
    #[inline(always)]
    pub(super) fn push_new(self, object: impl Into<Value>) {
        self.push(object);
        self.collect_if_due();
    }

    #[inline(always)]
    pub(super) fn name(self, name: Text) -> Str {
        self.unwrap(name.intern(self.vm()))
    }

    /// Pushes a new string, and returns its bytes.
    #[inline(always)]
    pub(super) fn push_string(self, string: Result<Str, Raised>) -> Text {
        let string = self.unwrap(string);
        let text = self.text(string);
        self.push_new(string);
        text
    }

    #[inline(always)]
    pub(super) fn text(self, string: Str) -> Text {
        // SAFETY: the bytes end with a NUL, and last as long as the string.
        unsafe { Text::new(self.unwrap(self.vm().c_string(string)).cast()) }
    }

    /// Moves the last `count` values to another thread.
    pub(super) fn transfer(self, to: Self, count: usize) {
        if self == to {
            return;
        }
        let below = self.vm().arg_count() - count;
        for position in below + 1..=below + count {
            to.push(self.vm().arg(position));
        }
        self.vm().set_arg_count(below);
    }

    #[inline(always)]
    pub(super) fn unwrap<T>(self, result: Result<T, Raised>) -> T {
        result.unwrap_or_else(|raised| self.throw(raised))
    }

    #[cold]
    #[inline(never)]
    pub(super) fn throw(self, raised: Raised) -> ! {
        if self.vm().fiber_thread().is_none() {
            self.panic(raised);
        }
        self.leave(|_| Err(raised))
    }

    /// Ends the running C function as `ending` ends a native one.
    pub(super) fn leave(self, ending: impl FnOnce(&mut Vm) -> NativeResult) -> ! {
        let result = ending(self.running().vm());
        // SAFETY: C functions run on fibers with disposable frames, and callers have checked that one is running.
        unsafe { Vm::abandon_fiber(self.data().vm, result) }
    }

    /// An error with no protected call around it, in a state whose host is C code.
    fn panic(self, raised: Raised) -> ! {
        let (_, error) = self.vm().take_error(raised);
        self.push(error);
        match self.shared().panic {
            Some(handler) => _ = handler(self),
            None => {
                let message = error.as_str().map_or(&b"error object is not a string"[..], Str::bytes);
                write_stderr(&[b"PANIC: unprotected error in call to Lua API (", message, b")\n"].concat());
            }
        }
        std::process::abort()
    }

    /// Pushes the error of a protected call, and returns its status.
    pub(super) fn push_error(self, raised: Raised) -> c_int {
        let (kind, error) = self.vm().take_error(raised);
        self.push(error);
        status_of(kind)
    }

    /// Calls the function below the last `args` values.
    #[inline(always)]
    pub(super) fn try_call(
        self,
        args: usize,
        results: Option<usize>,
        protection: Protection,
        yieldable: bool,
    ) -> Result<(), Raised> {
        if self.vm().fiber_thread() != Some(self.thread()) {
            return self.call_elsewhere(args, results, protection);
        }
        let wait = match protection {
            Protection::None => Wait::plain(results),
            Protection::Handler(handler) => Wait::protected(results, handler),
        };
        // SAFETY: the fiber is this thread's, and the module's rule covers what the frames hold.
        unsafe { Vm::call_from_fiber(self.data().vm, args, wait.yielding(yieldable)) }
    }

    /// A call by C code as the host, or on a thread that is not running, which borrows the one that is.
    #[inline(never)]
    fn call_elsewhere(self, args: usize, results: Option<usize>, protection: Protection) -> Result<(), Raised> {
        let running = self.running();
        let handler = if let Protection::Handler(handler) = protection { handler } else { None };
        if running == self {
            let mut owner = self.shared().owner.expect("only its host calls into a state outside a C function");
            // SAFETY: the state lives until `lua_close`, and is not running.
            let outcome = unsafe { owner.as_mut() }.call(args, results, handler);
            return outcome.map_err(|kind| self.vm().raise_as(kind, self.pop()));
        }
        // The thread may have no other reference while the call runs.
        running.push(self.thread());
        running.push(handler.map(|position| self.vm().arg(position)));
        let below = running.vm().arg_count();
        self.transfer(running, args + 1);
        let protection = handler.map_or(protection, |_| Protection::Handler(Some(below)));
        let outcome = running.try_call(args, results, protection, false);
        running.transfer(self, running.vm().arg_count() - below);
        running.vm().set_arg_count(below - 2);
        outcome
    }

    pub(super) fn call(self, args: usize, results: usize) {
        self.unwrap(self.try_call(args, Some(results), Protection::None, false));
    }

    /// Runs a task, which no program sees, on the last `args` values.
    pub(super) fn run_task(self, args: usize, protection: Protection, task: NativeFn) -> Result<(), Raised> {
        let vm = self.vm();
        let function = vm.new_hidden_function(task);
        vm.insert_arg(vm.arg_count() - args + 1, function);
        self.try_call(args, None, protection, false)
    }

    #[inline(always)]
    pub(super) fn collect_if_due(self) {
        if self.vm().is_collection_due() {
            self.poll();
        }
    }

    #[cold]
    #[inline(never)]
    fn poll(self) {
        self.unwrap(self.run_task(0, Protection::None, tasks::poll));
    }

    /// Does an operation with metamethods.
    #[inline(always)]
    pub(super) fn operate<const N: usize>(self, operation: Operation, operands: [Value; N]) -> Value {
        let done = self.unwrap(self.vm().try_operate(operation, &operands));
        done.unwrap_or_else(|| self.call_metamethod(operation, &operands))
    }

    #[inline(never)]
    fn call_metamethod(self, operation: Operation, operands: &[Value]) -> Value {
        operands.iter().for_each(|&operand| self.push(operand));
        if !self.unwrap(self.vm().begin_operation(operation)) {
            self.call(operation.handler_args(), 1);
        }
        self.pop()
    }

    /// Closes the marked values from a position up.
    #[inline(always)]
    pub(super) fn close_from(self, position: usize) {
        if self.data().has_marked.get() {
            self.close_marked(position);
        }
    }

    #[cold]
    #[inline(never)]
    fn close_marked(self, position: usize) {
        if self.vm().push_closing_call(position) {
            self.call(1, 0);
        }
    }
}
