//! Flags that several commands share.

mod focus;
mod profile;
mod view;

pub use focus::FocusFlags;
pub use profile::ProfileFlag;
pub use view::ViewFlags;

use berm_address::{Mode, ResourceInstance};
use berm_diagnostic::Diagnostic;
use berm_plan::PlanMode;
use berm_state::LockRequest;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use std::path::PathBuf;
use std::time::Duration;

#[derive(Args, Clone, Debug)]
pub struct LockFlags {
    /// Hold the state lock while working
    #[arg(long, default_value_t = true)]
    pub lock: bool,
    /// How long to wait for the lock, such as 30s or 5m
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = humantime::parse_duration)]
    pub lock_timeout: Duration,
}

impl LockFlags {
    /// The lock to take, unless locking is off. `operation` is shown to whoever finds the state locked.
    pub fn request(&self, operation: &str) -> Option<LockRequest> {
        self.lock.then(|| LockRequest {
            operation: operation.to_owned(),
            timeout: self.lock_timeout,
        })
    }
}

#[derive(Args, Clone, Debug, Default)]
pub struct StateFlags {
    /// Use this state file in place of the workspace's
    #[arg(long, value_name = "PATH")]
    pub state: Option<PathBuf>,
    /// Keep the former state here, or nowhere with "-"
    #[arg(long, value_name = "PATH")]
    pub backup: Option<PathBuf>,
}

/// The flags of commands that run providers.
#[derive(Args, Clone, Debug)]
pub struct RunFlags {
    #[command(flatten)]
    pub variables: VariableFlags,
    #[command(flatten)]
    pub lock: LockFlags,
    #[command(flatten)]
    pub state: StateFlags,
    /// Ask for what is missing. TF_INPUT=0 also turns this off
    #[arg(long, default_value_t = true)]
    input: bool,
    /// How many objects the whole run works on at once. Without it or with 0, 10 for each provider configuration, and up to 100 paced EC2 reads
    #[arg(long, value_name = "N")]
    pub parallelism: Option<u32>,
    /// Use what berm knows of AWS networks. With false, berm does exactly what Terraform would
    #[arg(long, default_value_t = true)]
    pub advise: bool,
    #[command(flatten)]
    pub view: ViewFlags,
    /// Write a stream of JSON messages in place of text
    #[arg(long)]
    pub json: bool,
}

impl RunFlags {
    pub fn may_ask(&self) -> bool {
        self.input
            && !self.json
            && !matches!(std::env::var("TF_INPUT").as_deref(), Ok("0" | "false"))
    }
}

/// The limit that `-parallelism` sets. As in Terraform, 0 stands for the default.
pub fn parallelism_limit(flag: Option<u32>) -> Option<usize> {
    flag.filter(|limit| *limit > 0).map(|limit| limit as usize)
}

/// What to plan.
#[derive(Args, Clone, Debug)]
pub struct PlanningFlags {
    /// Plan to destroy every object
    #[arg(long)]
    pub destroy: bool,
    /// Plan only to bring the state up to date
    #[arg(long)]
    pub refresh_only: bool,
    /// Read each object from its provider first
    #[arg(long, default_value_t = true)]
    pub refresh: bool,
    /// Read only the objects that would change. Drift of the others goes unseen
    #[arg(long)]
    pub minimal_refresh: bool,
    #[command(flatten)]
    pub focus: FocusFlags,
    /// Replace this instance even if it has not changed
    #[arg(long, value_name = "ADDRESS")]
    pub replace: Vec<ResourceInstance>,
    /// Take over declared rules, routes and ACL entries that exist already
    #[arg(long)]
    pub adopt: bool,
    /// Invoke this action, or one instance of it, and change nothing else
    #[arg(long, value_name = "ADDRESS")]
    pub invoke: Vec<berm_address::ActionTarget>,
}

impl PlanningFlags {
    pub fn mode(&self) -> Result<PlanMode, Diagnostic> {
        let problem = match (self.destroy, self.refresh_only) {
            _ if self.invoke.len() > 1 => "-invoke takes one action at a time.",
            (true, true) => "-destroy and -refresh-only exclude each other.",
            _ if self.minimal_refresh && (self.refresh_only || !self.refresh) => {
                "-minimal-refresh cannot be used with -refresh-only or -refresh=false."
            }
            (_, true) if !self.refresh => "-refresh-only with -refresh=false would do nothing.",
            (true, _) | (_, true) if !self.replace.is_empty() => {
                "-replace cannot be used with -destroy or -refresh-only."
            }
            _ if self
                .replace
                .iter()
                .any(|address| address.mode() != Mode::Managed) =>
            {
                "-replace takes only managed resources."
            }
            (true, _) => return Ok(PlanMode::Destroy),
            (_, true) => return Ok(PlanMode::RefreshOnly),
            // What the action reads is refreshed, and no object changes.
            _ if !self.invoke.is_empty() => return Ok(PlanMode::RefreshOnly),
            _ => return Ok(PlanMode::Normal),
        };
        Err(Diagnostic::error("Incompatible options", problem))
    }
}

#[derive(Clone, Debug)]
pub enum VariableFlag {
    Value(String),
    File(PathBuf),
}

/// `-var` and `-var-file` in the order given, since the last one wins.
#[derive(Clone, Debug, Default)]
pub struct VariableFlags(pub Vec<VariableFlag>);

impl Args for VariableFlags {
    fn augment_args(command: Command) -> Command {
        let flag = |name, value, help| {
            Arg::new(name)
                .long(name)
                .value_name(value)
                .help(help)
                .action(ArgAction::Append)
        };
        command
            .arg(flag("var", "NAME=VALUE", "Set a variable"))
            .arg(flag("var-file", "PATH", "Read variables from a file"))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for VariableFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |name| {
            matches
                .indices_of(name)
                .into_iter()
                .flatten()
                .zip(matches.get_many::<String>(name).into_iter().flatten())
        };
        let values =
            given("var").map(|(position, text)| (position, VariableFlag::Value(text.clone())));
        let files =
            given("var-file").map(|(position, path)| (position, VariableFlag::File(path.into())));
        let mut all: Vec<_> = values.chain(files).collect();
        all.sort_by_key(|(position, _)| *position);
        Ok(Self(all.into_iter().map(|(_, flag)| flag).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
