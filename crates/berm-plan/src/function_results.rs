//! What functions that look outside the configuration gave during a plan, so that the apply can tell a change.

use berm_value::{Type, Value, ValueError, msgpack};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};

/// Holds only salted digests: neither a name, nor an argument, nor a result.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FunctionResults {
    salt: Salt,
    /// The digest of each outcome, by the digest of its call.
    outcomes: BTreeMap<[u8; 16], [u8; 16]>,
}

/// Keeps digests from being looked up in a table, or compared between plans.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Salt(u64);

/// One call with its outcome.
pub struct CallDigest {
    call: [u8; 16],
    outcome: [u8; 16],
}

impl Salt {
    /// The digest of one call. `result` is `None` if the call failed. All values must be known. Their marks do not
    /// count.
    pub fn digest(
        self,
        function: &str,
        arguments: &[Value],
        result: Option<&Value>,
    ) -> Result<CallDigest, ValueError> {
        let mut hasher = Sha256::new().chain_update(self.0.to_be_bytes());
        hasher.update(msgpack::encode(&Value::string(function), &Type::String)?);
        for argument in arguments {
            hasher.update(msgpack::encode(argument, &Type::Dynamic)?);
        }
        let call = shorten(hasher.clone());
        hasher.update([u8::from(result.is_some())]);
        if let Some(result) = result {
            hasher.update(msgpack::encode(result, &Type::Dynamic)?);
        }
        Ok(CallDigest {
            call,
            outcome: shorten(hasher),
        })
    }
}

fn shorten(hasher: Sha256) -> [u8; 16] {
    let mut short = [0; 16];
    for (kept, byte) in short.iter_mut().zip(hasher.finalize()) {
        *kept = byte;
    }
    short
}

impl FunctionResults {
    /// An empty record, with no calls, and a salt of its own.
    pub fn salted() -> Self {
        Self {
            salt: Salt(RandomState::new().hash_one(())),
            outcomes: BTreeMap::new(),
        }
    }

    pub fn salt(&self) -> Salt {
        self.salt
    }

    /// The first outcome of a call is the one that counts.
    pub fn record(&mut self, digest: &CallDigest) {
        self.outcomes.entry(digest.call).or_insert(digest.outcome);
    }

    /// Whether the same call is recorded with another outcome.
    pub fn contradicts(&self, digest: &CallDigest) -> bool {
        self.outcomes
            .get(&digest.call)
            .is_some_and(|outcome| *outcome != digest.outcome)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_call_can_be_contradicted() {
        let mut results = FunctionResults::salted();
        let salt = results.salt();
        let digest = |function, path: &str, text: Option<&str>| {
            salt.digest(
                function,
                &[Value::string(path)],
                text.map(Value::string).as_ref(),
            )
            .unwrap()
        };
        results.record(&digest("file", "a", Some("first")));
        results.record(&digest("file", "a", Some("second")));
        assert!(!results.contradicts(&digest("file", "a", Some("first"))));
        assert!(results.contradicts(&digest("file", "a", Some("second"))));
        assert!(results.contradicts(&digest("file", "a", None)));
        assert!(!results.contradicts(&digest("file", "b", Some("second"))));
        assert!(!results.contradicts(&digest("filemd5", "a", Some("second"))));
    }

    #[test]
    fn two_plans_share_no_digest() {
        let digest = || {
            FunctionResults::salted()
                .salt()
                .digest("file", &[], Some(&Value::string("secret")))
                .unwrap()
        };
        let first = digest();
        let second = digest();
        assert_ne!(first.call, second.call);
        assert_ne!(first.outcome, second.outcome);
    }
}
