//! Reads any Hessian value. Memory grows with the input alone: no length in it is believed, and no reference unfolded.

use bytes::{Buf, TryGetError};

use super::document::{Document, Node, NodeId, View};
use crate::rpc::DEPTH_MAX;

/// A value can take one byte on the wire and some forty in memory.
const VALUES_MAX: usize = 500_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Malformed {
    #[error("it is cut short")]
    CutShort,
    #[error("it is nested more than {DEPTH_MAX} deep")]
    TooDeep,
    #[error("it has more than {VALUES_MAX} values")]
    TooMany,
    #[error("byte {0:#04x} is out of place in Hessian")]
    Unexpected(u8),
    #[error("it refers to something that it does not hold")]
    Dangling,
}

impl From<TryGetError> for Malformed {
    fn from(_: TryGetError) -> Self {
        Self::CutShort
    }
}

pub(crate) struct Reader<'a> {
    input: &'a [u8],
    document: Document,
    /// Lists, maps and objects, in the order in which they began.
    referable: Vec<NodeId>,
    /// Each class's name, and its fields' names.
    classes: Vec<(NodeId, Vec<NodeId>)>,
    values: usize,
}

impl<'a> Reader<'a> {
    pub fn new(input: &'a [u8]) -> Self {
        Self { input, document: Document::default(), referable: Vec::new(), classes: Vec::new(), values: 0 }
    }

