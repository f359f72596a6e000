//! The VM's state, and the owner through which a host runs it.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::mem::offset_of;
use std::ptr::{self, NonNull};
use std::rc::Rc;

use hashbrown::HashMap;

use crate::call::{Builtins, Exchange, Step, Stop, Wait};
use crate::compiled::{CodeStore, JitSettings};
use crate::error::Pending;
use crate::heap::{Anchors, Arena, Collector, Heap, Marker};
use crate::object::Interner;
use crate::poll::{Interrupter, Poll};
use crate::sample::{Activity, Sampler};
use crate::stack::MAIN_STACK_SLOTS;
use crate::table::Shapes;
use crate::{Event, Proto, Raised, Status, Str, Table, Tag, Thread, Value, Variable};

type WarningHandler = Box<dyn FnMut(&[u8], bool)>;

/// What native functions, and the host while it is inside [`State::enter`], work with.
#[repr(C)]
pub struct Vm {
    pub(crate) poll: Poll,
    pub(crate) base: *mut Value,
    /// The end of a native frame, or of an open list of values.
    pub(crate) top: *mut Value,
    pub(crate) stack_limit: *mut Value,
    pub(crate) thread: Thread,
    /// Changes when anything that an inline cache inherited does.
    pub(crate) epoch: u64,
    /// Nested protected calls, calls from tasks and resumes, over all coroutines.
    pub(crate) depth: u32,
    /// What a poll in compiled code calls.
    poll_service: Option<crate::Native>,
    /// What `type` gives for each tag.
    type_names: [Option<Str>; Tag::ALL.len()],
    /// What follows a native function that did not simply return.
    pub(crate) next_step: Step,
    pub(crate) heap: Heap,
    pub(crate) shapes: Shapes,
    pub(crate) code: CodeStore,
    pub(crate) jit_settings: JitSettings,
    pub(crate) gc: Collector,
    /// That of `math.random`, which compiled code draws from too.
    pub generator: crate::number::Generator,
    pub searchers: Option<fn(crate::SearchKind) -> crate::Searcher>,
    pub(crate) error: Pending,
    pub(crate) event_names: Vec<Str>,
    pub(crate) type_metatables: [Option<Table>; Tag::ALL.len()],
    /// The prototypes that have run, whose feedback is weak.
    pub(crate) warm_protos: Vec<Proto>,
    /// The part of the heap's byte count that is for their bodies.
    pub(crate) body_bytes: usize,
    pub(crate) sole_variables: Vec<Rc<Variable>>,
    /// Kept between uses to save allocating it.
    pub(crate) scratch: Vec<u8>,
    pub(crate) staged_text: Vec<u8>,
    /// Whether any array has been marked as being drained, which compiled stores must then look for.
    pub(crate) has_drained_arrays: bool,
    pub(crate) interrupter: Interrupter,
    pub(crate) warn: WarningHandler,
    pub(crate) sampler: Option<Sampler>,
    /// Set while a fiber runs.
    pub(crate) fiber: Option<NonNull<Exchange>>,
    /// Whether the steps are being taken on a fiber.
    pub(crate) is_nested: bool,
    pub(crate) anchors: Rc<RefCell<Anchors>>,
    extensions: HashMap<TypeId, Box<dyn Any>>,
    permanent: Option<Permanent>,
    pub(crate) strings: Interner,
}

/// The objects that live as long as the VM.
struct Permanent {
    builtins: Builtins,
    registry: Table,
    globals: Table,
    plain_table: Table,
    main_thread: Option<Thread>,
    memory_message: Str,
}

impl Vm {
    pub const BASE_OFFSET: i32 = offset_of!(Self, base) as i32;
    pub const TYPE_METATABLES_OFFSET: i32 = offset_of!(Self, type_metatables) as i32;
    pub const DEPTH_OFFSET: i32 = offset_of!(Self, depth) as i32;
    pub const STACK_LIMIT_OFFSET: i32 = offset_of!(Self, stack_limit) as i32;
    pub const POLL_SERVICE_OFFSET: i32 = offset_of!(Self, poll_service) as i32;
    pub const TYPE_NAMES_OFFSET: i32 = offset_of!(Self, type_names) as i32;

