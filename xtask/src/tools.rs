//! Installs the programs that the tests and the demo run, at pinned versions.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Result, root, run};

/// All in the `hashicorp` namespace. `helm` speaks plugin protocol 6, and the others 5.
const PROVIDERS: [(&str, &str); 12] = [
    ("archive", "2.8.0"),
    ("aws", "6.46.0"),
    ("cloudinit", "2.4.0"),
    ("external", "2.4.0"),
    ("helm", "3.1.2"),
    ("http", "3.6.0"),
    ("local", "2.9.0"),
    ("null", "3.3.0"),
    ("random", "3.9.0"),
    ("template", "2.2.0"),
    ("time", "0.14.0"),
    ("tls", "4.3.0"),
];

/// The conda package of each server, and the programs that the tests run, of it or of what it brings.
const SERVERS: [(&str, &[&str]); 2] = [
    ("openssh=10.5p1", &["sshd", "openssl"]),
    ("postgresql=17", &["initdb", "postgres"]),
];

/// The programs that drive berm or read its plans. Each is the name of its conda package too.
const NEIGHBOURS: [(&str, &str); 2] = [("conftest", "0.68.0"), ("terragrunt", "1.0.6")];

/// Those that are Python packages. `ansible` brings the module that runs Terraform.
const PYTHON_CLIENTS: [&str; 3] = ["ansible==12.3.0", "ansible-core==2.19.15", "tofupy==1.1.2"];

/// The release that must accept the files and states which berm writes in the AWS jobs.
const TERRAFORM: &str = "terraform=1.15.5";

/// Microsoft's emulator of Azure Storage, from npm.
const AZURITE: &str = "azurite@3.35.0";

/// A version for which conda-forge has the standard library of macOS.
const RUST_FOR_MACOS: &str = "1.96.0";

/// The folder that `BERM_TEST_TOOLS` names: conda's packages in `env` and `neighbours`, Python's in `venv` and
/// `clients`, and a CLI configuration.
pub struct Tools {
    folder: PathBuf,
}

impl Tools {
    /// Does nothing for what is there already.
    pub fn install() -> Result<Self> {
        let folder = std::env::var_os("BERM_TEST_TOOLS")
            .ok_or("BERM_TEST_TOOLS is not set; run this as `cargo xtask`")?;
        let tools = Self {
            folder: std::path::absolute(folder)?,
        };
        let providers =
            PROVIDERS.map(|(name, version)| format!("terraform-provider-{name}={version}"));
        let packages: Vec<String> = providers
            .into_iter()
            .chain(SERVERS.map(|(package, _)| package.to_owned()))
            .collect();
        tools.renew("env", &packages.join("\n"), |env| {
            match find_program("micromamba") {
                Some(micromamba) => run(&mut conda_create(&micromamba, env, &packages)),
                None => install_with_berm(env),
            }
        })?;
        let requirements = root().join("emulator/requirements.txt");
        tools.renew("venv", &std::fs::read_to_string(&requirements)?, |venv| {
            run(Command::new("python3").args(["-m", "venv"]).arg(venv))?;
            run(tools
                .python()
                .args([
                    "-m",
                    "pip",
                    "install",
                    "--quiet",
                    "--disable-pip-version-check",
                    "-r",
                ])
                .arg(&requirements))
        })?;
        write_cli_config(&tools.cli_config(), &tools.folder.join("env/plugins"))?;
        Ok(tools)
    }

    /// A CLI configuration that serves the same providers under OpenTofu's host too. Needs GNU `cp`.
    pub fn cli_config_for_peers(&self) -> Result<PathBuf> {
        let providers = self.folder.join("env/plugins/registry.terraform.io");
        self.renew("peers", &format!("{PROVIDERS:?}"), |mirror| {
            std::fs::create_dir(mirror)?;
            let link = |host| {
                run(Command::new("cp")
                    .arg("-RLl")
                    .arg(&providers)
                    .arg(mirror.join(host)))
            };
            ["registry.terraform.io", "registry.opentofu.org"]
                .into_iter()
                .try_for_each(link)
        })?;
        let config = self.folder.join("peers.tfrc");
        write_cli_config(&config, &self.folder.join("peers"))?;
        Ok(config)
    }

