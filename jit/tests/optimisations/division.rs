//! `//` and `%` by constants.

use insta::assert_snapshot;

use crate::harness::compile;

#[test]
fn multiplies_to_divide_by_a_constant() {
    let mut f = compile("function f(x: integer) return x // 7 end", "f(i)");
    assert_snapshot!(f.ir().has("mul_high").lacks("floor_div"));
    assert_eq!(f.eval("f(13), f(14), f(-1), f(-7), f(-8)"), "1 2 -1 -1 -2");
    assert_eq!(f.eval("f(math.maxinteger), f(math.mininteger)"), "1317624576693539401 -1317624576693539402");
}

#[test]
fn needs_no_sign_for_a_dividend_that_is_not_negative() {
    let mut f = compile("function f(x: integer) return (x & 0xFFFF) % 10 end", "f(i)");
    assert_snapshot!(f.ir().has("mul_high").lacks("= sar").lacks("= mod"));
    assert_eq!(f.eval("f(1234), f(-1)"), "4 5");
}

#[test]
fn shifts_and_masks_for_a_power_of_two() {
    let mut f = compile("function f(x: integer) return x // 8 + x % 8 end", "f(i)");
    assert_snapshot!(f.ir().has("= sar").lacks("= mul").lacks("floor_div").lacks("= mod"));
    assert_eq!(f.eval("f(21), f(-21)"), "7 0");
}

#[test]
fn divides_by_a_variable() {
    let mut f = compile("function f(x: integer, y: integer) return x // y end", "f(i, 7)");
    assert_snapshot!(f.ir().has("floor_div").lacks("mul_high"));
    assert_eq!(
        f.eval("f(-8, 7), f(8, -7), f(math.mininteger, -1), (pcall(f, 1, 0))"),
        "-2 -2 -9223372036854775808 false"
    );
}

#[test]
fn divides_by_a_negative_constant() {
    let mut f = compile("function f(x: integer) return x % -7 end", "f(i)");
    assert_snapshot!(f.ir().has("= mod").lacks("mul_high"));
    assert_eq!(f.eval("f(8), f(-8), f(7)"), "-6 -1 0");
}
