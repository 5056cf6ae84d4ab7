//! The classic protocol's frames: sixteen bytes of header, then a body.

use bytes::{Buf, BufMut, Bytes, BytesMut};
use tokio_util::codec::Decoder;

use crate::rpc::MESSAGE_BYTES_MAX;

const MAGIC: u16 = 0xdabb;
const HEADER_BYTES: usize = 16;
pub(super) const REQUEST: u8 = 0x80;
pub(super) const TWO_WAY: u8 = 0x40;
pub(super) const EVENT: u8 = 0x20;
/// The low five bits of the flags name the serialization.
const HESSIAN: u8 = 2;
pub(super) const STATUS_OK: u8 = 20;

#[derive(Debug, PartialEq)]
pub(super) struct Frame {
    pub flags: u8,
    pub status: u8,
    pub id: u64,
    /// `None` if it was too large to keep.
    pub body: Option<Bytes>,
}

impl Frame {
    pub fn is_hessian(&self) -> bool {
        self.flags & 0x1f == HESSIAN
    }
}

pub(super) fn write_frame(out: &mut Vec<u8>, flags: u8, id: u64, body: &[u8]) {
    out.put_u16(MAGIC);
    out.put_u8(flags | HESSIAN);
    out.put_u8(if flags & REQUEST == 0 { STATUS_OK } else { 0 });
    out.put_u64(id);
    out.put_u32(body.len() as u32);
    out.put_slice(body);
}

/// Skips a body that is too large, so that the other calls on the connection go on.
#[derive(Default)]
pub(super) struct Frames {
    to_skip: usize,
}

impl Decoder for Frames {
    type Item = Frame;
    type Error = std::io::Error;

    fn decode(&mut self, input: &mut BytesMut) -> std::io::Result<Option<Frame>> {
        let skipped = self.to_skip.min(input.len());
        input.advance(skipped);
        self.to_skip -= skipped;
        let Some(mut header) = input.get(..HEADER_BYTES) else { return Ok(None) };
        if header.get_u16() != MAGIC {
            return Err(std::io::Error::other("the peer does not speak Dubbo's classic protocol"));
        }
        let (flags, status, id, length) =
            (header.get_u8(), header.get_u8(), header.get_u64(), header.get_u32() as usize);
        if length > MESSAGE_BYTES_MAX {
            input.advance(HEADER_BYTES);
            self.to_skip = length;
            return Ok(Some(Frame { flags, status, id, body: None }));
        }
        if input.len() < HEADER_BYTES + length {
            return Ok(None);
        }
        input.advance(HEADER_BYTES);
        Ok(Some(Frame { flags, status, id, body: Some(input.split_to(length).freeze()) }))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn decode_in_pieces(bytes: &[u8], piece: usize) -> (Vec<Frame>, bool) {
        let (mut frames, mut input, mut found) = (Frames::default(), BytesMut::new(), Vec::new());
        for piece in bytes.chunks(piece) {
            input.extend_from_slice(piece);
            while let Some(frame) = frames.decode(&mut input).transpose() {
                let Ok(frame) = frame else { return (found, false) };
                found.push(frame);
            }
        }
        (found, true)
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn frames_read_alike_however_they_arrive_or_are_damaged(
            bodies in prop::collection::vec(prop::collection::vec(any::<u8>(), 0..40), 1..6),
            piece in 1..50usize,
            (place, byte) in (any::<prop::sample::Index>(), any::<u8>()),
        ) {
            let mut bytes = Vec::new();
            bodies.iter().for_each(|body| write_frame(&mut bytes, 0, 7, body));
            let read = decode_in_pieces(&bytes, piece).0.into_iter().flat_map(|frame| frame.body);
            prop_assert_eq!(read.collect::<Vec<_>>(), bodies);
            *place.get_mut(&mut bytes) = byte;
            prop_assert_eq!(decode_in_pieces(&bytes, piece), decode_in_pieces(&bytes, bytes.len()));
        }
    }
}
