//! The `"n"` format: takes from a stream the longest prefix that could start a numeral.

use super::c_file::Scanner;

/// A longer numeral fails, and the rest of it stays in the stream.
const MAX_BYTES: usize = 200;

/// Returns the text taken, which need not be a valid numeral.
pub(super) fn scan(scanner: &mut Scanner) -> Option<Vec<u8>> {
    while matches!(scanner.peek(), Some(b' ' | b'\t'..=b'\r')) {
        scanner.advance();
    }
    let mut numeral = Numeral { scanner, text: Vec::with_capacity(32), too_long: false };
    numeral.take_one_of(b"+-");
    let zero = numeral.take_one_of(b"0");
    let hex = zero && numeral.take_one_of(b"xX");
    let is_digit = if hex { u8::is_ascii_hexdigit } else { u8::is_ascii_digit };
    let mut has_digits = numeral.take_run(is_digit) || (zero && !hex);
    if numeral.take_one_of(b".") {
        has_digits |= numeral.take_run(is_digit);
    }
    if has_digits && numeral.take_one_of(if hex { b"pP" } else { b"eE" }) {
        numeral.take_one_of(b"+-");
        numeral.take_run(u8::is_ascii_digit);
    }
    (!numeral.too_long).then_some(numeral.text)
}

struct Numeral<'a> {
    scanner: &'a mut Scanner,
    text: Vec<u8>,
    too_long: bool,
}

impl Numeral<'_> {
    fn take_if(&mut self, wanted: impl Fn(&u8) -> bool) -> bool {
        let Some(byte) = self.scanner.peek().filter(wanted) else { return false };
        self.too_long = self.text.len() == MAX_BYTES;
        if !self.too_long {
            self.text.push(byte);
            self.scanner.advance();
        }
        !self.too_long
    }

    fn take_one_of(&mut self, choices: &[u8]) -> bool {
        self.take_if(|byte| choices.contains(byte))
    }

    /// Tells whether the run had any bytes.
    fn take_run(&mut self, wanted: fn(&u8) -> bool) -> bool {
        let before = self.text.len();
        while self.take_if(wanted) {}
        self.text.len() > before
    }
}
