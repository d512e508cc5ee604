//! The input of a run.

/// The values given for the root module's variables, before defaults and conversion.
pub type Variables = std::collections::BTreeMap<berm_value::Str, berm_value::Value>;
