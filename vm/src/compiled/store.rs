//! The compiled code that exists: finding it from a return address, invalidating it and freeing it.

use std::cell::Cell;

use hashbrown::HashMap;

use super::{Compiled, Held, Jit, Request, Site, Stubs};
use crate::bytecode::Pc;
use crate::heap::{Marker, Verdict};
use crate::stack::{Link, RawFrame, RawKind};
use crate::{Proto, Tag, Vm};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CodeId(pub u32);

pub(super) struct Code {
    pub(super) request: Request,
    pub(super) compiled: Compiled,
    pub(super) is_valid: bool,
    /// Whether the running collection has found a frame of it.
    has_frames: bool,
    /// How often its speculations have failed.
    pub(super) failures: u32,
}

#[derive(Default)]
pub(crate) struct CodeStore {
    /// The registers at an exit.
    pub(super) registers: [u64; 32],
    /// Machine code counts its polls, its exits and its calls of the interpreter here.
    pub(super) departures: u64,
    pub(super) jit: Option<Box<dyn Jit>>,
    pub(super) interpreter_stub: Option<usize>,
    pub(super) stubs: Option<Stubs>,
    pub(super) all: HashMap<CodeId, Code>,
    by_return_address: HashMap<usize, *const Site>,
    /// Recursion, and an error that is raised again and again, ask for the same one.
    last_site: Cell<Option<&'static Site>>,
    /// The code being compiled, and whether what it has assumed so far still holds.
    pub(super) compiling: Option<(CodeId, bool)>,
    pub(super) issued_ids: u32,
    /// The sum of the `work` of every compile.
    pub(super) work: usize,
    /// How much code has been freed along with its function.
    short_lived: u32,
    pub(crate) invalidations: u64,
    pub(crate) has_compiled: bool,
}

impl CodeStore {
    /// The site lives as long as any frame returns to it.
    pub(crate) fn site(&self, return_address: usize) -> &'static Site {
        self.last_site.get().filter(|site| site.return_address == return_address).unwrap_or_else(|| {
            // SAFETY: sites never move, and are unlisted and forgotten when their code is freed.
            let site = unsafe { &*self.by_return_address[&return_address] };
            self.last_site.set(Some(site));
            site
        })
    }

    /// The valid code that has an instruction at `address`, and the calls that it stands for, outermost first.
    pub(crate) fn source_of(&self, address: usize) -> Option<(CodeId, &[(Proto, Pc)])> {
        let mut valid = self.all.iter().filter(|(_, code)| code.is_valid);
        valid.find_map(|(&id, code)| Some((id, code.compiled.source_map.stack_at(address)?)))
    }

    pub(crate) fn is_valid(&self, id: CodeId) -> bool {
        self.compiling == Some((id, true)) || self.all.get(&id).is_some_and(|code| code.is_valid)
    }

    /// How many more thresholds a function or a loop must pass. In a program that keeps loading and dropping chunks, most
    /// are gone before they repay a compile.
    pub(super) fn reluctance(&self) -> u32 {
        (self.short_lived / 32).min(15)
    }

    /// Keeps code through the running collection. What it names stays weak: a frame state has all that a frame needs.
    pub(super) fn note_frame(&mut self, id: CodeId) {
        self.all.get_mut(&id).expect("a frame keeps its code").has_frames = true;
    }

    pub(super) fn add(&mut self, request: Request, compiled: Compiled) {
        self.stubs = Some(compiled.stubs);
        self.work += compiled.work;
        let calls = compiled.sites.iter().filter(|site| site.return_address != 0);
        self.by_return_address.extend(calls.map(|site| (site.return_address, std::ptr::from_ref(site))));
        self.all.insert(request.id, Code { request, compiled, is_valid: true, has_frames: false, failures: 0 });
        self.has_compiled = true;
    }
}

impl Vm {
    pub(crate) fn add_dependent(&self, dependents: &mut Vec<CodeId>, code: CodeId) {
        if dependents.last() != Some(&code) {
            if dependents.len() == dependents.capacity() {
                dependents.retain(|&other| self.code.is_valid(other));
            }
            dependents.push(code);
        }
    }

