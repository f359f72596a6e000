//! Frame states, as the IR holds them until its values have locations.

use mihir_vm::Tag;
use mihir_vm::compiled::{Parts, Saved, SavedFrame, Source, Virtual};

use super::Val;

/// The open list that the innermost instruction takes.
#[derive(Clone, Copy, Debug)]
pub struct OpenList {
    /// How many of its values are among the saved ones.
    pub saved: u16,
    /// The number of further values, and the out slot of the first.
    pub rest: Option<(Source, u16)>,
}

/// Each `Source::Word` in it is an index into `values`, so passes have only that list to look at.
#[derive(Clone, Debug, Default)]
pub struct FrameState {
    pub values: Vec<Val>,
    pub frames: Vec<SavedFrame>,
    pub saved: Vec<Saved>,
    pub objects: Vec<Virtual>,
    pub retained: Vec<(Tag, Source)>,
    pub open: Option<OpenList>,
    pub takes_results: bool,
    /// The callee replaces an inlined frame.
    pub is_tail_call: bool,
}

impl FrameState {
    /// The saved slots and objects, with each value's source as `locate` gives it.
    pub fn located(&self, locate: impl Fn(Source) -> Source) -> (Box<[Saved]>, Box<[Virtual]>) {
        let place = |parts: &Parts| match *parts {
            Parts::Value { tag, payload } => Parts::Value { tag: locate(tag), payload: locate(payload) },
            other => other,
        };
        let place_all = |all: &[Parts]| all.iter().map(place).collect();
        let objects = self.objects.iter().map(|object| match *object {
            Virtual::Table { layout, shape, ref fields, ref items } => {
                Virtual::Table { layout, shape, fields: place_all(fields), items: place_all(items) }
            }
            Virtual::Closure { proto, ref cells } => Virtual::Closure { proto, cells: place_all(cells) },
            Virtual::Text { ref pieces } => Virtual::Text { pieces: place_all(pieces) },
            Virtual::Cell { ref value, open_at } => Virtual::Cell { value: place(value), open_at },
        });
        (self.saved.iter().map(|saved| Saved { parts: place(&saved.parts), ..*saved }).collect(), objects.collect())
    }
}
