//! Tables, strings and numerals against simple models, on seeded random inputs.

use std::collections::BTreeMap;
use std::ffi::CString;

use mihir_vm::number::{self, Number};
use mihir_vm::{State, Str, Table, Value, Vm};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Int(i64),
    /// This plus a half.
    Fraction(i8),
    Short(u8),
    Long(u8),
    Bool(bool),
}

impl Key {
    fn value(self, vm: &mut Vm) -> Value {
        match self {
            Self::Int(int) => int.into(),
            Self::Fraction(whole) => (f64::from(whole) + 0.5).into(),
            Self::Short(number) => vm.string(format!("k{number}").as_bytes()).unwrap().into(),
            Self::Long(number) => vm.string(format!("{number:64}").as_bytes()).unwrap().into(),
            Self::Bool(value) => value.into(),
        }
    }
}

#[derive(Clone, Debug)]
enum Edit {
    Set(Key, Option<i64>),
    /// Stores at so many integers, from a start by a step. Float keys must act as the integers that they equal.
    Run {
        start: i64,
        step: i64,
        count: i64,
        value: Option<i64>,
        as_floats: bool,
    },
    /// Removes what `next` gives first, so many times.
    Drain(u8),
    /// Traverses with `next`, removing every nth entry on the way.
    Thin(usize),
}

fn edit() -> impl Strategy<Value = Edit> {
    let key = prop_oneof![
        4 => (-2..40i64).prop_map(Key::Int),
        1 => any::<i64>().prop_map(Key::Int),
        1 => any::<i8>().prop_map(Key::Fraction),
        4 => any::<u8>().prop_map(Key::Short),
        1 => (0..4u8).prop_map(Key::Long),
        1 => any::<bool>().prop_map(Key::Bool),
    ];
    let value = || prop::option::weighted(0.7, any::<i64>());
    let run =
        (prop_oneof![0..3i64, -300..1500i64], -2..4i64, prop_oneof![0..20i64, 0..1200i64], value(), any::<bool>());
    prop_oneof![
        12 => (key, value()).prop_map(|(key, value)| Edit::Set(key, value)),
        3 => run.prop_map(|(start, step, count, value, as_floats)| Edit::Run { start, step, count, value, as_floats }),
        1 => any::<u8>().prop_map(Edit::Drain),
        1 => (1..4usize).prop_map(Edit::Thin),
    ]
}

/// A table and the map that it must equal.
struct Twins<'a> {
    vm: &'a mut Vm,
    table: Table,
    model: BTreeMap<Key, i64>,
}

impl Twins<'_> {
    fn set(&mut self, key: Key, spelling: Value, value: Option<i64>) {
        self.table.set(self.vm, spelling, value.into()).unwrap();
        _ = value.map(|value| self.model.insert(key, value)).unwrap_or_else(|| self.model.remove(&key));
    }

    fn key_of(&self, value: Value) -> Key {
        let number = |text: &[u8]| str::from_utf8(text).unwrap().trim_start_matches(['k', ' ']).parse().unwrap();
        match (value.as_number(), value.as_str()) {
            (Some(Number::Int(int)), _) => Key::Int(int),
            (Some(Number::Float(float)), _) => Key::Fraction((float - 0.5) as i8),
            (_, Some(text)) if text.starts_with(b"k") => Key::Short(number(&text)),
            (_, Some(text)) => Key::Long(number(&text)),
            _ => Key::Bool(value.is_truthy()),
        }
    }

    fn apply(&mut self, edit: Edit) {
        match edit {
            Edit::Set(key, value) => {
                let spelling = key.value(self.vm);
                self.set(key, spelling, value);
            }
            Edit::Run { start, step, count, value, as_floats } => {
                for index in (0..count).map(|nth| start + nth * step) {
                    self.set(Key::Int(index), if as_floats { (index as f64).into() } else { index.into() }, value);
                }
            }
            Edit::Drain(count) => (0..count).for_each(|_| match self.table.next(self.vm, Value::NIL).unwrap() {
                Some((key, _)) => self.set(self.key_of(key), key, None),
                None => assert!(self.model.is_empty()),
            }),
            Edit::Thin(nth) => {
                let (expected, mut visited, mut last) = (Vec::from_iter(self.model.clone()), Vec::new(), Value::NIL);
                while let Some((key, value)) = self.table.next(self.vm, last).unwrap() {
                    visited.push((self.key_of(key), value.as_int().unwrap()));
                    if visited.len() % nth == 0 {
                        self.set(self.key_of(key), key, None);
                        self.check_border();
                    }
                    last = key;
                }
                visited.sort();
                assert_eq!(visited, expected);
            }
        }
    }

    fn check_border(&self) {
        let (border, has) = (self.table.length(), |index| self.model.contains_key(&Key::Int(index)));
        assert!((border == 0 || has(border)) && !has(border + 1), "{border} is not a border");
    }

    fn check_contents(&mut self) {
        for (&key, &value) in &self.model {
            let key = key.value(self.vm);
            assert_eq!(self.table.get(self.vm, key).as_int(), Some(value));
        }
        let keys: Vec<_> = self.table.entries(self.vm).map(|(key, _)| self.key_of(key)).collect();
        let sequence: Vec<_> = (1..).map(Key::Int).take_while(|key| self.model.contains_key(key)).collect();
        assert!(keys.len() == self.model.len() && keys.starts_with(&sequence));
    }
}

