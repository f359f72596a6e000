//! The heap: objects in gc-arena, and the count of bytes that paces collection.
//!
//! Allocation never collects. It counts bytes and asks for a collection at the next poll. Collections are whole
//! cycles during which no Lua runs, so stores need no barrier.

mod allocator;
mod anchor;
mod blocks;
mod collect;
mod huge;
mod mapped;
mod pages;
mod pool;
mod residence;
mod trace;
mod weak;

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr::NonNull;

pub use allocator::FreeLists;
pub use anchor::Anchor;
pub(crate) use anchor::Anchors;
use blocks::{Blocks, MAX_BLOCK_BYTES};
pub(crate) use collect::{Arena, Collector};
pub use collect::{GcMode, GcSettings, address_space_bytes};
use gc_arena::{Collect, Gc, Mutation};
pub use pool::{Pool, PoolKind};
pub(crate) use trace::{Marker, Verdict};
pub(crate) use weak::Weakness;

use crate::poll::Request;
use crate::{Raised, Vm};

/// Declares a copyable pointer to an object on the heap.
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident($data:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name(std::ptr::NonNull<$data>);

        impl $name {
            /// # Safety
            /// `address` must be that of a live object of this kind.
            #[inline(always)]
            pub unsafe fn from_address(address: u64) -> Self {
                // SAFETY: the caller's promise.
                Self(unsafe { std::ptr::NonNull::new_unchecked(address as *mut $data) })
            }

            #[inline(always)]
            pub fn address(self) -> u64 {
                self.0.as_ptr() as u64
            }

            #[inline(always)]
            fn data<'a>(self) -> &'a $data {
                // SAFETY: no handle is held across a collection unless the collector traces it.
                unsafe { self.0.as_ref() }
            }
        }

        impl $crate::heap::Handle for $name {
            #[inline(always)]
            fn object(self) -> std::ptr::NonNull<()> {
                self.0.cast()
            }

            #[inline(always)]
            fn trace(self, marker: &mut $crate::heap::Marker) {
                $crate::heap::Object::trace(self.0, marker)
            }
        }
    };
    ($(#[$doc:meta])* $name:ident($data:ty) by identity) => {
        $crate::heap::handle!($(#[$doc])* #[derive(PartialEq, Eq, Hash, Debug)] $name($data));
    };
}
pub(crate) use handle;

pub(crate) trait Handle: Copy {
    fn object(self) -> NonNull<()>;

    fn trace(self, marker: &mut Marker);
}

/// The head of an object. A tail of words follows it, whose number is one of [`TAIL_WORDS`].
pub(crate) trait Object: Sized + 'static {
    /// Marks what the object refers to.
    fn trace(this: NonNull<Self>, marker: &mut Marker);

    /// Frees what the object owns outside the arena. It may not look at other objects, which may be gone.
    ///
    /// # Safety
    /// Only the sweep calls this, once.
    unsafe fn release(this: NonNull<Self>) {
        // SAFETY: the object is initialised and is not used again.
        unsafe { this.drop_in_place() }
    }
}

/// The words that follow an object's head.
#[inline(always)]
pub(crate) fn tail<T: Object, Item>(object: NonNull<T>) -> *mut Item {
    object.as_ptr().wrapping_add(1).cast()
}

/// gc-arena has no unsized allocations, so each size is a type.
#[repr(C)]
struct Allocation<T: Object, const WORDS: usize> {
    head: MaybeUninit<T>,
    tail: MaybeUninit<[u64; WORDS]>,
}

// SAFETY: an object holds no `Gc`, only handles. `Marker` marks what those name before each sweep, `Object::release`
// follows none, and nothing is written between the start of marking and the end of the sweep.
unsafe impl<T: Object, const WORDS: usize> Collect<'_> for Allocation<T, WORDS> {
    const NEEDS_TRACE: bool = false;
}

impl<T: Object, const WORDS: usize> Allocation<T, WORDS> {
    const BYTES: usize = size_of::<Self>() + ARENA_HEADER_BYTES;
    const IS_SMALL: bool = Self::BYTES <= MAX_BLOCK_BYTES && align_of::<Self>() <= 8;
}

impl<T: Object, const WORDS: usize> Drop for Allocation<T, WORDS> {
    #[inline]
    fn drop(&mut self) {
        prefetch(self, -AHEAD_BYTES);
        note_freed(Self::BYTES);
        // SAFETY: only the sweep drops objects, and with no `GcWeak` in use it frees each one straight afterwards.
        unsafe {
            T::release(NonNull::from(self).cast());
            if Self::IS_SMALL {
                allocator::expect_dead_object();
            }
        }
    }
}

/// Allocation goes up through memory. Sweeping goes from newer objects to older ones, and so down, as marking mostly does.
const AHEAD_BYTES: isize = 2048;

#[inline(always)]
pub(crate) fn prefetch<T>(object: *const T, offset: isize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch(object.wrapping_byte_offset(offset).cast(), std::arch::x86_64::_MM_HINT_T0)
    };
}

