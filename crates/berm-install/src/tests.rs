use std::io::Write;
use std::path::{Path, PathBuf};

use berm_cache::Cache;
use berm_diagnostic::Diagnostics;
use tempfile::TempDir;

use crate::cli_config::{CliConfig, Method};
use crate::project::Project;
use crate::*;

const THING: &str = "registry.terraform.io/hashicorp/thing";

fn project() -> (TempDir, Project) {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().to_owned();
    let methods = Some(vec![Method::for_all(Source::Folder(root.join("mirror")))]);
    let config = CliConfig {
        methods,
        ..CliConfig::default()
    };
    (
        folder,
        Project {
            data_dir: root.join(".terraform"),
            root,
            config,
            cache: Cache::default(),
            running: [].into(),
        },
    )
}

fn publish(project: &Project, source: &str, version: &str) -> PathBuf {
    let folder = project
        .root
        .join("mirror")
        .join(source)
        .join(version)
        .join(platform());
    write_whole(&folder.join("terraform-provider-thing_v0"), version).unwrap();
    folder
}

fn publish_packed(project: &Project, version: &str, entry: &str) -> PathBuf {
    let folder = project.root.join("mirror").join(THING);
    std::fs::create_dir_all(&folder).unwrap();
    let path = folder.join(format!(
        "terraform-provider-thing_{version}_{}.zip",
        platform()
    ));
    let mut archive = zip::ZipWriter::new(std::fs::File::create(&path).unwrap());
    archive
        .start_file(
            entry,
            zip::write::SimpleFileOptions::default().unix_permissions(0o755),
        )
        .unwrap();
    archive.write_all(version.as_bytes()).unwrap();
    archive.finish().unwrap();
    path
}

fn need(constraint: &str) -> Requirements {
    [
        (THING.parse().unwrap(), vec![constraint.to_owned()]),
        (berm_address::ProviderSource::builtin(), vec![]),
    ]
    .into()
}

/// The content of the program that a plan would run.
fn located(project: &Project, constraint: &str) -> Result<String, String> {
    let found = crate::locate::locate_in(project, &need(constraint)).map_err(said)?;
    Ok(found
        .values()
        .map(|installed| std::fs::read_to_string(&installed.binary).unwrap())
        .collect())
}

fn init(project: &Project, constraint: &str, options: Options) -> Result<String, String> {
    crate::install::install_in(project, &need(constraint), &options, &|_, _, _| ())
        .map_err(said)?;
    located(project, constraint)
}

fn said(diagnostics: Diagnostics) -> String {
    diagnostics
        .iter()
        .map(|it| format!("{} {} {:?}", it.summary, it.detail, it.hint))
        .collect()
}

fn upgrade() -> Options {
    Options {
        upgrade: true,
        ..Options::default()
    }
}

#[test]
fn the_newest_fit_is_locked_until_an_upgrade() {
    let (_folder, project) = project();
    assert!(located(&project, "").unwrap_err().contains("berm init"));
    for version in ["1.2.0", "1.10.0", "2.0.0", "3.0.0-rc1"] {
        publish(&project, THING, version);
    }
    let readonly = Options {
        readonly: true,
        ..Options::default()
    };
    assert!(
        init(&project, "", readonly.clone())
            .unwrap_err()
            .contains("readonly")
    );
    assert_eq!(
        init(&project, "~> 1.0", Options::default()).unwrap(),
        "1.10.0"
    );
    assert!(
        !crate::install::install_in(
            &project,
            &need("~> 1.0"),
            &Options::default(),
            &|_, _, _| ()
        )
        .unwrap()
        .lock_file_changed
    );
    assert_eq!(init(&project, "", readonly).unwrap(), "1.10.0");
    assert!(located(&project, ">= 2").unwrap_err().contains("-upgrade"));
    assert!(
        init(&project, ">= 2", Options::default())
            .unwrap_err()
            .contains("-upgrade")
    );
    assert_eq!(init(&project, ">= 2", upgrade()).unwrap(), "2.0.0");
    assert!(
        init(&project, "> 9", upgrade())
            .unwrap_err()
            .contains("2.0.0, 1.10.0, 1.2.0")
    );
    assert_eq!(located(&project, "").unwrap(), "2.0.0");
}

#[test]
fn a_changed_package_is_refused() {
    let (_folder, project) = project();
    let package = publish(&project, THING, "1.0.0");
    init(&project, "", Options::default()).unwrap();
    std::fs::write(package.join("terraform-provider-thing_v0"), "other").unwrap();
    assert!(located(&project, "").unwrap_err().contains("checksum"));
    assert!(crate::install::install_in(&project, &need(""), &upgrade(), &|_, _, _| ()).is_err());
}

