//! Lua values as Rust holds them.

use std::fmt;
use std::rc::Rc;

use mihir_vm::{Anchor, Raised, Value as RawValue, View, Vm};

use crate::{AnyUserData, BString, Error, Function, Lua, Result, Table, Thread};

/// Any Lua value. Objects are equal if they are the same object.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    #[default]
    Nil,
    Boolean(bool),
    Integer(i64),
    Number(f64),
    String(BString),
    /// An address.
    LightUserData(usize),
    Table(Table),
    Function(Function),
    Thread(Thread),
    UserData(AnyUserData),
}

impl Value {
    /// What `type` returns.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Nil => "nil",
            Self::Boolean(_) => "boolean",
            Self::Integer(_) | Self::Number(_) => "number",
            Self::String(_) => "string",
            Self::Table(_) => "table",
            Self::Function(_) => "function",
            Self::Thread(_) => "thread",
            Self::LightUserData(_) | Self::UserData(_) => "userdata",
        }
    }

    /// The error for a conversion that wanted something else.
    pub fn mismatch(&self, expected: &'static str) -> Error {
        Error::Conversion { expected, found: self.type_name() }
    }

    pub(crate) fn capture(lua: &Lua, vm: &Vm, value: RawValue) -> Self {
        let handle = || Handle::new(lua, vm, value);
        match value.view() {
            View::Nil => Self::Nil,
            View::Bool(truth) => Self::Boolean(truth),
            View::Int(int) => Self::Integer(int),
            View::Float(float) => Self::Number(float),
            View::Str(string) => Self::String(string.bytes().into()),
            View::LightUserdata(address) => Self::LightUserData(address),
            View::Table(_) | View::Array(_) => Self::Table(Table(handle())),
            View::Closure(_) | View::Native(_) => Self::Function(Function(handle())),
            View::Thread(_) => Self::Thread(Thread(handle())),
            View::Userdata(_) => Self::UserData(AnyUserData(handle())),
        }
    }

    /// `None` for an object of another state.
    pub(crate) fn release(&self, vm: &mut Vm) -> Result<Option<RawValue>, Raised> {
        Ok(match self {
            Self::Nil => Some(RawValue::NIL),
            &Self::Boolean(truth) => Some(truth.into()),
            &Self::Integer(int) => Some(int.into()),
            &Self::Number(float) => Some(float.into()),
            Self::String(bytes) => Some(vm.string(bytes)?.into()),
            &Self::LightUserData(address) => Some(RawValue::light_userdata(address)),
            Self::Table(Table(handle))
            | Self::Function(Function(handle))
            | Self::Thread(Thread(handle))
            | Self::UserData(AnyUserData(handle)) => handle.anchor.get(vm),
        })
    }
}

/// Keeps an object alive, and knows its state.
pub(crate) struct Handle {
    pub anchor: Anchor,
    pub lua: Lua,
}

impl Handle {
    #[inline]
    pub fn new(lua: &Lua, vm: &Vm, object: RawValue) -> Self {
        Self { anchor: vm.anchor(object), lua: lua.share() }
    }

    /// Works with the object in its own VM.
    #[inline(always)]
    pub fn attempt<R>(&self, work: impl FnOnce(&mut Vm, RawValue) -> Result<R, Raised>) -> Result<R> {
        self.lua.attempt(|vm| work(vm, self.anchor.get(vm).into()))
    }

    #[inline(always)]
    pub fn push(&self) -> Result<()> {
        self.lua.with_vm(|vm| vm.push(self.anchor.get(vm)))
    }
}

impl Clone for Handle {
    fn clone(&self) -> Self {
        Self { anchor: self.anchor.clone(), lua: self.lua.share() }
    }
}

impl PartialEq for Handle {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.lua.runtime, &other.lua.runtime) && self.anchor.address() == other.anchor.address()
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}: {:#x}", self.anchor.type_name(), self.anchor.address())
    }
}
