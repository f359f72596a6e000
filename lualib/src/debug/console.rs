//! `debug.debug`: runs lines from standard input until one says `cont`.

use mihir_vm::{NativeResult, Raised, Return, Vm, compiler};

use crate::stdio::{read_stdin_line, write_stderr};

pub(super) fn debug(vm: &mut Vm) -> NativeResult {
    vm.suspend(async |mut task| {
        while let Some(command) = prompt() {
            let outcome = match push_command(task.vm(), &command) {
                Ok(()) => task.protected_call(0, Some(0), None, false).await,
                Err(raised) => Err(raised),
            };
            if let Err(raised) = outcome {
                let vm = task.vm();
                let (_, error) = vm.take_error(raised);
                vm.push(error);
                task.stringify().await?;
                let message = task.vm().pop().as_str().expect("stringify gives a string");
                write_stderr(&[message.bytes(), b"\n"].concat());
            }
        }
        Ok(Return::NOTHING)
    })
}

fn prompt() -> Option<Vec<u8>> {
    write_stderr(b"lua_debug> ");
    let mut line = Vec::new();
    (read_stdin_line(&mut line).is_ok_and(|read| read) && line != b"cont\n").then_some(line)
}

fn push_command(vm: &mut Vm, command: &[u8]) -> Result<(), Raised> {
    let function = compiler::compile(command, b"=(debug command)").map_err(|error| vm.raise_message(error.message))?;
    let closure = vm.load(function, vm.globals().into())?;
    vm.push(closure);
    Ok(())
}
