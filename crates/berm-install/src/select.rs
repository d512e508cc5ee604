//! Which version of a provider to install, and from where.

use std::collections::BTreeSet;
use std::path::Path;

use berm_address::ProviderSource;
use berm_diagnostic::Diagnostic;

use crate::cli_config::Source;
use crate::lock_file::Locked;
use crate::mirror::{self, Offer};
use crate::project::Project;
use crate::remote::{self, Network};
use crate::{Constraints, LOCK_FILE, Version, package};

const VERSIONS_SHOWN: usize = 5;

/// One provider to install.
pub(crate) struct Wanted<'a> {
    pub source: &'a ProviderSource,
    pub constraints: Constraints,
    pub locked: Option<&'a Locked>,
}

pub(crate) enum Choice<'a> {
    Local(Offer),
    Remote(&'a Source, Version),
}

/// The newest version that fits, from a folder if one has it. As in Terraform, a provider that one of the usual
/// local folders has is never looked for in its registry.
pub(crate) fn select<'s>(
    project: &Project,
    wanted: &Wanted,
    network: &Network,
    sources: &[&'s Source],
    pinned: Option<&Version>,
    platform: &str,
) -> Result<Choice<'s>, Diagnostic> {
    let fits = |version: &Version| {
        pinned.map_or_else(
            || wanted.constraints.allows(version),
            |pinned| pinned == version,
        )
    };
    let mut offers = Vec::new();
    let mut for_any_platform = Vec::new();
    for source in sources {
        if let Source::Folder(folder) = source {
            offers.extend(mirror::offers(folder, wanted.source, platform)?);
            for_any_platform.extend(mirror::versions(folder, wanted.source)?);
        }
    }
    let is_local_only = project.config.methods.is_none() && !offers.is_empty();
    if let Some(cache) = &project.config.plugin_cache {
        // A package in the cache has no signature with it, so only the lock file can vouch for it.
        let trusted = |offer: &Offer| {
            project.config.cache_may_break_lock
                || verified(project, wanted, cache, &offer.version).is_some()
        };
        offers.extend(
            mirror::offers(cache, wanted.source, platform)?
                .into_iter()
                .filter(trusted),
        );
    }
    let is_settled =
        is_local_only || (pinned.is_some() && offers.iter().any(|offer| fits(&offer.version)));
    let mut choices: Vec<(Version, Choice)> = offers
        .into_iter()
        .map(|offer| (offer.version.clone(), Choice::Local(offer)))
        .collect();
    if !is_settled {
        for from in sources.iter() {
            choices.extend(
                remote::versions(network, from, wanted.source)?
                    .into_iter()
                    .map(|version| (version.clone(), Choice::Remote(from, version))),
            );
        }
    }
    let seen: BTreeSet<Version> = choices.iter().map(|(version, _)| version.clone()).collect();
    // Of equal versions `max_by` takes the last, so the reversal lets a folder win over a download.
    let best = choices
        .into_iter()
        .rev()
        .filter(|(version, _)| fits(version))
        .max_by(|a, b| a.0.cmp(&b.0));
    let Some((version, choice)) = best else {
        return Err(wanted.unavailable(pinned, sources, &seen, platform));
    };
    // To pass over it would lock an older version for the whole team, only because of this machine.
    if let Some(newer) = for_any_platform
        .into_iter()
        .filter(|other| *other > version && fits(other))
        .max()
    {
        let detail = format!(
            "The mirror has {}, but not for {platform}.",
            wanted.name(&newer)
        );
        let hint =
            format!("add that package to the mirror, or constrain the provider to {version}");
        return Err(Diagnostic::error("Cannot find the provider", detail).hint(hint));
    }
    Ok(choice)
}

/// The checksum of the package under `root`, if the lock file lists it.
pub(crate) fn verified(
    project: &Project,
    wanted: &Wanted,
    root: &Path,
    version: &Version,
) -> Option<String> {
    let locked = wanted.locked_at(version)?;
    let hash = package::checksum(
        &package::folder(root, wanted.source, version),
        &project.cache,
    )
    .ok()?;
    locked.hashes.contains(&hash).then_some(hash)
}

impl Wanted<'_> {
    pub fn locked_at(&self, version: &Version) -> Option<&Locked> {
        self.locked.filter(|locked| locked.version == *version)
    }

    /// The checksums that the lock file lists for `version`.
    pub fn hashes(&self, version: &Version) -> BTreeSet<String> {
        self.locked_at(version)
            .map(|locked| locked.hashes.clone())
            .unwrap_or_default()
    }

    pub fn name(&self, version: &Version) -> String {
        format!("{} {version}", self.source.short())
    }

    /// The version that the lock file dictates.
    pub fn pinned(&self, upgrade: bool, readonly: bool) -> Result<Option<&Version>, Diagnostic> {
        let name = self.source.short();
        let constraints = &self.constraints;
        let locked = if upgrade {
            None
        } else {
            self.locked.map(|locked| &locked.version)
        };
        match locked {
            Some(version) if !constraints.is_empty() && !constraints.allows(version) => Err(Diagnostic::error(
                "Locked provider version does not fit",
                format!("{name} is locked at {version}, and the configuration now requires \"{constraints}\"."),
            )
            .hint("run `berm init -upgrade` to select another version")),
            None if readonly => {
                let detail = format!("{name} is not in {LOCK_FILE}, and -lockfile=readonly forbids adding it.");
                Err(Diagnostic::error("Provider is not locked", detail).hint("run `berm init` without that flag"))
            }
            pinned => Ok(pinned),
        }
    }

    fn unavailable(
        &self,
        pinned: Option<&Version>,
        sources: &[&Source],
        seen: &BTreeSet<Version>,
        platform: &str,
    ) -> Diagnostic {
        let need = match pinned {
            Some(version) => format!(" at the locked version {version}"),
            None if self.constraints.is_empty() => String::new(),
            None => format!(" in a version \"{}\"", self.constraints),
        };
        let mut detail = format!("There is no {}{need} for {platform}.", self.source.short());
        let newest: Vec<String> = seen
            .iter()
            .rev()
            .take(VERSIONS_SHOWN)
            .map(ToString::to_string)
            .collect();
        if !newest.is_empty() {
            detail += &format!(" The newest are: {}.", newest.join(", "));
        }
        detail.extend(
            sources
                .iter()
                .map(|source| format!("\n  searched {source}")),
        );
        Diagnostic::error("Cannot find the provider", detail)
            .hint("check the provider's source and version, or add it to a mirror")
    }

    pub fn mismatch(&self, version: &Version, place: &str, stand_in: Option<&str>) -> Diagnostic {
        let problem = format!(
            "{} at {place} has none of the checksums in {LOCK_FILE}.",
            self.name(version)
        );
        let cause = stand_in.map_or_else(
            || "It has been changed, or was locked for other platforms only.".to_owned(),
            |host| format!("berm downloads from {host}, which builds some providers itself, so their checksums differ from those that Terraform locks."),
        );
        Diagnostic::error("Provider does not match its checksum", format!("{problem} {cause}")).hint(format!(
            "if you trust this package, `berm providers lock {}` adds its checksums; see -fs-mirror and -net-mirror",
            self.source.short()
        ))
    }
}
