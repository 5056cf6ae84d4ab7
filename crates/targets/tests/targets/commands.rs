//! Shell commands.

use serde_json::json;
use tickring_model::{REPLY_BYTES_MAX, Verdict};
use tickring_targets::Settings;
use tickring_testkit::{wait_for, wait_until};

use crate::node::{Node, job};

fn output(node: &Node) -> String {
    String::from_utf8_lossy(&node.facts.output.lock().unwrap()).into_owned()
}

fn wait_until_gone(pid: &str) {
    wait_until("the child to end", || {
        let state = std::process::Command::new("ps").args(["-o", "state=", "-p", pid.trim()]).output().unwrap().stdout;
        matches!(state.trim_ascii(), b"" | b"Z")
    });
}

#[test]
fn a_command_gets_its_input_folder_and_variables() {
    let (node, folder) = (Node::new(), tempfile::tempdir().unwrap());
    std::fs::write(folder.path().join("file"), "from file\n").unwrap();
    let outcome = node.run(json!({
        "name": "账 1",
        "command": r#"cat - file; echo "$TICKRING_JOB|$TICKRING_SCHEDULED_AT|$TICKRING_ATTEMPT|$P" >&2; exit 3"#,
        "stdin": "from input\n",
        "dir": folder.path(),
        "env": {"P": "${param.p}"},
        "params": {"p": "$(false); `false`"},
    }));
    let expected = "from input\nfrom file\nbilling/账 1|2027-03-01T17:00:00.000Z|1|$(false); `false`\n";
    assert_eq!((outcome.verdict, outcome.status, &*outcome.reply), (Verdict::Failed, Some(3), expected));
    assert_eq!(output(&node), expected);
    node.check(json!({"command": "echo $0", "shell": "bash"}), Verdict::Succeeded, "bash");
}

#[test]
fn a_command_inherits_none_of_the_processs_own_settings() {
    assert!(std::env::var("CARGO_MANIFEST_DIR").is_ok());
    let listed = Node::new().check(json!({"command": "env"}), Verdict::Succeeded, "TICKRING_IDEMPOTENCY_KEY=7-").reply;
    assert!(listed.contains("PATH=") && !listed.contains("CARGO_"), "{listed}");
}

#[test]
fn a_command_that_cannot_start_says_why() {
    let node = Node::new();
    node.check(json!({"command": "true", "dir": "/no/such"}), Verdict::Failed, "cannot use the folder /no/such");
    node.check(json!({"command": "true", "shell": "/no/such"}), Verdict::Failed, "cannot start /no/such");
    node.check(json!({"command": "true", "user": "no-such"}), Verdict::Failed, "there is no such user");
    let as_nobody = json!({"command": "id -un", "user": "nobody", "dir": "/"});
    match nix::unistd::geteuid().is_root() {
        true => node.check(as_nobody, Verdict::Succeeded, "nobody"),
        false => node.check(as_nobody, Verdict::Failed, "only a process that runs as root can change user"),
    };
    Node::with(Settings::default()).check(json!({"command": "true"}), Verdict::Fatal, "--allow-commands");
}

#[test]
fn the_reply_is_the_outputs_tail_without_secrets() {
    let node = Node::new();
    node.set_secret("KEY", "hunter2");
    let command = r#"seq 20000; printf hun; sleep 0.1; printf 'ter2 \377%s' "$KEY""#;
    let reply = node.run(json!({"command": command, "env": {"KEY": "${secret.KEY}"}})).reply;
    assert!(reply.ends_with("\n20000\n[secret] \u{fffd}[secret]") && reply.len() == REPLY_BYTES_MAX, "{reply}");
    assert!(output(&node).starts_with("1\n2\n") && output(&node).ends_with(&*reply));
}

#[test]
fn a_cancel_asks_politely_then_kills_the_whole_group() {
    let node = Node::new();
    let command = r#"trap 'echo asked; exit' TERM; sh -c 'trap "" TERM; echo $$; exec sleep 600' & wait"#;
    let id = node.send(&job(json!({"command": command})), 1)[0];
    let child = wait_for("the child's id", || Some(output(&node)).filter(|text| text.ends_with('\n')));
    node.targets.cancel(id);
    assert!(node.expect(1, Verdict::Cancelled)[0].outcome.reply.ends_with("asked\n"));
    wait_until_gone(&child);
}

#[test]
fn a_timeout_ends_the_children_too() {
    let outcome =
        Node::new().check(json!({"command": "sleep 600 & echo $!; wait", "timeout": "2000"}), Verdict::TimedOut, "\n");
    wait_until_gone(&outcome.reply);
}

#[test]
fn a_command_ends_with_its_shell_though_a_child_holds_its_output() {
    // The child ends when the pipe closes.
    let command = "while sleep 0.1; do echo . || exit; done & echo started";
    Node::new().check(json!({"command": command, "stdin": "unread ".repeat(30_000)}), Verdict::Succeeded, "started");
}
