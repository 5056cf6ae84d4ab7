//! PostgreSQL, MariaDB and MySQL on a free loopback port.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use nix::unistd::{Uid, User};

use crate::{Server, find_program, free_port};

/// Another test can take a free port before the server does.
const START_TRIES: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    Postgres,
    MariaDb,
    /// From `$TICKRING_TEST_MYSQL/bin`, or else `~/.cache/tickring/mysql/bin`.
    MySql,
}

/// A server with an empty database, at [`Database::url`]. Its administrator has no password.
pub struct Database {
    flavor: Flavor,
    port: u16,
    server: Server,
    databases: AtomicU32,
}

impl Database {
    pub fn postgres() -> Self {
        Self::start(Flavor::Postgres)
    }

    pub fn mariadb() -> Self {
        Self::start(Flavor::MariaDb)
    }

    pub fn mysql() -> Self {
        Self::start(Flavor::MySql)
    }

    pub fn start(flavor: Flavor) -> Self {
        let mut database = Self { flavor, port: 0, server: Server::new(), databases: AtomicU32::new(0) };
        if let Some(user) = unprivileged_user() {
            nix::unistd::chown(database.server.folder(), Some(user.uid), Some(user.gid)).expect("chown");
        }
        let output = database.initialiser().output().expect("the database's initialiser runs");
        assert!(output.status.success(), "cannot initialise {flavor:?}: {}", String::from_utf8_lossy(&output.stderr));
        for _ in 0..START_TRIES {
            database.port = free_port();
            database.server.start(database.daemon());
            if database.wait_ready() {
                database.admin("CREATE DATABASE tickring");
                return database;
            }
        }
        panic!("{flavor:?} does not start:\n{}", database.server.log());
    }

    pub fn flavor(&self) -> Flavor {
        self.flavor
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn pid(&self) -> u32 {
        self.server.pid()
    }

    pub fn url(&self) -> String {
        self.url_of("tickring")
    }

    /// Creates another empty database on this server, and returns its URL.
    pub fn create_database(&self) -> String {
        let name = format!("tickring_{}", self.databases.fetch_add(1, Ordering::Relaxed));
        self.admin(&format!("CREATE DATABASE {name}"));
        self.url_of(&name)
    }

    /// Runs SQL in the database at [`Database::url`]. Returns a line for each row, with tabs between columns.
    pub fn sql(&self, sql: &str) -> String {
        self.run(Some("tickring"), sql)
    }

    /// Runs SQL outside any database.
    pub fn admin(&self, sql: &str) -> String {
        self.run(None, sql)
    }

    pub fn freeze(&self) {
        self.server.freeze();
    }

    pub fn thaw(&self) {
        self.server.thaw();
    }

    pub fn kill(&mut self) {
        self.server.kill();
    }

    /// Kills the server if it is running, starts it on the same port and data, and waits until it answers.
    pub fn restart(&mut self) {
        for _ in 0..START_TRIES {
            self.server.restart();
            if self.wait_ready() {
                return;
            }
            // PostgreSQL refuses to start while a killed child still holds its shared memory.
            std::thread::sleep(std::time::Duration::from_secs(1));
        }
        panic!("{:?} does not restart:\n{}", self.flavor, self.server.log());
    }

    fn url_of(&self, name: &str) -> String {
        match self.flavor {
            Flavor::Postgres => format!("postgres://postgres@127.0.0.1:{}/{name}", self.port),
            Flavor::MariaDb | Flavor::MySql => format!("mysql://root@127.0.0.1:{}/{name}", self.port),
        }
    }

    fn wait_ready(&mut self) -> bool {
        let mut client = self.client(None, "SELECT 1");
        self.server.wait_until(|| client.output().is_ok_and(|output| output.status.success()))
    }

    fn run(&self, database: Option<&str>, sql: &str) -> String {
        let output = self.client(database, sql).output().expect("the database's client runs");
        assert!(output.status.success(), "{sql}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
    }

    /// Connects by the socket in the server's folder, so it can reach no other server.
    fn client(&self, database: Option<&str>, sql: &str) -> Command {
        let folder = self.server.folder().display();
        let mut command;
        if self.flavor == Flavor::Postgres {
            command = Command::new(postgres_program("psql"));
            command.args(["-XAtq", "-F\t", "-Upostgres", &format!("-h{folder}"), &format!("-p{}", self.port)]);
            command.args(["-c", sql, database.unwrap_or("postgres")]);
        } else {
            command = Command::new(mariadb_program("mariadb"));
            command.args(["--no-defaults", "-uroot", "-NB", "--default-character-set=utf8mb4"]);
            command.args([&format!("--socket={folder}/socket"), "-e", sql]).args(database);
        }
        command
    }

    fn initialiser(&self) -> Command {
        match self.flavor {
            Flavor::Postgres => self.postgres_command("initdb", "-Upostgres -Atrust -EUTF8 --locale=C --no-sync"),
            Flavor::MariaDb => self.mysql_command(
                mariadb_program("mariadb-install-db"),
                "--auth-root-authentication-method=normal --skip-test-db",
            ),
            Flavor::MySql => self.mysql_command(mysql_program(), "--initialize-insecure"),
        }
    }

    fn daemon(&self) -> Command {
        let (port, folder) = (self.port, self.server.folder().display());
        let listen = format!("--bind-address=127.0.0.1 --port={port} --socket={folder}/socket --max-connections=500");
        match self.flavor {
            Flavor::Postgres => self.postgres_command("postgres", &format!("-h127.0.0.1 -p{port} -k{folder} -N500")),
            Flavor::MariaDb => self.mysql_command(mariadb_program("mariadbd"), &listen),
            Flavor::MySql => self.mysql_command(mysql_program(), &format!("{listen} --mysqlx=OFF")),
        }
    }

    fn postgres_command(&self, program: &str, options: &str) -> Command {
        let mut command = Command::new(postgres_program(program));
        command.current_dir(self.server.folder()).arg("-Ddata").args(options.split(' '));
        if let Some(user) = unprivileged_user() {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        command
    }

    fn mysql_command(&self, program: PathBuf, options: &str) -> Command {
        let folder = self.server.folder().display();
        let mut command = Command::new(program);
        command.args(["--no-defaults", &format!("--datadir={folder}/data"), &format!("--tmpdir={folder}")]);
        command.args(options.split(' ')).args(Uid::effective().is_root().then_some("--user=root"));
        command
    }
}

/// PostgreSQL refuses to run as root.
fn unprivileged_user() -> Option<User> {
    Uid::effective().is_root().then(|| User::from_name("nobody").ok().flatten().expect("a user called nobody"))
}

fn postgres_program(name: &str) -> PathBuf {
    let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let folders: Vec<_> = versions.map(|version| version.path().join("bin")).collect();
    find_program(name, &folders, "postgresql")
}

fn mariadb_program(name: &str) -> PathBuf {
    find_program(name, &["/usr/sbin".into()], "mariadb-server")
}

fn mysql_program() -> PathBuf {
    let cached = || std::env::home_dir().unwrap_or_default().join(".cache/tickring/mysql");
    let program = std::env::var_os("TICKRING_TEST_MYSQL").map_or_else(cached, PathBuf::from).join("bin/mysqld");
    assert!(program.is_file(), "{} is missing: set TICKRING_TEST_MYSQL, or run scripts/test", program.display());
    program
}
