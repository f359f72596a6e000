//! The state: making one, its limits, and making objects in it.

use std::rc::Rc;
use std::time::Duration;

use mihir_lualib::{Watchdog, tasks};
use mihir_vm::{Raised, State, Value as RawValue, Vm};

use crate::runtime::Runtime;
use crate::value::Handle;
use crate::{Libraries, Result, Table};

/// A Lua state. Dropping it runs the finalizers and frees every object; handles that are left then give
/// [`Error::Unavailable`](crate::Error::Unavailable).
pub struct Lua {
    pub(crate) runtime: Rc<Runtime>,
    /// Handles and callbacks have a `Lua` too, which must not keep the state open: the state holds callbacks.
    is_owner: bool,
}

impl Default for Lua {
    fn default() -> Self {
        Self::new()
    }
}

impl Lua {
    /// A state with every library but `debug`.
    pub fn new() -> Self {
        Self::with_libraries(Libraries::all() - Libraries::DEBUG)
    }

    /// A state with the basic functions and a choice of libraries.
    ///
    /// ```
    /// # use mihir_embed::{Libraries, Lua};
    /// let lua = Lua::with_libraries(Libraries::STRING | Libraries::MATH);
    /// assert!(lua.load("os == nil and math.pi > 3").eval::<bool>()?);
    /// # Ok::<(), mihir_embed::Error>(())
    /// ```
    pub fn with_libraries(libraries: Libraries) -> Self {
        Self::open(|vm| mihir_lualib::open_libraries(vm, libraries))
    }

    /// A state whose scripts have no files, processes, environment, C modules or `debug`. Give it limits too:
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use mihir_embed::{Error, Lua};
    /// let lua = Lua::sandboxed();
    /// lua.set_memory_limit(16 << 20)?;
    /// lua.set_time_limit(Some(Duration::from_millis(50)))?;
    /// assert!(matches!(lua.load("string.rep('x', 1 << 30)").exec(), Err(Error::Memory)));
    /// assert!(matches!(lua.load("while true do pcall(error) end").exec(), Err(Error::Timeout)));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn sandboxed() -> Self {
        Self::open(mihir_lualib::open_sandboxed)
    }

    fn open(open_libraries: impl FnOnce(&mut Vm) -> Result<(), Raised>) -> Self {
        let mut state = State::default();
        let opened = state.enter_unchecked(|vm| {
            #[cfg(all(feature = "jit", target_arch = "x86_64", unix))]
            mihir_jit::install(vm);
            mihir_lualib::allow_binary_chunks(vm, false);
            open_libraries(vm)
        });
        opened.expect("memory for the libraries");
        Self { runtime: Runtime::new(state), is_owner: true }
    }

    #[inline]
    pub(crate) fn share(&self) -> Self {
        Self { runtime: self.runtime.clone(), is_owner: false }
    }

    /// Lets [`Lua::load`] and scripts load what `string.dump` wrote.
    ///
    /// # Safety
    /// A chunk that anything else wrote can corrupt memory.
    pub unsafe fn allow_binary_chunks(&self) -> Result<()> {
        self.with_vm(|vm| mihir_lualib::allow_binary_chunks(vm, true))
    }

    /// Makes keeping more than `bytes` alive raise `not enough memory`, which scripts can catch.
    pub fn set_memory_limit(&self, bytes: usize) -> Result<()> {
        self.with_vm(|vm| vm.set_memory_limit(bytes))
    }

    /// Limits each later call into Lua, with all that it calls, and the finalizers that run when the state is dropped.
    /// Scripts cannot catch [`Error::Timeout`](crate::Error::Timeout), and the state stays usable after it.
    pub fn set_time_limit(&self, limit: Option<Duration>) -> Result<()> {
        let interrupter = self.with_vm(Vm::interrupter)?;
        let mut time_limit = self.runtime.time_limit.borrow_mut();
        match &mut *time_limit {
            Some((_, current)) => *current = limit.unwrap_or(Duration::MAX),
            None if let Some(limit) = limit => *time_limit = Some((Watchdog::new(interrupter, |_| {})?, limit)),
            None => {}
        }
        Ok(())
    }

    /// The bytes that Lua objects occupy, garbage included.
    pub fn used_memory(&self) -> Result<usize> {
        self.with_vm(|vm| vm.heap_bytes())
    }

    /// Runs a whole collection, and the finalizers that are then due.
    pub fn gc_collect(&self) -> Result<()> {
        self.run_task(tasks::collect_garbage)
    }

    pub fn globals(&self) -> Table {
        Table(Handle { anchor: self.runtime.globals.clone(), lua: self.share() })
    }

    /// Makes an object and a handle to it.
    pub(crate) fn create<T: Into<RawValue>>(&self, make: impl FnOnce(&mut Vm) -> Result<T, Raised>) -> Result<Handle> {
        let handle = self.attempt(|vm| make(vm).map(|object| Handle::new(self, vm, object.into())))?;
        self.poll().map(|()| handle)
    }
}

impl Drop for Lua {
    #[inline]
    fn drop(&mut self) {
        if self.is_owner {
            self.runtime.close();
        }
    }
}
