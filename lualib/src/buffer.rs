//! Growing a result whose size the program decides, where running out of memory must be a Lua error.

use mihir_vm::number::{self, Number};
use mihir_vm::{NativeResult, Raised, Value, Vm, bytes};

pub(crate) trait Buffer {
    fn make_room(&mut self, vm: &mut Vm, bytes: usize) -> Result<(), Raised>;

    fn add(&mut self, vm: &mut Vm, bytes: &[u8]) -> Result<(), Raised>;

    fn add_number(&mut self, vm: &mut Vm, number: Number) -> Result<(), Raised>;

    /// Adds a string or a number, and returns false for anything else.
    #[inline(always)]
    fn add_text(&mut self, vm: &mut Vm, value: Value) -> Result<bool, Raised> {
        match (value.as_str(), value.as_number()) {
            (Some(string), _) => self.add(vm, &string)?,
            (_, Some(number)) => self.add_number(vm, number)?,
            _ => return Ok(false),
        }
        Ok(true)
    }
}

impl Buffer for Vec<u8> {
    #[inline(always)]
    fn make_room(&mut self, vm: &mut Vm, bytes: usize) -> Result<(), Raised> {
        if bytes > self.capacity() - self.len() { grow(self, vm, bytes) } else { Ok(()) }
    }

    #[inline(always)]
    fn add(&mut self, vm: &mut Vm, bytes: &[u8]) -> Result<(), Raised> {
        self.make_room(vm, bytes.len())?;
        bytes::extend(self, bytes);
        Ok(())
    }

    #[inline]
    fn add_number(&mut self, vm: &mut Vm, number: Number) -> Result<(), Raised> {
        const LONGEST_NUMERAL: usize = 32;
        self.make_room(vm, LONGEST_NUMERAL)?;
        match number {
            Number::Int(integer) => bytes::extend(self, itoa::Buffer::new().format(integer).as_bytes()),
            Number::Float(_) => number::write(number, self),
        }
        Ok(())
    }
}

#[cold]
fn grow(buffer: &mut Vec<u8>, vm: &mut Vm, bytes: usize) -> Result<(), Raised> {
    vm.check_memory(buffer.len().saturating_add(bytes))?;
    buffer.try_reserve(bytes).map_err(|_| vm.out_of_memory())
}

/// Returns the string that `build` writes.
#[inline(always)]
pub(crate) fn ret_built(vm: &mut Vm, build: impl FnOnce(&mut Vm, &mut Vec<u8>) -> Result<(), Raised>) -> NativeResult {
    vm.with_buffer(|vm, out| {
        build(vm, out)?;
        vm.ret_bytes(out)
    })
}
