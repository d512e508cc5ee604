//! The two sides of a peering, and the provider configuration that acts for each.

use super::CONNECTION;
use crate::account_region::AccountRegion;
use crate::fields::{flag, items, text};
use berm_address::ProviderConfig;
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_engine::ObjectReader;
use berm_value::Value;
use std::collections::BTreeMap;

const DNS: &str = "allow_remote_vpc_dns_resolution";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    Requester,
    Accepter,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Requester, Self::Accepter];

    /// The name of its block.
    pub fn name(self) -> &'static str {
        match self {
            Self::Requester => "requester",
            Self::Accepter => "accepter",
        }
    }

    pub fn is_written(self, config: &Value) -> bool {
        config
            .get(self.name())
            .is_some_and(|blocks| !blocks.is_known() || !items(config, self.name()).is_empty())
    }

    /// Whether the side resolves the other's host names, if `object` has a block for it that is known.
    pub fn dns(self, object: &Value) -> Option<bool> {
        items(object, self.name())
            .first()
            .filter(|block| block.is_wholly_known())
            .map(|block| flag(block, DNS))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SideOwner {
    pub account: String,
    pub region: String,
}

/// An existing peering, as one of its sides sees it.
pub struct ExistingPeering(Value);

impl ExistingPeering {
    pub async fn read(
        object_reader: &ObjectReader<'_>,
        account_region: &AccountRegion,
        id: &str,
    ) -> Result<Self, Diagnostics> {
        account_region
            .look_up(object_reader, CONNECTION, [("id", Value::string(id))])
            .await
            .map(Self)
    }

    pub fn owner(&self, side: Side) -> SideOwner {
        let (account, region) = match side {
            Side::Requester => (
                text(&self.0, "owner_id"),
                text(&self.0, "requester_region").or(text(&self.0, "region")),
            ),
            Side::Accepter => (text(&self.0, "peer_owner_id"), text(&self.0, "peer_region")),
        };
        SideOwner {
            account: account.unwrap_or_default().to_owned(),
            region: region.unwrap_or_default().to_owned(),
        }
    }
}

/// Whom each provider configuration acts for, asked only when needed.
#[derive(Default)]
pub struct Identities(BTreeMap<ProviderConfig, SideOwner>);

impl Identities {
    pub async fn of(
        &mut self,
        object_reader: &ObjectReader<'_>,
        provider: &ProviderConfig,
    ) -> Result<SideOwner, Diagnostics> {
        if let Some(known) = self.0.get(provider) {
            return Ok(known.clone());
        }
        let account_region = AccountRegion::of_provider(provider);
        let account = account_region.account_id(object_reader).await?;
        let region = account_region
            .look_up(object_reader, "aws_region", [])
            .await?;
        let region = text(&region, "region")
            .or(text(&region, "name"))
            .unwrap_or_default()
            .to_owned();
        let owner = SideOwner { account, region };
        self.0.insert(provider.clone(), owner.clone());
        Ok(owner)
    }

    /// The configuration for `owner`, trying `first` first. One for the same account in another region will do if the
    /// provider lets a resource name its region. Fails only if there may be one among those that could not be asked.
    pub async fn acting_for(
        &mut self,
        object_reader: &ObjectReader<'_>,
        first: &ProviderConfig,
        owner: &SideOwner,
    ) -> Result<Option<AccountRegion>, Diagnostics> {
        let all = object_reader.providers(&first.source).await;
        let others = all.iter().filter(|other| *other != first);
        let schema = object_reader.schema(first, berm_address::Mode::Managed, super::OPTIONS)?;
        let mut elsewhere = None;
        let mut problems = Diagnostics::new();
        for provider in [first].into_iter().chain(others) {
            let account_region = AccountRegion {
                provider: provider.clone(),
                region: Some(owner.region.clone()),
            };
            match problems.take(self.of(object_reader, provider).await) {
                Some(found) if found == *owner => return Ok(Some(account_region)),
                Some(found)
                    if found.account == owner.account
                        && schema.block.attributes.contains_key("region") =>
                {
                    _ = elsewhere.get_or_insert(account_region)
                }
                _ => {}
            }
        }
        if elsewhere.is_some() {
            Ok(elsewhere)
        } else {
            problems.into_result(None)
        }
    }
}

pub fn no_provider(
    address: &dyn std::fmt::Display,
    side: Side,
    SideOwner { account, region }: &SideOwner,
) -> Diagnostic {
    let detail = format!(
        "{address} sets options of the {} side, which only account {account} can do, in {region}. No provider configuration acts for it.",
        side.name()
    );
    Diagnostic::error("No provider for one side of the peering", detail)
        .hint(format!("Add a provider \"aws\" block with an alias, the region {region} and credentials for that account, or drop the {} block.", side.name()))
}

pub fn disagreement(
    first: &dyn std::fmt::Display,
    second: &dyn std::fmt::Display,
    side: Side,
) -> Diagnostic {
    let detail = format!(
        "{first} and {second} set {DNS} of the same {} to different values.",
        side.name()
    );
    Diagnostic::error("Peering options disagree", detail)
        .hint("Keep one of the two blocks, or give both the same value.")
}
