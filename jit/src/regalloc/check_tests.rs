//! The checker on allocations that are broken in one way at a time.

use super::{Allocation, Loc, Move, Placed, Step, allocate, check};
use crate::ir::verify_tests::Countdown;
use crate::ir::{Op, Val};
use crate::lower::lower;
use crate::x64::Reg;

/// A float register, which code on integers leaves alone.
const UNUSED: Loc = Loc::Reg(Reg(20));

fn verdict(change: impl FnOnce(&mut Countdown, &mut Allocation)) -> Result<(), String> {
    Countdown::with(|mut code| {
        let mut allocation = allocate(&code.function, &lower(&code.function));
        change(&mut code, &mut allocation);
        check(&code.function, &allocation)
    })
}

#[track_caller]
fn assert_rejected(problem: &str, damage: impl FnOnce(&mut Countdown, &mut Allocation)) {
    let verdict = verdict(damage);
    assert!(verdict.as_ref().is_err_and(|found| found.contains(problem)), "{verdict:?}");
}

fn placed(allocation: &mut Allocation, val: Val) -> &mut Placed {
    let mut steps = allocation.blocks.iter_mut().flat_map(|block| &mut block.steps);
    let found = steps.find_map(|step| match step {
        Step::Inst(placed) if placed.val == val => Some(placed),
        _ => None,
    });
    found.expect("every instruction is placed")
}

#[test]
fn accepts_what_the_allocator_makes() {
    assert_eq!(verdict(|_, _| {}), Ok(()));
}

#[test]
fn accepts_an_operand_that_has_been_moved() {
    let verdict = verdict(|code, allocation| {
        let from = std::mem::replace(&mut placed(allocation, code.result).args[0], UNUSED);
        allocation.blocks[code.exit.index()].steps.insert(0, Step::Move(Move { from, to: UNUSED }));
    });
    assert_eq!(verdict, Ok(()));
}

#[test]
fn rejects_an_operand_in_the_wrong_place() {
    assert_rejected("operand", |code, allocation| placed(allocation, code.result).args[0] = UNUSED);
    assert_rejected("operand", |code, allocation| placed(allocation, code.result).args[0] = Loc::Slot(0));
    assert_rejected("operand", |code, allocation| placed(allocation, code.result).args.swap(0, 1));
}

#[test]
fn rejects_a_saved_value_in_the_wrong_place() {
    assert_rejected("saved value", |_, allocation| allocation.saved[0] = UNUSED);
}

#[test]
fn rejects_a_back_edge_that_leaves_a_stale_value() {
    assert_rejected("operand", |code, allocation| allocation.blocks[code.latch.index()].copies.clear());
}

#[test]
fn rejects_a_value_that_is_overwritten_on_the_way_round_a_loop() {
    assert_rejected("operand", |code, allocation| {
        let to = placed(allocation, code.next).args[1];
        allocation.blocks[code.latch.index()].copies.push(Move { from: UNUSED, to });
    });
}

#[test]
fn rejects_a_register_that_is_not_kept_across_a_call_out() {
    assert_rejected("saved value", |code, allocation| {
        code.function[code.guard].op = Op::Poll;
        placed(allocation, code.guard).live = 0;
    });
}
