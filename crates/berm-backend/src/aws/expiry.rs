//! When credentials run out.

use aws_credential_types::Credentials;
use aws_smithy_types::date_time::{DateTime, Format};
use std::time::{Duration, SystemTime};

/// Credentials that expire sooner than this are renewed.
const MARGIN: Duration = Duration::from_secs(120);

pub(super) fn is_fresh(credentials: &Credentials) -> bool {
    credentials
        .expiry()
        .is_none_or(|end| end > SystemTime::now() + MARGIN)
}

/// RFC 3339. Some stores that stand in for AWS leave out the zone, and mean UTC.
pub fn parse_time(text: &str) -> Option<SystemTime> {
    match DateTime::from_str(text, Format::DateTimeWithOffset) {
        Ok(time) => time.try_into().ok(),
        Err(_) => humantime::parse_rfc3339_weak(text).ok(),
    }
}
