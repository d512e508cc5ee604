//! Orders of plans that are written by hand, with no provider.

use super::*;
use crate::report::Report;
use crate::schedule::Work;
use berm_address::{DeposedKey, ModulePath, ProviderSource, ResourceInstance};
use berm_config::{Config, Snapshot};
use berm_state::{Object, Slot};
use berm_value::{Type, Value};
use futures::FutureExt;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// A plan for resources whose names are single letters.
#[derive(Debug, Default)]
struct Case {
    text: String,
    plan: Plan,
}

fn address(name: char) -> ResourceInstance {
    format!("terraform_data.{name}").parse().unwrap()
}

impl Case {
    /// Adds a block that refers to each letter of `references`.
    fn declare(mut self, name: char, references: &str) -> Self {
        let ids: Vec<_> = references
            .chars()
            .map(|used| format!("{}.id", address(used)))
            .collect();
        self.text += &format!(
            "resource \"terraform_data\" \"{name}\" {{ input = [{}] }}\n",
            ids.join(", ")
        );
        self
    }

    /// Plans `action` for an object that is stored with each letter of `dependencies`.
    fn change(self, name: char, action: Action, dependencies: &str) -> Self {
        self.change_slot(Slot::current(address(name)), action, dependencies, false)
    }

    /// Plans the end of an object that is stored with `create_before_destroy`.
    fn delete_late(self, name: char, dependencies: &str) -> Self {
        self.change_slot(
            Slot::current(address(name)),
            Action::Delete,
            dependencies,
            true,
        )
    }

    fn change_slot(
        mut self,
        slot: Slot,
        action: Action,
        dependencies: &str,
        create_before_destroy: bool,
    ) -> Self {
        let provider = ProviderConfig::new(ModulePath::root(), ProviderSource::builtin(), None);
        let dependencies = dependencies
            .chars()
            .map(|used| address(used).config())
            .collect();
        if action != Action::Create {
            let object = Object {
                dependencies,
                create_before_destroy,
                ..Object::default()
            };
            self.plan.prior_state.set_object(
                &slot.address,
                slot.deposed.as_ref(),
                &provider,
                object,
            );
        }
        let null = Value::null(Type::Dynamic);
        self.plan
            .changes
            .push(Change::new(slot, provider, action, null.clone(), null));
        self
    }

    /// The steps, as `+a` for a change and `-a` for a destruction. Or the summary of the error.
    fn order(&self) -> Result<String, String> {
        let config = Config::from_snapshot(&Snapshot::of_file("main.tf", &self.text)).unwrap();
        let providers = self
            .plan
            .changes
            .iter()
            .map(|change| change.provider.clone())
            .collect();
        let graph = berm_config::build_graph(&config, &providers, &|_| &[]).unwrap();
        let Order {
            tasks, schedule, ..
        } = Order::new(&graph, &self.plan)
            .map_err(|error| error.summary.replace("terraform_data.", ""))?;
        let mut steps = Vec::new();
        let report = Report::default();
        let start = |task: usize| {
            match tasks[task] {
                Task::Change(_, change) => {
                    steps.push(format!("+{}", change.address.resource.name.name))
                }
                Task::Delete(change) => {
                    steps.push(format!("-{}", change.address.resource.name.name))
                }
                _ => {}
            }
            Work::Done(Ok(()))
        };
        schedule.run(&report, start).now_or_never().unwrap();
        assert!(report.outcome().is_ok());
        Ok(steps.join(" "))
    }
}

/// `b` refers to `a`.
fn pair(a: Action, b: Action) -> String {
    Case::default()
        .declare('a', "")
        .declare('b', "a")
        .change('a', a, "")
        .change('b', b, "a")
        .order()
        .unwrap()
}

#[test]
fn changes_follow_references_and_destructions_go_backwards() {
    assert_eq!(pair(Action::Create, Action::Create), "+a +b");
    assert_eq!(
        pair(Action::DeleteThenCreate, Action::DeleteThenCreate),
        "-b -a +a +b"
    );
    assert_eq!(
        pair(Action::CreateThenDelete, Action::CreateThenDelete),
        "+a +b -b -a"
    );
    assert_eq!(pair(Action::Update, Action::DeleteThenCreate), "-b +a +b");
}

