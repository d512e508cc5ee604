use super::Exit;
use super::exit::with_failure_as_json;
use super::state::{open, read_file, save};
use crate::flags::{LockFlags, VariableFlags};
use crate::ui::Ui;
use crate::workdir::Workdir;
use berm_backend::Backend;
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_render::style::{BOLD_GREEN, GREEN, paint};
use berm_state::{DEFAULT_WORKSPACE, State, Workspaces};
use serde_json::json;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the workspaces
    List {
        /// Write JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        variables: VariableFlags,
    },
    /// Show the name of the selected workspace
    Show,
    /// Create a workspace and select it
    New {
        name: String,
        /// Begin with a copy of this state file
        #[arg(long, value_name = "PATH")]
        state: Option<PathBuf>,
        #[command(flatten)]
        lock: LockFlags,
        #[command(flatten)]
        variables: VariableFlags,
    },
    /// Select a workspace
    Select {
        name: String,
        /// Create it if it does not exist
        #[arg(long)]
        or_create: bool,
        #[command(flatten)]
        variables: VariableFlags,
    },
    /// Delete a workspace
    Delete {
        name: String,
        /// Delete it even if it has objects, which are then forgotten
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        lock: LockFlags,
        #[command(flatten)]
        variables: VariableFlags,
    },
}

pub async fn run(command: Command, ui: &Ui, workdir: &Workdir) -> Exit {
    if matches!(command, Command::List { json: true, .. }) {
        with_failure_as_json(dispatch(command, ui, workdir).await, ui)
    } else {
        dispatch(command, ui, workdir).await
    }
}

async fn dispatch(command: Command, ui: &Ui, workdir: &Workdir) -> Exit {
    match &command {
        Command::Show => {}
        Command::List { variables, .. }
        | Command::New { variables, .. }
        | Command::Select { variables, .. }
        | Command::Delete { variables, .. } => workdir.early.use_variables(variables)?,
    }
    match command {
        Command::Show => ui.data(&format!("{}\n", workdir.states.workspace()?)),
        Command::List { json, .. } => list(json, ui, workdir)?,
        Command::New {
            name, state, lock, ..
        } => create(&name, state.as_deref(), &lock, ui, workdir).await?,
        Command::Select {
            name, or_create, ..
        } => select(&name, or_create, ui, workdir).await?,
        Command::Delete {
            name, force, lock, ..
        } => delete(&name, force, &lock, ui, workdir).await?,
    }
    Ok(ExitCode::SUCCESS)
}

fn list(json: bool, ui: &Ui, workdir: &Workdir) -> Result<(), Diagnostics> {
    let selected = workdir.states.workspace()?;
    let names = workdir.states.backend()?.workspaces()?;
    if json {
        let workspaces: Vec<_> = names
            .iter()
            .map(|name| json!({ "name": name, "is_current": *name == selected }))
            .collect();
        ui.data(&format!(
            "{:#}\n",
            json!({ "format_version": "1.0", "workspaces": workspaces, "diagnostics": [] })
        ));
        return Ok(());
    }
    for name in &names {
        ui.data(&format!(
            "{} {name}\n",
            if *name == selected { '*' } else { ' ' }
        ));
    }
    ui.data("\n");
    Ok(())
}

async fn select(
    name: &str,
    or_create: bool,
    ui: &Ui,
    workdir: &Workdir,
) -> Result<(), Diagnostics> {
    let backend = workdir.states.backend()?;
    let found = require(&backend.workspaces()?, name);
    if found.is_err() && or_create {
        let lock = LockFlags {
            lock: true,
            lock_timeout: Duration::ZERO,
        };
        return create(name, None, &lock, ui, workdir).await;
    }
    found?;
    check_not_overridden(name)?;
    Workspaces::new(&workdir.data_dir).select(name)?;
    ui.line(paint(GREEN, format!("Switched to workspace {name:?}.")));
    Ok(())
}

/// Locks the state of a workspace that is being created.
async fn open_new(
    backend: &Backend,
    name: &str,
    lock: &LockFlags,
    ui: &Ui,
) -> Result<berm_state::Session, Diagnostics> {
    let file = backend.state_file(name)?;
    open(ui, &file, lock, "workspace-new").await
}

