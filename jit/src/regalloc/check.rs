//! An independent check of an allocation, which debug builds run.
//!
//! It follows the moves symbolically, to a fixpoint, and confirms that every operand and every saved value is where the
//! instruction is told that it is. It shares nothing with the allocator but the description of the machine.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::{Allocation, Loc, Move, Placed, Step};
use crate::ir::{BlockId, Function, Op, Val};
use crate::x64::{self, Reg};

/// The values that each location holds. After an edge, one location may hold a value under several names.
#[derive(Clone, Default, PartialEq)]
struct Contents(HashMap<Loc, SmallVec<[Val; 2]>>);

impl Contents {
    fn at(&self, loc: Loc) -> SmallVec<[Val; 2]> {
        if let Loc::Const(val) = loc { [val][..].into() } else { self.0.get(&loc).cloned().unwrap_or_default() }
    }

    fn copy_in_parallel(&mut self, copies: &[Move]) {
        let read: Vec<_> = copies.iter().map(|copy| (copy.to, self.at(copy.from))).collect();
        self.0.extend(read);
    }

    fn forget(&mut self, is_stale: impl Fn(&Val) -> bool) {
        self.0.values_mut().for_each(|names| names.retain(|name| !is_stale(name)));
    }

    fn run(&mut self, function: &Function, allocation: &Allocation, placed: &Placed) -> Result<(), String> {
        let (val, op) = (placed.val, function[placed.val].op);
        let confirm = |contents: &Self, what: &str, values: &[Val], locs: &[Loc]| {
            let wrong = values.iter().zip(locs).find(|&(value, &loc)| !contents.at(loc).contains(value));
            wrong.map_or(Ok(()), |(value, loc)| {
                Err(format!("{val:?} ({op:?}) looks for its {what} {value:?} in {loc:?}"))
            })
        };
        confirm(self, "operand", &function[val].args, &placed.args)?;
        // What is not declared live is lost wherever code calls out, and everything is in a real call.
        let survives = |reg: Reg| !matches!(op, Op::Call(..)) && (placed.live & reg.bit() != 0 || !x64::calls_out(op));
        self.0.retain(|loc, _| !matches!(*loc, Loc::Reg(reg) if !survives(reg)));
        if let Some(out) = placed.out.filter(|_| x64::writes_result_early(op)) {
            self.0.remove(&Loc::Reg(out));
        }
        confirm(self, "saved value", function.state_values(val), &allocation.saved[placed.saved.clone()])?;
        self.forget(|&name| name == val);
        self.0.extend(placed.out.map(|out| (Loc::Reg(out), [val][..].into())));
        Ok(())
    }

    fn pass_arguments(&mut self, params: &[Val], args: &[Val], undefined: impl Iterator<Item = (Val, Loc)>) {
        for names in self.0.values_mut() {
            let renamed: SmallVec<[Val; 2]> =
                params.iter().zip(args).filter(|(_, arg)| names.contains(arg)).map(|(&param, _)| param).collect();
            names.retain(|name| !params.contains(name));
            names.extend(renamed);
        }
        undefined.for_each(|(param, loc)| self.0.entry(loc).or_default().push(param));
    }

    /// Keeps what `other` also says, and returns whether that lost anything.
    fn meet(&mut self, other: &Self) -> bool {
        let before = self.clone();
        self.0.iter_mut().for_each(|(&loc, names)| names.retain(|name| other.at(loc).contains(name)));
        *self != before
    }
}

pub fn check(function: &Function, allocation: &Allocation) -> Result<(), String> {
    let mut entries: Vec<Option<Contents>> = vec![None; function.blocks.len()];
    entries[BlockId::ENTRY.index()] = Some(Contents::default());
    let mut is_stale = vec![true; function.blocks.len()];
    while let Some(&block) = function.order.iter().find(|block| is_stale[block.index()]) {
        is_stale[block.index()] = false;
        let allocated = &allocation.blocks[block.index()];
        let mut contents = entries[block.index()].clone().ok_or("a block comes before all its predecessors")?;
        for step in &allocated.steps {
            match step {
                Step::Move(copy) => contents.copy_in_parallel(&[*copy]),
                Step::Inst(placed) => contents.run(function, allocation, placed)?,
            }
        }
        contents.copy_in_parallel(&allocated.copies);
        if let Op::Jump(target) = function.terminator(block).op {
            let (params, args) = (&function[target].params, &function.terminator(block).args);
            // Any bits will do for what is undefined.
            let anywhere =
                (0..Reg::COUNT as u8).map(|reg| Loc::Reg(Reg(reg))).chain((0..allocation.spill_words).map(Loc::Slot));
            let undefined = params.iter().zip(args).filter(|&(_, &arg)| arg == Val::UNDEFINED);
            contents.pass_arguments(
                params,
                args,
                undefined.flat_map(|(&param, _)| anywhere.clone().map(move |loc| (param, loc))),
            );
        }
        for next in function.successors(block) {
            is_stale[next.index()] |= entries[next.index()].get_or_insert_with(|| contents.clone()).meet(&contents);
        }
    }
    Ok(())
}
