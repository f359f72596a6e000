//! The VM's side of compiled code: when to ask for it, how to enter it, and how to get out of it.
//!
//! The VM reaches the JIT through [`Jit`] alone, and knows nothing of its IR. Compiled code is invalidated only while
//! every compiled frame is waiting for a call, since the helpers that it calls directly refuse such work. A frame of
//! invalid code is rebuilt as interpreted frames when that call returns.

mod forecast;
mod machine;
mod rebuild;
mod runtime;
mod site;
mod store;
mod tiering;

use std::any::Any;

pub use machine::{Enter, Exit, REGISTER_ARGS, Stubs};
pub(crate) use rebuild::Image;
pub use runtime::{Attempt, Leaf};
pub use site::{ExitPoint, OpenRest, Parts, Saved, SavedFrame, Site, Source, Virtual};
pub use store::CodeId;
pub(crate) use store::CodeStore;
pub(crate) use tiering::Tiering;

use crate::bytecode::Pc;
use crate::{Proto, ShapeId, SourceMap, UpvalueCell, Value, Vm};

pub trait Jit {
    /// What compiled code calls for a function that is not compiled. It need not exist until some code does.
    fn interpreter_stub(&self) -> usize;

    /// Compiles a function, or says why not. What the code assumes, it registers under `request.id`.
    fn compile(&mut self, vm: &mut Vm, request: Request) -> Result<Compiled, &'static str>;

    /// Describes the code that compiling would give, and throws it away.
    fn report(&mut self, vm: &mut Vm, request: Request, report: Report) -> String;

    /// Prints what was asked for at exit.
    fn finish(&mut self, vm: &Vm);
}

#[derive(Clone, Copy)]
pub struct Request {
    pub id: CodeId,
    pub proto: Proto,
    /// The loop header at which to take over the running frame, or `None` to compile for calls.
    pub loop_header: Option<Pc>,
    /// Whether to compile instructions that have not run, instead of leaving at them.
    pub include_cold: bool,
    pub failures: Failures,
    /// For cheap code, which inlines little and peels nothing: how often it may do without that before it is replaced.
    pub patience: Option<u32>,
    /// Whether to note what becomes of each allocation.
    pub explains: bool,
}

/// How earlier code has been given up for its exits. Each time, the next should speculate less.
#[derive(Clone, Copy, Default)]
pub struct Failures {
    pub count: u8,
    pub has_missed_shape: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    Ir,
    /// The IR once it is lowered and has registers.
    Continuations,
    Assembly,
    Escapes,
}

/// A function's machine code, and what the VM needs to know about it.
pub struct Compiled {
    pub stubs: Stubs,
    /// Where compiled code calls it.
    pub entry: usize,
    /// Where the VM enters it, having stored the link itself.
    pub linked_entry: usize,
    /// The stack that a frame needs, even once it is rebuilt.
    pub frame_slots: u32,
    /// The IR instructions that were built, as a measure of what compiling took.
    pub work: usize,
    pub pairs: PairCounts,
    /// Whether a frame leaves if its call of the same code has departed to the VM.
    pub bounds_recursion: bool,
    pub sites: Vec<Site>,
    pub exits: Vec<ExitPoint>,
    /// What the code has addresses of. It is thrown away when any of them dies.
    pub held: Held,
    /// Empty unless the VM is sampled.
    pub source_map: SourceMap,
    /// Frees the code when dropped.
    pub memory: Box<dyn Any>,
}

/// The `Retain` and `Release` pairs that there were before and after they were optimised.
#[derive(Clone, Copy, Default)]
pub struct PairCounts {
    pub before: usize,
    pub after: usize,
}

#[derive(Default)]
pub struct Held {
    pub values: Vec<Value>,
    pub protos: Vec<Proto>,
    pub cells: Vec<UpvalueCell>,
    pub shapes: Vec<ShapeId>,
    pub variables: Vec<std::rc::Rc<crate::Variable>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JitMode {
    Off,
    On,
    /// Compiles at the first call, instructions that have not run included.
    Eager,
}

#[derive(Clone, Copy, Debug)]
pub struct JitSettings {
    pub mode: JitMode,
    /// The calls after which a function is compiled.
    pub call_threshold: u32,
    /// The iterations after which a loop is.
    pub loop_threshold: u16,
    /// Prints each compile, exit and invalidation on standard error.
    pub log: bool,
    pub dump_ir: bool,
    pub dump_asm: bool,
    /// Writes the symbol map that Linux `perf` reads.
    pub perf_map: bool,
    /// Makes [`Vm::finish_jit`] print what escape analysis decided.
    pub escape_report: bool,
}

impl Default for JitSettings {
    fn default() -> Self {
        Self {
            mode: JitMode::On,
            call_threshold: 1500,
            loop_threshold: 2000,
            log: false,
            dump_ir: false,
            dump_asm: false,
            perf_map: false,
            escape_report: false,
        }
    }
}
