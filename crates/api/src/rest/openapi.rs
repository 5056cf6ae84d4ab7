//! The OpenAPI document, made from the table of operations and the `.proto` files' comments.

use axum::http::Method;
use prost_reflect::{FieldDescriptor, Kind};
use serde_json::{Map, Value, json};
use tickring_proto::{CallbackRequest, Done};
use utoipa::ToSchema;

use super::has_body;
use crate::descriptors;
use crate::operations::Operation;

pub(super) const COMPONENTS: &str = "#/components/schemas/";

#[derive(Default)]
pub(super) struct Document {
    paths: Map<String, Value>,
    schemas: Map<String, Value>,
    ids: Vec<String>,
}

impl Document {
    pub(super) fn add<O: Operation>(&mut self, method: &Method, path: &str) {
        let body = has_body(method).then(|| self.body::<O>(path));
        let operation = self.add_with::<O>(method, path, |_| body.is_none());
        if let Some(body) = body {
            operation["requestBody"] = body;
        }
    }

    /// Adds an operation with no body, and returns it for the caller to amend.
    pub(super) fn add_with<O: Operation>(
        &mut self,
        method: &Method,
        path: &str,
        in_query: impl Fn(&str) -> bool,
    ) -> &mut Value {
        let rpc = descriptors::method::<O>();
        let in_query =
            |field: &FieldDescriptor| in_query(field.name()) && !path_names(path).any(|name| name == field.name());
        let query = rpc.input().fields().filter(in_query).map(|field| query_parameter(&field)).collect::<Vec<_>>();
        // An operation with two routes needs two ids.
        let id = if self.ids.iter().any(|id| id == rpc.name()) {
            format!("{}ByPath", rpc.name())
        } else {
            rpc.name().into()
        };
        self.ids.push(id.clone());
        let operation = json!({
            "operationId": id,
            "tags": [rpc.parent_service().name()],
            "summary": descriptors::comment(&rpc.parent_file(), rpc.path()),
            "parameters": path_parameters(path).chain(query).collect::<Vec<_>>(),
            "responses": self.responses::<O::Answer>(),
        });
        self.insert(method, path, operation)
    }

    pub(super) fn add_callback(&mut self, path: &str) {
        let operation = json!({
            "operationId": "CallBack",
            "tags": ["RunService"],
            "summary": "Ends an async attempt, or reports its progress. The URL comes in the Tickring-Callback header.",
            "security": [],
            "parameters": path_parameters(path).collect::<Vec<_>>(),
            "requestBody": self.body::<CallbackRequest>(path),
            "responses": self.responses::<Done>(),
        });
        self.insert(&Method::POST, path, operation);
    }

    fn insert(&mut self, method: &Method, path: &str, operation: Value) -> &mut Value {
        let place = &mut self.paths.entry(path).or_insert(json!({}))[method.as_str().to_lowercase()];
        *place = operation;
        place
    }

    fn responses<A: ToSchema>(&mut self) -> Value {
        let (mut done, mut refused) = (self.content::<A>(), self.content::<tickring_proto::Error>());
        done["description"] = "Done.".into();
        refused["description"] = "Refused, and nothing was changed.".into();
        let mut failed = refused.clone();
        failed["description"] = "The node could not finish. A write may or may not have been made.".into();
        json!({"200": done, "4XX": refused, "5XX": failed})
    }

    /// The fields of `M` that the path does not carry.
    fn body<M: ToSchema>(&mut self, path: &str) -> Value {
        let mut schema = self.schema::<M>();
        if let Some(fields) = schema["properties"].as_object_mut() {
            fields.retain(|field, _| path_names(path).all(|name| name != field));
        }
        json!({"content": {"application/json": {"schema": as_input(&schema, COMPONENTS)}}})
    }

    pub(super) fn content<M: ToSchema>(&mut self) -> Value {
        let schema = self.schema::<M>();
        self.schemas.insert(M::name().into(), schema);
        json!({"content": {"application/json": {"schema": {"$ref": format!("{COMPONENTS}{}", M::name())}}}})
    }

    /// Also adds the schemas that it refers to.
    fn schema<M: ToSchema>(&mut self) -> Value {
        let mut referred = Vec::new();
        M::schemas(&mut referred);
        self.schemas.extend(referred.into_iter().map(|(name, schema)| (name, json!(schema))));
        json!(M::schema())
    }

    pub(super) fn finish(mut self) -> Value {
        for (name, schema) in tickring_model::file::json_schema()["definitions"].as_object().into_iter().flatten() {
            self.schemas.insert(format!("Input{name}"), as_input(schema, "#/definitions/"));
        }
        json!({
            "openapi": "3.1.0",
            "info": {"title": "Tickring", "version": env!("CARGO_PKG_VERSION")},
            "security": [{"token": []}],
            "paths": self.paths,
            "components": {"schemas": self.schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        })
    }
}

/// A definition in a request is read as loosely as one in a file, so it has the file's schema, under another name.
pub(super) fn as_input(schema: &Value, references: &str) -> Value {
    serde_json::from_str(&schema.to_string().replace(references, &format!("{COMPONENTS}Input"))).unwrap_or_default()
}

fn path_names(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'))
}

fn path_parameters(path: &str) -> impl Iterator<Item = Value> {
    let schema = json!({"type": "string", "minLength": 1});
    path_names(path).map(move |name| json!({"name": name, "in": "path", "required": true, "schema": schema}))
}

fn query_parameter(field: &FieldDescriptor) -> Value {
    let schema = match field.kind() {
        Kind::Bool => json!({"type": "boolean"}),
        Kind::Uint32 | Kind::Uint64 => json!({"type": "integer", "minimum": 0}),
        _ => json!({"type": "string"}),
    };
    json!({
        "name": field.name(),
        "in": "query",
        "description": descriptors::comment(&field.parent_file(), field.path()),
        "schema": if field.is_list() { json!({"type": "array", "items": schema}) } else { schema },
    })
}
