//! Runs the `list` blocks of a query.

use crate::Outcome;
use crate::eval::{Each, Frame, Phase, Walk};
use crate::provider_messages::translate;
use berm_address::{Mode, ProviderConfig};
use berm_config::{ListBlock, Node, NodeKind};
use berm_diagnostic::Diagnostic;
use berm_plan::{Event, Found, Listing, redacted};
use berm_provider::{ListRequest, ProviderDiagnostic, ResourceSchema};
use berm_syntax::Expr;
use berm_value::{Type, Value, convert};
use std::sync::Arc;

/// How many results a block without `limit` takes, as in Terraform.
const USUAL_LIMIT: u64 = 100;

struct DeclaredList<'a> {
    walk: &'a Walk<'a>,
    block: &'a ListBlock,
    provider: &'a ProviderConfig,
    arguments: Arc<ResourceSchema>,
    objects: Arc<ResourceSchema>,
}

/// Gives the block its value. While validating, it only checks the block and finds nothing. With `streams`, the
/// results are also sent as events.
pub(crate) async fn run_list(walk: &Walk<'_>, node: &Node, streams: bool) -> Outcome<Vec<Listing>> {
    let NodeKind::List(block, provider) = &node.kind else {
        return Err(walk
            .diagnostics
            .broken(&format!("{node} is taken for a list")));
    };
    let schemas = walk.ok(walk.engine.schemas(&provider.source))?;
    let kind = &block.name.kind;
    let Some((arguments, objects)) = schemas
        .list(kind)
        .zip(schemas.resource(Mode::Managed, kind))
    else {
        let detail = format!(
            "The provider {} cannot list objects of type {:?}.",
            provider.source.short(),
            &**kind
        );
        return Err(walk.fail(
            Diagnostic::error("Invalid list resource", detail)
                .at(&block.span)
                .suggesting(kind, schemas.list_names()),
        ));
    };
    let list = DeclaredList {
        walk,
        block,
        provider,
        arguments,
        objects,
    };
    let name = ListBlock::scoped_name(&block.name);
    let expansion = walk
        .expander
        .expand(node, &block.repetition, None, &walk.root)?;
    // A query has no later round to wait for.
    let unknown = walk.expander.take_unknown(node.id);
    walk.report(unknown.into_iter().map(|(_, error)| error))?;
    walk.root
        .declare_resource(&name, expansion.clone(), Type::Dynamic);
    if walk.phase == Phase::Validate {
        return list
            .evaluate(&walk.root, Each::NONE)
            .await
            .map(|_| Vec::new());
    }
    let mut listings = Vec::new();
    for each in expansion.instances() {
        walk.proceed()?;
        let listing = list.search(&walk.root, &each).await?;
        walk.root.set_instance(&name, &each.key, value_of(&listing));
        if streams {
            walk.engine
                .emit(Event::Listed(Box::new(listing.redacted())));
        }
        listings.push(listing);
    }
    Ok(listings)
}

impl DeclaredList<'_> {
    /// The configuration, `include_resource` and `limit`, which the provider has found valid.
    async fn evaluate(&self, frame: &Frame, each: &Each) -> Outcome<[Value; 3]> {
        let scope = self.walk.scope(frame, each);
        let option = |expr: &Option<Expr>, usual: Value| {
            let Some(expr) = expr else { return Ok(usual) };
            let value = self.walk.ok(berm_lang::evaluate(expr, &scope))?;
            let unsuitable =
                |error| Diagnostic::error("Unsuitable value", format!("{error}.")).at(&expr.span);
            let value = self
                .walk
                .ok(convert(&value, &usual.ty()).map_err(unsuitable))?;
            Ok(if value.is_null() { usual } else { value })
        };
        let schema = &self.arguments.block;
        let config = schema.mark_sensitive(&self.walk.ok(berm_lang::decode(
            &self.block.body,
            schema,
            &scope,
        ))?);
        let includes = option(&self.block.include_resource, Value::bool(false))?;
        let limit = option(&self.block.limit, Value::number(USUAL_LIMIT))?;
        let provider = self.walk.engine.connections.any(&self.provider.source);
        self.report(
            &config,
            provider
                .validate_list(&self.block.name.kind, &config, &includes, &limit)
                .await,
        )?;
        Ok([config, includes, limit])
    }

    async fn search(&self, frame: &Frame, each: &Each) -> Outcome<Listing> {
        let invalid = |detail| {
            self.walk
                .fail(Diagnostic::error("Invalid list block", detail).at(&self.block.span))
        };
        let [config, includes, limit] = self.evaluate(frame, each).await?;
        let unknown = || invalid("It uses a value that is known only after an apply.");
        let include_resource = includes.as_bool().ok_or_else(unknown)?;
        let limit = limit.as_number().ok_or_else(unknown)?;
        if !config.is_wholly_known() {
            return Err(unknown());
        }
        let limit = limit
            .as_usize()
            .ok_or_else(|| invalid("Its limit must be a whole number that is not negative."))?;
        let provider = self.walk.engine.connections.configured(self.provider);
        let provider = self
            .walk
            .require(provider, "the provider of a list is not configured")?;
        let request = ListRequest {
            type_name: &self.block.name.kind,
            config: &config,
            include_resource,
            limit: limit as u64,
        };
        let address = frame.resource(&self.block.name).instance(each.key.clone());
        self.walk.engine.emit(Event::ListStarted {
            address: address.clone(),
            config: redacted(&config),
        });
        let reply = provider.list(request).await;
        self.report(&config, reply.diagnostics)?;
        let found = self
            .walk
            .require(reply.value, "a list has neither results nor an error")?
            .into_iter()
            .map(|listed| Found {
                display_name: listed.display_name,
                identity: listed.identity,
                object: listed
                    .resource
                    .map(|object| self.objects.block.mark_sensitive(&object)),
            });
        Ok(Listing {
            address,
            identity_version: self
                .objects
                .identity
                .as_ref()
                .map_or(0, |identity| identity.version),
            found: found.collect(),
            config,
        })
    }

    fn report(&self, config: &Value, problems: Vec<ProviderDiagnostic>) -> Outcome {
        let place = Some((&self.block.body, &self.block.span));
        self.walk.report(
            problems
                .into_iter()
                .map(|problem| translate(problem, place, &[config], &self.walk.engine.secrets)),
        )
    }
}

/// What `list.TYPE.NAME` gives.
fn value_of(listing: &Listing) -> Value {
    let result = |found: &Found| {
        let mut fields = vec![
            ("display_name".into(), Value::string(&found.display_name)),
            ("identity".into(), found.identity.clone()),
        ];
        fields.extend(found.object.clone().map(|object| ("state".into(), object)));
        Value::object(fields)
    };
    Value::object([(
        "data".into(),
        Value::tuple(listing.found.iter().map(result).collect()),
    )])
}
