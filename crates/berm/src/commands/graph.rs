use super::Exit;
use crate::flags::VariableFlags;
use crate::ui::Ui;
use crate::variables;
use crate::workdir::Workdir;
use berm_config::Config;
use berm_diagnostic::Diagnostic;
use berm_plan::Plan;
use berm_render::Diagram;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Flags {
    /// Draw every block that a plan evaluates, or with `apply` the changes of a saved plan
    #[arg(long = "type", value_name = "TYPE", value_parser = ["plan", "plan-refresh-only", "plan-destroy", "apply"])]
    kind: Option<String>,
    /// Draw the changes of this saved plan
    #[arg(long, value_name = "PATH")]
    plan: Option<PathBuf>,
    /// The language to write
    #[arg(long, value_name = "FORMAT", default_value = "dot", value_parser = ["dot", "mermaid"])]
    format: String,
    #[command(flatten)]
    variables: VariableFlags,
}

pub fn run(flags: Flags, ui: &Ui, workdir: &Workdir) -> Exit {
    let (config, plan) = match &flags.plan {
        Some(path) => {
            workdir.early.use_variables_for_plan(&flags.variables)?;
            let unreadable = |error| {
                Diagnostic::error(
                    "Cannot read the plan",
                    format!("{}: {error}.", path.display()),
                )
            };
            let plan = workdir.plans.open(path).map_err(unreadable)?;
            let config = Config::from_snapshot(&plan.configuration)?;
            workdir.early.check_against(&config)?;
            (config, Some(plan))
        }
        None => {
            let inputs = variables::gather(&flags.variables)?;
            let (config, _) = workdir.config.load(&inputs)?;
            variables::refuse_undeclared(&inputs, config.root())?;
            (config, None)
        }
    };
    let graph = crate::view::graph(&config)?;
    let diagram = match (flags.kind.as_deref(), plan) {
        (None, None) => Diagram::of_resources(&graph),
        (None | Some("apply"), Some(plan)) => Diagram::of_changes(&graph, &plan),
        // As in Terraform, no plan is a plan without changes.
        (Some("apply"), None) => Diagram::of_changes(&graph, &Plan::default()),
        // Every kind of plan walks the one graph.
        (Some(_), _) => Diagram::of_blocks(&graph),
    };
    ui.data(&if flags.format == "mermaid" {
        diagram.mermaid()
    } else {
        diagram.dot()
    });
    Ok(ExitCode::SUCCESS)
}
