//! Saves and opens plan files, with the encryption of the folder.

use super::early_values::EarlyValues;
use super::keys::{Keys, root_as_it_is};
use berm_diagnostic::Diagnostics;
use berm_plan::{Plan, PlanFileError};
use berm_state::{Encryption, Label};
use std::path::Path;
use std::rc::Rc;

pub struct PlanFiles {
    early: Rc<EarlyValues>,
    keys: Keys,
}

impl PlanFiles {
    pub fn new(early: &Rc<EarlyValues>) -> Self {
        Self {
            early: early.clone(),
            keys: Keys::new(early),
        }
    }

    /// Encrypts the plan if the configuration asks for that.
    pub fn save(&self, plan: &Plan, path: &Path) -> Result<(), PlanFileError> {
        let encryption = self.encryption()?;
        berm_plan::write_plan_file(
            &encryption
                .seal(berm_plan::encode_plan(plan)?, None)
                .map_err(PlanFileError::Encryption)?,
            path,
        )
    }

    pub fn open(&self, path: &Path) -> Result<Plan, PlanFileError> {
        self.decode(&std::fs::read(path)?)
    }

    /// A state, encrypted or not, is `NotAPlan`. Call `EarlyValues::use_variables_for_plan` first, since the key may need them.
    pub fn decode(&self, bytes: &[u8]) -> Result<Plan, PlanFileError> {
        let plain = match berm_state::is_encrypted(bytes) {
            true if Label::read(bytes).is_some() => return Err(PlanFileError::NotAPlan),
            true => None,
            false => Some(berm_plan::decode_plan(bytes)?),
        };
        let encryption = self.encryption()?;
        let opened = encryption.open(bytes).map_err(PlanFileError::Encryption)?;
        let plan = plain.map_or_else(|| berm_plan::decode_plan(&opened.content), Ok)?;
        self.early.use_saved(&plan.variables);
        Ok(plan)
    }

    fn encryption(&self) -> Result<Encryption, PlanFileError> {
        let (config, _) = root_as_it_is().map_err(plan_error)?;
        self.keys.for_plan(&config).map_err(plan_error)
    }
}

fn plan_error(problems: Diagnostics) -> PlanFileError {
    let details: Vec<_> = problems.into_iter().map(|problem| problem.detail).collect();
    PlanFileError::Encryption(format!(
        "its encryption cannot be set up: {}",
        details.join(" ").trim_end_matches('.')
    ))
}
