//! The IR: SSA with block parameters, over machine words and floats.
//!
//! A Lua value is two IR values, a tag and a payload, so a known type is simply a constant tag. Constants belong to no
//! block. Blocks are kept in an order in which only back edges go backwards and each loop is contiguous, and no edge
//! from a branch leads to a block with another predecessor.

mod cfg;
mod dominators;
mod effects;
mod fold;
mod liveness;
mod op;
mod print;
mod state;
mod verify;
#[cfg(test)]
pub mod verify_tests;

use std::ops::{Index, IndexMut};

pub use cfg::{Cfg, Loop};
pub use dominators::Dominators;
pub use effects::{Effects, Heaps};
use hashbrown::HashMap;
pub use liveness::{Liveness, ValueSet};
use mihir_vm::Proto;
use mihir_vm::bytecode::Pc;
use mihir_vm::compiled::PairCounts;
pub use op::{
    Base, Call, Cond, EntryValue, FloatOp, Hold, IntOp, Kernel, KernelStep, Op, Place, Results, Target, Test, Width,
};
pub use print::{Names, describe_origin};
use smallvec::SmallVec;
pub use state::{FrameState, OpenList};
pub use verify::verify;

/// The result of an instruction, a constant, or while building an object that has not been allocated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Val(u32);

const KIND_SHIFT: u32 = 30;
const INT_CONSTANT: u32 = 1;
const FLOAT_CONSTANT: u32 = 2;
const OBJECT: u32 = 3;
/// The constants below this, tags among them, follow `Val::UNDEFINED` in every function.
const SMALL_INTS: u64 = 16;

impl Val {
    /// A word that nothing looks at, such as the payload of nil.
    pub const UNDEFINED: Self = Self(INT_CONSTANT << KIND_SHIFT);

    pub fn from_index(index: usize) -> Self {
        Self(index as u32)
    }

    pub fn object(id: u32) -> Self {
        Self(OBJECT << KIND_SHIFT | id)
    }

    pub fn index(self) -> usize {
        (self.0 & ((1 << KIND_SHIFT) - 1)) as usize
    }

    pub fn is_inst(self) -> bool {
        self.0 >> KIND_SHIFT == 0
    }

    pub fn is_object(self) -> bool {
        self.0 >> KIND_SHIFT == OBJECT
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BlockId(pub u32);

impl BlockId {
    pub const ENTRY: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StateId(pub u32);

/// The kind of register that a value needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Repr {
    Word,
    Float,
}

pub type Args = SmallVec<[Val; 4]>;

#[derive(Clone, Debug)]
pub struct Inst {
    pub op: Op,
    pub args: Args,
    /// How to leave here, or how the frames look during a call.
    pub state: Option<StateId>,
    /// An index into the function's `origins`.
    pub origin: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub params: Vec<Val>,
    /// The last is a terminator.
    pub insts: Vec<Val>,
    /// It is on a slow path, so its code goes out of line and its registers give way.
    pub is_rare: bool,
}

/// The bytecode that instructions came from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Origin {
    pub proto: Proto,
    pub pc: Pc,
}

/// A loop index that goes from `first` to `last`, both included, by a step that is not zero.
#[derive(Clone, Copy)]
pub struct Induction {
    pub index: Val,
    pub first: Val,
    pub last: Val,
    /// `None` unless it is a constant.
    pub step: Option<i64>,
}

/// How a function is entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    Call,
    Loop,
}

#[derive(Clone, Copy)]
pub struct RecursionWrites {
    pub anything: Heaps,
    /// Where values change but their tags do not.
    pub payloads: Heaps,
}

