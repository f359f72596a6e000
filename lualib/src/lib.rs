//! Lua's standard library and `ravi.*`. It uses the VM as any native code could, and knows nothing of the JIT.

mod base;
mod buffer;
pub mod capi;
mod coroutine;
pub mod debug;
mod io;
mod math;
mod os;
mod package;
mod ravi;
mod sandbox;
mod source_file;
pub mod stdio;
mod string;
mod support;
mod system;
mod table;
pub mod tasks;
mod utf8;
mod watchdog;

use mihir_vm::{Raised, Table, Vm};

pub use base::{allow_binary_chunks, load_chunk, load_chunk_as};
pub use os::share_interrupts_of_commands;
pub use package::ignore_environment;
pub use sandbox::open_sandboxed;
pub use source_file::SourceFile;
pub use support::{error_message, is_text, registry_table};
pub use watchdog::Watchdog;

bitflags::bitflags! {
    /// A choice of libraries. The basic functions come with every choice.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Libraries: u16 {
        const PACKAGE = 1;
        const COROUTINE = 1 << 1;
        const TABLE = 1 << 2;
        const IO = 1 << 3;
        const OS = 1 << 4;
        const STRING = 1 << 5;
        const MATH = 1 << 6;
        const UTF8 = 1 << 7;
        const DEBUG = 1 << 8;
        const RAVI = 1 << 9;
    }
}

type Opener = fn(&mut Vm) -> Result<Table, Raised>;

const LIBRARIES: &[(Libraries, &str, Opener)] = &[
    (Libraries::empty(), "_G", base::open),
    (Libraries::PACKAGE, "package", package::open),
    (Libraries::COROUTINE, "coroutine", coroutine::open),
    (Libraries::TABLE, "table", table::open),
    (Libraries::IO, "io", io::open),
    (Libraries::OS, "os", os::open),
    (Libraries::STRING, "string", string::open),
    (Libraries::MATH, "math", math::open),
    (Libraries::UTF8, "utf8", utf8::open),
    (Libraries::DEBUG, "debug", debug::open),
    (Libraries::RAVI, "ravi", ravi::open),
];

/// Opens every library as a global and as a loaded module.
pub fn open_all(vm: &mut Vm) -> Result<(), Raised> {
    open_libraries(vm, Libraries::all())
}

pub fn open_libraries(vm: &mut Vm, chosen: Libraries) -> Result<(), Raised> {
    let loaded = support::registry_table(vm, package::LOADED)?;
    for (_, name, open) in LIBRARIES.iter().filter(|(library, ..)| chosen.contains(*library)) {
        let library = open(vm)?;
        vm.watch(library);
        loaded.set_field(vm, name, library)?;
        vm.globals().set_field(vm, name, library)?;
    }
    Ok(())
}
