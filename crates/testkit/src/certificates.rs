use std::path::PathBuf;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

/// A new authority, and one certificate for `127.0.0.1` and `localhost` that serves servers and clients alike.
pub struct Certificates {
    pub ca: PathBuf,
    pub cert: PathBuf,
    pub key: PathBuf,
    _folder: tempfile::TempDir,
}

impl Certificates {
    pub fn generate() -> Self {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "test authority");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let leaf = CertificateParams::new(["127.0.0.1".into(), "localhost".into()]).unwrap();
        let write = |name, pem: String| {
            let path = folder.path().join(name);
            std::fs::write(&path, pem).unwrap();
            path
        };
        Self {
            ca: write("ca.pem", authority.pem()),
            cert: write("cert.pem", leaf.signed_by(&key, &authority).unwrap().pem()),
            key: write("key.pem", key.serialize_pem()),
            _folder: folder,
        }
    }

    /// `ca=…&cert=…&key=…`, for an etcd or Redis URL.
    pub fn url_options(&self) -> String {
        format!("ca={}&cert={}&key={}", self.ca.display(), self.cert.display(), self.key.display())
    }

    /// The authority, the certificate and the key, each after the flag that a program has for it.
    pub(crate) fn flags(&self, flags: [&str; 3]) -> Vec<String> {
        let files = [&self.ca, &self.cert, &self.key];
        flags.into_iter().zip(files).flat_map(|(flag, file)| [flag.into(), file.display().to_string()]).collect()
    }
}
