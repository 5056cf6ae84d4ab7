//! Generates the messages and services, and gives every message a JSON form and an OpenAPI schema.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use heck::{ToShoutySnakeCase, ToSnakeCase, ToUpperCamelCase};
use prost_build::Config;
use protox::prost_reflect::{DescriptorPool, EnumDescriptor, FieldDescriptor, Kind, MessageDescriptor};

const PACKAGE: &str = "tickring.v1.";
/// Its JSON form is written by hand.
const BODY: &str = "tickring.v1.Body";
/// In a message that has `by_datacenter`, these may hold that map in place of text.
const ADDRESS_FIELDS: [&str; 4] = ["url", "urls", "address", "registry"];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=../../proto");
    let mut files =
        fs::read_dir("../../proto/tickring/v1")?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.sort();
    let descriptors = protox::compile(files, ["../../proto"])?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("descriptors.bin"), prost::Message::encode_to_vec(&descriptors))?;

    let mut config = Config::new();
    // Equal jobs must encode to equal bytes.
    config.btree_map(["."]);
    let pool = DescriptorPool::from_file_descriptor_set(descriptors.clone())?;
    let mut code = String::new();
    for message in pool.all_messages() {
        if message.full_name().starts_with(PACKAGE) && message.full_name() != BODY && !message.is_map_entry() {
            add_derives(&mut config, &message);
            code += &reader(&message);
        }
    }
    code.extend(pool.all_enums().filter(|names| names.full_name().starts_with(PACKAGE)).map(|names| named(&names)));
    fs::write(out.join("json.rs"), code)?;
    Ok(tonic_prost_build::configure().compile_fds_with_config(descriptors, config)?)
}

/// The paths given to prost have no leading dot, so that they match nothing nested in what they name.
fn add_derives(config: &mut Config, message: &MessageDescriptor) {
    const SKIP_EMPTY: &str = r#"#[serde(skip_serializing_if = "crate::json::is_default")]"#;
    let derives = "#[derive(serde::Serialize, utoipa::ToSchema)] #[serde(default, deny_unknown_fields)]";
    config.message_attribute(message.full_name(), derives);
    for oneof in message.oneofs().filter(|oneof| !oneof.is_synthetic()) {
        let derives = "#[derive(serde::Serialize, serde::Deserialize, utoipa::ToSchema)]";
        config.enum_attribute(oneof.full_name(), format!(r#"{derives} #[serde(rename_all = "snake_case")]"#));
        config.field_attribute(oneof.full_name(), SKIP_EMPTY);
    }
    // A definition reads as people write it. An answer keeps every field, so that programs can rely on its shape.
    let is_definition = message.parent_file().name() == "tickring/v1/job.proto";
    for field in plain_fields(message) {
        if is_definition {
            config.field_attribute(field.full_name(), SKIP_EMPTY);
        }
        if let Some(form) = text_form(&field) {
            let attributes = format!(r#"#[serde(serialize_with = "{form}::write")] #[schema(value_type = String)]"#);
            config.field_attribute(field.full_name(), attributes);
        }
    }
}

fn plain_fields(message: &MessageDescriptor) -> impl Iterator<Item = FieldDescriptor> {
    message.fields().filter(|field| field.containing_oneof().is_none_or(|oneof| oneof.is_synthetic()))
}

/// The type that reads and writes a field whose JSON form is text though its Rust type is not.
fn text_form(field: &FieldDescriptor) -> Option<String> {
    match field.kind() {
        _ if field.is_list() || field.supports_presence() => None,
        Kind::Bytes => Some("crate::json::Base64".into()),
        Kind::Enum(names) => Some(format!("crate::json::Name::<{}>", rust_path(names.full_name()))),
        _ => None,
    }
}

fn reader(message: &MessageDescriptor) -> String {
    let has_datacenters = message.get_field_by_name("by_datacenter").is_some();
    let mut fields: Vec<(String, String)> = plain_fields(message)
        .map(|field| {
            let name = field.name();
            let is_text = |kind: Kind| kind == Kind::String;
            let read = match (text_form(&field), field.kind()) {
                (Some(form), _) => format!("map.next_value::<{form}>()?.0"),
                _ if has_datacenters && ADDRESS_FIELDS.contains(&name) => {
                    format!("map.next_value::<Address>()?.{}(&mut self.by_datacenter)?", plural(&field))
                }
                (_, Kind::Message(entry)) if field.is_map() && is_text(entry.map_entry_value_field().kind()) => {
                    "map.next_value::<TextMap>()?.0".into()
                }
                (_, Kind::String) if field.is_list() => "map.next_value::<TextList>()?.0".into(),
                (_, Kind::String) if field.supports_presence() => {
                    "map.next_value::<Option<Text>>()?.map(|text| text.0)".into()
                }
                (_, Kind::String) => "map.next_value::<Text>()?.0".into(),
                _ if field.supports_presence() => "map.next_value()?".into(),
                _ => "map.next_value::<Option<_>>()?.unwrap_or_default()".into(),
            };
            (name.to_owned(), read)
        })
        .collect();
    let oneofs = message.oneofs().filter(|oneof| !oneof.is_synthetic());
    fields.extend(oneofs.map(|oneof| (oneof.name().to_owned(), "map.next_value()?".into())));

    let names: Vec<_> = fields.iter().map(|(name, _)| name).collect();
    let arms: String =
        fields.iter().enumerate().map(|(index, (name, read))| format!("{index} => self.r#{name} = {read},")).collect();
    let path = rust_path(message.full_name());
    format!(
        "impl Fields for {path} {{
            const NAMES: &'static [&'static str] = &{names:?};
            #[allow(unused_variables, unreachable_code, clippy::all)]
            fn read<'de, A: MapAccess<'de>>(&mut self, index: usize, map: &mut A) -> Result<(), A::Error> {{
                match index {{ {arms} _ => {{}} }}
                Ok(())
            }}
        }}
        impl<'de> Deserialize<'de> for {path} {{
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {{
                read_fields(deserializer)
            }}
        }}\n"
    )
}

fn plural(field: &FieldDescriptor) -> &'static str {
    if field.is_list() { "several" } else { "one" }
}

/// `RUN_STATE_TIMED_OUT` of `RunState` is `timed_out`.
fn named(names: &EnumDescriptor) -> String {
    let prefix = format!("{}_", names.name().to_shouty_snake_case());
    let values: Vec<_> = names
        .values()
        .map(|value| (value.name().strip_prefix(&prefix).unwrap_or(value.name()).to_lowercase(), value.number()))
        .collect();
    let path = rust_path(names.full_name());
    format!("impl Named for {path} {{ const VALUES: &'static [(&'static str, i32)] = &{values:?}; }}\n")
}

fn rust_path(full_name: &str) -> String {
    let mut parts: Vec<_> = full_name[PACKAGE.len()..].split('.').collect();
    let name = parts.pop().unwrap_or_default().to_upper_camel_case();
    let modules: String = parts.iter().map(|part| part.to_snake_case() + "::").collect();
    format!("crate::{modules}{name}")
}
