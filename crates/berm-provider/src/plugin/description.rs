//! A provider's schemas as it sent them, which is also how the cache keeps them.
//!
//! Indexing finds where each type's bytes lie without copying or decoding them.

use std::collections::BTreeMap;
use std::sync::Arc;

use berm_value::schema::{Attribute, Block, NestedBlock, NestedObject, Nesting};
use berm_value::{Str, Type, json};
use prost::Message;
use prost::bytes::{Buf, Bytes};

use super::connection::{Connection, Protocol};
use super::{codec, wire::schema as wire};
use crate::schemas::Lazy;
use crate::{
    Capabilities, FunctionSchema, IdentitySchema, Parameter, ProviderDiagnostic, ResourceSchema,
    Schemas,
};

/// Real schemas nest blocks about twenty deep at most.
const MAX_NESTING: usize = 100;

type Result<T> = std::result::Result<T, String>;

#[derive(Message)]
pub struct Description {
    #[prost(uint64, tag = "1")]
    pub(super) protocol: u64,
    #[prost(message, required, tag = "2")]
    pub(super) schemas: wire::ProviderSchemas,
    #[prost(message, repeated, tag = "3")]
    pub(super) identities: Vec<wire::Named>,
}

impl Description {
    pub async fn fetch(connection: &Connection) -> super::Result<Self> {
        let schemas: wire::ProviderSchemas = connection.call("GetProviderSchema", ()).await?;
        let identities: wire::IdentitySchemas = connection
            .call_if_present("GetResourceIdentitySchemas")
            .await?;
        let complaints =
            codec::diagnostics([schemas.diagnostics.clone(), identities.diagnostics].concat());
        match complaints.into_iter().find(ProviderDiagnostic::is_error) {
            Some(error) => Err(error),
            None => Ok(Self {
                protocol: connection.protocol as u64,
                schemas,
                identities: identities.identities,
            }),
        }
    }

    /// Go sends a map's entries in random order. Sorted, the same schemas are the same bytes.
    pub fn sorted(mut self) -> Self {
        let wire::ProviderSchemas {
            managed,
            data,
            ephemeral,
            lists,
            actions,
            functions,
            ..
        } = &mut self.schemas;
        for entries in [
            managed,
            data,
            ephemeral,
            lists,
            actions,
            functions,
            &mut self.identities,
        ] {
            entries.sort_by(|a, b| a.name.cmp(&b.name));
        }
        self
    }

    /// A checksum, then the message.
    pub fn to_entry(&self) -> Vec<u8> {
        let message = self.encode_to_vec();
        [crc32fast::hash(&message).to_be_bytes().as_slice(), &message].concat()
    }

    pub fn from_entry(mut entry: Bytes) -> Option<Self> {
        let checksum = entry.try_get_u32().ok()?;
        (crc32fast::hash(&entry) == checksum).then(|| Self::decode(entry).ok())?
    }

    pub fn index(&self) -> Result<Schemas> {
        let protocol = Protocol::numbered(self.protocol).ok_or("its protocol is not known")?;
        let identities: BTreeMap<_, _> = self
            .identities
            .iter()
            .map(|named| (&named.name, &named.message))
            .collect();
        let index = |types: &[wire::Named], managed: bool| {
            let entry = |wire::Named { name, message }: &wire::Named| {
                let identity = if managed {
                    identities.get(name).map(|&bytes| bytes.clone())
                } else {
                    None
                };
                let message = message.clone();
                (
                    name.clone(),
                    Lazy::new(move || resource(protocol, &message, identity.as_ref())),
                )
            };
            types.iter().map(entry).collect()
        };
        let only_block =
            |bytes| resource(protocol, bytes, None).map(|schema| Arc::new(schema.block));
        let all = &self.schemas;
        let functions = all
            .functions
            .iter()
            .map(|named| Ok((named.name.clone(), function(&named.message)?)));
        let declared = all.capabilities.clone().unwrap_or_default();
        Ok(Schemas {
            provider: only_block(&all.provider)?,
            provider_meta: all.provider_meta.as_ref().map(only_block).transpose()?,
            managed: index(&all.managed, true),
            data: index(&all.data, false),
            ephemeral: index(&all.ephemeral, false),
            lists: index(&all.lists, false),
            actions: all
                .actions
                .iter()
                .map(|named| (named.name.clone(), action(protocol, named.message.clone())))
                .collect(),
            functions: functions.collect::<Result<_>>()?,
            capabilities: Capabilities {
                plan_destroy: declared.plan_destroy,
                get_provider_schema_optional: declared.get_provider_schema_optional,
                move_resource_state: declared.move_resource_state,
                generate_resource_config: declared.generate_resource_config,
            },
        })
    }
}

fn decode<M: Message + Default>(bytes: &Bytes) -> Result<M> {
    M::decode(bytes.clone()).map_err(|error| error.to_string())
}

fn decode_type(json: &str) -> Result<Type> {
    json::decode_type(json).map_err(|error| format!("the type {json} is not valid: {error}"))
}

fn version(number: i64) -> Result<u64> {
    u64::try_from(number).map_err(|_| "its version is negative".to_owned())
}

