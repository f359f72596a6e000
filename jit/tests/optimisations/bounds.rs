//! Range analysis, which removes bounds checks.

use insta::assert_snapshot;

use crate::harness::compile;

#[test]
fn removes_the_check_of_an_index_up_to_the_length() {
    let mut f = compile(
        "
        function f(t)
          local sum = 0
          for i = 1, #t do sum = sum + t[i] end
          return sum
        end",
        "f({ 1, 2, 3 })",
    );
    let ir = f.ir();
    ir.in_loop().has("load element").lacks("bounds");
    assert_snapshot!(ir);
    assert_eq!(f.eval("f({ 1, 2, 3, 4, 5 }), f({})"), "15 0");
}

#[test]
fn keeps_the_check_of_an_index_into_another_table() {
    let mut f = compile(
        "
        function f(t, other)
          local sum = 0
          for i = 1, #t do sum = sum + (other[i] or 100) end
          return sum
        end",
        "f({ 1, 2, 3 }, { 4, 5, 6 })",
    );
    let ir = f.ir();
    ir.in_loop().has("bounds");
    assert_snapshot!(ir);
    assert_eq!(f.eval("f({ 1, 2, 3, 4 }, { 1, 2 })"), "203");
}

#[test]
fn removes_the_check_of_the_previous_element_of_an_array() {
    let mut f = compile(
        "
        function f(a: integer[])
          local sum: integer = 0
          for i = 1, #a do sum = sum + a[i - 1] end
          return sum
        end",
        "f(table.intarray(3, 1))",
    );
    let ir = f.ir();
    ir.in_loop().has("load integer").lacks("bounds");
    assert_snapshot!(ir);
    assert_eq!(f.eval("f(table.intarray(10, 2))"), "18");
}

#[test]
fn keeps_the_check_of_the_next_element_of_an_array() {
    let mut f = compile(
        "
        function f(a: integer[])
          for i = 1, #a do if a[i + 1] ~= 0 then return i end end
        end
        marked = table.intarray(5)
        marked[5] = 1",
        "f(marked)",
    );
    let ir = f.ir();
    ir.in_loop().has("bounds");
    assert_snapshot!(ir);
    assert_eq!(f.eval("f(marked), pcall(f, table.intarray(5))"), "4 false test:2: array out of bounds");
}
