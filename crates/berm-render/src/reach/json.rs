//! The answers for programs.

use super::Question;
use crate::json::traffic::{TrafficJson, ends, family_word};
use crate::json::write::pretty;
use crate::traffic::HIDDEN;
use berm_traffic::{Answer, Gate, Traffic, Verdict, Way};
use serde::Serialize;

pub fn reach_json(question: &Question, answer: &Answer) -> String {
    #[derive(Serialize)]
    struct ReachJson<'a> {
        #[serde(flatten)]
        head: Head<'a>,
        reasons: &'a [String],
        ways: Vec<WayJson<'a>>,
    }
    let ways = answer.ways.iter().map(|way| WayJson::new(question, way));
    pretty(&ReachJson {
        head: Head::new(question, answer.verdict),
        reasons: &answer.reasons,
        ways: ways.collect(),
    })
}

pub fn reaching_json(question: &Question, verdict: Verdict, traffic: &Traffic) -> String {
    #[derive(Serialize)]
    struct ReachingJson<'a> {
        #[serde(flatten)]
        head: Head<'a>,
        traffic: TrafficJson<'a>,
    }
    pretty(&ReachingJson {
        head: Head::new(question, verdict),
        traffic: TrafficJson::new(traffic),
    })
}

/// The fields with which both answers begin.
#[derive(Serialize)]
struct Head<'a> {
    format_version: &'static str,
    verdict: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<&'a str>,
    to: &'a str,
    services: String,
    unchecked: &'a [String],
}

impl<'a> Head<'a> {
    fn new(question: &'a Question, verdict: Verdict) -> Self {
        Self {
            format_version: "1.0",
            verdict: verdict_word(verdict),
            from: question.from,
            to: question.to,
            services: question.services.to_string(),
            unchecked: question.unchecked,
        }
    }
}

fn verdict_word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Open => "open",
        Verdict::Unknown => "unknown",
        Verdict::Closed => "closed",
    }
}

#[derive(Serialize)]
struct WayJson<'a> {
    verdict: &'static str,
    from: Vec<String>,
    to: Vec<String>,
    family: &'static str,
    services: String,
    hops: Vec<GateJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    blocker: Option<BlockerJson<'a>>,
    doubts: &'a [String],
    unseen: &'a [String],
}

#[derive(Serialize)]
struct BlockerJson<'a> {
    #[serde(flatten)]
    gate: GateJson<'a>,
    reason: &'a str,
    #[serde(flatten)]
    source: Option<SourceJson<'a>>,
}

impl<'a> WayJson<'a> {
    fn new(question: &'a Question, way: &'a Way) -> Self {
        let blocker = way.blocker.as_ref().map(|blocker| {
            let address = blocker.address.as_deref();
            BlockerJson {
                gate: GateJson::new(question, &blocker.gate),
                reason: &blocker.reason,
                source: address.map(|address| SourceJson::new(question, address)),
            }
        });
        let services = match &way.services {
            Some(services) => services.to_string(),
            None => HIDDEN.to_owned(),
        };
        let hops = way.gates.iter().map(|gate| GateJson::new(question, gate));
        Self {
            verdict: verdict_word(way.verdict),
            from: ends(&way.from),
            to: ends(&way.to),
            family: family_word(way.family),
            services,
            hops: hops.collect(),
            blocker,
            doubts: &way.doubts,
            unseen: &way.unseen,
        }
    }
}

#[derive(Serialize)]
struct GateJson<'a> {
    gate: &'a str,
    reply: bool,
    decisions: Vec<DecisionJson<'a>>,
}

#[derive(Serialize)]
struct DecisionJson<'a> {
    rule: &'a str,
    #[serde(flatten)]
    source: SourceJson<'a>,
}

impl<'a> GateJson<'a> {
    fn new(question: &'a Question, gate: &'a Gate) -> Self {
        let decisions = gate.decisions.iter().map(|decision| DecisionJson {
            rule: &decision.rule,
            source: SourceJson::new(question, &decision.source),
        });
        Self {
            gate: &gate.name,
            reply: gate.is_reply,
            decisions: decisions.collect(),
        }
    }
}

/// A resource, and where the configuration declares it.
#[derive(Serialize)]
struct SourceJson<'a> {
    address: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<usize>,
}

impl<'a> SourceJson<'a> {
    fn new(question: &'a Question, address: &'a str) -> Self {
        let span = question.span(address);
        Self {
            address,
            file: span.map(|span| &*span.source.name),
            line: span.map(|span| span.line()),
        }
    }
}
