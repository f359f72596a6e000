//! Merging paths, forwards and round loops.
//!
//! Paths first *align*: they allocate objects and move locals to the stack until they agree on both. Then they hold
//! corresponding values in the same order, and each value on which they differ becomes block parameters.

use hashbrown::HashMap;
use mihir_vm::bytecode::{Reg, RegSet};
use mihir_vm::{Tag, TagSet};

use super::Builder;
use super::path::{InSlot, Kind, Path};
use super::value::{Lua, UNIT_TAGS};
use crate::ir::{Args, BlockId, Op, Repr, Val};

/// What one path must do to be more like another.
#[derive(Clone)]
enum Concession {
    Allocate(Val),
    MoveToSlot(InSlot),
}

/// Which parts of a merged value are parameters.
#[derive(Clone, Copy, Default, PartialEq)]
struct Params {
    tag: bool,
    payload: Option<Repr>,
}

/// Names a value across the attempts at a loop: a slot, or a place among an object's contents.
type Home = (Option<Val>, usize);

/// What a loop is assumed not to do.
pub struct Assumptions {
    /// The values that the loop changes, with the tags that it gives them beside those that they enter with.
    changed: HashMap<Home, TagSet>,
    concessions: Vec<Concession>,
}

/// What one copy of a loop tells the next, which saves it some attempts.
#[derive(Default)]
pub struct LoopHint {
    pub is_unpeelable: bool,
    /// The tags that the loop has given to its function's registers, where it changed their type.
    widened: HashMap<Reg, TagSet>,
}

fn home_of(reg: Reg, base: u16) -> Home {
    (None, usize::from(base) + reg.index() + 1)
}

impl Assumptions {
    pub fn new(written: RegSet, base: u16, hint: &LoopHint) -> Self {
        let changed =
            written.iter().map(|reg| (home_of(reg, base), hint.widened.get(&reg).copied().unwrap_or_default()));
        Self { changed: changed.collect(), concessions: Vec::new() }
    }
}

impl LoopHint {
    pub fn learn(&mut self, assumptions: &Assumptions, base: u16) {
        for (&(_, index), &tags) in
            assumptions.changed.iter().filter(|((object, _), tags)| object.is_none() && tags.only().is_none())
        {
            let reg = index.checked_sub(usize::from(base) + 1).and_then(|reg| u8::try_from(reg).ok());
            self.widened.extend(reg.map(|reg| (Reg(reg), tags)));
        }
    }
}

pub struct Header {
    pub entry: Path,
    pub path: Path,
    block: BlockId,
    params: Vec<Params>,
}

fn homes(path: &Path) -> impl Iterator<Item = Home> {
    let contents =
        path.objects.iter().flat_map(|object| (0..object.contents.len()).map(|index| (Some(object.id), index)));
    (0..(path.end() + 1) as usize).map(|index| (None, index)).chain(contents)
}

/// The first step towards aligning two paths whose objects are in order: which of them must concede, and what.
fn find_disagreement(paths: [&Path; 2]) -> Option<(usize, Concession)> {
    for (side, other) in [(0, 1), (1, 0)] {
        if let Some(local) = paths[other].in_slot.iter().find(|local| paths[side].in_slot(local.slot).is_none()) {
            return Some((side, Concession::MoveToSlot(local.clone())));
        }
    }
    if paths.iter().all(|path| path.objects.is_empty()) {
        return None;
    }
    let index_in = |path: &Path, value: Lua| path.objects.iter().position(|object| object.id == value.payload);
    paths[0].values().zip(paths[1].values()).find_map(|(a, b)| match (index_in(paths[0], a), index_in(paths[1], b)) {
        (None, None) => None,
        (Some(first), Some(second))
            if first == second && paths[0].objects[first].is_like(&paths[1].objects[second]) =>
        {
            None
        }
        (_, Some(_)) => Some((1, Concession::Allocate(b.payload))),
        (Some(_), None) => Some((0, Concession::Allocate(a.payload))),
    })
}

fn payload_repr(tags: TagSet) -> Repr {
    if tags == TagSet::of(Tag::Float) { Repr::Float } else { Repr::Word }
}

/// Whether a value has a payload to pass on. That of a nil may be the cursor of a traversal.
fn has_payload(value: Lua) -> bool {
    value.payload != Val::UNDEFINED && (!value.tags.is_within(UNIT_TAGS) || !value.tag.is_inst())
}

