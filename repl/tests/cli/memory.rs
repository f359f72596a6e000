//! Running out of memory is an error that a program can catch and carry on from.

use assert_cmd::Command;

fn survives(greedy: &str) {
    let program = format!(
        "local ok, message = pcall(function() {greedy} end) \
         print(ok, message:match 'not enough memory', #('x'):rep(1e6))"
    );
    for mode in ["--jit=off", "--jit=on"] {
        limited(mode, &program).assert().success().stdout("false\tnot enough memory\t1000000\n");
    }
}

fn limited(mode: &str, program: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", r#"ulimit -v 400000 && exec "$0" "$1" -e "$2""#, env!("CARGO_BIN_EXE_mihir"), mode, program]);
    command
}

#[test]
fn a_few_survivors_of_each_size_hold_on_to_many_pages() {
    survives(
        "local kept = {}
         for length = 20, 180, 16 do
           local all = {}
           for i = 1, 8e7 // (length + 100) do all[i] = ('x'):rep(length) .. i end
           for i = 1, #all, 16000 // (length + 40) do kept[#kept + 1] = all[i] end
         end",
    );
}

#[test]
fn keeping_more_after_each_error() {
    let program = "local list for _ = 1, 20 do pcall(function() while true do list = { list } end end) end \
                   list = nil collectgarbage() print(#('x'):rep(1e6))";
    limited("--jit=on", program).assert().success().stdout("1000000\n");
}

#[test]
fn huge_strings_as_names_and_messages() {
    let program = "local huge = ('z'):rep(9e7) \
                   local named = setmetatable({}, { __name = huge }) \
                   local uses = { error, collectgarbage, io.open, dofile, require, load, math.abs, tostring } \
                   for _, use in ipairs(uses) do pcall(use, huge) pcall(use, named) collectgarbage() end \
                   print(pcall(function() return -named end) == false)";
    limited("--jit=on", program).assert().success().stdout("true\n");
}

#[test]
fn a_chunk_of_many_loops() {
    survives("for count = 5e4, 1e7, 5e4 do assert(load(('for a in a do end '):rep(count))) collectgarbage() end");
}

#[test]
fn many_small_objects() {
    survives("local list while true do list = { list } end");
}

#[test]
fn middling_strings_and_then_small_objects() {
    survives(
        "pcall(function() local all = {} for i = 1, math.maxinteger do all[i] = ('x'):rep(130000) end end) \
         local list while true do list = { list } end",
    );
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
    for calls in [1, 3] {
        survives(&format!(
            "local source, chunks = 'return {{' .. ('{{}},'):rep(1e4) .. '}}', {{}} \
             for i = 1, math.maxinteger do chunks[i] = assert(load(source)) for _ = 1, {calls} do chunks[i]() end end"
        ));
    }
}
