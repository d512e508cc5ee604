//! One workspace's blob. Its lock is a lease without an end, and its metadata says who holds that.

use super::Azure;
use super::transport::unless;
use crate::error::failed;
use azure_core::http::{Etag, RequestContent};
use azure_storage_blob::models::{
    BlobClientAcquireLeaseOptions, BlobClientCreateSnapshotOptions, BlobClientDownloadOptions,
    BlobClientGetPropertiesResultHeaders, BlobClientSetMetadataOptions, BlobClientUploadOptions,
    LeaseStatus,
};
use base64::prelude::{BASE64_STANDARD, Engine};
use berm_state::{LockInfo, Remote, Result, StateError};
use md5::{Digest, Md5};
use std::collections::HashMap;
use std::fmt;
use std::num::NonZero;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

const HOLDER: &str = "terraformlockid";
pub const NOT_FOUND: &[&str] = &["BlobNotFound"];
const CONDITION_FAILED: &[&str] = &["ConditionNotMet", "BlobAlreadyExists"];
const LEASE_ENDED: &[&str] = &[
    "LeaseIdMismatchWithLeaseOperation",
    "LeaseNotPresentWithLeaseOperation",
];
const LEASE_WITHOUT_END: i32 = -1;
/// The most that berm reads. The crate's default would split a read, which then fails if another run writes meanwhile.
const MAX_STATE_BYTES: usize = 2 << 30;

type Metadata = HashMap<String, String>;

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
    tag: Option<Etag>,
    /// A write replaces all metadata, so it must repeat this.
    metadata: Metadata,
}

struct Properties {
    is_leased: bool,
    metadata: Metadata,
}

impl Properties {
    fn holder(&self) -> Option<Box<LockInfo>> {
        let json = BASE64_STANDARD.decode(self.metadata.get(HOLDER)?).ok()?;
        serde_json::from_slice(&json).ok()
    }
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

    /// `None` if the container has no such blob.
    fn properties(&self) -> Result<Option<Properties>> {
        let container = &self.backend.container;
        container.call("read", &self.name, async |client| {
            let Some(answer) = unless(NOT_FOUND, client.get_properties(None).await)? else {
                return Ok(None);
            };
            Ok(Some(Properties {
                is_leased: answer.lease_status()? == Some(LeaseStatus::Locked),
                metadata: answer.metadata()?,
            }))
        })
    }

    /// `None` if the container has no such blob.
    fn read(&self) -> Result<Option<(Vec<u8>, Seen)>> {
        let options = BlobClientDownloadOptions {
            partition_size: NonZero::new(MAX_STATE_BYTES),
            ..Default::default()
        };
        let container = &self.backend.container;
        container.call("read", &self.name, async |client| {
            let Some(answer) = unless(NOT_FOUND, client.download(Some(options)).await)? else {
                return Ok(None);
            };
            let seen = Seen {
                tag: answer.properties.etag,
                metadata: answer.properties.metadata,
            };
            Ok(Some((answer.body.collect().await?.into(), seen)))
        })
    }

    /// Writes only over what was `seen`, and says whether it did.
    fn write(&self, content: &[u8], seen: Seen, tolerated: &[&str]) -> Result<bool> {
        let options = BlobClientUploadOptions {
            if_none_match: seen.tag.is_none().then(|| "*".into()),
            if_match: seen.tag,
            lease_id: self.backend.lease_of(&self.name),
            metadata: Some(seen.metadata),
            blob_content_type: Some("application/json".to_owned()),
            blob_content_md5: Some(Md5::digest(content).to_vec()),
            // Azure checks the digest only of a blob that comes in one request.
            partition_size: Some(NonZero::<u64>::MAX),
            ..Default::default()
        };
        let content = RequestContent::from(content.to_vec());
        let container = &self.backend.container;
        container.call("write", &self.name, async |client| {
            Ok(unless(tolerated, client.upload(content, Some(options)).await)?.is_some())
        })
    }

    /// Says whether the lease was free. Asking again with the same id succeeds, so a repeated request does no harm.
    fn acquire(&self, id: &str) -> Result<bool> {
        let options = BlobClientAcquireLeaseOptions {
            proposed_lease_id: Some(id.to_owned()),
            ..Default::default()
        };
        let container = &self.backend.container;
        container.call("lock", &self.name, async |client| {
            let answer = client.acquire_lease(LEASE_WITHOUT_END, Some(options)).await;
            Ok(unless(&["LeaseAlreadyPresent"], answer)?.is_some())
        })
    }

