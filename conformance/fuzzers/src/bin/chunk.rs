//! No binary chunk may crash the loader or the listing. Running a forged one is allowed to, so none is run.

#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use mihir_vm::{State, Value, bytecode, compiler};

/// `docs/bytecode.md` has the layout.
const CHECKSUM: usize = 37;
const BODY: usize = 49;

fuzz_target!(|chunk: &[u8]| {
    let Ok(function) = bytecode::undump(chunk, b"=chunk") else { return };
    bytecode::listing(&function);
    bytecode::dump(&function, true);
    State::default().enter_unchecked(|vm| vm.load(function, Value::NIL).map(drop)).expect("room for a small chunk");
});

// Turns seeds that are source into chunks, and mostly repairs the checksum, which no mutation would get past.
fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    if let Ok(function) = compiler::compile(&data[..size], b"=seed") {
        let chunk = bytecode::dump(&function, seed.is_multiple_of(2));
        let size = chunk.len().min(max_size);
        data[..size].copy_from_slice(&chunk[..size]);
        return size;
    }
    let size = fuzzer_mutate(data, size, max_size);
    if let Some(body) = data.get(BODY..size).filter(|_| !seed.is_multiple_of(16)) {
        let summary = [&crc32fast::hash(body).to_le_bytes()[..], &(body.len() as u64).to_le_bytes()].concat();
        data[CHECKSUM..BODY].copy_from_slice(&summary);
    }
    size
});
