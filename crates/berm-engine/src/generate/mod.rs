//! Writes configuration for objects that exist, such that importing them plans no change.
//!
//! The provider's own validation and plan decide which arguments are written. What one provider's users expect beyond
//! that comes in through [`Conventions`].

mod arguments;
mod conventions;
mod fit;
mod generator;
mod hcl;
mod links;
mod placeholders;
mod query;
mod repeat;
mod subject;
mod writer;

pub use conventions::Conventions;
pub use generator::Generator;
pub use placeholders::Placeholders;
pub use query::QueryImports;
pub use subject::Subject;
pub use writer::Generated;

use crate::advice::object_reader;
use crate::plan::{ImportRequest, survey};
use crate::{EngineContext, Handle, ObjectReader, PlanOptions};
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_plan::Importing;
use berm_provider::ImportTarget;
use berm_state::State;
use futures::future::join_all;
use std::collections::BTreeSet;

pub(crate) async fn with_generator<T>(
    engine: &EngineContext<'_>,
    stored: &State,
    options: &PlanOptions,
    placeholders: &Placeholders,
    work: impl AsyncFnOnce(&Generator<'_>) -> Result<T, Diagnostics>,
) -> Result<T, Diagnostics> {
    let variables = &options.variables;
    let placeholders = &placeholders.blocks;
    survey(engine, stored, options, placeholders, async |survey| {
        let object_reader = object_reader(engine, survey.state.clone(), variables);
        let mut neighbours = object_reader.stored(|_| true);
        let importing = join_all(
            survey
                .others
                .iter()
                .map(|request| fetch(&object_reader, request)),
        )
        .await;
        neighbours.extend(importing.into_iter().flatten());
        neighbours.retain(|neighbour| {
            neighbour
                .address
                .as_ref()
                .is_some_and(|at| !placeholders.contains(&at.config()))
        });
        let state = &survey.state;
        let requests = survey.wanted;
        let generator = Generator {
            object_reader,
            neighbours,
            engine,
            state,
            variables,
            placeholders,
            requests,
        };
        let result = work(&generator).await;
        generator
            .object_reader
            .close()
            .await
            .into_result(())
            .and(result)
    })
    .await
}

impl Generator<'_> {
    /// Reads the objects that the import blocks of the placeholders name.
    pub async fn requested(
        &self,
        conventions: Option<&dyn Conventions>,
    ) -> Result<Vec<Subject>, Diagnostics> {
        let mut problems = Diagnostics::new();
        let mut seen = BTreeSet::new();
        for request in &self.requests {
            problems
                .extend(conventions.and_then(|conventions| conventions.check(request, self).err()));
            if !seen.insert(&request.address) {
                let detail = format!("{} is imported twice.", request.address);
                problems.push(
                    Diagnostic::error("Duplicate import configuration", detail).at(&request.span),
                );
            }
        }
        let mut problems = problems.into_result(Diagnostics::new())?;
        let handles = join_all(
            self.requests
                .iter()
                .map(|request| fetch(&self.object_reader, request)),
        )
        .await;
        let subject = |(request, handle): (&ImportRequest, _)| {
            let address = request.address.clone();
            let handle = problems.take(handle)?;
            Some(Subject {
                address,
                handle,
                import_id: None,
                withheld: BTreeSet::new(),
            })
        };
        let subjects = self
            .requests
            .iter()
            .zip(handles)
            .filter_map(subject)
            .collect();
        problems.into_result(subjects)
    }

    /// The blocks come in the order of `subjects`.
    pub async fn write(
        &self,
        mut subjects: Vec<Subject>,
        conventions: Option<&dyn Conventions>,
    ) -> Result<Generated, Diagnostics> {
        let shared = conventions
            .map(|conventions| conventions.share_out(&mut subjects, self))
            .unwrap_or_default();
        if shared.has_errors() {
            return Err(shared);
        }
        let fits = join_all(
            subjects
                .iter()
                .map(|subject| fit::fit(&self.object_reader, subject, conventions)),
        )
        .await;
        let fits: Vec<_> = fits.into_iter().collect::<Result<_, _>>()?;
        let links = links::Links::new(self, &subjects, conventions).await;
        let mut generated = writer::write(self, &fits, links)?;
        generated.warnings.extend(shared);
        Ok(generated)
    }
}

async fn fetch(
    object_reader: &ObjectReader<'_>,
    request: &ImportRequest,
) -> Result<Handle, Diagnostics> {
    let target = match &request.importing {
        Importing::Id(id) => ImportTarget::Id(id),
        Importing::Identity(identity) => ImportTarget::Identity(identity),
    };
    let found = object_reader.fetch(&request.provider, request.address.kind(), target).await.and_then(|found| {
        let detail = "The provider has no such object. Check the id, and the account and region that it uses.";
        Ok(found.ok_or_else(|| Diagnostic::error("Cannot import non-existent remote object", detail))?)
    });
    let place = |problem: Diagnostic| match problem.span {
        Some(_) => problem,
        None => problem.at(&request.span).address(&request.address),
    };
    let mut handle =
        found.map_err(|problems| problems.into_iter().map(place).collect::<Diagnostics>())?;
    handle.address = Some(request.address.clone());
    Ok(handle)
}
