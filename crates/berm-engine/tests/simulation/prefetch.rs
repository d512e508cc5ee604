//! Counts a provider's calls about one object, whose block waits for a read that the test holds back.

use crate::adapter::{Adapter, Simulated};
use crate::cloud::{schema, text};
use async_trait::async_trait;
use berm_address::{ProviderSource, ResourceName};
use berm_config::{Config, Snapshot};
use berm_diagnostic::Diagnostic;
use berm_engine::{
    Advisor, BulkReader, Candidate, Confirmed, Draft, Engine, EngineOptions, Interrupt,
    ObjectReader, PlanOptions, RateLimit, RefreshAdvisor, Review,
};
use berm_plan::Action;
use berm_provider::{
    Applied, ApplyRequest, Catalog, PlanRequest, Planned, RemoteObject, Reply, ResourceSchema,
    Schemas,
};
use berm_state::decode_state;
use berm_value::{Type, Value};
use futures::FutureExt;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use tokio::sync::oneshot;

const STATE: &str = r#"{
  "version": 4, "terraform_version": "1.15.5", "serial": 1, "lineage": "test",
  "resources": [
    {
      "mode": "managed", "type": "sim_thing", "name": "slow",
      "provider": "provider[\"registry.terraform.io/hashicorp/sim\"]",
      "instances": [{"schema_version": 0, "attributes": {"id": "t1", "name": "slow", "size": "1"}}]
    },
    {
      "mode": "managed", "type": "sim_thing", "name": "quick",
      "provider": "provider[\"registry.terraform.io/hashicorp/sim\"]",
      "instances": [{"schema_version": 0, "attributes": {"id": "t2", "name": "quick", "size": "1", "link": "t1"}}]
    }
  ]
}"#;

/// Each read waits until the test answers it.
#[derive(Default)]
struct HeldReads {
    waiting: Mutex<BTreeMap<String, oneshot::Sender<()>>>,
    /// The calls about `quick` since they were last taken.
    calls: Mutex<Vec<&'static str>>,
}

impl HeldReads {
    fn record(&self, call: &'static str, config: &Value) {
        if text(config, "name") == "quick" {
            self.calls.lock().unwrap().push(call);
        }
    }

    fn take_calls(&self) -> Vec<&'static str> {
        std::mem::take(&mut self.calls.lock().unwrap())
    }

    fn answer(&self, name: &str) {
        let read = self.waiting.lock().unwrap().remove(name).unwrap();
        read.send(()).unwrap();
    }
}

#[async_trait]
impl Simulated for HeldReads {
    fn type_of(&self, _: &str) -> Type {
        schema().block.ty()
    }

    fn validate(&self, config: &Value) {
        self.record("validate", config);
    }

    async fn read(&self, _: &str, current: &RemoteObject) -> Reply<RemoteObject> {
        let (sender, answered) = oneshot::channel();
        let name = text(&current.value, "name");
        self.waiting.lock().unwrap().insert(name, sender);
        answered.await.unwrap();
        Reply::ok(current.clone())
    }

    fn plan(&self, request: PlanRequest<'_>) -> Planned {
        self.record("plan", request.config);
        Planned {
            object: RemoteObject::new(request.proposed.clone()),
            requires_replace: Vec::new(),
            legacy_type_system: false,
        }
    }

    async fn apply(&self, _: ApplyRequest<'_>) -> Reply<Applied> {
        unreachable!("nothing is applied")
    }
}

/// Has every read paced, under a limit that is never reached.
struct Pacing;

#[async_trait(?Send)]
impl Advisor for Pacing {
    fn watches(&self, _: &ResourceName) -> bool {
        false
    }

    fn late_arguments(&self, _: &ResourceName) -> &'static [&'static str] {
        &[]
    }

    fn rewrite(&self, _: &ResourceName, _: &Value, _: &Value) -> Option<(Value, Diagnostic)> {
        None
    }

    fn refresh(&self) -> Option<&dyn RefreshAdvisor> {
        Some(self)
    }

    async fn review(&self, _: &Draft<'_>, _: &ObjectReader<'_>) -> Review {
        Review::default()
    }
}

