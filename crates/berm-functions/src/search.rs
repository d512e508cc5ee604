//! Functions that look through values for one that passes a test.

use std::collections::HashSet;

use berm_value::ops::are_equal;
use berm_value::{Type, Value, View, convert, unify};

use crate::call::{Call, CallError, Result};
use crate::function::Kind::{Any, Bool, List, Num};
use crate::function::{Function, any, param};

pub const FUNCTIONS: &[Function] = &[
    Function::new("alltrue", &[param("list", List(&Bool))], Bool, all_true),
    Function::new("anytrue", &[param("list", List(&Bool))], Bool, |c| {
        Ok(any_true(c.items(0)?.iter().map(truth)))
    }),
    Function::new("coalesce", &[], Any, coalesce).variadic(any("vals").or_anything()),
    Function::new("coalescelist", &[], Any, coalesce_list).variadic(any("vals").or_anything()),
    Function::new("contains", &[any("list"), any("value")], Bool, contains),
    Function::new("index", &[any("list"), any("value")], Num, index),
    Function::generic(
        "matchkeys",
        &[
            param("values", List(&Any)),
            param("keys", List(&Any)),
            param("searchset", List(&Any)),
        ],
        |c| key_type(c).map(|_| c.ty(0)),
        match_keys,
    ),
];

/// Null counts as false, and unknown gives `None`.
fn truth(value: &Value) -> Option<bool> {
    value.is_known().then(|| value.as_bool() == Some(true))
}

fn all_true(call: &Call) -> Result {
    let answer = call
        .items(0)?
        .iter()
        .map(truth)
        .find(|truth| *truth != Some(true))
        .unwrap_or(Some(true));
    Ok(answer.map_or(Value::unknown(Type::Bool), Value::bool))
}

fn any_true(answers: impl Iterator<Item = Option<bool>>) -> Value {
    let mut result = Value::bool(false);
    for answer in answers {
        match answer {
            Some(true) => return Value::bool(true),
            Some(false) => {}
            None => result = Value::unknown(Type::Bool),
        }
    }
    result
}

fn coalesce(call: &Call) -> Result {
    call.arg(0)?;
    let types: Vec<Type> = call.args.iter().map(Value::ty).collect();
    let ty =
        unify(&types).ok_or_else(|| CallError::new("all arguments must have the same type"))?;
    // Terraform passes over an argument that does not convert.
    for arg in call.args.iter().filter_map(|arg| convert(arg, &ty).ok()) {
        if !arg.is_known() {
            return Ok(Value::unknown(ty));
        }
        if !arg.is_null() && arg.as_str() != Some("") {
            return Ok(arg);
        }
    }
    Err(CallError::new("every argument is null or an empty string"))
}

fn coalesce_list(call: &Call) -> Result {
    for index in
        (0..call.args.len()).take_while(|index| call.arg(*index).is_ok_and(Value::is_known))
    {
        call.indexed_type(index)?;
    }
    for (index, arg) in call.args.iter().enumerate() {
        match arg.view() {
            View::Unknown => return Ok(Value::dynamic()),
            View::Null => {}
            _ if call.items(index)?.is_empty() => {}
            _ => return Ok(arg.clone()),
        }
    }
    Err(CallError::new("every argument is null or empty"))
}

fn contains(call: &Call) -> Result {
    let wanted = call.arg(1)?;
    Ok(any_true(
        call.items(0)?.iter().map(|item| are_equal(wanted, item)),
    ))
}

fn index(call: &Call) -> Result {
    call.indexed_type(0)?;
    for (position, item) in call.items(0)?.iter().enumerate() {
        match are_equal(item, call.arg(1)?) {
            None => return Ok(Value::unknown(Type::Number)),
            Some(true) => return Ok(Value::number(position)),
            Some(false) => {}
        }
    }
    Err(CallError::new("the value is not in the list"))
}

fn key_type(call: &Call) -> Result<Type> {
    unify(&[call.ty(1), call.ty(2)])
        .ok_or_else(|| CallError::at(2, "the search set must have the type of the keys"))
}

fn match_keys(call: &Call) -> Result {
    let ty = key_type(call)?;
    if call.items(0)?.len() != call.items(1)?.len() {
        return Err(CallError::at(1, "there must be as many keys as values"));
    }
    if !call.is_wholly_known() && !call.items(2)?.is_empty() {
        return Ok(Value::unknown(call.ty(0)));
    }
    let keys = convert(call.arg(1)?, &ty)?;
    let wanted = convert(call.arg(2)?, &ty)?;
    let wanted: HashSet<&Value> = wanted.as_seq().unwrap_or_default().iter().collect();
    let pairs = keys.as_seq().unwrap_or_default().iter().zip(call.items(0)?);
    Ok(call.arg(0)?.with_items(
        pairs
            .filter(|(key, _)| wanted.contains(key))
            .map(|(_, value)| value.clone())
            .collect(),
    ))
}
