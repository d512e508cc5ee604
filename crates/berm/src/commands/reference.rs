//! Writes `docs/reference/commands.md` from the definitions of the commands, and fails if the file is out of date.

use super::Cli;
use clap::{Arg, Command, CommandFactory};
use std::collections::BTreeMap;

const PATH: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../docs/reference/commands.md"
);

const INTRODUCTION: &str = "\
# Commands

<!-- Generated from the definitions of the flags. To rewrite it: BERM_RECORD=1 cargo test --bin berm reference -->

Flags take one dash or two, and every switch takes `=true` or `=false`. `TF_CLI_ARGS` adds flags to every command, and
`TF_CLI_ARGS_plan` and the like to one. `berm COMMAND -help` prints the same facts as this page.
";

/// A flag that this many commands have, with one meaning, is described once.
const MIN_SHARERS: usize = 3;

/// The spelling and the meaning of an argument.
type Row = (String, String);

fn visible_arguments(command: &Command) -> impl Iterator<Item = &Arg> {
    command
        .get_arguments()
        .filter(|argument| !argument.is_hide_set())
}

fn visible_subcommands(command: &Command) -> impl Iterator<Item = &Command> {
    command
        .get_subcommands()
        .filter(|inner| !inner.is_hide_set())
}

fn count_flags(command: &Command, counts: &mut BTreeMap<Row, usize>) {
    for argument in visible_arguments(command) {
        if !argument.is_positional() {
            *counts
                .entry((spelling(argument), help(argument)))
                .or_default() += 1;
        }
    }
    for inner in visible_subcommands(command) {
        count_flags(inner, counts);
    }
}

/// The meaning of each shared flag, by its spelling. Of several meanings, only the commonest counts as shared.
fn shared_flags(root: &Command) -> BTreeMap<String, String> {
    let mut counts = BTreeMap::new();
    count_flags(root, &mut counts);
    let mut counts = Vec::from_iter(counts);
    counts.retain(|(_, count)| *count >= MIN_SHARERS);
    counts.sort_by_key(|(_, count)| *count);
    let mut shared = BTreeMap::new();
    for ((spelling, meaning), _) in counts {
        shared.insert(spelling, meaning);
    }
    shared
}

fn table(rows: impl IntoIterator<Item = Row>) -> String {
    let mut text = "\n| Argument | Meaning |\n| --- | --- |\n".to_owned();
    for (spelling, meaning) in rows {
        text += &format!("| `{spelling}` | {meaning} |\n");
    }
    text
}

fn help(argument: &Arg) -> String {
    let mut text = argument
        .get_long_help()
        .or(argument.get_help())
        .map(ToString::to_string)
        .unwrap_or_default();
    let choices: Vec<_> = argument
        .get_possible_values()
        .iter()
        .map(|choice| format!("`{}`", choice.get_name()))
        .collect();
    if argument.get_action().takes_values() && !choices.is_empty() {
        text += &format!(": {}", choices.join(", "));
    }
    if let Some(default) = argument
        .get_default_values()
        .first()
        .filter(|default| *default != "false")
    {
        text += &format!(". Default: `{}`", default.display());
    }
    text.replace('\n', " ").replace('|', "\\|")
}

fn spelling(argument: &Arg) -> String {
    let value = argument
        .get_value_names()
        .and_then(<[_]>::first)
        .map(ToString::to_string)
        .unwrap_or_default();
    match argument.get_long() {
        Some(name) if argument.get_action().takes_values() => format!("-{name}={value}"),
        Some(name) => format!("-{name}"),
        None if argument.is_required_set() => value,
        None => format!("[{value}]"),
    }
}

fn section(command: &Command, name: &str, shared: &BTreeMap<String, String>) -> String {
    let about = command
        .get_long_about()
        .or(command.get_about())
        .map(ToString::to_string)
        .unwrap_or_default();
    assert!(!about.is_empty(), "`{name}` has no help");
    let mut text = format!("\n## {name}\n");
    text.extend(
        about
            .split("\n\n")
            .map(|paragraph| format!("\n{}.\n", paragraph.trim_end_matches('.'))),
    );
    let mut arguments: Vec<&Arg> = visible_arguments(command).collect();
    arguments.sort_by_key(|argument| !argument.is_positional());
    let mut own = Vec::new();
    let mut shared_names = Vec::new();
    for argument in arguments {
        let spelling = spelling(argument);
        assert!(
            argument.get_help().is_some(),
            "`{name} {spelling}` has no help"
        );
        let meaning = help(argument);
        match argument.get_long() {
            Some(flag) if shared.get(&spelling) == Some(&meaning) => {
                shared_names.push(format!("`-{flag}`"))
            }
            _ => own.push((spelling, meaning)),
        }
    }
    if !own.is_empty() {
        text += &table(own);
    }
    if !shared_names.is_empty() {
        text += &format!(
            "\n[Shared flags](#shared-flags): {}.\n",
            shared_names.join(", ")
        );
    }
    for inner in visible_subcommands(command) {
        text += &section(inner, &format!("{name} {}", inner.get_name()), shared);
    }
    text
}

#[test]
fn the_reference_is_current() {
    let root = Cli::command();
    let shared = shared_flags(&root);
    let mut text = INTRODUCTION.to_owned();
    text += &section(&root, "berm", &shared);
    text += "\n## Shared flags\n\nEach command above names those that it takes.\n";
    text += &table(shared);
    if std::env::var_os("BERM_RECORD").is_some() {
        std::fs::write(PATH, &text).unwrap();
    }
    let is_current =
        std::fs::read_to_string(PATH).is_ok_and(|found| found.lines().eq(text.lines()));
    assert!(
        is_current,
        "docs/reference/commands.md is out of date; run `BERM_RECORD=1 cargo test --bin berm reference`"
    );
}
