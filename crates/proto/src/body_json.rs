//! The JSON form of a body: a string, or any other value.

use std::fmt;

use serde::de::Visitor;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use utoipa::openapi::RefOr;
use utoipa::openapi::schema::{ObjectBuilder, Schema, SchemaType};

use crate::Body;
use crate::body::Content;

impl Body {
    pub fn text(text: impl Into<String>) -> Self {
        Self { content: Some(Content::Text(text.into())) }
    }
}

impl From<Value> for Body {
    fn from(value: Value) -> Self {
        match value {
            Value::String(text) => Self::text(text),
            other => Self { content: Some(Content::Json(other.to_string())) },
        }
    }
}

impl Serialize for Body {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.content {
            None => serializer.serialize_none(),
            Some(Content::Text(text)) => serializer.serialize_str(text),
            Some(Content::Json(json)) => {
                serde_json::from_str::<Value>(json).map_err(serde::ser::Error::custom)?.serialize(serializer)
            }
        }
    }
}

impl<'de> Deserialize<'de> for Body {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct AnyValue;

        impl<'de> Visitor<'de> for AnyValue {
            type Value = Body;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("text or any JSON value")
            }

            fn visit_newtype_struct<D: Deserializer<'de>>(self, deserializer: D) -> Result<Body, D::Error> {
                Value::deserialize(deserializer).map(Body::from)
            }
        }

        // The one newtype among the messages. It tells the YAML reader that here, unlike elsewhere, `1.10` is a number.
        deserializer.deserialize_newtype_struct("Body", AnyValue)
    }
}

impl utoipa::PartialSchema for Body {
    fn schema() -> RefOr<Schema> {
        let description = "Text, which is sent as it is, or any other value, which is sent as JSON.";
        ObjectBuilder::new().schema_type(SchemaType::AnyValue).description(Some(description)).into()
    }
}

impl utoipa::ToSchema for Body {}
