use crate::Sandbox;

#[test]
fn run_time_error_has_a_position_and_a_traceback() {
    let sandbox = Sandbox::new().with_file("a.lua", "local function f() error('boom') end\nf()\n");
    sandbox.mihir(&["a.lua"]).assert().code(1).stdout("").stderr(
        "mihir: a.lua:1: boom\nstack traceback:\n\t[C]: in function 'error'\n\ta.lua:1: in local 'f'\n\
         \ta.lua:2: in main chunk\n\t[C]: in ?\n",
    );
}

#[test]
fn syntax_error_has_a_position() {
    let sandbox = Sandbox::new().with_file("a.lua", "#!/usr/bin/env mihir\nx = = 1\n");
    sandbox.mihir(&["a.lua"]).assert().code(1).stderr("mihir: a.lua:2: unexpected symbol near '='\n");
}

#[test]
fn standard_input_sets_the_status_only_when_named() {
    for (arguments, code) in [(&["-"][..], 1), (&[], 0)] {
        let outcome = Sandbox::new().mihir(arguments).write_stdin("x = = 1").assert();
        outcome.code(code).stderr("mihir: stdin:1: unexpected symbol near '='\n");
    }
}

#[test]
fn an_oversized_search_is_a_catchable_error() {
    let program = "print(pcall(package.searchpath, ('x'):rep(1 << 24), ('?'):rep(1 << 24)))";
    Sandbox::new().mihir(&["-e", program]).assert().success().stdout("false\tnot enough memory\n");
}

#[test]
fn error_object_is_described() {
    let sandbox = Sandbox::new();
    let described = "error(setmetatable({}, {__tostring = function() return 'mine' end}))";
    sandbox.mihir(&["-e", described]).assert().code(1).stderr("mihir: mine\n");
    let outcome = sandbox.mihir(&["-e", "error{}"]).assert().code(1);
    assert!(outcome.get_output().stderr.starts_with(b"mihir: (error object is a table value)\n"));
}

#[test]
fn unreadable_script_is_reported() {
    let sandbox = Sandbox::new().with_file("wide.lua", b"\xFF\xFEx\0=\x001\0");
    sandbox.mihir(&["none.lua"]).assert().code(1).stderr("mihir: cannot open none.lua: No such file or directory\n");
    sandbox.mihir(&["."]).assert().code(1).stderr("mihir: cannot read .: Is a directory\n");
    let refusal = "mihir: wide.lua:1: source is UTF-16; save it as UTF-8\n";
    sandbox.mihir(&["wide.lua"]).assert().code(1).stderr(refusal);
}

#[test]
fn exit_codes_come_from_os_exit() {
    for (call, code) in [("os.exit()", 0), ("os.exit(true)", 0), ("os.exit(false)", 1), ("os.exit(7, true)", 7)] {
        Sandbox::new().mihir(&["-e", call]).assert().code(code).stderr("");
    }
}

#[test]
fn finalizers_and_pending_closes_run_unless_os_exit_skips_them() {
    let setup = "kept = setmetatable({}, {__gc = function() print('gc') end}) \
                 local _ <close> = setmetatable({}, {__close = function() print('close') end}) ";
    let both = "close\ngc\n";
    for (ending, output) in [("", both), ("error('x')", both), ("os.exit(0, true)", both), ("os.exit(0)", "")] {
        Sandbox::new().mihir(&["-e", &format!("{setup}{ending}")]).assert().stdout(output);
    }
}

#[test]
fn an_object_made_while_the_state_closes_is_never_finalized() {
    let program = "kept = setmetatable({}, {__gc = function() \
                   setmetatable({}, {__gc = function() print('late') end}) print('first') os.exit(0, true) end})";
    Sandbox::new().mihir(&["-e", program]).assert().success().stdout("first\n");
}
