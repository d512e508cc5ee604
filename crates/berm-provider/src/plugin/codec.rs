//! Between berm's values and the messages that carry them.

use std::time::{Duration, UNIX_EPOCH};

use berm_diagnostic::Severity;
use berm_value::{Path, Step, Type, Value, json, msgpack};

use super::{Result, wire};
use crate::{Lease, ProviderDiagnostic, RawState, RemoteObject, Reply, ResourceSchema};

pub const CAPABILITIES: Option<wire::ClientCapabilities> = Some(wire::ClientCapabilities {
    write_only: true,
    computed_blocks: true,
});

pub fn encode(value: &Value, ty: &Type) -> Result<wire::Encoded> {
    let msgpack = msgpack::encode(&value.unmarked_deep(), ty).map_err(|error| {
        ProviderDiagnostic::error(
            "Value does not fit the provider's schema",
            error.to_string(),
        )
    })?;
    Ok(wire::Encoded {
        msgpack,
        json: Vec::new(),
    })
}

/// A message without a value means null.
pub fn decode(encoded: Option<wire::Encoded>, ty: &Type) -> Result<Value> {
    let wire::Encoded { msgpack, json } = encoded.unwrap_or_default();
    let value = match (msgpack.is_empty(), json.is_empty()) {
        (false, _) => msgpack::decode(&msgpack, ty),
        (true, false) => json::decode(&String::from_utf8_lossy(&json), ty),
        (true, true) => Ok(Value::null(ty.clone())),
    };
    value.map_err(|error| nonsense(&format!("Its value does not fit its own schema: {error}.")))
}

pub fn nonsense(what: &str) -> ProviderDiagnostic {
    ProviderDiagnostic::error(
        "Provider sent an invalid answer",
        format!("{what} This is a fault in the provider."),
    )
}

pub fn encode_identity(
    identity: Option<&Value>,
    schema: &ResourceSchema,
) -> Result<Option<wire::Identity>> {
    let both = identity
        .filter(|value| !value.is_null())
        .zip(schema.identity.as_ref());
    both.map(|(value, schema)| {
        Ok(wire::Identity {
            data: Some(encode(value, &schema.block.ty())?),
        })
    })
    .transpose()
}

pub fn decode_identity(
    identity: Option<wire::Identity>,
    schema: &ResourceSchema,
) -> Result<Option<Value>> {
    let Some((identity, schema)) = identity.zip(schema.identity.as_ref()) else {
        return Ok(None);
    };
    Ok(Some(decode(identity.data, &schema.block.ty())?).filter(|value| !value.is_null()))
}

pub fn object(
    schema: &ResourceSchema,
    state: Option<wire::Encoded>,
    private: Vec<u8>,
    identity: Option<wire::Identity>,
) -> Result<RemoteObject> {
    Ok(RemoteObject {
        value: decode(state, &schema.block.ty())?,
        private,
        identity: decode_identity(identity, schema)?,
    })
}

pub fn stored(state: RawState) -> Option<wire::Stored> {
    Some(match state {
        RawState::Json(text) => wire::Stored {
            json: text.into(),
            ..wire::Stored::default()
        },
        RawState::Flatmap(map) => wire::Stored {
            flatmap: map.clone(),
            ..wire::Stored::default()
        },
    })
}

pub fn lease(private: Vec<u8>, renew_at: Option<wire::Timestamp>) -> Lease {
    let time = |stamp: wire::Timestamp| {
        let nanos = Duration::from_nanos(stamp.nanos.try_into().ok()?);
        UNIX_EPOCH
            .checked_add(Duration::from_secs(stamp.seconds.try_into().ok()?))?
            .checked_add(nanos)
    };
    Lease {
        private,
        renew_at: renew_at.and_then(time),
    }
}

/// A step that selects nothing, as into a set, ends the path.
pub fn path(path: wire::AttributePath) -> Path {
    let step = |step: wire::PathStep| {
        (step.attribute.map(|name| Step::Attr(name.into())))
            .or_else(|| step.key.map(|key| Step::Index(Value::string(key))))
            .or_else(|| step.index.map(|index| Step::Index(Value::number(index))))
    };
    Path(path.steps.into_iter().map_while(step).collect())
}

pub fn diagnostics(diagnostics: Vec<wire::Diagnostic>) -> Vec<ProviderDiagnostic> {
    let convert = |diagnostic: wire::Diagnostic| ProviderDiagnostic {
        severity: if diagnostic.severity == wire::SEVERITY_WARNING {
            Severity::Warning
        } else {
            Severity::Error
        },
        summary: diagnostic.summary,
        detail: diagnostic.detail,
        path: diagnostic.path.map(path).filter(|path| !path.0.is_empty()),
    };
    diagnostics.into_iter().map(convert).collect()
}

/// Decodes the value unless the provider has reported an error.
pub fn reply<T>(
    complaints: Vec<wire::Diagnostic>,
    value: impl FnOnce() -> Result<T>,
) -> Result<Reply<T>> {
    let mut reply = Reply {
        value: None,
        diagnostics: diagnostics(complaints),
    };
    if !reply.has_errors() {
        reply.value = value().map_err(|error| reply.diagnostics.push(error)).ok();
    }
    Ok(reply)
}

pub fn refuse_deferral(deferred: Option<()>) -> Result<()> {
    deferred.map_or(Ok(()), |()| {
        Err(nonsense(
            "It put the work off to a later run, which berm had not allowed.",
        ))
    })
}
