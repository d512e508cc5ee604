//! `providers schema -json`.

use berm_address::Mode;
use berm_provider::{FunctionSchema, IdentitySchema, Parameter, Schemas};
use berm_value::schema::{Attribute, Block, Nesting};

use super::{Fields, Json};
use crate::ProviderSchemas;

pub fn schemas_json(schemas: &ProviderSchemas) -> String {
    let providers = schemas
        .iter()
        .map(|(source, schemas)| (source.to_string(), provider(schemas)));
    Json::from(
        Fields::new()
            .set("format_version", "1.0")
            .nonempty("provider_schemas", Json::object(providers)),
    )
    .0
}

fn provider(schemas: &Schemas) -> Fields {
    let each = |mode| {
        schemas
            .type_names(mode)
            .filter_map(move |name| Some((name, schemas.resource(mode, name)?)))
    };
    let versioned = |version: u64, body: &Block| {
        Fields::new()
            .set("version", version)
            .set("block", block(body))
    };
    let of_mode = |mode| {
        Json::object(
            each(mode).map(|(name, schema)| (name, versioned(schema.version, &schema.block))),
        )
    };
    let identities = each(Mode::Managed)
        .filter_map(|(name, schema)| Some((name, identity(schema.identity.as_ref()?))));
    let lists = schemas
        .list_names()
        .filter_map(|name| Some((name, schemas.list(name)?)));
    let actions = schemas
        .action_names()
        .filter_map(|name| Some((name, schemas.action(name)?)));
    Fields::new()
        .set("provider", versioned(0, &schemas.provider()))
        .nonempty("resource_schemas", of_mode(Mode::Managed))
        .nonempty("data_source_schemas", of_mode(Mode::Data))
        .nonempty("ephemeral_resource_schemas", of_mode(Mode::Ephemeral))
        .nonempty(
            "list_resource_schemas",
            Json::object(
                lists.map(|(name, schema)| (name, versioned(schema.version, &schema.block))),
            ),
        )
        .nonempty(
            "action_schemas",
            Json::object(
                actions
                    .map(|(name, schema)| (name, Fields::new().set("block", block(&schema.block)))),
            ),
        )
        .nonempty(
            "functions",
            Json::object(
                schemas
                    .functions()
                    .iter()
                    .map(|(name, schema)| (name, function(schema))),
            ),
        )
        .nonempty("resource_identity_schemas", Json::object(identities))
}

fn nesting(nesting: Nesting) -> &'static str {
    match nesting {
        Nesting::Single => "single",
        Nesting::Group => "group",
        Nesting::List => "list",
        Nesting::Set => "set",
        Nesting::Map => "map",
    }
}

fn describe(fields: Fields, description: &str, markdown: bool) -> Fields {
    fields.nonempty("description", description).set(
        "description_kind",
        if markdown { "markdown" } else { "plain" },
    )
}

fn attributes(block: &Block) -> Json {
    Json::object(
        block
            .attributes
            .iter()
            .map(|(name, schema)| (name, attribute(schema))),
    )
}

fn block(schema: &Block) -> Fields {
    let blocks = schema.blocks.iter().map(|(name, nested)| {
        let fields = Fields::new()
            .set("nesting_mode", nesting(nested.nesting))
            .set("block", block(&nested.block));
        (
            name,
            fields
                .nonempty("min_items", nested.min_items)
                .nonempty("max_items", nested.max_items),
        )
    });
    let fields = Fields::new()
        .nonempty("attributes", attributes(schema))
        .nonempty("block_types", Json::object(blocks))
        .nonempty("computed", schema.computed);
    describe(fields, &schema.description, schema.markdown)
        .nonempty("deprecated", schema.deprecated)
        .nonempty("deprecation_message", &schema.deprecation_message)
}

fn attribute(schema: &Attribute) -> Fields {
    let fields = match &schema.nested {
        None => Fields::new().set("type", &schema.ty),
        Some(nested) => {
            let inner = Fields::new().nonempty("attributes", attributes(&nested.attributes));
            Fields::new().set(
                "nested_type",
                inner.set("nesting_mode", nesting(nested.nesting)),
            )
        }
    };
    describe(fields, &schema.description, schema.markdown)
        .nonempty("deprecated", schema.deprecated)
        .nonempty("deprecation_message", &schema.deprecation_message)
        .nonempty("required", schema.required)
        .nonempty("optional", schema.optional)
        .nonempty("computed", schema.computed)
        .nonempty("sensitive", schema.sensitive)
        .nonempty("write_only", schema.write_only)
}

fn identity(schema: &IdentitySchema) -> Fields {
    let attributes = schema.block.attributes.iter().map(|(name, attribute)| {
        let fields = Fields::new()
            .set("type", &attribute.ty)
            .nonempty("description", &attribute.description);
        (
            name,
            fields
                .nonempty("required_for_import", attribute.required)
                .nonempty("optional_for_import", attribute.optional),
        )
    });
    Fields::new()
        .set("version", schema.version)
        .nonempty("attributes", Json::object(attributes))
}

fn function(schema: &FunctionSchema) -> Fields {
    let parameter = |parameter: &Parameter| {
        Fields::new()
            .nonempty("name", &parameter.name)
            .nonempty("description", &parameter.description)
            .nonempty("is_nullable", parameter.allow_null)
            .set("type", &parameter.ty)
    };
    Fields::new()
        .nonempty("description", &schema.description)
        .nonempty("summary", &schema.summary)
        .nonempty("deprecation_message", &schema.deprecation)
        .set("return_type", &schema.returns)
        .nonempty(
            "parameters",
            Json::array(schema.parameters.iter().map(parameter)),
        )
        .optional(
            "variadic_parameter",
            schema.variadic.as_ref().map(parameter),
        )
}
