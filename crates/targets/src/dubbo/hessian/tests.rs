use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;
use tickring_model::REPLY_BYTES_MAX;

use super::{Reader, Writer};
use crate::rpc::succeeded_with;

fn shown(input: &[u8]) -> String {
    Reader::new(input).read().map_or_else(|error| error.to_string(), |value| succeeded_with(&value).reply.into())
}

#[track_caller]
fn check(input: &[u8], expected: &str) {
    assert_eq!(shown(input), expected);
}

#[test]
fn every_compact_form_is_read() {
    check(b"\x57\x80\xbf\xc0\x00\xcf\xff\xd0\x00\x00\xd7\xff\xffZ", "[-16,47,-2048,2047,-262144,262143]");
    check(b"\x57\xd8\xef\xf0\x00\xff\xff\x38\x00\x00\x59\x80\x00\x00\x00Z", "[-8,15,-2048,2047,-262144,-2147483648]");
    check(b"\x7d\x5b\x5c\x5d\x80\x5e\x7f\xff\x5f\x00\x00\x2f\xda", "[0.0,1.0,-128.0,32767.0,12.25]");
    check(b"\x72\x04[int\x4b\x00\x00\x00\x01\x71\x90\x23abc", r#"["1970-01-01T00:01:00.000Z",["YWJj"]]"#);
    check(b"M\x01T\x91R\x00\x01\xed\xa0\xbd\x01\xed\xb8\x80Z", r#"{"1":"😀"}"#);
    check(b"\x7bC\x03Car\x91\x04next\x60\x51\x91O\x90N\x51\x92", r#"[{"next":null},{"next":null},{"next":null}]"#);
}

#[test]
fn a_reply_that_would_take_much_memory_is_refused_or_cut() {
    check(&[0x79; 100_000], "it is nested more than 64 deep");
    check(b"XI\x7f\xff\xff\xffN", "it is cut short");
    check(&[b"\x57".as_slice(), &[b'N'; 600_000]].concat(), "it has more than 500000 values");
    check(b"\x51\x90", "it refers to something that it does not hold");
    // Each list holds the one before it twice.
    let doubling = (0..40).flat_map(|level| [0x7a, b'Q', 0x91 + level, b'Q', 0x91 + level]);
    assert_eq!(shown(&[b"\x57\x78".to_vec(), doubling.collect(), vec![b'Z']].concat()).len(), REPLY_BYTES_MAX);
}

#[test]
fn long_text_is_chunked_and_joined_again() {
    for text in ["a".repeat(0x8000), "a".repeat(0x8001), format!("a{}", "😀".repeat(40_000))] {
        let mut writer = Writer::default();
        writer.string(&text);
        assert_eq!(Reader::new(&writer.0).read().unwrap().text(), Some(&*text));
    }
}

fn json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i8>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        (-1e9..1e9).prop_map(Value::from),
        ".{0,40}".prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 40, 5, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..5).prop_map(Value::from),
            prop::collection::vec((".{0,5}", inner), 0..5).prop_map(Value::from_iter),
        ]
    })
}

fn written(value: &Value) -> Vec<u8> {
    let mut writer = Writer::default();
    writer.json(value);
    writer.0
}

proptest! {
    // `PROPTEST_CASES` makes a longer run.
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn what_is_written_is_read_back_and_no_part_of_it_is(value in json(), cut in any::<prop::sample::Index>()) {
        let bytes = written(&value);
        prop_assert_eq!(serde_json::to_value(Reader::new(&bytes).read().unwrap()).unwrap(), value);
        prop_assert_eq!(shown(&bytes[..cut.index(bytes.len())]), "it is cut short");
    }

    #[test]
    fn damaged_input_gives_a_bounded_answer(
        value in json(),
        damage in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..8),
        tags in prop::collection::vec(prop::sample::select(b"CQOHMVXZNUW\x00\x01\x60\x61\x71\x79\x7a\x90\x91\x92".as_slice()), 0..60),
    ) {
        let mut bytes = written(&value);
        for (place, byte) in damage {
            *place.get_mut(&mut bytes) = byte;
        }
        prop_assert!(shown(&bytes).len() <= REPLY_BYTES_MAX && shown(&tags).len() <= REPLY_BYTES_MAX);
    }
}
