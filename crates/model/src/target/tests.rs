use tickring_proto::body::Content;
use tickring_proto::{Body, DubboSpec, GrpcSpec, HttpSpec};

use super::*;

fn http(url: &str, change: impl FnOnce(&mut HttpSpec)) -> JobSpec {
    let mut http = HttpSpec { url: url.into(), ..Default::default() };
    change(&mut http);
    JobSpec { http: Some(http), ..Default::default() }
}

fn with_header(name: &str, value: &str) -> JobSpec {
    http("http://h", |http| http.headers = [(name.into(), value.into())].into())
}

fn json(text: &str) -> Option<Body> {
    Some(Body { content: Some(Content::Json(text.into())) })
}

#[track_caller]
fn check_rejected(spec: JobSpec, expected: &str) {
    assert_eq!(Target::from_spec(&spec).unwrap_err().to_string(), expected);
}

#[test]
fn a_bad_target_says_which_field_to_fix() {
    check_rejected(http("h/x", |_| ()), "http.url: a URL starts with http:// or https://");
    check_rejected(http("ftp://${param.h}/", |_| ()), "http.url: a URL starts with http:// or https://");
    check_rejected(http("http:///x", |_| ()), "http.url: this is not a URL: empty host");
    check_rejected(http("http://h:99999/${param.x}", |_| ()), "http.url: this is not a URL: invalid port number");
    check_rejected(http("", |_| ()), "http: give exactly one of `url`, `urls` and `by_datacenter`");
    check_rejected(
        http("", |http| http.urls = vec!["http://a".into(), "b".into()]),
        "http.urls[1]: a URL starts with http:// or https://",
    );
    check_rejected(with_header("Content-Length", "1"), "http.headers.Content-Length: Tickring sets this one itself");
    check_rejected(
        with_header("a", "1\nb: 2"),
        "http.headers.a: a value cannot have a line break or another control character",
    );
    check_rejected(JobSpec { dir: "/".into(), ..http("http://h", |_| ()) }, "dir: `dir` goes only with `command`");
    check_rejected(
        JobSpec { command: "true".into(), ..http("http://h", |_| ()) },
        "command: a job has one target, but this has both http and command",
    );
    check_rejected(
        JobSpec { command: "echo ${secret.A}".into(), ..Default::default() },
        "command: placeholders do not work in a command's text: put ${secret.A} in `env`, and use that",
    );
    let grpc = GrpcSpec { address: "h:1".into(), method: "Method".into(), ..Default::default() };
    check_rejected(
        JobSpec { grpc: Some(grpc), ..Default::default() },
        "grpc.method: \"Method\" is not of the form pkg.Service/Method",
    );
    let (interface, method) = ("a.B".into(), "c".into());
    let dubbo = DubboSpec { address: "dubbo://h".into(), interface, method, args: json("[1]"), ..Default::default() };
    check_rejected(
        JobSpec { dubbo: Some(dubbo), ..Default::default() },
        "dubbo.types: `types` has 0 entries but `args` has 1",
    );
}

#[test]
fn an_http_target_is_small_and_keeps_its_parts() {
    assert!(size_of::<Target>() <= 40);
    let spec = http("HTTP://Example.test:80/账 单?a=1#part", |http| {
        http.method = "put".into();
        http.headers = [("X-A".into(), "b:c".into())].into();
        http.body = json("{}");
    });
    let Ok(Target::Http(http)) = Target::from_spec(&spec) else { panic!("not an HTTP target") };
    assert_eq!(http.plain_url(), Some(("http://example.test", "/%E8%B4%A6%20%E5%8D%95?a=1")));
    assert_eq!((http.method(), http.body()), ("PUT", "{}"));
    assert_eq!(http.headers().collect::<Vec<_>>(), [("x-a", "b:c")]);
    assert!(http.extras().is_none());
}

#[test]
fn a_target_lists_its_secrets_and_literal_hosts() {
    let spec = http("", |http| {
        let urls = ["http://u:${secret.A}@One/${param.x}", "http://[::1]:8/", "${secret.B}", "http://${param.h}/"];
        http.urls = urls.map(String::from).into();
        http.body = json(r#"["${secret.C}"]"#);
        http.signing_key = "${secret.D}".into();
    });
    let target = Target::from_spec(&spec).unwrap();
    assert_eq!(Vec::from_iter(target.secrets()), ["A", "B", "C", "D"]);
    assert_eq!(Vec::from_iter(target.hosts()), [("::1".into(), 8), ("one".into(), 80)]);
}

#[test]
fn a_registry_may_list_several_servers() {
    let address = Address::parse("zookeeper://a:1?backup=b,[::1]:3", AddressKind::Dubbo).unwrap();
    assert_eq!(address.servers, [("a".into(), 1), ("b".into(), 2181), ("::1".into(), 3)]);
}

#[test]
fn allowed_hosts_match_names_domains_and_ranges() {
    let patterns = ["Billing.test", "*.corp.test", "10.0.0.0/8", "::1", "11.0.0.1:81", "[::2]:80"].map(String::from);
    for host in ["billing.test", "billing.test.", "a.b.corp.test", "10.2.3.4", "::1", "::2"] {
        assert!(host_is_allowed(&patterns, host, 80), "{host}");
    }
    for host in ["xbilling.test", "corp.test", "xcorp.test", "corp.test.other", "11.0.0.1"] {
        assert!(!host_is_allowed(&patterns, host, 80), "{host}");
    }
    assert!(host_is_allowed(&[], "any.test", 80));
}
