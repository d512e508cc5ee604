//! The parameters and results of all built-in functions, for programs that ask.

use berm_functions::Param;
use berm_value::Type;

pub struct Signature {
    pub name: &'static str,
    pub parameters: Vec<Parameter>,
    pub variadic: Option<Parameter>,
    pub returns: Type,
}

pub struct Parameter {
    pub name: &'static str,
    pub ty: Type,
    pub is_nullable: bool,
}

/// The signatures of the built-in functions, in order of name.
pub fn signatures() -> Vec<Signature> {
    let any = |name| Parameter {
        name,
        ty: Type::Dynamic,
        is_nullable: false,
    };
    let text = |name| Parameter {
        ty: Type::String,
        ..any(name)
    };
    let fixed = |name, parameters, returns| Signature {
        name,
        parameters,
        variadic: None,
        returns,
    };
    let mut all = vec![
        fixed("can", vec![any("expression")], Type::Bool),
        fixed(
            "convert",
            vec![
                Parameter {
                    is_nullable: true,
                    ..any("value")
                },
                any("type"),
            ],
            Type::Dynamic,
        ),
        fixed(
            "templatefile",
            vec![text("path"), any("vars")],
            Type::Dynamic,
        ),
        fixed(
            "templatestring",
            vec![text("template"), any("vars")],
            Type::String,
        ),
        Signature {
            variadic: Some(any("expressions")),
            ..fixed("try", Vec::new(), Type::Dynamic)
        },
    ];
    let parameter = |param: &Param| Parameter {
        name: param.name,
        ty: param.ty(),
        is_nullable: param.takes_null,
    };
    for function in berm_functions::names().filter_map(berm_functions::lookup) {
        all.push(Signature {
            name: function.name,
            parameters: function.params.iter().map(parameter).collect(),
            variadic: function.rest.as_ref().map(parameter),
            returns: function.result_type(),
        });
    }
    all.sort_by_key(|signature| signature.name);
    all
}
