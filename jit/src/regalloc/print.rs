//! The lowered function as text: each continuation with all its parameters and their registers, and what each edge
//! renames and copies.

use std::fmt::Write;

use super::{Allocation, Home, Loc, Move, Step};
use crate::ir::{Function, Names, Op};

pub fn describe(function: &Function, allocation: &Allocation) -> String {
    let names = Names::new(function);
    let loc = |loc: Loc| match loc {
        Loc::Reg(reg) => reg.name(),
        Loc::Slot(word) => format!("spill{word}"),
        Loc::Const(val) => names.value(val),
    };
    let copy = |copy: &Move| format!("{} <- {}", loc(copy.to), loc(copy.from));
    let home =
        |home: &Home| format!("{}: {}", names.value(home.val), home.reg.map_or("spill".into(), |reg| reg.name()));
    let mut text = String::new();
    for &block in &function.order {
        let allocated = &allocation.blocks[block.index()];
        let mut entry = allocated.entry.clone();
        entry.sort_by_key(|home| (!function[block].params.contains(&home.val), home.val));
        _ = writeln!(text, "{}({}):", names.block(block), entry.iter().map(home).collect::<Vec<_>>().join(", "));
        for step in &allocated.steps {
            let line = match step {
                Step::Move(one) => format!("move {}", copy(one)),
                Step::Inst(placed) if let Op::Jump(target) = function[placed.val].op => {
                    let renames = function[target].params.iter().zip(&function[placed.val].args);
                    let renames: Vec<_> = renames
                        .map(|(&param, &arg)| format!("{} = {}", names.value(param), names.value(arg)))
                        .collect();
                    let copies: Vec<_> = allocated.copies.iter().map(copy).collect();
                    format!(
                        "jump {} renames [{}] copies [{}]",
                        names.block(target),
                        renames.join(", "),
                        copies.join(", ")
                    )
                }
                Step::Inst(placed) => {
                    placed.out.map_or(String::new(), |reg| format!("{}: ", reg.name())) + &names.inst(placed.val)
                }
            };
            _ = writeln!(text, "  {line}");
        }
    }
    text
}
