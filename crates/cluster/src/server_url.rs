//! `scheme://[user:password@]host[:port][,host[:port]…][/path][?option=value&…]`.
//!
//! A URL with several hosts is not one that a standard parser takes. Errors never quote the text, since a
//! mistyped URL may have its password anywhere.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Host {
    /// An IPv6 address has no brackets here.
    pub name: String,
    pub port: u16,
}

impl std::fmt::Display for Host {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        if self.name.contains(':') {
            write!(f, "[{}]:{}", self.name, self.port)
        } else {
            write!(f, "{}:{}", self.name, self.port)
        }
    }
}

#[derive(Clone, Default)]
pub struct Login {
    pub user: Option<String>,
    pub password: Option<String>,
}

/// PEM text.
#[derive(Clone, Default)]
pub struct Tls {
    /// Without one, the system's are trusted.
    pub ca: Option<Vec<u8>>,
    /// A client certificate and its key.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
}

pub struct ServerUrl {
    pub scheme: String,
    pub login: Login,
    hosts: String,
    pub path: Vec<String>,
    pub options: BTreeMap<String, String>,
}

pub const TLS_OPTIONS: [&str; 3] = ["ca", "cert", "key"];

impl ServerUrl {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (scheme, rest) = text.trim().split_once("://").ok_or("it has no scheme")?;
        let (authority, rest) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        if rest.contains('@') {
            return Err("write /, ? and @ in a password or an option as %2F, %3F and %40".into());
        }
        let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let given = |text: &str| (!text.is_empty()).then(|| decode(text)).transpose();
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let options = query.split('&').filter(|pair| !pair.is_empty()).map(|pair| {
            let (name, value) = pair.split_once('=').ok_or("an option has no value")?;
            Ok((name.to_owned(), decode(value)?))
        });
        Ok(Self {
            scheme: scheme.to_ascii_lowercase(),
            login: Login { user: given(user)?, password: given(password)? },
            hosts: hosts.into(),
            path: path.split('/').filter(|part| !part.is_empty()).map(decode).collect::<Result<_, _>>()?,
            options: options.collect::<Result<_, String>>()?,
        })
    }

    pub fn hosts(&self, default_port: u16) -> Result<Vec<Host>, String> {
        let host = |text: &str| {
            let (name, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
                Some((name, port)) => (name, port.parse().map_err(|_| "a port is not a number up to 65535")?),
                None => (text, default_port),
            };
            match name.trim_matches(['[', ']']) {
                "" => Err("a host is missing".to_owned()),
                name => Ok(Host { name: name.into(), port }),
            }
        };
        self.hosts.split(',').map(str::trim).map(host).collect()
    }

    pub fn refuse_options_but(&self, known: &[&str]) -> Result<(), String> {
        match self.options.keys().all(|name| known.contains(&name.as_str())) {
            true => Ok(()),
            false => Err(format!("it has an option other than {}", known.join(", "))),
        }
    }

    /// Reads the files that the options name. `secure` says whether the scheme is one with TLS.
    pub fn tls(&self, secure: bool) -> Result<Option<Tls>, String> {
        let [ca, cert, key] = TLS_OPTIONS.map(|option| {
            let read = |path| std::fs::read(path).map_err(|error| format!("cannot read {option} file {path}: {error}"));
            self.options.get(option).map(read).transpose()
        });
        let identity = match (cert?, key?) {
            (Some(cert), Some(key)) => Some((cert, key)),
            (None, None) => None,
            _ => return Err("the options cert and key go together".into()),
        };
        let tls = Tls { ca: ca?, identity };
        if !secure && (tls.ca.is_some() || tls.identity.is_some()) {
            return Err("it names certificates, but its scheme is not one with TLS".into());
        }
        Ok(secure.then_some(tls))
    }
}

fn decode(text: &str) -> Result<String, String> {
    Ok(percent_decode_str(text).decode_utf8().map_err(|_| "a percent escape is not UTF-8")?.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_part_is_read() {
        let url = ServerUrl::parse(" Redis+Sentinel://me:p%2Fw@,d@a:1,[::1],[::2]:3/main/2?x=a%26b\r\n").unwrap();
        assert_eq!(url.scheme, "redis+sentinel");
        assert_eq!((url.login.user.as_deref(), url.login.password.as_deref()), (Some("me"), Some("p/w@,d")));
        let hosts: Vec<String> = url.hosts(9).unwrap().iter().map(Host::to_string).collect();
        assert_eq!(hosts, ["a:1", "[::1]:9", "[::2]:3"]);
        assert_eq!(url.path, ["main", "2"]);
        assert_eq!(url.options["x"], "a&b");
    }
}
