//! Machine code as text, with the source that each stretch came from.

use std::fmt::Write;

use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter};

use super::Emitted;
use crate::ir::{Function, Op, describe_origin};

pub fn disassemble(function: &Function, emitted: &Emitted) -> String {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_space_after_operand_separator(true);
    let (mut text, mut marks, mut origin) = (String::new(), emitted.marks.iter().peekable(), None);
    for instruction in Decoder::new(64, &emitted.code[..emitted.text_bytes], DecoderOptions::NONE) {
        while let Some(&(_, val)) = marks.next_if(|&&(offset, _)| offset <= instruction.ip() as usize) {
            let from = function.origins[function[val].origin as usize];
            if !matches!(function[val].op, Op::Jump(_)) && origin.replace(from) != Some(from) {
                _ = writeln!(text, "; {}", describe_origin(from));
            }
            if let Op::DebugStr(index) = function[val].op {
                _ = writeln!(text, "; debug_str: {}", function.debug_strings[index as usize]);
            }
        }
        _ = write!(text, "{:6x}  ", instruction.ip());
        formatter.format(&instruction, &mut text);
        text.push('\n');
    }
    text
}
