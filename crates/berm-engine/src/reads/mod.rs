//! Reading many stored objects from one service: under its rate limits, and in bulk where that gives the same result.
//!
//! A [`RefreshAdvisor`] knows the service. It never supplies an object's value: it only says which objects a fresh bulk
//! answer shows to be unchanged. All others get their ordinary read, so a change or a loss always comes from that.

mod admission;
mod batches;
mod lanes;
mod pacing;
mod rate_limit;
mod reader;
mod samples;

pub(crate) use batches::Batches;
pub(crate) use lanes::{Lanes, MAX_LANE_WIDTH};
pub(crate) use pacing::{Demand, Pacer, Priority, Tokens, Waiter};
pub use rate_limit::RateLimit;
pub use reader::BulkReader;
pub(crate) use samples::{Class, Sampled, Samples};

use async_trait::async_trait;
use berm_address::ProviderSource;
use berm_provider::{RemoteObject, ResourceSchema};
use berm_value::{Str, Value};

#[async_trait(?Send)]
pub trait RefreshAdvisor {
    /// The calls that one read of a type makes, as far as their limits are known. A call made twice is listed twice.
    fn rate_limits(&self, provider: &ProviderSource, kind: &str) -> &'static [RateLimit];

    /// What an object, or the arguments of a call, must have in common with another to draw on the same limits.
    fn limit_scope<'v>(&self, object: &'v Value) -> &'v str;

    /// A name for the types that are confirmed together with this one. `None` if it cannot be confirmed in bulk.
    fn family(
        &self,
        provider: &ProviderSource,
        kind: &str,
        schema: &ResourceSchema,
    ) -> Option<&'static str>;

    /// The `objects` whose every attribute a bulk answer confirms. They all belong to `family`.
    async fn confirm(
        &self,
        family: &str,
        objects: &[Candidate],
        reader: &BulkReader<'_>,
    ) -> Vec<Confirmed>;
}

/// A stored object in the provider's present schema, without marks.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub kind: Str,
    pub object: RemoteObject,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Confirmed {
    /// The object's position among the candidates.
    pub index: usize,
    /// One object of each class is still read, and the others count as unchanged only if that one is. So objects must
    /// differ in class if anything that the bulk answer does not show could differ between them.
    pub class: String,
}
