//! Running out of memory is an error that a program can catch and carry on from.

use assert_cmd::Command;

fn survives(greedy: &str) {
    let program = format!(
        "local ok, message = pcall(function() {greedy} end) \
         print(ok, message:match 'not enough memory', #('x'):rep(1e6))"
    );
    let limited = ["-c", r#"ulimit -v 400000 && exec "$0" --jit=off -e "$1""#, env!("CARGO_BIN_EXE_mihir"), &program];
    Command::new("sh").args(limited).assert().success().stdout("false\tnot enough memory\t1000000\n");
}

#[test]
fn many_small_objects() {
    survives("local list while true do list = { list } end");
}

#[test]
fn objects_with_finalizers() {
    survives("local meta, list = { __gc = type } while true do list = setmetatable({ list }, meta) end");
}

#[test]
fn one_huge_chunk() {
    survives("assert(load('return a' .. ('.a'):rep(1e7)))");
}

#[test]
fn many_chunks() {
    survives(
        "local source, chunks = 'return {' .. ('{},'):rep(1e4) .. '}', {} \
         for i = 1, math.maxinteger do chunks[i] = assert(load(source)) chunks[i]() end",
    );
}
