//! Lua 5.4's C API and auxiliary library, for modules built against the stock headers.
//!
//! A C function runs on a fiber and uses its native frame as its stack. Most of the API works on that frame directly,
//! but a call of Lua, a collection or an error may never come back. So no function here holds anything with a
//! destructor across one, nor a value that is not also on the stack.
//!
//! Only C can make the pointer types that these functions take, so they are safe to declare. They have no symbols until
//! a program uses [`export_c_api`](crate::export_c_api), since it may link another Lua.

mod access;
mod auxiliary;
mod buffer;
mod call;
mod chunk;
mod debug;
mod exports;
mod format;
mod lifetime;
mod pointers;
mod stack;
mod state;
mod table;

use std::ffi::c_void;
use std::sync::OnceLock;

use mihir_vm::{Value, Vm};

pub(crate) use call::{CFunction, c_function};

use self::pointers::Text;
use crate::package::{Failure, Stage};
use crate::system::c_string;

/// The functions under their C names.
#[doc(hidden)]
pub mod functions {
    pub use super::{
        access::*, auxiliary::*, buffer::*, call::*, chunk::*, debug::*, format::*, lifetime::*, stack::*, table::*,
    };
}

/// Variadic functions and the exported symbols are written for this platform.
const IS_SUPPORTED: bool = cfg!(all(target_arch = "x86_64", target_os = "linux"));

/// What readies a state that C code makes.
static PREPARE_STATE: OnceLock<fn(&mut Vm)> = OnceLock::new();

/// Lets `require` and `package.loadlib` load C modules into `vm`. States that those make go through `prepare`, which
/// can install a JIT.
///
/// # Safety
/// Scripts can then run any machine code. The program must have used [`export_c_api`](crate::export_c_api).
pub unsafe fn enable(vm: &mut Vm, prepare: fn(&mut Vm)) {
    PREPARE_STATE.get_or_init(|| prepare);
    vm.extension::<state::Shared>().loads_libraries = IS_SUPPORTED;
}

/// A function of a shared library. The symbol `*` only offers the library's symbols to those loaded later. Libraries
/// stay loaded, since their finalizers and threads may outlast the state.
pub(crate) fn find_function(vm: &mut Vm, path: &[u8], symbol: &[u8]) -> Result<Value, Failure> {
    if !vm.extension::<state::Shared>().loads_libraries {
        return Err(Failure { stage: Stage::Unsupported, message: b"dynamic libraries not enabled".to_vec() });
    }
    let found = |address: *mut c_void, stage| match address.is_null() {
        // SAFETY: `dlerror` gives null or a C string, which is copied at once.
        true => Err(Failure { stage, message: unsafe { Text::new(libc::dlerror()) }.or(b"null symbol").to_vec() }),
        false => Ok(address),
    };
    let links_only = symbol == b"*";
    let visibility = if links_only { libc::RTLD_GLOBAL } else { libc::RTLD_LOCAL };
    // SAFETY: whoever called `enable` trusts the libraries that scripts name, and the functions that they name there.
    unsafe {
        let library = found(libc::dlopen(c_string(path).as_ptr(), libc::RTLD_NOW | visibility), Stage::Open)?;
        if links_only {
            return Ok(true.into());
        }
        let function = found(libc::dlsym(library, c_string(symbol).as_ptr()), Stage::Symbol)?;
        Ok(c_function(vm, std::mem::transmute::<*mut c_void, CFunction>(function)))
    }
}
