//! Source code on its way to being run.

use std::borrow::Cow;

use crate::{Error, FromLuaMulti, Function, IntoLuaMulti, Lua, Result, Table};

/// Source code that has yet to be compiled.
#[must_use = "a chunk does nothing until it is run"]
pub struct Chunk<'a> {
    lua: &'a Lua,
    source: &'a [u8],
    name: Cow<'static, str>,
    environment: Option<Table>,
}

impl Lua {
    /// ```
    /// # use mihir_embed::{Error, Lua};
    /// let error = Lua::new().load("local t; return t.x").set_name("@config.lua").exec().unwrap_err();
    /// let Error::Runtime { message, traceback } = error else { unreachable!() };
    /// assert_eq!(message, "config.lua:1: attempt to index a nil value (local 't')");
    /// assert!(traceback.contains("config.lua:1: in main chunk"));
    /// ```
    pub fn load<'a>(&'a self, source: &'a (impl AsRef<[u8]> + ?Sized)) -> Chunk<'a> {
        Chunk { lua: self, source: source.as_ref(), name: "=chunk".into(), environment: None }
    }
}

impl Chunk<'_> {
    /// Names it in messages, as Lua's `load` does: `@` starts the name of a file, and `=` any other.
    pub fn set_name(self, name: impl Into<Cow<'static, str>>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Gives it a table to use in place of the globals.
    pub fn set_environment(self, environment: Table) -> Self {
        Self { environment: Some(environment), ..self }
    }

    pub fn exec(self) -> Result<()> {
        self.call(())
    }

    /// Runs it as a list of expressions if it is one, and otherwise as statements.
    pub fn eval<R: FromLuaMulti>(self) -> Result<R> {
        self.compile(&[b"return ", self.source].concat()).or_else(|_| self.compile(self.source))?.call(())
    }

    /// Runs it with values for `...`.
    pub fn call<R: FromLuaMulti>(self, args: impl IntoLuaMulti) -> Result<R> {
        self.into_function()?.call(args)
    }

    pub fn into_function(self) -> Result<Function> {
        self.compile(self.source)
    }

    fn compile(&self, source: &[u8]) -> Result<Function> {
        let scratch = self.lua.scratch()?;
        self.lua.push(self.environment.as_ref())?;
        let handle = self.lua.create(|vm| {
            let environment = self.environment.is_some().then(|| vm.arg(scratch.first()));
            mihir_lualib::load_chunk_as(vm, source, self.name.as_bytes(), b"bt", environment)
        });
        handle.map(Function).map_err(|error| match error {
            Error::Runtime { message, .. } => Error::Syntax(message),
            other => other,
        })
    }
}