    pub(crate) fn any_valid(&self, dependents: &[CodeId]) -> bool {
        dependents.iter().any(|&code| self.code.is_valid(code))
    }

    /// Returns whether any was still valid.
    pub(crate) fn invalidate_all(&mut self, dependents: Vec<CodeId>, reason: &'static str) -> bool {
        let any = self.any_valid(&dependents);
        dependents.into_iter().for_each(|code| self.invalidate(code, reason));
        any
    }

    pub(crate) fn invalidate_everything(&mut self, reason: &'static str) {
        self.invalidate_all(self.code.all.keys().copied().collect(), reason);
    }

    /// Stops new entries to the code. Its frames leave it when the calls that they wait for return.
    pub(super) fn invalidate(&mut self, id: CodeId, reason: &'static str) {
        if self.code.compiling == Some((id, true)) {
            self.code.compiling = Some((id, false));
        }
        let Some(code) = self.code.all.get_mut(&id).filter(|code| code.is_valid) else { return };
        code.is_valid = false;
        let request = code.request;
        self.code.invalidations += 1;
        self.log(format_args!("invalidate {}: {reason}", request.describe()));
        self.uninstall(request);
    }

    /// Marks the running thread's frames of invalid code. The VM does so before it returns to any compiled frame.
    #[inline(always)]
    pub(super) fn check_invalidations(&mut self) {
        if self.thread.state().seen_invalidations != self.code.invalidations {
            self.leave_invalid_frames();
        }
    }

    /// The frame at `base` must have a link, whatever else it has.
    #[cold]
    fn leave_invalid_frames(&mut self) {
        self.thread.state().seen_invalidations = self.code.invalidations;
        for frame in self.raw_frames(self.thread) {
            if matches!(frame.kind, RawKind::Compiled { site, .. } if !self.code.is_valid(site.code)) {
                self.leave_on_return(frame);
            }
        }
    }

    /// Makes a frame, if it is compiled, go on in the interpreter.
    pub(crate) fn leave_on_return(&self, frame: RawFrame) {
        if let RawKind::Compiled { callee, .. } = frame.kind {
            // SAFETY: `callee` is a function slot.
            unsafe { Link::load(callee).with(Link::LEAVE_BITS).store(callee) }
        }
    }
}

impl Marker<'_, '_> {
    /// Invalidates the code that names something dead, and frees the invalid code that has no frames.
    pub(crate) fn purge_code(&mut self, verdict: Verdict) {
        self.vm.code.last_site.set(None);
        let mut all = std::mem::take(&mut self.vm.code.all);
        all.retain(|_, code| {
            if code.is_valid && !self.keep_held(&code.compiled.held, verdict) {
                code.is_valid = false;
                self.vm.code.invalidations += u64::from(code.has_frames);
                if verdict.is_dead(code.request.proto) {
                    self.vm.code.short_lived = self.vm.code.short_lived.saturating_add(1);
                } else {
                    self.vm.log(format_args!(
                        "invalidate {}: an object that it names was collected",
                        code.request.describe()
                    ));
                    self.vm.uninstall(code.request);
                }
            }
            let is_kept = std::mem::take(&mut code.has_frames) || code.is_valid;
            if !is_kept {
                code.compiled
                    .sites
                    .iter()
                    .for_each(|site| _ = self.vm.code.by_return_address.remove(&site.return_address));
            }
            is_kept
        });
        self.vm.code.all = all;
    }

    /// Keeps the strings and shapes that code names, if all else that it names is alive.
    fn keep_held(&mut self, held: &Held, verdict: Verdict) -> bool {
        let is_whole = !held.values.iter().any(|&value| value.tag() != Tag::Str && verdict.is_dead_value(value))
            && !held.protos.iter().any(|&proto| verdict.is_dead(proto))
            && !held.cells.iter().any(|&cell| verdict.is_dead(cell))
            && held.shapes.iter().all(|&shape| self.keep_shape(verdict, shape));
        if is_whole {
            self.mark_all(held.values.iter().copied());
        }
        is_whole
    }
}
