//! One workspace's blob. Its lock is a lease without an end, and its metadata says who holds that.

use super::Azure;
use super::container::{Call, error_code};
use crate::error::failed;
use crate::oauth::{Headers, header};
use base64::prelude::{BASE64_STANDARD, Engine};
use berm_http::Reply;
use berm_state::{LockInfo, Remote, Result, StateError};
use md5::{Digest, Md5};
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

const HOLDER: &str = "x-ms-meta-terraformlockid";
const NOT_FOUND: &[&str] = &["BlobNotFound"];
const CONDITION_FAILED: &[&str] = &["ConditionNotMet", "BlobAlreadyExists"];

pub struct Blob {
    backend: Arc<Azure>,
    name: String,
    seen: Mutex<Seen>,
    has_snapshot: AtomicBool,
}

/// What the last read found.
#[derive(Clone, Default)]
struct Seen {
    /// `None` if there was no blob.
    tag: Option<String>,
    /// A write replaces all metadata, so it must repeat this.
    metadata: Headers,
}

fn metadata(reply: &Reply) -> Headers {
    let own = reply
        .headers
        .iter()
        .filter(|(name, _)| name.as_str().starts_with("x-ms-meta-"));
    own.map(|(name, value)| header(name.as_str(), String::from_utf8_lossy(value.as_bytes())))
        .collect()
}

fn holder(properties: &Reply) -> Option<Box<LockInfo>> {
    serde_json::from_slice(&BASE64_STANDARD.decode(properties.header(HOLDER)?).ok()?).ok()
}

impl Blob {
    pub fn new(name: String, backend: Arc<Azure>) -> Self {
        Self {
            backend,
            name,
            seen: Mutex::default(),
            has_snapshot: AtomicBool::new(false),
        }
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn send(&self, verb: &str, call: Call) -> Result<Reply> {
        self.backend.container.send(
            verb,
            Call {
                blob: &self.name,
                ..call
            },
        )
    }

    /// With `HEAD`, only the properties. `None` if the container has no such blob.
    fn read(&self, method: &str) -> Result<Option<Reply>> {
        let reply = self.send(
            "read",
            Call {
                method,
                tolerated: NOT_FOUND,
                ..Call::default()
            },
        )?;
        Ok(if error_code(&reply).is_none() {
            Some(reply)
        } else {
            None
        })
    }

    /// Writes only over what was `seen`, and says whether it did.
    fn write(&self, body: &[u8], seen: Seen, tolerated: &[&str]) -> Result<bool> {
        let mut headers = [seen.metadata, self.backend.lease_header(&self.name)].concat();
        headers.push(seen.tag.map_or_else(
            || header("if-none-match", "*"),
            |tag| header("if-match", tag),
        ));
        headers.push(header("x-ms-blob-type", "BlockBlob"));
        headers.push(header("content-type", "application/json"));
        headers.push(header(
            "content-md5",
            BASE64_STANDARD.encode(Md5::digest(body)),
        ));
        Ok(error_code(&self.send(
            "write",
            Call {
                method: "PUT",
                headers,
                body,
                tolerated,
                ..Call::default()
            },
        )?)
        .is_none())
    }

    fn lease(&self, verb: &str, headers: Headers, tolerated: &[&str]) -> Result<Reply> {
        self.send(
            verb,
            Call {
                method: "PUT",
                options: &[("comp", "lease")],
                headers,
                tolerated,
                ..Call::default()
            },
        )
    }

    /// Keeps the other metadata of `properties`.
    fn set_holder(&self, properties: &Reply, lease: &str, holder: Option<&LockInfo>) -> Result<()> {
        let mut headers = metadata(properties);
        headers.retain(|(name, _)| name != HOLDER);
        headers
            .extend(holder.map(|holder| header(HOLDER, BASE64_STANDARD.encode(holder.to_json()))));
        headers.push(header("x-ms-lease-id", lease));
        self.send(
            "note the lock on",
            Call {
                method: "PUT",
                options: &[("comp", "metadata")],
                headers,
                ..Call::default()
            },
        )
        .map(drop)
    }

    fn release(&self, id: &str) -> Result<()> {
        self.lease(
            "unlock",
            vec![
                header("x-ms-lease-action", "release"),
                header("x-ms-lease-id", id),
            ],
            &[],
        )?;
        self.backend.leases().remove(&self.name);
        Ok(())
    }

    /// One for each run, of the state that it began with, since a run writes many times.
    fn snapshot(&self) -> Result<()> {
        if self.backend.takes_snapshots && !self.has_snapshot.load(Ordering::SeqCst) {
            let options = &[("comp", "snapshot")];
            let headers = self.backend.lease_header(&self.name);
            self.send(
                "take a snapshot of",
                Call {
                    method: "PUT",
                    options,
                    headers,
                    tolerated: NOT_FOUND,
                    ..Call::default()
                },
            )?;
            self.has_snapshot.store(true, Ordering::SeqCst);
        }
        Ok(())
    }
}

impl fmt::Display for Blob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let container = &self.backend.container;
        write!(
            f,
            "azurerm://{}/{}/{}",
            container.account, container.name, self.name
        )?;
        if container.cloud.name != "public" {
            write!(f, " in {}", container.cloud.name)?;
        }
        Ok(())
    }
}

