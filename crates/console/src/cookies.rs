//! The console's cookies.

use std::time::Duration;

use axum::http::{HeaderMap, HeaderValue, header};
use axum::response::Response;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const YEAR: Duration = Duration::from_secs(365 * 86_400);

#[derive(Clone, Copy)]
pub struct Cookie {
    name: &'static str,
    pub lifetime: Duration,
}

pub const SESSION: Cookie = Cookie { name: "session", lifetime: Duration::from_secs(12 * 3_600) };
/// What the last action did, for the page that follows it.
pub const NOTICE: Cookie = Cookie { name: "notice", lifetime: Duration::from_secs(60) };
pub const LANGUAGE: Cookie = Cookie { name: "language", lifetime: YEAR };
pub const THEME: Cookie = Cookie { name: "theme", lifetime: YEAR };
pub const ZONE: Cookie = Cookie { name: "zone", lifetime: YEAR };

#[derive(Clone, Copy)]
pub struct Cookies {
    pub secure: bool,
}

impl Cookies {
    pub fn read(self, headers: &HeaderMap, cookie: Cookie) -> Option<String> {
        let start = format!("{}=", self.full_name(cookie));
        // Another application on the host may have set one that is not ASCII.
        let mut pairs = headers.get_all(header::COOKIE).iter().flat_map(|all| all.as_bytes().split(|b| *b == b';'));
        let value = pairs.find_map(|pair| pair.trim_ascii().strip_prefix(start.as_bytes()))?;
        Some(percent_decode_str(str::from_utf8(value).ok()?).decode_utf8_lossy().into_owned())
    }

    /// An empty value deletes it.
    pub fn write(self, response: &mut Response, cookie: Cookie, value: &str) {
        let seconds = if value.is_empty() { 0 } else { cookie.lifetime.as_secs() };
        let (name, value) = (self.full_name(cookie), utf8_percent_encode(value, NON_ALPHANUMERIC));
        let secure = if self.secure { "; Secure" } else { "" };
        let line = format!("{name}={value}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Lax{secure}");
        response.headers_mut().append(header::SET_COOKIE, HeaderValue::try_from(line).expect("it is plain ASCII"));
    }

    /// With `__Host-`, a sibling host cannot plant one.
    fn full_name(self, cookie: Cookie) -> String {
        format!("{}tickring_{}", if self.secure { "__Host-" } else { "" }, cookie.name)
    }
}
