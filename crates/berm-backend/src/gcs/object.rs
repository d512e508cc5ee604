//! One workspace's object and its lock. Every write names the generation that it replaces.

use super::Gcs;
use super::bucket::{ENDPOINT, STATE_SUFFIX};
use crate::aws::encode;
use crate::error::failed;
use crate::oauth::{Headers, header, query, refusal};
use base64::prelude::{BASE64_STANDARD, Engine};
use berm_state::{LockInfo, Remote, Result, StateError};
use md5::{Digest, Md5};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// As a precondition, that there is no object.
const NO_GENERATION: &str = "0";

pub struct Object {
    backend: Arc<Gcs>,
    state_name: String,
    lock_name: String,
    /// That of the last read.
    generation: Mutex<String>,
}

struct Stored {
    content: Vec<u8>,
    generation: String,
}

impl Object {
    pub fn new(stem: String, backend: Arc<Gcs>) -> Self {
        let generation = Mutex::new(NO_GENERATION.to_owned());
        Self {
            backend,
            state_name: format!("{stem}{STATE_SUFFIX}"),
            lock_name: format!("{stem}.tflock"),
            generation,
        }
    }

    fn generation(&self) -> MutexGuard<'_, String> {
        self.generation
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn read(&self, name: &str, headers: Headers) -> Result<Option<Stored>> {
        let action = self.backend.action("read", name);
        let url = format!("{}/{}?alt=media", self.backend.objects_url(), encode(name));
        let reply = self.backend.send(&action, "GET", &url, headers, &[])?;
        match (
            reply.status,
            reply.header("x-goog-generation").map(str::to_owned),
        ) {
            (200, Some(generation)) => Ok(Some(Stored {
                content: reply.body,
                generation,
            })),
            (200, None) => Err(failed(action, "the answer gives no generation")),
            (404, _) => Ok(None),
            _ => Err(refusal(&reply, &action)),
        }
    }

    /// Says whether the object still had that generation, and so was written.
    fn write(
        &self,
        name: &str,
        content: &[u8],
        generation: &str,
        kms_key: Option<&str>,
        mut headers: Headers,
    ) -> Result<bool> {
        let backend = &self.backend;
        let action = backend.action("write", name);
        let mut options = vec![
            ("uploadType", "media"),
            ("name", name),
            ("ifGenerationMatch", generation),
        ];
        options.extend(kms_key.map(|key| ("kmsKeyName", key)));
        let origin = backend.endpoint.origin().ascii_serialization();
        let url = format!(
            "{origin}/upload/storage/v1/b/{}/o?{}",
            encode(&backend.bucket),
            query(&options)
        );
        headers.push(header("content-type", "application/json"));
        headers.push(header(
            "x-goog-hash",
            format!("md5={}", BASE64_STANDARD.encode(Md5::digest(content))),
        ));
        let reply = backend.send(&action, "POST", &url, headers, content)?;
        match reply.status {
            200 => Ok(true),
            412 => Ok(false),
            _ => Err(refusal(&reply, &action)),
        }
    }

    /// Who holds the lock, and the generation of its object.
    fn holder(&self) -> Result<Option<(Box<LockInfo>, String)>> {
        let lock = self.read(&self.lock_name, Vec::new())?;
        Ok(lock.map(|lock| {
            (
                serde_json::from_slice(&lock.content).unwrap_or_default(),
                lock.generation,
            )
        }))
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "gs://{}/{}", self.backend.bucket, self.state_name)?;
        if self.backend.endpoint.as_str() != ENDPOINT {
            write!(f, " at {}", berm_http::authority(&self.backend.endpoint))?;
        }
        Ok(())
    }
}

impl Remote for Object {
    fn get(&self) -> Result<Option<Vec<u8>>> {
        let Some(stored) = self.read(&self.state_name, self.backend.customer_key.clone())? else {
            // A missing bucket gives the same status, and must not pass for an empty state. Listing it fails.
            self.backend.list(&self.state_name)?;
            *self.generation() = NO_GENERATION.to_owned();
            return Ok(None);
        };
        *self.generation() = stored.generation;
        Ok(Some(stored.content).filter(|content| !content.is_empty()))
    }

    fn put(&self, content: &[u8], _: Option<&[u8]>) -> Result<bool> {
        let generation = self.generation().clone();
        let Gcs {
            kms_key,
            customer_key,
            ..
        } = &*self.backend;
        if self.write(
            &self.state_name,
            content,
            &generation,
            kms_key.as_deref(),
            customer_key.clone(),
        )? {
            return Ok(true);
        }
        // A request that is repeated finds what its first attempt wrote.
        Ok(self
            .read(&self.state_name, customer_key.clone())?
            .is_some_and(|stored| stored.content == content))
    }

    fn lock(&self, info: &LockInfo, _: &dyn Fn() -> Result<Vec<u8>>) -> Result<()> {
        if self.write(
            &self.lock_name,
            info.to_json().as_bytes(),
            NO_GENERATION,
            None,
            Vec::new(),
        )? {
            return Ok(());
        }
        match self.holder()?.map(|(holder, _)| holder) {
            // A request that is repeated finds the lock that its first attempt took.
            Some(holder) if holder.id == info.id => Ok(()),
            holder => Err(StateError::LockedRemotely {
                place: self.to_string(),
                holder,
            }),
        }
    }

    fn unlock(&self, id: &str) -> Result<()> {
        let (holder, generation) = self
            .holder()?
            .ok_or_else(|| failed(format!("unlock {self}"), "it is not locked"))?;
        // Terraform shows the generation as the lock's id.
        if holder.id != id && generation != id {
            return Err(StateError::LockedRemotely {
                place: self.to_string(),
                holder: Some(holder),
            });
        }
        self.backend.remove(&self.lock_name, Some(&generation))
    }
}
