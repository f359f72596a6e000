use crate::{Sandbox, instructions, text};

#[test]
fn script_sees_its_arguments_and_the_options_before_it() {
    let sandbox = Sandbox::new().with_file("a.lua", "print(arg[-2], arg[-1], arg[0], #arg, ...)");
    sandbox
        .mihir(&["-W", "a.lua", "-e", "two words"])
        .assert()
        .success()
        .stdout("mihir\t-W\ta.lua\t2\t-e\ttwo words\n");
}

#[test]
fn statements_and_libraries_run_in_order() {
    let sandbox = Sandbox::new().with_file("m.lua", "return x").with_file("n-v2.lua", "return 'n'");
    let arguments = ["-ex=1", "-l", "m", "-lalias=m", "-l", "n-v2", "-e", "print(m, alias, n)"];
    sandbox.mihir(&arguments).assert().success().stdout("1\t1\tn\n");
}

#[test]
fn standard_input_is_the_program_when_nothing_else_is() {
    let sandbox = Sandbox::new();
    sandbox.mihir(&[]).write_stdin("print(1)").assert().success().stdout("1\n");
    sandbox.mihir(&["-", "-h"]).write_stdin("print(...)").assert().success().stdout("-h\n");
    sandbox.mihir(&["-e", "print(2)"]).write_stdin("print(1)").assert().success().stdout("2\n");
}

#[test]
fn dash_after_double_dash_is_a_file() {
    Sandbox::new().with_file("-", "print('file')").mihir(&["--", "-"]).assert().success().stdout("file\n");
}

#[test]
fn versioned_variables_win_and_dash_e_ignores_them_all() {
    let sandbox = Sandbox::new().with_file("init.lua", "x = 'file'");
    let variables = [("LUA_INIT", "x = 1"), ("LUA_INIT_5_4", "@init.lua"), ("LUA_PATH", "a"), ("LUA_PATH_5_4", "b")];
    sandbox.mihir(&["-e", "print(x, package.path)"]).envs(variables).assert().stdout("file\tb\n");
    sandbox.mihir(&["-E", "-e", "print(x, #package.path > 1)"]).envs(variables).assert().stdout("nil\ttrue\n");
}

#[test]
fn two_semicolons_stand_for_the_default_path() {
    let sandbox = Sandbox::new();
    let show = ["-e", "io.write(package.cpath)"];
    let default = sandbox.mihir(&show).unwrap().stdout;
    sandbox.mihir(&show).env("LUA_CPATH", "a;;b").assert().stdout(format!("a;{};b", text(&default)));
}

#[test]
fn require_finds_ravi_files() {
    let sandbox = Sandbox::new().with_file("typed.ravi", "local n: integer return n");
    sandbox.mihir(&["-e", "print(require 'typed')"]).assert().stdout("0\t./typed.ravi\n");
}

#[test]
fn warnings_are_off_until_asked_for() {
    let arguments = ["-e", "warn('early')", "-W", "-e", "warn('a', 'b') warn('@off') warn('late')"];
    Sandbox::new().mihir(&arguments).assert().success().stderr("Lua warning: ab\n");
}

#[test]
fn version_and_help_go_to_standard_output() {
    let sandbox = Sandbox::new();
    for option in ["-v", "--version"] {
        assert!(text(&sandbox.mihir(&[option]).unwrap().stdout).starts_with("Lua 5.4 "));
    }
    assert!(text(&sandbox.mihir(&["--help"]).unwrap().stdout).starts_with("usage: mihir [options]"));
}

#[test]
fn bad_options_are_named() {
    for (option, complaint) in [
        ("-Ex", "unrecognized option '-Ex'"),
        ("---", "unrecognized option '---'"),
        ("-e", "'-e' needs argument"),
        ("--list", "'--list' needs argument"),
        ("--jit=fast", "'--jit' must be on, off or eager, not 'fast'"),
        ("--jit-threshold=0", "'--jit-threshold' must be a number of calls, not '0'"),
    ] {
        let outcome = Sandbox::new().mihir(&[option]).assert().code(1).stdout("");
        assert!(text(&outcome.get_output().stderr).starts_with(&format!("mihir: {complaint}\nusage: ")));
    }
}

#[test]
fn list_shows_bytecode_without_running_it() {
    let sandbox = Sandbox::new().with_file("a.lua", "local i: integer os.exit(3)");
    let output = sandbox.mihir(&["--list", "a.lua"]).unwrap();
    assert_eq!(instructions(text(&output.stdout))[..2], ["1 [1] LOADNIL 0 0", "2 [1] LOADIZ 0"]);
}

#[test]
fn every_mode_gives_the_same_answer() {
    let program = "local sum = 0 for i = 1, 1000 do sum = sum + #{i, i} end print(sum, jit)";
    for mode in ["--jit=on", "--jit=off", "--jit=eager", "--gc-stress"] {
        Sandbox::new().mihir(&[mode, "-e", program]).assert().success().stdout("2000\tnil\n");
    }
}