impl Builder<'_> {
    /// Drops what the current instruction and those after it cannot use.
    fn prune(&self, path: &mut Path) {
        let (live, base) = (self.layout().live_before(self.pc()), self.frame().saved.base as i16);
        let open = path.open.map_or(0..0, |open| self.open_start()..open.end);
        // Another path may have in a register what this one has in a slot, and must not be cut short of it.
        let mut end = path.in_slot.iter().map(|local| local.slot + 1).fold(base, i16::max);
        for slot in base..path.end() {
            if open.contains(&slot) || u8::try_from(slot - base).is_ok_and(|reg| live.contains(Reg(reg))) {
                end = end.max(slot + 1);
            } else {
                path.set(slot, Lua::DEAD);
            }
        }
        path.pad_to(end);
        path.order_objects();
    }

    fn concede(&mut self, path: Path, concession: Concession) -> Path {
        let end = path.end();
        self.resume(Some(path));
        match concession {
            Concession::Allocate(id) => _ = self.allocate(id, super::escape::Cause::Merge),
            Concession::MoveToSlot(local) => self.move_to_slot(local),
        }
        let mut path = self.resume(None).expect("a concession cannot leave");
        path.pad_to(end);
        path.order_objects();
        path
    }

    /// Makes one current path of some that wait at the current instruction.
    pub(super) fn merge(&mut self, mut paths: Vec<Path>) {
        if paths.len() <= 1 {
            self.resume(paths.pop());
            return;
        }
        paths.iter_mut().for_each(|path| self.prune(path));
        let end = paths.iter().map(Path::end).max().unwrap_or(0);
        paths.iter_mut().for_each(|path| path.pad_to(end));
        while let Some((index, concession)) = (1..paths.len()).find_map(|other| {
            find_disagreement([&paths[0], &paths[other]]).map(|(side, concession)| (side * other, concession))
        }) {
            let conceded = self.concede(paths.remove(index), concession);
            paths.insert(index, conceded);
        }

        let block = self.function.add_block();
        self.function[block].is_rare = paths.iter().all(|path| path.is_mixed);
        let columns: Vec<Vec<Lua>> = paths.iter().map(|path| path.values().collect()).collect();
        let mut merged = paths[0].clone();
        let mut all_params = Vec::with_capacity(columns[0].len());
        for (index, value) in merged.values_mut().enumerate() {
            let (joined, params) = self.join(block, columns.iter().map(|column| column[index]));
            *value = joined;
            all_params.push(params);
        }
        for path in &paths[1..] {
            self.absorb(&mut merged, path);
        }
        paths.into_iter().for_each(|path| self.jump_with(path, block, &all_params));
        merged.block = block;
        merged.allocated.clear();
        self.resume(Some(merged));
    }

    /// Keeps in `merged` only the facts that also hold on an aligned path.
    fn absorb(&mut self, merged: &mut Path, other: &Path) {
        merged.shapes.retain(|fact| other.shapes.contains(fact));
        merged.snapshot = merged.snapshot.filter(|&state| other.snapshot == Some(state));
        for local in &mut merged.in_slot {
            local.is_to_close |= other.in_slot(local.slot).is_some_and(|same| same.is_to_close);
        }
        for (object, twin) in merged.objects.iter_mut().zip(&other.objects) {
            if object.id != twin.id {
                self.note_merged(object.id, twin.id);
            }
            if let (Kind::Table { layout, .. }, Kind::Table { layout: other, .. }) = (&mut object.kind, &twin.kind) {
                *layout = layout.or_larger(*other);
            }
        }
    }

    fn join(&mut self, block: BlockId, mut values: impl Iterator<Item = Lua> + Clone) -> (Lua, Params) {
        let first = values.clone().next().expect("there are paths");
        let tags = values.clone().fold(TagSet::EMPTY, |tags, value| tags.union(value.tags));
        if values.clone().any(Lua::is_dead) {
            return (Lua::DEAD, Params::default());
        }
        if first.is_virtual() || values.clone().all(|value| value.is_same_as(first)) {
            return (Lua { tags, ..first }, Params::default());
        }
        let shared = match values.clone().any(has_payload) {
            true => values.all(|value| value.payload == first.payload).then_some(first.payload),
            false => Some(Val::UNDEFINED),
        };
        self.add_params(block, tags, shared)
    }

    /// Makes a value of parameters. Its payload is `shared`, if all paths have that.
    fn add_params(&mut self, block: BlockId, tags: TagSet, shared: Option<Val>) -> (Lua, Params) {
        let repr = payload_repr(tags);
        let shared = shared.filter(|&payload| self.function.repr(payload) == Repr::Word || repr == Repr::Float);
        let params = Params { tag: tags.only().is_none(), payload: shared.is_none().then_some(repr) };
        let tag = match tags.only() {
            Some(tag) => self.int(tag as i64),
            None => self.function.add_param(block, Repr::Word),
        };
        (Lua { tag, payload: shared.unwrap_or_else(|| self.function.add_param(block, repr)), tags }, params)
    }

    fn jump_with(&mut self, path: Path, block: BlockId, all_params: &[Params]) {
        let values: Vec<_> =
            path.values().zip(all_params).filter(|&(_, &params)| params != Params::default()).collect();
        self.resume(Some(path));
        let mut args = Args::new();
        for (value, params) in values {
            if params.tag {
                args.push(self.tag_of(value));
            }
            if let Some(repr) = params.payload {
                let payload = if has_payload(value) { value.payload } else { Val::UNDEFINED };
                args.push(self.op(Op::Cast(repr), &[payload]));
            }
        }
        self.op(Op::Jump(block), &args);
    }

    /// Ends the current path at a new loop header, and goes on from there.
    pub(super) fn open_loop(&mut self, assumptions: &Assumptions) -> Option<Header> {
        let mut entry = self.resume(None)?;
        self.prune(&mut entry);
        for concession in &assumptions.concessions {
            let applies = match concession {
                Concession::Allocate(id) => entry.object(*id).is_some(),
                Concession::MoveToSlot(local) => entry.in_slot(local.slot).is_none(),
            };
            if applies {
                entry = self.concede(entry, concession.clone());
            }
        }
        let block = self.function.add_block();
        let (mut path, mut params) = (entry.clone(), Vec::new());
        for (value, home) in path.values_mut().zip(homes(&entry)) {
            let (joined, made) =
                match assumptions.changed.get(&home).filter(|_| !value.is_dead() && !value.is_virtual()) {
                    Some(&more) => self.add_params(block, value.tags.union(more), None),
                    None => (*value, Params::default()),
                };
            *value = joined;
            params.push(made);
        }
        self.jump_with(entry.clone(), block, &params);
        path.block = block;
        path.allocated.clear();
        path.shapes.clear();
        self.resume(Some(path.clone()));
        Some(Header { entry, path, block, params })
    }

    /// Adds a back edge, or weakens the assumptions that it breaks and returns false.
    pub(super) fn close_loop(&mut self, header: &Header, mut path: Path, assumptions: &mut Assumptions) -> bool {
        self.prune(&mut path);
        path.pad_to(header.path.end());
        path.order_objects();
        while let Some((side, concession)) = find_disagreement([&header.path, &path]) {
            if side == 0 {
                assumptions.concessions.push(concession);
                return false;
            }
            path = self.concede(path, concession);
        }
        let mut held = true;
        for (((assumed, actual), params), home) in
            header.path.values().zip(path.values()).zip(&header.params).zip(homes(&header.path))
        {
            let is_unchanged = assumed.is_dead() || assumed.is_virtual() || actual.is_same_as(assumed);
            let has_its_type = actual.tags.is_within(assumed.tags) || assumed.is_dead();
            if !has_its_type || !(is_unchanged || *params != Params::default()) {
                // Going up by one tag at a time could take many attempts.
                let steps =
                    [assumed.tags, TagSet::NUMBER, TagSet::BOOLEAN, assumed.tags.union(actual.tags).with(Tag::Nil)];
                let is_first_change = assumed.tags.only().is_some();
                let wider = steps.into_iter().find(|&tags| {
                    assumed.tags.union(actual.tags).is_within(tags) && (is_first_change || tags == assumed.tags)
                });
                let tags = assumptions.changed.entry(home).or_default();
                *tags = tags.union(wider.unwrap_or(TagSet::ALL));
                held = false;
            }
        }
        if held {
            self.absorb(&mut header.path.clone(), &path);
            self.jump_with(path, header.block, &header.params);
        }
        held
    }
}
