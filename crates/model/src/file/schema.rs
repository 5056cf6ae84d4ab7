//! A JSON Schema of job files, for editors.

use serde_json::{Map, Value, json};
use tickring_proto::{AlertSpec, CalendarSpec, JobSpec, PoolSpec};
use utoipa::ToSchema;

/// Text that an editor should offer. Other spellings are read too, so these are not an `enum`.
const SUGGESTIONS: [(&str, &[&str]); 7] = [
    ("dialect", &["crontab", "quartz", "spring"]),
    ("misfire", &["fire_once", "fire_all", "skip", "skip_keep_count", "restart", "restart_keep_count"]),
    ("overlap", &["allow", "skip", "queue", "replace"]),
    ("delivery", &["at_least_once", "at_most_once"]),
    ("route", &["least_busy", "round_robin", "sticky", "broadcast"]),
    ("format", &["plain", "slack", "dingtalk", "feishu", "wecom"]),
    ("of", &["week", "month", "year"]),
];

pub fn json_schema() -> Value {
    let mut definitions = Map::new();
    add::<JobSpec>(&mut definitions);
    add::<CalendarSpec>(&mut definitions);
    add::<PoolSpec>(&mut definitions);
    add::<AlertSpec>(&mut definitions);
    definitions.sort_keys();
    let named = |name: &str| json!({"allOf": [{"$ref": format!("#/definitions/{name}")}], "required": ["name"]});
    let list = |name| json!({"type": "array", "items": named(name)});
    let sections = json!({
        "type": "object",
        "additionalProperties": false,
        "properties": {
            "$schema": {"type": "string"},
            "defaults": {"$ref": "#/definitions/JobSpec"},
            "calendars": list("CalendarSpec"),
            "pools": list("PoolSpec"),
            "alerts": list("AlertSpec"),
            "jobs": list("JobSpec"),
        },
    });
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Tickring job file",
        "anyOf": [sections, named("JobSpec"), list("JobSpec")],
        "definitions": definitions,
    })
}

fn add<M: ToSchema>(definitions: &mut Map<String, Value>) {
    let mut schemas = vec![(M::name().into_owned(), M::schema())];
    M::schemas(&mut schemas);
    for (name, schema) in schemas {
        let text = json!(schema).to_string().replace("#/components/schemas/", "#/definitions/");
        let mut schema: Value = serde_json::from_str(&text).unwrap_or_default();
        let fields = schema.get_mut("properties").and_then(Value::as_object_mut);
        fields.into_iter().flatten().for_each(|(field, schema)| widen(field, schema));
        definitions.insert(name, schema);
    }
}

/// Allows what the reader does: a number or a boolean for text, one item for a list, and `by_datacenter` for an address.
fn widen(field: &str, schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.shift_remove("default");
    for inner in ["items", "additionalProperties"] {
        schema.get_mut(inner).into_iter().for_each(|schema| widen("", schema));
    }
    let mut types = match schema.get("type").and_then(Value::as_str) {
        Some("string") => vec!["string", "number", "boolean", "null"],
        Some("array") => vec!["array", "string", "number", "boolean", "null"],
        Some(plain @ ("object" | "boolean" | "integer")) => vec![plain, "null"],
        _ => return,
    };
    if ["url", "urls", "address", "registry"].contains(&field) {
        types.push("object");
    }
    schema.insert("type".into(), json!(types));
    if let Some((_, values)) = SUGGESTIONS.iter().find(|(name, _)| *name == field) {
        schema.insert("examples".into(), json!(values));
    }
}
