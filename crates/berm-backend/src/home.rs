//! Paths that begin with `~`.

use std::path::PathBuf;

/// Expands a leading `~` or `$HOME`.
pub fn in_home(path: &str) -> PathBuf {
    let rest = ["~/", "$HOME/", "${HOME}/"]
        .iter()
        .find_map(|home| path.strip_prefix(home));
    rest.zip(std::env::home_dir())
        .map_or_else(|| path.into(), |(rest, home)| home.join(rest))
}
