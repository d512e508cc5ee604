//! AES-GCM. A message is a random nonce, the ciphertext and the tag.

use crate::key::{Key, Notes};
use crate::{Result, random};
use aws_lc_rs::aead::{
    AES_128_GCM, AES_192_GCM, AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey,
};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

/// A key is slow to get, so a run makes one for all that it writes, and remembers each that it has met.
pub struct AesGcm {
    key: Key,
    aad: Vec<u8>,
    keys: Mutex<Keys>,
}

#[derive(Default)]
struct Keys {
    own: Option<(Notes, Arc<LessSafeKey>)>,
    known: BTreeMap<Notes, Arc<LessSafeKey>>,
}

impl AesGcm {
    pub fn new(key: Key, aad: Vec<u8>) -> Self {
        Self {
            key,
            aad,
            keys: Mutex::default(),
        }
    }

    pub fn encrypt(&self, content: &[u8]) -> Result<(Notes, Vec<u8>)> {
        let (notes, key) = self.own_key()?;
        let nonce = random(NONCE_LEN)?;
        let mut sealed = content.to_vec();
        Nonce::try_assume_unique_for_key(&nonce)
            .and_then(|nonce| {
                key.seal_in_place_append_tag(nonce, Aad::from(&self.aad), &mut sealed)
            })
            .map_err(|_| "AES-GCM failed".to_owned())?;
        Ok((notes, [nonce, sealed].concat()))
    }

    pub fn decrypt(&self, notes: &Notes, message: &[u8]) -> Result<Vec<u8>> {
        let wrong = || {
            format!(
                "the key from {} is the wrong one, or the data is damaged",
                self.key.name
            )
        };
        let (nonce, sealed) = message.split_first_chunk::<NONCE_LEN>().ok_or_else(wrong)?;
        let key = self.stored_key(notes)?;
        let mut content = sealed.to_vec();
        let opened = key.open_in_place(
            Nonce::assume_unique_for_key(*nonce),
            Aad::from(&self.aad),
            &mut content,
        );
        let length = opened.map_err(|_| wrong())?.len();
        content.truncate(length);
        Ok(content)
    }

    fn own_key(&self) -> Result<(Notes, Arc<LessSafeKey>)> {
        let mut keys = self.keys.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(own) = &keys.own {
            return Ok(own.clone());
        }
        let mut notes = Notes::new();
        let key = prepare(&self.key.make(&mut notes)?)?;
        keys.known.insert(notes.clone(), key.clone());
        Ok(keys.own.insert((notes, key)).clone())
    }

    fn stored_key(&self, notes: &Notes) -> Result<Arc<LessSafeKey>> {
        let mut keys = self.keys.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(key) = keys.known.get(notes) {
            return Ok(key.clone());
        }
        let key = prepare(&self.key.recover(notes)?)?;
        keys.known.insert(notes.clone(), key.clone());
        Ok(key)
    }
}

fn prepare(bytes: &[u8]) -> Result<Arc<LessSafeKey>> {
    let key = [&AES_128_GCM, &AES_192_GCM, &AES_256_GCM]
        .into_iter()
        .find_map(|size| UnboundKey::new(size, bytes).ok());
    key.map(|key| LessSafeKey::new(key).into())
        .ok_or_else(|| "AES-GCM needs a key of 16, 24 or 32 bytes".to_owned())
}
