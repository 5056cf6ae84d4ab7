//! Reads an interface's providers from ZooKeeper, as Dubbo lays them out there.

use std::sync::Arc;

use percent_encoding::percent_decode_str;
use serde_json::Value;
use tickring_model::DubboTarget;
use url::Url;
use zookeeper_client::{Client, Error, OneshotWatcher};

/// Of an interface, or of the applications that it is mapped to. Any more are not used.
const PROVIDERS_MAX: usize = 10_000;

#[derive(Debug, PartialEq)]
pub(super) struct Provider {
    /// `dubbo://host:port` or `tri://host:port`
    pub address: Arc<str>,
    /// Its version and group. A provider that registers only as an application does not tell them.
    variant: Option<(String, String)>,
}

impl Provider {
    pub fn serves(&self, target: &DubboTarget) -> bool {
        self.variant.as_ref().is_none_or(|(version, group)| *version == target.version && *group == target.group)
    }

    fn new(protocol: &str, host: &str, port: u64, variant: Option<(String, String)>) -> Option<Self> {
        let host = if host.contains(':') && !host.starts_with('[') { &format!("[{host}]") } else { host };
        matches!(protocol, "dubbo" | "tri")
            .then(|| Self { address: format!("{protocol}://{host}:{port}").into(), variant })
    }

    /// From the name of a node under `/dubbo/INTERFACE/providers`, which is a percent-encoded URL.
    fn from_url(node: &str) -> Option<Self> {
        let url = Url::parse(&percent_decode_str(node).decode_utf8().ok()?).ok()?;
        let get = |name: &str| url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned());
        let is_off = get("enabled").is_some_and(|on| on == "false") || get("disabled").is_some_and(|off| off == "true");
        let setting = |name| get(name).or_else(|| get(&format!("default.{name}"))).unwrap_or_default();
        let version = Some(setting("version")).filter(|version| version != "0.0.0").unwrap_or_default();
        Self::new(url.scheme(), url.host_str()?, url.port()?.into(), Some((version, setting("group"))))
            .filter(|_| !is_off)
    }

    /// From the JSON in a node under `/services/APPLICATION`.
    fn from_instance(data: &[u8]) -> Option<Self> {
        let instance: Value = serde_json::from_slice(data).ok()?;
        let endpoints: Vec<Value> =
            serde_json::from_str(instance["payload"]["metadata"]["dubbo.endpoints"].as_str()?).ok()?;
        let main = endpoints.iter().find(|endpoint| endpoint["port"] == instance["port"])?;
        Self::new(main["protocol"].as_str()?, instance["address"].as_str()?, instance["port"].as_u64()?, None)
    }
}

/// One reading, with a watch on everything that it depends on.
pub(super) struct Listing<'a> {
    pub client: &'a Client,
    pub watches: Vec<OneshotWatcher>,
}

impl Listing<'_> {
    /// Dubbo 3 can register applications in place of interfaces. Those are used if no interface is registered.
    pub async fn read(&mut self, interface: &str) -> Result<Vec<Provider>, Error> {
        let nodes = self.children(&format!("/dubbo/{interface}/providers")).await?;
        let mapping = format!("/dubbo/mapping/{interface}");
        if !nodes.is_empty() || !self.exists(&mapping).await? {
            return Ok(nodes.iter().filter_map(|node| Provider::from_url(node)).take(PROVIDERS_MAX).collect());
        }
        let (applications, mut providers) = (self.client.get_data(&mapping).await?.0, Vec::new());
        for application in String::from_utf8_lossy(&applications).split(',').filter(|name| !name.is_empty()) {
            let folder = format!("/services/{}", application.trim());
            let instances = self.children(&folder).await?;
            let wanted = instances.iter().take(PROVIDERS_MAX - providers.len());
            let readings = wanted.map(|instance| self.client.get_data(&format!("{folder}/{instance}")));
            for reading in futures::future::join_all(readings).await {
                match reading {
                    Err(Error::NoNode) => {}
                    reading => providers.extend(Provider::from_instance(&reading?.0)),
                }
            }
        }
        Ok(providers)
    }

    async fn exists(&mut self, path: &str) -> Result<bool, Error> {
        let (stat, watch) = self.client.check_and_watch_stat(path).await?;
        self.watches.push(watch);
        Ok(stat.is_some())
    }

    async fn children(&mut self, path: &str) -> Result<Vec<String>, Error> {
        if !self.exists(path).await? {
            return Ok(Vec::new());
        }
        let (mut children, watch) = self.client.list_and_watch_children(path).await?;
        self.watches.push(watch);
        children.sort();
        Ok(children)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_providers_that_are_on_and_speak_a_known_protocol_are_listed() {
        let read = |query: &str| Provider::from_url(&format!("dubbo%3A%2F%2F10.0.0.1%3A20880%2Fa.B%3F{query}"));
        let expected = Provider { address: "dubbo://10.0.0.1:20880".into(), variant: Some(("2".into(), "g".into())) };
        assert_eq!(read("default.group%3Dg%26version%3D2"), Some(expected));
        assert_eq!(read("enabled%3Dfalse"), None);
        assert_eq!(Provider::from_url("rest%3A%2F%2F10.0.0.1%3A80%2Fa.B"), None);
        assert_eq!(Provider::from_url("%ff"), None);
    }
}
