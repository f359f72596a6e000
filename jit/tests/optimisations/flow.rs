//! Deciding branches, and tidying the blocks that are left.

use insta::assert_snapshot;

use crate::harness::compile;

#[test]
fn decides_a_repeated_test() {
    let mut f = compile(
        "
        function f(x: integer, y: integer)
          if x < y then
            if x < y then return 1 end
            return 2
          end
          return 3
        end",
        "f(i, 100)",
    );
    assert_snapshot!(f.ir().has_exactly(1, "branch").lacks("return 1, 2,"));
    assert_eq!(f.eval("f(1, 2), f(2, 1)"), "1 3");
}

#[test]
fn keeps_a_test_of_another_value() {
    let mut f = compile(
        "
        function f(x: integer, y: integer)
          if x < y then
            if x + 50 < y then return 1 end
            return 2
          end
          return 3
        end",
        "f(i, 100)",
    );
    assert_snapshot!(f.ir().has_exactly(2, "branch"));
    assert_eq!(f.eval("f(1, 99), f(1, 2), f(2, 1)"), "1 2 3");
}

#[test]
fn joins_what_a_constant_argument_leaves_into_one_block() {
    let mut f = compile(
        "
        function scaled(x, doubles) if doubles then x = x * 2 else x = x * 3 end return x + 1 end
        function f(x: integer) return (scaled(x, false)) end",
        "f(i) scaled(i, true)",
    );
    assert_snapshot!(f.ir().lacks("branch").lacks("jump"));
    assert_eq!(f.eval("f(5)"), "16");
}

#[test]
fn leaves_at_a_branch_that_has_never_run() {
    let mut f = compile("function f(x: integer) if x < 0 then x = x * x end return x + 1 end", "f(i)");
    assert_snapshot!(f.ir().lacks("branch").lacks("= mul"));
    assert_eq!(f.eval("f(5), f(-5)"), "6 26");
}

#[test]
fn merges_branches_that_have_both_run() {
    let mut f = compile("function f(x: integer) if x < 0 then x = x * x end return x + 1 end", "f(i - 100)");
    assert_snapshot!(f.ir().has("branch").has("= mul").has_exactly(1, "= add"));
    assert_eq!(f.eval("f(5), f(-5)"), "6 26");
}
