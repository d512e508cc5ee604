//! One file for each command, with its flags and a `run`.

mod apply;
mod completions;
mod console;
mod discover;
mod drift;
mod exit;
mod explain;
mod fmt;
mod force_unlock;
mod get;
mod graph;
mod import;
mod init;
mod metadata;
mod modules;
mod output;
mod plan;
mod providers;
mod query;
mod quiet;
mod reach;
#[cfg(test)]
mod reference;
mod refresh;
mod show;
mod state;
mod taint;
mod test;
mod upgrade;
mod validate;
mod version;
mod workspace;

pub use exit::Exit;

use crate::ui::Ui;
use crate::workdir::Workdir;
use berm_diagnostic::Diagnostic;
use clap::{CommandFactory, Parser, Subcommand};
use std::path::PathBuf;

/// Plans and applies Terraform configurations. Flags take one dash or two.
#[derive(Parser)]
#[command(name = "berm")]
pub struct Cli {
    /// Work in this folder
    #[arg(long, value_name = "DIR")]
    chdir: Option<PathBuf>,
    /// Write no colour
    #[arg(long, global = true, display_order = 500)]
    pub no_color: bool,
    /// Show only the summary of each warning
    #[arg(long, global = true, display_order = 501)]
    pub compact_warnings: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Install the providers, and set up the backend
    ///
    /// It also downloads modules and writes `.terraform.lock.hcl`. Run it first, and again after a change to any of
    /// those.
    Init(init::Flags),
    /// Check the configuration
    ///
    /// It checks references, types and the providers' own rules, and reads neither the state nor any remote object.
    Validate(validate::Flags),
    /// Show what an apply would change
    ///
    /// It reads each stored object from its provider, and compares it with the configuration. It changes nothing.
    Plan(plan::Flags),
    /// Make the changes that the configuration or a saved plan asks for
    ///
    /// Without a saved plan, it makes one and asks for approval. A saved plan is applied without a question.
    Apply(apply::Flags),
    /// Destroy every object
    ///
    /// This is `berm apply -destroy`.
    Destroy(apply::Flags),
    /// Show the state, or a saved plan
    Show(show::Flags),
    /// Say why an object changes, and what that sets off
    ///
    /// It follows the change back through resources, locals, variables and modules, with the file and line of each
    /// step. It shows no value.
    Explain(explain::Flags),
    /// Show the root module's outputs
    Output(output::Flags),
    /// Take an existing object into the state
    ///
    /// The configuration must already have its resource block. An `import` block does the same as part of a plan.
    Import(import::Flags),
    /// Bring the state up to date
    ///
    /// It does not ask first. `berm apply -refresh-only` shows the changes and asks.
    Refresh(refresh::Flags),
    /// List the rules that nothing declares, and the objects that changed outside berm
    ///
    /// It also says which traffic those changes have opened or cut. It writes nothing, and exits with 2 on any finding.
    Drift(drift::Flags),
    /// Say whether one place in an AWS network reaches another, and what decides that
    ///
    /// It answers from the state or a saved plan, and starts no provider. A place is the address of a resource, a
    /// security group or a subnet, an IP address or a range, or `internet`. With one place, it lists all that reaches it.
    ///
    /// The exit code is 0 for open, 2 for closed, 3 for unknown or open for only some of the addresses, and 1 for an
    /// error.
    Reach(reach::Flags),
    /// Write a whole VPC as configuration, with its import blocks
    Discover(discover::Flags),
    /// Find existing objects with the `list` blocks of the `.tfquery.hcl` files
    Query(query::Flags),
    /// Evaluate expressions against the state
    Console(console::Flags),
    /// Print the dependencies between resources in the DOT language
    ///
    /// For a picture, pass the result to Graphviz: `berm graph | dot -Tsvg`.
    Graph(graph::Flags),
    /// List the providers that are required
    #[command(mut_subcommands = operand_help("The folder to download into"))]
    Providers(providers::Flags),
    /// List the modules that the configuration calls
    Modules(modules::Flags),
    /// Describe the language for editors and other programs
    #[command(subcommand)]
    Metadata(metadata::Command),
    /// Download the modules that the configuration calls
    Get(get::Flags),
    /// Rewrite configuration files in the canonical layout
    Fmt(fmt::Flags),
    /// Rewrite the syntax of Terraform 0.11
    Upgrade(upgrade::Flags),
    /// Look at or edit the state
    #[command(subcommand)]
    State(state::Command),
    /// Mark an object, so that the next apply replaces it
    Taint(taint::Flags),
    /// Take back the mark that `berm taint` or a failed create left
    Untaint(taint::Flags),
    /// Keep several states for one configuration
    #[command(subcommand, mut_subcommands = operand_help("The name of the workspace"))]
    Workspace(workspace::Command),
    /// Clear what a killed run left of its lock
    ForceUnlock(force_unlock::Flags),
    /// Run the configuration's test files
    Test(test::Flags),
    /// Print a script with which a shell completes berm's commands and flags
    ///
    /// For bash, put `source <(berm completions bash)` in `~/.bashrc`.
    Completions(completions::Flags),
    /// Show the version
    ///
    /// Spelled `berm -version`, or run through a link named `terraform` or `tofu`, it starts with one more line, which
    /// has the version that berm stands in for.
    Version(version::Flags),
    /// A command of Terraform that berm does not have, or a slip of the hand
    #[command(external_subcommand)]
    Other(Vec<String>),
}

