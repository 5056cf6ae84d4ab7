//! Writes the part of a reply that is kept, and stops there.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};
use tickring_model::{Outcome, REPLY_BYTES_MAX, Verdict};

use super::{DEPTH_MAX, unreadable};

pub(crate) fn succeeded_with(reply: &impl Serialize) -> Outcome {
    let mut kept = Kept(Vec::new());
    match reply.serialize(&mut Serializer::with_formatter(&mut kept, Shallow(0))) {
        Err(error) if kept.0.len() < REPLY_BYTES_MAX => unreadable(error),
        _ => Outcome::new(Verdict::Succeeded, &String::from_utf8_lossy(&kept.0)),
    }
}

struct Kept(Vec<u8>);

impl Write for Kept {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // With the whole of the last character, so that none is shown broken.
        let room = REPLY_BYTES_MAX + char::MAX.len_utf8() - self.0.len();
        self.0.write(&bytes[..bytes.len().min(room)])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Decoders limit depth too, but Protobuf's `Any` and Hessian's references are unfolded only here.
struct Shallow(usize);

impl Shallow {
    fn open(&mut self, writer: &mut (impl Write + ?Sized), bracket: &[u8]) -> io::Result<()> {
        self.0 += 1;
        if self.0 > DEPTH_MAX {
            return Err(io::Error::other(format!("it is nested more than {DEPTH_MAX} deep")));
        }
        writer.write_all(bracket)
    }

    fn close(&mut self, writer: &mut (impl Write + ?Sized), bracket: &[u8]) -> io::Result<()> {
        self.0 -= 1;
        writer.write_all(bracket)
    }
}

impl Formatter for Shallow {
    fn begin_array<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.open(writer, b"[")
    }

    fn end_array<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.close(writer, b"]")
    }

    fn begin_object<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.open(writer, b"{")
    }

    fn end_object<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.close(writer, b"}")
    }
}