fn text_of(number: Number) -> Vec<u8> {
    let mut text = Vec::new();
    number::write(number, &mut text);
    text
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_table_is_a_map_with_a_border(edits in prop::collection::vec(edit(), 0..100)) {
        State::default().enter_unchecked(|vm| {
            let mut twins = Twins { table: vm.new_table(), vm, model: BTreeMap::new() };
            for (count, edit) in edits.into_iter().enumerate() {
                twins.apply(edit);
                twins.check_border();
                if count % 8 == 0 {
                    twins.check_contents();
                }
            }
            twins.check_contents();
        });
    }

    /// Appending shares buffers, which must never show.
    #[test]
    fn strings_keep_their_bytes_and_identity(
        appends in prop::collection::vec((0..4usize, 0..3u8, prop_oneof![0..8usize, 0..300usize]), 0..60),
    ) {
        State::default().enter_unchecked(|vm| {
            let mut strings: Vec<(Str, Vec<u8>)> = vec![(vm.string(b"").unwrap(), Vec::new())];
            for (age, byte, length) in appends {
                let ((string, model), tail) = (&strings[strings.len().saturating_sub(1 + age)], vec![byte; length]);
                strings.push((vm.append(*string, &tail).unwrap(), [&model[..], &tail].concat()));
            }
            for (string, model) in &strings {
                let fresh = vm.string(model).unwrap();
                assert!(**string == **model);
                for (other, other_model) in &strings {
                    assert_eq!(Value::from(fresh) == Value::from(*other), model == other_model);
                }
            }
        });
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 20_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn integers_survive_text(int: i64, shift in 0..64) {
        let int = int >> shift;
        prop_assert_eq!(text_of(Number::Int(int)), int.to_string().into_bytes());
        prop_assert_eq!(number::parse(format!(" {int}\n").as_bytes()), Some(Number::Int(int)));
        prop_assert_eq!(number::parse(format!("{int:#x}").as_bytes()), Some(Number::Int(int)));
    }

    #[test]
    fn float_numerals_read_as_in_c(
        numeral in "-?([0-9]{1,25}\\.[0-9]{0,25}(e[-+]?[0-9]{1,3})?|0x[0-9a-f]{1,20}\\.[0-9a-f]{0,20}(p[-+]?[0-9]{1,3})?)",
    ) {
        let text = CString::new(&*numeral).unwrap();
        // SAFETY: the argument is a C string, and the end is not asked for.
        let expected = unsafe { libc::strtod(text.as_ptr(), std::ptr::null_mut()) };
        prop_assert_eq!(number::parse(numeral.as_bytes()).map(|number| number.to_float().to_bits()), Some(expected.to_bits()));
    }

    #[test]
    fn integers_and_floats_compare_exactly(int: i64, shift in 0..64, steps in -2..=2i64) {
        let int = int >> shift;
        let float = f64::from_bits((int as f64).to_bits().wrapping_add_signed(steps));
        let expected = (!float.is_nan()).then(|| i128::from(int).cmp(&(float as i128)).then(0f64.partial_cmp(&float.fract()).unwrap()));
        prop_assert_eq!(number::compare(Number::Int(int), Number::Float(float)), expected);
    }
}
