//! From bytecode and feedback to IR.
//!
//! The builder interprets the bytecode abstractly, one *path* at a time. A path holds what each register of each inlined
//! frame is, and the objects that have not had to be allocated yet. An instruction may fork the path; each fork ends by
//! waiting at a later instruction, where the paths that arrive are merged.
//!
//! An instruction makes all its guards before its first side effect, because an exit runs it again from the start.

mod arithmetic;
mod base_case;
mod calls;
mod compare;
mod control;
mod elements;
mod emit;
mod entry;
mod escape;
mod fields;
mod generic;
mod inlining;
mod instruction;
mod intrinsics;
mod keys;
mod lanes;
mod layout;
mod loops;
mod merge;
mod objects;
mod path;
mod snapshot;
mod text;
mod value;
mod variables;

use std::rc::Rc;

pub use escape::{Decision, Outcome};
use hashbrown::HashMap;
use layout::Layout;
use mihir_vm::bytecode::{Instr, Pc, Reg, RegSet};
use mihir_vm::compiled::{Held, Request, SavedFrame};
use mihir_vm::{Dependent, Feedback, Proto, Seen, Str, Variable, Vm};
use path::Path;

use crate::ir::{Entry, Function};

/// Beyond this, frames and sites would outgrow their 16-bit fields long before the code was worth its compile time.
const MAX_INSTRUCTIONS: usize = 30_000;

pub struct Built {
    pub function: Function,
    pub held: Held,
    pub decisions: Vec<Decision>,
}

pub fn build(vm: &mut Vm, request: Request) -> Result<Built, &'static str> {
    if request.proto.function().code.len() > MAX_INSTRUCTIONS && request.loop_header.is_none() {
        return Err("the function is too large");
    }
    let entry = if request.loop_header.is_some() { Entry::Loop } else { Entry::Call };
    let mut builder = Builder {
        vm,
        request,
        function: Function::new(request.proto, entry),
        held: Held::default(),
        decisions: Vec::new(),
        frames: Vec::new(),
        path: None,
        layouts: HashMap::new(),
        field_names: Vec::new(),
        variables: Vec::new(),
        objects: Vec::new(),
        inline_stack: Vec::new(),
        is_inheriting: false,
        has_put_off_inlining: false,
        built_instructions: 0,
        blocks_before_instruction: 0,
        inlined_instructions: 0,
        loop_depth: 0,
        loops_built: 0,
        calls_built: 0,
        acts_built: 0,
        attempt: None,
        peeling_since: None,
        loop_hints: HashMap::new(),
    };
    builder.function.may_bound_recursion = builder.vm.may_bound_recursion();
    builder.build_root();
    if builder.is_too_large() {
        return Err("the code would be too large");
    }
    Ok(Built { function: builder.function, held: builder.held, decisions: builder.decisions })
}

/// A function that is being built: the outermost one, or one that is inlined.
struct Frame {
    /// Has the current instruction, which in a caller is the call.
    saved: SavedFrame,
    /// `None` for `pcall`.
    layout: Option<Rc<Layout>>,
    /// The paths that wait at each position.
    waiting: Vec<Vec<Path>>,
    /// In a caller, the registers that outlive the call.
    live_across_call: RegSet,
    context: Context,
}

/// What a frame takes from its caller.
#[derive(Clone, Copy)]
struct Context {
    /// The out slot from which its results go, if their number is known only at run time.
    results_at: u16,
    /// About how often it runs in the time that it takes the outermost function to get hot again.
    heat: f32,
}

struct Builder<'a> {
    vm: &'a mut Vm,
    request: Request,
    function: Function,
    held: Held,
    decisions: Vec<Decision>,
    frames: Vec<Frame>,
    /// `None` once the current path has ended. What is emitted then goes nowhere.
    path: Option<Path>,
    layouts: HashMap<Proto, Rc<Layout>>,
    /// These two number the function's field names and variables, for alias analysis.
    field_names: Vec<Str>,
    variables: Vec<*const Variable>,
    /// What is known of each object that has been made on any path.
    objects: Vec<escape::Allocation>,
    /// The functions being inlined, those that a tail call has replaced included.
    inline_stack: Vec<Proto>,
    is_inheriting: bool,
    /// Whether the best code would inline the call that is being built.
    has_put_off_inlining: bool,
    built_instructions: usize,
    blocks_before_instruction: usize,
    inlined_instructions: usize,
    loop_depth: u32,
    loops_built: u32,
    calls_built: u32,
    /// How many operations with side effects there have been, on any path.
    acts_built: u32,
    attempt: Option<base_case::Attempt>,
    /// While a first iteration is being peeled, what `loops_built` and `calls_built` were before it.
    peeling_since: Option<(u32, u32)>,
    /// What earlier copies of each loop have shown.
    loop_hints: HashMap<(Proto, Pc), merge::LoopHint>,
}

/// How far to trust the feedback of an instruction.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Trust {
    /// Assume nothing.
    None,
    /// Assume what the interpreter records.
    Recorded,
    /// Also guess at what it does not.
    Full,
}

impl Builder<'_> {
    fn frame(&self) -> &Frame {
        self.frames.last().expect("a function is being built")
    }

    fn frame_mut(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("a function is being built")
    }

    /// The instruction being built, which may be a call that is in progress.
    fn position(&self) -> (Proto, Pc) {
        let innermost = self.frames.iter().rev().find_map(|frame| frame.saved.position);
        innermost.unwrap_or((self.request.proto, Pc(0)))
    }

    fn proto(&self) -> Proto {
        self.position().0
    }

    fn pc(&self) -> Pc {
        self.position().1
    }

    fn instr(&self) -> Instr {
        self.proto().function().code[self.pc().index()]
    }

    fn feedback(&self) -> Feedback {
        self.proto().feedback(self.pc())
    }

    fn trust(&self) -> Trust {
        match self.feedback() {
            feedback if !feedback.has(Seen::Ran) || feedback.has(Seen::ExitedAgain) => Trust::None,
            feedback if feedback.has(Seen::Exited) => Trust::Recorded,
            _ => Trust::Full,
        }
    }

    /// Whether to try something that is right unless the program errs or is odd, with no feedback to support it.
    fn may_guess(&self) -> bool {
        !self.feedback().has(Seen::Exited)
    }

    fn slot_of(&self, reg: Reg) -> i16 {
        (self.frame().saved.base + u16::from(reg.0)) as i16
    }

    fn dependent(&self) -> Dependent {
        Dependent::Code(self.request.id)
    }

    /// Whether so much has been built, thrown-away attempts included, that the rest should be built cheaply.
    fn has_spent(&self, instructions: usize) -> bool {
        // Every later stage pays for each block, and arithmetic on mixed numbers makes many.
        self.built_instructions.max(self.function.blocks.len())
            > instructions + self.request.proto.function().code.len()
    }

    /// Whether what is being built is going to be thrown away.
    fn is_in_vain(&self) -> bool {
        self.is_too_large() || self.peeling_since.is_some_and(|before| before != (self.loops_built, self.calls_built))
    }

    fn is_too_large(&self) -> bool {
        self.built_instructions > 2 * MAX_INSTRUCTIONS
    }
}
