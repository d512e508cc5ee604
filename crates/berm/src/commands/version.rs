use super::Exit;
use crate::name;
use crate::ui::Ui;
use crate::workdir::Workdir;
use berm_diagnostic::{Diagnostic, Severity};
use berm_state::TERRAFORM_VERSION;
use std::process::ExitCode;

/// The release of OpenTofu whose additions berm has.
const OPENTOFU_VERSION: &str = "1.11.5";

#[derive(clap::Args)]
pub struct Flags {
    /// Write JSON, in which `terraform_version` is the release that berm stands in for
    #[arg(long)]
    json: bool,
    /// Set when the command is spelled `-version`, as Terragrunt spells it
    #[arg(long, hide = true)]
    as_flag: bool,
}

pub fn run(flags: Flags, ui: &Ui, workdir: &Workdir) -> Exit {
    let version = env!("CARGO_PKG_VERSION");
    let platform = berm_install::platform();
    let locked = berm_install::locked_versions(&workdir.data_dir).unwrap_or_else(|problems| {
        // Wrappers ask for the version before anything else, so a broken lock file must not fail this.
        let warnings = problems.into_iter().map(|problem| Diagnostic {
            severity: Severity::Warning,
            ..problem
        });
        ui.aside(&berm_render::diagnostics_text(&Vec::from_iter(warnings)));
        Default::default()
    });
    if flags.json {
        let selections: serde_json::Map<_, _> = locked
            .iter()
            .map(|(source, version)| (source.to_string(), version.to_string().into()))
            .collect();
        let document = serde_json::json!({
            "format_version": "1.0",
            "berm_version": version,
            "terraform_version": TERRAFORM_VERSION,
            "platform": platform,
            "provider_selections": selections,
            "terraform_outdated": false,
        });
        ui.data(&format!("{document:#}\n"));
    } else {
        if let Some(line) = line_for_programs(flags.as_flag) {
            ui.line(line);
        }
        ui.line(format!(
            "berm v{version}, compatible with Terraform v{TERRAFORM_VERSION}\non {platform}"
        ));
        for (source, version) in locked.iter() {
            ui.line(format!("+ provider {source} v{version}"));
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Terragrunt and Atlantis take the first version that they see for Terraform's. Atlantis also wants its name, which
/// berm gives only through a link such as `terraform` or `terraform1.15.5`.
fn line_for_programs(as_flag: bool) -> Option<String> {
    match name::product() {
        name::TERRAFORM => Some(format!("Terraform v{TERRAFORM_VERSION}")),
        name::OPENTOFU => Some(format!("OpenTofu v{OPENTOFU_VERSION}")),
        _ => as_flag.then(|| format!("berm v{TERRAFORM_VERSION}-compatible")),
    }
}
