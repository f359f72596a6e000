//! `-i` without a terminal.

use crate::{Sandbox, instructions, text};

/// Standard output after the version line, and standard error.
fn converse(input: &str) -> (String, String) {
    let output = Sandbox::new().mihir(&["-i"]).write_stdin(input).unwrap();
    (text(&output.stdout).split_once('\n').unwrap().1.to_owned(), text(&output.stderr).to_owned())
}

#[test]
fn values_print_plainly_and_locals_last_one_entry() {
    let (output, _) = converse("1 + 1, 'a'\nlocal x =\n5\nx\n_PROMPT = '$ '\n=3\n");
    assert_eq!(output, "> 1 + 1, 'a'\n2\ta\n> local x =\n>> 5\n> x\nnil\n> _PROMPT = '$ '\n$ =3\n3\n$ \n");
}

#[test]
fn errors_have_no_program_name_and_do_not_end_the_session() {
    let (output, errors) = converse("error('boom')\n'alive'\nif x then\n");
    assert!(output.contains("\nalive\n"));
    assert!(errors.starts_with("stdin:1: boom\nstack traceback:\n"));
    assert!(errors.ends_with("stdin:1: 'end' expected near <eof>\n"));
}

#[test]
fn a_function_typed_line_by_line_lists_as_it_does_from_a_file() {
    let program = include_str!("../nested_functions.lua").to_owned() + "ravi.dumplua(x)\n";
    let from_file = Sandbox::new().with_file("a.lua", &program).mihir(&["a.lua"]).unwrap();
    let (typed, _) = converse(&program);
    assert!(typed.contains("function <stdin:1,9> (5 instructions at "));
    assert_eq!(instructions(&typed).len(), 15);
    assert_eq!(instructions(&typed), instructions(text(&from_file.stdout)));
}
