//! A shell command.

use std::collections::BTreeMap;

use tickring_proto::JobSpec;

use super::{TargetError, refuse};
use crate::template::{Placeholder, placeholders};

/// Only the values of `env` have placeholders. Empty text means the default.
#[derive(Clone, Debug, Default)]
pub struct Command {
    pub text: String,
    pub env: BTreeMap<String, String>,
    pub stdin: String,
    pub shell: String,
    pub dir: String,
    pub user: String,
}

impl Command {
    pub(super) fn from_spec(spec: &JobSpec) -> Result<Self, TargetError> {
        if let Some(secret) = placeholders(&spec.command).find(|found| matches!(found, Placeholder::Secret(_))) {
            let advice = format!("placeholders do not work in a command's text: put {secret} in `env`, and use that");
            return refuse("command", advice);
        }
        if spec.command.trim().is_empty() {
            return refuse("command", "the command is blank");
        }
        let texts = [("command", &spec.command), ("shell", &spec.shell), ("dir", &spec.dir), ("user", &spec.user)];
        if let Some((field, _)) = texts.iter().find(|(_, text)| text.contains('\0')) {
            return refuse(*field, "this cannot have a NUL character");
        }
        for (name, value) in &spec.env {
            if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
                return refuse(format!("env.{name}"), "a variable needs a name without '=', and no NUL character");
            }
        }
        Ok(Self {
            text: spec.command.clone(),
            env: spec.env.clone(),
            stdin: spec.stdin.clone(),
            shell: spec.shell.clone(),
            dir: spec.dir.clone(),
            user: spec.user.clone(),
        })
    }

    /// For a job with another kind of target, where they would do nothing.
    pub(super) fn refuse_its_fields(spec: &JobSpec) -> Result<(), TargetError> {
        let fields = [
            ("env", spec.env.is_empty()),
            ("stdin", spec.stdin.is_empty()),
            ("shell", spec.shell.is_empty()),
            ("dir", spec.dir.is_empty()),
            ("user", spec.user.is_empty()),
        ];
        match fields.iter().find(|(_, empty)| !empty) {
            Some((field, _)) => refuse(*field, format!("`{field}` goes only with `command`")),
            None => Ok(()),
        }
    }
}
