//! Unpacks a module's archive. No entry, and no link, may lead out of its folder.

use berm_diagnostic::Diagnostic;
use berm_http::Url;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::{Component, Path};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Zip,
    Tar,
    TarGzip,
    TarBzip2,
    TarXz,
}

const EXTENSIONS: [(&str, Format); 8] = [
    ("zip", Format::Zip),
    ("tar", Format::Tar),
    ("tar.gz", Format::TarGzip),
    ("tgz", Format::TarGzip),
    ("tar.bz2", Format::TarBzip2),
    ("tbz2", Format::TarBzip2),
    ("tar.xz", Format::TarXz),
    ("txz", Format::TarXz),
];

impl Format {
    /// By the `archive` option, or else by the extension.
    pub fn of(url: &Url) -> Result<Option<Self>, Diagnostic> {
        let Some((_, named)) = url.query_pairs().find(|(name, _)| name == "archive") else {
            return Ok(EXTENSIONS
                .into_iter()
                .find(|(end, _)| url.path().ends_with(&format!(".{end}")))
                .map(|(_, format)| format));
        };
        let unknown = || {
            Diagnostic::error(
                "Invalid module source",
                format!("{named:?} is no kind of archive that berm knows."),
            )
        };
        EXTENSIONS
            .into_iter()
            .find(|(end, _)| *end == named)
            .map(|(_, format)| Some(format))
            .ok_or_else(unknown)
    }
}

pub fn unpack(archive: &Path, format: Format, folder: &Path) -> Result<(), Diagnostic> {
    let attempt = || {
        let mut file = BufReader::new(File::open(archive)?);
        std::fs::create_dir_all(folder)?;
        match format {
            Format::Zip => zip::ZipArchive::new(file)?.extract(folder)?,
            Format::Tar => untar(file, folder)?,
            Format::TarGzip => untar(flate2::bufread::MultiGzDecoder::new(file), folder)?,
            Format::TarBzip2 => untar(bzip2::bufread::MultiBzDecoder::new(file), folder)?,
            Format::TarXz => {
                let mut plain = tempfile::tempfile_in(folder)?;
                lzma_rs::xz_decompress(&mut file, &mut plain).map_err(io::Error::other)?;
                plain
                    .rewind()
                    .and_then(|()| untar(BufReader::new(plain), folder))?;
            }
        }
        // Only once all is unpacked, since a link may lead through entries that come after it.
        check_links(folder, &folder.canonicalize()?)
    };
    attempt().map_err(|error| Diagnostic::error("Cannot unpack the module", format!("{error}.")))
}

fn escapes(path: &Path) -> io::Error {
    io::Error::other(format!(
        "its entry {:?} leads out of the archive's folder",
        path.file_name().unwrap_or_default()
    ))
}

fn untar(stream: impl Read, folder: &Path) -> io::Result<()> {
    for entry in tar::Archive::new(stream).entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        if path
            .components()
            .any(|part| matches!(part, Component::RootDir | Component::ParentDir))
            || !entry.unpack_in(folder)?
        {
            return Err(escapes(&path));
        }
    }
    Ok(())
}

fn check_links(folder: &Path, root: &Path) -> io::Result<()> {
    for entry in folder.read_dir()? {
        let (path, kind) = entry.and_then(|entry| Ok((entry.path(), entry.file_type()?)))?;
        if kind.is_dir() {
            check_links(&path, root)?;
        } else if kind.is_symlink()
            && !path
                .canonicalize()
                .is_ok_and(|target| target.starts_with(root))
        {
            return Err(escapes(&path));
        }
    }
    Ok(())
}
