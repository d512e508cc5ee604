//! The built-in functions of the language, one module for each family.
//!
//! A function declares its parameters, and [`Function::call`] deals with nulls, unknowns and marks for all of them.
//! Those that take expressions instead of values (`try`, `can`, `convert` and the templates) are in `berm-lang`.

mod call;
mod charsets;
mod cidr;
mod context;
mod conversion;
mod crypto;
mod csv;
mod datetime;
mod encoding;
mod files;
mod fileset;
mod format;
mod function;
mod gzip;
mod hashes;
mod lists;
mod maps;
mod numbers;
mod path_text;
mod paths;
mod regex;
mod search;
mod sensitive;
mod sets;
mod strings;
#[cfg(test)]
mod tests;
mod yaml;

use std::collections::BTreeMap;
use std::sync::LazyLock;

pub use call::CallError;
pub use context::Context;
pub use function::{Function, Param, Reads};

static TABLE: LazyLock<BTreeMap<&str, &Function>> = LazyLock::new(|| {
    let families = [
        charsets::FUNCTIONS,
        cidr::FUNCTIONS,
        conversion::FUNCTIONS,
        crypto::FUNCTIONS,
        csv::FUNCTIONS,
        datetime::FUNCTIONS,
        encoding::FUNCTIONS,
        files::FUNCTIONS,
        fileset::FUNCTIONS,
        format::FUNCTIONS,
        gzip::FUNCTIONS,
        hashes::FUNCTIONS,
        lists::FUNCTIONS,
        maps::FUNCTIONS,
        numbers::FUNCTIONS,
        paths::FUNCTIONS,
        regex::FUNCTIONS,
        search::FUNCTIONS,
        sensitive::FUNCTIONS,
        sets::FUNCTIONS,
        strings::FUNCTIONS,
        yaml::FUNCTIONS,
    ];
    families
        .into_iter()
        .flatten()
        .map(|function| (function.name, function))
        .collect()
});

pub fn lookup(name: &str) -> Option<&'static Function> {
    TABLE.get(name).copied()
}

/// The names of all functions, in order.
pub fn names() -> impl Iterator<Item = &'static str> {
    TABLE.keys().copied()
}