    fn new() -> Self {
        Self {
            poll: Poll::default(),
            base: ptr::null_mut(),
            top: ptr::null_mut(),
            stack_limit: ptr::null_mut(),
            // SAFETY: `populate` replaces it before anything reads it.
            thread: unsafe { Thread::from_address(align_of::<u64>() as u64) },
            epoch: 1,
            depth: 0,
            poll_service: None,
            type_names: [None; Tag::ALL.len()],
            next_step: Step::Stop(Stop::Finished),
            heap: Heap::new(),
            shapes: Shapes::new(),
            code: CodeStore::default(),
            jit_settings: JitSettings::default(),
            gc: Collector::new(),
            generator: crate::number::Generator::seeded([0; 2]),
            searchers: None,
            error: Pending::default(),
            event_names: Vec::new(),
            type_metatables: [None; Tag::ALL.len()],
            warm_protos: Vec::new(),
            body_bytes: 0,
            sole_variables: Vec::new(),
            scratch: Vec::new(),
            staged_text: Vec::new(),
            has_drained_arrays: false,
            interrupter: Interrupter::default(),
            warn: Box::new(|_, _| {}),
            sampler: None,
            fiber: None,
            is_nested: false,
            anchors: Rc::default(),
            extensions: HashMap::new(),
            permanent: None,
            strings: Interner::new(),
        }
    }

    fn populate(&mut self) -> Result<(), Raised> {
        self.intern_single_bytes();
        self.event_names = Event::NAMES.iter().map(|name| self.name(name)).collect();
        let (registry, globals, plain_table) = (self.new_table(), self.new_table(), self.new_table());
        self.watch(globals);
        let (builtins, memory_message) = (Builtins::new(self), self.name("not enough memory"));
        self.permanent =
            Some(Permanent { builtins, registry, globals, plain_table, main_thread: None, memory_message });
        self.poll_service = Some(self.builtins().service);
        self.type_names = Tag::ALL.map(|tag| Some(self.name(tag.type_name())));
        let main_thread = self.new_thread()?;
        main_thread.state().status = Status::Active;
        self.permanent.as_mut().expect("just set").main_thread = Some(main_thread);
        self.load_thread(main_thread);
        self.resize_stack(MAIN_STACK_SLOTS)?;
        registry.set_int(self, 1, main_thread.into())?;
        registry.set_int(self, 2, globals.into())
    }

    #[inline]
    fn permanent(&self) -> &Permanent {
        self.permanent.as_ref().expect("made with the VM")
    }

    #[inline]
    pub(crate) fn builtins(&self) -> &Builtins {
        &self.permanent().builtins
    }

    pub(crate) fn memory_message(&self) -> Str {
        self.permanent().memory_message
    }

    pub fn registry(&self) -> Table {
        self.permanent().registry
    }

    pub fn globals(&self) -> Table {
        self.permanent().globals
    }

    /// A table that no program sees, and so has no metatable.
    pub fn plain_table(&self) -> Table {
        self.permanent().plain_table
    }

    pub fn main_thread(&self) -> Thread {
        self.permanent().main_thread.expect("made with the VM")
    }

    /// This VM's one value of a type, for a library's own state. Being `Send`, it holds no Lua values.
    pub fn extension<T: Any + Send + Default>(&mut self) -> &mut T {
        let extension = self.extensions.entry(TypeId::of::<T>()).or_insert_with(|| Box::new(T::default()));
        extension.downcast_mut().expect("stored under its own type")
    }

    /// Lends an empty buffer that keeps its capacity from one use to the next.
    #[inline]
    pub fn with_buffer<R>(&mut self, work: impl FnOnce(&mut Self, &mut Vec<u8>) -> R) -> R {
        const KEPT_BYTES: usize = 64 << 10;
        let mut buffer = std::mem::take(&mut self.scratch);
        let result = work(self, &mut buffer);
        if buffer.capacity() <= KEPT_BYTES {
            buffer.clear();
            self.scratch = buffer;
        }
        result
    }

