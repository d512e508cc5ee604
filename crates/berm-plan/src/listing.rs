//! What a query has found. It is never saved.

use berm_address::ResourceInstance;
use berm_value::Value;

/// The results of one instance of a `list` block.
#[derive(Clone, Debug)]
pub struct Listing {
    /// Without `list.`.
    pub address: ResourceInstance,
    /// With its marks.
    pub config: Value,
    pub identity_version: u64,
    pub found: Vec<Found>,
}

#[derive(Clone, Debug)]
pub struct Found {
    pub display_name: String,
    pub identity: Value,
    /// With its marks. Only with `include_resource`.
    pub object: Option<Value>,
}

impl Listing {
    /// The same results, with null for each secret.
    pub fn redacted(&self) -> Self {
        let mut listing = self.clone();
        listing.config = redacted(&self.config);
        for found in &mut listing.found {
            found.object = found.object.as_ref().map(redacted);
        }
        listing
    }
}

/// The value with null for each secret, since the stream of a query is often kept as a log.
pub fn redacted(value: &Value) -> Value {
    if value.marks().is_empty() {
        value.map_children(redacted)
    } else {
        Value::null(value.ty())
    }
}
