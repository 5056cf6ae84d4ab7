//! What differs between PostgreSQL and MySQL.

use futures::TryStreamExt;
use sqlx::mysql::{MySqlConnectOptions, MySqlRow};
use sqlx::postgres::PgRow;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection as _, Executor, MySqlConnection, PgConnection, Row};
use url::Url;

use super::source::Key;
use crate::Error;

pub(super) const JOBS_TABLE: &str = "job_details";

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self(format!("cannot read Quartz's tables: {error}"))
    }
}

/// A row of a query without parameters, in which both engines send every value as text. NULL is empty.
pub(super) trait Cells {
    fn bytes(&self, column: usize) -> Vec<u8>;
    fn text(&self, column: usize) -> String;

    /// The scheduler is always the first column.
    fn key(&self, group: usize) -> Key {
        Key { scheduler: self.text(0), group: self.text(group), name: self.text(group + 1) }
    }
}

macro_rules! cells {
    ($($row:ty),*) => {$(
        impl Cells for $row {
            fn bytes(&self, column: usize) -> Vec<u8> {
                self.try_get_unchecked::<Option<_>, _>(column).ok().flatten().unwrap_or_default()
            }

            fn text(&self, column: usize) -> String {
                self.try_get_unchecked::<Option<_>, _>(column).ok().flatten().unwrap_or_default()
            }
        }
    )*};
}
cells!(PgRow, MySqlRow);

pub(super) enum Connection {
    Postgres(PgConnection),
    MySql(MySqlConnection),
}

impl Connection {
    pub async fn open(url: &str) -> Result<Self, Error> {
        // The URL is never repeated, since it may hold a password.
        let refusal = || Error("the URL must be like postgres://USER:PASSWORD@HOST/DB or mysql://…".to_owned());
        let url = Url::parse(url.strip_prefix("jdbc:").unwrap_or(url)).map_err(|_| refusal())?;
        let (mut connection, begin) = match url.scheme() {
            "postgres" | "postgresql" => (
                Self::Postgres(PgConnection::connect(url.as_str()).await?),
                // Every row is read. With stale statistics, the planner might scan a table once for each.
                "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL enable_nestloop = off",
            ),
            "mysql" | "mariadb" => {
                // JDBC puts these in the query.
                let options =
                    url.query_pairs().fold(MySqlConnectOptions::from_url(&url)?, |options, (key, value)| match &*key {
                        "user" => options.username(&value),
                        "password" => options.password(&value),
                        _ => options,
                    });
                (
                    Self::MySql(options.connect().await?),
                    "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; \
                     START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY",
                )
            }
            _ => return Err(refusal()),
        };
        connection.each(begin.to_owned(), |_| {}).await?;
        Ok(connection)
    }

    pub async fn each(&mut self, sql: String, mut visit: impl FnMut(&dyn Cells)) -> Result<(), sqlx::Error> {
        let mut visit = |row: &dyn Cells| {
            visit(row);
            std::future::ready(Ok(()))
        };
        match self {
            Self::Postgres(connection) => connection.fetch(AssertSqlSafe(sql)).try_for_each(|row| visit(&row)).await,
            Self::MySql(connection) => connection.fetch(AssertSqlSafe(sql)).try_for_each(|row| visit(&row)).await,
        }
    }

    /// Gives a function from a table's plain name to its quoted one. Names come from the catalogue, not from the
    /// prefix as typed, since their letter case depends on the server.
    pub async fn find_tables(&mut self, prefix: Option<&str>) -> Result<impl Fn(&str) -> String + use<>, Error> {
        let (quote, here) = match self {
            Self::Postgres(_) => ('"', "TRUE"),
            Self::MySql(_) if prefix.is_some_and(|prefix| prefix.contains('.')) => ('`', "TRUE"),
            Self::MySql(_) => ('`', "table_schema = DATABASE()"),
        };
        let mut found = Vec::new();
        let catalogue = format!(
            "SELECT table_schema, table_name FROM information_schema.tables \
             WHERE {here} AND LOWER(table_name) LIKE '%job!_details' ESCAPE '!' ORDER BY 1, 2"
        );
        self.each(catalogue, |row| {
            let name = row.text(1);
            let parts = name.split_at_checked(name.len().saturating_sub(JOBS_TABLE.len()));
            found.extend(parts.map(|(prefix, rest)| (row.text(0), prefix.to_owned(), rest != JOBS_TABLE)));
        })
        .await?;
        let names: Vec<_> = found.iter().map(|(schema, prefix, _)| format!("{schema}.{prefix}")).collect();
        let is_wanted = |name: &str| prefix.is_none_or(|wanted| wanted.eq_ignore_ascii_case(name));
        found.retain(|(schema, prefix, _)| is_wanted(prefix) || is_wanted(&format!("{schema}.{prefix}")));
        let Ok([(schema, prefix, in_capitals)]) = <[_; 1]>::try_from(found) else {
            return Err(Error(match names[..] {
                [] => "this database has no table like QRTZ_JOB_DETAILS, or this user may not read it".to_owned(),
                _ => format!("choose Quartz's tables with --prefix, one of: {}", names.join(", ")),
            }));
        };
        let quoted = move |name: &str| format!("{quote}{}{quote}", name.replace(quote, &format!("{quote}{quote}")));
        Ok(move |table: &str| {
            let table = if in_capitals { table.to_uppercase() } else { table.to_owned() };
            format!("{}.{}", quoted(&schema), quoted(&format!("{prefix}{table}")))
        })
    }
}
