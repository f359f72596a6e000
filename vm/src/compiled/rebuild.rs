//! Reading a compiled frame through its frame state: to trace it, to show it, and to rebuild interpreted frames.

use super::{Parts, SavedFrame, Site, Source, Virtual};
use crate::call::Step;
use crate::heap::Marker;
use crate::stack::{Continuation, Link, RawFrame, RawKind, Resume, Target};
use crate::{Tag, Thread, UpvalueCell, Value, Vm};

/// A frame state's values, in order; `None` for those that are in their own slots.
type Values = Vec<Option<Value>>;

/// The values of a waiting compiled frame that the debug library has made real. The frame will not run again as it is.
pub(crate) struct Image {
    pub(crate) base: u32,
    values: Values,
}

#[derive(Clone, Copy)]
enum Built {
    Value(Value),
    Cell(UpvalueCell),
    Pending,
}

impl Vm {
    #[inline(always)]
    fn read_source(&self, base: *const Value, source: Source) -> u64 {
        match source {
            Source::Bits(bits) => bits,
            // SAFETY: the JIT gives words of the frame that it has written.
            Source::Word(word) => unsafe { base.cast::<u64>().offset(word as isize).read() },
            Source::Register(register) => self.code.registers[usize::from(register)],
        }
    }

    #[inline(always)]
    fn read_value(&self, base: *const Value, tag: Source, payload: Source) -> Value {
        let tag = Tag::ALL[usize::from(self.read_source(base, tag) as u8)];
        // SAFETY: the JIT gives the two parts of one value.
        unsafe { Value::from_parts(tag, if tag.has_payload() { self.read_source(base, payload) } else { 0 }) }
    }

    fn read_cell(&self, base: *const Value, payload: Source) -> UpvalueCell {
        // SAFETY: the JIT gives the address of a cell.
        unsafe { UpvalueCell::from_address(self.read_source(base, payload)) }
    }

    /// Reads a frame's values, and makes the objects that it did without.
    fn resolve(&mut self, thread: Thread, base: *mut Value, site: &Site) -> Values {
        let mut built: Vec<_> = site.objects.iter().map(|object| self.allocate_virtual(thread, base, object)).collect();
        for (index, object) in site.objects.iter().enumerate() {
            if let Virtual::Closure { proto, cells } = object {
                let closure = self.new_lua_closure(*proto, |vm, upvalue| match cells[upvalue] {
                    Parts::Object(cell) if let Built::Cell(cell) = built[cell as usize] => cell,
                    Parts::Value { payload, .. } => vm.read_cell(base, payload),
                    _ => unreachable!("a closure has cells"),
                });
                built[index] = Built::Value(closure.into());
            }
        }
        let read = |parts| match parts {
            Parts::Value { tag, payload } => Some(self.read_value(base, tag, payload)),
            Parts::Object(object) if let Built::Value(value) = built[object as usize] => Some(value),
            Parts::Object(_) | Parts::InSlot => None,
        };
        let value = |parts| read(parts).expect("an object holds values");
        for (object, &built) in site.objects.iter().zip(&built) {
            match (object, built) {
                (Virtual::Table { fields, items, .. }, Built::Value(table)) => {
                    let table = table.as_table().expect("just made");
                    (0..).zip(fields).for_each(|(slot, &field)| table.set_slot(slot, value(field)));
                    (1..).zip(items).for_each(|(index, &item)| table.set_element(index, value(item)));
                }
                (&Virtual::Cell { value: content, .. }, Built::Cell(cell)) => cell.set(value(content)),
                _ => {}
            }
        }
        site.values.iter().map(|saved| read(saved.parts)).collect()
    }

