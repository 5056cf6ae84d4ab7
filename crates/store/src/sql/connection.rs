//! One connection to any engine.

use std::path::Path;

use sqlx::sqlite::{SqliteConnectOptions, SqliteConnection};
use sqlx::{AssertSqlSafe, ConnectOptions, Executor};

use super::{Engine, Lane, Row, Value};
use crate::{Result, StoreError};

/// Rows that SQLite's thread may read ahead of us.
const SQLITE_ROW_BUFFER: usize = 1024;

pub(crate) enum Address {
    Sqlite(Box<SqliteConnectOptions>),
    #[cfg(feature = "postgres")]
    Postgres(Box<sqlx::postgres::PgConnectOptions>),
    #[cfg(feature = "mysql")]
    MySql(Box<sqlx::mysql::MySqlConnectOptions>),
}

impl Address {
    pub fn sqlite(path: &Path, create: bool) -> Self {
        let options = SqliteConnectOptions::new().filename(path).create_if_missing(create);
        Self::Sqlite(Box::new(options.row_buffer_size(SQLITE_ROW_BUFFER).disable_statement_logging()))
    }

    pub fn server(url: &str) -> Result<Self> {
        #[cfg(any(feature = "postgres", feature = "mysql"))]
        let malformed = |error: sqlx::Error| {
            // The drivers quote options that they do not understand, but never a password.
            StoreError::Unusable(format!(
                "the database URL is malformed ({error}); percent-encode any of @ : / ? # in its password"
            ))
        };
        match url.split_once("://").map_or("", |(scheme, _)| scheme).to_ascii_lowercase().as_str() {
            #[cfg(feature = "postgres")]
            "postgres" | "postgresql" => {
                let options: sqlx::postgres::PgConnectOptions = url.parse().map_err(malformed)?;
                let name = options.get_application_name().unwrap_or("tickring").to_owned();
                Ok(Self::Postgres(Box::new(options.application_name(&name).disable_statement_logging())))
            }
            #[cfg(feature = "mysql")]
            "mysql" | "mariadb" => {
                let options: sqlx::mysql::MySqlConnectOptions = url.parse().map_err(malformed)?;
                Ok(Self::MySql(Box::new(options.disable_statement_logging())))
            }
            #[allow(unreachable_patterns, reason = "reached only when a driver is left out")]
            "postgres" | "postgresql" | "mysql" | "mariadb" => {
                Err(StoreError::Unusable("this build of Tickring has no driver for that database".into()))
            }
            _ => Err(StoreError::Unusable("a database URL starts with postgres://, mysql:// or sqlite://".into())),
        }
    }

    pub fn engine(&self) -> Engine {
        match self {
            Self::Sqlite(_) => Engine::Sqlite,
            #[cfg(feature = "postgres")]
            Self::Postgres(_) => Engine::Postgres,
            #[cfg(feature = "mysql")]
            Self::MySql(_) => Engine::MySql,
        }
    }

    /// For messages: no user and no password.
    pub fn describe(&self) -> String {
        let place = match self {
            Self::Sqlite(options) => options.get_filename().display().to_string(),
            #[cfg(feature = "postgres")]
            Self::Postgres(options) => format!("{}:{}", options.get_host(), options.get_port()),
            #[cfg(feature = "mysql")]
            Self::MySql(options) => format!("{}:{}", options.get_host(), options.get_port()),
        };
        format!("{} at {place}", self.engine().name())
    }

    pub(super) async fn connect(&self, lane: Lane) -> sqlx::Result<Connection> {
        let timeout = lane.limits().timeout;
        let mut connection = match self {
            Self::Sqlite(options) => Connection::Sqlite(options.clone().busy_timeout(timeout).connect().await?),
            #[cfg(feature = "postgres")]
            Self::Postgres(options) => Connection::Postgres(options.connect().await?),
            #[cfg(feature = "mysql")]
            Self::MySql(options) => Connection::MySql(options.connect().await?),
        };
        connection.run(&self.engine().settings(lane), &[], Mode::Script).await?;
        Ok(connection)
    }
}

pub(super) enum Connection {
    Sqlite(SqliteConnection),
    #[cfg(feature = "postgres")]
    Postgres(sqlx::PgConnection),
    #[cfg(feature = "mysql")]
    MySql(sqlx::MySqlConnection),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// A statement that recurs, so it stays prepared.
    Prepared,
    /// A statement whose text is unlikely to recur.
    Once,
    /// Several statements, with no values and no rows.
    Script,
}

