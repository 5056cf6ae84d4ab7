//! Where a call goes.

use std::collections::BTreeMap;
use std::net::IpAddr;

use ipnet::IpNet;
use url::{Host, Url};

use super::{TargetError, refuse};
use crate::template::has_placeholder;

/// Failover tries each in turn, so a long list would hold an attempt for long.
const ADDRESSES_MAX: usize = 64;

#[derive(Clone, Debug)]
pub enum Addresses {
    /// Tried in order until one takes the call.
    Ordered(Vec<String>),
    ByDatacenter(BTreeMap<String, String>),
}

impl Addresses {
    /// Takes the one way of giving addresses that a target uses. Each way is a field's name and its content.
    pub(super) fn from_spec(
        kind: AddressKind,
        single: &[(&str, &String)],
        list: &[String],
        by_datacenter: &BTreeMap<String, String>,
    ) -> Result<Self, TargetError> {
        let (parent, ways) = kind.fields();
        let single = single.iter().filter(|(_, address)| !address.is_empty()).collect::<Vec<_>>();
        if single.len() + usize::from(!list.is_empty()) + usize::from(!by_datacenter.is_empty()) != 1 {
            return refuse(parent, format!("give exactly one of {ways}"));
        }
        if list.len() + by_datacenter.len() > ADDRESSES_MAX {
            return refuse(parent, format!("a target has at most {ADDRESSES_MAX} addresses"));
        }
        let checked = |field: String, address: &str| check(&format!("{parent}.{field}"), address, kind);
        Ok(if let Some((field, address)) = single.first() {
            Self::Ordered(vec![checked((*field).to_owned(), address)?])
        } else if by_datacenter.is_empty() {
            let urls = list.iter().enumerate().map(|(index, url)| checked(format!("urls[{index}]"), url));
            Self::Ordered(urls.collect::<Result<_, _>>()?)
        } else {
            let entries = by_datacenter
                .iter()
                .map(|(name, address)| Ok((name.clone(), checked(format!("by_datacenter.{name}"), address)?)));
            Self::ByDatacenter(entries.collect::<Result<_, _>>()?)
        })
    }

