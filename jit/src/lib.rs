//! The method JIT: bytecode and feedback to IR, passes, register allocation, x86-64 and frame states.
//!
//! It knows the layouts of the VM's objects, and nothing of the standard library beyond `Intrinsic`.

#![cfg(all(target_arch = "x86_64", unix))]

mod build;
mod helpers;
mod ir;
mod lower;
mod passes;
mod regalloc;
mod report;
mod x64;

use std::cell::OnceCell;
use std::fs::File;
use std::io::Write;

use mihir_vm::compiled::{Compiled, Held, Jit, Request};
use mihir_vm::{Report, SourceMap, Vm};

use crate::build::Decision;
use crate::ir::Function;
use crate::regalloc::Allocation;
use crate::report::EscapeReport;
use crate::x64::{CodeSpace, Emitted, Stubs};

/// Gives a VM a JIT, before it loads any function. The VM goes on without one if the processor is too old, or the
/// system has no address space for code.
pub fn install(vm: &mut Vm) {
    if let Some(space) = CodeSpace::reserve().filter(|_| x64::is_supported()) {
        vm.install_jit(Box::new(Compiler {
            space,
            stubs: OnceCell::new(),
            escapes: EscapeReport::default(),
            perf_map: None,
        }));
    }
}

const NO_EXECUTABLE_MEMORY: &str = "the system refused executable memory";

struct Compiler {
    space: CodeSpace,
    /// Made for the first compile, so that a short script never pays for them.
    stubs: OnceCell<Option<Stubs>>,
    escapes: EscapeReport,
    perf_map: Option<File>,
}

/// A function after every stage.
struct Translation {
    function: Function,
    held: Held,
    decisions: Vec<Decision>,
    allocation: Allocation,
    emitted: Emitted,
}

impl Compiler {
    fn stubs(&self) -> Result<&Stubs, &'static str> {
        self.stubs.get_or_init(|| Stubs::new(&self.space)).as_ref().ok_or(NO_EXECUTABLE_MEMORY)
    }

    fn translate(&self, vm: &mut Vm, request: Request) -> Result<Translation, &'static str> {
        let build::Built { mut function, held, decisions } = build::build(vm, request)?;
        passes::optimize(&mut function);
        let lowered = lower::lower(&function);
        let allocation = regalloc::allocate(&function, &lowered);
        if cfg!(debug_assertions)
            && let Err(problem) = regalloc::check(&function, &allocation)
        {
            panic!("broken allocation: {problem}\n{}", regalloc::describe(&function, &allocation));
        }
        let emitted = x64::emit(&function, &lowered.cfg, &allocation, self.stubs()?, request.id);
        Ok(Translation { function, held, decisions, allocation, emitted })
    }

    /// Adds a symbol to the map in which Linux `perf` looks for this process's generated code.
    fn add_symbol(&mut self, request: Request, start: usize, bytes: usize) -> std::io::Result<()> {
        let map = match &mut self.perf_map {
            Some(map) => map,
            none => none.insert(
                File::options().append(true).create(true).open(format!("/tmp/perf-{}.map", std::process::id()))?,
            ),
        };
        writeln!(map, "{start:x} {bytes:x} {} {}", report::name_of(request.proto), request.describe())
    }
}

impl Jit for Compiler {
    fn interpreter_stub(&self) -> usize {
        self.space.start()
    }

    fn compile(&mut self, vm: &mut Vm, request: Request) -> Result<Compiled, &'static str> {
        let Translation { function, held, decisions, mut emitted, .. } = self.translate(vm, request)?;
        let settings = vm.jit_settings();
        if settings.dump_ir {
            eprintln!("ir of {}:\n{function}", request.describe());
        }
        if settings.dump_asm {
            eprintln!("assembly of {}:\n{}", request.describe(), x64::disassemble(&function, &emitted));
        }
        self.escapes.add(decisions);
        let mut memory = self.space.allocate(emitted.code.len()).ok_or("the code space is full")?;
        let entry = memory.start();
        emitted.place(entry);
        memory.write(&emitted.code).ok_or(NO_EXECUTABLE_MEMORY)?;
        if settings.perf_map
            && let Err(error) = self.add_symbol(request, entry, emitted.code.len())
        {
            eprintln!("cannot write the perf map: {error}");
        }
        let Emitted { frame_slots, sites, exits, marks, .. } = emitted;
        let mut source_map = SourceMap::default();
        if vm.is_sampled() {
            source_map.starts = marks.iter().map(|&(offset, val)| (entry + offset, function[val].origin)).collect();
            source_map.stacks = function.origin_stacks;
        }
        Ok(Compiled {
            stubs: self.stubs()?.for_vm,
            entry,
            linked_entry: entry + x64::POP_LINK_BYTES,
            frame_slots,
            work: function.insts.len(),
            pairs: function.pairs,
            bounds_recursion: function.recursion_writes.is_some(),
            sites,
            exits,
            held,
            source_map,
            memory: Box::new(memory),
        })
    }

    fn report(&mut self, vm: &mut Vm, request: Request, report: Report) -> String {
        let Translation { function, decisions, allocation, emitted, .. } = match self.translate(vm, request) {
            Ok(translation) => translation,
            Err(reason) => return format!("not compiled: {reason}\n"),
        };
        match report {
            Report::Ir => function.to_string(),
            Report::Continuations => regalloc::describe(&function, &allocation),
            Report::Assembly => x64::disassemble(&function, &emitted),
            Report::Escapes => {
                let mut escapes = EscapeReport::default();
                escapes.add(decisions);
                escapes.describe_locals(request.proto) + &escapes.to_string()
            }
        }
    }

    fn finish(&mut self, vm: &Vm) {
        if vm.jit_settings().escape_report {
            eprint!("{}", std::mem::take(&mut self.escapes));
        }
    }
}
