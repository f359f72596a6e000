//! The colours, and the rule that a program's text never reaches the terminal as control codes.

use std::borrow::Cow;
use std::env;
use std::fmt::{Display, Write};

use owo_colors::{OwoColorize, Style};

/// What a piece of text is. Only the sixteen standard colours are used, so the terminal's theme applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Plain,
    Keyword,
    Type,
    /// Numbers, booleans and nil.
    Constant,
    String,
    Function,
    /// Comments, hints and other secondary text.
    Faint,
    Heading,
    Error,
    MatchedBracket,
}

#[derive(Clone, Copy)]
pub struct Palette {
    enabled: bool,
}

impl Palette {
    /// The palette for output that is known to go to a terminal.
    pub fn for_terminal() -> Self {
        let declined = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        Self { enabled: !declined && env::var_os("TERM").is_none_or(|name| name != "dumb") }
    }

    pub fn paint(self, role: Role, text: impl Display) -> String {
        let style = match role {
            _ if !self.enabled => Style::new(),
            Role::Plain => Style::new(),
            Role::Keyword => Style::new().magenta(),
            Role::Type => Style::new().cyan(),
            Role::Constant => Style::new().yellow(),
            Role::String => Style::new().green(),
            Role::Function => Style::new().blue(),
            Role::Faint => Style::new().dimmed(),
            Role::Heading => Style::new().bold(),
            Role::Error => Style::new().red().bold(),
            Role::MatchedBracket => Style::new().bold().underline(),
        };
        text.style(style).to_string()
    }
}

/// Text that is safe to show: control characters but tab and line feed, and bytes outside UTF-8, become Lua escapes.
pub fn printable(bytes: &[u8]) -> Cow<'_, str> {
    let is_kept = |character| matches!(character, '\t' | '\n') || !is_invisible(character);
    match str::from_utf8(bytes) {
        Ok(text) if text.chars().all(is_kept) => Cow::Borrowed(text),
        _ => Cow::Owned(escape(bytes, is_kept)),
    }
}

/// A Lua literal for the string.
pub fn quoted(bytes: &[u8]) -> String {
    let quote = if bytes.contains(&b'"') && !bytes.contains(&b'\'') { '\'' } else { '"' };
    let body = escape(bytes, |character| character != quote && character != '\\' && !is_invisible(character));
    format!("{quote}{body}{quote}")
}

/// Control characters, and the marks that reorder the text around them.
fn is_invisible(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

fn escape(bytes: &[u8], is_kept: impl Fn(char) -> bool) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            let _ = match character {
                _ if is_kept(character) => text.write_char(character),
                '\n' => text.write_str("\\n"),
                '\r' => text.write_str("\\r"),
                '\t' => text.write_str("\\t"),
                '\\' | '"' | '\'' => write!(text, "\\{character}"),
                '\0'..='\x7F' => write!(text, "\\x{:02X}", u32::from(character)),
                _ => write!(text, "\\u{{{:X}}}", u32::from(character)),
            };
        }
        for byte in chunk.invalid() {
            let _ = write!(text, "\\x{byte:02X}");
        }
    }
    text
}
