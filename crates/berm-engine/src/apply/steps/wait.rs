//! The step that reads an object until a condition holds.

use super::backoff::Backoff;
use super::conditions;
use super::targets::Targets;
use crate::Outcome;
use crate::apply::rollout_values::RolloutValues;
use berm_diagnostic::Diagnostic;
use berm_plan::Await;
use std::time::Duration;

/// A read that fails for this long will not pass: the provider has already retried what is transient.
const FAILING: Duration = Duration::from_secs(15);

pub(super) async fn wait_until(
    targets: &Targets<'_>,
    values: &RolloutValues<'_>,
    wait: &Await,
) -> Outcome {
    let resource = targets.resource(&wait.target).await?;
    let walk = resource.walk;
    let until = conditions::fill(&wait.until, &|value| values.fill(value));
    let give_up =
        |detail: String| walk.fail(Diagnostic::error(&wait.summary, detail).hint(&wait.hint));
    let mut backoff = Backoff::new(walk);
    let mut failing_since = None;
    loop {
        match targets.read(&resource, &wait.target).await? {
            Ok(Some(object)) if conditions::holds(&until, &object.value) => return Ok(()),
            // An object that is not listed may only be late, so it is waited for too.
            Ok(object) => {
                failing_since = None;
                if backoff.elapsed() >= wait.limit {
                    let obstacle = match object {
                        Some(object) => conditions::obstacle(&until, &object.value),
                        None => String::new(),
                    };
                    return Err(give_up(format!("{}{obstacle}", wait.detail)));
                }
            }
            // A failed read says nothing about the condition, so it never lets the rollout go on.
            Err(problems) => {
                let now = backoff.elapsed();
                if now - *failing_since.get_or_insert(now) >= FAILING {
                    // The failure that this gives is returned on the next line.
                    walk.report(problems).ok();
                    return Err(give_up(format!("berm could not tell. {}", wait.detail)));
                }
            }
        }
        backoff.pause().await?;
    }
}
