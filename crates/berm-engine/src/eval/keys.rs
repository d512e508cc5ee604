//! Works out which instances a reference picks.

use super::{Each, Frame, Walk};
use berm_address::InstanceKey;
use berm_config::{Node, NodeId, Repetition, Subscript, instance_key};
use berm_value::{Type, Value, convert};

/// The keys by which one instance of `node` refers to `need`, a resource or a part of a called module. `None` if it
/// may use any, which is the safe answer for a key that cannot be evaluated.
pub(crate) fn keys_used(
    walk: &Walk,
    node: &Node,
    need: NodeId,
    frame: &Frame,
    each: &Each,
) -> Option<Vec<InstanceKey>> {
    let target = walk.engine.graph.node(need);
    let repetition = match target.block() {
        Some(block) => &block.repetition,
        None => &walk.engine.config.call(&target.module)?.repetition,
    };
    let key_type = match repetition {
        Repetition::Single => return None,
        Repetition::Count(_) => Type::Number,
        Repetition::ForEach(_) => Type::String,
    };
    let mut keys = Vec::new();
    for subscript in node.subscripts.get(&need)? {
        let value = match (subscript, &each.key) {
            (Subscript::Computed(expr), _) => {
                berm_lang::evaluate(expr, &walk.scope(frame, each)).ok()?
            }
            (Subscript::Constant(InstanceKey::Int(index)), _) => Value::number(*index),
            (Subscript::Constant(InstanceKey::Str(name)), _)
            | (Subscript::Own, InstanceKey::Str(name)) => Value::from(name.clone()),
            _ => return None,
        };
        keys.push(instance_key(&convert(&value, &key_type).ok()?)?);
    }
    Some(keys)
}
