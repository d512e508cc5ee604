//! Decides which options are withheld, refuses those that could never be set, and plans the steps that set the rest.

use super::sides::{ExistingPeering, Identities, Side, SideOwner, disagreement, no_provider};
use super::{ACCEPTER, CONNECTION, LINK_ID, OPTIONS, has_options, link_id};
use crate::account_region::{AccountRegion, unchecked};
use crate::fields::{object, text};
use crate::rollout::{Context, unstored};
use berm_address::{Mode, ResourceInstance};
use berm_diagnostic::Diagnostics;
use berm_engine::Review;
use berm_plan::{Action, Apply, Await, Change, Condition, Op, Rollout, Source, Target};
use berm_value::Value;
use std::collections::BTreeMap;
use std::time::Duration;

/// Each side may learn late that the other has accepted. AWS advises to allow a change up to five minutes to show.
const ACCEPTANCE: Duration = Duration::from_secs(300);

/// The resources of one peering that the plan keeps.
struct Peering<'a> {
    /// Its id, or the placeholder for that.
    id: &'a str,
    changes: Vec<&'a Change>,
}

/// One side's options, as the first resource that changes them has them.
struct SideOptions<'a> {
    side: Side,
    change: &'a Change,
    account_region: AccountRegion,
}

pub async fn plan(context: &Context<'_>, review: &mut Review) {
    let mut identities = Identities::default();
    for peering in peerings(context) {
        review.diagnostics.extend(peering.disagreements(context));
        let mut settings: Vec<SideOptions> = Vec::new();
        let mut withheld: BTreeMap<&ResourceInstance, Vec<Side>> = BTreeMap::new();
        for change in &peering.changes {
            let mut account_regions = Vec::new();
            for side in changing_sides(context, change) {
                match peering
                    .account_region_for(context, change, side, &mut identities)
                    .await
                {
                    Ok(Ok(account_region)) => account_regions.push((side, account_region)),
                    Ok(Err(owner)) => review.diagnostics.push(
                        context
                            .located(&change.address, no_provider(&change.address, side, &owner)),
                    ),
                    // The block is then left to its own provider, as in Terraform.
                    Err(problems) => {
                        let what =
                            format!("who owns the {} side of {}", side.name(), change.address);
                        review
                            .diagnostics
                            .push(context.located(&change.address, unchecked(&what, &problems)));
                    }
                }
            }
            let own = AccountRegion::new(&change.provider, context.after(change));
            let is_own = |account_region: &AccountRegion| {
                account_region.provider == own.provider
                    && (own.region.is_none()
                        || account_region.region.is_none()
                        || own.region == account_region.region)
            };
            if context.draft.forbids_steps
                || (account_regions
                    .iter()
                    .all(|(_, account_region)| is_own(account_region))
                    && is_active_by_then(context, change))
            {
                continue;
            }
            for (side, account_region) in account_regions {
                withheld.entry(&change.address).or_default().push(side);
                if settings.iter().all(|setting| setting.side != side) {
                    settings.push(SideOptions {
                        side,
                        change,
                        account_region,
                    });
                }
            }
        }
        if !settings.is_empty() {
            peering.add_steps(context, &settings, &withheld, &mut review.rollout);
        }
    }
}

/// An options resource may take its id from the accepter, which takes it from the connection.
fn peerings<'a>(context: &Context<'a>) -> Vec<Peering<'a>> {
    let mut changes = context.changes(has_options);
    changes.retain(|change| !matches!(change.action, Action::Delete | Action::Forget));
    let link_of = |change: &'a Change| link_id(change.address.kind(), context.after(change));
    let accepters = changes
        .iter()
        .filter(|change| &**change.address.kind() == ACCEPTER);
    let aliases: BTreeMap<&str, &str> = accepters
        .filter_map(|change| context.id_after(change).zip(link_of(change)))
        .collect();
    let mut by_id: BTreeMap<&str, Vec<&Change>> = BTreeMap::new();
    for change in changes {
        if let Some(id) = link_of(change) {
            by_id
                .entry(aliases.get(id).copied().unwrap_or(id))
                .or_default()
                .push(change);
        }
    }
    by_id
        .into_iter()
        .map(|(id, changes)| Peering { id, changes })
        .collect()
}

