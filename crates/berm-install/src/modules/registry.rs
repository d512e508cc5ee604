//! The module registry protocol, which only says where a version's package is.

use super::source::{ModuleSource, RegistryAddress};
use crate::remote::{Network, failed, join};
use crate::{Constraints, Version, parse_version};
use berm_diagnostic::Diagnostic;
use berm_http::{Answer, HttpError, Login};
use serde::Deserialize;

#[derive(Deserialize)]
struct Listing {
    modules: Vec<Module>,
}

#[derive(Deserialize)]
struct Module {
    versions: Vec<ListedModule>,
}

#[derive(Deserialize)]
struct ListedModule {
    version: String,
}

#[derive(Deserialize)]
struct ModuleDownload {
    location: String,
}

/// The newest version that is allowed, and its source.
pub fn resolve(
    network: &Network,
    address: &RegistryAddress,
    constraints: &Constraints,
) -> Result<(ModuleSource, Version), Diagnostic> {
    let base = network.service(&address.host, "modules.v1")?;
    let path = &address.path;
    let host = network.serving(&address.host);
    let missing = |detail| Diagnostic::error("Cannot find the module", detail);
    let (_, listing) = network
        .json::<Listing>(host, &join(&base, &format!("{path}/versions"))?)?
        .ok_or_else(|| missing(format!("{host} has no {path}.")))?;
    let listed = listing
        .modules
        .into_iter()
        .take(1)
        .flat_map(|module| module.versions);
    let all: Vec<(Version, String)> = listed
        .filter_map(|release| Some((parse_version(&release.version)?, release.version)))
        .collect();
    let (version, spelling) = all
        .iter()
        .filter(|(version, _)| constraints.allows(version))
        .max()
        .ok_or_else(|| {
            let newest = all
                .iter()
                .max()
                .map(|(version, _)| format!(" The newest is {version}."))
                .unwrap_or_default();
            missing(format!(
                "{host} has no version \"{constraints}\" of {path}.{newest}"
            ))
        })?;
    let location = network
        .client
        .get(
            &join(&base, &format!("{path}/{spelling}/download"))?,
            Login::Token(network.token(host)?.as_deref()),
            read_location,
        )
        .map_err(failed)?;
    Ok((location, version.clone()))
}

/// Terraform's registries answer in a header, and OpenTofu's in the body.
fn read_location(answer: &mut Answer) -> Result<ModuleSource, HttpError> {
    let in_body = serde_json::from_slice::<ModuleDownload>(&answer.bytes()?)
        .ok()
        .map(|download| download.location);
    let location = in_body.or_else(|| answer.header("x-terraform-get").map(str::to_owned));
    super::page::source_named_by(answer, location.as_deref())
}
