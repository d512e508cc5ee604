//! Reads and writes small files, with errors that name them.

use std::path::Path;

use berm_diagnostic::Diagnostic;

pub fn cannot<'a>(
    action: &'a str,
    path: &'a Path,
) -> impl FnOnce(std::io::Error) -> Diagnostic + 'a {
    move |error| {
        Diagnostic::error(
            format!("Cannot {action} a file"),
            format!("{}: {error}.", path.display()),
        )
    }
}

/// The content of a file that need not exist.
pub fn read_optional(path: &Path) -> Result<Option<String>, Diagnostic> {
    match std::fs::read_to_string(path) {
        Ok(text) => Ok(Some(text.trim_start_matches('\u{feff}').to_owned())),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(cannot("read", path)(error)),
    }
}

/// Replaces a file in one step, and makes its folder if need be. It keeps its mode and its owner.
pub fn write_whole(path: &Path, text: &str) -> Result<(), Diagnostic> {
    let write = || {
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().unwrap_or(&path);
        std::fs::create_dir_all(folder)?;
        let former = if path.try_exists()? {
            Some(path.metadata()?)
        } else {
            None
        };
        if former.as_ref().is_some_and(berm_unix::file::is_stream) {
            return std::fs::write(&path, text);
        }
        let readable = berm_unix::access::public_file();
        let mut file = tempfile::Builder::new()
            .permissions(readable)
            .tempfile_in(folder)?;
        std::io::Write::write_all(&mut file, text.as_bytes())?;
        if let Some(former) = &former
            && berm_unix::access::copy_mode_and_owner(former, file.as_file()).is_err()
        {
            // It is somebody else's, and stays so only if it is written in place.
            return std::fs::write(&path, text);
        }
        file.persist(&path)?;
        Ok(())
    };
    write().map_err(cannot("write", path))
}
