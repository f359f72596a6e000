//! The order in which a function's instructions are built, and its loops.
//!
//! The order is that of the bytecode, except that a generic `for` calls its iterator at the top of the loop. Loops are
//! ranges of positions in that order, widened where `goto` makes them overlap so that they nest.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use mihir_vm::bytecode::{Flow, Instr, Pc, Reg, RegSet};
use mihir_vm::{Proto, Seen};

use super::Builder;
use super::base_case::BaseCase;

pub struct Layout {
    proto: Proto,
    pub order: Vec<Pc>,
    position: Vec<u32>,
    /// For each position, one past the end of the loop that starts there, or 0.
    loop_ends: Vec<u32>,
    live_before: Vec<Cell<Option<RegSet>>>,
    /// How many instructions have run, which is what inlining it costs.
    pub warm_instructions: usize,
    base_case: OnceCell<Option<BaseCase>>,
}

fn targets(instr: Instr, pc: Pc) -> impl Iterator<Item = Pc> {
    let targets = match instr.flow(pc) {
        Flow::Next => [Some(pc.plus(1)), None],
        Flow::Goto(target) => [Some(target), None],
        Flow::Branch(target) => [Some(pc.plus(1)), Some(target)],
        Flow::Leave => [None, None],
    };
    targets.into_iter().flatten()
}

impl Layout {
    fn new(proto: Proto) -> Self {
        let code = &proto.function().code;
        let mut order = Vec::with_capacity(code.len());
        for (pc, instr) in (0..)
            .map(Pc)
            .zip(code)
            .filter(|(_, instr)| !matches!(instr, Instr::TForCall { .. } | Instr::TForLoop { .. }))
        {
            order.push(pc);
            if let Instr::TForPrep { call, .. } = *instr {
                order.extend([call, call.plus(1)]);
            }
        }
        let mut position = vec![0; code.len()];
        (0..).zip(&order).for_each(|(index, pc)| position[pc.index()] = index);

        let mut loop_ends = vec![0; code.len()];
        for (from, &pc) in (0..).zip(&order) {
            for to in targets(code[pc.index()], pc)
                .filter_map(|target| position.get(target.index()))
                .filter(|&&to| to <= from)
            {
                loop_ends[*to as usize] = from + 1;
            }
        }
        for header in (0..code.len()).rev() {
            let mut inner = header + 1;
            while inner < loop_ends[header] as usize {
                loop_ends[header] = loop_ends[header].max(loop_ends[inner]);
                inner = (loop_ends[inner] as usize).max(inner + 1);
            }
        }
        let warm_instructions = order.iter().filter(|&&pc| proto.feedback(pc).has(Seen::Ran)).count();
        Self {
            proto,
            order,
            position,
            loop_ends,
            live_before: vec![Cell::new(None); code.len()],
            warm_instructions,
            base_case: OnceCell::new(),
        }
    }

    pub fn base_case(&self) -> Option<&BaseCase> {
        self.base_case.get_or_init(|| BaseCase::find(self.proto, self)).as_ref()
    }

    pub fn uses_tables(&self) -> bool {
        let is_on_table = |instr: &Instr| {
            matches!(
                instr,
                Instr::GetTable { .. } | Instr::SetTable { .. } | Instr::NewTable { .. } | Instr::Method { .. }
            )
        };
        self.proto.function().code.iter().any(is_on_table)
    }

    pub fn successors(&self, position: usize) -> impl Iterator<Item = usize> {
        targets(self.instr_at(position), self.order[position]).map(|target| self.position(target))
    }

    pub fn position(&self, pc: Pc) -> usize {
        self.position[pc.index()] as usize
    }

    pub fn loop_end(&self, header: usize) -> Option<usize> {
        Some(self.loop_ends[header] as usize).filter(|&end| end != 0)
    }

    pub fn has_loops_in(&self, positions: std::ops::Range<usize>) -> bool {
        self.loop_ends[positions].iter().any(|&end| end != 0)
    }

    pub fn instr_at(&self, position: usize) -> Instr {
        self.proto.function().code[self.order[position].index()]
    }

    pub fn live_before(&self, pc: Pc) -> RegSet {
        let live = self.live_before[pc.index()]
            .get()
            .unwrap_or_else(|| self.proto.liveness().before(self.proto.function(), pc));
        self.live_before[pc.index()].set(Some(live));
        live
    }

    /// The registers that the instructions at some positions change.
    pub fn written_in(&self, positions: std::ops::Range<usize>) -> RegSet {
        let mut written = RegSet::default();
        for instr in positions.map(|position| self.instr_at(position)) {
            match instr {
                Instr::ForLoop { base, .. } => [base, base.plus(3)].into_iter().for_each(|reg| written.insert(reg)),
                _ => instr.writes().for_each(|reg| written.insert(Reg(reg as u8))),
            }
        }
        written
    }
}

impl Builder<'_> {
    pub(super) fn layout_of(&mut self, proto: Proto) -> Rc<Layout> {
        self.layouts.entry(proto).or_insert_with(|| Rc::new(Layout::new(proto))).clone()
    }

    pub(super) fn layout(&self) -> Rc<Layout> {
        self.frame().layout.clone().expect("a Lua function is being built")
    }
}
