//! Many rows in few statements.

use super::connection::Mode;
use super::{Engine, Row, Session, Value};
use crate::Result;

/// Doubled by hexadecimal, this is well within the 16 MiB that MariaDB takes by default.
const STATEMENT_BYTES_MAX: usize = 2 << 20;
const STATEMENT_ROWS_MAX: usize = 8192;
/// SQLite gains nothing from longer statements, and keeps each length prepared.
const SQLITE_ROWS_MAX: usize = 256;
/// SQLite allows 500.
const UNION_PARTS_MAX: usize = 128;

#[derive(Clone, Copy)]
pub(crate) enum OnConflict {
    Fail,
    Ignore,
    /// The first so many columns are the key, and the rest are overwritten.
    Replace(usize),
    /// As `Replace`, but the rest are added up or, if their name ends in `_max`, keep the greater.
    Accumulate(usize),
}

impl OnConflict {
    fn clause(self, engine: Engine, table: &str, columns: &[&str]) -> String {
        let key = match self {
            Self::Fail => return String::new(),
            // INSERT IGNORE would hide other errors too.
            Self::Ignore if engine == Engine::MySql => return format!("ON DUPLICATE KEY UPDATE {0} = {0}", columns[0]),
            Self::Ignore => return "ON CONFLICT DO NOTHING".into(),
            Self::Replace(key) | Self::Accumulate(key) => key,
        };
        let assign = |column: &&str| {
            let new = if engine == Engine::MySql { format!("VALUES({column})") } else { format!("excluded.{column}") };
            match self {
                Self::Accumulate(_) if column.ends_with("_max") => {
                    format!("{column} = {}({table}.{column}, {new})", engine.pick(["MAX", "GREATEST", "GREATEST"]))
                }
                Self::Accumulate(_) => format!("{column} = {table}.{column} + {new}"),
                _ => format!("{column} = {new}"),
            }
        };
        let assignments = columns[key..].iter().map(assign).collect::<Vec<_>>().join(", ");
        match engine {
            Engine::MySql => format!("ON DUPLICATE KEY UPDATE {assignments}"),
            _ => format!("ON CONFLICT ({}) DO UPDATE SET {assignments}", columns[..key].join(", ")),
        }
    }
}

impl Session {
    /// Inserts in order. Rows that may conflict must differ in their keys.
    pub async fn insert(&mut self, table: &str, columns: &str, rows: Vec<Vec<Value>>, on: OnConflict) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let engine = self.engine();
        let names: Vec<&str> = columns.split(", ").collect();
        let clause = on.clause(engine, table, &names);
        let marks = format!("({})", vec!["?"; names.len()].join(","));
        let mut rows = rows.into_iter();
        while rows.len() > 0 {
            let count = statement_rows(engine, rows.as_slice());
            let (source, values) = if engine == Engine::Postgres {
                let mut columns: Vec<_> = names.iter().map(|_| Vec::with_capacity(count)).collect();
                for row in rows.by_ref().take(count) {
                    columns.iter_mut().zip(row).for_each(|(column, value)| column.push(value));
                }
                (format!("SELECT * FROM UNNEST{marks}"), columns.into_iter().map(Value::Column).collect::<Vec<_>>())
            } else {
                let source = format!("VALUES {}", vec![marks.as_str(); count].join(","));
                (source, rows.by_ref().take(count).flatten().collect())
            };
            self.execute(&format!("INSERT INTO {table} ({columns}) {source} {clause}"), &values).await?;
        }
        Ok(())
    }

    /// Runs a statement that ends in `IN ?` over a list of any length, with `values` for the marks before it.
    pub async fn for_list(&mut self, sql: &str, values: &[Value], list: Value) -> Result<Vec<Row>> {
        let pieces: Vec<Value> = match list {
            Value::Ints(ints) => ints.chunks(STATEMENT_ROWS_MAX).map(|ints| Value::Ints(ints.into())).collect(),
            // A name may take 1,700 bytes.
            Value::Texts(texts) => texts.chunks(2048).map(|texts| Value::Texts(texts.into())).collect(),
            other => vec![other],
        };
        let mut rows = Vec::new();
        for piece in pieces {
            let values: Vec<_> = values.iter().cloned().chain([piece]).collect();
            rows.extend(self.rows(sql, &values).await?);
        }
        Ok(rows)
    }

    /// Deletes by the first column of the primary key.
    pub async fn delete(&mut self, table: &str, key: &str, keys: Value) -> Result<()> {
        let sql = match self.engine() {
            Engine::MySql => format!("DELETE {table} FROM {table} {{by_key}} WHERE {key} IN ?"),
            _ => format!("DELETE FROM {table} WHERE {key} IN ?"),
        };
        self.for_list(&sql, &[], keys).await.map(drop)
    }

    /// The rows of many queries of one shape, in no particular order. Each gets its own plan, which `OR` would not.
    pub async fn union(&mut self, queries: Vec<String>) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        for queries in queries.chunks(UNION_PARTS_MAX) {
            rows.extend(self.run(&queries.join(" UNION ALL "), &[], Mode::Once).await?);
        }
        Ok(rows)
    }
}

fn statement_rows(engine: Engine, rows: &[Vec<Value>]) -> usize {
    let mut bytes = 0;
    let fits = |row: &&Vec<Value>| {
        bytes += row.iter().map(Value::size).sum::<usize>();
        bytes <= STATEMENT_BYTES_MAX
    };
    let rows_max = if engine == Engine::Sqlite { SQLITE_ROWS_MAX } else { STATEMENT_ROWS_MAX };
    let count = rows.iter().take(rows_max).take_while(fits).count().max(1);
    if engine == Engine::Sqlite { 1 << count.ilog2() } else { count }
}
