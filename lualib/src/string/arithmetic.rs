//! The metamethods by which arithmetic reads strings as numbers.

use mihir_vm::bytecode::ArithOp;
use mihir_vm::{NativeFn, NativeResult, Operation, Return, Value, Vm};

pub(super) const METAMETHODS: &[(&str, NativeFn)] = &[
    ("__add", |vm| coerce(vm, Operation::Arith(ArithOp::Add))),
    ("__sub", |vm| coerce(vm, Operation::Arith(ArithOp::Sub))),
    ("__mul", |vm| coerce(vm, Operation::Arith(ArithOp::Mul))),
    ("__mod", |vm| coerce(vm, Operation::Arith(ArithOp::Mod))),
    ("__pow", |vm| coerce(vm, Operation::Arith(ArithOp::Pow))),
    ("__div", |vm| coerce(vm, Operation::Arith(ArithOp::Div))),
    ("__idiv", |vm| coerce(vm, Operation::Arith(ArithOp::FloorDiv))),
    ("__unm", |vm| coerce(vm, Operation::Neg)),
];

fn coerce(vm: &mut Vm, operation: Operation) -> NativeResult {
    // A lone operand serves as both.
    let (lhs, rhs) = (vm.arg(1), vm.try_arg(2).unwrap_or(vm.arg(1)));
    if let (Some(lhs), Some(rhs)) = (lhs.to_number(), rhs.to_number()) {
        let operands = [Value::from(lhs), Value::from(rhs)];
        let result = vm.try_operate(operation, &operands[2 - operation.operands()..])?;
        return vm.ret(result);
    }
    vm.set_arg_count(2);
    let (rhs, event) = (vm.arg(2), operation.event());
    let handler = vm.metamethod(rhs, event);
    if handler.is_nil() || rhs.as_str().is_some() {
        let verb = vm.event_name(event).bytes()["__".len()..].escape_ascii();
        return Err(vm.error(format_args!("attempt to {verb} a '{}' with a '{}'", lhs.type_name(), rhs.type_name())));
    }
    vm.insert_arg(1, handler);
    vm.suspend(async |mut task| task.call(2, Some(1)).await.map(|()| Return::values(1)))
}
