//! `state` and its subcommands.

mod editing;
mod history;
mod identities;
mod list;
mod mv;
mod pull;
mod push;
mod reading;
mod replace_provider;
mod restore;
mod rm;
mod show;

pub use editing::{EditFlags, RewriteFlags, open, save};
pub use push::read_file;
pub use reading::absent;

use super::Exit;
use crate::flags::VariableFlags;
use crate::ui::Ui;
use crate::workdir::Workdir;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the resource instances
    List(list::Flags),
    /// List the identities of the resource instances that have one
    Identities(identities::Flags),
    /// Show one resource instance
    Show(show::Flags),
    /// Give a module, a resource or an instance another address
    Mv(mv::Flags),
    /// Forget objects without destroying them
    Rm(rm::Flags),
    /// Write the state to standard output
    Pull(VariableFlags),
    /// Replace the state with a file
    Push(push::Flags),
    /// Hand every resource of one provider to another
    ReplaceProvider(replace_provider::Flags),
    /// List the states that the last runs left
    History(history::Flags),
    /// Bring back a state from the history, as a new serial
    Restore(restore::Flags),
}

pub async fn run(command: Command, ui: &Ui, workdir: &Workdir) -> Exit {
    match command {
        Command::List(flags) => list::run(flags, ui, workdir),
        Command::Identities(flags) => identities::run(flags, ui, workdir),
        Command::Show(flags) => show::run(flags, ui, workdir).await,
        Command::Mv(flags) => mv::run(flags, ui, workdir).await,
        Command::Rm(flags) => rm::run(flags, ui, workdir).await,
        Command::History(flags) => history::run(flags, ui, workdir),
        Command::Restore(flags) => restore::run(flags, ui, workdir).await,
        Command::Pull(variables) => pull::run(&variables, ui, workdir),
        Command::Push(flags) => push::run(flags, ui, workdir).await,
        Command::ReplaceProvider(flags) => replace_provider::run(flags, ui, workdir).await,
    }
}
