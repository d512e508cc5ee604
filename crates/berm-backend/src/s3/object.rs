//! One workspace's object, its locks, and the digest of it that Terraform keeps in DynamoDB.

use super::S3;
use super::bucket::{Call, Headers};
use crate::error::failed;
use base64::prelude::{BASE64_STANDARD, Engine};
use berm_http::Reply;
use berm_state::{LockInfo, Remote, Result, StateError};
use md5::{Digest, Md5};
use serde_json::{Value, json};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// A writer sets the digest just after the object, so a reader without the lock may come between the two.
const DIGEST_ATTEMPTS: usize = 4;
const DIGEST_PAUSE: Duration = Duration::from_millis(500);

/// S3 answers 409 to one of two conditional writes that race.
const CONDITION_FAILED: &[u16] = &[409, 412];
/// With those of an object that is gone, and of stores that do not take the condition.
const CONDITION_REFUSED: &[u16] = &[400, 404, 409, 412, 501];

pub struct Object {
    backend: Arc<S3>,
    key: String,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    /// The entity tag of the last read.
    tag: Option<String>,
    /// Whether the store has refused a condition that held.
    lacks_conditions: bool,
}

fn content(reply: Reply) -> Option<Vec<u8>> {
    (reply.status != 404 && !reply.body.is_empty()).then_some(reply.body)
}

fn read(backend: &S3, key: &str) -> Result<Reply> {
    backend.bucket.send(Call {
        method: "GET",
        key,
        headers: backend.customer_key.clone(),
        tolerated: &[404],
        ..Call::default()
    })
}

/// Says whether it was written, or met one of the statuses in `tolerated`.
fn write(
    backend: &S3,
    key: &str,
    body: &[u8],
    mut headers: Headers,
    tolerated: &[u16],
) -> Result<bool> {
    headers.push(("content-type".to_owned(), "application/json".to_owned()));
    headers.push((
        "content-md5".to_owned(),
        BASE64_STANDARD.encode(Md5::digest(body)),
    ));
    Ok(backend
        .bucket
        .send(Call {
            method: "PUT",
            key,
            query: "",
            headers,
            body,
            tolerated,
        })?
        .status
        / 100
        == 2)
}

pub(super) fn remove(backend: &S3, key: &str) -> Result<()> {
    backend
        .bucket
        .send(Call {
            method: "DELETE",
            key,
            ..Call::default()
        })
        .map(drop)
}

/// Calls DynamoDB about the item of `key`. `None` without a table, or if a condition in `input` does not hold.
fn item(
    backend: &S3,
    operation: &str,
    key: &str,
    input: impl FnOnce(Value) -> Value,
) -> Result<Option<Value>> {
    let Some(table) = &backend.table else {
        return Ok(None);
    };
    let mut input = input(json!({ "S": format!("{}/{key}", backend.bucket.name) }));
    input
        .as_object_mut()
        .map(|fields| fields.insert("TableName".to_owned(), table.as_str().into()));
    backend.bucket.aws.call(
        "dynamodb",
        "1.0",
        &format!("DynamoDB_20120810.{operation}"),
        &input,
    )
}

fn attribute(backend: &S3, key: &str, name: &str) -> Result<Option<String>> {
    let found = item(
        backend,
        "GetItem",
        key,
        |id| json!({ "Key": { "LockID": id }, "ConsistentRead": true }),
    )?;
    Ok(found.and_then(|found| {
        Some(
            found
                .pointer(&format!("/Item/{name}/S"))?
                .as_str()?
                .to_owned(),
        )
    }))
}

pub(super) fn forget_digest(backend: &S3, key: &str) -> Result<()> {
    item(
        backend,
        "DeleteItem",
        &format!("{key}-md5"),
        |id| json!({ "Key": { "LockID": id } }),
    )
    .map(drop)
}

/// The header that lets a write replace only the object with that entity tag, or only no object.
fn condition(tag: Option<String>) -> (String, String) {
    tag.map_or(("if-none-match".to_owned(), "*".to_owned()), |tag| {
        ("if-match".to_owned(), tag)
    })
}