fn changing_sides(context: &Context, change: &Change) -> Vec<Side> {
    let Some(config) = context.draft.configs.get(&change.address) else {
        return Vec::new();
    };
    let differs = |side: &Side| {
        change.action.creates() || change.after.get(side.name()) != change.before.get(side.name())
    };
    Side::BOTH
        .into_iter()
        .filter(|side| side.is_written(config))
        .filter(differs)
        .collect()
}

/// Whether the provider can set the options itself, because the peering is certain to be active when it does.
fn is_active_by_then(context: &Context, change: &Change) -> bool {
    let graph = context.object_reader.graph();
    let upstream = graph
        .resource(&change.address.config())
        .into_iter()
        .flat_map(|id| graph.upstream_resources(id));
    let follows_accepter = || {
        upstream
            .filter_map(|id| graph.node(*id).block())
            .any(|block| &*block.name.kind == ACCEPTER)
    };
    match &**change.address.kind() {
        OPTIONS => change.action == Action::Update || follows_accepter(),
        _ => {
            change.action == Action::Update
                && text(&change.before, "accept_status") == Some("active")
        }
    }
}

impl<'a> Peering<'a> {
    fn resource(&self, kind: &str) -> Option<&'a Change> {
        self.changes
            .iter()
            .copied()
            .find(|change| &**change.address.kind() == kind)
    }

    fn disagreements(&self, context: &Context) -> Diagnostics {
        let mut errors = Diagnostics::new();
        for side in Side::BOTH {
            let written = self.changes.iter().filter_map(|change| {
                Some((
                    &change.address,
                    side.dns(context.draft.configs.get(&change.address)?)?,
                ))
            });
            let written: Vec<(&ResourceInstance, bool)> = written.collect();
            let Some((first, setting)) = written.first() else {
                continue;
            };
            for (other, _) in written.iter().filter(|(_, dns)| dns != setting) {
                errors.push(context.located(other, disagreement(first, other, side)));
            }
        }
        errors
    }

    /// Where to act for a side. Or else its owner, for whom no provider configuration acts.
    async fn account_region_for(
        &self,
        context: &Context<'a>,
        change: &'a Change,
        side: Side,
        identities: &mut Identities,
    ) -> Result<Result<AccountRegion, SideOwner>, Diagnostics> {
        let object_reader = context.object_reader;
        // Only a side's owner can request the peering, or accept it.
        if let Some(own) = self.resource(if side == Side::Requester {
            CONNECTION
        } else {
            ACCEPTER
        }) {
            return Ok(Ok(AccountRegion::new(&own.provider, context.after(own))));
        }
        let owner = match self.resource(CONNECTION) {
            Some(connection) => accepter_of(context, connection, identities).await?,
            None => ExistingPeering::read(
                object_reader,
                &AccountRegion::new(&change.provider, context.after(change)),
                self.id,
            )
            .await?
            .owner(side),
        };
        Ok(identities
            .acting_for(object_reader, &change.provider, &owner)
            .await?
            .ok_or(owner))
    }

    fn add_steps(
        &self,
        context: &Context<'a>,
        settings: &[SideOptions],
        withheld: &BTreeMap<&ResourceInstance, Vec<Side>>,
        rollout: &mut Rollout,
    ) {
        let applied = rollout.add(0, Op::Barrier, "");
        for change in self
            .changes
            .iter()
            .filter(|change| change.action != Action::NoOp)
        {
            let sides = withheld.get(&change.address).into_iter().flatten();
            let apply = Apply {
                withheld: sides.map(|side| side.name().into()).collect(),
                ..Apply::new(change.address.clone())
            };
            let step = rollout.add(0, Op::Apply(apply), "");
            rollout.order(step, applied);
        }
        let set = rollout.add(2, Op::Barrier, "");
        for SideOptions {
            side,
            change,
            account_region,
        } in settings
        {
            let name = &self.resource(CONNECTION).unwrap_or(change).address;
            let wait = self.wait_until_active(context, change, account_region);
            let active = rollout.add(1, Op::Await(wait), format!("{name} is active"));
            rollout.order(applied, active);
            let arguments = account_region.arguments(
                context.object_reader,
                Mode::Managed,
                OPTIONS,
                [(LINK_ID, Value::string(self.id))],
            );
            let target = Target {
                address: unstored(Mode::Managed, OPTIONS),
                provider: account_region.provider.clone(),
                source: Source::Described(arguments),
            };
            let create = Op::Create {
                target,
                is_stored: false,
                withheld: Some((change.address.clone(), side.name().into())),
            };
            let subject = format!(
                "the {} options of {} through {}",
                side.name(),
                change.address,
                short_name(account_region)
            );
            let step = rollout.add(2, create, subject);
            rollout.order(active, step);
            rollout.order(step, set);
        }
        for change in &self.changes {
            let target = Target {
                address: change.address.clone(),
                provider: change.provider.clone(),
                source: Source::Stored,
            };
            let step = rollout.add(2, Op::Refresh(target), "");
            rollout.order(set, step);
        }
    }

    /// The wait that comes before the options of `change` are set.
    fn wait_until_active(
        &self,
        context: &Context<'a>,
        change: &Change,
        account_region: &AccountRegion,
    ) -> Await {
        // Nobody knows when somebody else will accept it, so then one look is all.
        let is_accepted_here = self.changes.iter().any(|change| {
            crate::fields::flag(context.after(change), "auto_accept")
                || text(&change.before, "accept_status") == Some("active")
        });
        Await {
            // The resource can name its region, which the data source cannot.
            target: Target {
                address: unstored(Mode::Managed, CONNECTION),
                provider: account_region.provider.clone(),
                source: Source::Imported(account_region.import_id(self.id)),
            },
            until: Condition::Includes(object([("accept_status", Value::string("active"))])),
            limit: if is_accepted_here {
                ACCEPTANCE
            } else {
                Duration::ZERO
            },
            comes_last: false,
            summary: "The peering is not active".to_owned(),
            detail: format!("The options of {} need an active peering.", change.address),
            hint: "Accept it, and apply again.".to_owned(),
        }
    }
}

