//! JSON web tokens, with which a client proves that it has a private key.

use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::Value;
use std::time::{SystemTime, UNIX_EPOCH};

/// The `alg` of every token that [`sign`] makes.
pub const ALGORITHM: &str = "RS256";

/// In seconds since 1970. It is a little in the past, since a service refuses a token from its future.
pub fn time_of_issue() -> u64 {
    let now = SystemTime::now().duration_since(UNIX_EPOCH);
    now.unwrap_or_default().as_secs().saturating_sub(10)
}

/// `None` if the key cannot sign.
pub fn sign(head: &Value, claims: &Value, key: &RsaKeyPair) -> Option<String> {
    let signed = [head, claims]
        .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()))
        .join(".");
    let mut signature = vec![0; key.public_modulus_len()];
    let random = aws_lc_rs::rand::SystemRandom::new();
    key.sign(
        &RSA_PKCS1_SHA256,
        &random,
        signed.as_bytes(),
        &mut signature,
    )
    .ok()?;
    let signature = BASE64_URL_SAFE_NO_PAD.encode(signature);
    Some(format!("{signed}.{signature}"))
}
