//! `remote-exec`: scripts that are copied to another machine and run there.

use berm_value::Type;
use berm_value::schema::{Attribute, Block};

use crate::Arguments;
use crate::arguments::local_path;
use crate::child::{Input, OnLine};
use crate::ssh::{Session, remote_path};

const SCRIPT_PATH: &str = "/tmp/terraform_%RAND%.sh";

pub fn schema() -> Block {
    Block::of([
        ("inline", Attribute::optional(Type::list(Type::String))),
        ("script", Attribute::optional(Type::String)),
        ("scripts", Attribute::optional(Type::list(Type::String))),
    ])
}

pub async fn run(
    config: Arguments<'_>,
    connection: Arguments<'_>,
    on_line: OnLine<'_>,
) -> Result<(), String> {
    let scripts = scripts(config)?;
    let session = Session::open(connection, on_line).await?;
    for mut script in scripts {
        if !script.starts_with(b"#!") {
            script = [
                berm_unix::shell::SCRIPT_HEADER.as_bytes(),
                script.as_slice(),
            ]
            .concat();
        }
        let template = connection.text("script_path").unwrap_or(SCRIPT_PATH);
        let path = remote_path(&template.replace("%RAND%", &fastrand::u32(..).to_string()));
        let upload = format!("umask 077 && cat > {path} && chmod 700 {path}");
        let copied = session.run(&upload, Input::Bytes(&script)).await?;
        if !copied.status.success() {
            return Err(format!(
                "could not copy the script to script_path: {}",
                connection.shown(copied.tail)
            ));
        }
        let outcome = session.run_in_terminal(&path, on_line).await?;
        if !outcome.status.success() {
            let path = connection.shown(path);
            return Err(format!(
                "the script {path} ended with {}. Output: {}",
                outcome.ending(),
                config.shown(&outcome.tail)
            ));
        }
        // The script has done its work, which may have been to restart the machine.
        session
            .run(&format!("rm -f {path}"), Input::none())
            .await
            .ok();
    }
    Ok(())
}

fn scripts(config: Arguments) -> Result<Vec<Vec<u8>>, String> {
    let read = |path: &str| {
        std::fs::read(local_path(path))
            .map_err(|error| format!("could not read the script {}: {error}", config.shown(path)))
    };
    match config.one_of(&["inline", "script", "scripts"])? {
        "inline" => Ok(vec![
            (config.texts("inline").join("\n") + "\n").into_bytes(),
        ]),
        "script" => Ok(vec![read(config.required("script")?)?]),
        _ => config.texts("scripts").into_iter().map(read).collect(),
    }
}
