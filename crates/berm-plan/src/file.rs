//! A plan file is a first line that names the format, a SHA-256 of the rest, and the plan as msgpack with named fields.

use crate::Plan;
use crate::version_1::Version1;
use sha2::{Digest, Sha256};
use std::io::Write;
use std::path::Path;

const SIGNATURE: &[u8] = b"berm plan ";
const VERSION: &[u8] = b"2\n";
const VERSION_1: &[u8] = b"1\n";
const ZIP_SIGNATURE: &[u8] = b"PK\x03\x04";

/// A value nests two levels of msgpack for each of its own.
const MAX_DEPTH: usize = 4 * berm_value::MAX_DEPTH;

#[derive(Debug, thiserror::Error)]
pub enum PlanFileError {
    #[error("{0}")]
    Io(#[from] std::io::Error),
    #[error("it is not a plan file")]
    NotAPlan,
    #[error(
        "Terraform or OpenTofu saved it, and berm reads only its own plans. Run `berm plan -out=FILE`"
    )]
    Foreign,
    #[error("a newer berm saved it")]
    Newer,
    #[error("it is damaged: {0}")]
    Damaged(String),
    #[error("{0}")]
    Encryption(String),
}

/// Writes a plan file. Only its owner can read a new file. Whatever is at `path` already is written through, be it
/// a link or a device, and keeps its mode. The checksum shows a write that was cut off.
pub fn write_plan_file(bytes: &[u8], path: &Path) -> Result<(), PlanFileError> {
    let mut file = berm_unix::access::private_file()
        .write(true)
        .create(true)
        .truncate(true)
        .open(path)?;
    Ok(file.write_all(bytes)?)
}

pub fn encode_plan(plan: &Plan) -> Result<Vec<u8>, PlanFileError> {
    let body =
        rmp_serde::to_vec_named(plan).map_err(|error| PlanFileError::Damaged(error.to_string()))?;
    Ok([SIGNATURE, VERSION, &Sha256::digest(&body), &body].concat())
}

pub fn decode_plan(bytes: &[u8]) -> Result<Plan, PlanFileError> {
    let unknown = if bytes.starts_with(ZIP_SIGNATURE) {
        PlanFileError::Foreign
    } else {
        PlanFileError::NotAPlan
    };
    let rest = bytes.strip_prefix(SIGNATURE).ok_or(unknown)?;
    let (version, rest) = rest
        .split_at_checked(VERSION.len())
        .ok_or(PlanFileError::NotAPlan)?;
    if version != VERSION && version != VERSION_1 {
        return Err(PlanFileError::Newer);
    }
    let intact = rest
        .split_first_chunk::<32>()
        .filter(|(digest, body)| **digest == *Sha256::digest(body));
    let (_, body) =
        intact.ok_or_else(|| PlanFileError::Damaged("its checksum does not match".to_owned()))?;
    let mut plan = decode_body(body)?;
    if version == VERSION_1 {
        decode_body::<Version1>(body)?.migrate(&mut plan);
    }
    Ok(plan)
}

fn decode_body<T: serde::de::DeserializeOwned>(body: &[u8]) -> Result<T, PlanFileError> {
    let mut decoder = rmp_serde::Deserializer::from_read_ref(body);
    decoder.set_max_depth(MAX_DEPTH);
    T::deserialize(&mut decoder).map_err(|error| PlanFileError::Damaged(error.to_string()))
}
