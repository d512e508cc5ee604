//! Type-checks and lints for macOS on a machine that has none of Apple's tools.

use crate::tools::Tools;
use crate::{Result, cargo, in_workspace, root, run};

pub const TARGET: &str = "aarch64-apple-darwin";

/// Checks every crate and test. Nothing is linked, and no C is compiled.
pub fn lint(tools: &Tools) -> Result<()> {
    let mut command = match tools.install_rust_for_macos()? {
        Some(toolchain) => {
            let mut command = in_workspace(toolchain.join("bin/cargo-clippy"));
            command.env("RUSTC", toolchain.join("bin/rustc"));
            command
        }
        None => cargo(),
    };
    // The build scripts of aws-lc and mimalloc run even for a check.
    for tool in ["CC", "AR"] {
        command.env(format!("{tool}_{TARGET}"), root().join("xtask/no-cc"));
    }
    command.args(["clippy", "--locked", "--workspace", "--all-targets"]);
    command.arg("--target-dir").arg(root().join("target/macos"));
    run(command.args(["--target", TARGET, "--", "-D", "warnings"]))
}
