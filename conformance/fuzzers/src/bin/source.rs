//! Source text must be judged as the reference judges it, survive a dump, and run without a crash.

#![no_main]

use std::time::Duration;

use libfuzzer_sys::fuzz_target;
use mihir_embed::Lua;
use mihir_fuzzers::Driver;
use mihir_vm::{bytecode, compiler};

thread_local!(static DRIVER: Driver = Driver::new(r#"return select(2, load(input, "=source", "t")) or "loaded""#));

fuzz_target!(|source: &[u8]| {
    let (actual, expected) = DRIVER.with(|driver| driver.run(source));
    let may_be_typed =
        [&b":"[..], b"@", b"defer"].iter().any(|mark| source.windows(mark.len()).any(|part| part == *mark));
    let is_utf16 = matches!(source, [0xfe, 0xff, ..] | [0xff, 0xfe, ..]);
    // Mihir may nest a few levels deeper.
    let is_too_deep = expected.windows(16).any(|part| part == b"C stack overflow");
    if expected == "loaded" || !(may_be_typed || is_utf16 || is_too_deep) {
        assert_eq!(actual, expected, "Mihir is on the left");
    }
    let Ok(function) = compiler::compile(source, b"=source") else { return };
    let reloaded = bytecode::undump(&bytecode::dump(&function, false), b"=dump").expect("a dump loads");
    assert_eq!(reloaded, function);
    bytecode::listing(&function);

    let lua = Lua::sandboxed();
    lua.set_memory_limit(16 << 20).expect("a limit");
    lua.set_time_limit(Some(Duration::from_millis(5))).expect("a limit");
    lua.load("print, warn = select, select").exec().ok();
    lua.load(source).exec().ok();
});
