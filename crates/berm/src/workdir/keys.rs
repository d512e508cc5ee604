//! The encryption that the configuration and `TF_ENCRYPTION` ask for.

use super::early_values::EarlyValues;
use berm_backend::RemoteStates;
use berm_config::Config;
use berm_crypt::Settings;
use berm_diagnostic::Diagnostics;
use berm_state::Encryption;
use std::rc::Rc;

pub struct Keys {
    early: Rc<EarlyValues>,
}

impl Keys {
    pub fn new(early: &Rc<EarlyValues>) -> Self {
        Self {
            early: early.clone(),
        }
    }

    pub fn for_state(&self, config: &Config) -> Result<Encryption, Diagnostics> {
        self.early.evaluate(config, |evaluate| {
            encryption_settings(config)?.for_state(evaluate)
        })
    }

    pub fn for_plan(&self, config: &Config) -> Result<Encryption, Diagnostics> {
        self.early.evaluate(config, |evaluate| {
            encryption_settings(config)?.for_plan(evaluate)
        })
    }

    pub fn for_remote_states(&self, config: &Config) -> Result<RemoteStates, Diagnostics> {
        self.early.evaluate(config, |evaluate| {
            encryption_settings(config)?.for_remote_states(evaluate)
        })
    }
}

/// The root module, and whether it is free of errors. Those stop berm only if they may hide an `encryption` block.
pub fn root_as_it_is() -> Result<(Config, bool), Diagnostics> {
    let (config, problems) = Config::load_root();
    match problems.has_errors() {
        true if config.root().settings.encryption.is_empty() && config.mentions_encryption() => {
            Err(problems)
        }
        has_errors => Ok((config, !has_errors)),
    }
}

pub fn encryption_settings(config: &Config) -> Result<Settings, Diagnostics> {
    let variable =
        std::env::var_os(berm_crypt::VARIABLE).map(|text| text.to_string_lossy().into_owned());
    Settings::read(&config.root().settings.encryption, variable.as_deref())
}
