//! Builds the release archive.

use std::path::Path;
use std::process::Command;

use crate::{Result, binary, output, root, run};

/// Each shell, and the name under which it looks for the script.
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "berm.bash"),
    ("zsh", "_berm"),
    ("fish", "berm.fish"),
];

/// Writes `dist/berm-VERSION-OS-ARCH.tar.gz` in the target folder, and prints its path.
pub fn dist(profile: &str) -> Result<()> {
    let mut flags = vec!["--locked", "--profile", profile];
    // With the tests, the dependencies get the features that `cargo test` has built them with.
    if profile == "dev" {
        flags.push("--tests");
    }
    let binary = binary::build(&flags)?;
    let folder = binary
        .parent()
        .and_then(Path::parent)
        .ok_or("the binary is in no target folder")?
        .join("dist");
    let name = format!(
        "berm-{}-{}-{}",
        env!("CARGO_PKG_VERSION"),
        std::env::consts::OS,
        std::env::consts::ARCH
    );
    let stage = tempfile::tempdir()?;
    gather(&binary, &stage.path().join(&name))?;
    std::fs::create_dir_all(&folder)?;
    let archive = folder.join(format!("{name}.tar.gz"));
    // Without that variable, the tar of macOS adds a `._NAME` for each file that has extended attributes.
    run(Command::new("tar")
        .env("COPYFILE_DISABLE", "1")
        .arg("-czf")
        .arg(&archive)
        .arg("-C")
        .arg(stage.path())
        .arg(&name))?;
    println!("{}", archive.display());
    Ok(())
}

fn gather(binary: &Path, stage: &Path) -> Result<()> {
    std::fs::create_dir_all(stage.join("completions"))?;
    std::fs::copy(binary, stage.join("berm"))?;
    run(Command::new("cp")
        .current_dir(root())
        .args([
            "-R",
            "LICENSE",
            "README.md",
            "CHANGELOG.md",
            "CONTRIBUTING.md",
            "SECURITY.md",
            "docs",
        ])
        .arg(stage))?;
    for (shell, file) in COMPLETIONS {
        let script = output(
            Command::new(stage.join("berm"))
                .current_dir(stage)
                .args(["completions", shell]),
        )?;
        std::fs::write(stage.join("completions").join(file), script)?;
    }
    Ok(())
}
