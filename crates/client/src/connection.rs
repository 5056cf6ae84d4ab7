//! The connection to a node, and the token that every call carries.

use std::sync::Arc;
use std::time::Duration;

use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};
use tonic::{Request, Status};

use crate::Error;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A call has no deadline, since an apply or a drain may take long; pings notice a node that has gone silent.
const PING_INTERVAL: Duration = Duration::from_secs(10);
const PING_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct Settings {
    /// `http://HOST:PORT` or `https://HOST:PORT`, of any node.
    pub url: String,
    pub token: String,
    /// PEM text, trusted in place of the system's authorities.
    pub ca: Option<String>,
}

impl Settings {
    pub fn new(url: impl Into<String>, token: impl Into<String>) -> Self {
        Self { url: url.into(), token: token.into(), ca: None }
    }

    fn endpoint(&self) -> Result<Endpoint, Error> {
        let bad_url = || Error::Settings(format!("{:?} is not a URL such as http://127.0.0.1:7420", self.url));
        let endpoint = Endpoint::from_shared(self.url.clone())
            .map_err(|_| bad_url())?
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(PING_INTERVAL)
            .keep_alive_timeout(PING_TIMEOUT);
        let tls = match (endpoint.uri().scheme_str(), &self.ca) {
            (Some("http"), _) => return Ok(endpoint),
            (Some("https"), Some(ca)) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(ca)),
            (Some("https"), None) => ClientTlsConfig::new().with_native_roots(),
            _ => return Err(bad_url()),
        };
        endpoint.tls_config(tls).map_err(|error| Error::unreachable(&self.url, &error))
    }
}

/// A channel whose calls carry the token. Any generated client can be built on it.
pub type Authorized = InterceptedService<Channel, Bearer>;

#[derive(Clone)]
pub struct Bearer(AsciiMetadataValue);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert("authorization", self.0.clone());
        Ok(request)
    }
}

/// Cheap to clone: clones share one connection, which is made again if it breaks.
#[derive(Clone)]
pub struct Client {
    url: Arc<str>,
    channel: Authorized,
}

impl Client {
    pub async fn connect(settings: &Settings) -> Result<Self, Error> {
        let mut bearer = AsciiMetadataValue::try_from(format!("Bearer {}", settings.token.trim()))
            .map_err(|_| Error::Settings("the token holds a character that no token has".into()))?;
        bearer.set_sensitive(true);
        let channel = settings.endpoint()?.connect().await;
        let channel = channel.map_err(|error| Error::unreachable(&settings.url, &error))?;
        Ok(Self { url: settings.url.as_str().into(), channel: InterceptedService::new(channel, Bearer(bearer)) })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn channel(&self) -> Authorized {
        self.channel.clone()
    }
}