/// From this size on, touching new pages costs more than moving a buffer's contents twice would.
pub(crate) const MIN_BYTES_GROWN_IN_PLACE: usize = 256 << 10;

const ARENA_HEADER_BYTES: usize = 16;

macro_rules! size_classes {
    ($($words:literal)*) => {
        pub const TAIL_WORDS: &[usize] = &[$($words),*];

        /// Allocates `count` objects of a class, and gives each to `receive`.
        #[inline(always)]
        fn allocate_each<T: Object>(heap: &mut Heap, words: usize, count: usize, receive: impl FnMut(NonNull<T>)) {
            match words {
                $($words => allocate_sized::<T, $words>(heap, count, receive),)*
                _ => unreachable!("not a size class"),
            }
        }
    };
}

size_classes!(0 1 2 3 4 6 8 10 12 14 16 20 24 32 48 64 128 512);

#[inline(always)]
fn allocate_sized<T: Object, const WORDS: usize>(
    heap: &mut Heap,
    mut count: usize,
    mut receive: impl FnMut(NonNull<T>),
) {
    let blank = || Allocation::<T, WORDS> { head: MaybeUninit::uninit(), tail: MaybeUninit::uninit() };
    // SAFETY: the VM runs only inside `Arena::mutate`, which sets the pointer.
    let arena = unsafe { &*heap.arena };
    // SAFETY: a `Gc` is never null.
    let allocate = || unsafe { NonNull::new_unchecked(Gc::as_ptr(Gc::new(arena, blank())).cast_mut().cast()) };
    if !Allocation::<T, WORDS>::IS_SMALL {
        return (0..count).for_each(|_| receive(allocate()));
    }
    let bytes = Allocation::<T, WORDS>::BYTES;
    while count > 0 {
        let stock = heap.blocks.hand(bytes).unwrap_or_else(|| alloc::handle_alloc_error(buffer_layout(bytes)));
        // A copy can stay in registers.
        let mut hand = *stock;
        loop {
            // SAFETY: `Gc::new` makes one allocation, of the object and its header.
            let (object, is_in_block) = unsafe { allocator::offer_block(hand.peek(bytes), allocate) };
            if is_in_block {
                hand.advance();
            }
            receive(object);
            count -= 1;
            if count == 0 || hand.is_empty() {
                break;
            }
        }
        *stock = hand;
    }
}

/// An index into [`TAIL_WORDS`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct SizeClass(u8);

impl SizeClass {
    /// The smallest class with room for `words`, of which there are at most 512.
    #[inline(always)]
    pub const fn holding(words: usize) -> Self {
        const BY_WORDS: [u8; 513] = {
            let (mut classes, mut words, mut class) = ([0; 513], 0, 0);
            while words < classes.len() {
                class += (TAIL_WORDS[class] < words) as usize;
                classes[words] = class as u8;
                words += 1;
            }
            classes
        };
        Self(BY_WORDS[words])
    }

    #[inline(always)]
    pub const fn words(self) -> usize {
        TAIL_WORDS[self.0 as usize]
    }

    const fn bytes<T>(self) -> usize {
        ARENA_HEADER_BYTES + size_of::<T>() + self.words() * 8
    }
}

thread_local! {
    /// Bytes that the running sweep has freed. `Drop` has no other way to reach the heap.
    static FREED_BYTES: Cell<usize> = const { Cell::new(0) };
}

#[inline(always)]
pub(crate) fn note_freed(bytes: usize) {
    FREED_BYTES.set(FREED_BYTES.get() + bytes);
}

/// Frees a buffer of an object that is being swept.
///
/// # Safety
/// `buffer` must have come from [`Vm::allocate_buffer`] with this size.
#[inline]
pub(crate) unsafe fn release_buffer(buffer: *mut u8, bytes: usize) {
    note_freed(bytes);
    // SAFETY: the caller's promise.
    unsafe {
        if bytes <= MAX_BLOCK_BYTES { pages::mark_free(buffer) } else { alloc::dealloc(buffer, buffer_layout(bytes)) }
    }
}

#[inline(always)]
fn buffer_layout(bytes: usize) -> Layout {
    Layout::from_size_align(bytes, 8).expect("the limit is checked first")
}

pub(crate) struct Heap {
    /// Set while the arena is being mutated, which is whenever the VM runs.
    arena: *const Mutation<'static>,
    bytes: usize,
    /// A collection is asked for when `bytes` passes this.
    threshold: usize,
    /// `bytes` at the end of the last collection.
    live_bytes: usize,
    /// The least of `chosen_limit` and what the process has room for.
    limit: usize,
    chosen_limit: usize,
    process_limit: usize,
    pools: pool::Pools,
    blocks: Blocks,
    not_send: PhantomData<*const ()>,
}

impl Heap {
    pub(crate) fn new() -> Self {
        let process_limit = collect::process_limit();
        Self {
            arena: std::ptr::null(),
            bytes: 0,
            threshold: collect::FIRST_CYCLE_BYTES,
            live_bytes: 0,
            limit: process_limit,
            chosen_limit: usize::MAX,
            process_limit,
            pools: pool::Pools::default(),
            blocks: Blocks::new(),
            not_send: PhantomData,
        }
    }

