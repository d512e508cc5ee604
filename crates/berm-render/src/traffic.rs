//! The words for flows and their ends, which every view for people shares.

use crate::style::harmless;
use berm_traffic::{Cidr, End, Family, Flow, Traffic, Unchecked};
use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;

pub(crate) const TRAFFIC_TITLE: &str = "Traffic:";
pub(crate) const HIDDEN: &str = "(sensitive value)";

/// A longer list is cut off with a count. The JSON has all of it.
const MAX_NAMES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sign {
    Opens,
    Cuts,
    Interrupts,
    Unchecked,
}

impl Sign {
    pub fn symbol(self) -> char {
        match self {
            Self::Opens => '+',
            Self::Cuts => '-',
            Self::Interrupts => '!',
            Self::Unchecked => '?',
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Opens => "opens",
            Self::Cuts => "cuts",
            Self::Interrupts => "interrupts",
            Self::Unchecked => "unchecked",
        }
    }
}

pub(crate) struct Line<'t> {
    pub sign: Sign,
    /// Such as `the internet → aws_instance.web`, or the address of a resource that is unchecked.
    pub ends: String,
    pub services: String,
    pub cause: String,
    /// `None` for a resource, and for the count of the lines that are left out.
    pub flow: Option<&'t Flow>,
}

/// The lines that describe the traffic: at most `limit` lines with each sign, and then a count. What comes from the
/// internet has a larger share of its own.
pub(crate) fn lines(traffic: &Traffic, limit: usize) -> Vec<Line<'_>> {
    let mut lines = Vec::new();
    for (sign, flows) in [
        (Sign::Opens, &traffic.opens),
        (Sign::Cuts, &traffic.cuts),
        (Sign::Interrupts, &traffic.interrupts),
    ] {
        let is_exposure = |flow: &Flow| sign == Sign::Opens && traffic.is_from_internet(flow);
        let line = |flow| flow_line(traffic, sign, flow, cause_words(sign, flow));
        lines.extend(limited(sign, flows, limit, is_exposure, line));
    }
    let may_expose = |entry: &Unchecked| match entry {
        Unchecked::MayOpen(flow) | Unchecked::MayLeak(flow) => traffic.is_from_internet(flow),
        Unchecked::MayCut(_) | Unchecked::Resource { .. } => false,
    };
    let line = |entry| unchecked_line(traffic, entry);
    lines.extend(limited(
        Sign::Unchecked,
        &traffic.unchecked,
        limit,
        may_expose,
        line,
    ));
    lines
}

fn limited<'t, T>(
    sign: Sign,
    entries: &'t [T],
    limit: usize,
    is_exposure: impl Fn(&T) -> bool,
    line: impl Fn(&'t T) -> Line<'t>,
) -> Vec<Line<'t>> {
    let (exposures, others): (Vec<&T>, Vec<&T>) =
        entries.iter().partition(|entry| is_exposure(entry));
    let mut lines = Vec::new();
    for (entries, limit, origin) in [
        (exposures, 3 * limit, " from the internet"),
        (others, limit, ""),
    ] {
        // A count of one would take the room of the line that it stands for.
        let shown = if entries.len() > limit + 1 {
            limit
        } else {
            entries.len()
        };
        lines.extend(entries.iter().take(shown).map(|entry| line(entry)));
        if entries.len() > shown {
            let ends = format!(
                "and {} more{origin}, which the JSON lists",
                entries.len() - shown
            );
            lines.push(Line {
                sign,
                ends,
                services: String::new(),
                cause: String::new(),
                flow: None,
            });
        }
    }
    lines
}

fn flow_line<'t>(traffic: &Traffic, sign: Sign, flow: &'t Flow, cause: String) -> Line<'t> {
    Line {
        sign,
        ends: format!(
            "{} → {}",
            ends_words(traffic.senders(flow)),
            ends_words(traffic.targets(flow))
        ),
        services: services_words(flow),
        cause: if flow.unseen.is_empty() {
            cause
        } else {
            format!("{cause} *").trim_start().to_owned()
        },
        flow: Some(flow),
    }
}

fn unchecked_line<'t>(traffic: &Traffic, entry: &'t Unchecked) -> Line<'t> {
    let sign = Sign::Unchecked;
    let cause = unchecked_words(entry);
    match entry {
        Unchecked::MayOpen(flow) | Unchecked::MayCut(flow) | Unchecked::MayLeak(flow) => {
            flow_line(traffic, sign, flow, cause)
        }
        Unchecked::Resource { address, .. } => Line {
            sign,
            ends: address.to_string(),
            services: String::new(),
            cause,
            flow: None,
        },
    }
}

fn cause_words(sign: Sign, flow: &Flow) -> String {
    match sign {
        Sign::Opens | Sign::Unchecked => by_words(flow),
        Sign::Cuts => clauses([by_words(flow), some(&flow.reasons)]),
        Sign::Interrupts if flow.reasons.is_empty() => "may be cut during the apply".to_owned(),
        Sign::Interrupts => format!("may be cut while {}", some(&flow.reasons)),
    }
}

/// What the lines that end in `*` take for granted.
pub(crate) fn footnote(lines: &[Line]) -> Option<String> {
    let flows = lines.iter().filter_map(|line| line.flow);
    let unseen: BTreeSet<&String> = flows.flat_map(|flow| &flow.unseen).collect();
    if unseen.is_empty() {
        return None;
    }
    let parts = some(&Vec::from_iter(unseen));
    Some(harmless(&format!(
        "* Not in this state, and taken to let it through: {parts}."
    )))
}

