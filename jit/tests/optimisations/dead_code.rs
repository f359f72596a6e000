//! Removing what nothing needs.

use insta::assert_snapshot;

use crate::harness::compile;

#[test]
fn removes_a_result_that_is_dropped() {
    let mut f = compile(
        "
        local function sum_and_product(a, b) return a + b, a * b end
        function f(a: integer, b: integer) return (sum_and_product(a, b)) end",
        "f(i, 3)",
    );
    assert_snapshot!(f.ir().has("= add").lacks("= mul"));
    assert_eq!(f.eval("f(4, 5)"), "9");
}

#[test]
fn keeps_a_value_that_only_an_exit_needs() {
    let mut f = compile(
        "
        function f(a: integer, b: integer, p)
          local product = a * b
          p.x = a -- An exit cannot go back past a store, to compute the product again.
          if a < 0 then a = product end
          return a
        end",
        "f(i, 3, { x = 0 })",
    );
    assert_snapshot!(f.ir().has_in_order(&["= mul", "new path"]));
    assert_eq!(f.eval("f(4, 5, { x = 0 }), f(-4, 5, { x = 0 })"), "4 -20");
}

#[test]
fn keeps_the_guard_of_a_dropped_result_that_may_raise() {
    let mut f = compile("function f(a: integer, b: integer) do local _ = a // b end return a end", "f(i, 3)");
    assert_snapshot!(f.ir().has("divisor").lacks("floor_div"));
    assert_eq!(f.eval("f(4, 5), (pcall(f, 4, 0))"), "4 false");
}