impl Remote for Blob {
    fn get(&self) -> Result<Option<Vec<u8>>> {
        let Some(reply) = self.read("GET")? else {
            *self.seen() = Seen::default();
            return Ok(None);
        };
        let tag = reply
            .header("etag")
            .ok_or_else(|| failed(format!("read {self}"), "the answer has no entity tag"))?;
        *self.seen() = Seen {
            tag: Some(tag.to_owned()),
            metadata: metadata(&reply),
        };
        Ok(Some(reply.body).filter(|content| !content.is_empty()))
    }

    fn put(&self, content: &[u8], _: Option<&[u8]>) -> Result<bool> {
        self.snapshot()?;
        let seen = self.seen().clone();
        if self.write(content, seen, CONDITION_FAILED)? {
            return Ok(true);
        }
        // A request that is repeated finds what its first attempt wrote.
        Ok(self.read("GET")?.is_some_and(|reply| reply.body == content))
    }

    fn lock(&self, info: &LockInfo, _: &dyn Fn() -> Result<Vec<u8>>) -> Result<()> {
        // Only a blob can have a lease. An empty one is no state, and another run may have made and leased it first.
        if self.read("HEAD")?.is_none() {
            self.write(
                &[],
                Seen::default(),
                &[CONDITION_FAILED, &["LeaseIdMissing"]].concat(),
            )?;
        }
        // Asking again with the same id succeeds, so a repeated request does no harm.
        let headers = vec![
            header("x-ms-lease-action", "acquire"),
            header("x-ms-lease-duration", "-1"),
            header("x-ms-proposed-lease-id", &info.id),
        ];
        let reply = self.lease("lock", headers, &["LeaseAlreadyPresent"])?;
        if error_code(&reply).is_some() {
            let holder = self.read("HEAD")?.as_ref().and_then(holder);
            return Err(StateError::LockedRemotely {
                place: self.to_string(),
                holder,
            });
        }
        self.backend
            .leases()
            .insert(self.name.clone(), info.id.clone());
        let note = || {
            self.set_holder(
                &self
                    .read("HEAD")?
                    .ok_or_else(|| failed(format!("lock {self}"), "it is gone"))?,
                &info.id,
                Some(info),
            )
        };
        // Nobody could tell whose lease it is, nor so end it.
        note().inspect_err(|_| _ = self.release(&info.id))
    }

    fn unlock(&self, id: &str) -> Result<()> {
        // Deleting a workspace ends its lease.
        let Some(properties) = self.read("HEAD")? else {
            return Ok(());
        };
        if properties.header("x-ms-lease-status") != Some("locked") {
            return Err(failed(format!("unlock {self}"), "it is not locked"));
        }
        if let Some(holder) = holder(&properties).filter(|holder| holder.id != id) {
            return Err(StateError::LockedRemotely {
                place: self.to_string(),
                holder: Some(holder),
            });
        }
        self.set_holder(&properties, id, None)?;
        self.release(id)
    }
}
