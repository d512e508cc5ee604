//! `taint` and `untaint`.

use super::Exit;
use super::state::{RewriteFlags, absent};
use crate::ui::Ui;
use crate::workdir::Workdir;
use berm_address::{Mode, ResourceInstance};
use berm_diagnostic::{Diagnostic, Severity};
use berm_state::Object;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Flags {
    /// The resource instance
    address: ResourceInstance,
    /// Succeed even if the state does not have it
    #[arg(long)]
    allow_missing: bool,
    #[command(flatten)]
    rewrite: RewriteFlags,
}

pub async fn run(flags: Flags, tainted: bool, ui: &Ui, workdir: &Workdir) -> Exit {
    let address = &flags.address;
    if address.mode() != Mode::Managed {
        return Err(Diagnostic::error(
            "Invalid address",
            format!("{address} is not a managed resource."),
        )
        .into());
    }
    let session = flags
        .rewrite
        .edit
        .open(ui, workdir, if tainted { "taint" } else { "untaint" })
        .await?;
    let old = session.state();
    let Some((provider, object)) = old.provider(&address.resource).zip(old.current(address)) else {
        let severity = if flags.allow_missing {
            Severity::Warning
        } else {
            Severity::Error
        };
        return ui
            .check(
                Diagnostic {
                    severity,
                    ..absent(address, old)
                }
                .into(),
            )
            .map(|()| ExitCode::SUCCESS);
    };
    if !tainted && !object.tainted {
        return Err(Diagnostic::error(
            "Resource instance is not tainted",
            format!("{address} has no taint to remove."),
        )
        .into());
    }
    let mut new = old.clone();
    new.set_object(
        address,
        None,
        provider,
        Object {
            tainted,
            ..Object::clone(object)
        },
    );
    flags.rewrite.save(session, new, workdir).await?;
    ui.line(format!(
        "Resource instance {address} has been {}.",
        if tainted {
            "marked as tainted"
        } else {
            "successfully untainted"
        }
    ));
    Ok(ExitCode::SUCCESS)
}
