//! Placeholders in a target's text, and how a value is escaped for the place where it lands.

use std::borrow::Cow;
use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// A job is at most 256 KiB, but it may name one long value many times.
const RENDERED_BYTES_MAX: usize = 4 << 20;
const NAME_BYTES_MAX: usize = 800;
pub const RESERVED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placeholder<'a> {
    Secret(&'a str),
    Param(&'a str),
    ScheduledAt,
    ScheduledDate,
}

impl<'a> Placeholder<'a> {
    /// Reads the placeholder at the start of `text`, which follows a `${`, and returns what comes after it.
    fn read(text: &'a str) -> Option<(Self, &'a str)> {
        let end = text.bytes().take(NAME_BYTES_MAX).position(|byte| b"}{$\"\\ \t\r\n".contains(&byte))?;
        let rest = text[end..].strip_prefix('}')?;
        let placeholder = match (&text[..end], text[..end].split_once('.')) {
            ("scheduled_at", _) => Self::ScheduledAt,
            ("scheduled_date", _) => Self::ScheduledDate,
            (_, Some(("secret", name))) if !name.is_empty() => Self::Secret(name),
            (_, Some(("param", name))) if !name.is_empty() => Self::Param(name),
            _ => return None,
        };
        Some((placeholder, rest))
    }
}

impl fmt::Display for Placeholder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Secret(name) => write!(f, "${{secret.{name}}}"),
            Self::Param(name) => write!(f, "${{param.{name}}}"),
            Self::ScheduledAt => f.write_str("${scheduled_at}"),
            Self::ScheduledDate => f.write_str("${scheduled_date}"),
        }
    }
}

/// The text before the first placeholder, that placeholder, and the text after it.
fn split(text: &str) -> Option<(&str, Placeholder<'_>, &str)> {
    text.match_indices('$').find_map(|(start, _)| {
        let (placeholder, rest) = Placeholder::read(text[start..].strip_prefix("${")?)?;
        Some((&text[..start], placeholder, rest))
    })
}

pub fn placeholders(mut text: &str) -> impl Iterator<Item = Placeholder<'_>> {
    std::iter::from_fn(move || {
        let (_, placeholder, rest) = split(text)?;
        text = rest;
        Some(placeholder)
    })
}

pub fn has_placeholder(text: &str) -> bool {
    split(text).is_some()
}

/// The kind of text that a template makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Landing {
    Text,
    /// A URL or `HOST:PORT`. Only a placeholder at its very start may bring a scheme, a path or a query of its own.
    Address,
    Header,
    /// Inside a string of a JSON document.
    Json,
    Form,
    Xml,
}

/// It names the placeholder and never the value, which may be a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RenderError {
    #[error("{0} is not set")]
    Missing(String),
    #[error("the value of {0} {1}")]
    Unfit(String, &'static str),
    #[error("with its placeholders filled in, the text is over the limit of 4 MiB")]
    TooLong,
}

/// Fills in the placeholders. A value is never searched for further ones.
pub fn render<'t, V: AsRef<str>>(
    template: &'t str,
    landing: Landing,
    mut value_of: impl FnMut(Placeholder) -> Option<V>,
) -> Result<Cow<'t, str>, RenderError> {
    let (mut out, mut rest) = (String::new(), template);
    while let Some((before, placeholder, after)) = split(rest) {
        out.reserve(rest.len() + 32);
        out.push_str(before);
        let value = value_of(placeholder).ok_or_else(|| RenderError::Missing(placeholder.to_string()))?;
        let leads = before.is_empty() && rest.len() == template.len();
        escape(value.as_ref(), landing, leads, after, &mut out)
            .map_err(|why| RenderError::Unfit(placeholder.to_string(), why))?;
        if out.len() > RENDERED_BYTES_MAX {
            return Err(RenderError::TooLong);
        }
        rest = after;
    }
    Ok(if rest.len() == template.len() { Cow::Borrowed(template) } else { Cow::Owned(out + rest) })
}

