//! berm's own log, which `TF_LOG_CORE` or `TF_LOG` turns on. It names addresses, calls and places, and never a value.

use berm_diagnostic::Diagnostic;
use berm_plan::Event;
use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::layer::{Layer, SubscriberExt};

/// How often the log lists what is still in progress.
const REMINDER: Duration = Duration::from_secs(10);

pub fn start() -> Result<(), Diagnostic> {
    let Some(name) = setting("TF_LOG_CORE").or_else(|| setting("TF_LOG")) else {
        return Ok(());
    };
    if name.eq_ignore_ascii_case("off") {
        return Ok(());
    }
    // As in Terraform, a word that is no level asks for everything.
    let levels = [Level::ERROR, Level::WARN, Level::INFO, Level::DEBUG];
    let level = levels
        .into_iter()
        .find(|level| name.eq_ignore_ascii_case(level.as_str()))
        .unwrap_or(Level::TRACE);
    let lines = tracing_subscriber::fmt::layer().with_writer(destination()?);
    let lines = if name.eq_ignore_ascii_case("json") {
        lines.json().flatten_event(true).boxed()
    } else {
        lines.boxed()
    };
    // Libraries log too, and the AWS SDK's lines hold whole requests.
    let own_crates = Targets::new().with_target("berm", level);
    tracing::subscriber::set_global_default(
        tracing_subscriber::registry().with(lines).with(own_crates),
    )
    .map_err(|error| Diagnostic::error("Cannot open the log", format!("{error}.")))?;
    tracing::info!(
        "berm {} on {}",
        env!("CARGO_PKG_VERSION"),
        berm_install::platform()
    );
    // A thread of its own, since the one that runs the command may be what is stuck.
    std::thread::Builder::new()
        .spawn(remind)
        .map_err(|error| Diagnostic::error("Cannot open the log", format!("{error}.")))?;
    Ok(())
}

/// Leaves out ids and the output of provisioners, since a log is passed around more freely than the run's own output.
pub fn event(event: &Event) {
    match event {
        Event::Started {
            slot, operation, ..
        } => tracing::debug!("{slot}: {operation:?} began"),
        Event::Finished {
            slot, operation, ..
        } => tracing::debug!("{slot}: {operation:?} is done"),
        Event::Failed {
            slot, operation, ..
        } => tracing::error!("{slot}: {operation:?} failed"),
        Event::ProvisionerStarted { slot, provisioner } => {
            tracing::info!("{slot}: {provisioner} began")
        }
        Event::ProvisionerFinished {
            slot, provisioner, ..
        } => tracing::info!("{slot}: {provisioner} ended"),
        _ => {}
    }
}

fn remind() {
    loop {
        std::thread::sleep(REMINDER);
        berm_profile::log_work_in_progress(REMINDER);
    }
}

fn destination() -> Result<BoxMakeWriter, Diagnostic> {
    let Some(path) = setting("TF_LOG_PATH") else {
        return Ok(BoxMakeWriter::new(std::io::stderr));
    };
    match berm_unix::access::private_file()
        .create(true)
        .append(true)
        .open(&path)
    {
        Ok(file) => Ok(BoxMakeWriter::new(Arc::new(file))),
        Err(error) => Err(Diagnostic::error(
            "Cannot open the log",
            format!("TF_LOG_PATH is {}: {error}.", path.display()),
        )),
    }
}

fn setting(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}