    /// Without what they depend on, which for Terragrunt is Terraform.
    pub fn install_neighbours(&self) -> Result<()> {
        let packages = NEIGHBOURS.map(|(name, version)| format!("{name}={version}"));
        let Some(micromamba) = find_program("micromamba") else {
            return link_from_path(
                NEIGHBOURS.map(|(name, _)| name),
                &self.folder.join("neighbours/bin"),
            );
        };
        self.renew("neighbours", &packages.join("\n"), |folder| {
            run(conda_create(&micromamba, folder, &packages).arg("--no-deps"))
        })
    }

    /// Gives the program's path. It has a folder of its own, so that no other test can run it in place of berm.
    pub fn install_terraform(&self) -> Result<PathBuf> {
        let bin = self.folder.join("terraform/bin");
        match find_program("micromamba") {
            Some(micromamba) => self.renew("terraform", TERRAFORM, |folder| {
                run(conda_create(&micromamba, folder, &[TERRAFORM.to_owned()]).arg("--no-deps"))
            })?,
            None => link_from_path(["terraform"], &bin)?,
        }
        Ok(bin.join("terraform"))
    }

    /// The last release of the AWS provider before version 6, which has no list calls.
    pub fn install_aws_5(&self) -> Result<()> {
        let package = "terraform-provider-aws=5.100.0".to_owned();
        let Some(micromamba) = find_program("micromamba") else {
            eprintln!(
                "micromamba is not on PATH, so the test of the AWS provider's version 5 will fail"
            );
            return Ok(());
        };
        self.renew("aws-5", &package, |folder| {
            run(conda_create(&micromamba, folder, std::slice::from_ref(&package)).arg("--no-deps"))
        })
    }

    pub fn install_python_clients(&self) -> Result<()> {
        self.renew("clients", &PYTHON_CLIENTS.join("\n"), |venv| {
            run(Command::new("python3").args(["-m", "venv"]).arg(venv))?;
            // Compiling all of Ansible's collections would take a minute, and the tests use one module.
            let install = [
                "-m",
                "pip",
                "install",
                "--quiet",
                "--disable-pip-version-check",
                "--no-compile",
            ];
            run(Command::new(venv.join("bin/python"))
                .args(install)
                .args(PYTHON_CLIENTS))
        })
    }

    pub fn install_azurite(&self) -> Result<()> {
        self.renew("azurite", AZURITE, |folder| {
            let install = [
                "install",
                "--silent",
                "--no-audit",
                "--no-fund",
                "--ignore-scripts",
                AZURITE,
                "--prefix",
            ];
            run(Command::new("npm").args(install).arg(folder))
        })
    }

    /// Gives the toolchain's folder. Without conda there is none, and the usual one must have that target.
    pub fn install_rust_for_macos(&self) -> Result<Option<PathBuf>> {
        let Some(micromamba) = find_program("micromamba") else {
            return Ok(None);
        };
        let mut packages = vec![format!("rust={RUST_FOR_MACOS}")];
        for target in [crate::macos::TARGET, "x86_64-unknown-linux-gnu"] {
            packages.push(format!("rust-std-{target}={RUST_FOR_MACOS}"));
        }
        self.renew("rust", &packages.join("\n"), |folder| {
            run(conda_create(&micromamba, folder, &packages).arg("--no-deps"))
        })?;
        Ok(Some(self.folder.join("rust")))
    }

