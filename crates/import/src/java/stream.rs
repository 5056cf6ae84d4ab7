//! The grammar of Java's Object Serialization Stream Protocol.

use std::rc::Rc;

const MAGIC: [u8; 4] = [0xac, 0xed, 0, 5];
const FIRST_HANDLE: i64 = 0x7e_0000;
/// Of objects within objects, and of superclasses.
const DEPTH_MAX: usize = 64;

const NULL: u8 = 0x70;
const REFERENCE: u8 = 0x71;
const CLASS_DESCRIPTION: u8 = 0x72;
const OBJECT: u8 = 0x73;
const STRING: u8 = 0x74;
const ARRAY: u8 = 0x75;
const CLASS: u8 = 0x76;
const BLOCK: u8 = 0x77;
const END_OF_BLOCKS: u8 = 0x78;
const LONG_BLOCK: u8 = 0x7a;
const LONG_STRING: u8 = 0x7c;
const ENUM: u8 = 0x7e;

/// A class with `writeObject`, or an `Externalizable` one, writes more than its fields.
const WRITES_MORE: u8 = 0x01 | 0x08;
const EXTERNALIZABLE: u8 = 0x04;

pub(crate) fn is_serialised(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC)
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Value {
    Null,
    Bool(bool),
    Integer(i64),
    Float(f32),
    Double(f64),
    Char(u16),
    /// An index into [`Stream::nodes`]. Objects refer to each other by index, so cycles do no harm.
    Node(usize),
}

pub(super) enum Node {
    /// Still being read.
    Pending,
    Class(Rc<Class>),
    Text(String),
    Array(Vec<Value>),
    Instance(Instance),
}

pub(super) struct Class {
    pub name: String,
    flags: u8,
    /// Each field's type code and name.
    fields: Vec<(u8, Rc<str>)>,
    pub parent: Option<Rc<Class>>,
}

pub(super) struct Instance {
    pub class: Rc<Class>,
    pub fields: Vec<(Rc<str>, Value)>,
    /// The objects and the bytes that its classes wrote themselves.
    pub extra_objects: Vec<Value>,
    pub extra_bytes: Vec<u8>,
}

/// One serialised object, and all that it refers to.
pub(crate) struct Stream {
    pub(super) nodes: Vec<Node>,
    pub(super) root: Value,
}

impl Stream {
    pub fn read(bytes: &[u8]) -> Result<Self, String> {
        let rest = bytes.strip_prefix(&MAGIC).ok_or("it is not a serialised Java object")?;
        let mut reader = Reader { rest, nodes: Vec::new(), depth: 0 };
        let root = reader.object().map_err(|problem| format!("its serialised form {problem}"))?;
        Ok(Self { nodes: reader.nodes, root })
    }
}

impl Class {
    /// Itself, and then its superclasses.
    pub fn lineage(&self) -> impl Iterator<Item = &Class> {
        std::iter::successors(Some(self), |class| class.parent.as_deref())
    }
}

type Read<T> = Result<T, &'static str>;

struct Reader<'a> {
    rest: &'a [u8],
    nodes: Vec<Node>,
    depth: usize,
}

