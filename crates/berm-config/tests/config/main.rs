//! The rules of loading a configuration and building its graph, with no provider and no state.

#![allow(clippy::unwrap_used)]

mod graph;
mod inputs;
mod loading;
mod providers;

use berm_config::{Config, Graph, Inputs, LoadOptions};
use berm_diagnostic::{Diagnostic, Diagnostics};
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Files on disk, which go when this does.
struct Folder(PathBuf);

impl Folder {
    fn new(files: &[(&str, &str)]) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!(
            "config-{}-{}",
            std::process::id(),
            COUNT.fetch_add(1, Ordering::Relaxed)
        );
        let root = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
        for (name, text) in files {
            let path = root.join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        Self(root)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        std::fs::remove_dir_all(&self.0).ok();
    }
}

fn try_load(files: &[(&str, &str)]) -> (Config, Diagnostics) {
    let options = LoadOptions {
        inputs: &Inputs::default(),
        find_installed: &|_, _, _| Err(Diagnostic::error("Module not installed", "")),
        on_module: &|_| {},
    };
    Config::load_at(&Folder::new(files).0, &options)
}

#[track_caller]
fn load(files: &[(&str, &str)]) -> Config {
    let (config, diagnostics) = try_load(files);
    diagnostics.into_result(config).unwrap()
}

fn try_graph(config: &Config) -> Result<Graph, Diagnostics> {
    berm_config::build_graph(config, &BTreeSet::new(), &|_| &[])
}

/// The first error of loading the files, or else of building their graph.
#[track_caller]
fn first_error(files: &[(&str, &str)]) -> Diagnostic {
    let (config, diagnostics) = try_load(files);
    let errors = diagnostics
        .into_result(config)
        .and_then(|config| try_graph(&config))
        .unwrap_err();
    errors.into_iter().find(Diagnostic::is_error).unwrap()
}