impl Connection {
    /// All SQL here is made of constants and integers. Whatever users wrote arrives in `values`.
    pub async fn run(&mut self, sql: &str, values: &[Value], mode: Mode) -> sqlx::Result<Vec<Row>> {
        match self {
            Self::Sqlite(connection) if mode == Mode::Script => {
                connection.execute(AssertSqlSafe(sql)).await.map(|_| Vec::new())
            }
            Self::Sqlite(connection) => {
                let sql = sql.replace("IN ?", "IN (SELECT value FROM json_each(?))");
                let mut query = sqlx::query(AssertSqlSafe(sql)).persistent(mode == Mode::Prepared);
                for value in values {
                    query = match value {
                        Value::Int(int) => query.bind(int),
                        Value::Text(text) => query.bind(text),
                        Value::Bytes(bytes) => query.bind(bytes),
                        Value::Null | Value::Column(_) => query.bind(None::<&str>),
                        Value::Ints(ints) => query.bind(serde_json::json!(ints).to_string()),
                        Value::Texts(texts) => query.bind(serde_json::json!(texts).to_string()),
                    };
                }
                Ok(query.fetch_all(connection).await?.into_iter().map(Row::Sqlite).collect())
            }
            #[cfg(feature = "postgres")]
            Self::Postgres(connection) if mode == Mode::Script => {
                connection.execute(AssertSqlSafe(sql)).await.map(|_| Vec::new())
            }
            #[cfg(feature = "postgres")]
            Self::Postgres(connection) => {
                let sql = fill(&sql.replace("IN ?", "= ANY(?)"), |sql, index| sql.push_str(&format!("${}", index + 1)));
                let mut query = sqlx::query(AssertSqlSafe(sql)).persistent(mode == Mode::Prepared);
                for value in values {
                    query = match value {
                        Value::Int(int) => query.bind(int),
                        Value::Text(text) => query.bind(text),
                        Value::Bytes(bytes) => query.bind(bytes),
                        Value::Null => query.bind(None::<&str>),
                        Value::Ints(ints) => query.bind(ints),
                        Value::Texts(texts) => query.bind(texts),
                        Value::Column(column) => bind_column(query, column),
                    };
                }
                Ok(query.fetch_all(connection).await?.into_iter().map(Row::Postgres).collect())
            }
            // MySQL has no arrays, so a bulk statement would be prepared anew each time. Literals save that trip.
            #[cfg(feature = "mysql")]
            Self::MySql(connection) => {
                let sql = fill(sql, |sql, index| write_literal(sql, &values[index]));
                Ok(connection.fetch_all(AssertSqlSafe(sql)).await?.into_iter().map(Row::MySql).collect())
            }
        }
    }

    pub async fn close(self) -> sqlx::Result<()> {
        match self {
            Self::Sqlite(connection) => sqlx::Connection::close(connection).await,
            #[cfg(feature = "postgres")]
            Self::Postgres(connection) => sqlx::Connection::close(connection).await,
            #[cfg(feature = "mysql")]
            Self::MySql(connection) => sqlx::Connection::close(connection).await,
        }
    }
}

/// Replaces each `?`.
#[cfg(any(feature = "postgres", feature = "mysql"))]
fn fill(sql: &str, mut write: impl FnMut(&mut String, usize)) -> String {
    let mut pieces = sql.split('?');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for (index, piece) in pieces.enumerate() {
        write(&mut filled, index);
        filled.push_str(piece);
    }
    filled
}

#[cfg(feature = "postgres")]
type PgQuery<'a> = sqlx::query::Query<'a, sqlx::Postgres, sqlx::postgres::PgArguments>;

#[cfg(feature = "postgres")]
fn bind_column<'a>(query: PgQuery<'a>, column: &'a [Value]) -> PgQuery<'a> {
    macro_rules! array {
        ($variant:ident) => {
            column.iter().map(|value| if let Value::$variant(it) = value { Some(it) } else { None }).collect::<Vec<_>>()
        };
    }
    match column.first() {
        Some(Value::Int(_)) => query.bind(array!(Int)),
        Some(Value::Bytes(_)) => query.bind(array!(Bytes)),
        _ => query.bind(array!(Text)),
    }
}

/// Text goes as hexadecimal, which no quote, character set or SQL mode can make into anything else.
#[cfg(feature = "mysql")]
fn write_literal(sql: &mut String, value: &Value) {
    use std::fmt::Write;

    fn binary(sql: &mut String, bytes: &[u8]) {
        sql.push_str("X'");
        sql.push_str(&hex::encode(bytes));
        sql.push('\'');
    }
    fn int(sql: &mut String, int: &i64) {
        write!(sql, "{int}").ok();
    }
    fn list<T>(sql: &mut String, items: &[T], write: impl Fn(&mut String, &T)) {
        for (index, item) in items.iter().enumerate() {
            sql.push(if index == 0 { '(' } else { ',' });
            write(sql, item);
        }
        sql.push_str(if items.is_empty() { "(NULL)" } else { ")" });
    }
    match value {
        Value::Int(value) => int(sql, value),
        Value::Text(text) => binary(sql, text.as_bytes()),
        Value::Bytes(bytes) => binary(sql, bytes),
        Value::Null | Value::Column(_) => sql.push_str("NULL"),
        Value::Ints(ints) => list(sql, ints, int),
        Value::Texts(texts) => list(sql, texts, |sql, text| binary(sql, text.as_bytes())),
    }
}
