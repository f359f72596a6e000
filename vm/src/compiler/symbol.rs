//! The distinct names and string literals of a chunk.

use hashbrown::HashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol(u32);

impl Symbol {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Default)]
pub struct Symbols<'a> {
    by_text: HashMap<&'a [u8], Symbol>,
    texts: Vec<&'a [u8]>,
}

impl<'a> Symbols<'a> {
    pub fn intern(&mut self, text: &'a [u8]) -> Symbol {
        *self.by_text.entry(text).or_insert_with(|| {
            self.texts.push(text);
            Symbol(self.texts.len() as u32 - 1)
        })
    }

    pub fn len(&self) -> usize {
        self.texts.len()
    }

    pub fn text(&self, symbol: Symbol) -> &'a [u8] {
        self.texts[symbol.index()]
    }

    /// The text of a symbol that names a variable, label or type.
    pub fn name(&self, symbol: Symbol) -> &'a str {
        str::from_utf8(self.text(symbol)).expect("names are ASCII")
    }
}
