//! Colours Lua source.

use super::{Palette, Role};
use crate::syntax::{self, Kind, Token};

/// With a `cursor`, the bracket at or before it and that bracket's partner stand out.
pub fn highlight(source: &str, cursor: Option<usize>, palette: Palette) -> String {
    let tokens = syntax::tokenize(source);
    let matched = cursor.and_then(|cursor| bracket_pair(&tokens, cursor));
    let mut painted = String::new();
    let mut copied = 0;
    for (index, token) in tokens.iter().enumerate() {
        let is_matched = matched.is_some_and(|pair| pair.contains(&index));
        let role = if is_matched { Role::MatchedBracket } else { role_of(token, tokens.get(index + 1)) };
        painted += &source[copied..token.start];
        painted += &palette.paint(role, token.text);
        copied = token.end();
    }
    painted + &source[copied..]
}

fn role_of(token: &Token, next: Option<&Token>) -> Role {
    match token.kind {
        Kind::Keyword if ["nil", "true", "false"].contains(&token.text) => Role::Constant,
        Kind::Keyword => Role::Keyword,
        Kind::Name if next.is_some_and(|next| next.text == "(") => Role::Function,
        Kind::Type => Role::Type,
        Kind::Symbol if token.text == "@" => Role::Type,
        Kind::Number => Role::Constant,
        Kind::String => Role::String,
        Kind::Comment => Role::Faint,
        Kind::Name | Kind::Symbol => Role::Plain,
    }
}

fn bracket_pair(tokens: &[Token], cursor: usize) -> Option<[usize; 2]> {
    let mut touching =
        (0..tokens.len()).rev().filter(|&index| [tokens[index].start, tokens[index].end()].contains(&cursor));
    touching.find_map(|index| Some([index, syntax::matching_bracket(tokens, index)?]))
}
