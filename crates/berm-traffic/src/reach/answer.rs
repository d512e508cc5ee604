//! What `reach` says of a connection.

use crate::{End, Family, Services};
use serde::Serialize;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Open,
    Unknown,
    Closed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Answer {
    /// Open if all that is asked about is open over IPv4, or over IPv6. Closed if none of it is open over either.
    pub verdict: Verdict,
    /// Why the verdict is not open, each a clause.
    pub reasons: Vec<String>,
    /// The parts of the question that have an answer of their own, the open ones first.
    pub ways: Vec<Way>,
}

/// Senders and targets between which the same gates decide in the same way.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Way {
    pub from: Vec<End>,
    pub to: Vec<End>,
    pub family: Family,
    /// The part of the protocols and ports asked about that this is the answer for. `None` if it is sensitive.
    pub services: Option<Services>,
    pub verdict: Verdict,
    /// What the request and then the reply pass, in order. For a closed way, those ahead of the blocker.
    pub gates: Vec<Gate>,
    /// The first thing that blocks a closed way.
    pub blocker: Option<Blocker>,
    /// Why what may pass is not certain to, each a clause.
    pub doubts: Vec<String>,
    /// The parts of the way that are not in the state, and are taken to let it through.
    pub unseen: Vec<String>,
}

/// One hop of a way.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Gate {
    /// Such as "inbound rules of aws_security_group.db".
    pub name: String,
    pub is_reply: bool,
    pub decisions: Vec<Decision>,
}

/// A claim that decides at a gate.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Decision {
    /// The address of the resource that says so.
    pub source: Arc<str>,
    /// Such as "allow tcp 22 from 10.0.0.0/8".
    pub rule: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Blocker {
    pub gate: Gate,
    /// A clause, such as "no rule of aws_security_group.db admits it".
    pub reason: String,
    /// The address of the resource to look at. `None` if it is not in the state.
    pub address: Option<Arc<str>>,
}
