//! Memberships that are resources of their own.

use super::context::Context;
use super::temporary::{is_temporary, unstored};
use super::work::Worklist;
use crate::account_region::AccountRegion;
use crate::fields::{mentions, text};
use berm_address::{Mode, ResourceInstance};
use berm_plan::{Action, Change, Edit, Op, Source, Target};
use berm_state::Slot;
use berm_value::Value;

pub struct Kind {
    pub name: &'static str,
    holder_argument: &'static str,
    holder_kind: &'static str,
    /// The holder's list of groups.
    list: &'static str,
}

static KINDS: [Kind; 2] = [
    Kind {
        name: "aws_network_interface_sg_attachment",
        holder_argument: "network_interface_id",
        holder_kind: "aws_network_interface",
        list: "security_groups",
    },
    Kind {
        name: "aws_vpc_endpoint_security_group_association",
        holder_argument: "vpc_endpoint_id",
        holder_kind: "aws_vpc_endpoint",
        list: "security_group_ids",
    },
];
const GROUP_ARGUMENT: &str = "security_group_id";

/// An attachment on an interface or an endpoint that the plan keeps.
#[derive(Clone)]
pub struct Attachment<'a> {
    pub kind: &'static Kind,
    /// Where the state has it by now.
    pub slot: Slot,
    /// The resource that the model knows it by.
    pub source: String,
    pub account_region: AccountRegion,
    pub holder: String,
    /// Its group by now, and after the plan.
    pub before: Option<String>,
    pub after: Option<String>,
    pub change: Option<&'a Change>,
}

pub fn all<'a>(context: &Context<'a>) -> Vec<Attachment<'a>> {
    let mut found = Vec::new();
    for kind in &KINDS {
        let holders = context.changes(|name| name == kind.holder_kind || name == "aws_instance");
        let going: Vec<&Value> = holders
            .iter()
            .filter(|change| change.action.deletes())
            .map(|change| &change.before)
            .collect();
        let is_kept = |holder: &str| {
            let is_new = context
                .foresight
                .placeholders
                .in_text(holder)
                .next()
                .is_some();
            !is_new && !going.iter().any(|value| mentions(value, holder))
        };
        let mut add = |attachment: Option<Attachment<'a>>| {
            found.extend(attachment.filter(|attachment| is_kept(&attachment.holder)));
        };
        for change in context.changes(|name| name == kind.name) {
            let after = if change.action == Action::Forget {
                &change.before
            } else {
                context.after(change)
            };
            let account_region = AccountRegion::new(
                &change.provider,
                if change.before.is_null() {
                    after
                } else {
                    &change.before
                },
            );
            add(Attachment::of(
                kind,
                change.slot(),
                account_region,
                &change.before,
                after,
                Some(change),
            ));
        }
        for (address, handle) in context.unplanned(|address| &**address.kind() == kind.name) {
            let stored = handle.value();
            add(Attachment::of(
                kind,
                Slot::current(address),
                AccountRegion::of(&handle),
                stored,
                stored,
                None,
            ));
        }
    }
    found
}

impl<'a> Attachment<'a> {
    /// The attachment that these values describe. `None` if it goes to another holder, or to a group that is not known
    /// yet. It then keeps its usual order.
    fn of(
        kind: &'static Kind,
        slot: Slot,
        account_region: AccountRegion,
        before: &Value,
        after: &Value,
        change: Option<&'a Change>,
    ) -> Option<Self> {
        let holder_and_group =
            |value| text(value, kind.holder_argument).zip(text(value, GROUP_ARGUMENT));
        let old = holder_and_group(before);
        let new = holder_and_group(after);
        let (holder, _) = old.or(new)?;
        if !after.is_null() && new.is_none_or(|(next, _)| next != holder) {
            return None;
        }
        Some(Self {
            kind,
            source: slot.to_string(),
            slot,
            account_region,
            holder: holder.to_owned(),
            before: old.map(|(_, group)| group.to_owned()),
            after: new.map(|(_, group)| group.to_owned()),
            change,
        })
    }

    /// The attachment of its holder to `group`, as an object at `address`.
    pub fn object(&self, context: &Context, group: &str, address: ResourceInstance) -> Target {
        let attributes = [
            ("id", Value::string(format!("{group}_{}", self.holder))),
            (self.kind.holder_argument, Value::string(&self.holder)),
            (GROUP_ARGUMENT, Value::string(group)),
        ];
        let value = self.account_region.arguments(
            context.object_reader,
            Mode::Managed,
            self.kind.name,
            attributes,
        );
        Target {
            address,
            provider: self.account_region.provider.clone(),
            source: Source::Described(value),
        }
    }

    /// Whether it is a resource that the targets leave out.
    pub fn is_left_out(&self) -> bool {
        self.change.is_none() && !is_temporary(&self.slot.address)
    }

    /// Stores it with the group that its holder is in by now, in the place of the `temporary` object for that.
    pub fn follow(
        &self,
        context: &Context,
        group: &str,
        temporary: ResourceInstance,
    ) -> (Op, String) {
        let stores = vec![self.object(context, group, self.slot.address.clone())];
        (
            Op::Rebind {
                stores,
                releases: vec![Slot::current(temporary)],
            },
            String::new(),
        )
    }

    pub fn exchange(&self, removed: &[&str], added: &[&str], list: &Worklist) -> (Op, String) {
        let target = Target {
            address: unstored(Mode::Managed, self.kind.holder_kind),
            provider: self.account_region.provider.clone(),
            source: Source::Imported(self.account_region.import_id(&self.holder)),
        };
        let owned = |ids: &[&str]| ids.iter().map(|id| (*id).to_owned()).collect();
        let edit = Edit::Exchange {
            attribute: self.kind.list.into(),
            removed: owned(removed),
            added: owned(added),
        };
        let groups: Vec<&str> = added.iter().map(|id| list.name(id)).collect();
        let words = if groups.is_empty() {
            "its other groups alone".to_owned()
        } else {
            groups.join(" and ")
        };
        (
            Op::Patch {
                target,
                edits: vec![edit],
            },
            format!("the holder of {} over to {words}", self.source),
        )
    }
}