/// Gives `help` to each positional argument that has none.
fn operand_help(help: &'static str) -> impl Fn(clap::Command) -> clap::Command {
    move |command| {
        command.mut_args(|argument| {
            if argument.is_positional() && argument.get_help().is_none() {
                argument.help(help)
            } else {
                argument
            }
        })
    }
}

pub async fn run(cli: Cli, ui: &Ui) -> Exit {
    let workdir = &Workdir::enter(cli.chdir.as_deref())?;
    let exit = dispatch(cli.command, ui, workdir).await;
    workdir.head_start.abandon().await;
    exit
}

async fn dispatch(command: Command, ui: &Ui, workdir: &Workdir) -> Exit {
    match command {
        Command::Init(flags) => init::run(flags, ui, workdir).await,
        Command::Validate(flags) => validate::run(flags, ui, workdir).await,
        Command::Plan(flags) => plan::run(flags, ui, workdir).await,
        Command::Apply(flags) => apply::run(flags, ui, workdir).await,
        Command::Destroy(flags) => apply::destroy(flags, ui, workdir).await,
        Command::Show(flags) => show::run(flags, ui, workdir).await,
        Command::Explain(flags) => explain::run(flags, ui, workdir).await,
        Command::Output(flags) => output::run(flags, ui, workdir),
        Command::Import(flags) => import::run(flags, ui, workdir).await,
        Command::Refresh(flags) => refresh::run(flags, ui, workdir).await,
        Command::Drift(flags) => drift::run(flags, ui, workdir).await,
        Command::Reach(flags) => reach::run(flags, ui, workdir),
        Command::Discover(flags) => discover::run(flags, ui, workdir).await,
        Command::Query(flags) => query::run(flags, ui, workdir).await,
        Command::Console(flags) => console::run(flags, ui, workdir).await,
        Command::Graph(flags) => graph::run(flags, ui, workdir),
        Command::Providers(flags) => providers::run(flags, ui, workdir).await,
        Command::Modules(flags) => modules::run(flags, ui, workdir),
        Command::Metadata(command) => metadata::run(command, ui),
        Command::Get(flags) => get::run(flags, ui, workdir),
        Command::Fmt(flags) => fmt::run(flags, ui),
        Command::Upgrade(flags) => upgrade::run(flags, ui),
        Command::State(command) => state::run(command, ui, workdir).await,
        Command::Taint(flags) => taint::run(flags, true, ui, workdir).await,
        Command::Untaint(flags) => taint::run(flags, false, ui, workdir).await,
        Command::Workspace(command) => workspace::run(command, ui, workdir).await,
        Command::ForceUnlock(flags) => force_unlock::run(flags, ui, workdir).await,
        Command::Test(flags) => test::run(flags, ui, workdir).await,
        Command::Completions(flags) => completions::run(flags, ui, Cli::command()),
        Command::Version(flags) => version::run(flags, ui, workdir),
        Command::Other(words) => Err(unknown(words.first().map_or("", String::as_str)).into()),
    }
}

fn unknown(name: &str) -> Diagnostic {
    if ["login", "logout", "stacks"].contains(&name) {
        return Diagnostic::error(
            "Unsupported command",
            format!("berm does not have Terraform's `{name}` command."),
        );
    }
    let cli = Cli::command();
    let error = Diagnostic::error(
        "Unknown command",
        format!("There is no command {name:?}. `berm -help` lists them all."),
    );
    error.suggesting(name, cli.get_subcommands().map(clap::Command::get_name))
}
