//! Numbers that reach a loop or a merge as floats.

use crate::harness::compile;

#[test]
fn carries_the_float_that_floor_rounded() {
    let source = "
        function f(x: number, n: integer)
          local carry = 0
          for i = 1, n do carry = math.floor((x + carry) / 3) end
          return carry
        end";
    let mut f = compile(source, "f(100.0, 9)");
    f.ir().in_loop().lacks("int_to_float");
    assert_eq!(f.eval("f(100.0, 9), f(-0.0, 9)"), "49 0");
}

#[test]
fn converts_a_number_of_either_kind_before_paths_meet() {
    let source = "
        function f(x: number, big)
          local y = 1
          if big then y = x * x end
          x = x * x
          return y / x
        end";
    let mut f = compile(source, "f(2.0, i % 2 == 0)");
    f.ir().lacks("number_to_float");
    assert_eq!(f.eval("f(2.0, true), f(2.0, false)"), "1.0 0.25");
}
