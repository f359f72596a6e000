//! `--sandbox`, `--max-memory` and `--timeout`.

use std::process::Stdio;
use std::time::Duration;

use crate::{Sandbox, text};

/// Far beyond every limit here. It only keeps a failure from hanging.
const PATIENCE: Duration = Duration::from_secs(60);

#[test]
fn no_script_outlasts_its_time_limit() {
    let spin = "local function spin() while true do end end ";
    for script in [
        "spin()",
        "while true do pcall(spin) end",
        "while true do xpcall(spin, spin) end",
        "while true do coroutine.resume(coroutine.create(spin)) end",
        "local function again() return again() end again()",
        "local _ <close> = setmetatable({}, {__close = spin}) spin()",
        "setmetatable({}, {__gc = spin}) collectgarbage()",
        "kept = setmetatable({}, {__gc = spin})",
        "error(setmetatable({}, {__tostring = spin}))",
        "print(pcall(string.find, ('a'):rep(100), ('a-'):rep(40) .. 'b')) spin()",
        "table.move({}, 1, 1 << 60, 2)",
    ] {
        let sandbox = Sandbox::new();
        let output =
            sandbox.mihir(&["--timeout=0.1", "-e", &[spin, script].concat()]).timeout(PATIENCE).output().unwrap();
        let outcome = (output.status.code(), text(&output.stdout), text(&output.stderr));
        assert_eq!(outcome, (Some(1), "", "mihir: time limit of 0.1 s exceeded\n"), "{script}");
    }
}

#[test]
fn a_blocked_read_is_cut_short_and_output_is_kept() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.process(&["--timeout=0.5", "-e", "io.write 'asked' io.read()"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let _silent_input = child.stdin.take();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), text(&output.stdout)), (Some(1), "asked"));
    assert_eq!(text(&output.stderr), "mihir: time limit of 0.5 s exceeded\n");
}

#[test]
fn a_blocked_read_of_a_later_file_loses_nothing_of_an_earlier_one() {
    let script = "local log, input = io.open('log', 'w'), io.open '/dev/stdin' log:write 'kept' input:read()";
    let sandbox = Sandbox::new();
    let mut child =
        sandbox.process(&["--timeout=0.5", "-e", script]).stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let _silent_input = child.stdin.take();
    assert_eq!((child.wait().unwrap().code(), &*sandbox.read("log")), (Some(1), "kept"));
}

#[test]
fn a_script_within_its_limits_is_not_disturbed() {
    let arguments = ["--sandbox", "--timeout", "600", "--max-memory", "4M", "-e"];
    let script = "local n = 0 for i = 1, 1e4 do n = n + #('x'):rep(1e4) end io.write(n, '\\n')";
    Sandbox::new().mihir(&arguments).arg(script).assert().success().stdout("100000000\n");
}

#[test]
fn the_memory_limit_is_an_error_that_scripts_survive() {
    for hog in [
        "local t = {} for i = 1, math.huge do t[i] = i end",
        "local list while true do list = {list} end",
        "local s = 'x' while true do s = s .. s end",
        "io.open('/dev/zero'):read 'a'",
        "io.open('/dev/zero'):read 'l'",
        "io.open('/dev/zero'):read(1 << 50)",
        "if select(2, loadfile '/dev/zero'):find 'out of memory' then error('not enough memory', 0) end",
        "collectgarbage 'stop' local t = {} for i = 1, math.huge do t['k' .. i] = function() return i end end",
    ] {
        let script = format!("print(pcall(function() {hog} end)) collectgarbage() print(#('x'):rep(1e6))");
        let sandbox = Sandbox::new();
        let mut command = sandbox.mihir(&["--max-memory=8M", "-e", &script]);
        command.timeout(PATIENCE).assert().success().stdout("false\tnot enough memory\n1000000\n");
    }
}

#[test]
fn the_sandbox_reaches_nothing_outside() {
    let script = "
        print(io.open, io.popen, io.stdout, os.execute, os.getenv, os.remove, os.exit, dofile, loadfile, debug)
        print(package.loadlib, package.searchpath, package.loaded.debug, INJECTED, os.time() > 0)
        package.path = './?.lua'
        print((pcall(require, 'module')), load(string.dump(function() end), 'dump', 'b'))";
    let sandbox = Sandbox::new().with_file("module.lua", "return 1");
    let output = sandbox.mihir(&["--sandbox", "-e", script]).env("LUA_INIT", "INJECTED = 1").output().unwrap();
    let refusal = "false\tnil\tattempt to load a binary chunk (mode is 't')";
    assert_eq!(text(&output.stdout), format!("{}nil\n{}true\n{refusal}\n", "nil\t".repeat(9), "nil\t".repeat(4)));
}

#[test]
fn bad_limits_are_refused() {
    for option in ["--timeout=0", "--timeout=soon", "--timeout=nan", "--max-memory=", "--max-memory=-1M"] {
        let output = Sandbox::new().mihir(&[option, "-e", "print 'ran'"]).output().unwrap();
        assert_eq!((output.status.code(), text(&output.stdout)), (Some(1), ""));
        assert!(text(&output.stderr).contains("must be a"), "{option}");
    }
}

#[test]
fn the_sandbox_writes_numbers_as_the_full_library_does() {
    let script = "io.write(1.0, ' ', -0.0, ' ', 2.5, ' ', 3, ' ', '4.0')";
    for arguments in [&["-e", script][..], &["--sandbox", "-e", script]] {
        Sandbox::new().mihir(arguments).assert().success().stdout("1 -0 2.5 3 4.0");
    }
}
