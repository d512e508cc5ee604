use berm_address::{ModulePath, ProviderConfig, ProviderSource, ResourceInstance};
use berm_state::{Object, Slot};
use berm_value::{Marks, Type, Value};

use crate::{
    Action, Change, Deferral, Deferred, Importing, Placeholders, Plan, PlanFileError, PlanMode,
    decode_plan, encode_plan,
};

fn address(text: &str) -> ResourceInstance {
    text.parse().unwrap()
}

fn provider() -> ProviderConfig {
    ProviderConfig::new(ModulePath::root(), ProviderSource::builtin(), None)
}

fn change(at: &str, action: Action) -> Change {
    let null = Value::null(Type::Dynamic);
    Change::new(
        Slot::current(address(at)),
        provider(),
        action,
        null.clone(),
        null,
    )
}

fn plan_of(changes: impl IntoIterator<Item = Change>) -> Plan {
    Plan {
        changes: changes.into_iter().collect(),
        ..Plan::default()
    }
}

#[test]
fn a_replacement_counts_twice_and_a_read_not_at_all() {
    let plan = plan_of([
        change("t.created", Action::Create),
        change("t.updated", Action::Update),
        change("t.replaced", Action::DeleteThenCreate),
        change("t.replaced_late", Action::CreateThenDelete),
        change("t.deleted", Action::Delete),
        change("t.forgotten", Action::Forget),
        change("data.t.read", Action::Read),
        Change {
            forgets_prior: true,
            ..change("t.outlived", Action::Create)
        },
        Change {
            importing: Some(Importing::Id("id".to_owned())),
            ..change("t.imported", Action::NoOp)
        },
    ]);
    let tally = plan.tally();
    assert_eq!(tally.added, 4);
    assert_eq!(tally.changed, 1);
    assert_eq!(tally.destroyed, 3);
    assert_eq!(tally.forgotten, 2);
    assert_eq!(tally.imported, 1);
}

#[test]
fn a_move_needs_approval_and_drift_only_in_a_refresh() {
    let mut plan = plan_of([change("t.a", Action::NoOp)]);
    plan.drift.push(change("t.a", Action::Update));
    assert!(!plan.has_changes());
    plan.mode = PlanMode::RefreshOnly;
    assert!(plan.has_changes());

    let moved = Change {
        moved_from: Some(address("t.old")),
        ..change("t.a", Action::NoOp)
    };
    assert!(plan_of([moved]).has_changes());
}

#[test]
fn what_a_deferred_block_depends_on_is_still_used() {
    let mut plan = Plan::default();
    for (user, used) in [("t.waiting", "t.needed"), ("t.other", "t.free")] {
        let object = Object {
            dependencies: [address(used).config()].into_iter().collect(),
            ..Object::default()
        };
        plan.prior_state
            .set_object(&address(user), None, &provider(), object);
    }
    assert!(plan.is_complete() && plan.still_used().is_empty());

    let block = address("t.waiting").config();
    plan.deferred
        .push(Deferred::new(block, Deferral::InstanceCountUnknown));
    assert_eq!(plan.still_used(), [address("t.needed").config()].into());
    assert!(plan.has_changes() && !plan.is_complete());
}

#[test]
fn a_file_keeps_unknown_values_and_marks() {
    let after = Value::object([
        ("id".into(), Value::unknown(Type::String)),
        (
            "password".into(),
            Value::string("secret").with_marks(Marks::SENSITIVE),
        ),
    ]);
    let plan = plan_of([Change {
        after,
        ..change("module.m[\"k\"].t.a[0]", Action::Create)
    }]);
    let read = decode_plan(&encode_plan(&plan).unwrap()).unwrap();
    let [change] = read.changes.as_slice() else {
        panic!("the plan has one change")
    };
    assert_eq!(change.address, address("module.m[\"k\"].t.a[0]"));
    assert!(!change.after.get("id").unwrap().is_known());
    assert!(change.after.get("password").unwrap().marks().is_sensitive());
}

#[test]
fn no_damaged_or_shortened_file_is_read() {
    let bytes = encode_plan(&plan_of([change("t.a", Action::Delete)])).unwrap();
    let first_line = bytes.iter().position(|byte| *byte == b'\n').unwrap() + 1;
    for at in 0..bytes.len() {
        assert!(decode_plan(&bytes[..at]).is_err(), "cut off at {at}");
    }
    for at in first_line..bytes.len() {
        let mut damaged = bytes.clone();
        damaged[at] ^= 1;
        assert!(
            matches!(decode_plan(&damaged), Err(PlanFileError::Damaged(_))),
            "byte {at}"
        );
    }
}

#[test]
fn other_files_are_told_apart() {
    assert!(matches!(
        decode_plan(b"PK\x03\x04"),
        Err(PlanFileError::Foreign)
    ));
    assert!(matches!(
        decode_plan(b"berm plan 9\n"),
        Err(PlanFileError::Newer)
    ));
    assert!(matches!(
        decode_plan(b"{\"version\": 4}"),
        Err(PlanFileError::NotAPlan)
    ));
}

#[test]
fn only_resolved_placeholders_are_filled_and_marks_stay() {
    let mut placeholders = Placeholders::default();
    let (_, made) = placeholders.add(address("t.made"), "id", "sg-");
    let (_, missing) = placeholders.add(address("t.missing"), "arn", "");
    let text = format!("{made} and {missing}");
    assert_eq!(placeholders.describe(&text), "t.made.id and t.missing.arn");

    let value = Value::object([(
        "rule".into(),
        Value::string(text).with_marks(Marks::SENSITIVE),
    )]);
    let filled = placeholders.fill(&value, &|placeholder| {
        (placeholder.address == address("t.made")).then(|| "sg-1".to_owned())
    });
    let rule = filled.get("rule").unwrap();
    assert_eq!(rule.as_str(), Some(format!("sg-1 and {missing}").as_str()));
    assert!(rule.marks().is_sensitive());
}
