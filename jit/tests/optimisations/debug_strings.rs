//! The markers that `ravi.debugstr` leaves.

use insta::assert_snapshot;
use mihir_vm::Report;

use crate::harness::compile;

#[test]
fn shows_a_constant_in_its_place() {
    let mut f = compile(
        "
        function f(x: integer)
          x = x * 3
          ravi.debugstr('tripled')
          return x + 1
        end",
        "f(i)",
    );
    assert_snapshot!(f.ir().has_in_order(&["= mul", "; debug_str: tripled", "= add"]).lacks("call"));
    assert_eq!(f.eval("f(5)"), "16");
}

#[test]
fn shows_the_last_value_of_a_variable() {
    let mut f = compile("function f(text) ravi.debugstr(text) return 1 end", "f(i < 100 and 'early' or 'late')");
    assert_snapshot!(f.ir().has("; debug_str: late").lacks("early").lacks("call"));
    assert_eq!(f.eval("f('other')"), "1");
}

#[test]
fn shows_each_copy_of_an_inlined_callee() {
    let mut f = compile(
        "
        local function traced(x, text) ravi.debugstr(text) return x * 3 end
        function f(x: integer) return (traced(traced(x, 'inner'), 'outer')) end",
        "f(i)",
    );
    assert_snapshot!(
        f.ir().has_in_order(&["; debug_str: inner", "= mul", "; debug_str: outer", "= mul"]).lacks("call")
    );
    assert_eq!(f.eval("f(5)"), "45");
}

#[test]
fn calls_a_function_that_has_taken_its_place() {
    let mut f = compile(
        "
        ravi.debugstr = coroutine.wrap(function(text) while true do seen = text; text = coroutine.yield() end end)
        function f(text) ravi.debugstr(text) return 1 end",
        "f('text')",
    );
    assert_snapshot!(f.ir().has("call").lacks("debug_str"));
    assert_eq!(f.eval("f('other'), seen"), "1 other");
}

#[test]
fn adds_no_machine_code() {
    let instructions = |statement: &str| {
        let mut f = compile(&format!("function f(x: integer) {statement} return x + 1 end"), "f(i)");
        let assembly = f.report(Report::Assembly).to_string();
        assembly.lines().filter(|line| !line.trim_start().starts_with(';')).count()
    };
    assert_eq!(instructions("ravi.debugstr('here')"), instructions(""));
}
