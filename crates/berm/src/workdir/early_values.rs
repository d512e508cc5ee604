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
        self.use_variables_for_plan(flags)?;
        self.check_against_folder()
    }

    /// Takes in the variables of a command that opens a saved plan. The plan declares them, and the folder may not, so
    /// the caller checks them afterwards.
    pub fn use_variables_for_plan(&self, flags: &VariableFlags) -> Result<(), Diagnostics> {
        if !flags.0.is_empty() {
            self.use_inputs(&crate::variables::gather(flags)?);
        }
        Ok(())
    }

    /// Fails if a `-var` that was taken in names no variable of the folder's root module.
    pub fn check_against_folder(&self) -> Result<(), Diagnostics> {
        if !self.has_inputs() {
            return Ok(());
        }
        let (config, problems) = Config::load_root();
        // These commands work while the configuration has errors, which may hide a declaration.
        if problems.has_errors() {
            return Ok(());
        }
        self.check_against(&config)
    }

    /// Fails if a `-var` that was taken in names no variable of `config`.
    pub fn check_against(&self, config: &Config) -> Result<(), Diagnostics> {
        match &*self.inputs.borrow() {
            Some(inputs) => crate::variables::refuse_undeclared(inputs, config.root()),
            None => Ok(()),
        }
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
