//! How often a provider's refusal to plan is reported. The counts are those of Terraform 1.15.5.

use crate::adapter::{Adapter, Simulated};
use crate::cloud::{schema, text};
use async_trait::async_trait;
use berm_address::ProviderSource;
use berm_config::{Config, Snapshot};
use berm_engine::{Engine, EngineOptions, Interrupt, PlanOptions};
use berm_provider::{
    Applied, ApplyRequest, Catalog, PlanRequest, Planned, ProviderDiagnostic, RemoteObject, Reply,
    Schemas,
};
use berm_state::State;
use berm_value::{Type, Value};
use std::sync::Arc;

/// Passes every validation, and refuses every plan.
struct Refusing;

#[async_trait]
impl Simulated for Refusing {
    fn type_of(&self, _: &str) -> Type {
        schema().block.ty()
    }

    async fn read(&self, _: &str, _: &RemoteObject) -> Reply<RemoteObject> {
        unreachable!("nothing is stored")
    }

    fn refusal(&self, config: &Value) -> Option<ProviderDiagnostic> {
        Some(ProviderDiagnostic::error(
            "No such size",
            text(config, "size"),
        ))
    }

    fn plan(&self, _: PlanRequest<'_>) -> Planned {
        unreachable!("every plan is refused")
    }

    async fn apply(&self, _: ApplyRequest<'_>) -> Reply<Applied> {
        unreachable!("nothing is applied")
    }
}

#[test]
fn a_refusal_to_plan_is_reported_once_for_each_block_and_message() {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap();
    let _entered = runtime.enter();
    let catalog = Catalog::in_process(
        ProviderSource::implied("sim"),
        Schemas::default().with_managed("sim_thing", schema),
        Arc::new(Adapter(Arc::new(Refusing))),
    );
    let source = r#"
        resource "sim_thing" "many" {
          count = 3
          size  = count.index < 2 ? "huge" : "tiny"
        }
        resource "sim_thing" "one" { size = "huge" }
    "#;
    let config = Config::from_snapshot(&Snapshot::of_file("main.tf", source)).unwrap();
    let state = State::default();
    let options = EngineOptions {
        workspace: "default".into(),
        original_folder: ".".into(),
        parallelism: None,
        start_providers: false,
        advisor: None,
        stand_ins: None,
        in_doubt: Vec::new(),
        interrupt: Interrupt::default(),
        events: &drop,
    };
    let (plan, problems) = runtime.block_on(async {
        let engine = Engine::new(&config, &state, &catalog, options).await;
        engine.unwrap().plan(&state, &PlanOptions::default()).await
    });

    assert!(plan.errored);
    let named: Vec<String> = problems
        .into_iter()
        .filter_map(|problem| problem.address)
        .collect();
    assert_eq!(
        named,
        ["sim_thing.many[0]", "sim_thing.many[2]", "sim_thing.one"]
    );
}
