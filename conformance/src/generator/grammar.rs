//! Reads the files in `grammar/`. They are part of the program, so a mistake in them is a panic.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

const FILES: [&str; 6] = [
    include_str!("grammar/program.grammar"),
    include_str!("grammar/scalars.grammar"),
    include_str!("grammar/objects.grammar"),
    include_str!("grammar/functions.grammar"),
    include_str!("grammar/statements.grammar"),
    include_str!("grammar/control.grammar"),
];

pub type Word = &'static str;

pub static RULES: LazyLock<BTreeMap<Word, Rule>> = LazyLock::new(|| {
    let rules = FILES.iter().flat_map(|file| file.split("\nrule ").skip(1));
    rules.map(parse_rule).collect()
});

pub struct Rule {
    /// What the reducer may put in its place.
    pub default: Option<Word>,
    /// The annotation for variables of this type.
    pub annotation: Option<Word>,
    pub productions: Vec<Production>,
}

impl Rule {
    pub fn is_expression(&self) -> bool {
        self.default.is_some_and(|default| !default.is_empty())
    }
}

pub struct Production {
    pub weight: u32,
    pub cost: u32,
    pub flags: Vec<Flag>,
    pub pieces: Vec<Piece>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flag {
    Leaf,
    Declares,
    Effect,
    Plain,
    Annotated,
    InLoop,
    Varargs,
}

pub enum Piece {
    Text(Word),
    Newline,
    Hole { binding: Option<Word>, hole: Hole },
}

pub enum Hole {
    /// An earlier binding, or else a rule.
    Named(Word),
    Choice(Vec<Word>),
    Number(RangeInclusive<u32>),
    Late(RangeInclusive<u32>),
    Declare(Declaration, Vec<Word>),
    Use(Usage, Word),
    Many(RangeInclusive<u32>, Word),
    All(Word),
    Block,
    Loop(u32),
    Times(u32),
    Function(Signature),
    End,
    Results,
    Observe,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Declaration {
    Assignable,
    Fixed,
    Global,
    Function,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Usage {
    Read,
    Write,
    Own,
    Call,
}

pub struct Signature {
    pub pure: bool,
    pub varargs: bool,
    pub results: Option<Word>,
    /// `None` for a function that runs where it stands, on the budget of the code around it.
    pub budget: Option<u32>,
}

fn parse_rule(text: Word) -> (Word, Rule) {
    let mut lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).peekable();
    let header: Vec<_> = lines.next().expect("a rule has a name").split(' ').collect();
    let mut productions = Vec::new();
    while let Some(line) = lines.next() {
        let (head, first_line) = line.split_once(':').unwrap_or_else(|| panic!("no colon in `{line}`"));
        let mut template = Vec::from_iter(first_line.strip_prefix(' '));
        while let Some(line) = lines.next_if(|line| line.starts_with("  ")) {
            template.push(&line[2..]);
        }
        productions.push(parse_production(head, &template));
    }
    (header[0], Rule { default: setting(&header, "default"), annotation: setting(&header, "annotation"), productions })
}

fn parse_production(head: Word, template: &[Word]) -> Production {
    let words: Vec<_> = head.split(' ').collect();
    let flags = words[1..].iter().filter(|word| !word.starts_with("cost=")).map(|&word| match word {
        "leaf" => Flag::Leaf,
        "declares" => Flag::Declares,
        "effect" => Flag::Effect,
        "plain" => Flag::Plain,
        "annotated" => Flag::Annotated,
        "in_loop" => Flag::InLoop,
        "varargs" => Flag::Varargs,
        _ => panic!("unknown flag in `{head}`"),
    });
    let mut pieces = Vec::new();
    for line in template {
        if !pieces.is_empty() {
            pieces.push(Piece::Newline);
        }
        parse_line(line, &mut pieces);
    }
    Production {
        weight: number(words[0]),
        cost: setting(&words, "cost").map_or(0, number),
        flags: flags.collect(),
        pieces,
    }
}

fn parse_line(line: Word, pieces: &mut Vec<Piece>) {
    let mut parts = line.split('$');
    pieces.extend(parts.next().map(Piece::Text));
    for part in parts {
        let until = |closer| part[1..].split_once(closer).unwrap_or_else(|| panic!("no {closer} in `{line}`"));
        let (binding, hole, rest) = if part.starts_with('(') {
            let (choices, rest) = until(')');
            (None, Hole::Choice(choices.split(' ').collect()), rest)
        } else if part.starts_with('{') {
            let (inside, rest) = until('}');
            let binding = inside.split_once('=').filter(|(name, _)| !name.contains(' '));
            (binding.map(|(name, _)| name), parse_hole(binding.map_or(inside, |(_, hole)| hole)), rest)
        } else {
            let (name, rest) =
                part.split_at(part.find(|c: char| !c.is_ascii_lowercase() && c != '_').unwrap_or(part.len()));
            (None, parse_hole(name), rest)
        };
        pieces.extend([Piece::Hole { binding, hole }, Piece::Text(rest)]);
    }
}

fn parse_hole(text: Word) -> Hole {
    let words: Vec<_> = text.split(' ').collect();
    match words[..] {
        ["let", ref types @ ..] => Hole::Declare(Declaration::Assignable, types.into()),
        ["new", ref types @ ..] => Hole::Declare(Declaration::Fixed, types.into()),
        ["global", ref types @ ..] => Hole::Declare(Declaration::Global, types.into()),
        ["define", ref types @ ..] => Hole::Declare(Declaration::Function, types.into()),
        ["var", kind] => Hole::Use(Usage::Read, kind),
        ["set", kind] => Hole::Use(Usage::Write, kind),
        ["own", kind] => Hole::Use(Usage::Own, kind),
        ["call", kind] => Hole::Use(Usage::Call, kind),
        ["late", limits] => Hole::Late(range(limits)),
        ["many", limits, rule] => Hole::Many(range(limits), rule),
        ["all", rule] => Hole::All(rule),
        ["block"] => Hole::Block,
        ["loop", trips] => Hole::Loop(number(trips)),
        ["times", factor] => Hole::Times(number(factor)),
        ["function", ref settings @ ..] => Hole::Function(Signature {
            pure: settings.contains(&"pure"),
            varargs: settings.contains(&"varargs"),
            results: setting(settings, "results"),
            budget: setting(settings, "budget").map(number),
        }),
        ["end"] => Hole::End,
        ["results"] => Hole::Results,
        ["observe"] => Hole::Observe,
        [limits] if limits.contains("..") => Hole::Number(range(limits)),
        [name] => Hole::Named(name),
        _ => panic!("unknown hole `{text}`"),
    }
}

fn setting(words: &[Word], key: &str) -> Option<Word> {
    words.iter().find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
}

fn number(text: &str) -> u32 {
    text.parse().unwrap_or_else(|_| panic!("`{text}` is not a number"))
}

fn range(text: &str) -> RangeInclusive<u32> {
    let (low, high) = text.split_once("..").unwrap_or_else(|| panic!("`{text}` is not a range"));
    number(low)..=number(high)
}
