//! TLS for each `sslmode`.

use berm_http::{Certificate, Issuers};
use rustls::ClientConfig;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;

pub struct Tls {
    pub check_issuer: bool,
    pub check_name: bool,
    /// The path of the trusted certificates.
    pub roots: Option<String>,
    /// The client's certificates and its key.
    pub identity: Option<(String, String)>,
    /// Whether `roots` and `identity` hold PEM text, and not paths.
    pub is_inline: bool,
}

type Fallible<T> = Result<T, Box<dyn std::error::Error>>;

impl Tls {
    pub fn config(&self) -> Fallible<ClientConfig> {
        let issuers = match self.roots.as_deref() {
            _ if !self.check_issuer => Issuers::Any,
            None | Some("system") => Issuers::System,
            Some(roots) => Issuers::Only(self.certificates("sslrootcert", roots)?),
        };
        let mut identity = None;
        if let Some((chain, key)) = &self.identity {
            let key = PrivateKeyDer::from_pem_slice(&self.read("sslkey", key)?)
                .map_err(|_| "sslkey has no private key in PEM")?;
            identity = Some((self.certificates("sslcert", chain)?, key));
        }
        Ok(berm_http::client_config(
            issuers,
            self.check_name,
            identity,
        )?)
    }

    fn certificates(&self, option: &str, value: &str) -> Fallible<Vec<Certificate>> {
        let text = self.read(option, value)?;
        let certificates: Result<Vec<_>, _> = Certificate::pem_slice_iter(&text).collect();
        match certificates {
            Ok(certificates) if !certificates.is_empty() => Ok(certificates),
            _ => Err(format!("{option} has no certificates in PEM").into()),
        }
    }

    /// No error quotes `value`, since a key may have been put where its path belongs.
    fn read(&self, option: &str, value: &str) -> Fallible<Vec<u8>> {
        if self.is_inline {
            return Ok(value.into());
        }
        Ok(std::fs::read(value)
            .map_err(|error| format!("the file that {option} names cannot be read: {error}"))?)
    }
}
