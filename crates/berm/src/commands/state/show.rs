use super::reading::{existing, read};
use super::{Exit, absent};
use crate::commands::exit::with_failure_as_json;
use crate::commands::show::schemas;
use crate::flags::VariableFlags;
use crate::ui::Ui;
use crate::workdir::Workdir;
use berm_address::ResourceInstance;
use berm_config::Config;
use berm_state::State;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Flags {
    /// The instance to show
    address: ResourceInstance,
    /// Use this state file in place of the workspace's
    #[arg(long, value_name = "PATH")]
    state: Option<PathBuf>,
    /// Write JSON, sensitive values included
    #[arg(long)]
    json: bool,
    /// Show sensitive values
    #[arg(long)]
    show_sensitive: bool,
    #[command(flatten)]
    variables: VariableFlags,
}

pub async fn run(flags: Flags, ui: &Ui, workdir: &Workdir) -> Exit {
    if flags.json {
        with_failure_as_json(show(flags, ui, workdir).await, ui)
    } else {
        show(flags, ui, workdir).await
    }
}

async fn show(flags: Flags, ui: &Ui, workdir: &Workdir) -> Exit {
    let loaded = read(ui, workdir, flags.state, &flags.variables)?;
    let address = &flags.address;
    let state = existing(&loaded)?;
    let (provider, object) = state
        .provider(&address.resource)
        .zip(state.current(address))
        .ok_or_else(|| absent(address, state))?;
    let mut alone = State::default();
    alone.set_object(address, None, provider, object.clone());
    let schemas = schemas(workdir, &Config::default(), &alone).await?;
    if flags.json {
        ui.data(&(berm_render::instance_json(&alone, &schemas)? + "\n"));
    } else {
        ui.text(&berm_render::instance_text(
            state,
            address,
            &schemas,
            flags.show_sensitive,
        )?);
    }
    Ok(ExitCode::SUCCESS)
}
