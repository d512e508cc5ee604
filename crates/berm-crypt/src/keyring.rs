//! A method with its fallbacks, and OpenTofu's envelope around what they encrypt.

use crate::Result;
use crate::key::Notes;
use crate::method::AesGcm;
use base64::prelude::{BASE64_STANDARD, Engine};
use berm_state::{Cipher, Label, Opened, is_encrypted};
use serde::{Deserialize, Serialize};

const VERSION: &str = "v0";

pub struct Keyring {
    /// The first writes, and all read. `None` is the method `unencrypted`.
    pub methods: Vec<Option<AesGcm>>,
}

#[derive(Serialize, Deserialize)]
struct Envelope {
    #[serde(flatten)]
    label: Option<Label>,
    meta: Notes,
    encrypted_data: String,
    encryption_version: String,
}

impl Cipher for Keyring {
    fn seal(&self, content: &[u8], label: Option<Label>) -> Result<Option<Vec<u8>>> {
        // Only the first method writes. The others are fallbacks, for reading what it replaces.
        let Some(Some(method)) = self.methods.first() else {
            return Ok(None);
        };
        let (meta, message) = method.encrypt(content)?;
        let encrypted_data = BASE64_STANDARD.encode(message);
        let encryption_version = VERSION.to_owned();
        serde_json::to_vec(&Envelope {
            label,
            meta,
            encrypted_data,
            encryption_version,
        })
        .map(Some)
        .map_err(|error| error.to_string())
    }

    fn open<'a>(&self, stored: &'a [u8]) -> Result<Opened<'a>> {
        if is_encrypted(stored) {
            return self.decrypt(stored);
        }
        // Whoever can write the file could otherwise put a plain one of their own in its place.
        let refusal = "it is not encrypted, although the configuration says that it must be. To encrypt it, add a \
                       fallback with the method `unencrypted` for one apply";
        let position = self
            .methods
            .iter()
            .position(Option::is_none)
            .ok_or(refusal)?;
        Ok(Opened {
            content: stored.into(),
            outdated: position > 0,
        })
    }

    fn encrypts(&self) -> bool {
        self.methods.first().is_some_and(Option::is_some)
    }
}

impl Keyring {
    fn decrypt(&self, stored: &[u8]) -> Result<Opened<'static>> {
        let damaged = "its envelope is damaged";
        let envelope: Envelope = serde_json::from_slice(stored).map_err(|_| damaged)?;
        if envelope.encryption_version != VERSION {
            return Err(format!(
                "it has encryption version {:?}, and berm reads {VERSION}",
                envelope.encryption_version
            ));
        }
        let message = BASE64_STANDARD
            .decode(&envelope.encrypted_data)
            .map_err(|_| damaged)?;
        let mut faults = Vec::new();
        for (position, method) in self.methods.iter().enumerate() {
            match method
                .as_ref()
                .map(|method| method.decrypt(&envelope.meta, &message))
            {
                Some(Ok(content)) => {
                    return Ok(Opened {
                        content: content.into(),
                        outdated: position > 0,
                    });
                }
                Some(Err(fault)) => faults.push(fault),
                None => {}
            }
        }
        Err(if faults.is_empty() {
            "it is encrypted, and the configuration names no method that decrypts it".to_owned()
        } else {
            format!("it cannot be decrypted: {}", faults.join("; "))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::key::{Derivation, Key, Secret, Source};

    fn keyring(key_length: u16) -> Keyring {
        let secret = Secret::Passphrase("a passphrase".to_owned());
        let derivation = Derivation {
            secret,
            iterations: 2,
            hash_function: "sha256".into(),
            key_length,
            salt_length: 8,
        };
        let key = Key {
            name: "k".to_owned(),
            source: Source::Pbkdf2(derivation),
        };
        Keyring {
            methods: vec![Some(AesGcm::new(key, vec![1]))],
        }
    }

    #[test]
    fn a_changed_byte_never_opens_as_other_content() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let content: Vec<u8> = (0..rng.usize(..100)).map(|_| rng.u8(..)).collect();
            let length = rng.choice([16, 24, 32]).unwrap();
            let mut sealed = keyring(length).seal(&content, None).unwrap().unwrap();
            assert_eq!(keyring(length).open(&sealed).unwrap().content, content);
            let position = rng.usize(..sealed.len());
            sealed[position] = rng.alphanumeric() as u8;
            assert!(
                keyring(length)
                    .open(&sealed)
                    .ok()
                    .is_none_or(|opened| opened.content == content)
            );
        }
    }
}