#[derive(Clone)]
pub struct Function {
    pub proto: Proto,
    pub entry: Entry,
    pub insts: Vec<Inst>,
    pub blocks: Vec<Block>,
    /// The blocks that are in use.
    pub order: Vec<BlockId>,
    pub states: Vec<FrameState>,
    pub origins: Vec<Origin>,
    /// For a profiler, each origin after the calls that it is inlined in.
    pub origin_stacks: Vec<Box<[(Proto, Pc)]>>,
    pub inductions: Vec<Induction>,
    /// Texts of `Op::DebugStr`.
    pub debug_strings: Vec<String>,
    pub kernels: Vec<Kernel>,
    pub pairs: PairCounts,
    pub may_bound_recursion: bool,
    /// All that its calls may change, if they are all to this same code.
    pub recursion_writes: Option<RecursionWrites>,
    /// The slots at the bottom of the frame that hold Lua values where the interpreter has them.
    pub lua_slots: u16,
    /// The slots that the frames take once they are rebuilt.
    pub rebuilt_slots: u16,
    /// The slots above the spills that hold arguments and results.
    pub out_slots: u16,
    constants: Vec<u64>,
    constant_ids: HashMap<(u64, Repr), Val>,
}

impl Index<Val> for Function {
    type Output = Inst;

    fn index(&self, val: Val) -> &Inst {
        &self.insts[val.0 as usize]
    }
}

impl IndexMut<Val> for Function {
    fn index_mut(&mut self, val: Val) -> &mut Inst {
        &mut self.insts[val.0 as usize]
    }
}

impl Index<BlockId> for Function {
    type Output = Block;

    fn index(&self, block: BlockId) -> &Block {
        &self.blocks[block.index()]
    }
}

impl IndexMut<BlockId> for Function {
    fn index_mut(&mut self, block: BlockId) -> &mut Block {
        &mut self.blocks[block.index()]
    }
}

impl Index<StateId> for Function {
    type Output = FrameState;

    fn index(&self, state: StateId) -> &FrameState {
        &self.states[state.0 as usize]
    }
}

impl Function {
    pub fn new(proto: Proto, entry: Entry) -> Self {
        Self {
            proto,
            entry,
            insts: Vec::with_capacity(512),
            blocks: Vec::new(),
            order: Vec::new(),
            states: Vec::new(),
            origins: Vec::new(),
            origin_stacks: Vec::new(),
            inductions: Vec::new(),
            debug_strings: Vec::new(),
            kernels: Vec::new(),
            pairs: PairCounts::default(),
            may_bound_recursion: false,
            recursion_writes: None,
            lua_slots: 0,
            rebuilt_slots: 0,
            out_slots: 0,
            constants: [0].into_iter().chain(0..SMALL_INTS).collect(),
            constant_ids: HashMap::with_capacity(64),
        }
    }

    pub fn add_block(&mut self) -> BlockId {
        self.blocks.push(Block { insts: Vec::with_capacity(8), ..Block::default() });
        BlockId(self.blocks.len() as u32 - 1)
    }

    /// Adds a block that runs no more often than the others do together.
    pub fn add_block_after(&mut self, sources: impl IntoIterator<Item = BlockId>) -> BlockId {
        let (is_rare, block) = (sources.into_iter().all(|source| self[source].is_rare), self.add_block());
        self[block].is_rare = is_rare;
        block
    }

    /// Makes an instruction that is in no block yet.
    pub fn add_inst(&mut self, inst: Inst) -> Val {
        self.insts.push(inst);
        Val::from_index(self.insts.len() - 1)
    }

    /// Makes a `Retain` or a `Release`.
    pub fn add_hold(&mut self, op: Op, owner: Val, origin: u32) -> Val {
        self.add_inst(Inst { op, args: [owner][..].into(), state: None, origin })
    }

    /// Adds an instruction that cannot leave to the end of a block.
    pub fn insert_before_jump(&mut self, block: BlockId, op: Op, args: Args) -> Val {
        let val = self.add_inst(Inst { op, args, state: None, origin: self.terminator(block).origin });
        let position = self[block].insts.len() - 1;
        self[block].insts.insert(position, val);
        val
    }

