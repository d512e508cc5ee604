//! The provisioners `local-exec`, `remote-exec` and `file`. The last two use the `ssh` program on `PATH`.

mod arguments;
mod child;
mod file;
mod local_exec;
mod remote_exec;
mod ssh;

#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use berm_value::Value;
use berm_value::schema::Block;

use arguments::Arguments;
use child::OnLine;

pub const KINDS: [&str; 3] = ["file", "local-exec", "remote-exec"];

pub fn schema(kind: &str) -> Option<&'static Block> {
    static SCHEMAS: LazyLock<[Block; 3]> =
        LazyLock::new(|| [file::schema(), local_exec::schema(), remote_exec::schema()]);
    KINDS
        .iter()
        .zip(&*SCHEMAS)
        .find_map(|(name, block)| (*name == kind).then_some(block))
}

/// Has every argument that Terraform's has. `run` refuses by name those that berm cannot honour.
pub fn connection_schema() -> &'static Block {
    static SCHEMA: LazyLock<Block> = LazyLock::new(ssh::schema);
    &SCHEMA
}

/// Runs a provisioner and reports its output line by line. Dropping the future kills the program that it started.
///
/// Pass the values with their marks: if `config` has any, neither the output nor the command is shown.
pub async fn run(
    kind: &str,
    config: &Value,
    connection: Option<&Value>,
    on_line: &(dyn Fn(String) + Sync),
) -> Result<(), String> {
    if !config.is_wholly_known() {
        return Err("the provisioner's arguments are not known yet".to_owned());
    }
    let config = Arguments(config);
    if config.is_secret() {
        let reason = if config.0.deep_marks().is_secret() {
            "sensitive"
        } else {
            "ephemeral"
        };
        on_line(format!(
            "(output suppressed due to {reason} value in config)"
        ));
    }
    let on_line: OnLine = if config.is_secret() { &drop } else { on_line };
    let connection = || {
        let given = connection.filter(|value| !value.is_null()).map(Arguments);
        given.ok_or_else(|| {
            format!("{kind} needs a connection block, in the provisioner or in its resource")
        })
    };
    match kind {
        "local-exec" => local_exec::run(config, on_line).await,
        "remote-exec" => remote_exec::run(config, connection()?, on_line).await,
        "file" => file::run(config, connection()?, on_line).await,
        _ => Err(format!(
            "there is no provisioner {kind:?}; berm has {}",
            KINDS.join(", ")
        )),
    }
}
