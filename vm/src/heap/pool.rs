//! Objects allocated ahead for compiled code, which takes one with three instructions and no call.
//!
//! gc-arena's header and object list are private, so machine code cannot allocate by itself. A pooled object is in
//! the arena but uninitialised, apart from its first word, which is the address of the next.

use std::mem::offset_of;
use std::ptr::{self, NonNull};

use super::{Heap, Object, SizeClass, TAIL_WORDS};
use crate::Vm;
use crate::object::{ClosureData, UpvalueData};
use crate::table::TableData;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum PoolKind {
    Table,
    Closure,
    Upvalue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Pool {
    pub kind: PoolKind,
    pub class: SizeClass,
}

#[derive(Default)]
pub(super) struct Pools {
    heads: [[*mut u64; TAIL_WORDS.len()]; 3],
    /// Batches start small after each collection, which throws away what is left of them.
    batch_bytes: usize,
}

/// Enough to make the call cheap, and little enough to stay in the first-level cache.
const MAX_BATCH_BYTES: usize = 4096;
const BATCH_STEP_BYTES: usize = 256;

impl Pool {
    /// The register's worth of bits in which a C function receives it.
    pub fn to_bits(self) -> u16 {
        u16::from_le_bytes([self.kind as u8, self.class.0])
    }

    /// Where in the `Vm` the address of the pool's first object is; null when the pool is empty.
    pub fn head_offset(self) -> i32 {
        let index = self.kind as usize * TAIL_WORDS.len() + usize::from(self.class.0);
        (offset_of!(Vm, heap) + offset_of!(Heap, pools) + offset_of!(Pools, heads) + index * size_of::<*mut u64>())
            as i32
    }
}

impl Vm {
    pub fn refill_pool(&mut self, pool: Pool) {
        let head = match pool.kind {
            PoolKind::Table => self.allocate_batch::<TableData>(pool.class),
            PoolKind::Closure => self.allocate_batch::<ClosureData>(pool.class),
            PoolKind::Upvalue => self.allocate_batch::<UpvalueData>(pool.class),
        };
        self.heap.pools.heads[pool.kind as usize][usize::from(pool.class.0)] = head;
    }

    fn allocate_batch<T: Object>(&mut self, class: SizeClass) -> *mut u64 {
        let bytes = &mut self.heap.pools.batch_bytes;
        *bytes = MAX_BATCH_BYTES.min(*bytes + BATCH_STEP_BYTES);
        let count = if self.gc.settings.stress { 1 } else { bytes.div_ceil(class.bytes::<T>()) };
        let mut head = ptr::null_mut::<u64>();
        let mut link = (&raw mut head).cast::<u64>();
        // SAFETY: `link` is `head` or the first word of the object before.
        unsafe {
            self.allocate_uninit(class, count, |object: NonNull<T>| {
                link.write(object.as_ptr() as u64);
                link = object.as_ptr().cast();
            });
            link.write(0);
        }
        head
    }
}

impl Pools {
    /// Leaves what was not taken to the sweep, as tables that own nothing. Closures and upvalues never do.
    pub(super) fn abandon(&mut self) {
        for mut object in std::mem::take(self).heads[PoolKind::Table as usize] {
            while !object.is_null() {
                // SAFETY: a pooled object starts with the address of the next, and has room for its head.
                unsafe {
                    let next = object.read() as *mut u64;
                    std::mem::replace(&mut object, next).cast::<TableData>().write(TableData::unused());
                }
            }
        }
    }
}
