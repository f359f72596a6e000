//! `--profile` and `--folded-stacks`. The programs spin on the CPU clock, so their shares do not depend on the machine.

use crate::{Sandbox, text};

const PROGRAM: &str = "\
local function spin(seconds)
  local stop, x = os.clock() + seconds, 0
  while os.clock() < stop do for i = 1, 1e5 do x = x * 3 ~ i end end
  return x
end
local function heavy() spin(0.45) end
local function light() spin(0.15) end
heavy()
coroutine.wrap(light)()
print 'done'
";

fn profile(arguments: &[&str], program: &str) -> String {
    let output = Sandbox::new().with_file("p.lua", program).mihir(arguments).args(["--profile", "p.lua"]).output();
    text(&output.unwrap().stderr).to_owned()
}

/// The percentages at the start of the row for `subject`, and the whole row.
fn row<'a>(report: &'a str, subject: &str) -> (Vec<f64>, &'a str) {
    let row = report.lines().find(|row| row.contains(&format!("%  {subject}"))).unwrap_or_else(|| panic!("{report}"));
    (row.split_whitespace().map_while(|word| word.strip_suffix('%')?.parse().ok()).collect(), row)
}

#[test]
fn time_goes_to_functions_and_lines_with_their_tier() {
    let compiled = if cfg!(target_arch = "x86_64") { "compiled" } else { "interpreted" };
    for (mode, tier) in [("--jit=off", "interpreted"), ("--jit=on", compiled)] {
        let report = profile(&[mode], PROGRAM);
        let (spin, line) = (row(&report, "spin (p.lua:1)"), row(&report, "p.lua:3"));
        assert!(spin.0[0] > 70.0 && spin.1.contains(tier) && line.0[0] > 70.0 && line.1.contains(tier), "{report}");
        assert!(row(&report, "heavy (p.lua:6)").0[1] > 1.5 * row(&report, "light (p.lua:7)").0[1], "{report}");
    }
}

#[test]
fn a_function_with_no_loop_or_call_gets_its_own_time() {
    let leaf = format!("local function leaf(x) {} return x end\n", "x = x * x % 1000003 ".repeat(12));
    let program = leaf + "local x = 2 while os.clock() < 0.4 do for _ = 1, 1e4 do x = leaf(x) end end print(x)";
    for mode in ["--jit=off", "--jit=on"] {
        let report = profile(&[mode], &program);
        assert!(row(&report, "leaf (p.lua:1)").0[0] > 50.0, "{report}");
    }
}

#[test]
fn the_library_and_the_collector_are_named() {
    let report = profile(&[], "local s = ('ab '):rep(1e4) while os.clock() < 0.3 do s:gsub('%w+', '<%0>') end");
    assert!(row(&report, "string.gsub").0[0] > 50.0, "{report}");
    let report = profile(&[], "local t for _ = 1, 1e5 do t = { t } end while os.clock() < 0.4 do collectgarbage() end");
    assert!(row(&report, "(collector)").0[0] > 50.0, "{report}");
}

#[test]
fn every_ending_reports() {
    for ending in ["", "os.exit(3)", "error 'stop'"] {
        assert_eq!(profile(&[], ending).matches("samples in").count(), 1);
    }
}

#[test]
fn folded_stacks_go_through_coroutines() {
    let sandbox = Sandbox::new().with_file("p.lua", PROGRAM);
    sandbox.mihir(&["--folded-stacks=out", "p.lua"]).assert().success().stdout("done\n").stderr("");
    let folded = sandbox.read("out");
    let counted = folded.lines().map(|line| line.rsplit_once(' ').unwrap());
    let stacks: Vec<_> =
        counted.filter(|(_, ticks)| ticks.parse::<u32>().unwrap() > 0).map(|(stack, _)| stack).collect();
    assert!(stacks.contains(&"main chunk (p.lua);heavy (p.lua:6);spin (p.lua:1)"), "{folded}");
    assert!(stacks.contains(&"main chunk (p.lua);light (p.lua:7);spin (p.lua:1)"), "{folded}");
}

#[test]
fn a_file_that_cannot_be_written_is_refused_before_the_run() {
    let output = Sandbox::new().mihir(&["--folded-stacks", "no/out", "-e", "print 'ran'"]).output().unwrap();
    assert!(
        !output.status.success() && output.stdout.is_empty() && text(&output.stderr).contains("cannot write no/out")
    );
}
