use berm_diagnostic::Source;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::format;

/// Each `_` stands for optional white space, and each `@` for an expression.
const SHAPES: [&str; 10] = [
    "[_@_,\n_@_]",
    "{_k_=_@\n_longer_=_@_}",
    "f(_@_,_@_)",
    "(_@_+_@_)",
    "(_@_?_@ : @_)",
    "(_-_@_*_!_@_)",
    "[_for _x _in _@ : @_]",
    "\"a  ${_@_} b${_@_}\"",
    "a[_@_].b[_@_]",
    "(_@_/* c  d */_==_@\n)",
];

fn expressions() -> impl Strategy<Value = String> {
    let leaves = prop::sample::select(&["1", "a.b", "\"s  t\"", "[_]", "{_}", "a[*].b"][..])
        .prop_map(str::to_owned);
    leaves.prop_recursive(3, 12, 2, |inner| {
        (prop::sample::select(&SHAPES[..]), inner.clone(), inner)
            .prop_map(|(shape, first, second)| shape.replacen('@', &first, 1).replace('@', &second))
    })
}

fn formatted(text: &str) -> String {
    format(&Source::new("x", text)).unwrap()
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn only_spacing_changes_and_any_spacing_gives_one_result(
        expression in expressions(),
        gaps in prop::collection::vec("[ \t]{0,3}", 1..9),
    ) {
        let text = format!("_b \"l\"_{{\n_a_=_{expression}\n_other_=_1\n_}}\n");
        let spaced: String = text.split('_').zip(gaps.iter().cycle()).flat_map(|(part, gap)| [part, gap]).collect();
        let result = formatted(spaced.trim_end_matches([' ', '\t']));
        prop_assert_eq!(&result, &formatted(&text.replace('_', "")));
        prop_assert_eq!(&result, &formatted(&result));
        prop_assert_eq!(result.replace(' ', ""), text.replace([' ', '_'], ""));
        for kept in ["\"s  t\"", "\"a  $", "/* c  d */"] {
            prop_assert_eq!(result.matches(kept).count(), text.matches(kept).count());
        }
    }
}
