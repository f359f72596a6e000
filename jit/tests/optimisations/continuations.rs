//! Lowering to continuations, and the registers that their edges need.

use insta::assert_snapshot;
use mihir_vm::Report;

use crate::harness::compile;

#[test]
fn back_edge_renames_and_copies_nothing() {
    let mut f = compile(
        "
        function f(n: integer)
          local sum: integer = 0
          for i = 1, n do sum = sum + i end
          return sum
        end",
        "f(4)",
    );
    let ir = f.report(Report::Continuations);
    let body = ir.in_loop();
    assert!(!body.last_line().contains("renames []") && body.last_line().ends_with("copies []"), "{body}");
    assert_snapshot!(ir);
    assert_eq!(f.eval("f(100)"), "5050");
}

#[test]
fn back_edge_that_swaps_values_copies_them() {
    let mut f = compile(
        "
        function f(n: integer, a: integer, b: integer)
          for _ = 1, n do a, b = b, a end
          return a - b
        end",
        "f(4, i, 2)",
    );
    let ir = f.report(Report::Continuations);
    let body = ir.in_loop();
    assert!(body.last_line().contains(" <- "), "{body}");
    assert_snapshot!(ir);
    assert_eq!(f.eval("f(7, 1, 10), f(8, 1, 10)"), "9 -9");
}