    #[inline(always)]
    fn take_buffer(&mut self, bytes: usize) -> Option<NonNull<u8>> {
        if bytes <= MAX_BLOCK_BYTES {
            return NonNull::new(self.blocks.take_any(bytes));
        }
        // SAFETY: the size is not zero.
        NonNull::new(unsafe { alloc::alloc(buffer_layout(bytes)) })
    }
}

impl Vm {
    /// The bytes that Lua objects occupy. Shapes and inline caches pace the collector too, but are not the program's doing.
    pub fn heap_bytes(&self) -> usize {
        self.heap.bytes - self.shapes.counted_bytes() - self.body_bytes
    }

    /// Whether the next poll will collect. Code that allocates without calling Lua asks, and then polls.
    #[inline(always)]
    pub fn is_collection_due(&self) -> bool {
        self.poll.is_requested(Request::Collect)
    }

    /// Allocates an object with room for a tail.
    #[inline(always)]
    pub(crate) fn allocate<T: Object>(&mut self, class: SizeClass, head: T) -> NonNull<T> {
        let mut object = NonNull::dangling();
        self.allocate_uninit(class, 1, |new| object = new);
        // SAFETY: the object was just allocated with room for a `T`.
        unsafe { object.write(head) };
        object
    }

    /// The receiver must initialise each head before the next collection.
    #[inline(always)]
    fn allocate_uninit<T: Object>(&mut self, class: SizeClass, count: usize, receive: impl FnMut(NonNull<T>)) {
        self.count_bytes(class.bytes::<T>() * count);
        allocate_each(&mut self.heap, class.words(), count, receive);
    }

    /// Counts memory that an object owns. The object's `release` reports it to `note_freed`.
    #[inline(always)]
    pub(crate) fn count_bytes(&mut self, bytes: usize) {
        self.heap.bytes += bytes;
        if self.heap.bytes > self.heap.threshold {
            self.poll.request(Request::Collect);
        }
    }

    pub(crate) fn uncount_bytes(&mut self, bytes: usize) {
        self.heap.bytes -= bytes;
    }

    /// Fails unless `bytes` more would fit under the memory limit once garbage is collected.
    #[inline]
    pub fn check_memory(&mut self, bytes: usize) -> Result<(), Raised> {
        if bytes > self.memory_room() { Err(self.out_of_memory()) } else { Ok(()) }
    }

    /// How many more bytes would fit under the memory limit once garbage is collected. What was live at the last
    /// cycle may be garbage by now, so there is always a little, and the next cycle judges. That little dwindles if
    /// a program keeps catching the error and keeping more.
    #[inline]
    pub fn memory_room(&self) -> usize {
        const LEAST_BYTES: usize = 1 << 10;
        let Heap { limit, live_bytes, .. } = self.heap;
        let grace = (limit / 16).saturating_sub(live_bytes.saturating_sub(limit) / 4);
        limit.saturating_sub(live_bytes).max(grace).max(LEAST_BYTES)
    }

    /// Runs `work`, which allocates little and has no way to fail, in the room that the limit leaves.
    pub(crate) fn past_memory_limit<R>(&mut self, work: impl FnOnce(&mut Self) -> R) -> R {
        let limit = std::mem::replace(&mut self.heap.limit, isize::MAX as usize);
        let result = work(self);
        self.heap.limit = limit;
        result
    }

    /// Allocates memory outside the arena for an object to own. `bytes` is not zero.
    #[inline]
    pub(crate) fn allocate_buffer(&mut self, bytes: usize) -> Result<NonNull<u8>, Raised> {
        self.check_memory(bytes)?;
        let buffer = self.heap.take_buffer(bytes).ok_or_else(|| self.out_of_memory())?;
        self.count_bytes(bytes);
        Ok(buffer)
    }

    /// # Safety
    /// `buffer` must have come from [`Vm::allocate_buffer`] with `bytes`, which is at most `new_bytes` and too large
    /// for a block. It is gone unless this fails.
    pub(crate) unsafe fn grow_buffer(
        &mut self,
        buffer: *mut u8,
        bytes: usize,
        new_bytes: usize,
    ) -> Result<NonNull<u8>, Raised> {
        self.check_memory(new_bytes)?;
        // SAFETY: the caller's promise.
        let grown = unsafe { alloc::realloc(buffer, buffer_layout(bytes), new_bytes) };
        let grown = NonNull::new(grown).ok_or_else(|| self.out_of_memory())?;
        self.count_bytes(new_bytes - bytes);
        Ok(grown)
    }

    /// # Safety
    /// `buffer` must have come from [`Vm::allocate_buffer`] with this size.
    #[inline]
    pub(crate) unsafe fn free_buffer(&mut self, buffer: *mut u8, bytes: usize) {
        self.uncount_bytes(bytes);
        // SAFETY: the caller's promise.
        unsafe {
            if bytes <= MAX_BLOCK_BYTES {
                self.heap.blocks.give_back(buffer, bytes)
            } else {
                alloc::dealloc(buffer, buffer_layout(bytes))
            }
        }
    }
}
