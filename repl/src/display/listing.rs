//! Colours the listings of bytecode, IR and machine code, which all have an operation to a row and notes after `;`.

use super::{Palette, Role, printable};
use crate::syntax::{self, Kind};

pub fn colour_listing(listing: &[u8], palette: Palette) -> String {
    printable(listing).lines().map(|row| colour_row(row, palette) + "\n").collect()
}

fn colour_row(row: &str, palette: Palette) -> String {
    if row.starts_with(|first: char| first.is_alphanumeric()) {
        return palette.paint(Role::Heading, row);
    }
    let tokens = syntax::tokenize(row);
    let note = tokens.iter().find(|token| token.text == ";").map_or(row.len(), |token| token.start);
    let tokens = &tokens[..tokens.partition_point(|token| token.start < note)];
    let operands_from = tokens.iter().position(|token| token.text == "=").unwrap_or(0);
    let operation = tokens[operands_from..].iter().find(|token| matches!(token.kind, Kind::Name | Kind::Keyword));
    let mut painted = String::new();
    let mut copied = 0;
    for token in tokens {
        let role = match (token.kind, operation.map(|operation| token.start.cmp(&operation.start))) {
            (_, Some(std::cmp::Ordering::Equal)) => Role::Keyword,
            (Kind::Name, _) => Role::Plain,
            (_, Some(std::cmp::Ordering::Less)) => Role::Faint,
            (Kind::Number, _) => Role::Constant,
            (Kind::String, _) => Role::String,
            _ => Role::Plain,
        };
        painted += &row[copied..token.start];
        painted += &palette.paint(role, token.text);
        copied = token.end();
    }
    painted + &row[copied..note] + &palette.paint(Role::Faint, &row[note..])
}
