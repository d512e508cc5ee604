//! The lines that tell how a long refresh is going.

use std::collections::BTreeMap;
use std::time::Duration;

use berm_plan::{Event, Operation, RefreshEvent};
use berm_state::Slot;

/// Counts the objects of the refresh that is under way, if one is.
#[derive(Default)]
pub(crate) struct RefreshProgress(Option<Refresh>);

struct Refresh {
    objects: usize,
    done: usize,
    began: Duration,
    next_reminder: Duration,
    /// The reads in flight, with the time at which each began.
    reading: BTreeMap<Slot, Duration>,
}

impl RefreshProgress {
    pub fn note(&mut self, event: &Event, now: Duration) {
        match (event, &mut self.0) {
            (Event::Refresh(RefreshEvent::Began { objects }), _) => {
                let next_reminder = now + REMINDER;
                self.0 = Some(Refresh {
                    objects: *objects,
                    done: 0,
                    began: now,
                    next_reminder,
                    reading: [].into(),
                });
            }
            (Event::Refresh(RefreshEvent::Ended), _) => self.0 = None,
            (
                Event::Started {
                    slot,
                    operation: Operation::Refresh,
                    ..
                },
                Some(refresh),
            ) => {
                refresh.reading.insert(slot.clone(), now);
            }
            (Event::Finished { slot, .. } | Event::Failed { slot, .. }, Some(refresh)) => {
                refresh.done += usize::from(refresh.reading.remove(slot).is_some());
            }
            _ => {}
        }
    }

    /// A message for every ten seconds that the refresh has taken.
    pub fn due(&mut self, now: Duration) -> Option<String> {
        let refresh = self.0.as_mut()?;
        if now < refresh.next_reminder || refresh.done >= refresh.objects {
            return None;
        }
        refresh.next_reminder = now + REMINDER;
        let Refresh {
            objects,
            done,
            began,
            reading,
            ..
        } = refresh;
        let seconds = now.saturating_sub(*began).as_secs();
        let elapsed = format!("{:02}m{:02}s elapsed", seconds / 60, seconds % 60);
        let message = format!("Still refreshing... [{done} of {objects} objects, {elapsed}]");
        match reading.iter().min_by_key(|(_, began)| **began) {
            Some((slot, began)) if now.saturating_sub(*began) >= REMINDER => Some(format!(
                "{message} {slot} has had no answer for {}s; its provider may be retrying throttled calls.",
                now.saturating_sub(*began).as_secs()
            )),
            _ => Some(message),
        }
    }
}

pub(crate) fn throttled(limit: &str, per_second: u32) -> String {
    format!(
        "Throttling reads to stay under the rate limit of {limit}, which is {per_second} calls a second..."
    )
}

/// How often a long operation is mentioned again.
pub(super) const REMINDER: Duration = Duration::from_secs(10);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_refresh_tells_its_count_and_a_read_that_hangs() {
        let second = Duration::from_secs;
        let slot = |name: &str| Slot::current(format!("a.{name}").parse().unwrap());
        let operation = Operation::Refresh;
        let mut progress = RefreshProgress::default();
        progress.note(
            &Event::Refresh(RefreshEvent::Began { objects: 3 }),
            second(0),
        );
        progress.note(
            &Event::Started {
                slot: slot("x"),
                operation,
                id: None,
            },
            second(0),
        );
        progress.note(
            &Event::Finished {
                slot: slot("x"),
                operation,
                id: None,
                elapsed: second(1),
            },
            second(1),
        );
        progress.note(
            &Event::Started {
                slot: slot("y"),
                operation,
                id: None,
            },
            second(5),
        );
        assert_eq!(progress.due(second(9)), None);
        assert_eq!(
            progress.due(second(10)).unwrap(),
            "Still refreshing... [1 of 3 objects, 00m10s elapsed]"
        );
        assert_eq!(progress.due(second(11)), None);
        assert!(
            progress
                .due(second(20))
                .unwrap()
                .contains("a.y has had no answer for 15s")
        );
        progress.note(&Event::Refresh(RefreshEvent::Ended), second(21));
        assert_eq!(progress.due(second(40)), None);
    }
}
