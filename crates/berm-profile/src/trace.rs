//! The profile in the JSON trace event format, which Perfetto and Chrome open.

use crate::{Kind, Profile, Span};
use serde::Serialize;
use std::collections::BTreeMap;
use std::time::Duration;

#[derive(Serialize)]
struct Trace<'a> {
    #[serde(rename = "traceEvents")]
    events: Vec<TraceEvent<'a>>,
}

/// The names are those of the format. Times are in microseconds.
#[derive(Serialize)]
#[serde(tag = "ph")]
enum TraceEvent<'a> {
    #[serde(rename = "M")]
    Metadata {
        name: &'static str,
        pid: usize,
        args: ProcessName<'a>,
    },
    #[serde(rename = "X")]
    Complete {
        name: &'a str,
        cat: &'a str,
        pid: usize,
        tid: usize,
        ts: u128,
        dur: u128,
    },
}

#[derive(Serialize)]
struct ProcessName<'a> {
    name: &'a str,
}

impl Profile {
    /// The text of a trace file, in which each kind of span is a process.
    #[expect(clippy::expect_used, reason = "no input can make it fail")]
    pub fn trace(&self) -> String {
        let mut kinds: BTreeMap<&Kind, Vec<&Span>> = BTreeMap::new();
        for span in &self.spans {
            kinds.entry(&span.kind).or_default().push(span);
        }
        let mut events = Vec::new();
        for (pid, (kind, spans)) in (1..).zip(kinds) {
            let title = title(kind);
            events.push(TraceEvent::Metadata {
                name: "process_name",
                pid,
                args: ProcessName { name: title },
            });
            let mut lanes = Vec::new();
            for span in spans {
                events.push(TraceEvent::Complete {
                    name: &span.name,
                    cat: title,
                    pid,
                    tid: take_lane(&mut lanes, span) + 1,
                    ts: span.start.as_micros(),
                    dur: span.end.as_micros() - span.start.as_micros(),
                });
            }
        }
        serde_json::to_string(&Trace { events }).expect("a trace is only strings and integers")
            + "\n"
    }
}

/// The first lane that is free when `span` starts. Spans on one thread must nest, so each lane is shown as a thread.
fn take_lane(busy_until: &mut Vec<Duration>, span: &Span) -> usize {
    for (lane, end) in busy_until.iter_mut().enumerate() {
        if *end <= span.start {
            *end = span.end;
            return lane;
        }
    }
    busy_until.push(span.end);
    busy_until.len() - 1
}

fn title(kind: &Kind) -> &str {
    match kind {
        Kind::Phase => "Phases",
        Kind::Question => "Questions",
        Kind::Critical => "Critical path",
        Kind::Instance => "Resources",
        Kind::Provider(name) => name,
    }
}
