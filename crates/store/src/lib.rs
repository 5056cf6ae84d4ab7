//! SQLite, PostgreSQL and MySQL.
