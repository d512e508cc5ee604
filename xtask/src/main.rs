//! The project's chores, run as `cargo xtask TASK`.

mod bench;
mod binary;
mod circles;
mod demo;
mod differential;
mod dist;
mod emulator;
mod macos;
mod tools;

use std::path::Path;
use std::process::{Command, ExitCode, Output, Stdio};

use tools::Tools;

const USAGE: &str = "\
usage: cargo xtask TASK

  test [ARGS]     install what the tests need, then run them; with ARGS, run only `cargo test ARGS`
  aws [ARGS]      run the AWS network jobs on the emulator; --slow adds those that CI leaves out, --help says more
  demo [ARGS]     build, change and destroy examples/network on an AWS emulator; ARGS go to `cargo build`
  bench [ARGS]    time the release build on generated workloads; --help says more
  lint [--macos]  check the format, lints and types of the Rust and Python code; --macos checks them for macOS on arm64
  dist [PROFILE]  build an archive of the binary, licence, docs and completions; PROFILE is cargo's, `release` if none

  circles                                check that no files of a crate import each other in a circle; part of lint
  differential expressions SEED COUNT    compare random expressions with the terraform on PATH
  differential graphs SEED COUNT         compare plans and applies of random configurations with that terraform
  differential record FILE               fill in that terraform's answers to a file of expression cases

The first five need python3. They install the rest with micromamba if it is on PATH. Without it, berm downloads the
providers, and the tests take sshd, openssl, initdb, postgres, terragrunt, conftest and terraform from PATH. The tests also need
npm with Node 20, and chromium, which root gets with apt-get if it is not on PATH.";

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match words
        .split_first()
        .map(|(task, rest)| (task.as_str(), rest))
    {
        Some(("test", rest)) => test(rest),
        Some(("aws", rest)) => aws(rest),
        Some(("bench", rest)) => bench::bench(rest),
        Some(("demo", rest)) => demo::demo(rest),
        Some(("differential", rest)) => differential::run(rest),
        Some(("dist", [])) => dist::dist("release"),
        Some(("dist", [profile])) => dist::dist(profile),
        Some(("circles", [])) => circles::check(),
        Some(("lint", [])) => lint(false),
        Some(("lint", [flag])) if flag == "--macos" => lint(true),
        _ => Err(USAGE.into()),
    };
    outcome
        .inspect_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn test(words: &[String]) -> Result<()> {
    let tools = Tools::install()?;
    tools.install_neighbours()?;
    // These mostly wait for the network, so they are installed while the tests are built.
    std::thread::scope(|scope| -> Result<()> {
        let tools = &tools;
        let installing = [Tools::install_python_clients, Tools::install_azurite]
            .map(|install| scope.spawn(move || install(tools).map_err(|error| error.to_string())));
        run(cargo().args(["test", "--no-run"]).args(words))?;
        for thread in installing {
            thread.join().map_err(|_| "an installation broke off")??;
        }
        Ok(())
    })?;
    tools::install_chromium()?;
    tools::prepare_for_sshd()?;
    let tested = run(cargo().args(["test", "--no-fail-fast"]).args(words));
    if words.is_empty() {
        aws(&[]).and(tested)
    } else {
        tested
    }
}

fn aws(words: &[String]) -> Result<()> {
    let tools = Tools::install()?;
    if words.iter().any(|word| {
        matches!(
            word.trim_end_matches('/'),
            "--slow" | "refresh" | "refresh/provider-5"
        )
    }) {
        tools.install_aws_5()?;
    }
    // With the tests, the dependencies get the features that `cargo test` has built them with.
    let berm = binary::build(&["--tests"])?;
    run(tools
        .python()
        .arg(root().join("tests/aws/run.py"))
        .arg("--peer")
        .arg(tools.install_terraform()?)
        .arg(berm)
        .args(words)
        .env("TF_CLI_CONFIG_FILE", tools.cli_config()))
}

fn lint(for_macos: bool) -> Result<()> {
    let tools = Tools::install()?;
    run(cargo().args(["fmt", "--all", "--check"]))?;
    circles::check()?;
    let mut packages = "--workspace";
    if for_macos {
        macos::lint(&tools)?;
        // Only this crate has code that the other system's check did not see.
        packages = "--package=berm-unix";
    }
    run(cargo().args(["clippy", packages, "--all-targets", "--", "-D", "warnings"]))?;
    for words in [
        &["ruff", "format", "--check"][..],
        &["ruff", "check"],
        &["mypy", "emulator/emulator.py", "bench"],
        &["mypy", "tests/aws"],
    ] {
        run(tools.python().current_dir(root()).arg("-m").args(words))?;
    }
    Ok(())
}

fn root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

fn cargo() -> Command {
    in_workspace(env!("CARGO"))
}

fn in_workspace(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command.current_dir(root());
    // `cargo run` describes this package in the environment, and build scripts that watch it would run again.
    let own = |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    for (name, _) in std::env::vars_os().filter(|(name, _)| own(&name.to_string_lossy())) {
        command.env_remove(name);
    }
    command
}

fn run(command: &mut Command) -> Result<()> {
    finish(command).map(drop)
}

fn output(command: &mut Command) -> Result<Vec<u8>> {
    finish(command.stdout(Stdio::piped()))
}

/// Returns the standard output, if that is piped.
fn finish(command: &mut Command) -> Result<Vec<u8>> {
    let words = [command.get_program()]
        .into_iter()
        .chain(command.get_args());
    let line = words
        .map(|word| word.to_string_lossy())
        .collect::<Vec<_>>()
        .join(" ");
    let child = command
        .spawn()
        .map_err(|error| format!("cannot run `{line}`: {error}. Is it on PATH?"))?;
    let Output { status, stdout, .. } = child.wait_with_output()?;
    if status.success() {
        Ok(stdout)
    } else {
        Err(format!("`{line}` ended with {status}").into())
    }
}
