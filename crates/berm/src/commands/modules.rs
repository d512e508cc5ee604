use super::Exit;
use crate::flags::VariableFlags;
use crate::ui::Ui;
use crate::variables;
use crate::workdir::Workdir;
use berm_address::ModulePath;
use berm_config::Config;
use berm_install::ModuleRecord;
use serde_json::json;
use std::collections::BTreeMap;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Flags {
    /// Write JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    variables: VariableFlags,
}

/// One module call, with those that its module makes.
struct Call {
    name: String,
    source: String,
    /// The one that is installed. Empty unless the module is from a registry.
    version: String,
    constraint: Option<String>,
    children: Vec<Call>,
}

pub fn run(flags: Flags, ui: &Ui, workdir: &Workdir) -> Exit {
    let inputs = variables::gather(&flags.variables)?;
    let (config, _) = workdir.config.load(&inputs)?;
    variables::refuse_undeclared(&inputs, config.root())?;
    let calls = calls_of(
        &ModulePath::root(),
        &config,
        &berm_install::read_modules(&workdir.data_dir)?,
    );
    if flags.json {
        ui.data(&format!(
            "{}\n",
            json!({ "format_version": "1.0", "modules": flattened(&calls) })
        ));
    } else if calls.is_empty() {
        ui.line("No modules found in configuration.");
    } else {
        ui.line(format!(
            "\nModules declared by configuration:\n.\n{}",
            tree(&calls, "")
        ));
    }
    Ok(ExitCode::SUCCESS)
}

fn calls_of(
    caller: &ModulePath,
    config: &Config,
    installed: &BTreeMap<String, ModuleRecord>,
) -> Vec<Call> {
    let mut calls = Vec::new();
    for name in config
        .module(caller)
        .into_iter()
        .flat_map(|module| module.calls.keys())
    {
        let path = caller.child(name.clone());
        let Some(location) = config.location(&path) else {
            continue;
        };
        // A local module is read where it is, so its record may be out of date.
        let record = if location.source.starts_with('.') {
            None
        } else {
            installed.get(&path.calls().join("."))
        };
        calls.push(Call {
            name: name.to_string(),
            source: without_key(record.map_or(&location.source, |record| &record.source)),
            version: record
                .and_then(|record| record.version.clone())
                .unwrap_or_default(),
            constraint: location.version.clone(),
            children: calls_of(&path, config, installed),
        });
    }
    calls
}

/// A git source may hold a private key.
fn without_key(source: &str) -> String {
    let Some((before, rest)) = source.split_once("sshkey=") else {
        return source.to_owned();
    };
    format!(
        "{before}sshkey=hidden{}",
        rest.trim_start_matches(|character| character != '&')
    )
}

fn flattened(calls: &[Call]) -> Vec<serde_json::Value> {
    let mut all = Vec::new();
    for call in calls {
        all.push(json!({ "key": call.name, "source": call.source, "version": call.version }));
        all.extend(flattened(&call.children));
    }
    all
}

fn tree(calls: &[Call], indent: &str) -> String {
    let mut text = String::new();
    for (number, call) in (1..).zip(calls) {
        let (joint, below) = if number < calls.len() {
            ("├── ", "│   ")
        } else {
            ("└── ", "    ")
        };
        text += &format!("{indent}{joint}{:?}[{}]", call.name, call.source);
        if !call.version.is_empty() {
            text += &format!(" {}", call.version);
        }
        if let Some(constraint) = call
            .constraint
            .as_ref()
            .filter(|constraint| **constraint != call.version)
        {
            text += &format!(" ({constraint})");
        }
        text += &format!("\n{}", tree(&call.children, &format!("{indent}{below}")));
    }
    text
}
