//! The functions that are part of the VM: those that the basic library exposes, and the hidden ones through which the
//! VM runs Lua on its own account.

use super::{Role, Step, Task, hook};
use crate::poll::Request;
use crate::stack::{Link, Target, ToClose};
use crate::{ErrorKind, Event, Native, NativeResult, Raised, Return, Thread, Value, Vm};

macro_rules! builtins {
    ($($(#[$doc:meta])* $name:ident: $function:expr,)*) => {
        pub(crate) struct Builtins { $($(#[$doc])* pub(crate) $name: Native,)* }

        impl Builtins {
            pub(crate) fn new(vm: &mut Vm) -> Self {
                Self { $($name: vm.new_hidden_function($function),)* }
            }

            pub(crate) fn all(&self) -> impl Iterator<Item = Native> {
                [$(self.$name),*].into_iter()
            }
        }
    };
}

builtins! {
    /// Stands in a function slot where no function runs.
    placeholder: |_| Ok(Return::NOTHING),
    not_callable: not_callable,
    service: |vm| vm.suspend(serve),
    service_then_call: |vm| vm.suspend(async |mut task| {
        serve_in(&mut task).await?;
        task.vm().tail_call()
    }),
    run_finalizers: |vm| vm.suspend_as(Role::Finalizer, run_finalizers),
    /// Calls its first argument, a message handler, with the second, and raises the result.
    handle_error: |vm| vm.suspend_as(Role::MessageHandler, async |mut task| {
        task.call(1, Some(1)).await?;
        let vm = task.vm();
        Err(vm.rethrow(ErrorKind::Runtime, vm.arg(1)))
    }),
    /// Closes the variables at and above the stack offset that it is given.
    close_variables: |vm| vm.suspend(async |mut task| {
        let from = task.vm().pop().payload() as u32;
        task.vm().push(Value::NIL);
        while push_closer(task.vm(), from).is_some() {
            task.call_yieldable(2, Some(0)).await?;
        }
        Ok(Return::NOTHING)
    }),
    /// Stands in for a missing `__le` with `not (b < a)`, as the usual builds of Lua 5.4 do for the sake of 5.3.
    not_greater: |vm| vm.suspend(async |mut task| {
        let vm = task.vm();
        vm.args_mut().swap(0, 1);
        let handlers = [1, 2].map(|position| vm.metamethod(vm.arg(position), Event::Lt));
        vm.insert_arg(1, handlers.into_iter().find(|handler| !handler.is_nil()));
        task.call_yieldable(2, Some(1)).await?;
        let vm = task.vm();
        vm.ret(!vm.arg(1).is_truthy())
    }),
    call_hook: |vm| vm.suspend_as(Role::Hook, hook::call_hook),
    close_state: |vm| vm.suspend(async |mut task| {
        close_state(&mut task).await?;
        Ok(Return::NOTHING)
    }),
}

/// The value is the first argument.
fn not_callable(vm: &mut Vm) -> NativeResult {
    if vm.metamethod(vm.arg(1), Event::Call).is_nil() {
        return Err(vm.raise_not_callable(vm.arg(1)));
    }
    Err(vm.raise_here("'__call' chain too long"))
}

/// `next`, to be registered as [`Intrinsic::Next`](crate::Intrinsic::Next).
pub fn next(vm: &mut Vm) -> NativeResult {
    let entry = match vm.arg(1).as_array() {
        Some(array) => array.next(vm.arg(2)),
        None => vm.check_table(1)?.next(vm, vm.arg(2))?,
    };
    match entry {
        Some((key, value)) => vm.ret_all([key, value]),
        None => vm.ret(Value::NIL),
    }
}

/// `pcall`, to be registered as [`Intrinsic::Pcall`](crate::Intrinsic::Pcall).
pub fn pcall(vm: &mut Vm) -> NativeResult {
    vm.check_any(1)?;
    call_protected(vm, 1)
}

pub fn xpcall(vm: &mut Vm) -> NativeResult {
    vm.check_function(2)?;
    vm.args_mut().swap(0, 1);
    call_protected(vm, 2)
}

#[inline(always)]
fn call_protected(vm: &mut Vm, position: u32) -> NativeResult {
    if let Err(raised) = vm.enter_nesting() {
        let (_, error) = vm.take_error(raised);
        return vm.ret_all([false.into(), error]);
    }
    // SAFETY: the function and its arguments are the last values of the frame.
    let step = unsafe { vm.begin_call(vm.base.add(position as usize - 1), Link::new(Target::Protected(position))) };
    vm.divert(step)
}

async fn serve(mut task: Task) -> NativeResult {
    let has_finalized = serve_in(&mut task).await?;
    let vm = task.vm();
    let has_cleared = std::mem::take(&mut vm.gc.changed_tables);
    // Compiled code takes a poll to change nothing that it has read.
    if let Some(caller) = vm.top_frame(vm.thread).caller(&vm.code)
        && (has_finalized || (has_cleared && vm.holds_weak_table(caller)))
    {
        vm.leave_on_return(caller);
    }
    Ok(Return::NOTHING)
}

/// Serves the requests of a poll, and returns whether any finalizer ran.
async fn serve_in(task: &mut Task) -> Result<bool, Raised> {
    let vm = task.vm();
    if vm.wants_sample() {
        vm.take_sample();
    }
    vm.check_interrupt()?;
    if !vm.poll.withdraw(Request::Collect) {
        return Ok(false);
    }
    let is_recovering = std::mem::take(&mut vm.gc.is_recovering);
    let has_finalized = task.collect_and_finalize().await?;
    let vm = task.vm();
    // What finalizers allocated waits for the next allocation, so that the program makes progress.
    vm.poll.withdraw(Request::Collect);
    if vm.is_over_memory_limit() && !is_recovering { Err(vm.out_of_memory()) } else { Ok(has_finalized) }
}

async fn run_finalizers(mut task: Task) -> NativeResult {
    task.vm().gc.in_finalizer = true;
    task.vm().pace();
    while push_finalizer(task.vm()) {
        if let Err(raised) = task.protected_call(1, Some(0), None, false).await {
            let vm = task.vm();
            let message = vm.take_error(raised).1.as_str();
            let pieces: [&[u8]; 3] = [b"error in ", b"__gc", b" ("];
            pieces.into_iter().for_each(|piece| vm.warn(piece, true));
            vm.warn(message.map_or(b"error object is not a string", |message| message.bytes()), true);
            vm.warn(b")", false);
        }
    }
    Ok(Return::NOTHING)
}

fn push_finalizer(vm: &mut Vm) -> bool {
    while let Some(object) = vm.gc.to_finalize.pop_front() {
        Vm::clear_finalizable(object);
        let finalizer = vm.metamethod(object, Event::Gc);
        if !finalizer.is_nil() {
            vm.push(finalizer);
            vm.push(object);
            return true;
        }
    }
    false
}

/// Pushes the call that closes the innermost variable at or above a stack offset. The error is the frame's first value.
fn push_closer(vm: &mut Vm, from: u32) -> Option<()> {
    let (value, deferred) = vm.pop_to_close(from)?;
    vm.push(vm.closer_of(value, deferred));
    vm.push(value);
    vm.push(vm.arg(1));
    Some(())
}

async fn close_state(task: &mut Task) -> Result<(), Raised> {
    task.vm().push(Value::NIL);
    while push_main_closer(task.vm()).is_some() {
        if let Err(raised) = task.protected_call(2, Some(0), None, false).await {
            let vm = task.vm();
            let (_, error) = vm.take_error(raised);
            vm.set_arg(1, error);
        }
    }
    let vm = task.vm();
    // Objects that get a finalizer once the state is closing never have it run, even if a finalizer closes it again.
    if !std::mem::replace(&mut vm.gc.is_closing, true) {
        let remaining = std::mem::take(&mut vm.gc.finalizable);
        vm.gc.to_finalize.extend(remaining.into_iter().rev());
    }
    vm.push(vm.builtins().run_finalizers);
    task.call(0, Some(0)).await
}

fn push_main_closer(vm: &mut Vm) -> Option<()> {
    let (value, deferred) = vm.with_thread(vm.main_thread(), |vm| vm.pop_to_close(0))?;
    [vm.closer_of(value, deferred), value, vm.arg(1)].into_iter().for_each(|value| vm.push(value));
    Some(())
}

impl Task {
    /// Does what [`State::close`](crate::State::close) does, for `os.exit`.
    pub async fn close_state(&mut self) -> Result<(), Raised> {
        let vm = self.vm();
        vm.push(vm.builtins().close_state);
        self.call(0, Some(0)).await
    }

    /// Closes the values of this frame, from a position up, that [`Vm::mark_to_close`] marked.
    pub async fn close_values(&mut self, position: usize) -> Result<(), Raised> {
        if self.vm().push_closing_call(position) { self.call(1, Some(0)).await } else { Ok(()) }
    }
}

impl Vm {
    /// If values are marked from a position up, pushes a function that closes them and its one argument.
    pub fn push_closing_call(&mut self, position: usize) -> bool {
        let from = self.base.wrapping_add(position - 1);
        let any = self.thread.state().has_to_close(from);
        if any {
            let from = i64::from(self.thread.state().offset_of(from));
            self.push(self.builtins().close_variables);
            self.push(from);
        }
        any
    }

    /// Marks a value of the running native frame as to be closed. An error closes it; otherwise the function must,
    /// with [`Task::close_values`], before it drops the value or returns.
    pub fn mark_to_close(&mut self, position: usize) -> Result<(), Raised> {
        if self.try_mark_to_close(self.base.wrapping_add(position - 1), self.arg(position)) {
            return Ok(());
        }
        Err(self.raise_message("variable '?' got a non-closable value"))
    }

    /// Returns false if `value`, which is in `slot`, cannot be closed.
    pub(crate) fn try_mark_to_close(&mut self, slot: *mut Value, value: Value) -> bool {
        let closable = value.is_truthy() && !self.metamethod(value, Event::Close).is_nil();
        if closable {
            self.push_to_close(slot, false);
        }
        closable || !value.is_truthy()
    }

    pub(crate) fn push_to_close(&mut self, slot: *mut Value, deferred: bool) {
        let state = self.thread.state();
        state.to_close.push(ToClose { slot: state.offset_of(slot), deferred });
    }

    /// Takes the innermost variable to be closed at or above an offset: its value, and whether it is deferred.
    #[inline]
    pub(crate) fn pop_to_close(&mut self, from: u32) -> Option<(Value, bool)> {
        let state = self.thread.state();
        loop {
            let ToClose { slot, deferred } = state.to_close.pop_if(|entry| entry.slot >= from)?;
            // SAFETY: a variable is in scope until it is closed.
            let value = unsafe { Value::load(state.slot_at(slot)) };
            // An error can come between `Defer` and its closure.
            if !(deferred && value.is_nil()) {
                return Some((value, deferred));
            }
        }
    }

    /// What to call with a variable's value and the error. A deferred function has no parameters to see them.
    pub(crate) fn closer_of(&self, value: Value, deferred: bool) -> Value {
        if deferred { value } else { self.metamethod(value, Event::Close) }
    }

    /// Undoes what a task did to the VM for its role, however it ended.
    #[inline(always)]
    pub(super) fn end_role(&mut self, thread: Thread, role: Role) {
        match role {
            Role::Plain | Role::MessageHandler => {}
            Role::Hook => thread.state().hook.iter_mut().for_each(|hook| hook.end()),
            Role::Finalizer => {
                self.gc.in_finalizer = false;
                self.pace();
            }
        }
    }

    /// Replaces the running frame's values with an error and the variables that it has still to close, and closes them
    /// in a task that then raises the error again, or returns if there is none.
    pub(super) fn close_unwound(
        &mut self,
        variables: Vec<(Value, bool)>,
        error: Option<(ErrorKind, Value)>,
        yieldable: bool,
    ) -> Step {
        self.set_arg_count(0);
        self.push(error.map(|(_, value)| value));
        let handler = self.message_handler().inspect(|&handler| self.push(handler)).map(|_| self.arg_count());
        for (value, deferred) in variables.into_iter().rev() {
            self.push(value);
            self.push_to_close(self.top.wrapping_sub(1), deferred);
        }
        let (from, mut kind) = (self.thread.state().offset_of(self.base), error.map(|(kind, _)| kind));
        let result = self.suspend(async move |mut task| {
            // Catching their errors here, unlike unwinding again, does not move the remaining variables each time.
            while push_closer(task.vm(), from).is_some() {
                if let Err(raised) = task.protected_call(2, Some(0), handler, yieldable).await {
                    let vm = task.vm();
                    let (new_kind, error) = vm.take_error(raised);
                    kind = Some(new_kind);
                    vm.set_arg(1, error);
                }
            }
            let vm = task.vm();
            kind.map_or(Ok(Return::NOTHING), |kind| Err(vm.rethrow(kind, vm.arg(1))))
        });
        self.after_native(result)
    }
}
