//! An application's certificate and private key, which come together in a PKCS #12 file.

use crate::error::failed;
use crate::home::in_home;
use crate::jwt;
use crate::settings::Settings;
use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use aws_lc_rs::signature::RsaKeyPair;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use berm_state::Result;
use p12_keystore::Pkcs12Archive;
use p12_keystore::error::Error;
use serde_json::json;

const ACTION: &str = "use the client certificate";
/// An assertion is traded for a token at once.
const LIFE_IN_SECONDS: u64 = 600;

/// Has no `Debug`, since it is a secret.
pub struct ClientCertificate {
    source: Source,
    password: String,
}

enum Source {
    Base64(String),
    File(String),
}

impl ClientCertificate {
    /// Reads no file. `None` if no certificate is set up.
    pub fn new(settings: &mut Settings) -> Result<Option<Self>> {
        let text = settings.text("client_certificate", &["ARM_CLIENT_CERTIFICATE"])?;
        let path = settings.text("client_certificate_path", &["ARM_CLIENT_CERTIFICATE_PATH"])?;
        let password = settings.text(
            "client_certificate_password",
            &["ARM_CLIENT_CERTIFICATE_PASSWORD"],
        )?;
        let source = text.map(Source::Base64).or(path.map(Source::File));
        Ok(source.map(|source| Self {
            source,
            password: password.unwrap_or_default(),
        }))
    }

    /// What the application sends to `token_url` in place of a secret.
    pub fn assertion(&self, client_id: &str, token_url: &str) -> Result<String> {
        let archive = self.open()?;
        let incomplete = || failed(ACTION, "it holds no private key with its certificate");
        let key = archive.keys.first().ok_or_else(incomplete)?;
        // An id pairs the key with its certificate. In a file without ids, that is the first one.
        let id = key.local_key_id.as_ref().map(|id| id.as_ref());
        let mut certificates = archive.certs.iter();
        let paired = certificates.find(|bag| bag.local_key_id.as_deref() == id);
        let certificate = &paired
            .or(archive.certs.first())
            .ok_or_else(incomplete)?
            .cert;
        let unusable = || failed(ACTION, "its key is no RSA key of at least 2048 bits");
        let key = RsaKeyPair::from_pkcs8(key.key.as_der()).map_err(|_| unusable())?;

        // Entra ID finds the certificate by its thumbprint, or for a trusted issuer by the certificate itself.
        let thumbprint = digest(&SHA1_FOR_LEGACY_USE_ONLY, certificate.as_der());
        let head = json!({
            "alg": jwt::ALGORITHM,
            "typ": "JWT",
            "x5t": BASE64_URL_SAFE_NO_PAD.encode(thumbprint),
            "x5c": [BASE64_STANDARD.encode(certificate.as_der())],
        });
        let issued = jwt::time_of_issue();
        let claims = json!({
            "aud": token_url,
            "iss": client_id,
            "sub": client_id,
            "jti": uuid::Uuid::new_v4().to_string(),
            "nbf": issued,
            "iat": issued,
            "exp": issued + LIFE_IN_SECONDS,
        });
        jwt::sign(&head, &claims, &key).ok_or_else(unusable)
    }

    fn open(&self) -> Result<Pkcs12Archive> {
        let bytes = match &self.source {
            Source::File(path) => std::fs::read(in_home(path))
                .map_err(|error| failed(format!("read {path}"), error))?,
            // The `base64` command breaks its output into lines.
            Source::Base64(text) => BASE64_STANDARD
                .decode(String::from_iter(text.split_whitespace()))
                .map_err(|_| failed(ACTION, "client_certificate is not in Base64"))?,
        };
        Pkcs12Archive::from_pkcs12(&bytes, &self.password).map_err(|error| {
            let cause = match error {
                Error::MacError(_) | Error::UnpadError => "client_certificate_password is wrong",
                Error::UnsupportedEncryptionScheme | Error::UnsupportedMacAlgorithm => {
                    "berm lacks the algorithm that protects it. Export it again with AES-256 and SHA-256"
                }
                _ => "it is no PKCS #12 (.pfx) file",
            };
            failed(ACTION, cause)
        })
    }
}