    pub fn add_param(&mut self, block: BlockId, repr: Repr) -> Val {
        let param = self.add_inst(Inst { op: Op::Param(repr), args: Args::new(), state: None, origin: 0 });
        self[block].params.push(param);
        param
    }

    pub fn constant(&mut self, bits: u64, repr: Repr) -> Val {
        if repr == Repr::Word && bits < SMALL_INTS {
            return Val(Val::UNDEFINED.0 + 1 + bits as u32);
        }
        *self.constant_ids.entry((bits, repr)).or_insert_with(|| {
            self.constants.push(bits);
            let kind = if repr == Repr::Word { INT_CONSTANT } else { FLOAT_CONSTANT };
            Val(kind << KIND_SHIFT | (self.constants.len() as u32 - 1))
        })
    }

    pub fn int(&mut self, int: i64) -> Val {
        self.constant(int as u64, Repr::Word)
    }

    pub fn float(&mut self, float: f64) -> Val {
        self.constant(float.to_bits(), Repr::Float)
    }

    pub fn bits_of(&self, val: Val) -> Option<u64> {
        (!val.is_inst() && !val.is_object()).then(|| self.constants[val.index()])
    }

    pub fn as_int(&self, val: Val) -> Option<i64> {
        self.bits_of(val).map(|bits| bits as i64)
    }

    pub fn as_float(&self, val: Val) -> Option<f64> {
        self.bits_of(val).map(f64::from_bits)
    }

    pub fn repr(&self, val: Val) -> Repr {
        match val.0 >> KIND_SHIFT {
            0 => self[val].op.result().unwrap_or(Repr::Word),
            FLOAT_CONSTANT => Repr::Float,
            _ => Repr::Word,
        }
    }

    /// The operation and operands that gave a value, unless it is a constant.
    pub fn definition(&self, val: Val) -> Option<(Op, &[Val])> {
        val.is_inst().then(|| (self[val].op, &self[val].args[..]))
    }

    /// Those of every block, in order.
    pub fn instructions(&self) -> impl Iterator<Item = Val> {
        self.order.iter().flat_map(|&block| self[block].insts.iter().copied())
    }

    pub fn terminator(&self, block: BlockId) -> &Inst {
        &self[*self[block].insts.last().expect("a block has a terminator")]
    }

    pub fn terminator_mut(&mut self, block: BlockId) -> &mut Inst {
        let last = *self[block].insts.last().expect("a block has a terminator");
        &mut self[last]
    }

    pub fn successors(&self, block: BlockId) -> SmallVec<[BlockId; 2]> {
        match self.terminator(block).op {
            Op::Jump(target) => SmallVec::from_buf_and_len([target; 2], 1),
            Op::Branch(_, taken, other) => [taken, other].into(),
            _ => SmallVec::new(),
        }
    }

    /// The values that an instruction's frame state needs.
    pub fn state_values(&self, val: Val) -> &[Val] {
        self[val].state.map_or(&[], |state| &self[state].values)
    }

    /// Applies replacements to every operand and frame state.
    pub fn replace_uses(&mut self, replacements: &Replacements) {
        let operands = self.insts.iter_mut().flat_map(|inst| &mut inst.args);
        let saved = self.states.iter_mut().flat_map(|state| &mut state.values);
        let bounds = self
            .inductions
            .iter_mut()
            .flat_map(|induction| [&mut induction.index, &mut induction.first, &mut induction.last]);
        operands.chain(saved).chain(bounds).for_each(|val| *val = replacements.resolve(*val));
    }
}

/// Values that stand for others.
pub struct Replacements(Vec<Val>);

impl Replacements {
    pub fn new(function: &Function) -> Self {
        Self((0..function.insts.len()).map(Val::from_index).collect())
    }

    pub fn set(&mut self, old: Val, new: Val) {
        self.0[old.index()] = new;
    }

    pub fn resolve(&self, mut val: Val) -> Val {
        while let Some(&next) = self.0.get(val.0 as usize).filter(|&&next| next != val) {
            val = next;
        }
        val
    }
}