    pub fn all(&self) -> Box<dyn Iterator<Item = &str> + '_> {
        match self {
            Self::Ordered(list) => Box::new(list.iter().map(String::as_str)),
            Self::ByDatacenter(map) => Box::new(map.values().map(String::as_str)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressKind {
    Http,
    Grpc,
    Dubbo,
}

impl AddressKind {
    fn fields(self) -> (&'static str, &'static str) {
        match self {
            Self::Http => ("http", "`url`, `urls` and `by_datacenter`"),
            Self::Grpc => ("grpc", "`address` and `by_datacenter`"),
            Self::Dubbo => ("dubbo", "`address`, `registry` and `by_datacenter`"),
        }
    }

    fn form(self) -> &'static str {
        match self {
            Self::Http => "a URL starts with http:// or https://",
            Self::Grpc => "a gRPC address is HOST:PORT, or grpcs://HOST:PORT for TLS",
            Self::Dubbo => "a Dubbo address starts with dubbo://, tri:// or zookeeper://",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scheme {
    Http,
    Https,
    Grpc,
    Grpcs,
    Dubbo,
    Triple,
    Zookeeper,
}

impl Scheme {
    fn read(text: &str, kind: AddressKind) -> Option<(Self, &str)> {
        let (name, rest) = text.split_once("://").unwrap_or(("", text));
        let is = |wanted: &str| name.eq_ignore_ascii_case(wanted);
        let scheme = match kind {
            AddressKind::Http if is("http") => Self::Http,
            AddressKind::Http if is("https") => Self::Https,
            AddressKind::Grpc if is("") || is("grpc") || is("http") => Self::Grpc,
            AddressKind::Grpc if is("grpcs") || is("https") => Self::Grpcs,
            AddressKind::Dubbo if is("dubbo") => Self::Dubbo,
            AddressKind::Dubbo if is("tri") => Self::Triple,
            AddressKind::Dubbo if is("zookeeper") => Self::Zookeeper,
            _ => return None,
        };
        Some((scheme, rest))
    }

    fn default_port(self) -> u16 {
        match self {
            Self::Http | Self::Grpc => 80,
            Self::Https | Self::Grpcs => 443,
            Self::Dubbo => 20880,
            Self::Triple => 50051,
            Self::Zookeeper => 2181,
        }
    }
}

/// An address whose placeholders have been filled in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub scheme: Scheme,
    /// Host and port. Only ZooKeeper has more than one. An IPv6 address has no brackets.
    pub servers: Vec<(String, u16)>,
    /// An HTTP address in full, normalised and without a fragment.
    pub url: Option<Url>,
}

impl Address {
    /// The error does not repeat the text, which may hold a secret.
    pub fn parse(text: &str, kind: AddressKind) -> Result<Self, String> {
        let (scheme, rest) = Scheme::read(text.trim(), kind).ok_or(kind.form())?;
        if kind == AddressKind::Http {
            let url = parse_url(text)?;
            let server = (url.host().map(bare).unwrap_or_default(), url.port().unwrap_or(scheme.default_port()));
            return Ok(Self { scheme, servers: vec![server], url: Some(url) });
        }
        let rest = rest.trim_end_matches('/').replace("?backup=", ",");
        if rest.contains(['/', '?', '#', '@']) || (scheme != Scheme::Zookeeper && rest.contains(',')) {
            return Err("this address takes a host and a port, and nothing else".into());
        }
        let servers = rest.split(',').map(|server| parse_server(server, scheme)).collect::<Result<_, _>>()?;
        Ok(Self { scheme, servers, url: None })
    }
}

fn bare<S: AsRef<str>>(host: Host<S>) -> String {
    match host {
        Host::Ipv6(address) => address.to_string(),
        host => host.to_string(),
    }
}

fn parse_server(text: &str, scheme: Scheme) -> Result<(String, u16), String> {
    let (host, port) = match text.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')) {
        Some((host, port)) => (host, port.parse().map_err(|_| "the port is not a number up to 65535")?),
        None => (text, scheme.default_port()),
    };
    Ok((bare(Host::parse(host).map_err(|error| format!("the host cannot be read: {error}"))?), port))
}

fn parse_url(text: &str) -> Result<Url, String> {
    // The parser would take the first segment of `http:///path` for the host.
    match Scheme::read(text.trim(), AddressKind::Http) {
        None => return Err(AddressKind::Http.form().into()),
        Some((_, rest)) if rest.starts_with(['/', '\\']) => return Err("this is not a URL: empty host".into()),
        Some(_) => {}
    }
    let mut url = Url::parse(text).map_err(|error| format!("this is not a URL: {error}"))?;
    url.set_fragment(None);
    Ok(url)
}

/// Returns the address as it is kept: a URL with no placeholder is normalised.
pub(super) fn check(field: &str, text: &str, kind: AddressKind) -> Result<String, TargetError> {
    let text = text.trim();
    let checked = if has_placeholder(text) {
        // A scheme or host that comes from a placeholder can be judged only when it is sent.
        match literal_authority(text) {
            Some((scheme, authority)) => Address::parse(&format!("{scheme}{authority}"), kind).map(|_| text.to_owned()),
            None if text.starts_with("${") || Scheme::read(text, kind).is_some() => Ok(text.to_owned()),
            None => Err(kind.form().to_owned()),
        }
    } else if kind == AddressKind::Http {
        parse_url(text).map(String::from)
    } else {
        Address::parse(text, kind).map(|_| text.to_owned())
    };
    checked.or_else(|why| refuse(field, why))
}

/// The scheme, and the host and port, if no placeholder is among them.
fn literal_authority(text: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = text.split_at(text.find("://").map_or(0, |start| start + 3));
    let authority = rest.split(['/', '?', '#']).next()?.rsplit('@').next()?;
    (!has_placeholder(scheme) && !has_placeholder(authority)).then_some((scheme, authority))
}

/// The hosts and ports that an address names outright.
pub fn literal_hosts(text: &str, kind: AddressKind) -> Vec<(String, u16)> {
    let address = match literal_authority(text) {
        _ if !has_placeholder(text) => Address::parse(text, kind).ok(),
        Some((scheme, authority)) => Address::parse(&format!("{scheme}{authority}"), kind).ok(),
        None => None,
    };
    address.map_or_else(Vec::new, |address| address.servers)
}

/// Whether a namespace with these patterns may call the host. No patterns allow any.
///
/// A pattern is a name, `*.` and a domain, `*`, or an address or range such as `10.0.0.0/8`, which matches only a host
/// that is given as an address. `:PORT` after it limits it to that port.
pub fn host_is_allowed(patterns: &[String], host: &str, port: u16) -> bool {
    let (host, address) = (host.trim_end_matches('.').to_ascii_lowercase(), host.parse::<IpAddr>().ok());
    let matches = |pattern: &String| {
        let pattern = match pattern.rsplit_once(':').filter(|(name, _)| name.ends_with(']') || !name.contains(':')) {
            Some((_, wanted)) if wanted.parse() != Ok(port) => return false,
            Some((name, _)) => name,
            None => pattern,
        };
        match (pattern.trim_matches(['[', ']', '.']).to_ascii_lowercase(), address) {
            (pattern, _) if pattern == "*" => true,
            (pattern, None) if pattern.starts_with("*.") => host.ends_with(&pattern[1..]),
            (pattern, None) => pattern == host,
            (pattern, Some(address)) => {
                pattern.parse() == Ok(address) || pattern.parse::<IpNet>().is_ok_and(|range| range.contains(&address))
            }
        }
    };
    patterns.is_empty() || patterns.iter().any(matches)
}
