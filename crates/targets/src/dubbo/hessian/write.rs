//! Writes the values that JSON can express.

use bytes::BufMut;
use serde_json::Value;

/// The most that Java's writer puts in one chunk of a string or of bytes.
const CHUNK_MAX: usize = 0x8000;

/// The tags of a sequence's three final forms, from the shortest, and of a chunk that is not its last.
struct Tags {
    short: (u8, usize),
    medium: u8,
    last: u8,
    more: u8,
}

const STRING: Tags = Tags { short: (0x00, 0x1f), medium: 0x30, last: b'S', more: b'R' };
const BYTES: Tags = Tags { short: (0x20, 0x0f), medium: 0x34, last: b'B', more: b'A' };

#[derive(Default)]
pub(crate) struct Writer(pub Vec<u8>);

impl Writer {
    pub fn int(&mut self, value: i32) {
        match value {
            -16..=47 => self.0.put_u8((0x90 + value) as u8),
            _ => self.tagged(b'I', &value.to_be_bytes()),
        }
    }

    pub fn long(&mut self, value: i64) {
        self.tagged(b'L', &value.to_be_bytes());
    }

    pub fn double(&mut self, value: f64) {
        self.tagged(b'D', &value.to_be_bytes());
    }

    pub fn bool(&mut self, value: bool) {
        self.0.put_u8(if value { b'T' } else { b'F' });
    }

    fn tagged(&mut self, tag: u8, bytes: &[u8]) {
        self.0.put_u8(tag);
        self.0.put_slice(bytes);
    }

    pub fn string(&mut self, text: &str) {
        if text.is_ascii() {
            return self.sequence(&STRING, text.as_bytes(), Vec::extend_from_slice);
        }
        self.sequence(&STRING, &text.encode_utf16().collect::<Vec<_>>(), |out, units| {
            for &unit in units {
                let (middle, low) = (0x80 | (unit >> 6 & 0x3f) as u8, 0x80 | (unit & 0x3f) as u8);
                match unit {
                    ..0x80 => out.push(unit as u8),
                    0x80..0x800 => out.extend([0xc0 | (unit >> 6) as u8, low]),
                    0x800.. => out.extend([0xe0 | (unit >> 12) as u8, middle, low]),
                }
            }
        });
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.sequence(&BYTES, bytes, Vec::extend_from_slice);
    }

    fn sequence<T>(&mut self, tags: &Tags, mut items: &[T], put: impl Fn(&mut Vec<u8>, &[T])) {
        while items.len() > CHUNK_MAX {
            self.tagged(tags.more, &(CHUNK_MAX as u16).to_be_bytes());
            put(&mut self.0, &items[..CHUNK_MAX]);
            items = &items[CHUNK_MAX..];
        }
        match items.len() {
            length if length <= tags.short.1 => self.0.put_u8(tags.short.0 + length as u8),
            length @ ..0x400 => self.tagged(tags.medium + (length >> 8) as u8, &[length as u8]),
            length => self.tagged(tags.last, &(length as u16).to_be_bytes()),
        }
        put(&mut self.0, items);
    }

    /// Its elements follow. `kind` is such as `[string`.
    pub fn begin_array(&mut self, kind: &str, length: usize) {
        self.0.put_u8(b'V');
        self.string(kind);
        self.int(length as i32);
    }

    /// Keys and values follow, in turn.
    pub fn begin_map(&mut self) {
        self.0.put_u8(b'H');
    }

    pub fn end_map(&mut self) {
        self.0.put_u8(b'Z');
    }

    /// A provider turns lists, maps and numbers into the types that its method declares.
    pub fn json(&mut self, value: &Value) {
        match value {
            Value::Null => self.0.put_u8(b'N'),
            Value::Bool(value) => self.bool(*value),
            Value::String(text) => self.string(text),
            Value::Number(number) => match (number.as_i64(), number.as_f64()) {
                (Some(whole), _) => match i32::try_from(whole) {
                    Ok(small) => self.int(small),
                    Err(_) => self.long(whole),
                },
                (None, Some(fraction)) if number.is_f64() => self.double(fraction),
                // Past a `long`, only text keeps every digit.
                _ => self.string(&number.to_string()),
            },
            Value::Array(items) => {
                self.0.put_u8(b'X');
                self.int(items.len() as i32);
                items.iter().for_each(|item| self.json(item));
            }
            Value::Object(fields) => {
                self.begin_map();
                for (name, value) in fields {
                    self.string(name);
                    self.json(value);
                }
                self.end_map();
            }
        }
    }
}
