use super::reading::existing;
use super::{Exit, RewriteFlags};
use crate::ui::Ui;
use crate::workdir::Workdir;
use berm_address::ProviderSource;
use berm_diagnostic::Diagnostic;
use berm_render::style::{BOLD, paint};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Flags {
    /// The provider that the state names now, such as hashicorp/aws
    from: ProviderSource,
    /// The provider to name in its place
    to: ProviderSource,
    /// Do not ask first
    #[arg(long)]
    auto_approve: bool,
    #[command(flatten)]
    rewrite: RewriteFlags,
}

pub async fn run(flags: Flags, ui: &Ui, workdir: &Workdir) -> Exit {
    let session = flags
        .rewrite
        .edit
        .open(ui, workdir, "state-replace-provider")
        .await?;
    let mut state = existing(session.loaded())?.clone();
    let changed = state.replace_provider(&flags.from, &flags.to);
    if changed.is_empty() {
        ui.line("No matching resources found.");
        return Ok(ExitCode::SUCCESS);
    }
    ui.line(format!(
        "These resources will go from {} to {}:\n",
        flags.from, flags.to
    ));
    for resource in changed.iter() {
        ui.line(format!("  {resource}"));
    }
    let question = format!(
        "\n{}\n  Only 'yes' will be accepted.",
        paint(BOLD, "Do you want to make this change?")
    );
    if !flags.auto_approve
        && ui
            .ask(&question, false)
            .await
            .is_none_or(|answer| answer.trim() != "yes")
    {
        return Err(Diagnostic::error("Cancelled", "The state was not changed.").into());
    }
    flags.rewrite.save(session, state, workdir).await?;
    ui.line(format!(
        "\nSuccessfully replaced provider for {} resources.",
        changed.len()
    ));
    Ok(ExitCode::SUCCESS)
}
