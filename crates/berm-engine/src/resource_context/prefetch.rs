//! Plans of single objects that were fetched from the provider before their blocks could be evaluated.
//!
//! They rest on guessed arguments. So each is used only in place of the very same request, and changes no result.

use berm_provider::{PlanRequest, Planned, RemoteObject};
use berm_state::Slot;
use berm_value::Value;
use std::cell::RefCell;
use std::collections::HashMap;

/// Lasts for one draft of a plan, in which each object keeps its provider's process.
#[derive(Default)]
pub(crate) struct PrefetchedPlans(RefCell<HashMap<Slot, Prefetched>>);

/// A validation and a plan, of which no message is left to report.
struct Prefetched {
    validated: Value,
    prior: RemoteObject,
    config: Value,
    proposed: Value,
    meta: Option<Value>,
    planned: Planned,
}

impl PrefetchedPlans {
    pub fn insert(&self, slot: &Slot, validated: Value, request: PlanRequest, planned: Planned) {
        let prefetched = Prefetched {
            validated,
            prior: request.prior.clone(),
            config: request.config.clone(),
            proposed: request.proposed.clone(),
            meta: request.meta.cloned(),
            planned,
        };
        self.0.borrow_mut().insert(slot.clone(), prefetched);
    }

    /// Whether the provider has found these very arguments valid.
    pub fn is_valid(&self, slot: &Slot, config: &Value) -> bool {
        let all = self.0.borrow();
        all.get(slot)
            .is_some_and(|prefetched| prefetched.validated == *config)
    }

    /// The provider's answer to this very request, if it has been fetched.
    pub fn take(&self, slot: &Slot, request: PlanRequest) -> Option<Planned> {
        let prefetched = self.0.borrow_mut().remove(slot)?;
        let is_same = prefetched.prior == *request.prior
            && prefetched.config == *request.config
            && prefetched.proposed == *request.proposed
            && prefetched.meta.as_ref() == request.meta;
        is_same.then_some(prefetched.planned)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use berm_address::ResourceInstance;

    #[test]
    fn an_answer_serves_only_the_same_request_and_only_once() {
        let slot = &Slot::current("a.b".parse::<ResourceInstance>().unwrap());
        let value = &Value::string("guessed");
        let other = &Value::string("other");
        let prior = &RemoteObject::new(value.clone());
        let with_private = &RemoteObject {
            private: vec![1],
            ..prior.clone()
        };
        let asked = PlanRequest {
            type_name: "a",
            prior,
            proposed: value,
            config: value,
            meta: None,
        };
        let prefetched = || {
            let planned = Planned {
                object: prior.clone(),
                requires_replace: Vec::new(),
                legacy_type_system: false,
            };
            let plans = PrefetchedPlans::default();
            plans.insert(slot, value.clone(), asked, planned);
            plans
        };

        let plans = prefetched();
        assert!(plans.is_valid(slot, value));
        assert!(!plans.is_valid(slot, other));
        assert_eq!(plans.take(slot, asked).unwrap().object, *prior);
        assert!(plans.take(slot, asked).is_none());

        let mut different = [asked; 4];
        different[0].prior = with_private;
        different[1].proposed = other;
        different[2].config = other;
        different[3].meta = Some(other);
        for request in different {
            assert!(prefetched().take(slot, request).is_none());
        }
    }
}
