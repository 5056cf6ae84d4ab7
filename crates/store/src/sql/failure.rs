//! Sorts the drivers' errors by what to do about them.

use super::Engine;
use crate::{Outage, StoreError};

pub(super) fn classify(engine: Engine, action: &'static str, error: &sqlx::Error) -> StoreError {
    let outage = match error {
        sqlx::Error::Database(error) => match engine {
            Engine::Sqlite => sqlite(&error.code().unwrap_or_default()),
            Engine::Postgres => postgres(&error.code().unwrap_or_default()),
            Engine::MySql => mysql(mysql_number(error.as_ref())),
        },
        sqlx::Error::Configuration(_) | sqlx::Error::Tls(_) => None,
        _ => Some(Outage::Unreachable),
    };
    let said = error.as_database_error().map_or_else(|| error.to_string(), |error| error.message().to_owned());
    let name = engine.name();
    let Some(outage) = outage else { return StoreError::Unusable(format!("cannot {action}: {name} says: {said}")) };
    let cause = match outage {
        Outage::DiskFull => format!("the database's disk is full ({name} says: {said})"),
        Outage::ReadOnly => format!("the database is read-only ({name} says: {said})"),
        Outage::Unreachable | Outage::Contended => format!("{name}: {said}"),
    };
    StoreError::Unavailable { action, outage, cause }
}

/// Whether a statement only failed to make an index that is there already. MySQL has no `IF NOT EXISTS` for those.
pub(super) fn is_duplicate_index(error: &sqlx::Error) -> bool {
    error.as_database_error().is_some_and(|error| mysql_number(error) == 1061)
}

#[cfg(feature = "mysql")]
fn mysql_number(error: &dyn sqlx::error::DatabaseError) -> u16 {
    error.try_downcast_ref::<sqlx::mysql::MySqlDatabaseError>().map_or(0, |error| error.number())
}

#[cfg(not(feature = "mysql"))]
fn mysql_number(_: &dyn sqlx::error::DatabaseError) -> u16 {
    0
}

/// <https://sqlite.org/rescode.html>: the low byte is the primary code.
fn sqlite(code: &str) -> Option<Outage> {
    match code.parse::<u32>().ok()? & 0xff {
        13 => Some(Outage::DiskFull),
        8 => Some(Outage::ReadOnly),
        19 => Some(Outage::Contended),
        // An SQL error, no permission, a damaged file, one that cannot be opened, or one that is no database.
        1 | 3 | 11 | 14 | 26 => None,
        _ => Some(Outage::Unreachable),
    }
}

/// <https://www.postgresql.org/docs/current/errcodes-appendix.html>
fn postgres(state: &str) -> Option<Outage> {
    match state {
        "53100" => Some(Outage::DiskFull),
        "25006" => Some(Outage::ReadOnly),
        "40001" | "40P01" | "23505" => Some(Outage::Contended),
        // Bad data, a failed login, no such database or schema, bad SQL or a missing right.
        _ if ["22", "28", "3D", "3F", "42"].iter().any(|class| state.starts_with(class)) => None,
        _ => Some(Outage::Unreachable),
    }
}

fn mysql(number: u16) -> Option<Outage> {
    match number {
        1021 | 1114 => Some(Outage::DiskFull),
        1290 | 1792 | 1836 => Some(Outage::ReadOnly),
        1062 | 1213 => Some(Outage::Contended),
        // A failed login, no such database, column or table, bad SQL, a missing right or a value that is too long.
        1044..=1046 | 1049 | 1054 | 1064 | 1142 | 1146 | 1406 | 1698 => None,
        _ => Some(Outage::Unreachable),
    }
}
