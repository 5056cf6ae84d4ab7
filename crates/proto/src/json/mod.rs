//! Reads messages from JSON or YAML, as people write them.

mod text;

use std::fmt;
use std::marker::PhantomData;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::{DeserializeSeed, Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serializer};

use text::{Address, Text, TextList, TextMap};

include!(concat!(env!("OUT_DIR"), "/json.rs"));

/// A message's fields, by position.
pub trait Fields: Default {
    const NAMES: &'static [&'static str];

    fn read<'de, A: MapAccess<'de>>(&mut self, index: usize, map: &mut A) -> Result<(), A::Error>;
}

/// The known word that `word` is most like.
pub fn nearest<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    let word: String = word.chars().take(64).flat_map(char::to_lowercase).collect();
    // Jaro-Winkler favours a shared beginning, which settles ties.
    let likeness =
        |known: &str| strsim::normalized_damerau_levenshtein(&word, known) + strsim::jaro_winkler(&word, known) / 2.0;
    known.iter().copied().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

/// The message for a field that is not among `known`.
pub fn unknown_field(field: &str, known: &[&str]) -> String {
    let shown: String = field.chars().take(64).collect();
    match nearest(field, known) {
        Some(nearest) => format!("unknown field {shown:?}; the nearest known field is {nearest:?}"),
        None => format!("unknown field {shown:?}; there are no fields here"),
    }
}

fn read_fields<'de, M: Fields, D: Deserializer<'de>>(deserializer: D) -> Result<M, D::Error> {
    struct Reader<M>(PhantomData<M>);

    impl<'de, M: Fields> Visitor<'de> for Reader<M> {
        type Value = M;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            write!(f, "fields such as {}", M::NAMES[..M::NAMES.len().min(4)].join(", "))
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<M, A::Error> {
            const { assert!(M::NAMES.len() <= u128::BITS as usize) };
            let (mut message, mut seen) = (M::default(), 0u128);
            while let Some(index) = map.next_key_seed(FieldIndex(M::NAMES))? {
                if seen & 1 << index != 0 {
                    return Err(A::Error::duplicate_field(M::NAMES[index]));
                }
                seen |= 1 << index;
                message.read(index, &mut map)?;
            }
            Ok(message)
        }
    }

    deserializer.deserialize_map(Reader(PhantomData))
}

struct FieldIndex(&'static [&'static str]);

impl<'de> DeserializeSeed<'de> for FieldIndex {
    type Value = usize;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<usize, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for FieldIndex {
    type Value = usize;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a field's name")
    }

    fn visit_str<E: Error>(self, field: &str) -> Result<usize, E> {
        self.0.iter().position(|name| *name == field).ok_or_else(|| E::custom(unknown_field(field, self.0)))
    }
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The JSON form of a `bytes` field.
pub struct Base64(pub Vec<u8>);

impl Base64 {
    pub fn write<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }
}

impl<'de> Deserialize<'de> for Base64 {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        BASE64_STANDARD.decode(Text::deserialize(deserializer)?.0).map(Self).map_err(D::Error::custom)
    }
}

/// An enum's values, in lower case and without its prefix.
pub trait Named {
    const VALUES: &'static [(&'static str, i32)];
}

/// The JSON form of an enum field.
pub struct Name<E>(pub i32, PhantomData<E>);

impl<E: Named> Name<E> {
    pub fn write<S: Serializer>(number: &i32, serializer: S) -> Result<S::Ok, S::Error> {
        match E::VALUES.iter().find(|(_, known)| known == number) {
            Some((name, _)) => serializer.serialize_str(name),
            None => serializer.collect_str(number),
        }
    }
}

impl<'de, E: Named> Deserialize<'de> for Name<E> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Text(text) = Text::deserialize(deserializer)?;
        let found = E::VALUES.iter().find(|(name, _)| name.eq_ignore_ascii_case(&text));
        found.map(|(_, number)| Self(*number, PhantomData)).ok_or_else(|| {
            let names: Vec<_> = E::VALUES.iter().map(|(name, _)| *name).collect();
            D::Error::custom(format_args!("{text:?} is not one of {}", names.join(", ")))
        })
    }
}
