//! The web console, in a real browser.

mod access;
mod browser;

use serde_json::{Value, json};
use tickring_testkit::Flavor;

use self::browser::Browser;
use crate::harness::{Answer, Cluster, Node, Sink, TOKEN, wait_until};

const HOSTILE: &str =
    r#"</title></pre></textarea>"'><img class=planted src=x><script class=planted>alert(1)</script>/../&?#"#;

fn signed_in(node: &Node, language: &str) -> Browser {
    let browser = Browser::start(node, language);
    browser.sign_in(TOKEN);
    browser
}

fn field(path: &str) -> String {
    format!("[id='field.{path}']")
}

#[test]
fn a_job_made_with_the_builder_fires_and_can_be_edited_and_paused() {
    let (node, sink) = (Node::lone(&[]), Sink::start());
    let browser = signed_in(&node, "en");
    browser.wait_text("main", "No jobs yet");
    browser.click("main a[href='/editor']");
    browser.type_in(&field("name"), "tick");

    browser.click("#repeat [value=weeks]");
    for day in ["TUE", "WED", "SUN"] {
        browser.click(&format!("#weekdays [value={day}]"));
    }
    assert_eq!(browser.wait_text(&field("cron"), "SUN"), "0 9 * * MON-WED,SUN");
    browser.wait_text("#words", "Monday to Wednesday");
    browser.type_in(&field("cron"), "0 24 * * *");
    browser.wait_text("[id='problem.cron']", "24");
    browser.click("#repeat [value=seconds]");
    browser.click("#step option:nth-child(2)");
    browser.wait_text("#words", "2 seconds");

    browser.type_in(&field("http.url"), "nowhere");
    browser.click("#save");
    browser.wait_text("[id='problem.http.url']", "a URL starts with http://");
    browser.type_in(&field("http.url"), &sink.url("/tick"));
    browser.click("#save");
    browser.wait_text("#notice", "Saved");
    browser.wait_text("#history .badge", "Succeeded");
    assert_eq!(sink.fires()[0].job, "default/tick");

    // What only the YAML view can say survives a save from the form.
    browser.click("#edit");
    browser.click("button[value=yaml]");
    let yaml = browser.wait_text("[name=yaml]", "*/2 * * * * *");
    browser.type_in("[name=yaml]", &format!("{yaml}max_wait: 7m\n"));
    browser.click("button[value=form]");
    browser.type_in(&field("owner"), "billing");
    browser.click("#save");
    browser.wait_text(".facts", "billing");
    assert_eq!(node.json(&["jobs"])[0]["max_wait"], "7m");

    browser.open("/jobs?owner=billing");
    browser.click("#choose-all");
    browser.click("button[value=pause]");
    browser.wait_text("#jobs .badge", "Paused");

    browser.open("/calendar");
    browser.type_in(&field("name"), "holidays");
    browser.click("button.day");
    browser.wait_text(".day.excluded", "1");
    browser.click("#save");
    browser.wait_text("#notice", "Saved");
    assert_eq!(browser.count(".day.excluded"), 1);
    assert_eq!(browser.errors(), [Value::Null; 0]);
}

#[test]
fn a_failure_s_log_is_followed_and_hostile_text_stays_text() {
    let (node, sink) = (Node::lone(&["--allow-commands"]), Sink::start());
    sink.answer_with(|_| Answer { body: HOSTILE.into(), ..Answer::status(500) });
    let command = r#"echo "$TEXT"; until [ -e go ]; do sleep 0.2; done; echo disk full; exit 3"#;
    let jobs = json!([
        {"name": HOSTILE, "description": HOSTILE, "command": command, "env": {"TEXT": HOSTILE}, "dir": node.folder()},
        {"name": "call", "owner": HOSTILE, "only_if_updated": [HOSTILE], "http": {"url": sink.url("/")}},
    ]);
    node.apply(&jobs.to_string());
    let browser = signed_in(&node, "zh-CN");
    let stays_text = |selector: &str| {
        browser.wait_text(selector, HOSTILE);
        assert_eq!(browser.count(".planted"), 0);
    };

    browser.open("/jobs?search=planted");
    stays_text("#jobs .name");
    browser.click("#jobs .name");
    stays_text(".graph");
    browser.wait_text("#schedule", "按需运行");
    browser.click("#run-now");
    stays_text("#log");
    node.write("go", "");
    browser.wait_text("#log", "disk full");
    browser.wait_text("#title .badge", "失败");
    browser.click(".crumbs a:last-child");
    browser.click("#edit");
    stays_text(&field("env"));

    browser.open("/job?name=call");
    browser.click("#run-now");
    stays_text(".reply");
    for path in ["/", "/runs", "/audit"] {
        browser.open(path);
        stays_text("main");
    }
    assert_eq!(browser.errors(), [Value::Null; 0]);
}

#[test]
fn a_datacenter_is_switched_off_only_after_a_confirmation() {
    let cluster = Cluster::start_in(Flavor::Postgres, &["east", "west"], &[]);
    let browser = signed_in(&cluster.nodes[0], "en");
    browser.open("/cluster");
    browser.click("#datacenters [data-name=west] a");
    browser.wait_text("h1", "Switch the datacenter west off?");
    cluster.wait_shared_by(&[0, 1]);
    browser.click("#confirm");
    browser.wait_text("#datacenters [data-name=west] .badge", "Off");
    browser.wait_text("#nodes [data-name=n1] .badge", "Not firing");
    cluster.wait_shared_by(&[0]);

    browser.click("#datacenters [data-name=west] button");
    wait_until("the switch to show", || browser.count("#datacenters .badge.good") == 2);
    cluster.wait_shared_by(&[0, 1]);
}
