//! The spelling of a path, as Go would have it.

use std::io;

/// The shortest spelling of a path, without `.`, repeated slashes or any `..` that can be resolved in the text.
pub fn clean(path: &str) -> String {
    let rooted = path.starts_with('/');
    let mut parts = Vec::new();
    for part in path
        .split('/')
        .filter(|part| !part.is_empty() && *part != ".")
    {
        let resolved = part == ".." && (parts.pop_if(|last| *last != "..").is_some() || rooted);
        if !resolved {
            parts.push(part);
        }
    }
    match parts.join("/") {
        joined if rooted => format!("/{joined}"),
        joined if joined.is_empty() => ".".into(),
        joined => joined,
    }
}

/// Puts the home directory in place of a leading `~`.
pub fn expand_home(path: &str) -> io::Result<String> {
    let Some(rest) = path.strip_prefix('~') else {
        return Ok(path.into());
    };
    if !rest.is_empty() && !rest.starts_with(['/', '\\']) {
        return Err(io::Error::other(
            "only the current user's home directory can be written with ~",
        ));
    }
    let home = std::env::home_dir()
        .ok_or_else(|| io::Error::other("the home directory is unknown; set HOME"))?;
    Ok(clean(&format!("{}/{rest}", home.display())))
}
