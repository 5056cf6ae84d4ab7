//! Values that have been read, which may share parts and hold cycles, and how they look as JSON.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Serialize, Serializer};

use crate::stamp::instant_text;

pub(super) type NodeId = u32;

pub(super) enum Node {
    Null,
    Bool(bool),
    Whole(i64),
    Double(f64),
    Date(i64),
    Text(String),
    Bytes(Vec<u8>),
    List(Vec<NodeId>),
    /// An object has its class's name.
    Map(Option<NodeId>, Vec<(NodeId, NodeId)>),
}

#[derive(Default)]
pub(super) struct Document(Vec<Node>);

impl Document {
    pub fn add(&mut self, node: Node) -> NodeId {
        self.0.push(node);
        (self.0.len() - 1) as NodeId
    }

    pub fn set(&mut self, id: NodeId, node: Node) {
        self.0[id as usize] = node;
    }

    pub fn view(&self, id: NodeId) -> View<'_> {
        View { document: self, id, parent: None }
    }
}

/// One value. It must be written to something that bounds length and depth, since references can multiply both.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    document: &'a Document,
    id: NodeId,
    parent: Option<&'a View<'a>>,
}

impl<'a> View<'a> {
    fn node(self) -> &'a Node {
        &self.document.0[self.id as usize]
    }

    pub fn text(self) -> Option<&'a str> {
        if let Node::Text(text) = self.node() { Some(text) } else { None }
    }

    pub fn class(self) -> Option<&'a str> {
        if let Node::Map(Some(name), _) = self.node() { self.document.view(*name).text() } else { None }
    }

    /// Java marks an exception with no cause by making it its own, so a field that is the value itself is left out.
    pub fn field(self, name: &str) -> Option<View<'a>> {
        let Node::Map(_, fields) = self.node() else { return None };
        let (_, value) = fields.iter().find(|(key, _)| self.document.view(*key).text() == Some(name))?;
        (*value != self.id).then(|| self.document.view(*value))
    }

    fn key(self) -> Cow<'a, str> {
        match self.node() {
            Node::Text(text) => text.into(),
            Node::Whole(number) => number.to_string().into(),
            Node::Double(number) => number.to_string().into(),
            Node::Bool(value) => value.to_string().into(),
            Node::Date(at) => instant_text(*at).into(),
            Node::Null => "null".into(),
            Node::Bytes(_) | Node::List(_) | Node::Map(..) => format!("#{}", self.id).into(),
        }
    }
}

impl Serialize for View<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let child = |id: &NodeId| View { document: self.document, id: *id, parent: Some(self) };
        if std::iter::successors(self.parent, |view| view.parent).any(|ancestor| ancestor.id == self.id) {
            return serializer.serialize_unit();
        }
        match self.node() {
            Node::Null => serializer.serialize_unit(),
            Node::Bool(value) => serializer.serialize_bool(*value),
            Node::Whole(number) => serializer.serialize_i64(*number),
            Node::Double(number) => serializer.serialize_f64(*number),
            Node::Date(at) => serializer.serialize_str(&instant_text(*at)),
            Node::Text(text) => serializer.serialize_str(text),
            Node::Bytes(bytes) => serializer.serialize_str(&STANDARD.encode(bytes)),
            Node::List(items) => serializer.collect_seq(items.iter().map(child)),
            Node::Map(..) if self.class() == Some("java.math.BigDecimal") => {
                self.field("value").and_then(View::text).serialize(serializer)
            }
            Node::Map(_, fields) => serializer.collect_map(fields.iter().map(|(k, v)| (child(k).key(), child(v)))),
        }
    }
}
