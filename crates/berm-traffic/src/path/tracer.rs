//! Tells a trace what a packet meets. Without a trace, no words are made.

use crate::bounds::{Bounds, Truth};
use crate::network::Network;
use crate::trace::{Hop, Leg, Trace};
use crate::{Id, Services};

pub(super) struct Tracer<'w, 'a> {
    pub network: &'w Network<'a>,
    trace: Option<&'w mut Trace<'a>>,
}

impl<'w, 'a> Tracer<'w, 'a> {
    pub fn new(network: &'w Network<'a>, trace: Option<&'w mut Trace<'a>>) -> Self {
        Self { network, trace }
    }

    pub fn record(&mut self, hop: impl FnOnce() -> Hop<'a>) {
        if let Some(trace) = &mut self.trace {
            trace.push(hop());
        }
    }

    /// Records a hop that nothing passes.
    pub fn refuse(
        &mut self,
        leg: Leg,
        owner: Option<&Id>,
        refusal: impl FnOnce() -> String,
    ) -> Bounds {
        let network = self.network;
        self.record(|| Hop {
            leg,
            groups: None,
            gate: owner
                .map_or("routing", |owner| network.inventory.name(owner))
                .to_owned(),
            owner: owner.map(ToString::to_string),
            allowed: Bounds::closed(),
            claims: Vec::new(),
            refusal: refusal(),
        });
        Bounds::closed()
    }

    /// Notes a part of the way that is not in the state.
    pub fn assume(&mut self, part: impl FnOnce() -> String) {
        if let Some(trace) = &mut self.trace {
            trace.unseen.insert(part());
        }
    }

    pub fn doubt_if(&mut self, truth: Truth, doubt: impl FnOnce() -> String) {
        if let Some(trace) = &mut self.trace
            && truth == Truth::Maybe
        {
            trace.doubts.insert(doubt());
        }
    }

    /// A gate that may pass anything or nothing.
    pub fn unknown_gate(&mut self, doubt: impl FnOnce() -> String) -> Bounds {
        self.doubt_if(Truth::Maybe, doubt);
        Bounds::unknown()
    }

    /// Whether packets for `services` belong to a connection that the trace is about.
    pub fn is_asked_about(&self, services: &Services, leg: Leg) -> bool {
        let Some(trace) = &self.trace else {
            return false;
        };
        match leg {
            Leg::Request => services.overlaps(&trace.focus),
            Leg::Reply => services.holds_reply_to(&trace.focus),
        }
    }
}
