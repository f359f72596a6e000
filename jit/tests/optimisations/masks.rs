//! Narrow arithmetic under masks, and rotations.

use insta::assert_snapshot;

use crate::harness::compile;

#[test]
fn narrows_arithmetic_under_a_32_bit_mask() {
    let mut f = compile("function f(x: integer, y: integer) return (x * y) & 0xFFFFFFFF end", "f(i, 3)");
    assert_snapshot!(f.ir().has("mul32").lacks("4294967295"));
    assert_eq!(f.eval("f(0x100000003, -1)"), "4294967293");
}

#[test]
fn keeps_arithmetic_wide_under_a_wider_mask() {
    let mut f = compile("function f(x: integer, y: integer) return (x * y) & 0x1FFFFFFFF end", "f(i, 3)");
    assert_snapshot!(f.ir().lacks("mul32").has("8589934591"));
    assert_eq!(f.eval("f(3, -1)"), "8589934589");
}

#[test]
fn removes_a_mask_that_clears_nothing() {
    let mut f = compile("function f(x: integer) return (x >> 56) & 0x1FF end", "f(i)");
    assert_snapshot!(f.ir().lacks("511"));
    assert_eq!(f.eval("f(-1)"), "255");
}

#[test]
fn keeps_a_mask_that_clears_a_bit() {
    let mut f = compile("function f(x: integer) return (x >> 54) & 0x1FF end", "f(i)");
    assert_snapshot!(f.ir().has("511"));
    assert_eq!(f.eval("f(-1)"), "511");
}

#[test]
fn rotates_for_a_pair_of_shifts() {
    let mut f = compile("function f(x: integer) return x << 8 | x >> 56 end", "f(i)");
    assert_snapshot!(f.ir().has("= rotate ").lacks("= shl"));
    assert_eq!(f.eval("f(0x0100000000000002)"), "513");
}

#[test]
fn shifts_when_the_counts_do_not_add_up() {
    let mut f = compile("function f(x: integer) return x << 8 | x >> 55 end", "f(i)");
    assert_snapshot!(f.ir().lacks("rotate"));
    assert_eq!(f.eval("f(0x0100000000000002)"), "514");
}

#[test]
fn rotates_32_bits_of_a_masked_value() {
    let mut f =
        compile("function f(x: integer) x = x & 0xFFFFFFFF; return (x << 8 | x >> 24) & 0xFFFFFFFF end", "f(i)");
    assert_snapshot!(f.ir().has("rotate32").lacks("= shl"));
    assert_eq!(f.eval("f(0x701000002)"), "513");
}

#[test]
fn shifts_a_value_that_may_have_high_bits() {
    let mut f = compile("function f(x: integer) return (x << 8 | x >> 24) & 0xFFFFFFFF end", "f(i)");
    assert_snapshot!(f.ir().lacks("rotate"));
    assert_eq!(f.eval("f(0x701000002)"), "1793");
}
