//! Settles failed conditions against a run's `expect_failures`.

use crate::file::{Expected, Run};
use berm_config::Config;
use berm_diagnostic::{Diagnostic, Diagnostics, Severity};
use berm_plan::Plan;
use berm_state::CheckStatus;

fn covers(expected: &Expected, problem: &Diagnostic) -> bool {
    let (Ok(expected), Some(failed)) = (expected.address(), &problem.address) else {
        return false;
    };
    problem.is_failed_condition
        && failed
            .strip_prefix(&expected)
            .is_some_and(|key| key.is_empty() || key.starts_with('['))
}

fn is_expected(run: &Run, problem: &Diagnostic) -> bool {
    run.expected
        .iter()
        .any(|expected| covers(expected, problem))
}

/// The diagnostics without the expected failures, and an error for each expected failure that is not among them.
/// A failed `check` is only a warning elsewhere, and an error here.
pub(super) fn settle(run: &Run, diagnostics: Diagnostics) -> (Diagnostics, Diagnostics) {
    let unmet = run
        .expected
        .iter()
        .filter(|expected| !diagnostics.iter().any(|problem| covers(expected, problem)));
    let detail = |name| format!("{name} was expected to report an error, and did not.");
    let unmet = unmet
        .map(|Expected(name)| {
            Diagnostic::error("Missing expected failure", detail(name)).at(&name.span)
        })
        .collect();
    let is_check = |problem: &Diagnostic| {
        let kind = problem
            .address
            .as_ref()
            .and_then(|address| address.rsplit('.').nth(1));
        problem.is_failed_condition && kind == Some("check")
    };
    let raised = |problem: Diagnostic| {
        if is_check(&problem) {
            Diagnostic {
                severity: Severity::Error,
                ..problem
            }
        } else {
            problem
        }
    };
    (
        diagnostics
            .into_iter()
            .filter(|problem| !is_expected(run, problem))
            .map(raised)
            .collect(),
        unmet,
    )
}

/// Under `command = plan`, a check that only an apply could decide counts as failed.
pub(super) fn undecided_checks(plan: &Plan, config: &Config) -> Diagnostics {
    let mut problems = Diagnostics::new();
    for result in plan
        .checks
        .iter()
        .filter(|result| result.object_kind == "check")
    {
        let block = result
            .config_addr
            .rsplit_once("check.")
            .and_then(|(module, name)| {
                let module = module
                    .strip_suffix('.')
                    .map_or(Some(berm_address::ModulePath::root()), |path| {
                        path.parse().ok()
                    })?;
                config.module(&module)?.checks.get(name)
            });
        for object in result
            .objects
            .iter()
            .flatten()
            .filter(|object| object.status == CheckStatus::Unknown)
        {
            let error = Diagnostic::error(
                "Check block assertion known after apply",
                "A plan cannot tell whether this check holds.",
            );
            let error = error
                .failed_condition_of(&object.object_addr)
                .hint("Use `command = apply`, or list it in `expect_failures`.");
            problems.push(Diagnostic {
                span: block.map(|block| block.span.clone()),
                ..error
            });
        }
    }
    problems
}

/// The diagnostics of a plan that failed under `command = apply`, where no expectation excuses that.
pub(super) fn explain_stopped_apply(run: &Run, mut diagnostics: Diagnostics) -> Diagnostics {
    for problem in diagnostics
        .iter_mut()
        .filter(|problem| problem.is_error() && is_expected(run, problem))
    {
        let hint = "This failure is expected, but it comes while planning, so nothing can be applied. Use `command = plan`.";
        problem.hint = Some(hint.to_owned());
    }
    diagnostics
}
