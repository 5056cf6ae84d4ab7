//! Text fields, which also take a number or a boolean, and lists of text, which also take one item.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::FieldIndex;

type Map = BTreeMap<String, String>;

pub struct Text(pub String);
pub struct TextList(pub Vec<String>);
pub struct TextMap(pub Map);

/// The value of an address field, which may be `{by_datacenter: {…}}`.
pub enum Address {
    One(String),
    Several(Vec<String>),
    ByDatacenter(Map),
}

impl Address {
    pub fn one<E: Error>(self, by_datacenter: &mut Map) -> Result<String, E> {
        match self {
            Self::Several(_) => Err(E::custom("expected one address, not a list")),
            other => Ok(other.several(by_datacenter)?.pop().unwrap_or_default()),
        }
    }

    pub fn several<E: Error>(self, by_datacenter: &mut Map) -> Result<Vec<String>, E> {
        match self {
            Self::ByDatacenter(_) if !by_datacenter.is_empty() => Err(E::duplicate_field("by_datacenter")),
            Self::ByDatacenter(addresses) => {
                *by_datacenter = addresses;
                Ok(Vec::new())
            }
            Self::One(text) if text.is_empty() => Ok(Vec::new()),
            Self::One(text) => Ok(vec![text]),
            Self::Several(list) => Ok(list),
        }
    }
}

/// Each takes what the one before it does, and more.
#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    Text,
    List,
    Address,
}

impl<'de> Visitor<'de> for Wanted {
    type Value = Address;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Text => "text",
            Self::List => "a list of text",
            Self::Address => "an address, or by_datacenter",
        })
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Address, E> {
        Ok(Address::One(text.to_owned()))
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<Address, E> {
        Ok(Address::One(value.to_string()))
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<Address, E> {
        Ok(Address::One(value.to_string()))
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<Address, E> {
        Ok(Address::One(value.to_string()))
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<Address, E> {
        Ok(Address::One(format!("{value:?}")))
    }

    fn visit_unit<E: Error>(self) -> Result<Address, E> {
        Ok(Address::One(String::new()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Address, A::Error> {
        if self == Self::Text {
            return Err(A::Error::custom("expected text, not a list"));
        }
        let mut list = Vec::new();
        while let Some(Text(item)) = items.next_element()? {
            list.push(item);
        }
        Ok(Address::Several(list))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Address, A::Error> {
        if self != Self::Address {
            return Err(A::Error::invalid_type(serde::de::Unexpected::Map, &self));
        }
        let mut addresses = Map::new();
        while map.next_key_seed(FieldIndex(&["by_datacenter"]))?.is_some() {
            addresses = map.next_value::<TextMap>()?.0;
        }
        Ok(Address::ByDatacenter(addresses))
    }
}

impl<'de> Deserialize<'de> for Address {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Wanted::Address)
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match deserializer.deserialize_any(Wanted::Text)? {
            Address::One(text) => Ok(Self(text)),
            _ => Err(D::Error::custom("expected text")),
        }
    }
}

impl<'de> Deserialize<'de> for TextList {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Wanted::List)?.several(&mut Map::new()).map(Self)
    }
}

impl<'de> Deserialize<'de> for TextMap {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Entries;

        impl<'de> Visitor<'de> for Entries {
            type Value = TextMap;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("names with their values, such as {name: value}")
            }

            fn visit_unit<E: Error>(self) -> Result<TextMap, E> {
                Ok(TextMap(Map::new()))
            }

            fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<TextMap, A::Error> {
                let mut map = Map::new();
                while let Some(key) = entries.next_key::<String>()? {
                    if map.contains_key(&key) {
                        return Err(A::Error::custom(format_args!("{key:?} is given twice")));
                    }
                    map.insert(key, entries.next_value::<Text>()?.0);
                }
                Ok(TextMap(map))
            }
        }

        deserializer.deserialize_any(Entries)
    }
}
