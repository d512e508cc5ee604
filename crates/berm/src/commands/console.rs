use super::Exit;
use crate::flags::{StateFlags, VariableFlags};
use crate::ui::Ui;
use crate::variables;
use crate::workdir::Workdir;
use berm_address::ModuleInstance;
use berm_backend::RemoteStates;
use berm_diagnostic::{Diagnostics, Source};
use berm_engine::{Console, Engine, PlanOptions, Variables};
use berm_explain::Secrets;
use berm_state::State;
use berm_value::Value;
use std::io::IsTerminal;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Flags {
    /// Make a plan first, and evaluate against what it would leave
    #[arg(long)]
    plan: bool,
    /// Evaluate in this instance of a module, and not in the root
    #[arg(long, value_name = "MODULE")]
    scope: Option<ModuleInstance>,
    #[command(flatten)]
    state: StateFlags,
    #[command(flatten)]
    variables: VariableFlags,
}

pub async fn run(flags: Flags, ui: &Ui, workdir: &Workdir) -> Exit {
    let inputs = variables::gather(&flags.variables)?;
    let (config, _) = workdir.config.load(&inputs)?;
    inputs.undeclared(config.root()).into_result(())?;
    let values = inputs.values(config.root(), flags.plan)?;
    let state = workdir.states.read(ui, &flags.state)?.state;
    // Only a plan reads data sources, so the plain console works without these keys.
    let remote_states = if flags.plan {
        workdir.keys.for_remote_states(&config)?
    } else {
        RemoteStates::default()
    };
    let providers = workdir.providers.locate(&config, &state, remote_states)?;
    let options = super::quiet::quiet_options(workdir, &workdir.states.workspace()?);
    let engine = Engine::new(&config, &state, &providers.catalog, options).await?;
    let module = flags.scope.unwrap_or_else(ModuleInstance::root);
    let result = if flags.plan {
        converse_about_plan(&engine, &state, values, &module, ui).await
    } else {
        let secrets = Secrets::of_state(&state);
        let hide = |object: &Value| secrets.hide_repeats(object);
        let (console, problems) = engine.stored_console(&state, &values, &hide).await;
        ui.aside(&berm_render::diagnostics_text(&problems));
        converse(console, &module, ui)
    };
    providers.catalog.shutdown().await;
    result
}

async fn converse_about_plan(
    engine: &Engine<'_>,
    state: &State,
    variables: Variables,
    module: &ModuleInstance,
    ui: &Ui,
) -> Exit {
    let options = PlanOptions {
        variables,
        timestamp: crate::run::now(),
        ..PlanOptions::default()
    };
    let (plan, diagnostics) = engine.plan(state, &options).await;
    ui.aside(&berm_render::diagnostics_text(&diagnostics.warnings()?));
    let secrets = Secrets::of_plan(&plan);
    let hide = |object: &Value| secrets.hide_repeats(object);
    let console = engine
        .planned_console(&plan, &options.variables, &hide)
        .await;
    converse(console, module, ui)
}

/// At a terminal every result is shown. From a pipe only the last one is, and an error ends the session.
fn converse(console: Console, module: &ModuleInstance, ui: &Ui) -> Exit {
    let console = &console.within(module)?;
    let is_interactive = std::io::stdin().is_terminal();
    let prompt = || ui.text(if is_interactive { "> " } else { "" });
    let mut pending = String::new();
    let mut last = None;
    prompt();
    for line in std::io::stdin()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| line.trim() != "exit")
    {
        pending = pending + &line + "\n";
        if is_unfinished(&pending) && !line.trim().is_empty() {
            continue;
        }
        let text = std::mem::take(&mut pending);
        match (!text.trim().is_empty()).then(|| answer(console, &text)) {
            Some(Ok(result)) if is_interactive => ui.line(result),
            Some(Ok(result)) => last = Some(result),
            Some(Err(problems)) if is_interactive => ui.diagnostics(&problems),
            Some(Err(problems)) => return Err(problems),
            None => {}
        }
        prompt();
    }
    let unfinished = (!pending.is_empty())
        .then(|| answer(console, &pending))
        .transpose()?;
    unfinished
        .or(last)
        .into_iter()
        .for_each(|result| ui.line(result));
    Ok(ExitCode::SUCCESS)
}

/// Whether the text opens more brackets than it closes, and so goes on in the next line.
fn is_unfinished(text: &str) -> bool {
    text.matches(['(', '[', '{']).count() > text.matches([')', ']', '}']).count()
        && berm_syntax::parse_expression(&Source::new("", text)).is_err()
}

/// `type(...)` exists only here.
fn answer(console: &Console, text: &str) -> Result<String, Diagnostics> {
    let expr = berm_syntax::parse_expression(&Source::new("<console-input>", text))?;
    match expr
        .as_call()
        .filter(|call| &*call.name == "type")
        .as_ref()
        .map(|call| call.args.as_slice())
    {
        Some([argument]) => Ok(berm_render::type_text(&console.evaluate(argument)?.ty())),
        _ => Ok(berm_render::value_text(&console.evaluate(&expr)?)),
    }
}
