use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

use serde_json::Value;

/// The binary, working in `home`, with none of the tester's own settings.
pub fn tickring(home: &Path) -> Command {
    let mut command = Command::new(std::env::var_os("CARGO_BIN_EXE_tickring").expect("cargo runs the tests"));
    command.current_dir(home).env_clear().env("HOME", home).env("RUST_BACKTRACE", "1");
    command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command
}

/// A command that has ended.
#[derive(Debug)]
pub struct Ran {
    pub arguments: Vec<String>,
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(command: &mut Command, input: &str) -> Ran {
    let mut stdin = tempfile::tempfile().unwrap();
    stdin.write_all(input.as_bytes()).and_then(|()| stdin.rewind()).unwrap();
    let output = command.stdin(stdin).output().expect("the command starts");
    Ran {
        arguments: command.get_args().map(|word| word.to_string_lossy().into()).collect(),
        code: output.status.code(),
        stdout: String::from_utf8_lossy(&output.stdout).into(),
        stderr: String::from_utf8_lossy(&output.stderr).into(),
    }
}

impl Ran {
    pub fn succeeded(&self) -> bool {
        self.code == Some(0)
    }

    /// Asserts success, and returns standard output.
    #[track_caller]
    pub fn ok(self) -> String {
        assert!(self.succeeded(), "{self:#?}");
        self.stdout
    }

    /// Asserts failure, and returns standard error.
    #[track_caller]
    pub fn failure(self) -> String {
        assert!(self.code.is_some_and(|code| code != 0 && code != 101), "it should fail, and not crash: {self:#?}");
        self.stderr
    }

    #[track_caller]
    pub fn json(self) -> Value {
        let text = self.ok();
        serde_json::from_str(&text).unwrap_or_else(|error| panic!("{error}: {text}"))
    }
}