    fn allocate_virtual(&mut self, thread: Thread, base: *mut Value, object: &Virtual) -> Built {
        match *object {
            Virtual::Table { layout, shape, ref items, .. } => {
                Built::Value(self.rebuild_table(layout, shape, items.len() as u32).into())
            }
            Virtual::Closure { .. } => Built::Pending,
            Virtual::Text { ref pieces } => {
                let read = |piece: &Parts| match *piece {
                    Parts::Value { tag, payload } => self.read_value(base, tag, payload),
                    _ => unreachable!("the pieces of a text are real"),
                };
                let pieces: Vec<_> = pieces.iter().map(read).collect();
                Built::Value(self.make_text(&pieces).into())
            }
            Virtual::Cell { open_at: Some(slot), .. } => {
                Built::Cell(self.capture(thread, base.wrapping_offset(slot.into())).0)
            }
            Virtual::Cell { open_at: None, .. } => Built::Cell(self.new_closed_cell(Value::NIL)),
        }
    }

    fn retained_by(&self, frame: RawFrame, site: &Site) -> impl Iterator<Item = Value> {
        site.retained.iter().map(move |&(tag, owner)| self.read_value(frame.base, Source::Bits(tag as u64), owner))
    }

    /// Whether a collection can change what a frame that waits at a poll has read, and free what that led to.
    pub(crate) fn holds_weak_table(&self, frame: RawFrame) -> bool {
        let RawKind::Compiled { site, .. } = frame.kind else { return false };
        let contents = site.objects.iter().flat_map(|object| match object {
            Virtual::Table { fields, items, .. } => [&fields[..], &items[..]],
            Virtual::Cell { value, .. } => [std::slice::from_ref(value), &[]],
            Virtual::Closure { .. } | Virtual::Text { .. } => [&[][..]; 2],
        });
        let saved = site.values.iter().map(|saved| &saved.parts).chain(contents.flatten());
        let saved = saved.filter_map(|&parts| match parts {
            Parts::Value { tag, payload } => Some(self.read_value(frame.base, tag, payload)),
            Parts::Object(_) | Parts::InSlot => None,
        });
        // The constants of invalid code may have been freed, and its frames leave anyway.
        let code = Some(&self.code.all[&site.code]).filter(|code| code.is_valid);
        let constants = code.into_iter().flat_map(|code| &code.compiled.held.values).copied();
        let mut tables = saved.chain(self.retained_by(frame, site)).chain(constants).filter_map(Value::as_table);
        tables.any(|table| table.metatable().is_some_and(|metatable| self.weakness_from(metatable).is_some()))
    }

    fn image_index(thread: Thread, frame: RawFrame) -> Option<usize> {
        let state = thread.state();
        state.images.iter().position(|image| state.slot_at(image.base) == frame.base)
    }

    fn ensure_image<'a>(&mut self, thread: Thread, frame: RawFrame, site: &Site) -> &'a mut Values {
        let index = Self::image_index(thread, frame).unwrap_or_else(|| {
            let image =
                Image { base: thread.state().offset_of(frame.base), values: self.resolve(thread, frame.base, site) };
            self.leave_on_return(frame);
            thread.state().images.push(image);
            thread.state().images.len() - 1
        });
        &mut thread.state().images[index].values
    }

    /// The value of an entry of a waiting compiled frame.
    pub(crate) fn read_saved(&mut self, thread: Thread, frame: RawFrame, entry: usize) -> Value {
        let RawKind::Compiled { site, .. } = frame.kind else { unreachable!("only compiled frames have entries") };
        let saved = site.values[entry];
        let value = match saved.parts {
            Parts::Value { tag, payload } if Self::image_index(thread, frame).is_none() => {
                Some(self.read_value(frame.base, tag, payload))
            }
            Parts::InSlot => None,
            _ => self.ensure_image(thread, frame, site)[entry],
        };
        // SAFETY: a value that is not saved is in its slot.
        value.unwrap_or_else(|| unsafe { Value::load(frame.base.offset(saved.slot.into())) })
    }

    pub(crate) fn write_saved(&mut self, thread: Thread, frame: RawFrame, entry: usize, value: Value) {
        let RawKind::Compiled { site, .. } = frame.kind else { unreachable!("only compiled frames have entries") };
        match &mut self.ensure_image(thread, frame, site)[entry] {
            Some(saved) => *saved = value,
            // SAFETY: a value that is not saved is in its slot.
            None => unsafe { value.store(frame.base.offset(site.values[entry].slot.into())) },
        }
    }

