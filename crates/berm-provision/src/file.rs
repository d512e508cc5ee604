//! `file`: copies text, a file or a folder to another machine.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::Stdio;

use berm_value::Type;
use berm_value::schema::{Attribute, Block};
use tokio::process::Command;

use crate::Arguments;
use crate::arguments::local_path;
use crate::child::{Input, OnLine, Outcome};
use crate::ssh::{Session, quote, remote_path};

/// The name that `content` gets when the destination is a folder.
const CONTENT_NAME: &str = "tf-file-content";

pub fn schema() -> Block {
    Block::of([
        ("content", Attribute::optional(Type::String)),
        ("destination", Attribute::required(Type::String)),
        ("source", Attribute::optional(Type::String)),
    ])
}

pub async fn run(
    config: Arguments<'_>,
    connection: Arguments<'_>,
    on_line: OnLine<'_>,
) -> Result<(), String> {
    let destination = config.required("destination")?;
    let target = remote_path(destination);
    let outcome = if config.one_of(&["content", "source"])? == "content" {
        let content = Input::Bytes(config.text("content").unwrap_or_default().as_bytes());
        Session::open(connection, on_line)
            .await?
            .run(&receive(&target, CONTENT_NAME), content)
            .await?
    } else {
        let source = config.required("source")?;
        let unreadable =
            |error: io::Error| format!("could not read {}: {error}", config.shown(source));
        let path = local_path(source);
        let file = std::fs::File::open(&path).map_err(unreadable)?;
        let session = Session::open(connection, on_line).await?;
        if path.is_dir() {
            let archiver = archiver(&path, source.ends_with('/')).map_err(unreadable)?;
            send_folder(&session, archiver, &target, config).await?
        } else {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            session
                .run(&receive(&target, &name), Input::From(file.into()))
                .await?
        }
    };
    if outcome.status.success() {
        return Ok(());
    }
    Err(format!(
        "could not write {}",
        config.shown(format_args!("{destination}: {}", outcome.tail))
    ))
}

/// The remote command that stores its input at `target`, or as `name` in it if that is a folder.
fn receive(target: &str, name: &str) -> String {
    format!(
        "if [ -d {target} ]; then cat > {target}/{}; else cat > {target}; fi",
        quote(name)
    )
}

/// Entries are named one by one: an entry for `.` would give the destination the source's permissions.
fn archiver(folder: &Path, only_content: bool) -> io::Result<Command> {
    let (base, names): (&Path, Vec<OsString>) = match folder.parent().zip(folder.file_name()) {
        Some((parent, name)) if !only_content => (parent, vec![name.to_owned()]),
        _ => (
            folder,
            folder
                .read_dir()?
                .map(|entry| Ok(entry?.file_name()))
                .collect::<io::Result<_>>()?,
        ),
    };
    let mut tar = Command::new("tar");
    tar.current_dir(Path::new(".").join(base)).args([
        "-chf",
        "-",
        "-T",
        berm_unix::shell::NULL_FILE,
        "--",
    ]);
    // The tar of macOS would add a `._NAME` for each file that has extended attributes.
    tar.env("COPYFILE_DISABLE", "1");
    for name in names {
        // It would also take a bare `@NAME` for an archive, and pack what is in that.
        tar.arg(Path::new(".").join(name));
    }
    Ok(tar)
}

async fn send_folder(
    session: &Session,
    mut tar: Command,
    target: &str,
    config: Arguments<'_>,
) -> Result<Outcome, String> {
    let no_tar =
        |error: io::Error| format!("could not run tar, which copying a folder needs: {error}");
    let (reader, writer) = io::pipe().map_err(no_tar)?;
    let packing = tar
        .stdin(Stdio::null())
        .stdout(writer)
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .map_err(no_tar)?;
    drop(tar);
    let unpack = format!("mkdir -p {target} && cd {target} && tar -xof -");
    let (packed, outcome) = tokio::join!(
        packing.wait_with_output(),
        session.run(&unpack, Input::From(reader.into()))
    );
    let packed = packed.map_err(no_tar)?;
    let outcome = outcome?;
    if outcome.status.success() && !packed.status.success() {
        return Err(format!(
            "could not read the source: {}",
            config.shown(String::from_utf8_lossy(&packed.stderr).trim())
        ));
    }
    Ok(outcome)
}
