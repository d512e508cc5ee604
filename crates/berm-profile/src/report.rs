//! The profile for people.

use crate::{Kind, Profile, Span};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

const SLOWEST: usize = 10;
/// The most links of one critical path that are shown. The shortest ones go.
const LINKS: usize = 20;

impl Profile {
    pub fn report(&self) -> String {
        let waiting = covered(self.of(&Kind::Question));
        let aside = if waiting < Duration::from_millis(10) {
            String::new()
        } else {
            format!(", without {} of waiting for an answer", seconds(waiting))
        };
        let total = self.total.saturating_sub(waiting);
        let mut text = format!("\nProfile: {}{aside}\n", seconds(total));
        text += &section(
            "Phases",
            self.of(&Kind::Phase)
                .map(|span| (span.length(), span.name.clone())),
        );
        text += &section("Providers and berm", self.shares(total));
        text += &section("Slowest resources", self.slowest());
        for phase in self.of(&Kind::Phase) {
            text += &section(
                &format!("Critical path of {}", phase.name),
                self.critical_path(phase),
            );
        }
        text
    }

    /// The time in all phases of this name.
    pub fn time_in(&self, phase: &str) -> Duration {
        let spans = self.of(&Kind::Phase).filter(|span| span.name == phase);
        spans.map(Span::length).sum()
    }

    fn of<'a>(&'a self, kind: &'a Kind) -> impl Iterator<Item = &'a Span> {
        self.spans.iter().filter(move |span| span.kind == *kind)
    }

    /// For each provider, the time during which it was starting or had a call in flight. The rest is berm's.
    fn shares(&self, total: Duration) -> Vec<(Duration, String)> {
        let mut providers: BTreeMap<&str, Vec<&Span>> = BTreeMap::new();
        for span in &self.spans {
            if let Kind::Provider(name) = &span.kind {
                providers.entry(name).or_default().push(span);
            }
        }
        let row = |(name, calls): (&str, Vec<&Span>)| {
            let sum = seconds(calls.iter().map(|call| call.length()).sum());
            (
                covered(calls.iter().copied()),
                format!("{name} ({} calls, {sum} when added up)", calls.len()),
            )
        };
        let busy = covered(
            self.spans
                .iter()
                .filter(|span| matches!(span.kind, Kind::Provider(_))),
        );
        let own = (
            total.saturating_sub(busy),
            "berm, with no provider at work".to_owned(),
        );
        providers.into_iter().map(row).chain([own]).collect()
    }

    fn slowest(&self) -> Vec<(Duration, String)> {
        let mut instances: BTreeMap<&str, Duration> = BTreeMap::new();
        self.of(&Kind::Instance)
            .for_each(|span| *instances.entry(&span.name).or_default() += span.length());
        let mut all = Vec::from_iter(instances);
        all.sort_by_key(|(_, length)| Reverse(*length));
        all.into_iter()
            .take(SLOWEST)
            .map(|(name, length)| (length, name.to_owned()))
            .collect()
    }

    fn critical_path(&self, phase: &Span) -> Vec<(Duration, String)> {
        let mut links: Vec<_> = self
            .of(&Kind::Critical)
            .filter(|link| (phase.start..phase.end).contains(&link.start))
            .collect();
        links.retain(|link| link.length() >= Duration::from_millis(1));
        links.sort_by_key(|link| Reverse(link.length()));
        links.truncate(LINKS);
        links.sort_by_key(|link| link.start);
        links
            .into_iter()
            .map(|link| (link.length(), link.name.clone()))
            .collect()
    }
}

impl Span {
    pub(crate) fn length(&self) -> Duration {
        self.end.saturating_sub(self.start)
    }
}

/// The time during which any of `spans` lasted. They come in order of starting.
fn covered<'a>(spans: impl Iterator<Item = &'a Span>) -> Duration {
    let add = |(sum, reached): (Duration, Duration), span: &Span| {
        (
            sum + span.end.saturating_sub(span.start.max(reached)),
            reached.max(span.end),
        )
    };
    spans.fold(Default::default(), add).0
}

fn section(title: &str, rows: impl IntoIterator<Item = (Duration, String)>) -> String {
    let rows: String = rows
        .into_iter()
        .map(|(length, name)| format!("{:>9}  {name}\n", seconds(length)))
        .collect();
    if rows.is_empty() {
        rows
    } else {
        format!("\n{title}:\n{rows}")
    }
}

fn seconds(length: Duration) -> String {
    format!("{:.3}s", length.as_secs_f64())
}
