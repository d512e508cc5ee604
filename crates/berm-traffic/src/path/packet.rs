//! A request or a reply on its way.

use crate::party::{Appearance, Location};
use crate::trace::Leg;

/// More gateways than a packet passes unless it is in a routing loop.
const MAX_GATEWAYS: u8 = 12;

#[derive(Clone, Copy)]
pub(super) struct Packet<'p> {
    pub source: &'p Location,
    pub destination: &'p Location,
    pub leg: Leg,
    pub gateways_left: u8,
    pub appearance: Appearance,
    /// The zone in which it has entered a transit gateway.
    pub zone: Option<&'p str>,
    /// It is sent only to learn whether its first route leads to the internet.
    pub seeks_internet: bool,
}

impl<'p> Packet<'p> {
    pub fn new(source: &'p Location, destination: &'p Location, leg: Leg) -> Self {
        Self {
            source,
            destination,
            leg,
            gateways_left: MAX_GATEWAYS,
            appearance: Appearance::DIRECT,
            zone: None,
            seeks_internet: false,
        }
    }

    /// The packet that answers this one, or that this one answers.
    pub fn counterpart(self) -> Self {
        Self::new(self.destination, self.source, self.leg.opposite())
    }
}
