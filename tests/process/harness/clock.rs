use std::path::PathBuf;

use super::Node;

/// One node's wall clock, which libfaketime moves.
pub struct Clock(PathBuf);

impl Clock {
    /// For a node that has not started.
    pub fn of(node: &mut Node) -> Self {
        let folders = std::fs::read_dir("/usr/lib").unwrap().flatten();
        let library = (folders.map(|folder| folder.path().join("faketime/libfaketimeMT.so.1")).find(|it| it.exists()))
            .expect("libfaketime is missing: install it, or run scripts/test");
        let file = node.write("clock", "+0");
        let settings = [
            ("LD_PRELOAD", library.to_str().unwrap()),
            ("FAKETIME_TIMESTAMP_FILE", file.to_str().unwrap()),
            ("FAKETIME_NO_CACHE", "1"),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
        ];
        node.environment.extend(settings.map(|(name, value)| (name.into(), value.into())));
        Self(file)
    }

    pub fn set_ahead(&self, ms: i64) {
        let next = self.0.with_extension("next");
        std::fs::write(&next, format!("{:+}", ms as f64 / 1_000.0)).unwrap();
        std::fs::rename(next, &self.0).unwrap();
    }
}
