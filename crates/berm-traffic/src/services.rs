//! Sets of protocols and ports.

use crate::intervals::Intervals;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::sync::LazyLock;

/// An IP protocol number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Protocol(pub u8);

impl Protocol {
    pub const ICMP: Self = Self(1);
    pub const TCP: Self = Self(6);
    pub const UDP: Self = Self(17);
    pub const ICMPV6: Self = Self(58);

    /// Takes a name or a number.
    pub fn parse(text: &str) -> Option<Self> {
        match text.to_ascii_lowercase().as_str() {
            "icmp" => Some(Self::ICMP),
            "tcp" => Some(Self::TCP),
            "udp" => Some(Self::UDP),
            "icmpv6" => Some(Self::ICMPV6),
            number => number.parse().ok().map(Self),
        }
    }

    pub fn has_ports(self) -> bool {
        self == Self::TCP || self == Self::UDP
    }

    pub fn is_icmp(self) -> bool {
        self == Self::ICMP || self == Self::ICMPV6
    }

    fn point(self, port: u16) -> u32 {
        u32::from(self.0) << 16 | u32::from(port)
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::ICMP => f.write_str("icmp"),
            Self::TCP => f.write_str("tcp"),
            Self::UDP => f.write_str("udp"),
            Self::ICMPV6 => f.write_str("icmpv6"),
            Self(number) => number.fmt(f),
        }
    }
}

/// A set of points, each a protocol and a port. For ICMP the port is the type times 256, plus the code.
///
/// It is held as sorted intervals that neither overlap nor touch, so equal sets are equal values.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "Vec<(u32, u32)>")]
pub struct Services(Intervals);

const LAST_POINT: u32 = 0x00ff_ffff;

/// The client's port that a reply goes to. It is among the ephemeral ports of Linux, Windows, macOS and AWS's services.
const REPLY_PORT: u16 = 49152;
/// For each ICMP protocol, the type of an echo request and of its reply.
const ECHOES: [(Protocol, u8, u8); 2] = [(Protocol::ICMP, 8, 0), (Protocol::ICMPV6, 128, 129)];

/// The protocols in which a reply looks like its request.
static PORTLESS: LazyLock<Services> = LazyLock::new(|| {
    let others = [
        Protocol::ICMP,
        Protocol::TCP,
        Protocol::UDP,
        Protocol::ICMPV6,
    ];
    others.into_iter().fold(Services::all(), |left, protocol| {
        left.without(&Services::protocol(protocol))
    })
});

impl Services {
    pub fn none() -> Self {
        Self(Intervals::AtMostOne(None))
    }

    pub fn all() -> Self {
        Self(Intervals::AtMostOne(Some((0, LAST_POINT))))
    }

    pub fn protocol(protocol: Protocol) -> Self {
        Self::ports(protocol, 0, u16::MAX)
    }

    pub fn ports(protocol: Protocol, first: u16, last: u16) -> Self {
        Self::from(vec![(protocol.point(first), protocol.point(last))])
    }

