//! `local-exec`: a command on this machine.

use berm_unix::shell;
use berm_value::Type;
use berm_value::schema::{Attribute, Block};
use tokio::process::Command;

use crate::Arguments;
use crate::child::{self, Input, OnLine};

pub fn schema() -> Block {
    Block::of([
        ("command", Attribute::required(Type::String)),
        ("environment", Attribute::optional(Type::map(Type::String))),
        ("interpreter", Attribute::optional(Type::list(Type::String))),
        ("quiet", Attribute::optional(Type::Bool)),
        ("working_dir", Attribute::optional(Type::String)),
    ])
}

pub async fn run(config: Arguments<'_>, on_line: OnLine<'_>) -> Result<(), String> {
    let script = config.required("command")?;
    let interpreter = config.texts("interpreter");
    let (program, options) = interpreter
        .split_first()
        .unwrap_or((&shell::PROGRAM, shell::OPTIONS));
    let mut command = Command::new(program);
    command
        .args(options)
        .arg(script)
        .envs(config.pairs("environment"));
    if let Some(folder) = config.text("working_dir") {
        if !std::path::Path::new(folder).is_dir() {
            return Err(format!(
                "the working_dir {} is not a folder",
                config.shown(folder)
            ));
        }
        command.current_dir(folder);
    }

    let quiet = config.flag("quiet") == Some(true);
    let words: Vec<_> = [program]
        .into_iter()
        .chain(options)
        .chain([&script])
        .map(|word| format!("{word:?}"))
        .collect();
    on_line(format!(
        "Executing: {}",
        if quiet {
            "(not shown, as quiet is set)".into()
        } else {
            format!("[{}]", words.join(" "))
        }
    ));
    let outcome = child::run(command, Input::none(), on_line).await;
    let outcome =
        outcome.map_err(|error| format!("could not run {}: {error}", config.shown(program)))?;
    if outcome.status.success() {
        return Ok(());
    }
    let name = if quiet || config.is_secret() {
        String::new()
    } else {
        format!(" '{script}'")
    };
    Err(format!(
        "the command{name} ended with {}. Output: {}",
        outcome.ending(),
        config.shown(&outcome.tail)
    ))
}
