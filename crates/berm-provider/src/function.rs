//! The signature of a provider's function, and the checks that come before a call.

use berm_value::{Type, Value, convert};

use crate::ProviderDiagnostic;

#[derive(Clone, Debug)]
pub struct FunctionSchema {
    pub parameters: Vec<Parameter>,
    pub variadic: Option<Parameter>,
    pub returns: Type,
    pub summary: String,
    pub description: String,
    /// Why the function is deprecated; empty if it is not.
    pub deprecation: String,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    pub ty: Type,
    pub allow_null: bool,
    pub allow_unknown: bool,
    pub description: String,
}

impl FunctionSchema {
    /// The parameter for each argument in turn.
    pub(crate) fn each_parameter(&self) -> impl Iterator<Item = &Parameter> {
        self.parameters.iter().chain(self.variadic.iter().cycle())
    }

    /// The arguments, unmarked and converted, or `None` if an unknown one makes the result unknown.
    pub(crate) fn prepare(&self, arguments: &[Value]) -> Result<Option<Vec<Value>>, FunctionError> {
        let wanted = self.parameters.len();
        let given = arguments.len();
        if given < wanted || (given > wanted && self.variadic.is_none()) {
            let bound = if self.variadic.is_some() {
                "at least "
            } else {
                ""
            };
            let plural = if wanted == 1 { "" } else { "s" };
            return Err(FunctionError::new(format!(
                "it takes {bound}{wanted} argument{plural}, and got {given}"
            )));
        }
        let mut known = true;
        let mut prepared = Vec::with_capacity(given);
        for (index, (argument, parameter)) in
            arguments.iter().zip(self.each_parameter()).enumerate()
        {
            let value = convert(argument, &parameter.ty)
                .map_err(|error| FunctionError::at(index, error.to_string()))?;
            if value.is_null() && !parameter.allow_null {
                return Err(FunctionError::at(
                    index,
                    format!("the argument {:?} must not be null", parameter.name),
                ));
            }
            known &= parameter.allow_unknown || value.is_wholly_known();
            prepared.push(value.unmarked_deep());
        }
        Ok(known.then_some(prepared))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FunctionError {
    pub argument: Option<usize>,
    pub message: String,
}

impl FunctionError {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self {
            argument: None,
            message: message.into(),
        }
    }

    pub(crate) fn at(argument: usize, message: impl Into<String>) -> Self {
        Self {
            argument: Some(argument),
            message: message.into(),
        }
    }
}

impl From<ProviderDiagnostic> for FunctionError {
    fn from(error: ProviderDiagnostic) -> Self {
        Self::new(error.to_string())
    }
}