    /// One type of ICMP message, with one code or with any.
    pub fn icmp(protocol: Protocol, kind: u8, code: Option<u8>) -> Self {
        let first = u16::from_be_bytes([kind, code.unwrap_or(0)]);
        let last = u16::from_be_bytes([kind, code.unwrap_or(u8::MAX)]);
        Self::ports(protocol, first, last)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn is_all(&self) -> bool {
        *self.0 == [(0, LAST_POINT)]
    }

    pub fn contains(&self, protocol: Protocol, port: u16) -> bool {
        let point = protocol.point(port);
        self.0
            .iter()
            .any(|(first, last)| (*first..=*last).contains(&point))
    }

    pub fn covers(&self, other: &Self) -> bool {
        let mut ours = self.0.iter().peekable();
        other.0.iter().all(|(first, last)| {
            while ours.next_if(|(_, end)| end < last).is_some() {}
            ours.peek().is_some_and(|(start, _)| start <= first)
        })
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        other
            .0
            .iter()
            .any(|(first, last)| self.has_any(*first, *last))
    }

    pub fn or(&self, other: &Self) -> Self {
        if self.covers(other) {
            return self.clone();
        }
        if other.covers(self) {
            return other.clone();
        }
        Self::from([&*self.0, &*other.0].concat())
    }

    pub fn and(&self, other: &Self) -> Self {
        if other.covers(self) {
            return self.clone();
        }
        if self.covers(other) {
            return other.clone();
        }
        let mut common = Vec::new();
        let mut ours = self.0.iter().peekable();
        let mut theirs = other.0.iter().peekable();
        while let (Some(a), Some(b)) = (ours.peek(), theirs.peek()) {
            if a.0 <= b.1 && b.0 <= a.1 {
                common.push((a.0.max(b.0), a.1.min(b.1)));
            }
            if a.1 < b.1 {
                ours.next();
            } else {
                theirs.next();
            }
        }
        Self::from(common)
    }

    pub fn without(&self, other: &Self) -> Self {
        if self.is_empty() || other.is_empty() {
            return self.clone();
        }
        if other.covers(self) {
            return Self::none();
        }
        let mut gaps = Vec::new();
        let mut next = 0;
        for (first, last) in other.0.iter() {
            if *first > next {
                gaps.push((next, first - 1));
            }
            next = last + 1;
        }
        gaps.push((next, LAST_POINT));
        self.and(&Self::from(gaps))
    }

    /// The requests whose replies are in this set. An ICMP message other than an echo request has no reply.
    pub(crate) fn requests_answered(&self) -> Self {
        if self.is_all() {
            return self.clone();
        }
        let mut answered = self.and(&PORTLESS).0.to_vec();
        for protocol in [Protocol::TCP, Protocol::UDP] {
            if self.contains(protocol, REPLY_PORT) {
                answered.push((protocol.point(0), protocol.point(u16::MAX)));
            }
        }
        for (protocol, request, reply) in ECHOES {
            let [first, last] =
                [0, u8::MAX].map(|code| protocol.point(u16::from_be_bytes([request, code])));
            answered.extend([
                (protocol.point(0), first - 1),
                (last + 1, protocol.point(u16::MAX)),
            ]);
            if self.contains(protocol, u16::from_be_bytes([reply, 0])) {
                answered.push((first, last));
            }
        }
        Self::from(answered)
    }

    /// Whether the reply to one of `requests` is in this set.
    pub(crate) fn holds_reply_to(&self, requests: &Self) -> bool {
        let has_port =
            |protocol: Protocol| requests.has_any(protocol.point(0), protocol.point(u16::MAX));
        let has_port_reply = [Protocol::TCP, Protocol::UDP]
            .into_iter()
            .any(|protocol| self.contains(protocol, REPLY_PORT) && has_port(protocol));
        let has_echo_reply = ECHOES.into_iter().any(|(protocol, request, reply)| {
            let [first, last] =
                [0, u8::MAX].map(|code| protocol.point(u16::from_be_bytes([request, code])));
            self.contains(protocol, u16::from_be_bytes([reply, 0])) && requests.has_any(first, last)
        });
        has_port_reply || has_echo_reply || self.and(requests).overlaps(&PORTLESS)
    }

    fn has_any(&self, first: u32, last: u32) -> bool {
        self.0
            .iter()
            .any(|(start, end)| *start <= last && first <= *end)
    }

    /// Each protocol that has a point in the set, with its intervals of ports.
    pub fn by_protocol(&self) -> Vec<(Protocol, Vec<(u16, u16)>)> {
        let mut protocols: Vec<(Protocol, Vec<(u16, u16)>)> = Vec::new();
        for (first, last) in self.0.iter() {
            for number in (first >> 16)..=(last >> 16) {
                let protocol = Protocol(number as u8);
                let ports = (
                    (*first).max(protocol.point(0)) as u16,
                    (*last).min(protocol.point(u16::MAX)) as u16,
                );
                match protocols.last_mut() {
                    Some((known, intervals)) if *known == protocol => intervals.push(ports),
                    _ => protocols.push((protocol, vec![ports])),
                }
            }
        }
        protocols
    }

    /// The points at which the set begins or stops. Two sets that share one give away each other's ports.
    pub(crate) fn edges(&self) -> impl Iterator<Item = u32> {
        self.0.iter().flat_map(|(first, last)| [*first, last + 1])
    }

    /// The spans that begin or end at one of the [`Self::edges`] that are `wanted`.
    pub(crate) fn spans_with_edge(&self, wanted: impl Fn(u32) -> bool) -> Self {
        let spans = self.0.iter().copied();
        let spans: Vec<(u32, u32)> = spans
            .filter(|(first, last)| wanted(*first) || wanted(last + 1))
            .collect();
        Self::from(spans)
    }

    /// The ports of one protocol as they are written: `22`, `8000-8010`, or for ICMP `8`, `3/4` and `9-255`.
    /// Nothing if they are all of its ports.
    pub fn spell_ports(protocol: Protocol, intervals: &[(u16, u16)]) -> Vec<String> {
        let mut spans = Vec::new();
        for (first, last) in intervals {
            let [first_type, first_code] = first.to_be_bytes();
            let [last_type, last_code] = last.to_be_bytes();
            let (first, last) = if (*first, *last) == (0, u16::MAX) {
                continue;
            } else if !protocol.is_icmp() {
                (first.to_string(), last.to_string())
            } else if (first_code, last_code) == (0, u8::MAX) {
                (first_type.to_string(), last_type.to_string())
            } else {
                (
                    format!("{first_type}/{first_code}"),
                    format!("{last_type}/{last_code}"),
                )
            };
            spans.push(if first == last {
                first
            } else {
                format!("{first}-{last}")
            });
        }
        spans
    }
}

impl From<Vec<(u32, u32)>> for Services {
    fn from(mut intervals: Vec<(u32, u32)>) -> Self {
        intervals.retain(|(first, last)| first <= last && *last <= LAST_POINT);
        intervals.sort_unstable();
        let mut merged: Vec<(u32, u32)> = Vec::with_capacity(intervals.len());
        for (first, last) in intervals {
            match merged.last_mut() {
                Some(previous) if first <= previous.1 + 1 => previous.1 = previous.1.max(last),
                _ => merged.push((first, last)),
            }
        }
        if merged.is_empty() {
            Self::none()
        } else {
            Self(merged.into())
        }
    }
}

/// Such as `tcp 22, 443; udp`, `all`, or `all but tcp 22`.
impl fmt::Display for Services {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_all() {
            return f.write_str("all");
        }
        if self.is_empty() {
            return f.write_str("nothing");
        }
        let mut protocols = self.by_protocol();
        let missing = Self::all().without(self).by_protocol();
        if missing.len() < protocols.len() {
            f.write_str("all but ")?;
            protocols = missing;
        }
        let mut parts = Vec::new();
        for (protocol, intervals) in protocols {
            let ports = Self::spell_ports(protocol, &intervals).join(", ");
            parts.push(if !protocol.has_ports() && !protocol.is_icmp() {
                format!("protocol {protocol}")
            } else if ports.is_empty() {
                protocol.to_string()
            } else {
                format!("{protocol} {ports}")
            });
        }
        f.write_str(&parts.join("; "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    #[test]
    fn sets_are_spelled_briefly() {
        let ssh = Services::ports(Protocol::TCP, 22, 22);
        let mixed = ssh
            .or(&Services::ports(Protocol::TCP, 80, 90))
            .or(&Services::protocol(Protocol(50)));
        assert_eq!(mixed.to_string(), "tcp 22, 80-90; protocol 50");
        assert_eq!(Services::all().without(&ssh).to_string(), "all but tcp 22");
        assert_eq!(
            Services::icmp(Protocol::ICMP, 8, None).to_string(),
            "icmp 8"
        );
        assert_eq!(
            Services::icmp(Protocol::ICMP, 3, Some(4)).to_string(),
            "icmp 3/4"
        );
    }

    #[test]
    fn a_request_needs_its_reply() {
        let answered = Services::ports(Protocol::TCP, 1024, 65535).requests_answered();
        assert!(answered.covers(&Services::protocol(Protocol::TCP)));
        assert!(!answered.overlaps(&Services::protocol(Protocol::UDP)));
        assert!(!answered.overlaps(&Services::icmp(Protocol::ICMP, 8, None)));
        assert!(answered.covers(&Services::icmp(Protocol::ICMP, 3, None)));
    }

    fn any_set() -> impl Strategy<Value = Services> {
        prop::collection::vec((0..24u32, 0..24u32), 0..4).prop_map(Services::from)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]
        #[test]
        fn operations_agree_with_single_points(a in any_set(), b in any_set(), port in 0..25u16) {
            let has = |set: &Services| set.contains(Protocol(0), port);
            prop_assert_eq!(has(&a.or(&b)), has(&a) || has(&b));
            prop_assert_eq!(has(&a.and(&b)), has(&a) && has(&b));
            prop_assert_eq!(has(&a.without(&b)), has(&a) && !has(&b));
            let is_covered = (0..25).all(|port| a.contains(Protocol(0), port) || !b.contains(Protocol(0), port));
            prop_assert_eq!(a.covers(&b), is_covered);
            prop_assert_eq!(a.without(&b).or(&a.and(&b)), a);
        }
    }
}
