//! The diagnostics of one walk, and the only source of `Failed`.

use crate::Interrupt;
use berm_config::NodeId;
use berm_diagnostic::{Diagnostic, Diagnostics};
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

/// Proof that the user will be told of a failure. Only a `Report` can make one, so no work stops in silence.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Failed(());

pub(crate) type Outcome<T = ()> = Result<T, Failed>;

#[derive(Default)]
pub(crate) struct Report {
    interrupt: Interrupt,
    diagnostics: RefCell<Diagnostics>,
    /// Errors that stand unless their node is deferred.
    held: RefCell<HashMap<NodeId, Vec<Diagnostic>>>,
    /// The diagnostics, without their addresses, that name only the first instance that has them.
    merged: RefCell<HashSet<Diagnostic>>,
}

impl Report {
    pub fn new(interrupt: Interrupt) -> Self {
        Self {
            interrupt,
            ..Self::default()
        }
    }

    /// Fails once the user has interrupted the run, which `take` then says.
    pub fn proceed(&self) -> Outcome {
        if self.interrupt.is_raised() {
            Err(Failed(()))
        } else {
            Ok(())
        }
    }

    /// Records diagnostics, and fails if any is an error.
    pub fn add(&self, diagnostics: impl IntoIterator<Item = Diagnostic>) -> Outcome {
        let mut outcome = Ok(());
        for diagnostic in diagnostics {
            if diagnostic.is_error() {
                outcome = Err(Failed(()));
            }
            self.diagnostics.borrow_mut().push(diagnostic);
        }
        outcome
    }

    /// Has `take` give the words of each of these, at its place, for only one instance. It does not record them.
    pub fn merge_repeats_of(&self, diagnostics: &[Diagnostic]) {
        for diagnostic in diagnostics {
            // Without a place, only the address tells which block is meant.
            if diagnostic.span.is_some() {
                self.merged.borrow_mut().insert(without_address(diagnostic));
            }
        }
    }

    /// Records the cause of a failure, which must hold an error.
    pub fn fail(&self, cause: impl Into<Diagnostics>) -> Failed {
        match self.add(cause.into()) {
            Err(failed) => failed,
            Ok(()) => self.broken("a step failed without saying why"),
        }
    }

    /// Records a diagnostic, and goes on even if it is an error.
    pub fn note(&self, diagnostic: Diagnostic) {
        self.diagnostics.borrow_mut().push(diagnostic);
    }

    /// The value of a result, whose diagnostics are recorded if it has none.
    pub fn ok<T>(&self, result: Result<T, impl Into<Diagnostics>>) -> Outcome<T> {
        result.map_err(|problems| self.fail(problems))
    }

    /// A value that an invariant promises. `otherwise` says what has gone wrong if it is missing.
    pub fn require<T>(&self, value: Option<T>, otherwise: &str) -> Outcome<T> {
        value.ok_or_else(|| self.broken(otherwise))
    }

    /// Records that berm has broken one of its own invariants.
    pub fn broken(&self, what: &str) -> Failed {
        let error = Diagnostic::error(
            "Internal error",
            format!("This is a fault in berm: {what}."),
        );
        self.diagnostics.borrow_mut().push(error);
        Failed(())
    }

    /// `add`, except that errors can still be withdrawn.
    pub fn hold(&self, node: NodeId, diagnostics: Vec<Diagnostic>) -> Outcome {
        if !diagnostics.iter().any(Diagnostic::is_error) {
            return self.add(diagnostics);
        }
        self.held
            .borrow_mut()
            .entry(node)
            .or_default()
            .extend(diagnostics);
        Err(Failed(()))
    }

    /// Takes back what is held for `node`. The caller defers the node, or holds the errors for another.
    pub fn withdraw(&self, node: NodeId) -> Vec<Diagnostic> {
        self.held.borrow_mut().remove(&node).unwrap_or_default()
    }

    /// Fails if anything has failed so far.
    pub fn outcome(&self) -> Outcome {
        self.proceed()?;
        if self.diagnostics.borrow().has_errors() || !self.held.borrow().is_empty() {
            return Err(Failed(()));
        }
        Ok(())
    }

    /// All that was recorded, once each, in the order of the source.
    pub fn take(&self) -> Diagnostics {
        let held = self.held.take().into_values().flatten();
        let mut seen = HashSet::new();
        let mut all = Diagnostics::new();
        for diagnostic in self.diagnostics.take().into_iter().chain(held) {
            if seen.insert(diagnostic.clone()) {
                all.push(diagnostic);
            }
        }
        all.0.sort_by_cached_key(|diagnostic| {
            let position = diagnostic
                .span
                .as_ref()
                .map(|span| (span.source.name.clone(), span.start));
            (position, diagnostic.address.clone())
        });
        // After sorting, so that the instance that is named does not depend on which answer came first.
        let merged = self.merged.take();
        let mut reported = HashSet::new();
        all.0.retain(|diagnostic| {
            let words = without_address(diagnostic);
            !merged.contains(&words) || reported.insert(words)
        });
        if self.interrupt.is_raised() {
            all.push(Diagnostic::error(
                "Interrupted",
                "berm stopped early. What it reported as done is saved.",
            ));
        }
        all
    }
}

fn without_address(diagnostic: &Diagnostic) -> Diagnostic {
    Diagnostic {
        address: None,
        ..diagnostic.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_without_an_error_becomes_one() {
        for cause in [
            Diagnostics::new(),
            Diagnostic::warning("Only a warning", "").into(),
        ] {
            let report = Report::default();
            report.fail(cause);
            assert!(report.outcome().is_err());
            assert!(
                report
                    .take()
                    .iter()
                    .any(|diagnostic| diagnostic.summary == "Internal error")
            );
        }
    }

    #[test]
    fn merged_diagnostics_name_the_first_instance_of_each_place_and_text() {
        let place = berm_diagnostic::Source::new("main.tf", "a").span();
        let error = |address, detail| Diagnostic::error("Invalid", detail).address(address);
        let report = Report::default();
        let merged = vec![
            error("a[1]", "same").at(&place),
            error("a[0]", "same").at(&place),
            error("a[2]", "other").at(&place),
            error("b", "same"),
            error("c", "same"),
        ];
        report.merge_repeats_of(&merged);
        assert!(report.add(merged).is_err());
        report.note(error("a[3]", "not merged").at(&place));
        report.note(error("a[4]", "not merged").at(&place));
        let named: Vec<String> = report
            .take()
            .into_iter()
            .filter_map(|diagnostic| diagnostic.address)
            .collect();
        assert_eq!(named, ["b", "c", "a[0]", "a[2]", "a[3]", "a[4]"]);
    }

    #[test]
    fn an_interruption_is_an_error() {
        let interrupt = Interrupt::default();
        let report = Report::new(interrupt.clone());
        assert!(report.proceed().is_ok());
        interrupt.raise();
        assert!(report.proceed().is_err());
        assert!(report.take().has_errors());
    }
}