/// The accepter is the requester's own account and region unless the connection says otherwise.
async fn accepter_of(
    context: &Context<'_>,
    connection: &Change,
    identities: &mut Identities,
) -> Result<SideOwner, Diagnostics> {
    let value = context.foresight.after(connection);
    if ["peer_owner_id", "peer_region"]
        .iter()
        .any(|name| value.get(name).is_some_and(|peer| !peer.is_known()))
    {
        return Err(berm_diagnostic::Diagnostic::error("It is known only after apply.", "").into());
    }
    let own = identities
        .of(context.object_reader, &connection.provider)
        .await?;
    let mut account = text(value, "peer_owner_id").map_or(own.account, str::to_owned);
    // The owner of a VPC that the plan creates is whom its provider acts for.
    let new_vpc = context
        .foresight
        .placeholders
        .in_text(&account)
        .next()
        .and_then(|owner| context.change_of(&owner.address));
    if let Some(vpc) = new_vpc {
        account = identities
            .of(context.object_reader, &vpc.provider)
            .await?
            .account;
    }
    let region = text(value, "peer_region")
        .or(text(value, "region"))
        .map_or(own.region, str::to_owned);
    Ok(SideOwner { account, region })
}

fn short_name(account_region: &AccountRegion) -> String {
    let alias = account_region
        .provider
        .alias
        .as_ref()
        .map(|alias| format!(".{alias}"))
        .unwrap_or_default();
    format!("provider {}{alias}", account_region.provider.source.name)
}
