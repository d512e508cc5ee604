use super::Exit;
use crate::flags::{StateFlags, VariableFlags};
use crate::ui::Ui;
use crate::variables;
use crate::workdir::Workdir;
use berm_aws::{Asked, Network, Verdict};
use berm_config::Config;
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_render::Question;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Flags {
    /// The place that opens the connection. Given alone, the place that takes it
    from: String,
    /// The place that takes the connection
    to: Option<String>,
    /// `tcp`, `udp`, `icmp`, `icmpv6`, a number or `all`. Without it, `tcp` if there is a port, and else `all`
    #[arg(long, value_name = "NAME")]
    protocol: Option<String>,
    /// The port to connect to. Without it, one open port is enough for the answer "open"
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Answer for the network as this saved plan leaves it
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// Use this state file in place of the workspace's
    #[arg(long, value_name = "PATH", conflicts_with = "plan")]
    state: Option<PathBuf>,
    /// Write the answer as one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    variables: VariableFlags,
}

pub fn run(flags: Flags, ui: &Ui, workdir: &Workdir) -> Exit {
    let asked = Asked::new(flags.protocol.as_deref(), flags.port)?;
    let (network, config) = load(&flags, ui, workdir)?;
    let names = [Some(&flags.from), flags.to.as_ref()].into_iter().flatten();
    let question = Question {
        from: flags.to.is_some().then_some(flags.from.as_str()),
        to: flags.to.as_ref().unwrap_or(&flags.from),
        services: &asked.services,
        stand_ins: names
            .filter_map(|name| Some((name.as_str(), network.end_of(name)?)))
            .collect(),
        unchecked: &network.unchecked,
        config: &config,
    };
    let verdict = if let Some(from) = question.from {
        let answer = network.reach(from, question.to, &asked)?;
        if flags.json {
            ui.data(&(berm_render::reach_json(&question, &answer) + "\n"));
        } else {
            ui.text(&berm_render::reach_text(&question, &answer));
        }
        answer.verdict
    } else {
        let (verdict, traffic) = network.reaching(question.to, &asked)?;
        if flags.json {
            ui.data(&(berm_render::reaching_json(&question, verdict, &traffic) + "\n"));
        } else {
            ui.text(&berm_render::reaching_text(&question, verdict, &traffic));
        }
        verdict
    };
    Ok(match verdict {
        Verdict::Open => ExitCode::SUCCESS,
        Verdict::Closed => ExitCode::from(2),
        Verdict::Unknown => ExitCode::from(3),
    })
}

/// The network, and the configuration whose lines the answer names.
fn load(flags: &Flags, ui: &Ui, workdir: &Workdir) -> Result<(Network, Config), Diagnostics> {
    let Some(path) = &flags.plan else {
        let inputs = variables::gather(&flags.variables)?;
        let (config, _) = workdir.config.load(&inputs)?;
        inputs.undeclared(config.root()).into_result(())?;
        let state = workdir
            .states
            .read(
                ui,
                &StateFlags {
                    state: flags.state.clone(),
                    backup: None,
                },
            )?
            .state;
        return Ok((Network::of_state(&state, &config)?, config));
    };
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
    // Variables can only give the key of an encrypted plan, so they must be those that it was made with.
    if !flags.variables.0.is_empty() {
        berm_plan::ephemeral_values(&plan, config.root(), &variables::gather(&flags.variables)?)?;
    }
    Ok((Network::of_plan(&plan, &config)?, config))
}
