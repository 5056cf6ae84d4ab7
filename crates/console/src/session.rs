//! A session is a signed cookie that names a token, so any node honours it, and it ends when the token does.

use std::time::{Duration, Instant};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use parking_lot::Mutex;
use subtle::ConstantTimeEq;
use tickring_api::{Caller, Service, TokenDigest, new_token, token_digest};

use crate::cookies::SESSION;

const PURPOSE: &str = "console session";
const CODE_LIFETIME: Duration = Duration::from_secs(15 * 60);

/// The cookie's value: the token's digest, the second at which the session ends, and a signature of both.
pub fn begin(service: &Service, token: &TokenDigest) -> String {
    let end = Timestamp::now().as_second() + SESSION.lifetime.as_secs() as i64;
    let claim = [&token[..], &end.to_be_bytes()].concat();
    BASE64_URL_SAFE_NO_PAD.encode([&claim[..], &service.sign(PURPOSE, &claim)].concat())
}

pub fn caller(service: &Service, cookie: &str) -> Option<Caller> {
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(cookie).ok()?;
    let (claim, signature) = bytes.split_last_chunk::<32>()?;
    let (token, end) = claim.split_first_chunk()?;
    let is_signed = bool::from(service.sign(PURPOSE, claim).ct_eq(signature));
    let is_current = Timestamp::now().as_second() < i64::from_be_bytes(end.try_into().ok()?);
    (is_signed && is_current).then(|| service.authenticate(token).ok())?
}

/// The codes of the sign-in links that have not been used.
#[derive(Default)]
pub struct OneTimeCodes(Mutex<Vec<(TokenDigest, Instant)>>);

impl OneTimeCodes {
    pub fn issue(&self) -> String {
        let code = new_token().replacen("tkr_", "", 1);
        let mut codes = self.0.lock();
        codes.retain(|(_, issued)| issued.elapsed() < CODE_LIFETIME);
        codes.push((token_digest(&code), Instant::now()));
        code
    }

    pub fn redeem(&self, code: &str) -> bool {
        let (mut codes, digest) = (self.0.lock(), token_digest(code));
        let found = codes.iter().position(|(known, _)| *known == digest);
        found.is_some_and(|index| codes.swap_remove(index).1.elapsed() < CODE_LIFETIME)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_works_once() {
        let codes = OneTimeCodes::default();
        let code = codes.issue();
        assert_eq!([codes.redeem(""), codes.redeem(&code), codes.redeem(&code)], [false, true, false]);
    }
}
