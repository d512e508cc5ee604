use super::Exit;
use crate::downloads::Downloads;
use crate::flags::{StateFlags, VariableFlags};
use crate::ui::Ui;
use crate::variables;
use crate::workdir::Workdir;
use berm_address::{ModulePath, ProviderSource};
use berm_config::Config;
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_install::{Fetched, Requirements, Source};
use berm_state::State;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(mut_args = |flag| if flag.is_positional() { flag } else { flag.global(true) })]
pub struct Flags {
    /// List those of the module in this folder
    #[arg(value_name = "DIR")]
    root: Option<PathBuf>,
    #[command(subcommand)]
    command: Option<Command>,
    /// Look for test files here, and not in "tests"
    #[arg(long, value_name = "DIR")]
    test_directory: Option<PathBuf>,
    #[command(flatten)]
    variables: VariableFlags,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print the schemas of the required providers
    Schema {
        /// Write JSON, which is the only form
        #[arg(long)]
        json: bool,
    },
    /// Add checksums to the dependency lock file, trusting what the registry or the given mirror has
    Lock {
        /// Only these providers
        providers: Vec<ProviderSource>,
        #[command(flatten)]
        platforms: Platforms,
        /// Read the packages from this folder
        #[arg(long, value_name = "DIR", conflicts_with = "net_mirror")]
        fs_mirror: Option<PathBuf>,
        /// Download the packages from this network mirror
        #[arg(long, value_name = "URL", value_parser = Source::network_mirror)]
        net_mirror: Option<Source>,
    },
    /// Download the providers into a folder that can serve as a mirror
    Mirror {
        folder: PathBuf,
        /// Take the versions that the dependency lock file has
        #[arg(long, default_value_t = true)]
        lock_file: bool,
        #[command(flatten)]
        platforms: Platforms,
    },
}

#[derive(clap::Args)]
struct Platforms {
    /// For this platform, such as darwin_arm64. May be repeated
    #[arg(long, value_name = "OS_ARCH", default_values_t = [berm_install::platform()], value_parser = platform)]
    platform: Vec<String>,
}

pub async fn run(flags: Flags, ui: &Ui, workdir: &Workdir) -> Exit {
    workdir.config.use_root(flags.root.as_deref());
    let inputs = variables::gather(&flags.variables)?;
    let (config, mut warnings) = workdir.config.load(&inputs)?;
    variables::refuse_undeclared(&inputs, config.root())?;
    let read_state = || {
        workdir
            .states
            .read(ui, &StateFlags::default())
            .map(|loaded| loaded.state)
    };
    let mut required = || -> Result<Requirements, Diagnostics> {
        let tests = flags.test_directory.as_deref();
        let suite = super::test::load_suite(workdir, &config, &inputs, tests, &[], &mut warnings)?;
        Ok(super::test::join(
            config.requirements(),
            suite.requirements(),
        ))
    };
    let data_dir = &workdir.data_dir;
    let downloads = Downloads::default();
    let progress = |name: &str, done, total| downloads.advance(name, done, total);
    match flags.command {
        Some(Command::Schema { json: false }) => {
            return Err(
                Diagnostic::error("Missing flag", "`providers schema` needs -json.").into(),
            );
        }
        Some(Command::Schema { .. }) => {
            let schemas = super::show::schemas(workdir, &config, &read_state()?).await?;
            ui.data(&(berm_render::schemas_json(&schemas) + "\n"));
        }
        Some(Command::Lock {
            providers,
            platforms,
            fs_mirror,
            net_mirror,
        }) => {
            let required = narrowed(required()?, &providers, workdir)?;
            let from = fs_mirror
                .map(Source::Folder)
                .or(net_mirror)
                .unwrap_or(Source::Registry);
            let fetched =
                berm_install::lock(&required, &platforms.platform, &from, data_dir, &progress)?;
            report(ui, "Locked", fetched);
        }
        Some(Command::Mirror {
            folder,
            lock_file,
            platforms,
        }) => {
            let fetched = berm_install::fill_mirror(
                &required()?,
                &platforms.platform,
                &folder,
                lock_file,
                data_dir,
                &progress,
            )?;
            report(ui, "Mirrored", fetched);
        }
        None => show_requirements(ui, &config, &read_state()?, required()?),
    }
    ui.aside(&berm_render::diagnostics_text(&warnings));
    Ok(ExitCode::SUCCESS)
}

