//! Providers that come over the network, from a registry or a network mirror.

mod network;
mod network_mirror;
mod registry;
mod signature;

use crate::Version;
use crate::cli_config::Source;
use berm_address::ProviderSource;
use berm_diagnostic::Diagnostic;

pub use network::{Network, Progress, Release, failed, join};

/// For any platform.
pub fn versions(
    network: &Network,
    from: &Source,
    source: &ProviderSource,
) -> Result<Vec<Version>, Diagnostic> {
    match from {
        Source::Folder(_) => Ok(Vec::new()),
        Source::NetworkMirror(base) => network_mirror::versions(network, base, source),
        Source::Registry => registry::versions(network, source),
    }
}

pub fn release(
    network: &Network,
    from: &Source,
    source: &ProviderSource,
    version: &Version,
    platform: &str,
) -> Result<Release, Diagnostic> {
    let found = match from {
        Source::Folder(_) => None,
        Source::NetworkMirror(base) => {
            network_mirror::release(network, base, source, version, platform)?
        }
        Source::Registry => registry::release(network, source, version, platform)?,
    };
    found.ok_or_else(|| {
        Diagnostic::error(
            "Cannot find the provider",
            format!("{from} has no {} {version} for {platform}.", source.short()),
        )
        .hint("constrain the provider to a version that is built for this platform")
    })
}
