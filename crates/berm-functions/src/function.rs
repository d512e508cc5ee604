//! How a function is declared, and the rules that every call follows.

use berm_value::{Marks, Type, Value, convert};

use crate::Context;
use crate::call::{Call, CallError, Result};

/// A type that can be written in a constant.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Kind {
    Any,
    Bool,
    Num,
    Text,
    List(&'static Kind),
    Set(&'static Kind),
    Map(&'static Kind),
}

impl Kind {
    pub fn ty(self) -> Type {
        match self {
            Kind::Any => Type::Dynamic,
            Kind::Bool => Type::Bool,
            Kind::Num => Type::Number,
            Kind::Text => Type::String,
            Kind::List(element) => Type::list(element.ty()),
            Kind::Set(element) => Type::set(element.ty()),
            Kind::Map(element) => Type::map(element.ty()),
        }
    }
}

/// A parameter. Unless it says otherwise, the function never sees a null, unknown or marked argument in its place.
#[derive(Clone, Copy, Debug)]
pub struct Param {
    pub name: &'static str,
    pub takes_null: bool,
    kind: Kind,
    takes_unknown: bool,
    takes_untyped: bool,
    takes_marks: bool,
}

pub(crate) const fn param(name: &'static str, kind: Kind) -> Param {
    Param {
        name,
        kind,
        takes_null: false,
        takes_unknown: false,
        takes_untyped: false,
        takes_marks: false,
    }
}

pub(crate) const fn text(name: &'static str) -> Param {
    param(name, Kind::Text)
}

pub(crate) const fn number(name: &'static str) -> Param {
    param(name, Kind::Num)
}

pub(crate) const fn any(name: &'static str) -> Param {
    param(name, Kind::Any)
}

impl Param {
    pub fn ty(&self) -> Type {
        self.kind.ty()
    }

    /// Null is passed on instead of refused.
    pub(crate) const fn or_null(self) -> Param {
        Param {
            takes_null: true,
            ..self
        }
    }

    /// An unknown argument is passed on instead of making the result unknown.
    pub(crate) const fn or_unknown(self) -> Param {
        Param {
            takes_unknown: true,
            ..self
        }
    }

    /// An argument of no type is passed on instead of making even the result's type unknown.
    pub(crate) const fn or_untyped(self) -> Param {
        Param {
            takes_untyped: true,
            ..self
        }
    }

    /// Marks stay on the argument, and the function must carry them to its result. Otherwise they all go on the result.
    pub(crate) const fn or_marked(self) -> Param {
        Param {
            takes_marks: true,
            ..self
        }
    }

    /// The function sees whatever is passed, without marks.
    pub(crate) const fn or_anything(self) -> Param {
        self.or_null().or_unknown().or_untyped()
    }
}

#[derive(Clone, Copy, Debug)]
enum Returns {
    Always(Kind),
    Depends(fn(&Call) -> Result<Type>),
}

/// What a function's result depends on besides its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reads {
    Files,
    /// Whatever its provider looks at.
    Provider,
}

#[derive(Clone, Copy, Debug)]
pub struct Function {
    pub name: &'static str,
    pub params: &'static [Param],
    /// The parameter for any number of further arguments.
    pub rest: Option<Param>,
    /// `None` also for those that are unknown until the apply, such as `uuid`, and for `abspath` and `pathexpand`,
    /// whose results belong to the machine that applies.
    pub reads: Option<Reads>,
    returns: Returns,
    may_return_null: bool,
    run: fn(&Call) -> Result,
}

impl Function {
    pub(crate) const fn new(
        name: &'static str,
        params: &'static [Param],
        returns: Kind,
        run: fn(&Call) -> Result,
    ) -> Function {
        Function {
            name,
            params,
            rest: None,
            reads: None,
            returns: Returns::Always(returns),
            may_return_null: false,
            run,
        }
    }

    /// A function whose result type depends on its arguments. `returns` takes the place of `run` when one is unknown.
    pub(crate) const fn generic(
        name: &'static str,
        params: &'static [Param],
        returns: fn(&Call) -> Result<Type>,
        run: fn(&Call) -> Result,
    ) -> Function {
        Function {
            returns: Returns::Depends(returns),
            ..Function::new(name, params, Kind::Any, run)
        }
    }

    pub(crate) const fn variadic(self, rest: Param) -> Function {
        Function {
            rest: Some(rest),
            ..self
        }
    }

    pub(crate) const fn reading(self, reads: Reads) -> Function {
        Function {
            reads: Some(reads),
            ..self
        }
    }

    /// Withdraws the promise that an unknown result is not null.
    pub(crate) const fn nullable(self) -> Function {
        Function {
            may_return_null: true,
            ..self
        }
    }

    /// `Dynamic` if it depends on the arguments.
    pub fn result_type(&self) -> Type {
        match self.returns {
            Returns::Always(kind) => kind.ty(),
            Returns::Depends(_) => Type::Dynamic,
        }
    }

    /// The parameter that takes the argument at `index`.
    pub fn param(&self, index: usize) -> Option<&Param> {
        self.params.get(index).or(self.rest.as_ref())
    }

    /// Counts and converts the arguments, and runs the function if enough of them is known.
    pub fn call(&self, context: &Context, args: Vec<Value>) -> Result {
        if let Some(missing) = self.params.get(args.len()) {
            return Err(CallError::new(format!(
                "an argument for {:?} is missing",
                missing.name
            )));
        }
        let secret = args.iter().any(|arg| !arg.deep_marks().is_empty());
        let mut call = Call {
            context,
            args: Vec::with_capacity(args.len()),
            secret,
        };
        let mut marks = Marks::NONE;
        let mut unknown = false;
        let mut untyped = false;
        for (index, arg) in args.iter().enumerate() {
            let too_many = || {
                CallError::at(
                    index,
                    format!("only {} arguments are expected", self.params.len()),
                )
            };
            let param = self.param(index).ok_or_else(too_many)?;
            let mut arg = convert(arg, &param.ty())
                .map_err(|error| CallError::at(index, error.to_string()))?;
            if arg.is_null() && !param.takes_null && !untyped {
                return Err(CallError::at(index, "the argument must not be null"));
            }
            unknown |= !arg.is_known() && !param.takes_unknown;
            untyped |=
                !param.takes_untyped && (arg.is_null() || !arg.is_known()) && arg.ty().is_dynamic();
            if !param.takes_marks {
                marks |= arg.deep_marks();
                arg = arg.unmarked_deep();
            }
            call.args.push(arg);
        }
        let result = match self.returns {
            _ if untyped => Value::dynamic(),
            Returns::Always(kind) if unknown => Value::unknown(kind.ty()),
            Returns::Depends(returns) if unknown => Value::unknown(returns(&call)?),
            _ => (self.run)(&call)?,
        };
        result.check_size()?;
        Ok(if self.may_return_null {
            result
        } else {
            result.not_null()
        }
        .with_marks(marks))
    }
}
