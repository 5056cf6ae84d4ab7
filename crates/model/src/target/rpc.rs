//! gRPC and Dubbo targets.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use tickring_proto::body::Content;
use tickring_proto::{Body, DubboSpec, GrpcSpec, TlsSpec};

use super::address::{AddressKind, Addresses};
use super::http::check_headers;
use super::{TargetError, check_json, check_tls, refuse};

#[derive(Clone, Debug)]
pub struct GrpcTarget {
    pub addresses: Addresses,
    /// `/pkg.Service/Method`
    pub path: String,
    /// JSON.
    pub body: String,
    pub metadata: BTreeMap<String, String>,
    /// An encoded `FileDescriptorSet`, after its hash. Without one the server is asked.
    pub descriptor_set: Option<(u128, Vec<u8>)>,
    pub tls: Option<TlsSpec>,
}

impl GrpcTarget {
    pub(super) fn from_spec(spec: &GrpcSpec) -> Result<Self, TargetError> {
        let addresses =
            Addresses::from_spec(AddressKind::Grpc, &[("address", &spec.address)], &[], &spec.by_datacenter)?;
        let method = spec.method.trim().trim_start_matches('/');
        let is_name = |name: &str| is_dotted_name(name) && name.is_ascii();
        if !method.split_once('/').is_some_and(|(service, method)| is_name(service) && is_name(method)) {
            return refuse("grpc.method", format!("{method:?} is not of the form pkg.Service/Method"));
        }
        check_headers("grpc.metadata", &spec.metadata)?;
        if let Some(name) = spec.metadata.keys().find(|name| name.to_ascii_lowercase().starts_with("grpc-")) {
            return refuse(format!("grpc.metadata.{name}"), "names that start with grpc- belong to gRPC itself");
        }
        check_tls("grpc", spec.tls.as_ref())?;
        let descriptor_set = match STANDARD.decode(spec.descriptor_set.split_whitespace().collect::<String>()) {
            Ok(bytes) if bytes.is_empty() => None,
            Ok(bytes) if bytes[0] == b'\n' => Some((xxhash_rust::xxh3::xxh3_128(&bytes), bytes)),
            _ => return refuse("grpc.descriptor_set", "give the content of a FileDescriptorSet, in base64"),
        };
        Ok(Self {
            addresses,
            path: format!("/{method}"),
            body: json_of("grpc.body", spec.body.as_ref(), "{}")?,
            metadata: spec
                .metadata
                .iter()
                .map(|(name, value)| (name.to_ascii_lowercase(), value.trim().into()))
                .collect(),
            descriptor_set,
            tls: spec.tls.clone(),
        })
    }

    pub fn service_and_method(&self) -> (&str, &str) {
        self.path[1..].split_once('/').unwrap_or_default()
    }
}

#[derive(Clone, Debug)]
pub struct DubboTarget {
    /// Of providers or of registries.
    pub addresses: Addresses,
    pub interface: String,
    pub method: String,
    pub types: Vec<String>,
    /// A JSON list, as long as `types`.
    pub args: String,
    pub version: String,
    pub group: String,
    pub attachments: BTreeMap<String, String>,
}

impl DubboTarget {
    pub(super) fn from_spec(spec: &DubboSpec) -> Result<Self, TargetError> {
        let single = [("address", &spec.address), ("registry", &spec.registry)];
        let addresses = Addresses::from_spec(AddressKind::Dubbo, &single, &[], &spec.by_datacenter)?;
        for (field, name) in [("dubbo.interface", &spec.interface), ("dubbo.method", &spec.method)] {
            if !is_dotted_name(name) {
                return refuse(field, format!("{name:?} is not a Java name"));
            }
        }
        for (field, text) in [("dubbo.version", &spec.version), ("dubbo.group", &spec.group)] {
            if text.contains(char::is_control) {
                return refuse(field, "this cannot have a line break or another control character");
            }
        }
        let mut types = Vec::new();
        for (index, name) in spec.types.iter().enumerate() {
            // Java finds a method by its erased types.
            let erased = name.split('<').next().unwrap_or_default().trim();
            if !is_dotted_name(erased.trim_end_matches("[]")) {
                return refuse(format!("dubbo.types[{index}]"), format!("{name:?} is not a Java type name"));
            }
            types.push(erased.to_owned());
        }
        let args = json_of("dubbo.args", spec.args.as_ref(), "[]")?;
        match serde_json::from_str::<Vec<serde::de::IgnoredAny>>(&args).map(|list| list.len()) {
            Err(_) => return refuse("dubbo.args", "give a list, with one entry for each argument"),
            Ok(count) if count != types.len() => {
                return refuse("dubbo.types", format!("`types` has {} entries but `args` has {count}", types.len()));
            }
            Ok(_) => {}
        }
        check_headers("dubbo.attachments", &spec.attachments)?;
        Ok(Self {
            addresses,
            interface: spec.interface.clone(),
            method: spec.method.clone(),
            types,
            args,
            version: spec.version.clone(),
            group: spec.group.clone(),
            attachments: spec.attachments.clone(),
        })
    }
}

fn is_dotted_name(name: &str) -> bool {
    name.split('.').all(|part| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || "_$".contains(c)))
}

/// These bodies can only be JSON, so text is taken to be JSON too.
fn json_of(field: &str, body: Option<&Body>, default: &str) -> Result<String, TargetError> {
    match body.and_then(|body| body.content.as_ref()) {
        None => Ok(default.to_owned()),
        Some(Content::Text(json) | Content::Json(json)) => check_json(field, json).map(|()| json.clone()),
    }
}
