//! Whom a connection trusts, and who it says it is.

use std::error::Error;
use std::sync::{Arc, LazyLock};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};
use tickring_model::Outcome;
use tickring_model::template::Landing;
use tickring_proto::TlsSpec;

use crate::attempt::fatal;
use crate::fill::Filler;

static SYSTEM_ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    let found = rustls_native_certs::load_native_certs();
    for error in &found.errors {
        tracing::warn!(%error, "cannot read some of the system's certificate authorities");
    }
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(found.certs);
    Arc::new(roots)
});

/// PEM text. Where it is empty: the system's authorities, and no certificate.
#[derive(Clone, Default)]
pub(crate) struct TlsIdentity {
    ca: String,
    certificate: String,
    key: String,
}

impl TlsIdentity {
    pub fn fill(spec: &TlsSpec, filler: &mut Filler) -> Result<Self, Outcome> {
        let mut fill = |template| filler.fill(template, Landing::Text).map(String::from);
        Ok(Self { ca: fill(&spec.ca)?, certificate: fill(&spec.certificate)?, key: fill(&spec.key)? })
    }

    pub fn digest(&self) -> u128 {
        xxhash_rust::xxh3::xxh3_128([&*self.ca, &self.certificate, &self.key].join("\0").as_bytes())
    }

    /// Blocks, the first time, to read the system's authorities.
    pub(super) fn config(&self, protocols: &[&str]) -> Result<Arc<ClientConfig>, Outcome> {
        let roots = if self.ca.is_empty() { SYSTEM_ROOTS.clone() } else { Arc::new(self.own_roots()?) };
        // Named, because a program that embeds us may link a second provider. `ring` builds without cmake.
        #[allow(deprecated)]
        let provider = rustls::crypto::ring::default_provider();
        let builder = ClientConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()
            .map_err(unreadable("tls"))?
            .with_root_certificates(roots);
        let mut config = if self.key.is_empty() {
            builder.with_no_client_auth()
        } else {
            // The parser's message may quote a line of the key.
            let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes())
                .map_err(|_| fatal("tls.key cannot be used: it is not an unencrypted private key in PEM"))?;
            let chain = certificates("tls.certificate", &self.certificate)?;
            builder.with_client_auth_cert(chain, key).map_err(unreadable("tls.key"))?
        };
        config.alpn_protocols = protocols.iter().map(|protocol| protocol.as_bytes().into()).collect();
        Ok(Arc::new(config))
    }

    fn own_roots(&self) -> Result<RootCertStore, Outcome> {
        let mut roots = RootCertStore::empty();
        for certificate in certificates("tls.ca", &self.ca)? {
            roots.add(certificate).map_err(unreadable("tls.ca"))?;
        }
        Ok(roots)
    }
}

fn certificates(field: &'static str, pem: &str) -> Result<Vec<CertificateDer<'static>>, Outcome> {
    match CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>() {
        Ok(found) if found.is_empty() => Err(fatal(format!("{field} cannot be used: it holds no certificate in PEM"))),
        found => found.map_err(unreadable(field)),
    }
}

fn unreadable<E: Error>(field: &'static str) -> impl Fn(E) -> Outcome {
    move |error| fatal(format!("{field} cannot be used: {error}"))
}