#[test]
fn only_create_before_destroy_keeps_an_object_until_its_user_is_updated() {
    assert_eq!(pair(Action::CreateThenDelete, Action::Update), "+a +b -a");
    assert_eq!(pair(Action::DeleteThenCreate, Action::Update), "-a +a +b");
    let user = || {
        Case::default()
            .declare('b', "")
            .change('b', Action::Update, "a")
    };
    assert_eq!(user().delete_late('a', "").order().unwrap(), "+b -a");
    assert_eq!(
        user().change('a', Action::Delete, "").order().unwrap(),
        "-a +b"
    );
}

/// A listener `l` leaves its certificate `c`, which goes last, while the key `k` of both is replaced.
fn listener(key: Action, listener: Action) -> Result<String, String> {
    let declared = Case::default().declare('k', "").declare('l', "k");
    declared
        .change('k', key, "")
        .delete_late('c', "k")
        .change('l', listener, "kc")
        .order()
}

#[test]
fn there_is_no_order_if_each_would_destroy_what_is_in_use() {
    let cycle = listener(Action::DeleteThenCreate, Action::Update).unwrap_err();
    assert_eq!(cycle, "Cycle: c (destroy), k (destroy), k, l");
    assert_eq!(
        listener(Action::CreateThenDelete, Action::Update).unwrap(),
        "+k +l -c -k"
    );
}

#[test]
fn a_new_object_does_not_hold_up_the_destruction_of_what_its_predecessor_used() {
    assert_eq!(
        listener(Action::DeleteThenCreate, Action::DeleteThenCreate).unwrap(),
        "-l -c -k +k +l"
    );
}

#[test]
fn a_reversed_dependency_is_destroyed_in_the_order_of_the_state() {
    let case = Case::default().declare('a', "b").declare('b', "");
    let case =
        case.change('a', Action::DeleteThenCreate, "b")
            .change('b', Action::DeleteThenCreate, "a");
    assert_eq!(case.order().unwrap(), "-b -a +b +a");
}

#[test]
fn a_deposed_object_goes_before_what_it_depends_on() {
    let deposed = Slot {
        address: address('b'),
        deposed: Some(DeposedKey::random()),
    };
    let case = Case::default().declare('a', "").declare('b', "a").change(
        'a',
        Action::DeleteThenCreate,
        "",
    );
    let case =
        case.change('b', Action::Update, "a")
            .change_slot(deposed, Action::Delete, "a", true);
    assert_eq!(case.order().unwrap(), "-b -a +a +b");
}

#[test]
fn a_change_without_a_block_is_not_skipped() {
    let order = Case::default().change('a', Action::Create, "").order();
    assert_eq!(
        order.unwrap_err(),
        "The plan no longer fits the configuration"
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]
    #[test]
    fn no_order_destroys_what_is_in_use(drawn in prop::collection::vec((0..4usize, any::<bool>(), any::<u8>()), 2..6)) {
        let actions = [Action::Update, Action::DeleteThenCreate, Action::CreateThenDelete, Action::Delete];
        let mut case = Case::default();
        let mut objects: Vec<(char, Action, bool, String)> = Vec::new();
        for (name, (action, stored_late, links)) in ('a'..).zip(drawn) {
            let action = actions[action];
            let used = objects.iter().enumerate().filter(|(index, _)| links >> index & 1 == 1).map(|(_, used)| used);
            let stored: String = used.clone().map(|used| used.0).collect();
            let declared: String = used.filter(|used| used.1 != Action::Delete).map(|used| used.0).collect();
            if action != Action::Delete {
                case = case.declare(name, &declared);
            }
            case = case.change_slot(Slot::current(address(name)), action, &stored, stored_late);
            let is_late = action == Action::CreateThenDelete || (action == Action::Delete && stored_late);
            objects.push((name, action, is_late, stored));
        }
        let Ok(order) = case.order() else {
            // Only an object that goes last can hold up one that goes first.
            prop_assert!(objects.iter().any(|object| object.2));
            return Ok(());
        };
        for (user, action, _, stored) in &objects {
            for (used, _, is_late, _) in objects.iter().filter(|used| used.1.deletes() && stored.contains(used.0)) {
                let release = match action {
                    Action::Update if *is_late => format!("+{user}"),
                    Action::Update => continue,
                    _ => format!("-{user}"),
                };
                prop_assert!(order.find(&release).unwrap() < order.find(&format!("-{used}")).unwrap(), "{order}");
            }
        }
    }
}
