//! The options of an engine that reports no progress.

use crate::workdir::Workdir;
use berm_engine::{EngineOptions, Interrupt};

/// The options for an engine that shows no progress, and starts each provider on first use.
pub fn quiet_options(workdir: &Workdir, workspace: &str) -> EngineOptions<'static> {
    EngineOptions {
        workspace: workspace.to_owned(),
        original_folder: workdir.original.clone(),
        parallelism: None,
        start_providers: false,
        advisor: Some(&berm_aws::Aws { adopt: false }),
        stand_ins: None,
        in_doubt: Vec::new(),
        interrupt: Interrupt::default(),
        events: &drop,
    }
}
