//! The verifier on IR that is broken in one way at a time.

use mihir_vm::{State, compiler};

use super::{
    BlockId, Cond, Entry, EntryValue, FloatOp, FrameState, Function, Inst, IntOp, Op, Repr, StateId, Test, Val, verify,
};

const IS_EQUAL: Cond = Cond { test: Test::Eq, expect: true };

/// A function that counts down by its argument and then returns, with names for its parts.
///
/// ```text
/// entry:          start = entry payload(0); guard start != 0; jump header(start)
/// header(count):  next = sub count, start; branch next == 0 ? exit, latch
/// latch:          jump header(next)
/// exit:           result = mul count, start; return result
/// ```
pub struct Countdown {
    pub function: Function,
    pub header: BlockId,
    pub latch: BlockId,
    pub exit: BlockId,
    pub start: Val,
    pub guard: Val,
    pub next: Val,
    pub result: Val,
}

impl Countdown {
    /// The function names a prototype, which lives only as long as its state.
    pub fn with<R>(work: impl FnOnce(Self) -> R) -> R {
        State::default().enter_unchecked(|vm| {
            let chunk = vm.load(compiler::compile(b"", b"=test").unwrap(), vm.globals().into()).unwrap();
            work(Self::new(Function::new(chunk.proto(), Entry::Call)))
        })
    }

    fn new(mut function: Function) -> Self {
        let [entry, header, latch, exit] = [(); 4].map(|()| function.add_block());
        function.order = vec![entry, header, latch, exit];
        let [zero, one, tag] = [0, 1, mihir_vm::Tag::Int as i64].map(|int| function.int(int));
        let count = function.add_param(header, Repr::Word);
        let mut add = |block: BlockId, op, args: &[Val]| {
            let val = function.add_inst(Inst { op, args: args.into(), state: None, origin: 0 });
            function[block].insts.push(val);
            val
        };
        let start = add(entry, Op::Entry(EntryValue::Payload(0)), &[]);
        let guard = add(entry, Op::Guard(!IS_EQUAL, "zero"), &[start, zero]);
        add(entry, Op::Jump(header), &[start]);
        let next = add(header, Op::Int(IntOp::Sub), &[count, start]);
        add(header, Op::Branch(IS_EQUAL, exit, latch), &[next, zero]);
        add(latch, Op::Jump(header), &[next]);
        let result = add(exit, Op::Int(IntOp::Mul), &[count, start]);
        add(exit, Op::Return { at: 0, spread: false }, &[one, result, tag]);
        function.states.push(FrameState { values: vec![start], ..FrameState::default() });
        function[guard].state = Some(StateId(0));
        Self { function, header, latch, exit, start, guard, next, result }
    }
}

#[track_caller]
fn assert_rejected(problem: &str, damage: impl FnOnce(&mut Countdown)) {
    let verdict = Countdown::with(|mut code| {
        damage(&mut code);
        verify(&code.function)
    });
    assert!(verdict.as_ref().is_err_and(|found| found.contains(problem)), "{verdict:?}");
}

#[test]
fn accepts_sound_code() {
    assert_eq!(Countdown::with(|code| verify(&code.function)), Ok(()));
}

#[test]
fn rejects_a_missing_or_early_terminator() {
    const PROBLEM: &str = "does not end in its only terminator";
    assert_rejected(PROBLEM, |code| _ = code.function[code.exit].insts.pop());
    assert_rejected(PROBLEM, |code| code.function[code.latch].insts.clear());
    assert_rejected(PROBLEM, |code| code.function[code.result].op = Op::Exit("early"));
}

#[test]
fn rejects_an_edge_to_a_dropped_block() {
    assert_rejected("leads to a block that is not in use", |code| _ = code.function.order.pop());
}

#[test]
fn rejects_arguments_that_do_not_fit_the_parameters() {
    const PROBLEM: &str = "passes the wrong arguments";
    assert_rejected(PROBLEM, |code| code.function.terminator_mut(code.latch).args.clear());
    assert_rejected(PROBLEM, |code| code.function.terminator_mut(code.latch).args[0] = code.function.float(1.0));
}

#[test]
fn rejects_a_branch_to_where_paths_meet() {
    assert_rejected("branches to a block where paths meet", |code| {
        let jump = code.function.terminator_mut(code.latch);
        (jump.op, jump.args) = (Op::Jump(code.exit), Default::default());
    });
}

#[test]
fn rejects_a_back_edge_to_a_block_that_does_not_dominate_it() {
    assert_rejected("goes back into the middle of a loop", |code| {
        let (detour, jump) = (code.function.add_block(), code.function.terminator(code.latch).clone());
        let jump = code.function.add_inst(jump);
        code.function[detour].insts.push(jump);
        code.function.order.insert(3, detour);
        for block in [code.latch, code.exit] {
            let last = code.function.terminator_mut(block);
            (last.op, last.args) = (Op::Jump(detour), Default::default());
        }
    });
}

#[test]
fn rejects_a_use_that_its_definition_does_not_dominate() {
    const PROBLEM: &str = "uses a value that may not be defined";
    assert_rejected(PROBLEM, |code| code.function[code.next].args[0] = code.next);
    assert_rejected(PROBLEM, |code| code.function.terminator_mut(code.latch).args[0] = code.result);
    assert_rejected(PROBLEM, |code| code.function.states[0].values.push(code.next));
    assert_rejected(PROBLEM, |code| _ = code.function[code.header].insts.remove(0));
    assert_rejected(PROBLEM, |code| code.function[code.result].args[0] = Val::object(0));
}

#[test]
fn rejects_a_missing_or_needless_frame_state() {
    const PROBLEM: &str = "has a frame state that it cannot use, or lacks one";
    assert_rejected(PROBLEM, |code| code.function[code.guard].state = None);
    assert_rejected(PROBLEM, |code| code.function[code.next].state = Some(StateId(0)));
}

#[test]
fn rejects_an_operand_of_the_wrong_kind() {
    const PROBLEM: &str = "has an operand of the wrong kind";
    assert_rejected(PROBLEM, |code| code.function[code.next].args[1] = code.function.float(1.0));
    assert_rejected(PROBLEM, |code| code.function[code.result].op = Op::Float(FloatOp::Mul));
    assert_rejected(PROBLEM, |code| code.function[code.result].args[0] = code.guard);
}

#[test]
fn rejects_a_result_tag_apart_from_its_instruction() {
    assert_rejected("is apart from its instruction", |code| {
        let tag = &mut code.function[code.result];
        (tag.op, tag.args) = (Op::ResultTag, [code.start][..].into());
    });
}
