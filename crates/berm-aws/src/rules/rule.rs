//! A rule of a security group, as AWS tells one from another.

use crate::fields::integer;
use berm_value::Value;
use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;

/// What makes a rule the same as another in the eyes of AWS. A description does not.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Rule {
    pub egress: bool,
    /// `tcp`, `udp`, `icmp`, `icmpv6`, `-1` for all, or another number.
    pub protocol: String,
    /// For ICMP the type and the code, where -1 means any. Zeros for a protocol without ports.
    pub ports: (i64, i64),
    pub peer: Peer,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Peer {
    Ipv4(String),
    Ipv6(String),
    PrefixList(String),
    /// Its id, without the account. A group that admits itself names itself.
    Group(String),
}

/// The rules of one group, with their descriptions.
pub type Rules = BTreeMap<Rule, String>;

impl Rule {
    /// `object` has `from_port` and `to_port`.
    pub fn new(egress: bool, protocol: &str, object: &Value, peer: Peer) -> Self {
        let protocol = match protocol.to_lowercase().as_str() {
            "all" => "-1",
            "1" => "icmp",
            "6" => "tcp",
            "17" => "udp",
            "58" => "icmpv6",
            other => other,
        }
        .to_owned();
        let port = |name| integer(object, name).unwrap_or(-1);
        let has_ports = matches!(protocol.as_str(), "tcp" | "udp" | "icmp" | "icmpv6");
        Self {
            egress,
            ports: if has_ports {
                (port("from_port"), port("to_port"))
            } else {
                (0, 0)
            },
            protocol,
            peer,
        }
    }

    /// Whether it is one of the two that AWS gives a new group.
    pub fn is_default_egress(&self) -> bool {
        self.egress && self.protocol == "-1" && matches!(self.peer.as_str(), "0.0.0.0/0" | "::/0")
    }

    pub fn names_group(&self, id: &str) -> bool {
        matches!(&self.peer, Peer::Group(peer) if peer == id)
    }
}

impl Peer {
    pub fn group(id: &str) -> Self {
        Self::Group(crate::fields::without_account(id).to_owned())
    }

    /// AWS clears the host bits of a range, so `10.0.0.5/8` is `10.0.0.0/8`.
    pub fn range(text: &str) -> Self {
        let parsed = text.split_once('/').and_then(|(address, bits)| {
            Some((address.parse::<IpAddr>().ok()?, bits.parse::<u32>().ok()?))
        });
        match parsed {
            Some((IpAddr::V4(address), bits)) => Self::Ipv4(format!(
                "{}/{bits}",
                std::net::Ipv4Addr::from_bits(address.to_bits() & !u32::MAX.unbounded_shr(bits))
            )),
            Some((IpAddr::V6(address), bits)) => Self::Ipv6(format!(
                "{}/{bits}",
                std::net::Ipv6Addr::from_bits(address.to_bits() & !u128::MAX.unbounded_shr(bits))
            )),
            None => Self::Ipv4(text.to_owned()),
        }
    }

    pub fn as_str(&self) -> &str {
        let (Self::Ipv4(text) | Self::Ipv6(text) | Self::PrefixList(text) | Self::Group(text)) =
            self;
        text
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let any = |number: i64| {
            if number < 0 {
                "any".to_owned()
            } else {
                number.to_string()
            }
        };
        match (self.protocol.as_str(), self.ports) {
            ("-1", _) => f.write_str("all traffic")?,
            (icmp @ ("icmp" | "icmpv6"), (kind, code)) => {
                write!(f, "{icmp} type {} code {}", any(kind), any(code))?
            }
            (name @ ("tcp" | "udp"), (from, to)) if from == to => write!(f, "{name} {from}")?,
            (name @ ("tcp" | "udp"), (from, to)) => write!(f, "{name} {from}-{to}")?,
            (number, _) => write!(f, "protocol {number}")?,
        }
        write!(
            f,
            " {} {}",
            if self.egress { "to" } else { "from" },
            self.peer.as_str()
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fields::object;

    #[test]
    fn spellings_of_one_rule_are_equal() {
        let rule = |protocol, from: i64, to: i64, range| {
            Rule::new(
                false,
                protocol,
                &object([
                    ("from_port", Value::number(from)),
                    ("to_port", Value::number(to)),
                ]),
                Peer::range(range),
            )
        };
        assert_eq!(
            rule("6", 22, 22, "10.1.2.3/8"),
            rule("TCP", 22, 22, "10.0.0.0/8")
        );
        assert_eq!(
            rule("all", 0, 65535, "2001:DB8:0::1/32"),
            rule("-1", -1, -1, "2001:db8::/32")
        );
        assert_eq!(
            rule("icmp", 8, -1, "1.2.3.4/0").to_string(),
            "icmp type 8 code any from 0.0.0.0/0"
        );
        assert_ne!(
            rule("icmp", 8, 0, "0.0.0.0/0"),
            rule("icmp", 8, -1, "0.0.0.0/0")
        );
        assert_eq!(Peer::group("123456789012/sg-1"), Peer::group("sg-1"));
    }
}
