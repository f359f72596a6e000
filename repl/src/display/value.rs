//! Values as people read them: close to the Lua that would make them, and cut short when huge.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use mihir_vm::bytecode::{self, NumKind, Type};
use mihir_vm::{Event, Task, Value, View, Vm, number};

use super::layout::{Node, Text};
use super::{Palette, Role, printable, quoted, terminal_width};
use crate::{manual, syntax};

const MAX_DEPTH: usize = 6;
const MAX_ITEMS_PER_TABLE: usize = 100;
const MAX_ITEMS_PER_NESTED_TABLE: usize = 20;
const MAX_ITEMS: usize = 500;
const MAX_STRING_BYTES: usize = 4000;
const MAX_NESTED_STRING_BYTES: usize = 200;

/// What `__tostring` said or raised for each object, by address.
type Descriptions = HashMap<u64, Result<String, String>>;

/// Shows the values at some positions of the frame.
///
/// A walk holds values, so it cannot call Lua. A first walk therefore finds the objects that describe themselves, and
/// a second one uses what they said.
pub async fn render(task: &mut Task, positions: RangeInclusive<usize>, palette: Palette) -> String {
    let frame_size = task.vm().arg_count();
    let mut descriptions = Descriptions::new();
    push_undescribed(task.vm(), positions.clone(), palette);
    for position in frame_size + 1..=task.vm().arg_count() {
        let description = describe(task, position).await;
        descriptions.insert(task.vm().arg(position).payload(), description);
    }
    let vm = task.vm();
    let nodes = Walk::new(vm, palette, &descriptions).arguments(positions);
    vm.set_arg_count(frame_size);
    Node::render_all(&nodes, terminal_width())
}

fn push_undescribed(vm: &mut Vm, positions: RangeInclusive<usize>, palette: Palette) {
    let none = Descriptions::new();
    let mut walk = Walk::new(vm, palette, &none);
    walk.arguments(positions);
    walk.undescribed.into_iter().for_each(|object| vm.push(object));
}

async fn describe(task: &mut Task, position: usize) -> Result<String, String> {
    let vm = task.vm();
    vm.push(vm.metamethod(vm.arg(position), Event::ToString));
    vm.push(vm.arg(position));
    let outcome = task.protected_call(1, Some(1), None, false).await;
    let vm = task.vm();
    let text =
        |value: Value| value.as_str().map(|text| shortened(&text, MAX_STRING_BYTES, |kept| printable(kept).into()));
    match outcome {
        Ok(()) => text(vm.pop()).ok_or_else(|| "it gave no string".to_owned()),
        Err(raised) => Err(text(vm.take_error(raised).1).unwrap_or_else(|| "it raised an error".to_owned())),
    }
}

/// The name, if it is known, and the parameters of a function.
pub fn signature(vm: &mut Vm, function: Value) -> Option<String> {
    let Some(closure) = function.as_closure() else {
        return manual::topic_of(vm, function).map(|topic| [topic.name, topic.parameters].concat());
    };
    let function = closure.proto().function();
    let parameters = function.locals.iter().take(function.params.into()).map(|local| {
        let name = local.name.as_deref().unwrap_or("?");
        annotation_name(&local.annotation).map_or_else(|| name.to_owned(), |annotation| format!("{name}: {annotation}"))
    });
    let parameters: Vec<_> = parameters.chain(function.is_vararg.then(|| "...".to_owned())).collect();
    Some(format!("({})", printable(parameters.join(", ").as_bytes())))
}

fn annotation_name(annotation: &Type) -> Option<&str> {
    Some(match annotation {
        Type::Any => return None,
        Type::Number(NumKind::Int) => "integer",
        Type::Number(NumKind::Float) => "number",
        Type::Array(kind) => array_name(*kind),
        Type::Table => "table",
        Type::String => "string",
        Type::Closure => "closure",
        Type::User(name) => name,
    })
}

fn array_name(kind: NumKind) -> &'static str {
    match kind {
        NumKind::Int => "integer[]",
        NumKind::Float => "number[]",
    }
}

/// Shows at most `limit` bytes, and how many are left out.
fn shortened(bytes: &[u8], limit: usize, show: impl FnOnce(&[u8]) -> String) -> String {
    if bytes.len() <= limit {
        return show(bytes);
    }
    let is_continuation = |&index: &usize| bytes[index] & 0xC0 == 0x80;
    let end = (limit - 3..=limit).rfind(|index| !is_continuation(index)).unwrap_or(limit);
    format!("{} ... {} more bytes", show(&bytes[..end]), bytes.len() - end)
}

struct Walk<'a> {
    vm: &'a mut Vm,
    palette: Palette,
    descriptions: &'a Descriptions,
    undescribed: Vec<Value>,
    /// The tables being shown, outermost first.
    ancestors: Vec<Value>,
    items_left: usize,
}

impl<'a> Walk<'a> {
    fn new(vm: &'a mut Vm, palette: Palette, descriptions: &'a Descriptions) -> Self {
        Self { vm, palette, descriptions, undescribed: Vec::new(), ancestors: Vec::new(), items_left: MAX_ITEMS }
    }

    fn arguments(&mut self, positions: RangeInclusive<usize>) -> Vec<Node> {
        let count = positions.clone().count();
        let mut nodes: Vec<_> =
            positions.take(MAX_ITEMS_PER_TABLE).map(|position| self.value(self.vm.arg(position))).collect();
        nodes.extend(self.ellipsis(count - nodes.len()));
        nodes
    }

