//! The assignment with which each block starts, and the copies that its predecessors make to reach it.

use super::{Allocator, Assignment, Home, Loc, Move};
use crate::ir::{BlockId, Loop, Op, Repr, Val};
use crate::x64::{self, Reg};

/// Left free at a loop's header, for the values of one iteration.
const LOOP_TEMPORARIES: usize = 2;

/// The assignment is in order of value.
fn find(assignment: &Assignment, val: Val) -> Option<Home> {
    assignment.binary_search_by_key(&val, |home| home.val).ok().map(|index| assignment[index])
}

impl Allocator<'_> {
    pub(super) fn choose_entry(&mut self, block: BlockId) -> Assignment {
        let (cfg, captured) = (&self.lowered.cfg, self.lowered.captured.live_in(block));
        let sources = cfg.predecessors[block.index()].iter().copied().filter(|&from| !cfg.is_back_edge(from, block));
        let in_registers = |from: BlockId| self.exits[from.index()].iter().filter(|home| home.reg.is_some()).count();
        let merit = |from: BlockId| (!self.function[from].is_rare, in_registers(from));
        let Some(model) = sources.clone().reduce(|best, from| if merit(from) >= merit(best) { from } else { best })
        else {
            return Assignment::new();
        };
        // Both are in order, and the one has all of the other.
        let mut wanted = captured.iter().peekable();
        let is_captured = |home: &Home| wanted.next_if_eq(&&home.val).is_some();
        let mut entry = Assignment::with_capacity(captured.len() + self.function[block].params.len());
        entry.extend(self.exits[model.index()].iter().copied().filter(is_captured));
        for from in sources.filter(|&from| from != model) {
            for home in entry.iter_mut().filter(|home| home.reg.is_some()) {
                home.is_in_slot &= find(&self.exits[from.index()], home.val).is_none_or(|other| other.is_in_slot);
            }
        }
        let arguments = &self.function.terminator(model).args;
        let wishes: Vec<_> = (self.function[block].params.iter().zip(arguments))
            .map(|(&param, &argument)| (param, find(&self.exits[model.index()], argument).and_then(|home| home.reg)))
            .collect();
        match cfg.loop_at(block) {
            Some(around) => self.assign_for_loop(around, &mut entry, &wishes),
            None => {
                let wishes: Vec<_> = wishes
                    .into_iter()
                    .map(|(param, reg)| {
                        // What is on its way round a loop does best in the register that it has at the header.
                        let at_header = self
                            .hint_for(param)
                            .filter(|&hint| reg.is_some() && entry.iter().all(|home| home.reg != Some(hint)));
                        (param, at_header.or(reg), self.uses.first_use_from(param, 0).is_some() || reg.is_some())
                    })
                    .collect();
                self.add_with_wishes(&mut entry, &wishes);
            }
        }
        // What gets no register is stored, and better before the loop than in it.
        for home in entry.iter_mut().filter(|home| home.reg.is_none()) {
            home.is_in_slot = true;
            self.is_spilled_at_definition[home.val.index()] |= self.function[block].params.contains(&home.val);
        }
        entry
    }

    /// Adds values to an assignment, each with the register that it wishes for, and whether any other will do.
    fn add_with_wishes(&self, entry: &mut Assignment, wishes: &[(Val, Option<Reg>, bool)]) {
        let mut taken = entry.iter().filter_map(|home| home.reg).fold(0, |bits, reg| bits | reg.bit());
        let mut take = |reg: &Reg| {
            let is_free = taken & reg.bit() == 0;
            taken |= reg.bit();
            is_free
        };
        let first = entry.len();
        entry.extend(wishes.iter().map(|&(val, wish, _)| Home { val, reg: wish.filter(&mut take), is_in_slot: false }));
        for (home, _) in entry[first..].iter_mut().zip(wishes).filter(|(home, wish)| home.reg.is_none() && wish.2) {
            let any = x64::allocatable(self.function.repr(home.val)).iter().copied();
            home.reg = self.hint_for(home.val).into_iter().chain(any).find(&mut take);
        }
    }

    /// Gives registers to what the loop uses soonest. What it does not use stays in its slot throughout.
    fn assign_for_loop(&self, around: &Loop, entry: &mut Assignment, params: &[(Val, Option<Reg>)]) {
        let span = self.uses.span(around);
        // A call takes every register, so what is used only after one would be loaded twice.
        let horizon = self.uses.first_call_from(span.start).map_or(span.end, |call| call.min(span.end));
        let invariants = std::mem::take(entry);
        let mut candidates: Vec<_> = (params.iter().map(|&(val, reg)| (true, val, reg)))
            .chain(invariants.iter().map(|home| (false, home.val, home.reg)))
            .map(|(is_param, val, reg)| {
                (self.uses.first_use_from(val, span.start).filter(|&used| used < horizon), is_param, val, reg)
            })
            .collect();
        candidates.sort_by_key(|&(used, is_param, ..)| (used.is_none(), !is_param, used));
        let mut room = [Repr::Word, Repr::Float].map(|repr| x64::allocatable(repr).len() - LOOP_TEMPORARIES);
        let wishes = candidates.into_iter().map(|(used, is_param, val, reg)| {
            let room = &mut room[usize::from(self.function.repr(val) == Repr::Float)];
            let gets_register =
                (used.is_some() || (is_param && horizon == span.end && *room > LOOP_TEMPORARIES)) && *room > 0;
            *room -= usize::from(gets_register);
            (val, reg.filter(|_| gets_register), gets_register)
        });
        self.add_with_wishes(entry, &wishes.collect::<Vec<_>>());
        entry
            .iter_mut()
            .for_each(|home| home.is_in_slot = find(&invariants, home.val).is_some_and(|before| before.is_in_slot));
    }

    pub(super) fn connect_edges(&mut self) {
        let function = self.function;
        let jumps = function.order.iter().filter_map(|&block| {
            if let Op::Jump(target) = function.terminator(block).op { Some((block, target)) } else { None }
        });
        let mut homes = vec![None; function.insts.len()];
        for (block, target) in jumps {
            self.exits[block.index()].iter().for_each(|&home| homes[home.val.index()] = Some(home));
            let mut copies = Vec::new();
            for &wanted in &self.allocation.blocks[target.index()].entry {
                let is_param = self.uses.defined_in[wanted.val.index()] == target;
                let param =
                    is_param.then(|| function[target].params.iter().position(|&param| param == wanted.val)).flatten();
                let source = param.map_or(wanted.val, |index| function.terminator(block).args[index]);
                let actual = source.is_inst().then(|| homes[source.index()]).flatten();
                let from = actual
                    .map_or(Loc::Const(source), |home| home.reg.map_or(Loc::Slot(source.index() as u32), Loc::Reg));
                let is_stored = param.is_none()
                    && (self.is_spilled_at_definition[source.index()] || actual.is_some_and(|home| home.is_in_slot));
                let slot = Some(Loc::Slot(wanted.val.index() as u32)).filter(|_| wanted.is_in_slot && !is_stored);
                let destinations = wanted.reg.map(Loc::Reg).into_iter().chain(slot);
                copies.extend(
                    destinations.filter(|&to| to != from && source != Val::UNDEFINED).map(|to| Move { from, to }),
                );
            }
            self.allocation.blocks[block.index()].copies = copies;
        }
    }
}
