//! Fits a tree of texts to a width: a group goes on one line if it can, and otherwise one level is broken.

use unicode_width::UnicodeWidthStr;

use super::{Palette, Role};

const INDENT: usize = 2;

/// Coloured text that knows how wide it is.
pub struct Text {
    painted: String,
    width: usize,
}

impl Text {
    pub fn new(palette: Palette, role: Role, text: &str) -> Self {
        Self { painted: palette.paint(role, text), width: text.width() }
    }

    pub fn plain(text: &str) -> Self {
        Self { painted: text.to_owned(), width: text.width() }
    }

    pub fn then(mut self, next: &Text) -> Self {
        self.painted += &next.painted;
        self.width += next.width;
        self
    }
}

pub struct Node {
    /// All of a leaf, or what comes before a group's brace.
    head: Text,
    items: Option<Vec<Node>>,
    /// A leaf without a key, which may share a line with its like.
    is_packable: bool,
    flat_width: usize,
}

impl Node {
    pub fn leaf(text: Text) -> Self {
        Self { flat_width: text.width, head: text, items: None, is_packable: true }
    }

    pub fn group(head: Text, items: Vec<Node>) -> Self {
        let flat_width = head.width + "{}".len() + items.iter().map(|item| item.flat_width + ", ".len()).sum::<usize>();
        Self { head, items: Some(items), is_packable: false, flat_width }
    }

    pub fn on_own_line(self) -> Self {
        Self { is_packable: false, ..self }
    }

    pub fn prefixed(self, prefix: Text) -> Self {
        let flat_width = prefix.width + self.flat_width;
        Self { head: prefix.then(&self.head), items: self.items, is_packable: false, flat_width }
    }

    pub fn flat(&self) -> Text {
        let mut painted = String::new();
        self.write_flat(&mut painted);
        Text { painted, width: self.flat_width }
    }

    /// Several values, as the items of a group without its braces.
    pub fn render_all(nodes: &[Node], width: usize) -> String {
        if nodes.iter().map(|node| node.flat_width + ", ".len()).sum::<usize>() <= width {
            return nodes.iter().map(|node| node.flat().painted).collect::<Vec<_>>().join(", ");
        }
        let mut out = String::new();
        Self::write_items(nodes, &mut out, 0, width);
        out["\n".len()..out.len() - ",".len()].to_owned()
    }

    fn write_flat(&self, out: &mut String) {
        *out += &self.head.painted;
        let Some(items) = &self.items else { return };
        for (index, item) in items.iter().enumerate() {
            *out += if index == 0 { "{ " } else { ", " };
            item.write_flat(out);
        }
        *out += if items.is_empty() { "{}" } else { " }" };
    }

    fn write(&self, out: &mut String, indent: usize, width: usize) {
        // The last column is left for the comma that may follow.
        let fits = indent + self.flat_width < width;
        let Some(items) = self.items.as_ref().filter(|items| !fits && !items.is_empty()) else {
            return self.write_flat(out);
        };
        *out += &self.head.painted;
        *out += "{";
        Self::write_items(items, out, indent + INDENT, width);
        new_line(out, indent);
        *out += "}";
    }

    /// Starts on a new line, and puts a comma after each item.
    fn write_items(items: &[Node], out: &mut String, indent: usize, width: usize) {
        // Where the line ends, while it may take more leaves.
        let mut packed_to = None;
        for item in items {
            let item_end = |start: usize| start + item.flat_width + ",".len();
            let start = match packed_to {
                Some(column) if item.is_packable && item_end(column + 1) <= width => {
                    *out += " ";
                    column + 1
                }
                _ => new_line(out, indent),
            };
            item.write(out, indent, width);
            *out += ",";
            packed_to = item.is_packable.then(|| item_end(start));
        }
    }
}

/// Returns the column reached.
fn new_line(out: &mut String, indent: usize) -> usize {
    out.push('\n');
    out.extend(std::iter::repeat_n(' ', indent));
    indent
}