async fn create(
    name: &str,
    copy: Option<&Path>,
    lock: &LockFlags,
    ui: &Ui,
    workdir: &Workdir,
) -> Result<(), Diagnostics> {
    check_not_overridden(name)?;
    let backend = workdir.states.backend()?;
    // Read first, so that a bad file leaves no workspace behind.
    let copy = copy
        .map(|path| read_file(path, &backend.encryption))
        .transpose()?;
    backend.create_workspace(name)?;
    if copy.is_some() || backend.is_remote() {
        let session = open_new(&backend, name, lock, ui).await?;
        // Another run may have made it, and applied in it, before the lock was taken.
        if !session.state().is_empty() {
            return Err(Diagnostic::error(
                "Invalid workspace",
                format!("Workspace {name:?} already exists."),
            )
            .into());
        }
        save(session, copy.unwrap_or_default()).await?;
    }
    Workspaces::new(&workdir.data_dir).select(name)?;
    ui.line(paint(
        BOLD_GREEN,
        format!("Created and switched to workspace {name:?}!"),
    ));
    Ok(())
}

/// Creates a workspace for `init` under `TF_WORKSPACE`, after which Ansible expects the workspace in the list.
pub async fn create_if_missing(
    backend: &Backend,
    name: &str,
    lock: &LockFlags,
    ui: &Ui,
) -> Result<(), Diagnostics> {
    if !backend.is_remote() {
        if !backend.workspaces()?.iter().any(|known| known == name) {
            backend.create_workspace(name)?;
        }
        return Ok(());
    }
    let session = open_new(backend, name, lock, ui).await?;
    // Another run may have made it, and applied in it, before the lock was taken.
    if session.state().is_empty() {
        save(session, State::default()).await?;
    }
    Ok(())
}

async fn delete(
    name: &str,
    force: bool,
    lock: &LockFlags,
    ui: &Ui,
    workdir: &Workdir,
) -> Result<(), Diagnostics> {
    let backend = workdir.states.backend()?;
    require(&backend.workspaces()?, name)?;
    let refuse = |cause: &str| {
        Diagnostic::error(
            "Cannot delete the workspace",
            format!("Workspace {name:?} {cause}."),
        )
    };
    if name == DEFAULT_WORKSPACE {
        return Err(refuse("always exists").into());
    }
    if name == workdir.states.workspace()? {
        return Err(refuse("is selected").hint("Select another first.").into());
    }
    let session = open(ui, &backend.state_file(name)?, lock, "workspace-delete").await?;
    let managed = session
        .state()
        .instances()
        .filter(|(address, ..)| address.mode() == berm_address::Mode::Managed);
    // An object in doubt may exist, and only this workspace knows of it.
    let objects = managed.count() + session.loaded().recovery.in_doubt.len();
    if objects > 0 && !force {
        let hint = "Destroy them first, or pass -force to forget them.";
        return Err(refuse(&format!("still has {objects} resource instance(s)"))
            .hint(hint)
            .into());
    }
    // The session still holds the lock, so no run can add an object after the count.
    backend.delete_workspace(name)?;
    ui.line(paint(GREEN, format!("Deleted workspace {name:?}!")));
    if objects > 0 {
        ui.line(format!(
            "Its {objects} resource instance(s) were not destroyed, and nothing manages them now."
        ));
    }
    Ok(())
}

fn require(names: &[String], name: &str) -> Result<(), Diagnostic> {
    if names.iter().any(|known| known == name) {
        return Ok(());
    }
    let error = Diagnostic::error(
        "Unknown workspace",
        format!("There is no workspace {name:?}. `berm workspace new` makes one."),
    );
    Err(error.suggesting(name, names.iter().map(String::as_str)))
}

/// Selecting would have no effect while the variable names another workspace.
fn check_not_overridden(name: &str) -> Result<(), Diagnostic> {
    let Some(other) = Workspaces::overridden().filter(|other| other != name) else {
        return Ok(());
    };
    Err(Diagnostic::error(
        "The workspace is overridden",
        format!("TF_WORKSPACE selects {other:?}."),
    )
    .hint("Unset it first."))
}
