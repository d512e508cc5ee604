//! Versions, and constraints such as `>= 1.2, ~> 1.4`.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

pub use semver::Version;

/// Reads `1`, `1.2` and `1.2.3-beta+build`, with or without a leading `v`.
pub fn parse_version(text: &str) -> Option<Version> {
    parse_counting(text).map(|(version, _)| version)
}

/// Parses a version, and says how many numbers were written.
fn parse_counting(text: &str) -> Option<(Version, usize)> {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (numbers, suffix) = text.split_at_checked(text.find(['-', '+']).unwrap_or(text.len()))?;
    let numbers: Vec<u64> = numbers
        .split('.')
        .map(|number| number.parse().ok())
        .collect::<Option<_>>()?;
    let number = |index| numbers.get(index).unwrap_or(&0);
    let version = format!("{}.{}.{}{suffix}", number(0), number(1), number(2))
        .parse()
        .ok()?;
    (numbers.len() <= 3).then_some((version, numbers.len()))
}

/// In the order in which the lock file lists the constraints on one version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Operator {
    Above,
    AtLeast,
    Exactly,
    SameMinor,
    SameMajor,
    AtMost,
    Below,
    Not,
}

/// Longer signs come before their prefixes.
const SIGNS: [(&str, Operator); 8] = [
    (">=", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("!=", Operator::Not),
    ("~>", Operator::SameMinor),
    (">", Operator::Above),
    ("<", Operator::Below),
    ("=", Operator::Exactly),
    ("", Operator::Exactly),
];

/// Conditions that must all hold. Prints as the lock file has them: sorted, and each once.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Constraints(BTreeSet<(Version, Operator)>);

impl Constraints {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// A pre-release is allowed only where it is named exactly.
    pub fn allows(&self, version: &Version) -> bool {
        let named =
            version.pre.is_empty() || self.0.contains(&(version.clone(), Operator::Exactly));
        named
            && self
                .0
                .iter()
                .all(|(bound, operator)| operator.holds(version, bound))
    }
}

impl Operator {
    fn holds(self, version: &Version, bound: &Version) -> bool {
        let order = version.cmp_precedence(bound);
        match self {
            Self::Above => order == Ordering::Greater,
            Self::AtLeast => order.is_ge(),
            Self::Exactly => order.is_eq(),
            Self::SameMinor => {
                order.is_ge() && (version.major, version.minor) == (bound.major, bound.minor)
            }
            Self::SameMajor => order.is_ge() && version.major == bound.major,
            Self::AtMost => order.is_le(),
            Self::Below => order == Ordering::Less,
            Self::Not => order.is_ne(),
        }
    }
}

impl FromStr for Constraints {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let condition = |part: &str| {
            let (rest, operator) = SIGNS
                .iter()
                .find_map(|(sign, operator)| Some((part.strip_prefix(sign)?, *operator)))?;
            let (version, numbers) = parse_counting(rest.trim_start())?;
            Some((
                version,
                if operator == Operator::SameMinor && numbers < 3 {
                    Operator::SameMajor
                } else {
                    operator
                },
            ))
        };
        let invalid = |part| {
            format!("{part:?} is not a version constraint, such as \">= 1.2\" or \"~> 3.0\"")
        };
        if text.trim().is_empty() {
            return Ok(Self(Default::default()));
        }
        let parts = text.split(',').map(str::trim);
        parts
            .map(|part| condition(part).ok_or_else(|| invalid(part)))
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

impl fmt::Display for Constraints {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let condition = |(version, operator): &(Version, Operator)| match SIGNS
            .iter()
            .find(|sign| sign.1 == *operator)
        {
            _ if *operator == Operator::Exactly => version.to_string(),
            Some((sign, _)) => format!("{sign} {version}"),
            None => format!("~> {}.{}", version.major, version.minor),
        };
        f.write_str(&self.0.iter().map(condition).collect::<Vec<_>>().join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constraints_allow_and_refuse() {
        let cases = [
            ("", "9.9.9", "1.0.0-rc1"),
            ("1.2", "1.2.0", "1.2.1"),
            ("~> 1.2", "1.10.0", "2.0.0"),
            ("~>1.2.3", "1.2.9", "1.3.0"),
            ("~> 1", "1.5.0", "2.0.0"),
            (">= 1, < 2, != 1.5.0", "1.4.0", "1.5.0"),
            ("> v1.0", "1.0.1", "1.0.0"),
            ("<= 2", "2.0.0", "2.0.0-rc1"),
            ("= 2.0.0-rc1", "2.0.0-rc1", "2.0.0"),
        ];
        for (text, allowed, refused) in cases {
            let constraints: Constraints = text.parse().unwrap();
            assert!(
                constraints.allows(&parse_version(allowed).unwrap()),
                "{text}"
            );
            assert!(
                !constraints.allows(&parse_version(refused).unwrap()),
                "{text}"
            );
            assert_eq!(constraints.to_string().parse(), Ok(constraints));
        }
        for text in [
            "x",
            ">",
            "1,",
            "=> 1",
            "1.2.3.4",
            "1.*",
            "^1",
            "99999999999999999999",
            "1.é",
        ] {
            assert!(text.parse::<Constraints>().is_err(), "{text}");
        }
    }

    #[test]
    fn constraints_print_as_terraform_locks_them() {
        let constraints: Constraints = ">= 3.0,~>3.1, != 3.0.1, < 4, >=3".parse().unwrap();
        assert_eq!(
            constraints.to_string(),
            ">= 3.0.0, != 3.0.1, ~> 3.1, < 4.0.0"
        );
    }
}
