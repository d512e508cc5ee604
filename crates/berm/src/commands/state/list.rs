use super::reading::{existing, read};
use super::{Exit, absent};
use crate::flags::VariableFlags;
use crate::ui::Ui;
use crate::workdir::Workdir;
use berm_address::{ResourceInstance, Target};
use berm_diagnostic::Diagnostics;
use berm_state::State;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Flags {
    /// List only these modules, resources or instances
    addresses: Vec<Target>,
    /// List only instances with this id
    #[arg(long)]
    id: Option<String>,
    /// Use this state file in place of the workspace's
    #[arg(long, value_name = "PATH")]
    state: Option<PathBuf>,
    #[command(flatten)]
    variables: VariableFlags,
}

impl Flags {
    /// The state, and the instances in it that the flags pick.
    pub fn select(
        self,
        ui: &Ui,
        workdir: &Workdir,
    ) -> Result<(State, Vec<ResourceInstance>), Diagnostics> {
        let loaded = read(ui, workdir, self.state, &self.variables)?;
        let state = existing(&loaded)?;
        let mut found = Vec::new();
        if self.addresses.is_empty() {
            found.extend(state.instances().map(|(address, ..)| address));
        }
        for target in &self.addresses {
            let selected = berm_state::edit::select(state, target);
            if selected.is_empty() {
                return Err(absent(target, state).into());
            }
            found.extend(selected);
        }
        if self.id.is_some() {
            found.retain(|address| {
                state
                    .current(address)
                    .and_then(|object| object.attributes.string("id"))
                    == self.id
            });
        }
        Ok((loaded.state, found))
    }
}

pub fn run(flags: Flags, ui: &Ui, workdir: &Workdir) -> Exit {
    let (_, found) = flags.select(ui, workdir)?;
    ui.data(
        &found
            .iter()
            .map(|address| format!("{address}\n"))
            .collect::<String>(),
    );
    Ok(ExitCode::SUCCESS)
}
