//! Coroutines.

use mihir_lualib::debug::traceback;
use mihir_lualib::tasks;
use mihir_vm::Status;

use crate::convert::Direct;
use crate::multi::Values;
use crate::runtime::text;
use crate::value::Handle;
use crate::{Error, FromLuaMulti, Function, IntoLuaMulti, Lua, Result};

/// A coroutine.
///
/// ```
/// # use mihir_embed::{Lua, ThreadStatus};
/// let lua = Lua::new();
/// let adder = lua.create_thread(&lua.load("function(a) return a + coroutine.yield('more') end").eval()?)?;
/// assert_eq!(adder.resume::<String>(1)?, "more");
/// assert_eq!(adder.resume::<i64>(2)?, 3);
/// assert_eq!(adder.status()?, ThreadStatus::Finished);
/// # Ok::<(), mihir_embed::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Thread(pub(crate) Handle);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadStatus {
    Resumable,
    /// It runs, or waits for a coroutine that it resumed.
    Running,
    Finished,
    Error,
}

impl Lua {
    pub fn create_thread(&self, function: &Function) -> Result<Thread> {
        let scratch = self.scratch()?;
        self.push(function)?;
        self.create(|vm| vm.new_coroutine(vm.arg(scratch.first()))).map(Thread)
    }
}

impl Thread {
    /// Runs it until it yields or returns, and gives those values.
    pub fn resume<R: FromLuaMulti>(&self, args: impl IntoLuaMulti) -> Result<R> {
        let (lua, scratch) = (&self.0.lua, self.0.lua.scratch()?);
        scratch.push_task(tasks::resume)?;
        self.0.push()?;
        args.push_all(Direct(lua))?;
        scratch.call(None).map_err(|error| self.with_own_traceback(error))?;
        R::read_all(&mut Values::results(lua, scratch.first())?)
    }

    /// A coroutine keeps the frames in which it failed.
    fn with_own_traceback(&self, mut error: Error) -> Error {
        if let Error::Runtime { traceback: frames, .. } | Error::Callback { traceback: frames, .. } = &mut error
            && let Ok(Some(own)) = self.0.attempt(|vm, thread| Ok(thread.as_thread().map(|it| traceback(vm, it, 0))))
        {
            *frames = text(&own);
        }
        error
    }

    pub fn status(&self) -> Result<ThreadStatus> {
        self.0.attempt(|vm, thread| {
            let thread = thread.as_thread().expect("a handle has the type of its object");
            Ok(match thread.status() {
                Status::Active => ThreadStatus::Running,
                Status::Failed(_) => ThreadStatus::Error,
                Status::Idle if vm.status_name(thread) == "dead" => ThreadStatus::Finished,
                Status::Idle | Status::Yielded => ThreadStatus::Resumable,
            })
        })
    }
}
