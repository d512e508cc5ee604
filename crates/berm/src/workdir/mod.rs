//! The folder that berm works in. Each kind of thing in it has a type and a file of its own.

mod configuration;
mod early_values;
mod head_start;
mod keys;
mod plan_files;
mod providers;
mod states;

pub use configuration::check_versions;
pub use providers::Providers;

use berm_diagnostic::Diagnostic;
use configuration::ConfigLoader;
use early_values::EarlyValues;
use head_start::HeadStart;
use keys::Keys;
use plan_files::PlanFiles;
use providers::ProviderLocator;
use states::States;
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub struct Workdir {
    /// Where berm was started, before any `-chdir`.
    pub original: PathBuf,
    pub data_dir: PathBuf,
    pub head_start: Rc<HeadStart>,
    pub early: Rc<EarlyValues>,
    pub config: ConfigLoader,
    pub keys: Keys,
    pub states: States,
    pub plans: PlanFiles,
    pub providers: ProviderLocator,
}

impl Workdir {
    pub fn enter(folder: Option<&Path>) -> Result<Self, Diagnostic> {
        let enter = || {
            let original = std::env::current_dir()?;
            folder
                .map_or(Ok(()), std::env::set_current_dir)
                .map(|()| original)
        };
        let original = enter().map_err(|error| {
            Diagnostic::error(
                "Cannot enter the working directory",
                format!("{}: {error}.", folder.unwrap_or(Path::new(".")).display()),
            )
        })?;
        let data_dir = std::env::var_os("TF_DATA_DIR")
            .filter(|path| !path.is_empty())
            .unwrap_or_else(|| ".terraform".into());
        let data_dir = PathBuf::from(data_dir);
        let head_start = Rc::new(HeadStart::default());
        let early = Rc::new(EarlyValues::default());
        Ok(Self {
            config: ConfigLoader::new(&data_dir, &early, &head_start),
            keys: Keys::new(&early),
            states: States::new(&data_dir, &early),
            plans: PlanFiles::new(&early),
            providers: ProviderLocator::new(&data_dir, &head_start),
            original,
            data_dir,
            head_start,
            early,
        })
    }
}
