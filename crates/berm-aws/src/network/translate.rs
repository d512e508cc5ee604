//! Has each kind of resource state its facts.

use super::aliases::Aliases;
use super::resource::Resource;
use super::scene::Scene;
use super::{acls, ends, groups, prefix_lists, routes, transit, unknown_members, vpcs};

/// A version that follows no other.
pub fn translate<'a>(resources: &'a [Resource], aliases: &'a Aliases) -> Scene<'a> {
    let mut scene = gather(resources, aliases, None);
    settle(&mut scene, None);
    scene
}

/// A version that is still to be settled. Of `former`, only the resources are read.
pub fn gather<'a>(
    resources: &'a [Resource],
    aliases: &'a Aliases,
    former: Option<&'a Scene<'a>>,
) -> Scene<'a> {
    let mut scene = Scene::new(resources, aliases);
    scene.former = former;
    scene.statements.reserve(2 * resources.len());
    vpcs::state(&mut scene);
    groups::state(&mut scene);
    prefix_lists::state(&mut scene);
    acls::state(&mut scene);
    routes::state(&mut scene);
    transit::state(&mut scene);
    ends::state(&mut scene);
    scene
}

/// `former` must be settled itself.
pub fn settle<'a>(scene: &mut Scene<'a>, former: Option<&'a Scene<'a>>) {
    scene.former = former;
    scene.settle();
    unknown_members::state(scene);
}