    /// Sets what receives each piece of a warning, and whether more pieces follow.
    pub fn set_warning_handler(&mut self, handler: impl FnMut(&[u8], bool) + 'static) {
        self.warn = Box::new(handler);
    }

    pub fn warn(&mut self, piece: &[u8], more: bool) {
        (self.warn)(piece, more);
    }

    pub(crate) fn trace_roots(marker: &mut Marker) {
        let (vm, permanent) = (&*marker.vm, marker.vm.permanent());
        let mut roots: Vec<Value> = vec![
            vm.thread.into(),
            permanent.main_thread.into(),
            permanent.registry.into(),
            permanent.globals.into(),
            permanent.plain_table.into(),
            permanent.memory_message.into(),
            vm.error.value,
        ];
        roots.extend(permanent.builtins.all().map(Value::from));
        roots.extend(vm.event_names.iter().copied().map(Value::from));
        roots.extend(vm.type_names.map(Value::from));
        roots.extend(vm.type_metatables.map(Value::from));
        roots.extend(&vm.gc.to_finalize);
        roots.extend(&vm.anchors.borrow().values);
        let strings = vm.strings.roots();
        marker.mark_all(roots);
        marker.mark_all(strings);
    }
}

/// A Lua state: a VM and the arena that holds its objects.
///
/// The host has a frame at the bottom of the main thread, which it uses as a native function uses its own.
pub struct State {
    // Objects are dropped before the VM, whose compiled code they may name.
    arena: Arena,
    vm: Box<Vm>,
}

impl Default for State {
    fn default() -> Self {
        let mut state = Self { arena: Arena::new(), vm: Box::new(Vm::new()) };
        state.enter(Vm::populate).expect("memory for an empty state");
        state
    }
}

impl State {
    /// Works with the VM. Nothing is collected meanwhile, and no value can leave but through the stack or a table.
    #[inline]
    pub fn enter<R: Send>(&mut self, work: impl FnOnce(&mut Vm) -> R + Send) -> R {
        self.enter_unchecked(work)
    }

    /// As [`State::enter`], for work that needs something which is not `Send`, such as a compiled `Function`. Nothing
    /// then stops a value from being kept past the next call, which may free it.
    #[inline]
    pub fn enter_unchecked<R>(&mut self, work: impl FnOnce(&mut Vm) -> R) -> R {
        self.arena.mutate(&mut self.vm, work)
    }

    /// The VM, which never moves, for a host that cannot work inside a closure. Between calls it may be used as
    /// [`State::enter_unchecked`] allows, since the arena's context is boxed and only a call collects.
    pub fn vm_pointer(&mut self) -> *mut Vm {
        &raw mut *self.vm
    }

    /// Calls the function below the last `args` values of the host's frame, which it and they leave. On success its
    /// results replace them, adjusted to `results` if given; on failure the error does, after it has been through the
    /// message handler at position `handler`.
    #[inline]
    pub fn call(
        &mut self,
        args: usize,
        results: Option<usize>,
        handler: Option<usize>,
    ) -> Result<(), crate::ErrorKind> {
        let mut stop = self.enter_unchecked(|vm| {
            let step = vm.begin_host_call(args, Wait::by_host(results, handler));
            vm.run(step)
        });
        while stop == Stop::Collect {
            self.vm.occupied_with(Activity::Collecting, |vm| self.arena.collect(vm));
            stop = self.enter_unchecked(|vm| vm.run(Step::PollTask));
        }
        self.vm.end_host_call()
    }

    /// Closes the main thread's pending variables and runs every finalizer, as closing a state does in the reference.
    /// Dropping the state does this too; a process that is about to exit can do just this.
    pub fn close(&mut self) {
        self.enter(|vm| vm.push(vm.builtins().close_state));
        // Errors of finalizers become warnings, which leaves only a termination.
        if self.call(0, Some(0), None).is_err() {
            self.vm.pop();
        }
    }
}

impl Drop for State {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.close();
        }
        self.vm.interrupter.detach();
        self.arena.close(&mut self.vm);
    }
}
