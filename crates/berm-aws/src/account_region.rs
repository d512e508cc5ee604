//! Where an object is: the provider configuration that reaches its account, and its region.

use crate::fields::{object, strings, text, texts};
use berm_address::{Mode, ProviderConfig};
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_engine::{Handle, ObjectReader};
use berm_provider::ImportTarget;
use berm_value::Value;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AccountRegion {
    pub provider: ProviderConfig,
    /// Providers before version 6 have no region but their own.
    pub region: Option<String>,
}

impl AccountRegion {
    pub fn new(provider: &ProviderConfig, object: &Value) -> Self {
        Self {
            provider: provider.clone(),
            region: text(object, "region").map(str::to_owned),
        }
    }

    /// The account and the region that the provider configuration itself has.
    pub fn of_provider(provider: &ProviderConfig) -> Self {
        Self {
            provider: provider.clone(),
            region: None,
        }
    }

    pub fn of(handle: &Handle) -> Self {
        Self::new(&handle.provider, handle.value())
    }

    /// `arguments` as an object, with the region if the type takes one.
    pub fn arguments<'a>(
        &self,
        object_reader: &ObjectReader,
        mode: Mode,
        kind: &str,
        arguments: impl IntoIterator<Item = (&'a str, Value)>,
    ) -> Value {
        let schema = object_reader.schema(&self.provider, mode, kind).ok();
        let takes_region = schema.is_some_and(|schema| {
            schema
                .block
                .attributes
                .get("region")
                .is_some_and(|region| region.optional)
        });
        let mut arguments: Vec<(&str, Value)> = arguments.into_iter().collect();
        if let Some(region) = &self.region
            && takes_region
        {
            arguments.push(("region", Value::string(region)));
        }
        object(arguments)
    }

    pub async fn look_up<'a>(
        &self,
        object_reader: &ObjectReader<'_>,
        kind: &str,
        arguments: impl IntoIterator<Item = (&'a str, Value)>,
    ) -> Result<Value, Diagnostics> {
        object_reader
            .look_up(
                &self.provider,
                kind,
                &self.arguments(object_reader, Mode::Data, kind, arguments),
            )
            .await
    }

    /// Like `look_up`, but gives `None` where the data source fails because it finds nothing. Any other failure is an
    /// error.
    pub async fn look_up_if_any<'a>(
        &self,
        object_reader: &ObjectReader<'_>,
        kind: &str,
        arguments: impl IntoIterator<Item = (&'a str, Value)>,
    ) -> Result<Option<Value>, Diagnostics> {
        let finds_nothing = |problem: &Diagnostic| {
            let words = format!("{} {}", problem.summary, problem.detail);
            ["couldn't find resource", "empty result", "no matching"]
                .iter()
                .any(|phrase| words.contains(phrase))
        };
        match self.look_up(object_reader, kind, arguments).await {
            Err(problems) if problems.iter().all(finds_nothing) => Ok(None),
            answer => answer.map(Some),
        }
    }

    /// Asks AWS which account the provider configuration acts for.
    pub async fn account_id(
        &self,
        object_reader: &ObjectReader<'_>,
    ) -> Result<String, Diagnostics> {
        let caller = self
            .look_up(object_reader, "aws_caller_identity", [])
            .await?;
        match text(&caller, "account_id") {
            Some(id) => Ok(id.to_owned()),
            None => Err(Diagnostic::error(
                "Account not found",
                format!("AWS names no account for {}.", self.provider),
            )
            .into()),
        }
    }

    /// The ids that a listing data source gives for one filter of EC2's.
    pub async fn list(
        &self,
        object_reader: &ObjectReader<'_>,
        kind: &str,
        filter: &str,
        value: &str,
    ) -> Result<Vec<String>, Diagnostics> {
        let filter = object([
            ("name", Value::string(filter)),
            ("values", strings([value])),
        ]);
        let found = self
            .look_up(
                object_reader,
                kind,
                [("filter", Value::tuple(vec![filter]))],
            )
            .await?;
        Ok(texts(&found, "ids").map(str::to_owned).collect())
    }

    pub fn import_id(&self, id: &str) -> String {
        self.region
            .as_ref()
            .map_or_else(|| id.to_owned(), |region| format!("{id}@{region}"))
    }

    /// Reads an object without storing it. `None` if there is no such object.
    pub async fn fetch_if_any(
        &self,
        object_reader: &ObjectReader<'_>,
        kind: &str,
        id: &str,
    ) -> Result<Option<Handle>, Diagnostics> {
        let id = self.import_id(id);
        object_reader
            .fetch(&self.provider, kind, ImportTarget::Id(&id))
            .await
    }

    /// Reads an object that must exist, without storing it.
    pub async fn fetch(
        &self,
        object_reader: &ObjectReader<'_>,
        kind: &str,
        id: &str,
    ) -> Result<Handle, Diagnostics> {
        let found = self.fetch_if_any(object_reader, kind, id).await?;
        Ok(found.ok_or_else(|| {
            Diagnostic::error(
                "Object not found",
                format!("AWS has no {kind} with the id {id}."),
            )
        })?)
    }
}

/// A look-up that fails, as when IAM denies it, never fails a plan.
pub fn unchecked(what: &str, problems: &Diagnostics) -> Diagnostic {
    let causes: Vec<String> = problems
        .iter()
        .map(|problem| match problem.detail.trim() {
            "" => problem.summary.clone(),
            detail => format!("{}: {detail}", problem.summary),
        })
        .collect();
    Diagnostic::warning(format!("Could not check {what}"), causes.join("\n"))
}
