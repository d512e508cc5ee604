//! `providers schema -json`.

use super::write::{Object, compact, is_false, is_zero};
use crate::ProviderSchemas;
use berm_address::Mode;
use berm_provider::{FunctionSchema, IdentitySchema, Parameter, Schemas};
use berm_value::json::TypeJson;
use berm_value::schema::{Attribute, Block, Nesting};
use serde::Serialize;

pub fn schemas_json(schemas: &ProviderSchemas) -> String {
    #[derive(Serialize)]
    struct SchemasJson {
        format_version: &'static str,
        #[serde(skip_serializing_if = "Object::is_empty")]
        provider_schemas: Object<ProviderJson>,
    }
    let mut provider_schemas = Object::default();
    for (source, schemas) in schemas {
        provider_schemas.insert(source, ProviderJson::new(schemas));
    }
    compact(&SchemasJson {
        format_version: "1.0",
        provider_schemas,
    })
}

#[derive(Serialize)]
struct ProviderJson {
    provider: SchemaJson,
    #[serde(skip_serializing_if = "Object::is_empty")]
    resource_schemas: Object<SchemaJson>,
    #[serde(skip_serializing_if = "Object::is_empty")]
    data_source_schemas: Object<SchemaJson>,
    #[serde(skip_serializing_if = "Object::is_empty")]
    ephemeral_resource_schemas: Object<SchemaJson>,
    #[serde(skip_serializing_if = "Object::is_empty")]
    list_resource_schemas: Object<SchemaJson>,
    #[serde(skip_serializing_if = "Object::is_empty")]
    action_schemas: Object<SchemaJson>,
    #[serde(skip_serializing_if = "Object::is_empty")]
    functions: Object<FunctionJson>,
    #[serde(skip_serializing_if = "Object::is_empty")]
    resource_identity_schemas: Object<IdentityJson>,
}

impl ProviderJson {
    fn new(schemas: &Schemas) -> Self {
        let resources = |mode| {
            let names = schemas.type_names(mode);
            names.filter_map(move |name| Some((name, schemas.resource(mode, name)?)))
        };
        let of_mode = |mode| {
            resources(mode)
                .map(|(name, schema)| (name, SchemaJson::new(Some(schema.version), &schema.block)))
                .collect()
        };
        let lists = schemas.list_names().filter_map(|name| {
            let schema = schemas.list(name)?;
            Some((name, SchemaJson::new(Some(schema.version), &schema.block)))
        });
        let actions = schemas.action_names().filter_map(|name| {
            let schema = schemas.action(name)?;
            Some((name, SchemaJson::new(None, &schema.block)))
        });
        let mut functions = Object::default();
        for (name, schema) in schemas.functions().iter() {
            functions.insert(name, FunctionJson::new(schema));
        }
        let mut identities = Object::default();
        for (name, schema) in resources(Mode::Managed) {
            if let Some(identity) = &schema.identity {
                identities.insert(name, IdentityJson::new(identity));
            }
        }
        Self {
            provider: SchemaJson::new(Some(0), &schemas.provider()),
            resource_schemas: of_mode(Mode::Managed),
            data_source_schemas: of_mode(Mode::Data),
            ephemeral_resource_schemas: of_mode(Mode::Ephemeral),
            list_resource_schemas: lists.collect(),
            action_schemas: actions.collect(),
            functions,
            resource_identity_schemas: identities,
        }
    }
}

#[derive(Serialize)]
struct SchemaJson {
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<u64>,
    block: BlockJson,
}

impl SchemaJson {
    fn new(version: Option<u64>, block: &Block) -> Self {
        Self {
            version,
            block: BlockJson::new(block),
        }
    }
}

#[derive(Serialize)]
struct BlockJson {
    #[serde(skip_serializing_if = "Object::is_empty")]
    attributes: Object<AttributeJson>,
    #[serde(skip_serializing_if = "Object::is_empty")]
    block_types: Object<NestedBlockJson>,
    #[serde(skip_serializing_if = "is_false")]
    computed: bool,
    #[serde(flatten)]
    documentation: Documentation,
}

#[derive(Serialize)]
struct NestedBlockJson {
    nesting_mode: &'static str,
    block: BlockJson,
    #[serde(skip_serializing_if = "is_zero")]
    min_items: usize,
    #[serde(skip_serializing_if = "is_zero")]
    max_items: usize,
}

impl BlockJson {
    fn new(schema: &Block) -> Self {
        let mut block_types = Object::default();
        for (name, nested) in &schema.blocks {
            let nested = NestedBlockJson {
                nesting_mode: nesting_mode(nested.nesting),
                block: Self::new(&nested.block),
                min_items: nested.min_items,
                max_items: nested.max_items,
            };
            block_types.insert(name, nested);
        }
        Self {
            attributes: attributes(schema),
            block_types,
            computed: schema.computed,
            documentation: Documentation::new(
                &schema.description,
                schema.markdown,
                schema.deprecated,
                &schema.deprecation_message,
            ),
        }
    }
}

