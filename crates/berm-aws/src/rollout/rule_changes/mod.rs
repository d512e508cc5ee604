//! Adds and removes rules one by one. A rule that exists before and after is never touched: only its owner changes.

mod handover;
mod in_place;
mod inline;
mod ledger;
mod resources;
mod stand_ins;
mod twins;
mod untargeted;

pub use in_place::{ask_for_replacement, replace_clashing_updates};

use super::adoption::Takeovers;
use super::context::Context;
use super::holdings::Holdings;
use super::retirement::Retirements;
use super::switches::Switches;
use super::work::Worklist;
use berm_traffic::Claim;
use ledger::RuleLedger;

/// Gives the claims of the rules that the plan would remove and that stay for now, since a deferred block may want them.
pub fn propose<'a>(
    context: &Context<'a>,
    holdings: &Holdings<'a>,
    retirements: &Retirements<'a>,
    takeovers: &Takeovers,
    switches: &Switches,
    list: &mut Worklist,
) -> Vec<Claim> {
    let mut ledger = RuleLedger::new(context, holdings, retirements, list);
    // Each call sees the ledger as those before have left it, so a rule is added only once.
    let held_back = handover::take_stock(&mut ledger);
    untargeted::keep_old_rules_known(&mut ledger);
    stand_ins::copy_rules(&mut ledger);
    resources::supply(&mut ledger, takeovers);
    untargeted::carry_over(&mut ledger, takeovers);
    inline::supply(&mut ledger);
    // Twins copy the rules of the ledger, so those must all be there by now.
    twins::admit_moving_members(&mut ledger, switches);
    twins::cover_rewritten_entries(&mut ledger);
    // After all additions, since twins are given up from the start.
    ledger.remove_given_up();
    // Last, since removals edit inline lists too.
    inline::finish(&mut ledger);
    held_back
}
