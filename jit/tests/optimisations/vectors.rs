//! Loops over typed arrays that run several elements at a time. The code depends on the processor, so it has no snapshot.

use crate::harness::compile;

const ARRAYS: &str = "
    function counting(n) local a = table.intarray(n) for i = 1, n do a[i] = i end return a end
    function text(a) return table.concat(a, ',') end";

#[test]
fn runs_an_element_wise_loop_in_vectors() {
    let source = "function f(a: integer[], b: integer[]) for i = 1, #a do a[i] = a[i] + b[i] end return a end";
    let mut f = compile(&format!("{ARRAYS}\n{source}"), "f(counting(9), counting(9))");
    f.ir().has_exactly(is_x86_feature_detected!("avx2").into(), "  vector ");
    assert_eq!(f.eval("text(f(counting(11), counting(11)))"), "2,4,6,8,10,12,14,16,18,20,22");

    f.run("whole = counting(11); f(table.slice(whole, 2, 10), table.slice(whole, 1, 10))");
    assert_eq!(f.eval("text(whole)"), "1,3,6,10,15,21,28,36,45,55,66", "overlapping slices");

    f.run("long = counting(11)");
    assert_eq!(
        f.eval("pcall(f, long, counting(7)), text(long)"),
        "false 2,4,6,8,10,12,14,8,9,10,11",
        "a short operand"
    );
}

#[test]
fn adds_up_floats_one_at_a_time() {
    let source = "
        function f(a: number[])
          local sum: number = 0.0
          for i = 1, #a do sum = sum + a[i]; a[i] = sum end
          return sum
        end";
    let mut f = compile(source, "f(table.numarray(9, 0.5))");
    f.ir().lacks("  vector ");
    assert_eq!(f.eval("('%.17g'):format(f(table.numarray(10, 0.1)))"), "0.99999999999999989");
}
