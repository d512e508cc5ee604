//! Finds the groups that an earlier apply has made, and was cut off from storing.
//!
//! Before a group is created, the state gets a note with its name.

use super::context::Context;
use super::holdings::listed;
use super::notes;
use super::retirement::{Retirements, collide, stands_in_for};
use super::temporary::FOUND;
use super::work::Worklist;
use crate::account_region::{AccountRegion, unchecked};
use crate::fields::{object, strings, text, texts};
use crate::rules::{GROUP, MANY_PEERS};
use berm_address::ResourceInstance;
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_engine::{Handle, Review, Revisions};
use berm_plan::{Change, Source, Target};
use berm_value::Value;
use futures::future::{join_all, try_join_all};
use std::collections::{BTreeMap, HashSet};

/// EC2 takes at most 200 values in the filters of one call.
const NAMES_PER_CALL: usize = 150;

/// The new groups whose name a group outside the state has, or may have. They get no note, or a later plan would take
/// that group for this state's.
pub type Taken = HashSet<ResourceInstance>;

/// A group that may exist.
struct Candidate {
    /// Where the state would have it, or a temporary address beside that.
    owner: ResourceInstance,
    account_region: AccountRegion,
    arguments: Value,
    has_note: bool,
}

/// The note that a group with these arguments is about to be created. `None` while its name is not known.
pub fn note_pending(
    context: &Context,
    owner: &ResourceInstance,
    account_region: &AccountRegion,
    arguments: &Value,
    list: &mut Worklist,
) -> Option<Target> {
    text(arguments, "name")?;
    let telling = ["name", "description", "vpc_id"];
    Some(notes::write(
        context,
        owner,
        account_region,
        arguments,
        &telling,
        list,
    ))
}

/// Has the draft made again with each noted group that exists in the state, where the plan then keeps or destroys it.
pub async fn find_noted_groups(context: &Context<'_>, review: &mut Review) {
    let mut candidates = Vec::new();
    for (owner, note) in notes::read(context, GROUP) {
        candidates.push(Candidate {
            owner,
            account_region: AccountRegion::of(&note),
            arguments: note.value().clone(),
            has_note: true,
        });
    }
    if !candidates.is_empty() {
        find(context, &candidates, &mut Worklist::new(context), review).await;
    }
}

/// Does the same for what has no note: a stand-in, which its name gives away, and a create that the journal has in doubt.
pub async fn find_half_made_groups(
    context: &Context<'_>,
    retirements: &Retirements<'_>,
    work: &mut Worklist<'_>,
    review: &mut Review,
) {
    let mut candidates = Vec::new();
    for retirement in retirements.ordered.values() {
        if let Some((owner, arguments)) = retirement
            .stand_in
            .as_ref()
            .and_then(|stand_in| stand_in.creation.clone())
        {
            candidates.push(Candidate {
                owner,
                account_region: retirement.account_region.clone(),
                arguments,
                has_note: false,
            });
        }
    }
    for change in new_groups(context) {
        let arguments = context.after(change).clone();
        // The first release wrote no notes, and kept the stand-in at the group's own address while it made the group.
        if !context.object_reader.is_in_doubt(&change.address)
            && !stands_in_for(&change.before, &arguments)
        {
            continue;
        }
        let account_region = AccountRegion::new(&change.provider, &arguments);
        candidates.push(Candidate {
            owner: change.address.clone(),
            account_region,
            arguments,
            has_note: false,
        });
    }
    if !candidates.is_empty() {
        find(context, &candidates, work, review).await;
    }
}

fn new_groups<'a>(context: &Context<'a>) -> impl Iterator<Item = &'a Change> {
    context
        .changes(|kind| kind == GROUP)
        .into_iter()
        .filter(|change| change.action.creates())
}

async fn find(
    context: &Context<'_>,
    candidates: &[Candidate],
    work: &mut Worklist<'_>,
    review: &mut Review,
) {
    let mut stored = notes::stored_ids(context, GROUP);
    let found = join_all(
        candidates
            .iter()
            .map(|candidate| look_up(context, candidate, &stored)),
    )
    .await;
    for (candidate, found) in candidates.iter().zip(found) {
        match found {
            // Two stops in a row may have left two notes of one group.
            Ok(Some(group))
                if stored.insert(text(group.value(), "id").unwrap_or_default().to_owned()) =>
            {
                review
                    .diagnostics
                    .extend(store(context, candidate, &group, work, &mut review.revisions).err())
            }
            Ok(_) => {}
            Err(problems) if candidate.has_note => review
                .diagnostics
                .push(notes::look_up_failed("a group", &problems)),
            // Nothing is forgotten: if the group is there, AWS refuses to create another of its name.
            Err(problems) => review.diagnostics.push(unchecked(
                "for a group that an earlier apply has made",
                &problems,
            )),
        }
    }
}

