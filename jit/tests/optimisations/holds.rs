//! Which `retain` and `release` pairs stay.

use insta::assert_snapshot;

use crate::harness::compile;

const GRID: &str = "{ row = { 1, 2, 3 } }";

#[test]
fn brackets_a_loop_whose_array_belongs_to_no_local() {
    let source = "function f(grid, n) local sum = 0 for i = 1, n do sum = sum + grid.row[i % 3 + 1] end return sum end";
    let mut f = compile(source, &format!("f({GRID}, 5)"));
    let ir = f.ir();
    ir.has_exactly(1, "retain").has_in_order(&["retain", "poll", "release", "return"]);
    ir.in_loop().lacks("retain").lacks("release").lacks("load array");
    assert_snapshot!(ir);
    assert_eq!(f.eval(&format!("f({GRID}, 6)")), "12");
}

#[test]
fn drops_a_pair_inside_a_frame_state() {
    let source = "
        function f(grid, n)
          local row, sum = grid.row, 0
          for i = 1, n do sum = sum + row[i % 3 + 1] end
          return sum
        end";
    let mut f = compile(source, &format!("f({GRID}, 5)"));
    f.ir().lacks("retain").lacks("release").in_loop().has("poll").lacks("load array");
    assert_eq!(f.eval(&format!("f({GRID}, 6)")), "12");
}

#[test]
fn drops_a_pair_around_a_loop_without_a_poll() {
    let source = "function f(grid) local sum = 0 for i = 1, #grid.row do sum = sum + grid.row[i] end return sum end";
    let mut f = compile(source, &format!("f({GRID})"));
    f.ir().lacks("retain").lacks("release").in_loop().lacks("poll").lacks("load array");
    assert_eq!(f.eval(&format!("f({GRID})")), "6");
}

#[test]
fn drops_a_pair_that_ends_before_the_poll() {
    let source = "
        function f(grid, n)
          local sum = grid.row[1] + grid.row[2]
          for i = 1, n do sum = sum * i end
          return sum
        end";
    let mut f = compile(source, &format!("f({GRID}, 5)"));
    f.ir().lacks("retain").lacks("release").has("poll");
    assert_eq!(f.eval(&format!("f({GRID}, 3)")), "18");
}

#[test]
fn holds_once_for_uses_in_both_branches_of_nested_loops() {
    let source = "
        function f(grid, n)
          local sum = grid.row[3]
          for i = 1, n do
            for j = 1, n do
              if j > i then sum = sum + grid.row[1] else sum = sum - grid.row[2] end
            end
          end
          return sum
        end";
    let mut f = compile(source, &format!("f({GRID}, 3)"));
    f.ir().has_exactly(1, "retain").has("release").in_loop().lacks("release");
    assert_eq!(f.eval(&format!("f({GRID}, 2)")), "-2");
}

#[test]
fn holds_the_string_whose_bytes_a_loop_reads() {
    let source = "function f(t, n) local sum = 0 for i = 1, n do sum = sum + t.text:byte(i % 2 + 1) end return sum end";
    let mut f = compile(source, "f({ text = 'ab' }, 5)");
    f.ir().has_exactly(1, "retain").in_loop().lacks("load bytes");
    assert_eq!(f.eval("f({ text = 'AB' }, 2)"), "131");
}

#[test]
fn a_stressed_collector_frees_nothing_that_a_loop_still_reads() {
    let source = "
        WEAK = { __mode = 'v' }
        function holder_of(row) return { cache = setmetatable({ row }, WEAK), garbage = false } end
        function f(holder, n)
          for i = 1, n do
            if not holder.cache[1] then return 'gone' end
            if holder.cache[1][1] ~= 7 then return 'freed memory' end
            holder.garbage = { 0 }
          end
          return 'still there'
        end";
    let mut f = compile(source, "local row = { 7 } f(holder_of(row), 3)");
    f.ir().has_exactly(2, "retain").in_loop().lacks("load element");
    f.run("ROW = { 7 } HOLDER = holder_of(ROW)");
    f.stress_collector();
    assert_eq!(f.eval("f(HOLDER, 100)"), "still there");
    assert_eq!(f.run("ROW = nil return (f(HOLDER, 100))"), "gone");
}

#[test]
fn reads_afresh_from_an_owner_that_changes_round_the_loop() {
    let source = "
        function f(box, other, n)
          local sum = 0
          for i = 1, n do
            sum = sum + box.item.size
            other.size = i
            box.item = other
          end
          return sum
        end";
    let mut f = compile(source, "f({ item = { size = 9 } }, { size = 0 }, 5)");
    f.ir().lacks("retain");
    f.stress_collector();
    assert_eq!(f.eval("f({ item = { size = 9 } }, { size = 0 }, 4)"), "15");
}