impl<'a> Reader<'a> {
    fn take(&mut self, length: i64) -> Read<&'a [u8]> {
        usize::try_from(length).ok().and_then(|length| self.rest.split_off(..length)).ok_or("is cut short")
    }

    fn byte(&mut self) -> Read<u8> {
        Ok(self.take(1)?[0])
    }

    /// Big-endian. One of 8 bytes is signed, and a shorter one is not.
    fn number(&mut self, width: i64) -> Read<i64> {
        Ok(self.take(width)?.iter().fold(0, |number, byte| number << 8 | i64::from(*byte)))
    }

    /// A length of this width, then UTF-16 units that are each encoded like UTF-8.
    fn text(&mut self, width: i64) -> Read<String> {
        let length = self.number(width)?;
        let groups = self.take(length)?.chunk_by(|_, next| next & 0xc0 == 0x80);
        let unit = |group: &[u8]| {
            let lead = if group.len() == 1 { group[0] } else { group[0] & 0x1f };
            group[1..].iter().fold(u16::from(lead), |unit, byte| unit << 6 | u16::from(byte & 0x3f))
        };
        Ok(String::from_utf16_lossy(&groups.map(unit).collect::<Vec<_>>()))
    }

    /// Gives out the next handle before the content is read, since the content may take further ones.
    fn node(&mut self, read: impl FnOnce(&mut Self) -> Read<Node>) -> Read<Value> {
        let index = self.nodes.len();
        self.nodes.push(Node::Pending);
        self.nodes[index] = read(self)?;
        Ok(Value::Node(index))
    }

    fn object(&mut self) -> Read<Value> {
        self.depth += 1;
        if self.depth > DEPTH_MAX {
            return Err("is nested too deeply");
        }
        let value = match self.byte()? {
            NULL => Value::Null,
            REFERENCE => {
                let index = usize::try_from(self.number(4)? - FIRST_HANDLE).ok();
                Value::Node(index.filter(|index| *index < self.nodes.len()).ok_or("refers to nothing")?)
            }
            STRING => self.node(|reader| reader.text(2).map(Node::Text))?,
            LONG_STRING => self.node(|reader| reader.text(8).map(Node::Text))?,
            CLASS_DESCRIPTION => self.node(Self::class_description)?,
            tag @ (OBJECT | ARRAY | CLASS | ENUM) => {
                let class = self.class()?.ok_or("has an object without a class")?;
                self.node(|reader| match tag {
                    OBJECT => reader.instance(class),
                    ARRAY => reader.array(&class),
                    CLASS => Ok(Node::Class(class)),
                    _ => reader.constant(class),
                })?
            }
            _ => return Err("has a part that is not plain data"),
        };
        self.depth -= 1;
        Ok(value)
    }

    fn class(&mut self) -> Read<Option<Rc<Class>>> {
        match self.object()? {
            Value::Null => Ok(None),
            Value::Node(index) if let Node::Class(class) = &self.nodes[index] => Ok(Some(class.clone())),
            _ => Err("has something else where a class belongs"),
        }
    }

    fn class_description(&mut self) -> Read<Node> {
        let name = self.text(2)?;
        let (_version, flags) = (self.take(8)?, self.byte()?);
        let mut fields = Vec::new();
        for _ in 0..self.number(2)? {
            let code = self.byte()?;
            fields.push((code, self.text(2)?.into()));
            if matches!(code, b'L' | b'[') {
                self.object()?;
            }
        }
        self.extras(&mut Vec::new(), &mut Vec::new())?;
        let class = Class { name, flags, fields, parent: self.class()? };
        if class.lineage().count() > DEPTH_MAX { Err("is nested too deeply") } else { Ok(Node::Class(class.into())) }
    }

    fn instance(&mut self, class: Rc<Class>) -> Read<Node> {
        let (mut fields, mut extra_objects, mut extra_bytes) = (Vec::new(), Vec::new(), Vec::new());
        // An `Externalizable` object writes all its state itself, once.
        let lineage = class.lineage().take(if class.flags & EXTERNALIZABLE == 0 { DEPTH_MAX } else { 1 });
        for ancestor in lineage.collect::<Vec<_>>().into_iter().rev() {
            for (code, name) in &ancestor.fields {
                fields.push((name.clone(), self.value(*code)?));
            }
            if ancestor.flags & WRITES_MORE != 0 {
                self.extras(&mut extra_objects, &mut extra_bytes)?;
            }
        }
        Ok(Node::Instance(Instance { class, fields, extra_objects, extra_bytes }))
    }

    /// An enum's constant is an instance with one field, its name.
    fn constant(&mut self, class: Rc<Class>) -> Read<Node> {
        let fields = vec![("name".into(), self.object()?)];
        Ok(Node::Instance(Instance { class, fields, extra_objects: Vec::new(), extra_bytes: Vec::new() }))
    }

    fn array(&mut self, class: &Class) -> Read<Node> {
        let code = class.name.as_bytes().get(1).copied().unwrap_or_default();
        (0..self.number(4)?).map(|_| self.value(code)).collect::<Read<_>>().map(Node::Array)
    }

    fn extras(&mut self, objects: &mut Vec<Value>, bytes: &mut Vec<u8>) -> Read<()> {
        loop {
            if !matches!(self.rest.first(), Some(&(END_OF_BLOCKS | BLOCK | LONG_BLOCK))) {
                objects.push(self.object()?);
                continue;
            }
            let length = match self.byte()? {
                BLOCK => self.number(1)?,
                LONG_BLOCK => self.number(4)?,
                _ => return Ok(()),
            };
            bytes.extend(self.take(length)?);
        }
    }

    fn value(&mut self, code: u8) -> Read<Value> {
        Ok(match code {
            b'Z' => Value::Bool(self.byte()? != 0),
            b'B' => Value::Integer((self.byte()? as i8).into()),
            b'S' => Value::Integer((self.number(2)? as i16).into()),
            b'I' => Value::Integer((self.number(4)? as i32).into()),
            b'J' => Value::Integer(self.number(8)?),
            b'F' => Value::Float(f32::from_bits(self.number(4)? as u32)),
            b'D' => Value::Double(f64::from_bits(self.number(8)? as u64)),
            b'C' => Value::Char(self.number(2)? as u16),
            b'L' | b'[' => self.object()?,
            _ => return Err("has a field of no known type"),
        })
    }
}