impl Object {
    pub fn new(key: String, backend: Arc<S3>) -> Self {
        Self {
            backend,
            key,
            seen: Mutex::default(),
        }
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Many stores that speak S3's protocol refuse conditions, or get them wrong. A second read tells that from a race.
    fn replace(&self, new: &[u8], former: Option<&[u8]>) -> Result<bool> {
        let headers = &self.backend.on_state_write;
        if !self.seen().lacks_conditions {
            let conditional = [&headers[..], &[condition(self.seen().tag.clone())]].concat();
            if write(
                &self.backend,
                &self.key,
                new,
                conditional,
                CONDITION_REFUSED,
            )? {
                return Ok(true);
            }
            let found = content(read(&self.backend, &self.key)?);
            // Somebody has written since the read. That may be an attempt of this very request whose answer was lost.
            if found.as_deref() != former {
                return Ok(found.as_deref() == Some(new));
            }
        }
        // The store has refused a condition on an unchanged object, now or earlier. So only the caller's read guards this write.
        write(&self.backend, &self.key, new, headers.clone(), &[])
            .inspect(|_| self.seen().lacks_conditions = true)
    }

    fn lock_key(&self) -> String {
        format!("{}.tflock", self.key)
    }

    fn file_holder(&self) -> Result<Option<Box<LockInfo>>> {
        Ok(content(read(&self.backend, &self.lock_key())?)
            .map(|bytes| serde_json::from_slice(&bytes).unwrap_or_default()))
    }

    fn table_holder(&self) -> Result<Option<Box<LockInfo>>> {
        Ok(attribute(&self.backend, &self.key, "Info")?
            .map(|text| serde_json::from_str(&text).unwrap_or_default()))
    }

    /// A request that is repeated finds the lock that its first attempt took, so a lock with our id is ours.
    fn unless_other(&self, holder: Option<Box<LockInfo>>, id: &str) -> Result<()> {
        if holder.as_ref().is_some_and(|holder| holder.id == id) {
            Ok(())
        } else {
            Err(StateError::LockedRemotely {
                place: self.to_string(),
                holder,
            })
        }
    }

    fn lock_table(&self, info: &LockInfo) -> Result<()> {
        let condition = "attribute_not_exists(LockID)";
        let input = |id| json!({ "Item": { "LockID": id, "Info": { "S": info.to_json() } }, "ConditionExpression": condition });
        if self.backend.table.is_none()
            || item(&self.backend, "PutItem", &self.key, input)?.is_some()
        {
            return Ok(());
        }
        self.unless_other(self.table_holder()?, &info.id)
    }

    fn remove_lock_file(&self) -> Result<()> {
        remove(&self.backend, &self.lock_key())
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "s3://{}/{}", self.backend.bucket.name, self.key)?;
        self.backend
            .bucket
            .aws
            .client
            .endpoints
            .custom("s3")
            .iter()
            .try_for_each(|url| write!(f, " at {}", berm_http::authority(url)))
    }
}

impl Remote for Object {
    fn get(&self) -> Result<Option<Vec<u8>>> {
        for _ in 0..DIGEST_ATTEMPTS {
            let reply = read(&self.backend, &self.key)?;
            self.seen().tag = if reply.status == 404 {
                None
            } else {
                reply.header("etag").map(str::to_owned)
            };
            let content = content(reply);
            let actual = content
                .as_ref()
                .map(|bytes| format!("{:x}", Md5::digest(bytes)));
            if attribute(&self.backend, &format!("{}-md5", self.key), "Digest")?
                .is_none_or(|digest| digest.is_empty() || Some(digest) == actual)
            {
                return Ok(content);
            }
            std::thread::sleep(DIGEST_PAUSE);
        }
        let item = format!("{}/{}-md5", self.backend.bucket.name, self.key);
        Err(failed(
            format!("read {self}"),
            format!(
                "it does not have the digest that DynamoDB expects. If the object is right, delete the item {item:?}"
            ),
        ))
    }

    /// The old digest goes first, so that a crash never leaves one that the object does not match.
    fn put(&self, content: &[u8], former: Option<&[u8]>) -> Result<bool> {
        forget_digest(&self.backend, &self.key)?;
        if !self.replace(content, former)? {
            return Ok(false);
        }
        let input = |id| json!({ "Item": { "LockID": id, "Digest": { "S": format!("{:x}", Md5::digest(content)) } } });
        item(
            &self.backend,
            "PutItem",
            &format!("{}-md5", self.key),
            input,
        )
        .map(|_| true)
    }

    fn lock(&self, info: &LockInfo, _: &dyn Fn() -> Result<Vec<u8>>) -> Result<()> {
        if !self.backend.use_lock_file {
            return self.lock_table(info);
        }
        let headers = [&self.backend.on_lock_write[..], &[condition(None)]].concat();
        if !write(
            &self.backend,
            &self.lock_key(),
            info.to_json().as_bytes(),
            headers,
            CONDITION_FAILED,
        )? {
            self.unless_other(self.file_holder()?, &info.id)?;
        }
        // A run that cannot get both locks must keep neither, since it will not call `unlock`.
        self.lock_table(info)
            .inspect_err(|_| _ = self.remove_lock_file())
    }

    fn unlock(&self, id: &str) -> Result<()> {
        let by_file = self
            .backend
            .use_lock_file
            .then(|| self.file_holder())
            .transpose()?
            .flatten();
        let by_table = self.table_holder()?;
        if by_file.is_none()
            && by_table.is_none()
            && (self.backend.use_lock_file || self.backend.table.is_some())
        {
            return Err(failed(format!("unlock {self}"), "it is not locked"));
        }
        if by_file.is_some() {
            // Neither delete has a condition, so the id is compared first, or another run's lock would go.
            self.unless_other(by_file, id)
                .and_then(|()| self.remove_lock_file())?;
        }
        if by_table.is_some() {
            self.unless_other(by_table, id)?;
            item(
                &self.backend,
                "DeleteItem",
                &self.key,
                |id| json!({ "Key": { "LockID": id } }),
            )?;
        }
        Ok(())
    }
}