/// Lists the providers that the configuration, the tests and the state require. `required` has those of the first two.
fn show_requirements(ui: &Ui, config: &Config, state: &State, required: Requirements) {
    let tree = tree(config, &ModulePath::root(), "");
    ui.line(format!("\nProviders required by configuration:\n.\n{tree}"));
    let own = config.requirements();
    let of_tests = required
        .into_keys()
        .filter(|source| !own.contains_key(source));
    list(ui, "tests", of_tests.collect());
    let resources = state.resources.values();
    let of_state = resources.map(|resource| resource.provider.source.clone());
    list(ui, "state", of_state.collect());
}

fn platform(text: &str) -> Result<String, &'static str> {
    let is_word = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric());
    let is_valid = text
        .split_once('_')
        .is_some_and(|(system, processor)| is_word(system) && is_word(processor));
    if is_valid {
        Ok(text.to_owned())
    } else {
        Err("a platform is written as linux_amd64")
    }
}

pub fn signed_by(key: Option<&str>) -> String {
    key.map(|key| format!(" (signed by key {key})"))
        .unwrap_or_default()
}

/// The requirements for only `named`, unless that is empty. One that only the lock file has may still be needed by the
/// state.
fn narrowed(
    mut required: Requirements,
    named: &[ProviderSource],
    workdir: &Workdir,
) -> Result<Requirements, Diagnostics> {
    let locked = berm_install::locked_versions(&workdir.data_dir)?;
    for source in named {
        if !required.contains_key(source) && !locked.contains_key(source) {
            return Err(Diagnostic::error(
                "Unknown provider",
                format!("Nothing here requires {source}."),
            )
            .into());
        }
        required.entry(source.clone()).or_default();
    }
    required.retain(|source, _| named.is_empty() || named.contains(source));
    Ok(required)
}

fn list(ui: &Ui, owner: &str, sources: BTreeSet<ProviderSource>) {
    if !sources.is_empty() {
        let lines: String = sources
            .iter()
            .map(|source| format!("    provider[{source}]\n\n"))
            .collect();
        ui.text(&format!("Providers required by {owner}:\n\n{lines}"));
    }
}

fn report(ui: &Ui, verb: &str, fetched: Vec<Fetched>) {
    for Fetched {
        source,
        version,
        platform,
        key,
    } in fetched
    {
        ui.line(format!(
            "- {verb} {} v{version} for {platform}{}",
            source.short(),
            signed_by(key.as_deref())
        ));
    }
}

fn tree(config: &Config, path: &ModulePath, indent: &str) -> String {
    let Some(module) = config.module(path) else {
        return String::new();
    };
    let mut required: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (source, version) in module.requirements() {
        required.entry(source).or_default().extend(version);
    }
    let providers = required
        .iter()
        .map(|(source, versions)| (format!("provider[{source}] {}", versions.join(", ")), None));
    let calls = module
        .calls
        .keys()
        .map(|name| (format!("module.{name}"), Some(path.child(name.clone()))));
    let mut branches = providers.chain(calls).peekable();
    let mut text = String::new();
    while let Some((label, child)) = branches.next() {
        let (joint, below) = if branches.peek().is_some() {
            ("├── ", "│   ")
        } else {
            ("└── ", "    ")
        };
        text += &format!("{indent}{joint}{}\n", label.trim_end());
        text.extend(child.map(|child| tree(config, &child, &format!("{indent}{below}"))));
    }
    text
}