    /// Installs afresh if the pins have changed, or the folder has moved: both kinds hold absolute paths.
    fn renew(
        &self,
        name: &str,
        pins: &str,
        install: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<()> {
        let folder = self.folder.join(name);
        let stamp = folder.join("berm-pins");
        let wanted = format!("{}\n{pins}", folder.display());
        if std::fs::read_to_string(&stamp).is_ok_and(|found| found == wanted) {
            return Ok(());
        }
        eprintln!("Installing into {}", folder.display());
        if folder.exists() {
            std::fs::remove_dir_all(&folder)?;
        }
        std::fs::create_dir_all(&self.folder)?;
        install(&folder)?;
        Ok(std::fs::write(stamp, wanted)?)
    }

    pub fn python(&self) -> Command {
        Command::new(self.folder.join("venv/bin/python"))
    }

    /// Makes the installed providers the only ones that `init` can find.
    pub fn cli_config(&self) -> PathBuf {
        self.folder.join("terraformrc")
    }
}

fn write_cli_config(path: &Path, mirror: &Path) -> std::io::Result<()> {
    std::fs::write(
        path,
        format!("provider_installation {{\n  filesystem_mirror {{ path = {mirror:?} }}\n}}\n"),
    )
}

fn conda_create(micromamba: &Path, prefix: &Path, packages: &[String]) -> Command {
    let mut create = Command::new(micromamba);
    create
        .args([
            "create",
            "--quiet",
            "--yes",
            "--channel",
            "conda-forge",
            "--prefix",
        ])
        .arg(prefix)
        .args(packages);
    create
}

/// Without conda, berm's own installer gets the providers, and the servers are the system's.
fn install_with_berm(env: &Path) -> Result<()> {
    let entries = PROVIDERS.map(|(name, version)| {
        format!("    {name} = {{ source = \"hashicorp/{name}\", version = \"{version}\" }}\n")
    });
    std::fs::create_dir_all(env)?;
    std::fs::write(
        env.join("main.tf"),
        format!(
            "terraform {{\n  required_providers {{\n{}  }}\n}}\n",
            entries.concat()
        ),
    )?;
    let mut init = crate::cargo();
    init.args(["run", "--bin", "berm", "--"])
        .arg(format!("-chdir={}", env.display()))
        .arg("init")
        .env("TF_DATA_DIR", env);
    run(init.env("BERM_CACHE_DIR", env.join("cache")))?;
    std::fs::rename(env.join("providers"), env.join("plugins"))?;
    link_from_path(
        SERVERS
            .iter()
            .flat_map(|(_, programs)| programs.iter().copied()),
        &env.join("bin"),
    )
}

fn link_from_path<'a>(names: impl IntoIterator<Item = &'a str>, bin: &Path) -> Result<()> {
    std::fs::create_dir_all(bin)?;
    for name in names.into_iter().filter(|name| !bin.join(name).exists()) {
        match find_program(name) {
            Some(path) => std::os::unix::fs::symlink(path, bin.join(name))?,
            None => eprintln!("{name} is not on PATH, so the tests that need it will fail"),
        }
    }
    Ok(())
}

fn find_program(name: &str) -> Option<PathBuf> {
    let folders = std::env::split_paths(&std::env::var_os("PATH")?)
        .chain(["/usr/sbin".into()])
        .collect::<Vec<_>>();
    folders
        .into_iter()
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
}

/// conda-forge has no Chromium, and Debian keeps only its newest, so this one has no pinned version.
pub fn install_chromium() -> Result<()> {
    if ["chromium", "chromium-browser", "google-chrome"]
        .into_iter()
        .any(|name| find_program(name).is_some())
    {
        return Ok(());
    }
    let apt = if is_root() {
        find_program("apt-get")
    } else {
        None
    };
    let Some(apt) = apt else {
        eprintln!(
            "chromium is not on PATH, so the tests of the plan page will fail. Install it with your system's tools"
        );
        return Ok(());
    };
    eprintln!("Installing Debian's chromium, which the tests of the plan page need");
    let install = [
        "install",
        "--quiet=2",
        "--yes",
        "--no-install-recommends",
        "chromium",
        "fonts-dejavu-core",
    ];
    run(Command::new(&apt).args(["update", "--quiet=2"]))?;
    run(Command::new(&apt)
        .args(install)
        .env("DEBIAN_FRONTEND", "noninteractive"))
}

fn is_root() -> bool {
    Command::new("id")
        .arg("-u")
        .output()
        .is_ok_and(|output| output.stdout == b"0\n")
}

/// Run by root, as in a container, `sshd` needs an account and an empty folder in which to drop its privileges.
pub fn prepare_for_sshd() -> Result<()> {
    if !is_root() {
        return Ok(());
    }
    std::fs::create_dir_all("/var/empty")?;
    if !Command::new("id")
        .args(["-u", "sshd"])
        .output()?
        .status
        .success()
    {
        eprintln!(
            "Adding the system account `sshd`, which the tests' SSH server needs when root runs it"
        );
        run(Command::new("useradd").args([
            "--system",
            "--home-dir",
            "/var/empty",
            "--shell",
            "/bin/false",
            "sshd",
        ]))?;
    }
    Ok(())
}
