//! Brings a module's package into a folder.

use super::archive::{self, Format};
use super::source::Package;
use super::{checksum, git};
use crate::cannot;
use crate::remote::Network;
use berm_diagnostic::Diagnostic;
use berm_http::Url;
use std::ffi::OsString;
use std::io;
use std::path::{Component, Path, PathBuf};

/// `folder` must not exist yet.
pub fn fetch(network: &Network, package: &Package, folder: &Path) -> Result<(), Diagnostic> {
    let unfit = |detail: &str| Diagnostic::error("Invalid module source", detail);
    match package {
        Package::Registry(_) => Err(unfit("A registry address is no package.")),
        Package::Git(url) => git::clone(url, folder),
        Package::S3(url) => {
            let Some(format) = Format::of(url)? else {
                return fetch_prefix(url, folder);
            };
            let content = berm_backend::download_from_s3(url).map_err(download_failed)?;
            let path = folder.with_extension("archive");
            std::fs::write(&path, content).map_err(cannot("write", &path))?;
            checksum::check(network, url, &path)?;
            archive::unpack(&path, format, folder)
        }
        Package::Http(url) => {
            let format = Format::of(url)?.ok_or_else(|| unfit("It is no archive."))?;
            let name = url
                .path_segments()
                .into_iter()
                .flatten()
                .next_back()
                .unwrap_or_default();
            let (file, _) = network.download(
                &without_options(url),
                name,
                folder.parent().unwrap_or(folder),
            )?;
            checksum::check(network, url, file.path())?;
            archive::unpack(file.path(), format, folder)
        }
        Package::File(url) => {
            let path = url
                .to_file_path()
                .map_err(|()| unfit("Its path is not absolute."))?;
            if let Some(format) = Format::of(url)? {
                checksum::check(network, url, &path)?;
                return archive::unpack(&path, format, folder);
            }
            checksum::refuse_for_folder(url)?;
            path.canonicalize()
                .and_then(|real| berm_unix::file::symlink(real, folder))
                .map_err(cannot("read", &path))
        }
    }
}

fn fetch_prefix(url: &Url, folder: &Path) -> Result<(), Diagnostic> {
    checksum::refuse_for_folder(url)?;
    if url.query_pairs().any(|(name, _)| name == "version") {
        let detail = "It names a folder, and only an archive can have a version.";
        return Err(Diagnostic::error("Invalid module source", detail));
    }
    for (name, content) in berm_backend::download_folder_from_s3(url).map_err(download_failed)? {
        // A key is any text, so it may have `..` in it.
        if !Path::new(&name)
            .components()
            .all(|part| matches!(part, Component::Normal(_)))
        {
            return Err(download_failed(format!(
                "The object {name:?} leads out of the module's folder."
            )));
        }
        let path = folder.join(name);
        let written = std::fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| std::fs::write(&path, content));
        written.map_err(cannot("write", &path))?;
    }
    Ok(())
}

fn download_failed(cause: impl ToString) -> Diagnostic {
    Diagnostic::error("Download failed", cause.to_string())
}

/// The rest of the query stays as it is written, since a signature may cover it.
fn without_options(url: &Url) -> Url {
    let kept = url
        .query()
        .unwrap_or_default()
        .split('&')
        .filter(|pair| !pair.starts_with("archive=") && !pair.starts_with("checksum="));
    let query = kept.collect::<Vec<_>>().join("&");
    let mut url = url.clone();
    url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
    url
}

/// The folder that `pattern` names within `package`. A part with wildcards, such as `vpc-*`, must fit just one folder.
pub fn subfolder(package: &Path, pattern: &str) -> Result<PathBuf, Diagnostic> {
    let mut found = PathBuf::new();
    for part in pattern.split('/').filter(|part| !part.is_empty()) {
        let names = folders_matching(&package.join(&found), part)?;
        let [name] = names.as_slice() else {
            let how_many = if names.is_empty() {
                "no"
            } else {
                "more than one"
            };
            let pattern = pattern.trim_matches('/');
            let detail = format!("Its package has {how_many} folder {pattern:?}.");
            return Err(Diagnostic::error("Cannot find the module", detail));
        };
        found.push(name);
    }
    Ok(found)
}

fn folders_matching(parent: &Path, part: &str) -> Result<Vec<OsString>, Diagnostic> {
    if parent.join(part).is_dir() {
        return Ok(vec![part.into()]);
    }
    let mut names = Vec::new();
    let Ok(pattern) = glob::Pattern::new(part) else {
        return Ok(names);
    };
    for entry in parent.read_dir().map_err(cannot("read", parent))? {
        let entry = entry.map_err(cannot("read", parent))?;
        if pattern.matches(&entry.file_name().to_string_lossy()) && entry.path().is_dir() {
            names.push(entry.file_name());
        }
    }
    Ok(names)
}

/// Links are copied as links.
pub fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let kind = from.symlink_metadata()?.file_type();
    if kind.is_symlink() {
        return berm_unix::file::symlink(from.read_link()?, to);
    } else if !kind.is_dir() {
        return std::fs::copy(from, to).map(drop);
    }
    std::fs::create_dir(to)?;
    from.read_dir()?.try_for_each(|entry| {
        entry.and_then(|entry| copy(&entry.path(), &to.join(entry.file_name())))
    })
}
