//! Anchors: values that a host keeps alive from outside the heap.

use std::cell::RefCell;
use std::rc::Rc;

use crate::{Value, Vm};

/// Apart from the `Vm`, because an anchor may be dropped in the middle of a sweep, or after the VM.
#[derive(Default)]
pub(crate) struct Anchors {
    pub(crate) values: Vec<Value>,
    free: Vec<usize>,
}

/// Keeps a value alive until the anchor or its VM is dropped.
pub struct Anchor {
    value: Value,
    index: usize,
    anchors: Rc<RefCell<Anchors>>,
}

impl Anchor {
    #[inline]
    fn new(anchors: &Rc<RefCell<Anchors>>, value: Value) -> Self {
        let Anchors { values, free } = &mut *anchors.borrow_mut();
        let index = free.pop().unwrap_or_else(|| {
            values.push(Value::NIL);
            values.len() - 1
        });
        values[index] = value;
        Self { value, index, anchors: anchors.clone() }
    }

    /// The value, if it belongs to `vm`.
    #[inline(always)]
    pub fn get(&self, vm: &Vm) -> Option<Value> {
        Rc::ptr_eq(&self.anchors, &vm.anchors).then_some(self.value)
    }

    /// Tells objects apart, and is what `%p` prints.
    pub fn address(&self) -> usize {
        self.value.payload() as usize
    }

    pub fn type_name(&self) -> &'static str {
        self.value.type_name()
    }
}

impl Clone for Anchor {
    fn clone(&self) -> Self {
        Self::new(&self.anchors, self.value)
    }
}

impl Drop for Anchor {
    #[inline]
    fn drop(&mut self) {
        let Anchors { values, free } = &mut *self.anchors.borrow_mut();
        values[self.index] = Value::NIL;
        free.push(self.index);
    }
}

impl Vm {
    #[inline]
    pub fn anchor(&self, value: impl Into<Value>) -> Anchor {
        Anchor::new(&self.anchors, value.into())
    }
}
