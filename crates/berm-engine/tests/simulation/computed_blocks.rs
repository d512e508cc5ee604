//! Computed nested blocks through the whole engine, which no real provider at hand has yet.

use crate::adapter::{Adapter, Simulated};
use crate::disk::{MemoryDisk, Platter};
use crate::machine::open;
use async_trait::async_trait;
use berm_address::ProviderSource;
use berm_config::{Config, Snapshot};
use berm_engine::{Engine, EngineOptions, Interrupt, PlanOptions};
use berm_plan::Action;
use berm_provider::{
    Applied, ApplyRequest, Catalog, PlanRequest, Planned, RemoteObject, Reply, ResourceSchema,
    Schemas,
};
use berm_value::schema::{Attribute, Block, NestedBlock, Nesting};
use berm_value::{Type, Value, json};
use futures::FutureExt;
use std::collections::BTreeMap;
use std::sync::Arc;

fn schema() -> Block {
    let mut block = Block::of([("size", Attribute::optional(Type::Number))]);
    block.computed = true;
    let disks = NestedBlock {
        nesting: Nesting::List,
        block,
        ..NestedBlock::default()
    };
    let mut outer = Block::default();
    outer.blocks.insert("disk".into(), disks);
    outer
}

/// Gives a new object one disk of size 8, unless it has some.
struct Servers;

#[async_trait]
impl Simulated for Servers {
    fn type_of(&self, _: &str) -> Type {
        schema().ty()
    }

    async fn read(&self, _: &str, current: &RemoteObject) -> Reply<RemoteObject> {
        Reply::ok(current.clone())
    }

    fn plan(&self, request: PlanRequest<'_>) -> Planned {
        let mut value = request.proposed.clone();
        let disks = value.get("disk").and_then(Value::as_seq);
        if request.prior.value.is_null() && disks.is_none_or(|disks| disks.is_empty()) {
            let unknown = Value::unknown(schema().blocks["disk"].ty());
            value = Value::object([("disk".into(), unknown)]);
        }
        Planned {
            object: RemoteObject::new(value),
            requires_replace: Vec::new(),
            legacy_type_system: false,
        }
    }

    async fn apply(&self, request: ApplyRequest<'_>) -> Reply<Applied> {
        let mut value = request.planned.value.clone();
        if !value.is_wholly_known() {
            value = json::decode(r#"{"disk":[{"size":8}]}"#, &schema().ty()).unwrap();
        }
        Reply::ok(Applied {
            object: RemoteObject::new(value),
            legacy_type_system: false,
        })
    }
}

/// Plans and applies a resource with this body. Gives its action, and the size of its disk afterwards.
fn apply(disk: &MemoryDisk, catalog: &Catalog, body: &str) -> (Action, Value) {
    let text = format!(
        "resource \"sim_server\" \"it\" {{\n{body}\n}}\noutput \"size\" {{ value = sim_server.it.disk[0].size }}"
    );
    let config = Config::from_snapshot(&Snapshot::of_file("main.tf", &text)).unwrap();
    let session = open(disk, true).unwrap();
    let state = session.state().clone();
    let (journal, mut queue) = berm_state::Journal::begin_with_queue(session).unwrap();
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
    let mut work = Box::pin(async {
        let engine = Engine::new(&config, &state, catalog, options)
            .await
            .unwrap();
        let (plan, problems) = engine.plan(&state, &PlanOptions::default()).await;
        assert!(problems.is_empty(), "{problems}");
        let (_, problems) = engine.apply(&plan, &BTreeMap::new(), &journal).await;
        assert!(problems.is_empty(), "{problems}");
        let state = journal.finish().await.unwrap();
        (plan.changes[0].action, state.outputs["size"].value.clone())
    });
    for _ in 0..1000 {
        if let Some(result) = work.as_mut().now_or_never() {
            return result;
        }
        queue.commit();
    }
    panic!("the apply never ends");
}

#[test]
fn a_computed_block_is_filled_in_kept_and_overridden() {
    // A catalog needs a runtime at hand, although nothing here runs on it.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap();
    let _entered = runtime.enter();
    let resource = || ResourceSchema {
        block: schema(),
        ..ResourceSchema::default()
    };
    let schemas = Schemas::default().with_managed("sim_server", resource);
    let provider = Arc::new(Adapter(Arc::new(Servers)));
    let catalog = Catalog::in_process(ProviderSource::implied("sim"), schemas, provider);
    let disk = MemoryDisk::new(Platter::default());
    for (body, action, size) in [
        ("", Action::Create, 8),
        ("", Action::NoOp, 8),
        ("disk { size = 20 }", Action::Update, 20),
        ("", Action::NoOp, 20),
    ] {
        assert_eq!(
            apply(&disk, &catalog, body),
            (action, Value::number(size)),
            "{body}"
        );
    }
}
