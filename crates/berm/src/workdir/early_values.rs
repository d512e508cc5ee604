//! The variables for the backend and encryption blocks, which are evaluated before there is a state.

use crate::flags::VariableFlags;
use berm_config::{Config, Inputs};
use berm_crypt::Evaluate;
use berm_diagnostic::Diagnostics;
use berm_value::{Str, Value};
use std::cell::RefCell;
use std::collections::BTreeMap;

#[derive(Default)]
pub struct EarlyValues {
    /// Those with which the configuration was last loaded.
    inputs: RefCell<Option<Inputs>>,
    /// The variables of the plan that was last opened.
    saved: RefCell<BTreeMap<Str, Value>>,
}

impl EarlyValues {
    /// Takes in the variables of a command that does not load the configuration, whose backend and encryption blocks
    /// may still need variables.
    pub fn use_variables(&self, flags: &VariableFlags) -> Result<(), Diagnostics> {
        if !flags.0.is_empty() {
            self.use_inputs(&crate::variables::gather(flags)?);
        }
        Ok(())
    }

    pub fn use_inputs(&self, inputs: &Inputs) {
        self.inputs.replace(Some(inputs.clone()));
    }

    /// Hands `work` the way to evaluate what is needed before there is a state.
    pub fn evaluate<T>(
        &self,
        config: &Config,
        work: impl FnOnce(Evaluate) -> Result<T, Diagnostics>,
    ) -> Result<T, Diagnostics> {
        work(&|expr| match &*self.inputs.borrow() {
            Some(inputs) => config.evaluate_early(expr, inputs, &self.saved.borrow()),
            None => config.evaluate_early(
                expr,
                &crate::variables::gather(&VariableFlags::default())?,
                &self.saved.borrow(),
            ),
        })
    }

    pub fn use_saved(&self, variables: &BTreeMap<Str, Value>) {
        self.saved.replace(variables.clone());
    }

    pub fn has_inputs(&self) -> bool {
        self.inputs.borrow().is_some()
    }
}
