//! Records where the time of a run goes, for `-profile` and for the log.
//!
//! There is one recording for the whole process. Until it or the log is started, a timer costs two loads.

mod kind;
mod log;
mod report;
mod trace;

pub use kind::Kind;
pub use log::log_work_in_progress;

use parking_lot::Mutex;
use std::fmt::Display;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

static RECORDING: OnceLock<(Instant, Mutex<Vec<Span>>)> = OnceLock::new();

/// Names are addresses and methods, and never hold a value.
#[derive(Clone, Debug)]
struct Span {
    kind: Kind,
    name: String,
    start: Duration,
    end: Duration,
}

pub fn start() {
    RECORDING.get_or_init(|| (Instant::now(), Mutex::default()));
}

/// The time since `start`, or `None` if nothing is being recorded.
pub fn now() -> Option<Duration> {
    RECORDING.get().map(|(began, _)| began.elapsed())
}

pub fn record(kind: Kind, name: String, start: Duration, end: Duration) {
    RECORDING.get().into_iter().for_each(|(_, spans)| {
        spans.lock().push(Span {
            kind: kind.clone(),
            name: name.clone(),
            start,
            end,
        });
    });
}

/// Records a span when it is dropped.
#[must_use]
pub struct Timer {
    recorded: Option<Box<(Kind, String, Duration)>>,
    _logged: Option<Box<log::Work>>,
}

pub fn time(kind: Kind, name: impl Display) -> Timer {
    let logged = log::is_on().then(|| log::Work::begin(&kind, &name));
    Timer {
        recorded: now().map(|start| Box::new((kind, name.to_string(), start))),
        _logged: logged,
    }
}

pub fn time_provider(provider: impl Display, name: &str) -> Timer {
    if RECORDING.get().is_none() && !log::is_on() {
        return Timer {
            recorded: None,
            _logged: None,
        };
    }
    time(Kind::Provider(provider.to_string()), name)
}

impl Drop for Timer {
    fn drop(&mut self) {
        if let Some((timed, end)) = self.recorded.take().and_then(|timed| Some((timed, now()?))) {
            record(timed.0, timed.1, timed.2, end);
        }
    }
}

/// All that was recorded, in order of starting.
pub struct Profile {
    spans: Vec<Span>,
    total: Duration,
}

pub fn finish() -> Option<Profile> {
    let mut spans = std::mem::take(&mut *RECORDING.get()?.1.lock());
    spans.sort_by_key(|span| span.start);
    Some(Profile {
        spans,
        total: now()?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn profile() -> Profile {
        let aws = || Kind::Provider("hashicorp/aws".to_owned());
        let spans = [
            (Kind::Phase, "plan", 0, 1000),
            (Kind::Critical, "a.b", 100, 700),
            (Kind::Instance, "a.b", 100, 500),
            (aws(), "ReadResource", 100, 500),
            (Kind::Instance, "a.c", 200, 700),
            (aws(), "ReadResource", 200, 700),
            (Kind::Instance, "a.b", 800, 950),
            (aws(), "PlanResourceChange", 800, 900),
            (Kind::Question, "approval", 1000, 5000),
        ];
        let span = |(kind, name, start, end): (_, &str, _, _)| Span {
            kind,
            name: name.to_owned(),
            start: Duration::from_millis(start),
            end: Duration::from_millis(end),
        };
        Profile {
            spans: spans.into_iter().map(span).collect(),
            total: Duration::from_millis(5000),
        }
    }

    #[test]
    fn overlapping_calls_count_once_and_the_user_not_at_all() {
        let report = profile().report();
        for line in [
            "Profile: 1.000s, without 4.000s of waiting for an answer",
            "   0.700s  hashicorp/aws (3 calls, 1.000s when added up)",
            "   0.300s  berm, with no provider at work",
            "   0.550s  a.b\n   0.500s  a.c",
            "Critical path of plan:\n   0.600s  a.b",
        ] {
            assert!(report.contains(line), "{line:?} is not in\n{report}");
        }
    }

    #[test]
    fn spans_that_overlap_get_lanes_of_their_own() {
        let trace: serde_json::Value = serde_json::from_str(&profile().trace()).unwrap();
        let calls = trace["traceEvents"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|event| event["cat"] == "hashicorp/aws");
        let placed: Vec<_> = calls
            .map(|event| {
                (
                    event["tid"].as_u64().unwrap(),
                    event["ts"].as_u64().unwrap(),
                )
            })
            .collect();
        assert_eq!(placed, [(1, 100_000), (2, 200_000), (1, 800_000)]);
    }
}