#[async_trait(?Send)]
impl RefreshAdvisor for Pacing {
    fn rate_limits(&self, _: &ProviderSource, _: &str) -> &'static [RateLimit] {
        &[RateLimit {
            name: "reads",
            burst: 100,
            per_second: 100,
        }]
    }

    fn limit_scope<'v>(&self, _: &'v Value) -> &'v str {
        ""
    }

    fn family(&self, _: &ProviderSource, _: &str, _: &ResourceSchema) -> Option<&'static str> {
        None
    }

    async fn confirm(&self, _: &str, _: &[Candidate], _: &BulkReader<'_>) -> Vec<Confirmed> {
        unreachable!("no type has a family")
    }
}

/// Polls until `work` ends, or waits for nothing but a held read. No timer and no other thread wakes it.
fn advance<T>(work: &mut (impl Future<Output = T> + Unpin)) -> Option<T> {
    (0..100).find_map(|_| (&mut *work).now_or_never())
}

/// What became of `quick`, and the calls about it.
struct Observed {
    while_slow_is_read: Vec<&'static str>,
    afterwards: Vec<&'static str>,
    action: Action,
    link: String,
}

/// Plans `quick` with this body.
fn plan(body: &str) -> Observed {
    // A catalog needs a runtime at hand, although nothing here runs on it.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap();
    let _entered = runtime.enter();
    let provider = Arc::new(HeldReads::default());
    let catalog = Catalog::in_process(
        ProviderSource::implied("sim"),
        Schemas::default().with_managed("sim_thing", schema),
        Arc::new(Adapter(provider.clone())),
    );
    let source = format!(
        r#"
        resource "sim_thing" "slow" {{
          name = "slow"
          size = "1"
        }}
        resource "sim_thing" "quick" {{
          name       = "quick"
          depends_on = [sim_thing.slow]
          {body}
        }}
        "#
    );
    let config = Config::from_snapshot(&Snapshot::of_file("main.tf", &source)).unwrap();
    let state = decode_state(STATE.as_bytes()).unwrap();
    let options = EngineOptions {
        workspace: "default".into(),
        original_folder: ".".into(),
        parallelism: None,
        start_providers: false,
        advisor: Some(&Pacing),
        stand_ins: None,
        in_doubt: Vec::new(),
        interrupt: Interrupt::default(),
        events: &drop,
    };
    let mut work = Box::pin(async {
        let engine = Engine::new(&config, &state, &catalog, options).await;
        engine.unwrap().plan(&state, &PlanOptions::default()).await
    });

    assert!(advance(&mut work).is_none());
    assert_eq!(provider.take_calls(), ["validate"]);
    provider.answer("quick");
    assert!(advance(&mut work).is_none());
    let while_slow_is_read = provider.take_calls();
    provider.answer("slow");
    let (plan, problems) = advance(&mut work).unwrap();
    assert!(problems.is_empty(), "{problems}");

    let mut changes = plan.changes.iter();
    let quick = changes.find(|change| text(&change.after, "name") == "quick");
    let quick = quick.unwrap();
    Observed {
        while_slow_is_read,
        afterwards: provider.take_calls(),
        action: quick.action,
        link: text(&quick.after, "link"),
    }
}

#[test]
fn a_right_guess_leaves_nothing_to_ask() {
    for body in [
        "link = sim_thing.slow.id\n size = 1",
        "link = sim_thing.slow.id\n size = 2\n lifecycle { ignore_changes = [size] }",
    ] {
        let observed = plan(body);
        assert_eq!(observed.while_slow_is_read, ["validate", "plan"], "{body}");
        assert_eq!(observed.afterwards, [""; 0], "{body}");
        assert_eq!(observed.action, Action::NoOp, "{body}");
    }
}

#[test]
fn a_wrong_guess_is_asked_again_and_changes_no_result() {
    let observed = plan("link = sim_thing.slow.name\n size = 1");
    assert_eq!(observed.while_slow_is_read, ["validate", "plan"]);
    assert_eq!(observed.afterwards, ["validate", "plan"]);
    assert_eq!(observed.action, Action::Update);
    assert_eq!(observed.link, "slow");
}

#[test]
fn a_block_of_literals_is_validated_only_once() {
    let observed = plan("link = \"other\"");
    assert_eq!(observed.while_slow_is_read, ["plan"]);
    assert_eq!(observed.afterwards, [""; 0]);
    assert_eq!(observed.action, Action::Update);
    assert_eq!(observed.link, "other");
}
