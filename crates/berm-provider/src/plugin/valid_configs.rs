//! Remembers the provider configurations that need not be validated again.
//!
//! A provider on the older SDK checks all of its own schemas at each such call. With many types, that takes a tenth of a second.

use super::locked;
use berm_value::Value;
use std::collections::HashSet;
use std::sync::{Arc, Mutex};

/// Whether a provider's process needs the validation of its configuration for more than the verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConfigValidation {
    /// The provider may count on the call before it is configured, so each process gets it.
    PerProcess,
    /// The provider keeps nothing from the call, and needs no argument. So the verdict of any process counts, and an
    /// empty configuration needs none.
    Stateless,
}

#[derive(Default)]
pub(super) struct ValidConfigs {
    passed: Arc<Mutex<HashSet<Value>>>,
    is_stateless: bool,
}

impl ValidConfigs {
    pub fn for_new_process(&self, validation: ConfigValidation) -> Self {
        match validation {
            ConfigValidation::PerProcess => Self::default(),
            ConfigValidation::Stateless => Self {
                passed: self.passed.clone(),
                is_stateless: true,
            },
        }
    }

    /// `empty` is the configuration that sets nothing.
    pub fn contains(&self, config: &Value, empty: &Value) -> bool {
        (self.is_stateless && config == empty) || locked(&self.passed).contains(config)
    }

    pub fn insert(&self, config: &Value) {
        // Two unknown values are equal here even if different things are known about them.
        if config.is_wholly_known() {
            locked(&self.passed).insert(config.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a configuration needs no call: in the process that passed it, in another, and if it is empty.
    fn skipped(validation: ConfigValidation) -> [bool; 3] {
        let all = ValidConfigs::default();
        let config = &Value::string("set");
        let empty = &Value::string("");
        let first = all.for_new_process(validation);
        assert!(!first.contains(config, empty));
        first.insert(config);
        assert!(!first.contains(&Value::string("other"), empty));
        [
            first.contains(config, empty),
            all.for_new_process(validation).contains(config, empty),
            first.contains(empty, empty),
        ]
    }

    #[test]
    fn only_a_stateless_provider_is_configured_without_a_validation_in_the_same_process() {
        assert_eq!(skipped(ConfigValidation::Stateless), [true, true, true]);
        assert_eq!(skipped(ConfigValidation::PerProcess), [true, false, false]);
    }
}
