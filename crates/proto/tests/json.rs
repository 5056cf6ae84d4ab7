use serde_json::{Value, json};
use tickring_proto::JobSpec;

fn check(written: Value, read_as: Value) {
    let job: JobSpec = serde_json::from_str(&written.to_string()).unwrap();
    assert_eq!(serde_json::to_value(job).unwrap(), read_as);
}

#[test]
fn scalars_read_as_they_mean() {
    check(
        json!({"every": 90, "env": {"N": 1, "ON": true}, "after": "extract", "owner": null, "paused": false}),
        json!({"every": "90", "env": {"N": "1", "ON": "true"}, "after": ["extract"], "paused": false}),
    );
}

#[test]
fn a_body_is_text_or_exact_json() {
    for body in [json!("a=1"), json!({"id": u64::MAX, "low": i64::MIN, "list": [1.5, null]}), json!(7)] {
        let job = json!({"http": {"body": body, "async": true}});
        check(job.clone(), job);
    }
}

#[test]
fn by_datacenter_goes_beside_an_address_or_in_it() {
    let beside = json!({"http": {"by_datacenter": {"east": "http://e"}}});
    check(json!({"http": {"url": {"by_datacenter": {"east": "http://e"}}}}), beside.clone());
    check(beside.clone(), beside);
}

#[test]
fn an_unknown_field_names_the_nearest() {
    let error = serde_json::from_str::<JobSpec>(r#"{"timout": "1s"}"#).unwrap_err().to_string();
    assert!(error.starts_with(r#"unknown field "timout"; the nearest known field is "timeout""#), "{error}");
}
