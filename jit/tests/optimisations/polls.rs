//! Loops that need no poll.

use insta::assert_snapshot;

use crate::harness::compile;

#[test]
fn removes_the_poll_of_a_loop_over_an_array() {
    let mut f = compile(
        "
        function f(a: integer[], n: integer, step: integer)
          for i = step, n, step do a[i] = i end
          return a[n]
        end",
        "f(table.intarray(9), 9, 3)",
    );
    assert_snapshot!(f.ir().lacks("poll").lacks("helper").in_loop());
    assert_eq!(f.eval("f(table.intarray(8), 8, 2), f(table.intarray(8), 8, 3)"), "8 0");
}

#[test]
fn keeps_the_poll_of_a_loop_that_only_counts() {
    let source = "function f(a: integer[], n: integer) for i = 1, n do a[1] = a[1] + i end return a[1] end";
    let mut f = compile(source, "f(table.intarray(1), 9)");
    f.ir().in_loop().has("poll");
    assert_eq!(f.eval("f(table.intarray(1), 4)"), "10");
}

#[test]
fn keeps_the_poll_of_a_while_that_shares_the_header() {
    let source = "function f(a: integer[]) for i = 1, #a do while a[i] < 3 do a[i] = a[i] + 1 end end return a[2] end";
    let mut f = compile(source, "f(table.intarray(4))");
    f.ir().in_loop().has("poll");
    assert_eq!(f.eval("f(table.intarray(2))"), "3");
}
