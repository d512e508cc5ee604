//! Terraform's flags for which berm has no feature. Each is accepted because it could change nothing, or refused.

use clap::{Arg, ArgAction, Command};

struct Flag {
    name: &'static str,
    commands: &'static [&'static str],
    takes_value: bool,
    /// The way out, if the flag is refused.
    refusal: Option<&'static str>,
}

const fn switch(
    name: &'static str,
    commands: &'static [&'static str],
    refusal: Option<&'static str>,
) -> Flag {
    Flag {
        name,
        commands,
        takes_value: false,
        refusal,
    }
}

const fn setting(
    name: &'static str,
    commands: &'static [&'static str],
    refusal: Option<&'static str>,
) -> Flag {
    Flag {
        name,
        commands,
        takes_value: true,
        refusal,
    }
}

const FLAGS: &[Flag] = &[
    switch(
        "ignore-remote-version",
        &[
            "init",
            "import",
            "mv",
            "rm",
            "push",
            "replace-provider",
            "taint",
            "untaint",
        ],
        None,
    ),
    setting("module-depth", &["graph"], None),
    switch(
        "install-autocomplete",
        &["berm"],
        Some("load the script that `berm completions` prints"),
    ),
    // berm fetches each package that it locks, with or without Terraform's cache.
    switch("enable-plugin-cache", &["lock"], None),
    // A cycle is an error that names each of its edges, so no graph that berm draws has one.
    switch("draw-cycles", &["graph"], None),
    // Terraform leaves some of its nodes out of a `-type` graph without it. berm leaves none out.
    switch("verbose", &["graph"], None),
    setting(
        "state-out",
        &["plan"],
        Some("a plan writes no state, so give it to `berm apply`"),
    ),
    switch(
        "enable-pluggable-state-storage-experiment",
        &["init"],
        Some("berm has no experiments"),
    ),
    setting(
        "policies",
        &["init", "plan", "apply", "destroy", "query"],
        Some("it needs HCP Terraform"),
    ),
];

/// Adds the flags to `command` and its subcommands, hidden from the help.
pub fn with_foreign_flags(command: Command) -> Command {
    let flags: Vec<_> = FLAGS
        .iter()
        .filter(|flag| flag.commands.contains(&command.get_name()))
        .collect();
    command
        .args(flags.into_iter().map(argument))
        .mut_subcommands(with_foreign_flags)
}

fn argument(flag: &'static Flag) -> Arg {
    let check = |text: &str| match flag.refusal {
        Some(way_out) if flag.takes_value || text != "false" => {
            Err(format!("berm does not support -{}: {way_out}", flag.name))
        }
        _ => Ok(()),
    };
    let argument = Arg::new(flag.name)
        .long(flag.name)
        .hide(true)
        .action(ArgAction::Append)
        .value_parser(check);
    if flag.takes_value {
        argument
    } else {
        argument
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true")
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_refusal_names_the_flag() {
        let parse = |line: &str| {
            crate::arguments::parse(line.split(' ').map(Into::into).collect()).map(drop)
        };
        for (line, flag) in [
            (
                "init -enable-pluggable-state-storage-experiment",
                "-enable-pluggable-state-storage-experiment",
            ),
            ("plan -state-out=new", "-state-out"),
            ("-install-autocomplete version", "-install-autocomplete"),
        ] {
            assert!(parse(line).is_err_and(|error| {
                error
                    .to_string()
                    .contains(&format!("does not support {flag}:"))
            }));
        }
        assert!(
            parse("init -enable-pluggable-state-storage-experiment=false -test-directory spec")
                .is_ok()
        );
    }
}