pub(crate) fn flow_count(traffic: &Traffic) -> usize {
    let doubtful = traffic
        .unchecked
        .iter()
        .filter(|entry| !matches!(entry, Unchecked::Resource { .. }));
    traffic.opens.len() + traffic.cuts.len() + traffic.interrupts.len() + doubtful.count()
}

/// The counts of the traffic, such as `2 opened, 1 cut, 0 interrupted, 0 unchecked.`
pub(crate) fn tally_words(traffic: &Traffic) -> String {
    format!(
        "{} opened, {} cut, {} interrupted, {} unchecked.",
        traffic.opens.len(),
        traffic.cuts.len(),
        traffic.interrupts.len(),
        traffic.unchecked.len()
    )
}

pub(crate) fn unchecked_words(entry: &Unchecked) -> String {
    let doubt = |verb: &str, flow: &Flow| {
        clauses([
            format!("{verb} {}", by_words(flow)).trim_end().to_owned(),
            some(&flow.reasons),
        ])
    };
    match entry {
        Unchecked::MayOpen(flow) => doubt("may be opened", flow),
        Unchecked::MayCut(flow) => doubt("may be cut", flow),
        Unchecked::MayLeak(flow) if flow.reasons.is_empty() => {
            "may be open during the apply".to_owned()
        }
        Unchecked::MayLeak(flow) => format!("may be open while {}", some(&flow.reasons)),
        Unchecked::Resource { reason, .. } => format!("not checked: {reason}"),
    }
}

fn clauses(parts: [String; 2]) -> String {
    parts
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join(": ")
}

fn by_words(flow: &Flow) -> String {
    if flow.by.is_empty() {
        return String::new();
    }
    format!(
        "by {}",
        some(&by_block(flow.by.iter().map(|address| &**address)))
    )
}

pub(crate) fn services_words(flow: &Flow) -> String {
    let services = flow
        .services
        .as_ref()
        .map_or_else(|| HIDDEN.to_owned(), ToString::to_string);
    if flow.families == [Family::V6] {
        format!("{services} over IPv6")
    } else {
        services
    }
}

pub(crate) fn ends_words<'e>(ends: impl IntoIterator<Item = &'e End>) -> String {
    let mut resources = Vec::new();
    let mut members = Vec::new();
    let mut others = Vec::new();
    for end in ends {
        match end {
            End::Resource(address) => resources.push(&**address),
            End::Members(name) => members.push(&**name),
            End::Service(name) => others.push(name.to_string()),
            End::Range {
                range,
                except,
                is_internet,
            } => others.push(range_words(*range, except, *is_internet)),
        }
    }
    let mut words = by_block(resources);
    words.extend(others);
    if members.is_empty() {
        return some(&words);
    }
    // The members come last, so that "members of" is said once and covers the rest of the list.
    let members = format!("members of {}", some(&by_block(members)));
    if words.is_empty() {
        members
    } else {
        format!("{}; {members}", some(&words))
    }
}

fn range_words(range: Option<Cidr>, except: &[Option<Cidr>], is_internet: bool) -> String {
    let whole = match range {
        Some(range) if range.prefix_len() == 0 => "the internet".to_owned(),
        Some(range) => range.to_string(),
        // A reviewer must see exposure, even without its addresses.
        None if is_internet => format!("{HIDDEN} on the internet"),
        None => HIDDEN.to_owned(),
    };
    if except.is_empty() {
        return whole;
    }
    let mut holes: Vec<String> = except.iter().flatten().map(Cidr::to_string).collect();
    if except.contains(&None) {
        holes.push(HIDDEN.to_owned());
    }
    format!("{whole} (but {})", some(&holes))
}

/// Names three or more instances of one block together, as `200 of aws_instance.web[*]`.
pub(crate) fn by_block<'a>(addresses: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    // The order is kept, since the cause that decides comes first.
    let mut blocks: Vec<(String, Vec<&str>)> = Vec::new();
    let mut positions = HashMap::new();
    for address in addresses {
        let block = without_keys(address);
        let position = *positions.entry(block.clone()).or_insert(blocks.len());
        match blocks.get_mut(position) {
            Some((_, instances)) => instances.push(address),
            None => blocks.push((block, vec![address])),
        }
    }
    let mut words = Vec::new();
    for (block, instances) in blocks {
        if instances.len() < 3 {
            words.extend(instances.into_iter().map(str::to_owned));
        } else {
            words.push(format!("{} of {block}", instances.len()));
        }
    }
    words
}

/// An address with `[*]` for each of its keys.
fn without_keys(address: &str) -> String {
    if !address.contains('[') {
        return address.to_owned();
    }
    let Ok(instance) = address.parse::<berm_address::ResourceInstance>() else {
        return address.to_owned();
    };
    let key = |key: &berm_address::InstanceKey| if key.is_none() { "" } else { "[*]" };
    let modules = instance.resource.module.steps().iter();
    let modules: String = modules
        .map(|(name, own)| format!("module.{name}{}.", key(own)))
        .collect();
    format!("{modules}{}{}", instance.resource.name, key(&instance.key))
}

/// The first few, and a count of the rest.
pub(crate) fn some(words: &[impl Display]) -> String {
    let shown = if words.len() > MAX_NAMES {
        MAX_NAMES - 1
    } else {
        MAX_NAMES
    };
    let list = words
        .iter()
        .take(shown)
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(", ");
    if words.len() > shown {
        format!("{list} and {} more", words.len() - shown)
    } else {
        list
    }
}
