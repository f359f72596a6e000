//! Loops over arrays that run several elements at a time. The code depends on the processor, so it has no snapshot.

use std::ops::RangeInclusive;

use crate::harness::compile;

const ARRAYS: &str = "
    function counting(n) local a = table.intarray(n) for i = 1, n do a[i] = i end return a end
    function text(a) return table.concat(a, ',') end";

fn listed<T: ToString>(indices: RangeInclusive<u32>, element: impl Fn(u32) -> T) -> String {
    indices.map(|index| element(index).to_string()).collect::<Vec<_>>().join(",")
}

#[test]
fn runs_an_element_wise_loop_in_vectors() {
    let source = "function f(a: integer[], b: integer[]) for i = 1, #a do a[i] = a[i] + b[i] end return a end";
    let mut f = compile(&format!("{ARRAYS}\n{source}"), "f(counting(9), counting(9))");
    f.ir().has_exactly(is_x86_feature_detected!("avx2").into(), "= vector ");
    assert_eq!(f.eval("text(f(counting(19), counting(19)))"), listed(1..=19, |i| 2 * i));

    f.run("whole = counting(19); f(table.slice(whole, 2, 18), table.slice(whole, 1, 18))");
    assert_eq!(f.eval("text(whole)"), listed(1..=19, |i| i * (i + 1) / 2), "overlapping slices");

    f.run("long = counting(19)");
    let partly = listed(1..=19, |i| if i <= 15 { 2 * i } else { i });
    assert_eq!(f.eval("pcall(f, long, counting(15)), text(long)"), format!("false {partly}"), "a short operand");
}

#[test]
fn checks_the_tags_of_a_table_a_vector_at_a_time() {
    let source = "
        function filled(n, x) local t = {} for i = 1, n do t[i] = x end return t end
        function f(a, b, n) for i = 1, n do a[i] = a[i] + 2 * b[i] end return table.concat(a, ',') end";
    let mut f = compile(source, "f(f(filled(9, 0), filled(9, 0.5), 9) and filled(9, 0.5), filled(9, 0.5), 9)");
    f.ir().has_exactly(is_x86_feature_detected!("avx2").into(), "= vector ");
    f.run("a = filled(19, 0.5); a[11] = 7");
    let expected = listed(1..=19, |i| if i == 11 { "8.0" } else { "1.5" });
    assert_eq!(f.eval("f(a, filled(19, 0.5), 19)"), expected, "an integer among floats");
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
    f.ir().lacks("= vector ");
    assert_eq!(f.eval("('%.17g'):format(f(table.numarray(10, 0.1)))"), "0.99999999999999989");
}
