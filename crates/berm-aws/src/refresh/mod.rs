//! Confirms in bulk that stored objects are unchanged, and knows the rate limits on reading the others.
//!
//! Only what an answer holds counts as evidence, never what it lacks: the provider's lists pass over their own errors.

mod acl_entries;
mod associations;
mod attachments;
mod checked;
mod group_rules;
mod limits;
mod records;
mod routes;
mod scope;
mod subnets;

use crate::fields::text;
use async_trait::async_trait;
use berm_address::ProviderSource;
use berm_engine::{BulkReader, Candidate, Confirmed, RateLimit, RefreshAdvisor};
use berm_provider::ResourceSchema;
use berm_value::Value;
use futures::future::join_all;
use scope::{Scope, Stored, group_by};

/// A bulk call and a sample's read come one after the other, so fewer objects are faster read one by one.
const MIN_OBJECTS: usize = 8;

pub struct AwsRefresh;

#[async_trait(?Send)]
impl RefreshAdvisor for AwsRefresh {
    fn rate_limits(&self, provider: &ProviderSource, kind: &str) -> &'static [RateLimit] {
        // A fork may read its objects in another way.
        if provider.is_official("aws") {
            limits::of_read(kind)
        } else {
            &[]
        }
    }

    fn limit_scope<'v>(&self, object: &'v Value) -> &'v str {
        text(object, "region").unwrap_or_default()
    }

    fn family(
        &self,
        provider: &ProviderSource,
        kind: &str,
        schema: &ResourceSchema,
    ) -> Option<&'static str> {
        // A fork may read its objects in another way.
        if provider.is_official("aws") {
            checked::family(kind, schema)
        } else {
            None
        }
    }

    async fn confirm(
        &self,
        family: &str,
        objects: &[Candidate],
        reader: &BulkReader<'_>,
    ) -> Vec<Confirmed> {
        let stored = objects
            .iter()
            .enumerate()
            .map(|(index, candidate)| Stored::new(index, candidate));
        let regions = group_by(stored, |object| Some(text(object.value, "region")));
        let in_region = async |(region, objects): (Option<&str>, Vec<Stored<'_>>)| {
            if objects.len() < MIN_OBJECTS {
                return Vec::new();
            }
            let scope = &Scope { reader, region };
            match family {
                checked::GROUP_RULES => group_rules::confirm(scope, objects).await,
                checked::SUBNETS => subnets::confirm(scope, objects).await,
                checked::ROUTES => routes::confirm(scope, objects).await,
                checked::ASSOCIATIONS => associations::confirm(scope, objects).await,
                checked::ACL_ENTRIES => acl_entries::confirm(scope, objects).await,
                checked::ATTACHMENTS => attachments::confirm(scope, objects).await,
                checked::RECORDS => records::confirm(scope, objects).await,
                _ => Vec::new(),
            }
        };
        join_all(regions.into_iter().map(in_region)).await.concat()
    }
}
