//! Joins the narrow constant stores that set up a new object, where they are next to each other.

use crate::ir::{Function, Op, Place, Val, Width};

pub fn join_stores(function: &mut Function) {
    for block in function.order.clone() {
        let mut kept = Vec::with_capacity(function[block].insts.len());
        for val in std::mem::take(&mut function[block].insts) {
            kept.push(val);
            while let [.., low, high] = kept[..]
                && join(function, low, high).is_some()
            {
                kept.pop();
            }
        }
        function[block].insts = kept;
    }
}

/// Makes `low` do the work of both.
fn join(function: &mut Function, low: Val, high: Val) -> Option<()> {
    let (first, second) = (ConstantStore::of(function, low)?, ConstantStore::of(function, high)?);
    let Place { offset, width, heap, .. } = first.place;
    let (bytes, wider) = match width {
        Width::U16 => (2, Width::U32),
        Width::U32 => (4, Width::Word),
        _ => return None,
    };
    (second.object == first.object && second.place.width == width && second.place.offset == offset + bytes).then(|| {
        function[low].op = Op::Store(Place { width: wider, heap: heap | second.place.heap, ..first.place });
        function[low].args[1] = function.int(first.bits | second.bits << (8 * bytes));
    })
}

struct ConstantStore {
    place: Place,
    object: Val,
    bits: i64,
}

impl ConstantStore {
    fn of(function: &Function, val: Val) -> Option<Self> {
        let (Op::Store(place @ Place { is_new: true, scale: 0, .. }), &[object, value]) = function.definition(val)?
        else {
            return None;
        };
        Some(Self { place, object, bits: function.as_int(value).filter(|&bits| bits >= 0)? })
    }
}
