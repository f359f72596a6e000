//! Joining strings and numbers.
//!
//! The *pieces* of a text are strings, numbers and slices. Only compiled code makes a slice, which stands for a substring
//! that it has done without: a string followed by an offset and a length, each as a light userdata.

use crate::{Raised, Str, Tag, Value, Vm, bytes, number};

/// Compiled code does without no longer text than this, so that making one after all is as sure as making a table.
pub const MAX_UNMADE_BYTES: usize = 64 << 10;

/// Whether `..` takes a value as it is.
#[inline(always)]
pub(crate) fn is_text(value: Value) -> bool {
    matches!(value.tag(), Tag::Str | Tag::Int | Tag::Float)
}

/// The bytes of the first piece, unless it is a number, and the pieces after it.
#[inline(always)]
fn split_bytes(pieces: &[Value]) -> Option<(&[u8], &[Value])> {
    let bytes = pieces.first()?.as_str()?.bytes();
    Some(match pieces {
        [_, offset, length, rest @ ..] if offset.tag() == Tag::LightUserdata => {
            let start = offset.payload() as usize;
            (bytes.get(start..start + length.payload() as usize).unwrap_or_default(), rest)
        }
        _ => (bytes, &pieces[1..]),
    })
}

impl Vm {
    #[inline]
    pub fn concat(&mut self, pieces: &[Value]) -> Result<Str, Raised> {
        let head = pieces.first().and_then(|first| first.as_str());
        let head = head.filter(|_| pieces.get(1).is_none_or(|next| next.tag() != Tag::LightUserdata));
        let rest = &pieces[usize::from(head.is_some())..];
        if let Some(head) = head
            && let Some((tail, [])) = split_bytes(rest)
        {
            return self.append(head, tail);
        }
        if let Some(string) = self.join_tiny(pieces) {
            return Ok(string);
        }
        self.with_buffer(|vm, text| {
            vm.write_pieces(rest, text)?;
            match head {
                Some(head) => vm.append(head, text),
                None => vm.string(text),
            }
        })
    }

    #[inline]
    fn write_pieces(&mut self, mut pieces: &[Value], text: &mut Vec<u8>) -> Result<(), Raised> {
        while let [first, after_first @ ..] = pieces {
            pieces = match split_bytes(pieces) {
                Some((bytes, rest)) => {
                    if bytes.len() > text.capacity() - text.len() {
                        self.check_memory(text.len() + bytes.len())?;
                        text.try_reserve(bytes.len()).map_err(|_| self.out_of_memory())?;
                    }
                    bytes::extend(text, bytes);
                    rest
                }
                None => {
                    number::write(first.as_number().expect("a string or a number"), text);
                    after_first
                }
            };
        }
        Ok(())
    }

    /// Makes a string that compiled code has done without.
    pub fn make_text(&mut self, pieces: &[Value]) -> Str {
        self.past_memory_limit(|vm| vm.concat(pieces)).expect("memory for a small object")
    }

    /// Lends the bytes of a text, which is one string or else is short.
    pub fn with_text<R>(&mut self, pieces: &[Value], work: impl FnOnce(&mut Self, &[u8]) -> R) -> R {
        if let Some((bytes, [])) = split_bytes(pieces) {
            return work(self, bytes);
        }
        self.with_buffer(|vm, text| {
            vm.past_memory_limit(|vm| vm.write_pieces(pieces, text)).expect("memory for a small object");
            work(vm, text)
        })
    }

    /// Joins a text for the [`Intrinsic::Write`](crate::Intrinsic::Write) that is called next, and returns the argument
    /// that stands for it.
    pub fn stage_text(&mut self, pieces: &[Value]) -> Result<Value, Raised> {
        let mut text = std::mem::take(&mut self.staged_text);
        text.clear();
        text.shrink_to(MAX_UNMADE_BYTES);
        self.write_pieces(pieces, &mut text)?;
        self.staged_text = text;
        Ok(self.staged_marker())
    }

    fn staged_marker(&self) -> Value {
        Value::light_userdata((&raw const self.staged_text).addr())
    }

    /// The text that an argument stands for, if it comes from [`Vm::stage_text`].
    pub fn staged_text(&self, argument: Value) -> Option<&[u8]> {
        argument.is_identical(self.staged_marker()).then_some(&self.staged_text)
    }
}