#[test]
fn a_packed_package_passes_by_its_archives_checksum_and_fills_the_plugin_cache() {
    let (_folder, mut project) = project();
    project.config.plugin_cache = Some(project.root.join("plugins"));
    let archive = publish_packed(&project, "1.0.0", "terraform-provider-thing");
    let lock = |hash: &str| {
        let text = format!(
            "provider \"{THING}\" {{\r\n\tversion = \"1.0.0\"\r\n\thashes = [\"zh:{hash}\"]\r\n}}"
        );
        std::fs::write(project.root.join(LOCK_FILE), format!("\u{feff}{text}")).unwrap();
    };
    lock("00");
    assert!(
        init(&project, "", Options::default())
            .unwrap_err()
            .contains("checksum")
    );
    lock(&project.cache.file_digest(&archive).unwrap());
    assert_eq!(init(&project, "", Options::default()).unwrap(), "1.0.0");

    std::fs::remove_file(archive).unwrap();
    std::fs::remove_dir_all(&project.data_dir).unwrap();
    assert_eq!(init(&project, "", Options::default()).unwrap(), "1.0.0");

    publish_packed(&project, "2.0.0", "../terraform-provider-thing");
    assert!(
        init(&project, "", upgrade())
            .unwrap_err()
            .contains("Cannot unpack")
    );
}

#[test]
fn a_folder_that_opentofu_made_works_without_a_mirror() {
    let (_folder, mut project) = project();
    let theirs = "registry.opentofu.org/hashicorp/thing";
    publish(&project, theirs, "1.0.0");
    crate::install::install_in(
        &project,
        &[(theirs.parse().unwrap(), vec![])].into(),
        &Options::default(),
        &|_, _, _| (),
    )
    .unwrap();
    project.config.methods = Some(Vec::new());
    assert!(
        !crate::install::install_in(&project, &need(""), &Options::default(), &|_, _, _| ())
            .unwrap()
            .lock_file_changed
    );
    assert_eq!(located(&project, "").unwrap(), "1.0.0");
    assert!(
        init(&project, "2.0.0", upgrade())
            .unwrap_err()
            .contains("There is no")
    );
}

#[test]
fn plugin_dirs_are_remembered_and_overrides_need_no_lock() {
    let (_folder, mut project) = project();
    project.config.methods = Some(Vec::new());
    publish(&project, THING, "1.0.0");
    init(
        &project,
        "",
        Options {
            plugin_dirs: vec![project.root.join("mirror")],
            ..Options::default()
        },
    )
    .unwrap();
    publish(&project, THING, "2.0.0");
    assert_eq!(init(&project, "", upgrade()).unwrap(), "2.0.0");

    project.config.dev_overrides.insert(
        THING.parse().unwrap(),
        publish(&project, "elsewhere", "dev"),
    );
    assert_eq!(init(&project, "> 9", Options::default()).unwrap(), "dev");
}

#[test]
fn the_lock_file_and_the_checksum_are_terraforms() {
    let recorded = "# Kept.\n\nprovider \"registry.terraform.io/hashicorp/thing\" {\n  version     = \"1.0.0\"\n  \
                    constraints = \"~> 1.0\"\n  hashes = [\n    \"h1:8jIah2zTDJXcHFSBtypB7QE59HZB5qCYE47w03SQBwk=\",\n  ]\n}\n";
    let (_folder, project) = project();
    let package = publish(&project, THING, "1.0.0");
    for name in ["a/b", "a.txt", "B"] {
        write_whole(&package.join(name), name).unwrap();
    }
    std::fs::write(project.root.join(LOCK_FILE), "# Kept.").unwrap();
    init(&project, "~> 1", Options::default()).unwrap();
    assert_eq!(
        std::fs::read_to_string(project.root.join(LOCK_FILE)).unwrap(),
        recorded
    );
}

#[test]
fn the_module_manifest_keeps_what_terraform_downloaded() {
    let (folder, _) = project();
    let theirs =
        r#"{"Key":"vpc","Source":"registry.terraform.io/a/b/c","Version":"1.0.0","Dir":"d/vpc"}"#;
    let path = folder.path().join("modules/modules.json");
    write_whole(&path, &format!(r#"{{"Modules":[{theirs}]}}"#)).unwrap();
    let record = |key: &str, source: &str, dir| ModuleRecord {
        key: key.into(),
        source: source.into(),
        version: None,
        dir,
    };
    let records = [record("m", "./x/../m/", Path::new("./x/../m").into())];
    write_modules(folder.path(), records).unwrap();
    let ours = r#"{"Key":"","Source":"","Dir":"."},{"Key":"m","Source":"./m","Dir":"m"}"#;
    assert_eq!(
        std::fs::read_to_string(path).unwrap(),
        format!(r#"{{"Modules":[{ours},{theirs}]}}"#)
    );
}