    fn text(&self, role: Role, text: &str) -> Text {
        Text::new(self.palette, role, text)
    }

    fn note(&self, text: &str) -> Text {
        self.text(Role::Faint, &format!("--[[{text}]]"))
    }

    fn ellipsis(&self, omitted: usize) -> Option<Node> {
        (omitted > 0).then(|| Node::leaf(self.text(Role::Faint, &format!("... {omitted} more"))))
    }

    fn value(&mut self, value: Value) -> Node {
        if value.address().is_none() || self.vm.metamethod(value, Event::ToString).is_nil() {
            return self.raw_value(value);
        }
        match self.descriptions.get(&value.payload()) {
            Some(Ok(description)) => Node::leaf(self.text(Role::Type, description)),
            Some(Err(failure)) => {
                let note = self.note(&format!("__tostring failed: {failure}")).then(&Text::plain(" "));
                self.raw_value(value).prefixed(note)
            }
            None => {
                if !self.undescribed.contains(&value) {
                    self.undescribed.push(value);
                }
                Node::leaf(self.text(Role::Faint, "..."))
            }
        }
    }

    fn raw_value(&mut self, value: Value) -> Node {
        let text = match value.view() {
            View::Table(_) if self.ancestors.contains(&value) => self.text(Role::Faint, "<cycle>"),
            View::Table(table) => {
                let entries: Vec<_> = table.entries(self.vm).take(MAX_ITEMS_PER_TABLE).collect();
                return self.group(value, None, entries, table.entries(self.vm).count());
            }
            View::Array(array) => {
                let elements = (1..=array.length()).map(|index| (index.into(), array.get_at(index).into()));
                return self.group(value, Some(array_name(array.kind())), elements, array.length() as usize);
            }
            View::Closure(_) | View::Native(_) => return Node::leaf(self.function(value)).on_own_line(),
            View::Str(string) => {
                let limit = if self.ancestors.is_empty() { MAX_STRING_BYTES } else { MAX_NESTED_STRING_BYTES };
                self.text(Role::String, &shortened(&string, limit, quoted))
            }
            View::Nil => self.text(Role::Constant, "nil"),
            View::Bool(truth) => self.text(Role::Constant, &truth.to_string()),
            _ if let Some(number) = value.as_number() => {
                let mut digits = Vec::new();
                number::write(number, &mut digits);
                self.text(Role::Constant, &printable(&digits))
            }
            View::Thread(thread) => {
                self.address(value).then(&Text::plain(" ")).then(&self.note(self.vm.status_name(thread)))
            }
            _ => self.address(value),
        };
        Node::leaf(text)
    }

    fn address(&self, value: Value) -> Text {
        self.text(Role::Type, &format!("{}: {:#010x}", printable(&self.vm.type_name_of(value)), value.payload()))
    }

    fn function(&mut self, function: Value) -> Text {
        let origin = function.as_closure().map_or_else(
            || "built in".to_owned(),
            |closure| {
                let function = closure.proto().function();
                let source = bytecode::short_source(function.source.as_deref().unwrap_or(b"=?"));
                format!("{}:{}", printable(&source), function.first_line.max(1))
            },
        );
        let signature = signature(self.vm, function).unwrap_or_else(|| "(...)".to_owned());
        let gap = if signature.starts_with('(') { "" } else { " " };
        self.text(Role::Keyword, "function").then(&Text::plain(&format!("{gap}{signature} "))).then(&self.note(&origin))
    }

    fn group(
        &mut self,
        table: Value,
        type_name: Option<&str>,
        entries: impl IntoIterator<Item = (Value, Value)>,
        count: usize,
    ) -> Node {
        let name = self.vm.metamethod(table, Event::Name).as_str();
        let names = name.as_deref().map(printable).into_iter().chain(type_name.map(Into::into));
        let head = self.text(Role::Type, &names.map(|name| format!("{name} ")).collect::<String>());
        let limit = match self.ancestors.len() {
            0 => MAX_ITEMS_PER_TABLE,
            MAX_DEPTH.. => 0,
            _ => MAX_ITEMS_PER_NESTED_TABLE,
        };
        // Claiming the whole allowance first keeps one large child from crowding out its later siblings.
        let shown = count.min(limit).min(self.items_left);
        self.items_left -= shown;
        self.ancestors.push(table);
        let mut items = Vec::new();
        let mut next_index = 1;
        for (key, value) in entries.into_iter().take(shown) {
            if key.as_int() == Some(next_index) {
                next_index += 1;
                items.push(self.value(value));
            } else {
                let key = self.key(key);
                items.push(self.value(value).prefixed(key));
            }
        }
        self.ancestors.pop();
        items.extend(self.ellipsis(count - shown));
        Node::group(head, items)
    }

    fn key(&mut self, key: Value) -> Text {
        let name = key.as_str().and_then(|key| str::from_utf8(key.bytes()).ok());
        match name.filter(|name| name.len() <= MAX_NESTED_STRING_BYTES && syntax::is_name(name)) {
            Some(name) => Text::plain(&format!("{name} = ")),
            None => Text::plain("[").then(&self.value(key).flat()).then(&Text::plain("] = ")),
        }
    }
}