    /// The values with which to rebuild a frame of the running thread.
    pub(crate) fn take_saved(&mut self, frame: RawFrame, site: &Site) -> Values {
        match Self::image_index(self.thread, frame) {
            Some(index) => self.thread.state().images.swap_remove(index).values,
            None => self.resolve(self.thread, frame.base, site),
        }
    }

    /// Replaces the compiled frame at `base` with its outermost `depth` frames, for which the stack has room.
    pub(crate) fn rebuild_frames(&mut self, base: *mut Value, site: &Site, values: Values, depth: usize) {
        let end = site.frames.get(depth).map_or(i16::MAX, SavedFrame::link_slot);
        let slot = |offset: i16| base.wrapping_offset(offset.into());
        // SAFETY: the frames lie where the interpreter would have them, and every value has been read.
        unsafe {
            let outermost = Link::load(slot(-1));
            for (saved, value) in site.values.iter().zip(values).filter(|(saved, _)| saved.slot < end) {
                value.inspect(|value| value.store(slot(saved.slot)));
            }
            for (index, frame) in site.frames[..depth].iter().enumerate() {
                let link = if index == 0 { outermost } else { self.link_to(base, &site.frames[index - 1]) };
                link.with(if frame.is_tail_call { Link::TAIL_BITS } else { 0 }).store(slot(frame.link_slot()));
                if frame.inlined_varargs.is_some() {
                    let moved = frame.base as i16 - 1;
                    Link::new(Target::Vararg((moved - frame.link_slot()) as u32)).store(slot(moved));
                }
                match frame.position {
                    Some((proto, _)) => self.prepare(proto),
                    // Compiled code counts a `pcall` only for the length of a real call.
                    None if site.takes_results => {}
                    None => self.count_nesting(),
                }
            }
        }
    }

    /// The link of a function that a rebuilt frame has called.
    ///
    /// # Safety
    /// `base` must be that of the compiled frame.
    unsafe fn link_to(&mut self, base: *mut Value, caller: &SavedFrame) -> Link {
        let Some((proto, pc)) = caller.position else { return caller.protected_link() };
        if SavedFrame::call_register(proto, pc).is_some() {
            return Link::after_call(proto.exec_at(pc.plus(1)));
        }
        let count = caller.concatenation().map_or(0, |[_, first, last]| u32::from(last.0 - first.0 - 1));
        let continuation = Continuation { pc: proto.exec_at(pc), resume: Resume::Finish, first: 0, count };
        // SAFETY: the slot is the first past the caller's registers.
        unsafe { base.add(usize::from(caller.callee_slot()) - 1).cast::<Continuation>().write(continuation) };
        Link::new(Target::Continue((caller.callee_slot() + 1 - caller.base).into()))
    }

    /// Goes on in the interpreter from an exit of the frame at `base`.
    pub(super) fn leave_at_exit(&mut self, site: &Site) -> Step {
        let rest = site.open_rest.map_or(0..0, |rest| {
            usize::from(rest.slot)..usize::from(rest.slot) + self.read_source(self.base, rest.count) as usize
        });
        // SAFETY: the list is in the frame.
        let rest: Vec<_> = rest.map(|slot| unsafe { Value::load(self.base.add(slot)) }).collect();
        let values = self.resolve(self.thread, self.base, site);
        self.rebuild_frames(self.base, site, values, site.frames.len());
        let step = self.enter_innermost(self.base, site);
        rest.into_iter().for_each(|value| self.push(value));
        step
    }

    fn enter_innermost(&mut self, base: *mut Value, site: &Site) -> Step {
        let innermost = site.frames.last().expect("a frame state has a frame");
        let (proto, pc) = innermost.position.expect("only a Lua function has instructions");
        self.base = base.wrapping_add(innermost.base.into());
        if let Some(length) = site.open_length {
            let first = proto.function().code[pc.index() - 1].open_results().expect("the list has a producer");
            self.top = self.base.wrapping_add(first.index() + usize::from(length));
        }
        match innermost.concatenation().filter(|_| innermost.last_unjoined.is_some()) {
            Some([dst, first, last]) => self.continue_concat(self.at(proto.exec_at(pc)), dst, first, last),
            None => Step::Interpret(proto.exec_at(pc)),
        }
    }

