//! Headless Chromium, driven through the WebDriver protocol.

use std::process::Command;

use serde_json::{Value, json};
use tickring_testkit::{Server, find_program, free_port, http};

use crate::harness::{Node, wait_for, wait_until};

const FLAGS: [&str; 9] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--window-size=1280,1600",
];

pub struct Browser {
    port: u16,
    session: String,
    site: String,
    _driver: Server,
}

impl Browser {
    /// `language` is the one that it asks for.
    pub fn start(node: &Node, language: &str) -> Self {
        let (mut driver, port) = (Server::new(), free_port());
        let mut command = Command::new(find_program("chromedriver", &[], "chromium-driver"));
        command.arg(format!("--port={port}")).env("TZ", "UTC");
        driver.start(command);
        assert!(driver.wait_until(|| http(port, "GET", "/status", &[], "").is_some()), "{}", driver.log());

        let mut flags = FLAGS.map(String::from).to_vec();
        flags.push(format!("--user-data-dir={}", driver.folder().join("profile").display()));
        flags.push(format!("--accept-lang={language}"));
        // Chromium does not start as root with its sandbox.
        flags.extend(nix::unistd::geteuid().is_root().then(|| "--no-sandbox".into()));
        let options = json!({"binary": find_program("chromium", &[], "chromium"), "args": flags});
        let wanted = json!({"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "SEVERE"}});
        let started = send(port, "/session", json!({"capabilities": {"alwaysMatch": wanted}})).unwrap();
        Self { port, session: started["sessionId"].as_str().unwrap().into(), site: node.url(), _driver: driver }
    }

    pub fn open(&self, path: &str) {
        self.call("url", json!({"url": format!("{}{path}", self.site)})).unwrap();
    }

    pub fn sign_in(&self, token: &str) {
        self.open("/sign-in");
        self.type_in("#token", token);
        self.click("#sign-in");
        wait_until("the navigation", || self.count(".top nav") == 1);
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.act(selector, "click", json!({}));
    }

    #[track_caller]
    pub fn type_in(&self, selector: &str, text: &str) {
        self.act(selector, "clear", json!({}));
        self.act(selector, "value", json!({"text": text}));
    }

    /// Waits until the text or value of a match holds `part`, and returns it.
    #[track_caller]
    pub fn wait_text(&self, selector: &str, part: &str) -> String {
        wait_for(&format!("{part:?} in {selector}"), || {
            self.texts(selector).into_iter().find(|text| text.contains(part))
        })
    }

    pub fn count(&self, selector: &str) -> usize {
        self.texts(selector).len()
    }

    /// Failed scripts, and breaches of the content security policy.
    pub fn errors(&self) -> Vec<Value> {
        let mut entries: Vec<Value> =
            serde_json::from_value(self.call("se/log", json!({"type": "browser"})).unwrap()).unwrap();
        entries.retain(|entry| entry["source"] != "network");
        entries
    }

    fn texts(&self, selector: &str) -> Vec<String> {
        let script = "return [...document.querySelectorAll(arguments[0])]
            .map(it => it.matches('input, textarea, select') ? it.value : it.textContent)";
        let found = self.call("execute/sync", json!({"script": script, "args": [selector]}));
        found.map(|found| serde_json::from_value(found).unwrap()).unwrap_or_default()
    }

    /// Tries again while the page is loading, or a part of it is being refreshed.
    #[track_caller]
    fn act(&self, selector: &str, action: &str, body: Value) {
        wait_for(&format!("a chance to {action} {selector}"), || {
            let found = self.call("element", json!({"using": "css selector", "value": selector})).ok()?;
            let element = found.as_object()?.values().next()?.as_str()?;
            self.call(&format!("element/{element}/{action}"), body.clone()).ok()
        });
    }

    fn call(&self, command: &str, body: Value) -> Result<Value, Value> {
        send(self.port, &format!("/session/{}/{command}", self.session), body)
    }
}

fn send(port: u16, path: &str, body: Value) -> Result<Value, Value> {
    let headers = [("content-type", "application/json")];
    let response = http(port, "POST", path, &headers, &body.to_string()).ok_or("chromedriver did not answer")?;
    let value = serde_json::from_str::<Value>(response.body()).unwrap()["value"].take();
    if response.status().is_success() { Ok(value) } else { Err(value) }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "---- the page ----\n{}",
                self.texts("main").concat().split_whitespace().collect::<Vec<_>>().join(" ")
            );
        }
        http(self.port, "DELETE", &format!("/session/{}", self.session), &[], "");
    }
}