#[derive(Serialize)]
struct AttributeJson {
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    ty: Option<TypeJson>,
    #[serde(skip_serializing_if = "Option::is_none")]
    nested_type: Option<NestedTypeJson>,
    #[serde(flatten)]
    documentation: Documentation,
    #[serde(skip_serializing_if = "is_false")]
    required: bool,
    #[serde(skip_serializing_if = "is_false")]
    optional: bool,
    #[serde(skip_serializing_if = "is_false")]
    computed: bool,
    #[serde(skip_serializing_if = "is_false")]
    sensitive: bool,
    #[serde(skip_serializing_if = "is_false")]
    write_only: bool,
}

#[derive(Serialize)]
struct NestedTypeJson {
    #[serde(skip_serializing_if = "Object::is_empty")]
    attributes: Object<AttributeJson>,
    nesting_mode: &'static str,
}

impl AttributeJson {
    fn new(schema: &Attribute) -> Self {
        let nested_type = schema.nested.as_ref().map(|nested| NestedTypeJson {
            attributes: attributes(&nested.attributes),
            nesting_mode: nesting_mode(nested.nesting),
        });
        Self {
            ty: nested_type.is_none().then(|| TypeJson(schema.ty.clone())),
            nested_type,
            documentation: Documentation::new(
                &schema.description,
                schema.markdown,
                schema.deprecated,
                &schema.deprecation_message,
            ),
            required: schema.required,
            optional: schema.optional,
            computed: schema.computed,
            sensitive: schema.sensitive,
            write_only: schema.write_only,
        }
    }
}

fn attributes(block: &Block) -> Object<AttributeJson> {
    let attributes = block.attributes.iter();
    attributes
        .map(|(name, schema)| (name, AttributeJson::new(schema)))
        .collect()
}

fn nesting_mode(nesting: Nesting) -> &'static str {
    match nesting {
        Nesting::Single => "single",
        Nesting::Group => "group",
        Nesting::List => "list",
        Nesting::Set => "set",
        Nesting::Map => "map",
    }
}

/// What a provider says of a block or an attribute.
#[derive(Serialize)]
struct Documentation {
    #[serde(skip_serializing_if = "str::is_empty")]
    description: String,
    description_kind: &'static str,
    #[serde(skip_serializing_if = "is_false")]
    deprecated: bool,
    #[serde(skip_serializing_if = "str::is_empty")]
    deprecation_message: String,
}

impl Documentation {
    fn new(
        description: &str,
        is_markdown: bool,
        deprecated: bool,
        deprecation_message: &str,
    ) -> Self {
        Self {
            description: description.to_owned(),
            description_kind: if is_markdown { "markdown" } else { "plain" },
            deprecated,
            deprecation_message: deprecation_message.to_owned(),
        }
    }
}

#[derive(Serialize)]
struct IdentityJson {
    version: u64,
    #[serde(skip_serializing_if = "Object::is_empty")]
    attributes: Object<IdentityAttribute>,
}

#[derive(Serialize)]
struct IdentityAttribute {
    #[serde(rename = "type")]
    ty: TypeJson,
    #[serde(skip_serializing_if = "str::is_empty")]
    description: String,
    #[serde(skip_serializing_if = "is_false")]
    required_for_import: bool,
    #[serde(skip_serializing_if = "is_false")]
    optional_for_import: bool,
}

impl IdentityJson {
    fn new(schema: &IdentitySchema) -> Self {
        let mut attributes = Object::default();
        for (name, attribute) in &schema.block.attributes {
            let attribute = IdentityAttribute {
                ty: TypeJson(attribute.ty.clone()),
                description: attribute.description.clone(),
                required_for_import: attribute.required,
                optional_for_import: attribute.optional,
            };
            attributes.insert(name, attribute);
        }
        Self {
            version: schema.version,
            attributes,
        }
    }
}

#[derive(Serialize)]
struct FunctionJson {
    #[serde(skip_serializing_if = "str::is_empty")]
    description: String,
    #[serde(skip_serializing_if = "str::is_empty")]
    summary: String,
    #[serde(skip_serializing_if = "str::is_empty")]
    deprecation_message: String,
    return_type: TypeJson,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    parameters: Vec<ParameterJson>,
    #[serde(skip_serializing_if = "Option::is_none")]
    variadic_parameter: Option<ParameterJson>,
}

#[derive(Serialize)]
struct ParameterJson {
    #[serde(skip_serializing_if = "str::is_empty")]
    name: String,
    #[serde(skip_serializing_if = "str::is_empty")]
    description: String,
    #[serde(skip_serializing_if = "is_false")]
    is_nullable: bool,
    #[serde(rename = "type")]
    ty: TypeJson,
}

impl FunctionJson {
    fn new(schema: &FunctionSchema) -> Self {
        let parameter = |parameter: &Parameter| ParameterJson {
            name: parameter.name.to_string(),
            description: parameter.description.clone(),
            is_nullable: parameter.allow_null,
            ty: TypeJson(parameter.ty.clone()),
        };
        Self {
            description: schema.description.clone(),
            summary: schema.summary.clone(),
            deprecation_message: schema.deprecation.clone(),
            return_type: TypeJson(schema.returns.clone()),
            parameters: schema.parameters.iter().map(parameter).collect(),
            variadic_parameter: schema.variadic.as_ref().map(parameter),
        }
    }
}
