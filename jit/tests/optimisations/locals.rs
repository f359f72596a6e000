//! Where a local lives.

use insta::assert_snapshot;
use mihir_vm::Report;

use crate::harness::compile;

#[test]
fn uncaptured_integer_stays_out_of_the_lua_stack() {
    let mut f = compile(
        "
        function f(n: integer)
          local total: integer = n
          total = total * 3
          other()
          return total + 1
        end
        other = coroutine.isyieldable",
        "f(i)",
    );
    assert_snapshot!(f.ir().has("call").lacks("lua_stack"));
    assert_eq!(f.eval("f(5)"), "16");
}

#[test]
fn integer_captured_by_an_escaping_closure_is_shared_through_the_lua_stack() {
    let mut f = compile(
        "
        function f(n: integer)
          local total: integer = n
          bump = function() seen = total; total = total + 100 end
          total = total * 3
          other()
          return total + 1
        end
        other = coroutine.wrap(function() while true do bump() coroutine.yield() end end)",
        "f(i)",
    );
    assert_snapshot!(f.ir().has_in_order(&["store variable [lua_stack", "call", "load variable [lua_stack"]));
    assert_eq!(f.eval("f(5), seen"), "116 15");
}

#[test]
fn integer_captured_by_a_removed_closure_stays_out_of_the_lua_stack() {
    let mut f = compile(
        "
        function f(n: integer)
          local total: integer = n
          local function bump() total = total + 100 end
          total = total * 3
          bump()
          return total + 1
        end",
        "f(i)",
    );
    assert_snapshot!(f.ir().lacks("lua_stack").lacks("allocate"));
    assert_eq!(f.eval("f(5)"), "116");
}

#[test]
fn report_tells_locals_of_one_name_apart() {
    let mut f = compile(
        "
        function f(n)
          local x = n
          local function get() return x end
          do local x = n + 1; kept = function() return x end end
          local guard <close> = nil
          return (get())
        end",
        "f(i)",
    );
    f.report(Report::Escapes).has_in_order(&[
        "'x' lives in a register",
        "'x' lives in the Lua stack",
        "'guard' lives in the Lua stack",
    ]);
}
