//! Answers that are no package, and name where one is.

use super::archive::Format;
use super::source::{ModuleSource, Package};
use crate::remote::{Network, failed};
use berm_diagnostic::Diagnostic;
use berm_http::{Answer, HttpError, Login};

/// How many pages in a row may each name another source.
const MAX_INDIRECTIONS: usize = 5;

/// A URL that is no archive is a page that names the real source.
pub fn follow(network: &Network, mut source: ModuleSource) -> Result<ModuleSource, Diagnostic> {
    for _ in 0..MAX_INDIRECTIONS {
        let mut page = match &source.package {
            Package::Http(url) if Format::of(url)?.is_none() => url.clone(),
            _ => return Ok(source),
        };
        super::checksum::refuse_for_folder(&page)?;
        page.query_pairs_mut().append_pair("terraform-get", "1");
        let read = |answer: &mut Answer| {
            let in_page = meta_tag(&String::from_utf8_lossy(&answer.bytes()?));
            source_named_by(
                answer,
                answer.header("x-terraform-get").or(in_page.as_deref()),
            )
        };
        let named = network
            .client
            .get(&page, Login::Netrc, read)
            .map_err(failed)?;
        source = ModuleSource {
            subfolder: format!("{}/{}", named.subfolder, source.subfolder),
            ..named
        };
    }
    Err(Diagnostic::error(
        "Invalid module source",
        "Its pages keep naming other pages.",
    ))
}

/// `location` may be relative to the answer. A server may not point at this machine's files.
pub fn source_named_by(answer: &Answer, location: Option<&str>) -> Result<ModuleSource, HttpError> {
    let invalid = |cause: &str| HttpError::new(&answer.url, cause);
    let location =
        location.ok_or_else(|| invalid("it is no archive, and names no source for the module"))?;
    let is_relative = ["/", "./", "../"]
        .iter()
        .any(|start| location.starts_with(start));
    let absolute = if is_relative {
        answer
            .url
            .join(location)
            .map_err(|error| invalid(&error.to_string()))?
            .into()
    } else {
        location.to_owned()
    };
    let source: ModuleSource = absolute.parse().map_err(|cause: String| invalid(&cause))?;
    match source.package {
        Package::Registry(_) | Package::File(_) => {
            Err(invalid("it names a source that is not a remote package"))
        }
        _ => Ok(source),
    }
}

/// The `content` of `<meta name="terraform-get" content="...">`.
fn meta_tag(page: &str) -> Option<String> {
    let tag = page
        .split("<meta")
        .skip(1)
        .filter_map(|rest| rest.split('>').next())
        .find(|tag| tag.contains("terraform-get"))?;
    Some(
        tag.split_once("content=")?
            .1
            .split(['"', '\''])
            .nth(1)?
            .replace("&amp;", "&"),
    )
}