    /// Goes on in the interpreter when the frame at `base` returns to compiled code that must not run.
    #[cold]
    pub(super) fn leave_after_call(&mut self, return_address: usize, count: u32) -> Step {
        let site = self.code.site(return_address);
        let callee = self.base.wrapping_sub(1);
        // SAFETY: the results start in the function slot.
        let results: Vec<_> = (0..count as usize).map(|index| unsafe { Value::load(callee.add(index)) }).collect();
        let base = self.base.wrapping_sub(site.callee_distance.into());
        let frame = RawFrame { base, kind: RawKind::Compiled { site, callee } };
        let values = self.take_saved(frame, site);
        self.rebuild_frames(base, site, values, site.frames.len());
        if !site.takes_results {
            return self.enter_innermost(base, site);
        }
        let innermost = site.frames.last().expect("a frame state has a frame");
        // SAFETY: `base` is the compiled frame's.
        let link = unsafe { self.link_to(base, innermost) };
        self.top = base.wrapping_add(innermost.callee_slot().into());
        self.base = self.top.wrapping_add(1);
        results.into_iter().for_each(|result| self.push(result));
        Step::Return(link)
    }
}

impl Marker<'_, '_> {
    pub(crate) fn trace_compiled_frame(&mut self, thread: Thread, frame: RawFrame, site: &Site) {
        self.vm.code.note_frame(site.code);
        let outermost = &site.frames[0];
        if let (Some((proto, _)), None) = (outermost.position, outermost.inlined_varargs) {
            self.mark_slots(frame.varargs(proto.function().params));
        }
        let slot = |saved: &super::Saved| frame.base.wrapping_offset(saved.slot.into());
        if let Some(index) = Vm::image_index(thread, frame) {
            for (saved, value) in site.values.iter().zip(&thread.state().images[index].values) {
                match *value {
                    Some(value) => self.mark(value),
                    None => self.mark_slots(slot(saved)..slot(saved).wrapping_add(1)),
                }
            }
            return;
        }
        for saved in &site.values {
            match saved.parts {
                Parts::InSlot => self.mark_slots(slot(saved)..slot(saved).wrapping_add(1)),
                parts => self.mark_parts(frame, &[parts]),
            }
        }
        // What came out of a weak table must be free to go, or a loop that waits for that would never end. The frame
        // leaves compiled code when it does.
        if !site.retained.is_empty() && self.vm.code.is_valid(site.code) && !self.vm.holds_weak_table(frame) {
            let retained: Vec<_> = self.vm.retained_by(frame, site).collect();
            self.mark_all(retained);
        }
        for object in &site.objects {
            match object {
                Virtual::Table { shape, fields, items, .. } => {
                    self.mark_shape(*shape);
                    if let crate::Meta::Shared(metatable) = self.vm.shape(*shape).family().meta {
                        self.mark(metatable);
                    }
                    [fields, items].into_iter().for_each(|parts| self.mark_parts(frame, parts));
                }
                Virtual::Cell { value, .. } => self.mark_parts(frame, &[*value]),
                Virtual::Text { pieces } => self.mark_parts(frame, pieces),
                Virtual::Closure { proto, cells } => {
                    self.mark_part(*proto);
                    for &cell in cells {
                        if let Parts::Value { payload, .. } = cell {
                            self.mark_part(self.vm.read_cell(frame.base, payload));
                        }
                    }
                }
            }
        }
    }

    fn mark_parts(&mut self, frame: RawFrame, all: &[Parts]) {
        for &parts in all {
            if let Parts::Value { tag, payload } = parts {
                self.mark(self.vm.read_value(frame.base, tag, payload));
            }
        }
    }
}
