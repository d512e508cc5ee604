use super::Exit;
use crate::ui::Ui;
use clap::Command;
use std::collections::HashSet;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Flags {
    /// The shell that will load the script
    shell: Shell,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

/// The scripts offer flags with one dash, as Terraform's users type them.
pub fn run(flags: Flags, ui: &Ui, mut command: Command) -> Exit {
    let (generator, two_dashes, one_dash) = match flags.shell {
        Shell::Bash => (clap_complete::Shell::Bash, "--", "-"),
        Shell::Zsh => (clap_complete::Shell::Zsh, "--", "-"),
        Shell::Fish => (clap_complete::Shell::Fish, " -l ", " -o "),
    };
    let mut script = Vec::new();
    clap_complete::generate(generator, &mut command, "berm", &mut script);
    let script = String::from_utf8_lossy(&script);
    let names = flag_names(&command);
    let mut parts = script.split(two_dashes);
    let start = parts.next().unwrap_or_default().to_owned();
    ui.data(&parts.fold(start, |text, part| {
        let word = part
            .split(|c: char| !c.is_alphanumeric() && c != '-')
            .next()
            .unwrap_or_default();
        text + if names.contains(word) {
            one_dash
        } else {
            two_dashes
        } + part
    }));
    Ok(ExitCode::SUCCESS)
}

fn flag_names(command: &Command) -> HashSet<&str> {
    let own = command.get_arguments().filter_map(clap::Arg::get_long);
    own.chain(command.get_subcommands().flat_map(flag_names))
        .collect()
}
