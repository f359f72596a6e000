//! File handles: userdata laid out as C's `luaL_Stream`, whose metatable is the registry's `FILE*`.

use std::ptr::NonNull;

use mihir_vm::{NativeResult, Raised, Userdata, Value, Vm};

use super::CFile;
use crate::capi::{CFunction, c_function};
use crate::support::registry_field;
use crate::system::{ret_exit_status, ret_outcome};

pub(super) const TYPE_NAME: &str = "FILE*";

/// How a stream is closed.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(usize)]
pub(super) enum Kind {
    File = 1,
    Command,
    Standard,
}

#[repr(C)]
struct Stream {
    file: Option<CFile>,
    /// C's `closef`, which is null once the file is closed. This library's own handles have a `Kind` here.
    closer: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Handle(Userdata);

impl Handle {
    /// A closed handle. It is made before its file is opened, so that running out of memory cannot leak the file.
    pub fn new(vm: &mut Vm) -> Result<Self, Raised> {
        let userdata = vm.new_userdata(size_of::<Stream>(), 0)?;
        let metatable = vm.registry().get_field(vm, TYPE_NAME).as_table();
        vm.set_metatable(userdata.into(), metatable);
        Ok(Self(userdata))
    }

    #[inline]
    pub fn from_value(vm: &mut Vm, value: Value) -> Option<Self> {
        let userdata = value.as_userdata().filter(|userdata| userdata.block().len() >= size_of::<Stream>())?;
        let expected = registry_field(vm, TYPE_NAME).as_table()?;
        (userdata.metatable() == Some(expected)).then_some(Self(userdata))
    }

    #[inline]
    pub fn check(vm: &mut Vm, position: usize) -> Result<Self, Raised> {
        Self::from_value(vm, vm.arg(position)).ok_or_else(|| vm.type_error(position, TYPE_NAME))
    }

    /// The file of an argument that must be an open handle.
    #[inline]
    pub fn check_open(vm: &mut Vm, position: usize) -> Result<CFile, Raised> {
        Self::check(vm, position)?.file().ok_or_else(|| vm.error("attempt to use a closed file"))
    }

    pub fn attach(self, file: CFile, kind: Kind) -> Value {
        self.replace(Stream { file: Some(file), closer: kind as usize });
        self.0.into()
    }

    /// `None` once it is closed.
    #[inline]
    pub fn file(self) -> Option<CFile> {
        // SAFETY: as for `replace`.
        let Stream { file, closer } = unsafe { self.stream().read() };
        file.filter(|_| closer != 0)
    }

    /// Closes the file, if it is open, and returns what `file:close` does.
    pub fn close(self, vm: &mut Vm) -> NativeResult {
        match self.replace(Stream { file: None, closer: 0 }) {
            Stream { file: Some(file), closer } if closer == Kind::Standard as usize => {
                self.attach(file, Kind::Standard);
                let message = vm.name("cannot close standard file");
                vm.ret_all([Value::NIL, message.into()])
            }
            Stream { file: Some(file), closer } if closer == Kind::Command as usize => {
                // SAFETY: the handle had the only lasting copy.
                ret_exit_status(vm, unsafe { file.wait() })
            }
            Stream { file: Some(file), closer } if closer == Kind::File as usize => {
                // SAFETY: the handle had the only lasting copy.
                ret_outcome(vm, unsafe { file.close() }, None)
            }
            Stream { file, closer } if closer > Kind::Standard as usize => {
                self.replace(Stream { file, closer: 0 });
                // SAFETY: C code made this handle, and gave it a `lua_CFunction`.
                let closer = c_function(vm, unsafe { std::mem::transmute::<usize, CFunction>(closer) });
                vm.set_arg_count(0);
                vm.push(closer);
                vm.push(self.0);
                vm.tail_call()
            }
            _ => vm.ret(true),
        }
    }

    fn replace(self, stream: Stream) -> Stream {
        // SAFETY: a handle's block is aligned and large enough, and any bits make a `Stream`.
        unsafe { self.stream().replace(stream) }
    }

    fn stream(self) -> NonNull<Stream> {
        self.0.block().cast()
    }
}
