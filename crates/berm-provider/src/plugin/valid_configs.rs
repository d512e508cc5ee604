//! Remembers the provider configurations that need not be validated again.
//!
//! A provider on the older SDK checks all of its own schemas at each such call. For AWS that takes a tenth of a second.

use super::locked;
use berm_address::ProviderSource;
use berm_value::Value;
use std::collections::HashSet;
use std::sync::{Arc, Mutex};

/// A clone shares what is remembered.
#[derive(Clone, Default)]
pub(super) struct ValidConfigs {
    passed: Arc<Mutex<HashSet<Value>>>,
    /// Whether the provider is known to keep nothing from a validation, and to need no argument.
    is_stateless: bool,
}

impl ValidConfigs {
    pub fn of_provider(source: &ProviderSource) -> Self {
        Self {
            passed: Arc::default(),
            is_stateless: source.is_official("aws"),
        }
    }

    /// Any other provider may count on the call before it is configured, so each of its processes starts afresh.
    pub fn for_new_process(&self) -> Self {
        if self.is_stateless {
            self.clone()
        } else {
            Self::default()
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
    fn skipped(provider: &str) -> [bool; 3] {
        let all = ValidConfigs::of_provider(&ProviderSource::implied(provider));
        let config = &Value::string("set");
        let empty = &Value::string("");
        let first = all.for_new_process();
        assert!(!first.contains(config, empty));
        first.insert(config);
        assert!(!first.contains(&Value::string("other"), empty));
        [
            first.contains(config, empty),
            all.for_new_process().contains(config, empty),
            first.contains(empty, empty),
        ]
    }

    #[test]
    fn only_aws_is_ever_configured_without_a_validation_in_the_same_process() {
        assert_eq!(skipped("aws"), [true, true, true]);
        assert_eq!(skipped("random"), [true, false, false]);
    }
}