    pub fn read(&mut self) -> Result<View<'_>, Malformed> {
        let node = self.value(0)?;
        Ok(self.document.view(node))
    }

    pub fn int(&mut self) -> Result<i32, Malformed> {
        let tag = self.input.try_get_u8()?;
        self.int_after(tag)
    }

    fn int_after(&mut self, tag: u8) -> Result<i32, Malformed> {
        Ok(match tag {
            0x80..=0xbf => i32::from(tag) - 0x90,
            0xc0..=0xcf => self.compact(tag, 0xc8, 1)? as i32,
            0xd0..=0xd7 => self.compact(tag, 0xd4, 2)? as i32,
            b'I' => self.input.try_get_i32()?,
            _ => return Err(Malformed::Unexpected(tag)),
        })
    }

    /// A number whose high bits are in its tag.
    fn compact(&mut self, tag: u8, zero: u8, bytes: usize) -> Result<i64, Malformed> {
        Ok(((i64::from(tag) - i64::from(zero)) << (8 * bytes)) + self.input.try_get_uint(bytes)? as i64)
    }

    fn count(&mut self) -> Result<usize, Malformed> {
        self.int()?.try_into().map_err(|_| Malformed::Dangling)
    }

    fn tally(&mut self) -> Result<(), Malformed> {
        self.values += 1;
        if self.values > VALUES_MAX { Err(Malformed::TooMany) } else { Ok(()) }
    }

    fn value(&mut self, depth: usize) -> Result<NodeId, Malformed> {
        self.tally()?;
        let mut tag = self.input.try_get_u8()?;
        while tag == b'C' {
            self.class()?;
            tag = self.input.try_get_u8()?;
        }
        let node = match tag {
            b'N' => Node::Null,
            b'T' | b'F' => Node::Bool(tag == b'T'),
            0x80..=0xd7 | b'I' => Node::Whole(self.int_after(tag)?.into()),
            0xd8..=0xef => Node::Whole(i64::from(tag) - 0xe0),
            0xf0..=0xff => Node::Whole(self.compact(tag, 0xf8, 1)?),
            0x38..=0x3f => Node::Whole(self.compact(tag, 0x3c, 2)?),
            0x59 => Node::Whole(self.input.try_get_i32()?.into()),
            b'L' => Node::Whole(self.input.try_get_i64()?),
            0x5b | 0x5c => Node::Double((tag - 0x5b).into()),
            0x5d => Node::Double(self.input.try_get_i8()?.into()),
            0x5e => Node::Double(self.input.try_get_i16()?.into()),
            // The specification says that this is a 32-bit float, but Java writes thousandths.
            0x5f => Node::Double(0.001 * f64::from(self.input.try_get_i32()?)),
            b'D' => Node::Double(self.input.try_get_f64()?),
            0x4a => Node::Date(self.input.try_get_i64()?),
            0x4b => Node::Date(i64::from(self.input.try_get_i32()?) * 60_000),
            0x00..=0x1f | 0x30..=0x33 | b'R' | b'S' => Node::Text(self.text_after(tag)?),
            0x20..=0x2f | 0x34..=0x37 | b'A' | b'B' => Node::Bytes(self.bytes_after(tag)?),
            b'Q' => {
                return self.count().and_then(|index| self.referable.get(index).copied().ok_or(Malformed::Dangling));
            }
            _ => return self.container(tag, depth + 1),
        };
        Ok(self.document.add(node))
    }

    fn container(&mut self, tag: u8, depth: usize) -> Result<NodeId, Malformed> {
        if depth > DEPTH_MAX {
            return Err(Malformed::TooDeep);
        }
        // Its members may refer to it, so it has its place before they are read.
        let id = self.document.add(Node::Null);
        self.referable.push(id);
        if matches!(tag, 0x55 | b'V' | 0x70..=0x77 | b'M') {
            self.skip_type()?;
        }
        let node = match tag {
            0x55 | 0x57 => Node::List(self.until_end(|reader| reader.value(depth))?),
            b'V' | b'X' | 0x70..=0x7f => {
                let length = if tag >= 0x70 { usize::from(tag & 7) } else { self.count()? };
                Node::List((0..length).map(|_| self.value(depth)).collect::<Result<_, _>>()?)
            }
            b'M' | b'H' => Node::Map(None, self.until_end(|reader| Ok((reader.value(depth)?, reader.value(depth)?)))?),
            b'O' | 0x60..=0x6f => {
                let class = if tag == b'O' { self.count()? } else { usize::from(tag - 0x60) };
                let (name, fields) =
                    self.classes.get(class).map(|(name, fields)| (*name, fields.len())).ok_or(Malformed::Dangling)?;
                let fields = (0..fields).map(|index| Ok((self.classes[class].1[index], self.value(depth)?)));
                Node::Map(Some(name), fields.collect::<Result<_, Malformed>>()?)
            }
            _ => return Err(Malformed::Unexpected(tag)),
        };
        self.document.set(id, node);
        Ok(id)
    }

    fn until_end<T>(&mut self, read: impl Fn(&mut Self) -> Result<T, Malformed>) -> Result<Vec<T>, Malformed> {
        let mut items = Vec::new();
        while self.input.first() != Some(&b'Z') {
            items.push(read(self)?);
        }
        self.input.advance(1);
        Ok(items)
    }

    /// A Java type's name, or the number of an earlier one. JSON has no place for it.
    fn skip_type(&mut self) -> Result<(), Malformed> {
        match self.input.try_get_u8()? {
            tag @ (0x80.. | b'I') => self.int_after(tag).map(drop),
            tag => self.text_after(tag).map(drop),
        }
    }

    fn class(&mut self) -> Result<(), Malformed> {
        let name = self.name()?;
        let fields = (0..self.count()?).map(|_| self.name()).collect::<Result<_, _>>()?;
        self.classes.push((name, fields));
        Ok(())
    }

    fn name(&mut self) -> Result<NodeId, Malformed> {
        self.tally()?;
        let tag = self.input.try_get_u8()?;
        let name = self.text_after(tag)?;
        Ok(self.document.add(Node::Text(name)))
    }

    fn text_after(&mut self, mut tag: u8) -> Result<String, Malformed> {
        let mut units = Vec::new();
        loop {
            let length = match tag {
                0x00..=0x1f => tag.into(),
                0x30..=0x33 => self.compact(tag, 0x30, 1)? as usize,
                b'R' | b'S' => self.input.try_get_u16()?.into(),
                _ => return Err(Malformed::Unexpected(tag)),
            };
            units.reserve(self.input.len().min(length));
            for _ in 0..length {
                units.push(self.unit()?);
            }
            if tag != b'R' {
                return Ok(String::from_utf16_lossy(&units));
            }
            tag = self.input.try_get_u8()?;
        }
    }

    fn unit(&mut self) -> Result<u16, Malformed> {
        let first = self.input.try_get_u8()?;
        let (high, further) = match first {
            0x00..=0x7f => (first, 0),
            0xc0..=0xdf => (first & 0x1f, 1),
            0xe0..=0xef => (first & 0x0f, 2),
            _ => return Err(Malformed::Unexpected(first)),
        };
        (0..further).try_fold(u16::from(high), |unit, _| Ok(unit << 6 | u16::from(self.input.try_get_u8()? & 0x3f)))
    }

    fn bytes_after(&mut self, mut tag: u8) -> Result<Vec<u8>, Malformed> {
        let mut bytes = Vec::new();
        loop {
            let length = match tag {
                0x20..=0x2f => (tag - 0x20).into(),
                0x34..=0x37 => self.compact(tag, 0x34, 1)? as usize,
                b'A' | b'B' => self.input.try_get_u16()?.into(),
                _ => return Err(Malformed::Unexpected(tag)),
            };
            bytes.extend_from_slice(self.input.split_off(..length).ok_or(Malformed::CutShort)?);
            if tag != b'A' {
                return Ok(bytes);
            }
            tag = self.input.try_get_u8()?;
        }
    }
}