fn resource(protocol: Protocol, bytes: &Bytes, identity: Option<&Bytes>) -> Result<ResourceSchema> {
    let schema: wire::Schema = decode(bytes)?;
    Ok(ResourceSchema {
        version: version(schema.version)?,
        block: block(protocol, decode(&schema.block)?, 0)?,
        identity: identity.map(identity_schema).transpose()?,
    })
}

fn action(protocol: Protocol, bytes: Bytes) -> Lazy {
    Lazy::new(move || {
        resource(
            protocol,
            &decode::<wire::ActionSchema>(&bytes)?.schema,
            None,
        )
    })
}

fn block(protocol: Protocol, message: wire::Block, depth: usize) -> Result<Block> {
    if depth > MAX_NESTING {
        return Err(format!("it nests more than {MAX_NESTING} levels deep"));
    }
    let nested = |nested: wire::NestedBlock| {
        let block = block(protocol, decode(&nested.block)?, depth + 1)?;
        let [min_items, max_items] =
            [nested.min_items, nested.max_items].map(|n| usize::try_from(n).unwrap_or(0));
        Ok((
            nested.name.into(),
            NestedBlock {
                nesting: nesting(nested.nesting)?,
                block,
                min_items,
                max_items,
            },
        ))
    };
    Ok(Block {
        attributes: message
            .attributes
            .iter()
            .map(|bytes| attribute(protocol, bytes, depth))
            .collect::<Result<_>>()?,
        blocks: message
            .blocks
            .into_iter()
            .map(nested)
            .collect::<Result<_>>()?,
        description: message.description,
        markdown: message.description_kind == wire::MARKDOWN,
        deprecated: message.deprecated,
        deprecation_message: message.deprecation_message,
        computed: message.computed,
        ..Block::default()
    })
}

fn attribute(protocol: Protocol, bytes: &Bytes, depth: usize) -> Result<(Str, Attribute)> {
    let start: wire::Attribute = decode(bytes)?;
    let end = match protocol {
        Protocol::V6 => decode(bytes)?,
        Protocol::V5 => {
            let wire::AttributeEnd5 {
                write_only,
                deprecation_message,
            } = decode(bytes)?;
            wire::AttributeEnd6 {
                nested: None,
                write_only,
                deprecation_message,
            }
        }
    };
    let nested = end.nested.map(|object| -> Result<_> {
        let attributes = wire::Block {
            attributes: object.attributes,
            ..wire::Block::default()
        };
        Ok(NestedObject {
            nesting: nesting(object.nesting)?,
            attributes: block(protocol, attributes, depth + 1)?,
        })
    });
    let nested = nested.transpose()?;
    let attribute = Attribute {
        ty: nested
            .as_ref()
            .map_or_else(|| decode_type(&start.type_json), |nested| Ok(nested.ty()))?,
        nested,
        required: start.required,
        optional: start.optional,
        computed: start.computed,
        sensitive: start.sensitive,
        write_only: end.write_only,
        description: start.description,
        markdown: start.description_kind == wire::MARKDOWN,
        deprecated: start.deprecated,
        deprecation_message: end.deprecation_message,
    };
    Ok((start.name.into(), attribute))
}

fn nesting(number: i32) -> Result<Nesting> {
    Ok(match number {
        1 => Nesting::Single,
        2 => Nesting::List,
        3 => Nesting::Set,
        4 => Nesting::Map,
        5 => Nesting::Group,
        _ => return Err(format!("the nesting mode {number} is not known")),
    })
}

fn identity_schema(bytes: &Bytes) -> Result<IdentitySchema> {
    let schema: wire::IdentitySchema = decode(bytes)?;
    let attribute = |wire::IdentityAttribute {
                         name,
                         type_json,
                         required_for_import: required,
                         description,
                     }| {
        let ty = decode_type(&type_json)?;
        Ok((
            name.into(),
            Attribute {
                ty,
                required,
                optional: !required,
                description,
                ..Attribute::default()
            },
        ))
    };
    let attributes = schema
        .attributes
        .into_iter()
        .map(attribute)
        .collect::<Result<_>>()?;
    Ok(IdentitySchema {
        version: version(schema.version)?,
        block: Block {
            attributes,
            ..Block::default()
        },
    })
}

fn function(bytes: &Bytes) -> Result<FunctionSchema> {
    let function: wire::Function = decode(bytes)?;
    let parameter = |wire::Parameter {
                         name,
                         type_json,
                         allow_null,
                         allow_unknown,
                         description,
                     }|
     -> Result<_> {
        Ok(Parameter {
            name,
            ty: decode_type(&type_json)?,
            allow_null,
            allow_unknown,
            description,
        })
    };
    Ok(FunctionSchema {
        parameters: function
            .parameters
            .into_iter()
            .map(parameter)
            .collect::<Result<_>>()?,
        variadic: function.variadic.map(parameter).transpose()?,
        returns: decode_type(&function.returns.unwrap_or_default().type_json)?,
        summary: function.summary,
        description: function.description,
        deprecation: function.deprecation_message,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_is_computed_if_its_field_8_is_set() {
        for (bytes, computed) in [(&[8 << 3, 1][..], true), (&[], false)] {
            let message = decode(&Bytes::from_static(bytes)).unwrap();
            assert_eq!(block(Protocol::V6, message, 0).unwrap().computed, computed);
        }
    }
}