/// A group with the candidate's name and description, which nothing uses.
async fn look_up(
    context: &Context<'_>,
    candidate: &Candidate,
    stored: &HashSet<String>,
) -> Result<Option<Handle>, Diagnostics> {
    let Candidate {
        account_region,
        arguments,
        ..
    } = candidate;
    let Some(name) = text(arguments, "name") else {
        return Ok(None);
    };
    for id in account_region
        .list(
            context.object_reader,
            "aws_security_groups",
            "group-name",
            name,
        )
        .await?
    {
        if stored.contains(&id) {
            continue;
        }
        let group = account_region
            .fetch(context.object_reader, GROUP, &id)
            .await?;
        let description = text(arguments, "description");
        let is_as_described =
            description.is_none() || description == text(group.value(), "description");
        // A group that is found may be destroyed, so one that differs from the note is left alone.
        if !is_as_described || !collide(arguments, group.value()) {
            continue;
        }
        // A group gets members only once it is stored, so one with any is someone else's.
        if account_region
            .list(
                context.object_reader,
                "aws_network_interfaces",
                "group-id",
                &id,
            )
            .await?
            .is_empty()
        {
            return Ok(Some(group));
        }
    }
    Ok(None)
}

/// Stores a group that a stopped run has made, as a temporary object.
///
/// Each of its rules becomes a temporary object too. Otherwise the outbound rule that AWS gives a new group, and that
/// the provider had yet to revoke, would pass for one made by hand, and stay.
fn store(
    context: &Context,
    candidate: &Candidate,
    group: &Handle,
    work: &mut Worklist,
    revisions: &mut Revisions,
) -> Result<(), Diagnostic> {
    let provider = &candidate.account_region.provider;
    // A read by its id knows nothing of what the configuration keeps secret.
    let value = group.value().with_secrets_of(&candidate.arguments);
    let (stored_provider, object) = context.object_reader.to_stored(provider, GROUP, &value)?;
    revisions.found.push((
        work.addresses.beside(&candidate.owner, FOUND),
        stored_provider,
        object,
    ));
    for (permission, details) in listed(
        text(&value, "id").unwrap_or_default(),
        &value,
        &candidate.account_region,
    ) {
        let rule = work.temporary_rule(&permission, &details);
        if let Source::Described(attributes) = &rule.source {
            let (stored_provider, object) = context
                .object_reader
                .to_stored(provider, MANY_PEERS, attributes)?;
            revisions
                .found
                .push((rule.address, stored_provider, object));
        }
    }
    Ok(())
}

/// Asks for the names of the new groups, in one call for each VPC that exists already.
pub async fn taken_names(context: &Context<'_>) -> Taken {
    let mut by_vpc: BTreeMap<(AccountRegion, Option<&str>), Vec<&Change>> = BTreeMap::new();
    for change in new_groups(context) {
        let arguments = context.after(change);
        let vpc = text(arguments, "vpc_id");
        // A new VPC has no groups of others, and a name that berm generates is nobody else's.
        let is_vpc_new =
            vpc.is_some_and(|id| context.foresight.placeholders.in_text(id).next().is_some());
        if !is_vpc_new
            && context.written(&change.address, "name").is_some()
            && text(arguments, "name").is_some()
        {
            by_vpc
                .entry((AccountRegion::new(&change.provider, arguments), vpc))
                .or_default()
                .push(change);
        }
    }
    if by_vpc.is_empty() {
        return Taken::new();
    }
    let stored = notes::stored_ids(context, GROUP);
    let mut batches = Vec::new();
    for ((account_region, vpc), groups) in &by_vpc {
        batches.extend(
            groups
                .chunks(NAMES_PER_CALL)
                .map(|groups| (account_region, *vpc, groups)),
        );
    }
    let asking = batches.iter().map(|(account_region, vpc, groups)| {
        namesakes(context, account_region, *vpc, groups, &stored)
    });
    let mut taken = Taken::new();
    for ((_, _, groups), found) in batches.iter().zip(join_all(asking).await) {
        for change in *groups {
            // If AWS does not say, any of them may be. The create itself then tells.
            let is_free = |found: &Vec<Handle>| {
                !found
                    .iter()
                    .any(|other| collide(context.after(change), other.value()))
            };
            if !found.as_ref().is_ok_and(is_free) {
                taken.insert(change.address.clone());
            }
        }
    }
    taken
}

/// The groups outside the state that have the name of one of `groups`.
async fn namesakes<'a>(
    context: &Context<'a>,
    account_region: &AccountRegion,
    vpc: Option<&str>,
    groups: &[&'a Change],
    stored: &HashSet<String>,
) -> Result<Vec<Handle>, Diagnostics> {
    let filter =
        |name: &str, values: Value| object([("name", Value::string(name)), ("values", values)]);
    let names = groups
        .iter()
        .filter_map(|change| text(context.after(change), "name"));
    let mut filters = vec![filter("group-name", strings(names))];
    filters.extend(vpc.map(|vpc| filter("vpc-id", strings([vpc]))));
    let found = account_region
        .look_up(
            context.object_reader,
            "aws_security_groups",
            [("filter", Value::tuple(filters))],
        )
        .await?;
    let others = texts(&found, "ids").filter(|id| !stored.contains(*id));
    try_join_all(others.map(|id| account_region.fetch(context.object_reader, GROUP, id))).await
}