    /// Keeps the rest of `metadata`.
    fn set_holder(
        &self,
        mut metadata: Metadata,
        lease: &str,
        holder: Option<&LockInfo>,
    ) -> Result<()> {
        match holder {
            Some(holder) => {
                metadata.insert(HOLDER.to_owned(), BASE64_STANDARD.encode(holder.to_json()))
            }
            None => metadata.remove(HOLDER),
        };
        let options = BlobClientSetMetadataOptions {
            lease_id: Some(lease.to_owned()),
            ..Default::default()
        };
        let container = &self.backend.container;
        container.call("note the lock on", &self.name, async |client| {
            client
                .set_metadata(&metadata, Some(options))
                .await
                .map(drop)
        })
    }

    /// For a lease that is known to have had this id. A request that is repeated finds it ended by its first attempt.
    fn release(&self, id: &str) -> Result<()> {
        let container = &self.backend.container;
        container.call("unlock", &self.name, async |client| {
            unless(LEASE_ENDED, client.release_lease(id.to_owned(), None).await)
        })?;
        self.backend.leases().remove(&self.name);
        Ok(())
    }

    /// One for each run, of the state that it began with, since a run writes many times.
    fn snapshot(&self) -> Result<()> {
        if !self.backend.takes_snapshots || self.has_snapshot.load(Ordering::SeqCst) {
            return Ok(());
        }
        let options = BlobClientCreateSnapshotOptions {
            lease_id: self.backend.lease_of(&self.name),
            ..Default::default()
        };
        let container = &self.backend.container;
        container.call("take a snapshot of", &self.name, async |client| {
            unless(NOT_FOUND, client.create_snapshot(Some(options)).await)
        })?;
        self.has_snapshot.store(true, Ordering::SeqCst);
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
        let Some((content, seen)) = self.read()? else {
            *self.seen() = Seen::default();
            return Ok(None);
        };
        if seen.tag.is_none() {
            return Err(failed(
                format!("read {self}"),
                "the answer has no entity tag",
            ));
        }
        *self.seen() = seen;
        Ok(Some(content).filter(|content| !content.is_empty()))
    }

    fn put(&self, content: &[u8], _: Option<&[u8]>) -> Result<bool> {
        self.snapshot()?;
        let seen = self.seen().clone();
        if self.write(content, seen, CONDITION_FAILED)? {
            return Ok(true);
        }
        // A request that is repeated finds what its first attempt wrote.
        Ok(self.read()?.is_some_and(|(stored, _)| stored == content))
    }

    fn lock(&self, info: &LockInfo, _: &dyn Fn() -> Result<Vec<u8>>) -> Result<()> {
        // Only a blob can have a lease. An empty one is no state, and another run may have made and leased it first.
        if self.properties()?.is_none() {
            self.write(
                &[],
                Seen::default(),
                &[CONDITION_FAILED, &["LeaseIdMissing"]].concat(),
            )?;
        }
        if !self.acquire(&info.id)? {
            let holder = self.properties()?.as_ref().and_then(Properties::holder);
            return Err(StateError::LockedRemotely {
                place: self.to_string(),
                holder,
            });
        }
        self.backend
            .leases()
            .insert(self.name.clone(), info.id.clone());
        let note = || {
            let gone = || failed(format!("lock {self}"), "it is gone");
            let properties = self.properties()?.ok_or_else(gone)?;
            self.set_holder(properties.metadata, &info.id, Some(info))
        };
        // Nobody could tell whose lease it is, nor so end it.
        note().inspect_err(|_| _ = self.release(&info.id))
    }

    fn unlock(&self, id: &str) -> Result<()> {
        // Deleting a workspace ends its lease.
        let Some(properties) = self.properties()? else {
            return Ok(());
        };
        if !properties.is_leased {
            return Err(failed(format!("unlock {self}"), "it is not locked"));
        }
        if let Some(holder) = properties.holder().filter(|holder| holder.id != id) {
            return Err(StateError::LockedRemotely {
                place: self.to_string(),
                holder: Some(holder),
            });
        }
        // This fails unless the lease has that id, even if no holder is noted.
        self.set_holder(properties.metadata, id, None)?;
        self.release(id)
    }
}
