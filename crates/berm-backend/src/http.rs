//! The `http` backend: one state at one address, with optional locking.

use crate::error::{refused, unavailable};
use crate::service::Service;
use crate::settings::Settings;
use base64::prelude::{BASE64_STANDARD, Engine};
use berm_http::{Reply, Request, Sender, Trust, Url};
use berm_state::{DEFAULT_WORKSPACE, LockInfo, Remote, Result, StateError};
use md5::{Digest, Md5};
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub struct Http {
    address: Url,
    update_method: String,
    /// Each with its method.
    lock: Option<(Url, String)>,
    unlock: Option<(Url, String)>,
    headers: Vec<(String, String)>,
    sender: Sender,
    held: Mutex<Option<LockInfo>>,
}

impl Http {
    pub fn new(settings: &mut Settings) -> Result<Self> {
        let mut text = |name| settings.text(name, &[&variable(name)]);
        let address = text("address")?;
        let lock = text("lock_address")?;
        let unlock = text("unlock_address")?;
        let update_method = text("update_method")?;
        let lock_method = text("lock_method")?;
        let unlock_method = text("unlock_method")?;
        let username = text("username")?;
        let password = text("password")?.unwrap_or_default();
        let sender = sender(settings)?;
        let mut headers = Vec::from_iter(settings.map("headers")?);
        let basic = username.map(|name| {
            format!(
                "Basic {}",
                BASE64_STANDARD.encode(format!("{name}:{password}"))
            )
        });
        headers.extend(basic.map(|value| ("authorization".to_owned(), value)));
        let url = |text: String| {
            Url::parse(&text)
                .ok()
                .filter(|url| matches!(url.scheme(), "http" | "https"))
                .ok_or_else(|| settings.invalid("needs HTTP or HTTPS addresses"))
        };
        let endpoint = |address: Option<String>, method: Option<String>, usual: &str| {
            address
                .map(|address| Ok((url(address)?, method.unwrap_or_else(|| usual.to_owned()))))
                .transpose()
        };
        Ok(Self {
            address: url(
                address.ok_or_else(|| settings.invalid("needs the argument \"address\""))?
            )?,
            update_method: update_method.unwrap_or_else(|| "POST".to_owned()),
            lock: endpoint(lock, lock_method, "LOCK")?,
            unlock: endpoint(unlock, unlock_method, "UNLOCK")?,
            headers,
            sender,
            held: Mutex::default(),
        })
    }

    fn send(
        &self,
        action: &str,
        method: &str,
        url: &Url,
        body: &[u8],
        accepted: &[u16],
    ) -> Result<Reply> {
        let mut headers = self.headers.clone();
        if !body.is_empty() {
            headers.push(("content-type".to_owned(), "application/json".to_owned()));
            headers.push((
                "content-md5".to_owned(),
                BASE64_STANDARD.encode(Md5::digest(body)),
            ));
        }
        let reply = self
            .sender
            .send(&Request {
                method,
                url: url.as_str(),
                headers,
                body,
            })
            .map_err(|error| unavailable(action, error))?;
        if accepted.contains(&reply.status) {
            Ok(reply)
        } else {
            Err(refused(
                &reply,
                action,
                format!("{} answered {}", berm_http::shown(url), reply.status),
            ))
        }
    }

    fn held(&self) -> std::sync::MutexGuard<'_, Option<LockInfo>> {
        self.held
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}

/// The environment variable that stands in for an argument.
fn variable(name: &str) -> String {
    format!("TF_HTTP_{}", name.to_uppercase())
}

fn sender(settings: &mut Settings) -> Result<Sender> {
    let mut text = |name| settings.text(name, &[&variable(name)]);
    let roots = text("client_ca_certificate_pem")?;
    let chain = text("client_certificate_pem")?;
    let key = text("client_private_key_pem")?;
    if chain.is_some() != key.is_some() {
        return Err(settings
            .invalid("needs both client_certificate_pem and client_private_key_pem, or neither"));
    }
    let trust = Trust {
        roots,
        identity: chain.zip(key),
        insecure_skip_verify: settings.flag("skip_cert_verification", &[])?,
    };
    let mut number = |name| settings.parsed::<u32>(name, &[&variable(name)], "a number");
    let [least, most] = [
        number("retry_wait_min")?.unwrap_or(1),
        number("retry_wait_max")?.unwrap_or(30),
    ];
    let pauses = Duration::from_secs(least.into())..Duration::from_secs(most.into());
    Sender::new(&trust, number("retry_max")?.unwrap_or(2), pauses)
        .map_err(|cause| settings.invalid(format!("has a certificate or key that {cause}")))
}

impl fmt::Display for Http {
    /// The query may tell states apart, and may be secret, so it shows as a digest.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&berm_http::shown(&self.address))?;
        self.address
            .query()
            .iter()
            .try_for_each(|query| write!(f, "?{:.8x}", sha2::Sha256::digest(query)))
    }
}

impl Remote for Http {
    fn get(&self) -> Result<Option<Vec<u8>>> {
        let reply = self.send(
            "read the state",
            "GET",
            &self.address,
            &[],
            &[200, 204, 404],
        )?;
        Ok((reply.status == 200 && !reply.body.is_empty()).then_some(reply.body))
    }

    fn put(&self, content: &[u8], _: Option<&[u8]>) -> Result<bool> {
        let mut url = self.address.clone();
        self.held()
            .iter()
            .for_each(|info| _ = url.query_pairs_mut().append_pair("ID", &info.id));
        self.send(
            "write the state",
            &self.update_method,
            &url,
            content,
            &[200, 201, 204],
        )
        .map(|_| true)
    }

    fn lock(&self, info: &LockInfo, _: &dyn Fn() -> Result<Vec<u8>>) -> Result<()> {
        let Some((url, method)) = &self.lock else {
            return Ok(());
        };
        let reply = self.send(
            "lock the state",
            method,
            url,
            info.to_json().as_bytes(),
            &[200, 409, 423],
        )?;
        let holder: Option<Box<LockInfo>> = serde_json::from_slice(&reply.body).ok();
        // A repeated request finds the lock that its first attempt took.
        if reply.status != 200 && holder.as_ref().is_none_or(|holder| holder.id != info.id) {
            return Err(StateError::LockedRemotely {
                place: self.to_string(),
                holder,
            });
        }
        *self.held() = Some(info.clone());
        Ok(())
    }

    fn unlock(&self, id: &str) -> Result<()> {
        let Some((url, method)) = &self.unlock else {
            return Ok(());
        };
        // `force-unlock` holds no lock, and knows only its id.
        let info = self.held().clone().unwrap_or_else(|| LockInfo {
            id: id.to_owned(),
            ..LockInfo::new("force-unlock", String::new())
        });
        self.send(
            "unlock the state",
            method,
            url,
            info.to_json().as_bytes(),
            &[200, 204],
        )?;
        // Only after the server has agreed, so that a retry sends the same lock.
        *self.held() = None;
        Ok(())
    }
}

impl Service for Http {
    fn state(self: Arc<Self>, workspace: &str) -> Result<Arc<dyn Remote>> {
        if workspace == DEFAULT_WORKSPACE {
            Ok(self)
        } else {
            Err(no_workspaces())
        }
    }

    fn workspaces(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn delete(&self, _: &str) -> Result<()> {
        Err(no_workspaces())
    }
}

fn no_workspaces() -> StateError {
    StateError::Workspace("The http backend has only the default workspace.".to_owned())
}
