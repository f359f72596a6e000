//! Taking frame states.

use mihir_vm::Tag;
use mihir_vm::bytecode::{Reg, RegSet};
use mihir_vm::compiled::{Parts, Saved, Source, Virtual};

use super::Builder;
use super::path::{Kind, Path};
use super::value::{Lua, UNIT_TAGS};
use crate::ir::{FrameState, Function, Op, OpenList, StateId, Val};

struct Snapshot<'a> {
    vm: &'a mihir_vm::Vm,
    function: &'a Function,
    path: &'a Path,
    state: FrameState,
    /// The objects that the state has, in its order.
    objects: Vec<Val>,
}

impl Snapshot<'_> {
    fn source(&mut self, val: Val) -> Source {
        self.function.bits_of(val).map_or_else(
            || {
                self.state.values.push(val);
                Source::Word(self.state.values.len() as i32 - 1)
            },
            Source::Bits,
        )
    }

    fn object(&mut self, id: Val) -> Parts {
        let index = self.objects.iter().position(|&known| known == id).unwrap_or_else(|| {
            self.objects.push(id);
            self.objects.len() - 1
        });
        Parts::Object(index as u32)
    }

    fn parts(&mut self, value: Lua) -> Parts {
        if value.is_virtual() {
            return self.object(value.payload);
        }
        let tag = value.tags.only().map_or_else(|| self.source(value.tag), |tag: Tag| Source::Bits(tag as u64));
        Parts::Value {
            tag,
            payload: if value.tags.is_within(UNIT_TAGS) { Source::Bits(0) } else { self.source(value.payload) },
        }
    }

    fn save(&mut self, slot: i16) {
        let value = self.path.get(slot);
        let parts = match self.path.in_slot(slot) {
            Some(_) => Parts::InSlot,
            None if value.is_dead() => return,
            None => self.parts(value),
        };
        self.state.saved.push(Saved { slot, parts });
    }

    fn describe_objects(&mut self) {
        while let Some(&id) = self.objects.get(self.state.objects.len()) {
            let object = self.path.object(id).expect("a virtual value names an object of its path");
            let mut contents: Vec<_> = object.contents.iter().map(|&value| self.parts(value)).collect();
            let described = match object.kind {
                Kind::Table { layout, shape } => {
                    let items = contents.split_off(self.vm.shape(shape).keys().len()).into();
                    Virtual::Table { layout, shape, fields: contents.into(), items }
                }
                Kind::Text => Virtual::Text { pieces: contents.into() },
                Kind::Closure(proto) => Virtual::Closure { proto, cells: contents.into() },
                Kind::Cell { open_at: None, .. } => Virtual::Cell { value: contents[0], open_at: None },
                Kind::Cell { open_at: Some(slot), .. } => {
                    // Once the cell exists, the local is wherever it points.
                    let cell = self.object(id);
                    self.state.saved.iter_mut().filter(|saved| saved.slot == slot).for_each(|saved| saved.parts = cell);
                    Virtual::Cell { value: self.parts(self.path.get(slot)), open_at: Some(slot) }
                }
            };
            self.state.objects.push(described);
        }
    }
}

impl Builder<'_> {
    /// A state from which the interpreter will come to the current instruction, and run it.
    pub(super) fn exit_state(&mut self) -> Option<StateId> {
        let state = self.path.as_ref()?.snapshot.or_else(|| self.state_here());
        self.path.as_mut()?.snapshot = state;
        state
    }

    /// The state in which the current instruction has yet to run.
    pub(super) fn state_here(&mut self) -> Option<StateId> {
        self.take_snapshot(false, false)
    }

    /// The state in which the innermost frame waits for the results of a call. `begin_call` has been called.
    pub(super) fn call_state(&mut self, is_tail_call: bool) -> Option<StateId> {
        self.take_snapshot(true, is_tail_call)
    }

    fn take_snapshot(&mut self, takes_results: bool, is_tail_call: bool) -> Option<StateId> {
        let path = self.path.as_ref()?;
        let state = FrameState {
            takes_results,
            is_tail_call,
            values: Vec::with_capacity(16),
            saved: Vec::with_capacity(16),
            ..FrameState::default()
        };
        let mut snapshot = Snapshot { vm: self.vm, function: &self.function, path, state, objects: Vec::new() };
        for (depth, frame) in self.frames.iter().enumerate() {
            let base = frame.saved.base as i16;
            let live: RegSet = match (&frame.layout, frame.saved.position) {
                (Some(layout), Some((_, pc))) if depth + 1 == self.frames.len() && !takes_results => {
                    layout.live_before(pc)
                }
                _ => frame.live_across_call,
            };
            (base - 1 - frame.saved.inlined_varargs.unwrap_or(0) as i16..base).for_each(|slot| snapshot.save(slot));
            live.iter().for_each(|reg: Reg| snapshot.save(base + i16::from(reg.0)));
            snapshot.state.frames.push(frame.saved);
        }
        if let Some(open) = path.open.filter(|_| !takes_results) {
            let start = self.open_start();
            (start..open.end).for_each(|slot| snapshot.save(slot));
            let rest = open.rest.map(|(count, at)| (snapshot.source(count), at));
            snapshot.state.open = Some(OpenList { saved: (open.end - start) as u16, rest });
        }
        snapshot.describe_objects();
        let state = snapshot.state;
        self.function.states.push(state);
        Some(StateId(self.function.states.len() as u32 - 1))
    }

    /// The slot at which the open list that the current instruction takes starts.
    pub(super) fn open_start(&self) -> i16 {
        let producer = self.proto().function().code[self.pc().index() - 1];
        self.slot_of(producer.open_results().expect("an open list has a producer"))
    }

    pub(super) fn poll(&mut self) {
        let state = self.state_here();
        self.op_with_state(Op::Poll, &[], state);
        self.path.iter_mut().for_each(|path| (path.snapshot, path.has_acted) = (state, false));
    }
}