fn escape(value: &str, landing: Landing, leads: bool, after: &str, out: &mut String) -> Result<(), &'static str> {
    match landing {
        Landing::Text => out.push_str(value),
        Landing::Address if leads => out.push_str(value.trim()),
        Landing::Address => return escape_in_address(value, after, out),
        Landing::Header if !fits_header(value) => return Err("has a control character, which a header cannot carry"),
        Landing::Header => out.push_str(value),
        Landing::Json => {
            let quoted = serde_json::Value::from(value).to_string();
            out.push_str(&quoted[1..quoted.len() - 1]);
        }
        Landing::Form => out.extend(utf8_percent_encode(value, RESERVED_IN_URLS)),
        Landing::Xml => value.chars().for_each(|c| match c {
            '<' | '>' | '&' | '"' | '\'' => out.push_str(&format!("&#{};", u32::from(c))),
            _ => out.push(c),
        }),
    }
    Ok(())
}

fn escape_in_address(value: &str, after: &str, out: &mut String) -> Result<(), &'static str> {
    const AUTHORITY_ENDS: [char; 3] = ['/', '?', '#'];
    let past_scheme = out.split_once("://").map_or(out.as_str(), |(_, rest)| rest);
    let in_authority = !past_scheme.contains(AUTHORITY_ENDS);
    let in_credentials = in_authority && after.split(AUTHORITY_ENDS).next().is_some_and(|rest| rest.contains('@'));
    if in_authority && !in_credentials {
        if !value.chars().all(|c| c.is_alphanumeric() || "-._:[]".contains(c)) {
            return Err("is not part of a host name or port");
        }
        out.push_str(value);
    } else if matches!(value, "." | "..") && !in_authority && !past_scheme.contains('?') {
        // Servers read these as steps in the path even when they are percent-encoded.
        return Err("would lead to another path");
    } else {
        out.extend(utf8_percent_encode(value, RESERVED_IN_URLS));
    }
    Ok(())
}

pub(crate) fn fits_header(value: &str) -> bool {
    !value.bytes().any(|byte| byte.is_ascii_control() && byte != b'\t')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(template: &str, landing: Landing, value: &str, expected: &str) {
        let rendered = render(template, landing, |placeholder| match placeholder {
            Placeholder::Param("p") | Placeholder::Secret("S") => Some(value),
            _ => None,
        });
        assert_eq!(rendered.map_or_else(|error| error.to_string(), Cow::into_owned), expected);
    }

    #[test]
    fn a_value_is_escaped_for_where_it_lands() {
        check("http://h/${param.p}?q=${param.p}", Landing::Address, "a/b&c", "http://h/a%2Fb%26c?q=a%2Fb%26c");
        check("http://u:${secret.S}@h/", Landing::Address, "p@ss/", "http://u:p%40ss%2F@h/");
        check("${secret.S}/x", Landing::Address, "https://h/a?b\n", "https://h/a?b/x");
        check(r#"{"a":"${param.p}"}"#, Landing::Json, "\"\\\n账", r#"{"a":"\"\\\n账"}"#);
        check("a=${param.p}", Landing::Form, "1&b=2", "a=1%26b%3D2");
        check("<a>${param.p}</a>", Landing::Xml, "<b>", "<a>&#60;b&#62;</a>");
        check("${param.p}", Landing::Text, "${secret.S}\n", "${secret.S}\n");
    }

    #[test]
    fn a_value_cannot_leave_its_place() {
        let not_a_host = "the value of ${param.p} is not part of a host name or port";
        check("http://${param.p}.example/", Landing::Address, "other/", not_a_host);
        check("http://h${param.p}", Landing::Address, "@other", not_a_host);
        check("http://${param.p}.example/", Landing::Address, "eu-1", "http://eu-1.example/");
        check("http://h/a/${param.p}/b", Landing::Address, "..", "the value of ${param.p} would lead to another path");
        let control = "the value of ${secret.S} has a control character, which a header cannot carry";
        check("Bearer ${secret.S}", Landing::Header, "a\r\nb: c", control);
    }

    #[test]
    fn anything_else_is_plain_text() {
        let plain = "$ ${HOME} ${param.} ${secret} ${param.p $${";
        check(plain, Landing::Text, "x", plain);
        check("${a${param.p}}", Landing::Text, "x", "${ax}");
        check("${param.q}", Landing::Text, "x", "${param.q} is not set");
    }

    #[test]
    fn rendered_text_is_bounded() {
        let too_long = RenderError::TooLong.to_string();
        check(&"${param.p}".repeat(100), Landing::Text, &"x".repeat(100_000), &too_long);
    }
}
