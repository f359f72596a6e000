//! The JIT's options and reports.

use std::fs;
use std::process::Stdio;

use crate::{Sandbox, text};

const SCRIPT: &str = "\
local function area(w, h)
  local box = { w = w, h = h }
  last = { box.w }
  return box.w * box.h * SCALE
end
SCALE = 1
for i = 1, 12 do area(i, 2) end
print(area(1.5, 2))
SCALE = 2
print(area(3, 2))
";

fn sandbox() -> Sandbox {
    Sandbox::new().with_file("area.lua", SCRIPT)
}

/// What the options add on standard error, when `area` gets hot and the loop does not.
fn report(options: &[&str]) -> String {
    let arguments = [&["--jit-threshold=10"], options, &["area.lua"]].concat();
    text(&sandbox().mihir(&arguments).assert().success().stdout("3.0\n12\n").get_output().stderr).to_owned()
}

#[test]
fn nothing_is_reported_unasked_or_without_compiling() {
    assert_eq!(report(&[]), "");
    assert_eq!(report(&["--jit=off", "--jit-log", "--dump-ir", "--dump-asm"]), "");
}

#[test]
fn the_threshold_decides_when_functions_and_loops_are_compiled() {
    assert_eq!(report(&["--jit-log", "--jit-threshold=100"]), "");
    assert_eq!(report(&["--jit-log", "--jit-threshold", "4294967295"]), "");
    assert!(report(&["--jit-log", "--jit-threshold=1"]).contains("jit: compile area.lua:0 (loop at line 7): "));
}

#[test]
fn the_log_has_each_compile_exit_and_invalidation() {
    let log = report(&["--jit-log"]);
    let [compile, exit, invalidation] = log.lines().collect::<Vec<_>>()[..] else { panic!("{log}") };
    assert!(compile.starts_with("jit: compile area.lua:1: ") && compile.ends_with(" ms"), "{log}");
    assert!(exit.starts_with("jit: exit area.lua:1 at line ") && exit.ends_with(": type"), "{log}");
    assert!(invalidation.starts_with("jit: invalidate area.lua:1: "), "{log}");
}

#[test]
fn dumps_show_the_code_under_the_lines_that_it_came_from() {
    for (option, title, multiplication) in [("--dump-ir", "ir", " = mul "), ("--dump-asm", "assembly", "imul ")] {
        let dump = report(&[option]);
        assert!(dump.starts_with(&format!("{title} of area.lua:1:\n")), "{dump}");
        assert!(dump.split_once("; line 4: MUL").is_some_and(|(_, rest)| rest.contains(multiplication)), "{dump}");
    }
}

#[test]
fn the_escape_report_names_what_kept_each_allocation() {
    let expected = "\
escape: local area.lua:2 area table
escape: kept area.lua:3 area table, stored in global 'last' at line 3
escape: 1 local, 1 kept
";
    assert_eq!(report(&["--escape-report"]), expected);
}

#[test]
fn the_perf_map_names_compiled_code() {
    let sandbox = sandbox();
    let mut process = sandbox.process(&["--jit-threshold=10", "--perf-map", "area.lua"]);
    let mut child = process.stdout(Stdio::null()).spawn().unwrap();
    assert!(child.wait().unwrap().success());
    let path = format!("/tmp/perf-{}.map", child.id());
    let map = fs::read_to_string(&path).unwrap();
    fs::remove_file(path).unwrap();
    let [start, size, name] = map.lines().last().unwrap().splitn(3, ' ').collect::<Vec<_>>()[..] else {
        panic!("{map}")
    };
    assert!([start, size].iter().all(|hex| u64::from_str_radix(hex, 16).is_ok_and(|number| number > 0)), "{map}");
    assert_eq!(name, "area area.lua:1");
}

/// What is compiled under the default settings, each as the log names it.
fn compiled_by(script: &str) -> Vec<String> {
    let run = Sandbox::new().with_file("s.lua", script).mihir(&["--jit-log", "s.lua"]).assert().success();
    let compiles = text(&run.get_output().stderr).lines().filter_map(|line| line.strip_prefix("jit: compile s.lua:"));
    compiles.map(|line| line.split_once(": ").unwrap().0.to_owned()).collect()
}

#[test]
fn a_loop_that_will_soon_end_is_not_compiled() {
    const LOOP: [&str; 1] = ["0 (loop at line 1)"];
    assert!(compiled_by("local s = 0 for i = 1, 5000 do s = s + i end").is_empty());
    assert!(compiled_by("local s = 0 for j = 1, 2 do for i = 2500, 1, -1 do s = s + i end end").is_empty());
    assert_eq!(compiled_by("local s = 0 for i = 1, 500000 do s = s + i end"), LOOP);
    assert_eq!(compiled_by("local s = 0 for j = 1, 200 do for i = 1, 2500 do s = s + i end end")[..1], LOOP);
    assert_eq!(compiled_by("local s = 0 while s < 500000 do s = s + 1 end"), LOOP);
}

#[test]
fn a_function_is_not_compiled_while_it_mostly_fails() {
    let calls = "local function f(x) return x + 1 end\nfor i = 1, 4000 do pcall(f, i % 2 == 0 and i or nil) end\n";
    assert!(!compiled_by(calls).contains(&"1".into()));
    let then_sound = format!("{calls}string.gsub(('1'):rep(20000), '.', f)");
    assert!(compiled_by(&then_sound).contains(&"1".into()));
}
