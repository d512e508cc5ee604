//! Rule resources that are changed in place, which AWS does in one call.

use super::ledger::RuleLedger;
use crate::rollout::context::Context;
use crate::rollout::holdings::{Edit, Holdings};
use crate::rollout::permission::Permission;
use crate::rollout::retirement::Retirements;
use crate::rollout::work::Work;
use berm_address::ResourceInstance;
use berm_engine::Review;
use berm_plan::{Action, Apply};
use berm_traffic::{Claim, Fact, Peer, Range, Rule, StageKind};

/// A rule that is changed in place keeps its id. So it can neither take over another rule nor hand its own on, and it
/// cannot exist in both forms while members move. Such an instance is replaced instead.
pub fn replace_clashing_updates(
    context: &Context,
    holdings: &Holdings,
    retirements: &Retirements,
    review: &mut Review,
) {
    for Edit {
        change,
        before,
        after,
        ..
    } in &holdings.edits
    {
        if change.action != Action::Update {
            continue;
        }
        let Some(after) = after else { continue };
        let clashes = after.iter().any(|new| holdings.existing.contains_key(new))
            || before.iter().any(|old| holdings.wanted.contains_key(old));
        let names_retired = before
            .iter()
            .flat_map(Permission::groups)
            .any(|id| retirements.ordered.contains_key(id));
        if clashes || names_retired {
            ask_for_replacement(context, &change.address, review);
        }
    }
}

/// A protected instance is never replaced for this. The plan then reports the gap.
pub fn ask_for_replacement(context: &Context, address: &ResourceInstance, review: &mut Review) {
    let is_protected = context
        .block(address)
        .is_some_and(|block| block.lifecycle.prevent_destroy.is_some());
    // Asking twice for one replacement would have the draft made again without end.
    if !is_protected
        && !context.draft.forbids_steps
        && !context.draft.revisions.replacements.contains(address)
    {
        review.revisions.replacements.insert(address.clone());
    }
}

pub fn change(ledger: &mut RuleLedger, edit: &Edit, after: &[Permission]) {
    let ([old], [new]) = (edit.before.as_slice(), after) else {
        return;
    };
    let Some(wish) = ledger.holdings.wanted.get(new) else {
        return;
    };
    if ledger.is_loose(old) || ledger.live.contains_key(new) || ledger.live.remove(old).is_none() {
        return;
    }
    let address = &edit.change.address;
    let mut work = Work::applying(
        ledger.context,
        StageKind::Switch,
        edit.change,
        Apply::new(address.clone()),
    );
    ledger.note_grant(new, &wish.details, &mut work);
    ledger.note_revocation(old, &mut work);
    let claim = ledger.list.claim(new, &wish.details);
    work.meanwhile.extend(
        common_part(&ledger.list.fact(old), &claim.fact).map(|fact| Claim { fact, ..claim }),
    );
    work.in_place = Some(address.clone());
    ledger.note_staying(new, &wish.details);
    ledger.list.push(work);
}

/// What two forms of one rule both allow, if a rule can say that.
fn common_part(old: &Fact, new: &Fact) -> Option<Fact> {
    let (Fact::Rule(old), Fact::Rule(new)) = (old, new) else {
        return None;
    };
    let peer = match (&old.peer, &new.peer) {
        (Peer::Range(Range::Known(a)), Peer::Range(Range::Known(b))) => {
            Peer::Range(Range::Known(a.intersection(*b)?))
        }
        (a, b) if a == b => a.clone(),
        _ => return None,
    };
    Some(Fact::Rule(Rule {
        services: old.services.and(&new.services),
        peer,
        ..new.clone()
    }))
}
