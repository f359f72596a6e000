//! Lua's standard library and `ravi.*`. It uses the VM as any native code could, and knows nothing of the JIT.

mod base;
mod buffer;
mod coroutine;
pub mod debug;
mod io;
mod math;
mod os;
mod package;
mod ravi;
mod source_file;
pub mod stdio;
mod string;
mod support;
mod system;
mod table;
mod utf8;

use mihir_vm::{Raised, Table, Vm};

pub use base::load_chunk;
pub use os::share_interrupts_of_commands;
pub use package::ignore_environment;
pub use source_file::SourceFile;
pub use support::registry_table;

type Opener = fn(&mut Vm) -> Result<Table, Raised>;

const LIBRARIES: &[(&str, Opener)] = &[
    ("_G", base::open),
    ("package", package::open),
    ("coroutine", coroutine::open),
    ("table", table::open),
    ("io", io::open),
    ("os", os::open),
    ("string", string::open),
    ("math", math::open),
    ("utf8", utf8::open),
    ("debug", debug::open),
    ("ravi", ravi::open),
];

/// Opens every library as a global and as a loaded module.
pub fn open_all(vm: &mut Vm) -> Result<(), Raised> {
    let loaded = support::registry_table(vm, package::LOADED)?;
    for (name, open) in LIBRARIES {
        let library = open(vm)?;
        vm.watch(library);
        loaded.set_field(vm, name, library)?;
        vm.globals().set_field(vm, name, library)?;
    }
    Ok(())
}
