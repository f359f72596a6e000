//! Functions, Lua's and Rust's.

use std::cell::RefCell;
use std::rc::Rc;

use crate::convert::Direct;
use crate::multi::Values;
use crate::runtime::Callback;
use crate::value::Handle;
use crate::{Error, FromLuaMulti, IntoLuaMulti, Lua, Result};

#[derive(Clone, Debug, PartialEq)]
pub struct Function(pub(crate) Handle);

impl Function {
    /// Calls it with one argument or a tuple, for one result or a tuple.
    #[inline]
    pub fn call<R: FromLuaMulti>(&self, args: impl IntoLuaMulti) -> Result<R> {
        let lua = &self.0.lua;
        let scratch = lua.scratch()?;
        self.0.push()?;
        args.push_all(Direct(lua))?;
        scratch.call(None)?;
        R::read_all(&mut Values::results(lua, scratch.first())?)
    }
}

impl Lua {
    /// Makes a closure callable from Lua. It may call Lua in turn, but nothing can yield across it.
    ///
    /// An `Err` is a Lua error, which `pcall` catches as a string. A panic passes every `pcall`, and resumes in the
    /// Rust code that called Lua.
    ///
    /// ```
    /// # use mihir_embed::{Error, Lua};
    /// let lua = Lua::new();
    /// let divide = |_: &Lua, (a, b): (i64, i64)| a.checked_div(b).ok_or(Error::runtime("cannot divide"));
    /// lua.globals().set("divide", lua.create_function(divide)?)?;
    /// assert_eq!(lua.load("divide(7, 2), pcall(divide, 1, 0)").eval::<(i64, bool)>()?, (3, false));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn create_function<A: FromLuaMulti, R: IntoLuaMulti>(
        &self,
        function: impl Fn(&Lua, A) -> Result<R> + 'static,
    ) -> Result<Function> {
        self.create_callback(move |lua, count| {
            function(lua, A::read_all(&mut Values::arguments(lua, count))?)?.push_all(Direct(lua))
        })
    }

    /// As [`Lua::create_function`], for a closure that changes what it has captured. It cannot be called recursively.
    pub fn create_function_mut<A: FromLuaMulti, R: IntoLuaMulti>(
        &self,
        function: impl FnMut(&Lua, A) -> Result<R> + 'static,
    ) -> Result<Function> {
        let function = RefCell::new(function);
        self.create_function(move |lua, args| {
            function.try_borrow_mut().map_err(|_| Error::runtime("mutable callback called recursively"))?(lua, args)
        })
    }

    fn create_callback<F: Fn(&Lua, usize) -> Result<()> + 'static>(&self, body: F) -> Result<Function> {
        let callback = Rc::new(Callback { lua: self.share(), body });
        let handle = self.create(|vm| {
            let holder = vm.new_rust_userdata(callback, 0)?;
            Ok(vm.new_closure(Callback::<F>::enter, &[holder.into()]))
        });
        handle.map(Function)
    }
}
