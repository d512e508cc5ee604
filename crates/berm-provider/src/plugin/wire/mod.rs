//! The protobuf messages and fields that berm uses. Protocols 5 and 6 share them, but for the end of an attribute.

pub mod calls;
pub mod schema;

use std::collections::BTreeMap;

use prost::Message;

pub const SEVERITY_WARNING: i32 = 2;

#[derive(Clone, Message)]
pub struct Encoded {
    #[prost(bytes = "vec", tag = "1")]
    pub msgpack: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    pub json: Vec<u8>,
}

#[derive(Clone, Message)]
pub struct Identity {
    #[prost(message, optional, tag = "1")]
    pub data: Option<Encoded>,
}

#[derive(Clone, Message)]
pub struct Stored {
    #[prost(bytes = "vec", tag = "1")]
    pub json: Vec<u8>,
    #[prost(btree_map = "string, string", tag = "2")]
    pub flatmap: BTreeMap<String, String>,
}

#[derive(Clone, Message)]
pub struct Diagnostic {
    #[prost(int32, tag = "1")]
    pub severity: i32,
    #[prost(string, tag = "2")]
    pub summary: String,
    #[prost(string, tag = "3")]
    pub detail: String,
    #[prost(message, optional, tag = "4")]
    pub path: Option<AttributePath>,
}

#[derive(Clone, Message)]
pub struct AttributePath {
    #[prost(message, repeated, tag = "1")]
    pub steps: Vec<PathStep>,
}

/// Has one of its fields.
#[derive(Clone, Message)]
pub struct PathStep {
    #[prost(string, optional, tag = "1")]
    pub attribute: Option<String>,
    #[prost(string, optional, tag = "2")]
    pub key: Option<String>,
    #[prost(int64, optional, tag = "3")]
    pub index: Option<i64>,
}

#[derive(Clone, Message)]
pub struct ClientCapabilities {
    #[prost(bool, tag = "2")]
    pub write_only: bool,
    #[prost(bool, tag = "4")]
    pub computed_blocks: bool,
}

#[derive(Clone, Message)]
pub struct Timestamp {
    #[prost(int64, tag = "1")]
    pub seconds: i64,
    #[prost(int32, tag = "2")]
    pub nanos: i32,
}

/// What a plugin has written to its standard streams.
#[derive(Clone, Message)]
pub struct Printed {
    #[prost(bytes = "vec", tag = "2")]
    pub data: Vec<u8>,
}
