//! What goes into a statement, and what comes out.

use sqlx::Row as _;
use tickring_model::{Group, Incarnation, JobId};

use crate::{Result, StoreError};

#[derive(Clone, Debug)]
pub(crate) enum Value {
    Int(i64),
    Text(String),
    Bytes(Vec<u8>),
    /// Only text is ever null.
    Null,
    Ints(Vec<i64>),
    Texts(Vec<String>),
    /// One column of a bulk insert, which PostgreSQL alone takes as an array.
    Column(#[cfg_attr(not(feature = "postgres"), allow(dead_code))] Vec<Value>),
}

macro_rules! values {
    ($($value:expr),* $(,)?) => { Vec::from([$($crate::sql::Value::from($value)),*]) };
}
pub(crate) use values;

impl Value {
    pub fn ints<T: Int>(items: impl IntoIterator<Item = T>) -> Self {
        Self::Ints(items.into_iter().map(Int::to_sql).collect())
    }

    pub fn texts<T: Into<String>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::Texts(items.into_iter().map(|item| without_nul(item.into())).collect())
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
            _ => size_of::<i64>(),
        }
    }
}

/// PostgreSQL refuses a NUL in text. No name holds one, so looking for such a name simply finds nothing.
fn without_nul(text: String) -> String {
    if text.contains('\0') { text.replace('\0', "\u{1}") } else { text }
}

/// A type that is stored as a 64-bit integer.
pub(crate) trait Int {
    fn to_sql(self) -> i64;
    fn from_sql(int: i64) -> Self;
}

macro_rules! int_types {
    ($($type:ty: $to:expr, $from:expr;)*) => {$(
        impl Int for $type {
            fn to_sql(self) -> i64 {
                ($to as fn(Self) -> i64)(self)
            }

            fn from_sql(int: i64) -> Self {
                ($from as fn(i64) -> Self)(int)
            }
        }
    )*};
}

int_types! {
    i64: |int| int, |int| int;
    u64: |int| int as i64, |int| int as u64;
    u32: i64::from, |int| int as u32;
    usize: |int| int as i64, |int| int as usize;
    bool: i64::from, |int| int != 0;
    Group: |group| group.0.into(), |int| Group(int as u16 % Group::COUNT as u16);
    JobId: |id| id.0 as i64, |int| JobId(int as u64);
    Incarnation: |id| id.0 as i64, |int| Incarnation(int as u64);
}

impl<T: Int> From<T> for Value {
    fn from(int: T) -> Self {
        Self::Int(int.to_sql())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(without_nul(text))
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<Option<&str>> for Value {
    fn from(text: Option<&str>) -> Self {
        text.map_or(Self::Null, Self::from)
    }
}

impl From<Vec<u8>> for Value {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Bytes(bytes)
    }
}

pub(crate) enum Row {
    Sqlite(sqlx::sqlite::SqliteRow),
    #[cfg(feature = "postgres")]
    Postgres(sqlx::postgres::PgRow),
    #[cfg(feature = "mysql")]
    MySql(sqlx::mysql::MySqlRow),
}

macro_rules! column {
    ($row:expr, $type:ty, $index:expr) => {
        match $row {
            Row::Sqlite(row) => row.try_get_unchecked::<$type, _>($index),
            #[cfg(feature = "postgres")]
            Row::Postgres(row) => row.try_get_unchecked::<$type, _>($index),
            #[cfg(feature = "mysql")]
            Row::MySql(row) => row.try_get_unchecked::<$type, _>($index),
        }
        .map_err(|error| StoreError::Unusable(format!("a table is not as Tickring made it: {error}")))
    };
}

impl Row {
    pub fn int<T: Int>(&self, index: usize) -> Result<T> {
        column!(self, i64, index).map(T::from_sql)
    }

    pub fn nullable_int<T: Int>(&self, index: usize) -> Result<Option<T>> {
        Ok(column!(self, Option<i64>, index)?.map(T::from_sql))
    }

    /// Null reads as empty.
    pub fn bytes(&self, index: usize) -> Result<&[u8]> {
        Ok(column!(self, Option<&[u8]>, index)?.unwrap_or_default())
    }

    /// Null reads as empty.
    pub fn text(&self, index: usize) -> Result<String> {
        Ok(String::from_utf8_lossy(self.bytes(index)?).into_owned())
    }
}
