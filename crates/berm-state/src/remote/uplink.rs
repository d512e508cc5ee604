//! Sends snapshots to the service, one at a time and off the journal's thread.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Instant;

use sha2::{Digest, Sha256};

use super::{OutageLimit, Remote};
use crate::{Encryption, Label, Result, State, StateError};

pub struct Uplink {
    remote: Arc<dyn Remote>,
    expected: Expected,
    /// The highest that the service has had, or has been sent.
    serial: u64,
    in_flight: Option<(JoinHandle<Result<()>>, Arrival)>,
    /// Why the last upload failed, if it did.
    pub fault: Option<StateError>,
    /// When the first of the uploads that have failed in a row did.
    failing_since: Option<Instant>,
    pub outage_limit: OutageLimit,
}

pub struct Arrival {
    pub state: State,
    pub bytes: Arc<[u8]>,
    /// How many of the journal's changes the state holds.
    pub changes: usize,
}

/// What the service may hold.
#[derive(Clone)]
struct Expected {
    known: Option<Label>,
    /// The digest of each upload since, which may have arrived unanswered. Someone else may have taken its serial.
    unanswered: Vec<Vec<u8>>,
}

impl Uplink {
    pub fn new(remote: Arc<dyn Remote>, stored: Option<&State>) -> Result<Self> {
        let expected = Expected {
            known: stored.map(Label::of),
            unanswered: Vec::new(),
        };
        let serial = stored.map_or(0, |state| state.serial);
        let outage_limit = OutageLimit::from_env()?;
        Ok(Self {
            remote,
            expected,
            serial,
            in_flight: None,
            fault: None,
            failing_since: None,
            outage_limit,
        })
    }

    /// Fails if no new work should start.
    pub fn check(&self) -> Result<()> {
        let is_short = self
            .failing_since
            .is_some_and(|since| self.outage_limit.allows(since.elapsed()));
        match &self.fault {
            None => Ok(()),
            // The journal has the results meanwhile, and each snapshot tries again.
            Some(StateError::Unavailable(_)) if is_short => Ok(()),
            // A refusal or a long outage: more work would only widen the gap to the backend.
            Some(fault) => Err(fault.clone()),
        }
    }

    pub fn is_busy(&self) -> bool {
        self.in_flight.is_some()
    }

    /// Gives `state` a serial that no upload has had, and begins to send it.
    pub fn start(
        &mut self,
        state: &mut State,
        changes: usize,
        encryption: &Encryption,
    ) -> Result<()> {
        self.serial = state.serial.max(self.serial.saturating_add(1));
        state.serial = self.serial;
        let bytes: Arc<[u8]> = encryption.encode(state)?.into();
        let remote = self.remote.clone();
        let expected = self.expected.clone();
        let content = bytes.clone();
        let thread = std::thread::Builder::new()
            .name("upload".to_owned())
            .spawn(move || upload(&*remote, &expected, &content));
        let thread = thread
            .map_err(|error| StateError::Backend(format!("Could not begin an upload: {error}.")))?;
        self.in_flight = Some((
            thread,
            Arrival {
                state: state.clone(),
                bytes,
                changes,
            },
        ));
        Ok(())
    }

    /// An upload that has arrived. Without `wait`, one that is still on its way is left alone.
    pub fn take_arrival(&mut self, wait: bool) -> Option<Arrival> {
        let (thread, arrival) = self
            .in_flight
            .take_if(|(thread, _)| wait || thread.is_finished())?;
        self.fault = thread
            .join()
            .unwrap_or_else(|_| Err(StateError::Backend("The upload broke off.".to_owned())))
            .err();
        if self.fault.is_some() {
            // The service may have stored it all the same, and the next upload must know it as its
            // own.
            self.expected
                .unanswered
                .push(Sha256::digest(&arrival.bytes).to_vec());
            self.failing_since.get_or_insert_with(Instant::now);
            return None;
        }
        self.failing_since = None;
        self.expected = Expected {
            known: Some(Label::of(&arrival.state)),
            unanswered: Vec::new(),
        };
        Some(arrival)
    }
}

impl Expected {
    fn allows(&self, found: Option<&[u8]>) -> bool {
        let Some(found) = found else {
            // A state that has vanished during the run is someone else's change too.
            return self.known.is_none();
        };
        (self.known.is_some() && Label::read(found) == self.known)
            || self.unanswered.contains(&Sha256::digest(found).to_vec())
    }
}

/// A lock can be broken or turned off, so each write first makes sure that it replaces nothing newer.
fn upload(remote: &dyn Remote, expected: &Expected, content: &[u8]) -> Result<()> {
    let found = remote.get()?;
    if expected.allows(found.as_deref()) && remote.put(content, found.as_deref())? {
        return Ok(());
    }
    Err(StateError::Backend(format!(
        "Something else has written {remote} during this run, and berm does not overwrite it."
    )))
}
