//! Fails if files of one crate import each other in a circle.

use crate::{Result, root};
use petgraph::graph::DiGraph;
use std::collections::BTreeMap;
use std::path::Path;
use syn::visit::Visit;

/// The names from the root of a crate to a module, or those of a path as it is written.
type Names = Vec<String>;

/// What one file says of other modules.
#[derive(Default)]
struct Module {
    /// The paths that its code depends on. A name that it only exports again is not among them.
    paths: Vec<Names>,
    /// For each name that a `use` brings in, where that comes from.
    imports: BTreeMap<String, Names>,
}

pub fn check() -> Result<()> {
    let mut found = Vec::new();
    for entry in std::fs::read_dir(root().join("crates"))? {
        let entry = entry?;
        let mut modules = BTreeMap::new();
        read_directory(&entry.path().join("src"), &[], &mut modules)?;
        for circle in circles(&modules) {
            found.push(format!("{}: {circle}", entry.file_name().display()));
        }
    }
    if found.is_empty() {
        return Ok(());
    }
    Err(format!(
        "These modules import each other in a circle:\n{}",
        found.join("\n")
    )
    .into())
}

fn read_directory(
    directory: &Path,
    parent: &[String],
    modules: &mut BTreeMap<Names, Module>,
) -> Result<()> {
    for entry in std::fs::read_dir(directory)? {
        let path = entry?.path();
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let mut name = parent.to_vec();
        if !["lib", "main", "mod"].contains(&&*stem) {
            name.push(stem.to_string());
        }
        if path.is_dir() {
            read_directory(&path, &name, modules)?;
        } else if path.extension().is_some_and(|extension| extension == "rs") && stem != "tests" {
            let module = Module::parse(&std::fs::read_to_string(&path)?);
            modules.insert(
                name,
                module.map_err(|error| format!("{}: {error}", path.display()))?,
            );
        }
    }
    Ok(())
}

impl Module {
    fn parse(text: &str) -> syn::Result<Self> {
        let mut module = Self::default();
        module.visit_file(&syn::parse_file(text)?);
        Ok(module)
    }

    fn add_use(&mut self, tree: &syn::UseTree, prefix: &[String], is_export: bool) {
        let longer = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        let (name, path) = match tree {
            syn::UseTree::Path(step) => {
                return self.add_use(&step.tree, &longer(&step.ident), is_export);
            }
            syn::UseTree::Group(group) => {
                for item in &group.items {
                    self.add_use(item, prefix, is_export);
                }
                return;
            }
            syn::UseTree::Name(leaf) => (leaf.ident.to_string(), longer(&leaf.ident)),
            syn::UseTree::Rename(leaf) => (leaf.rename.to_string(), longer(&leaf.ident)),
            syn::UseTree::Glob(_) => ("*".to_owned(), prefix.to_vec()),
        };
        if !is_export {
            self.paths.push(path.clone());
        }
        self.imports.insert(name, path);
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        let is_export = !matches!(item.vis, syn::Visibility::Inherited);
        self.add_use(&item.tree, &[], is_export);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let names = path
            .segments
            .iter()
            .map(|segment| segment.ident.to_string());
        self.paths.push(names.collect());
        syn::visit::visit_path(self, path);
    }

    /// The modules that are written inline hold tests, which may use anything.
    fn visit_item_mod(&mut self, _: &syn::ItemMod) {}

    /// `pub(super)` names a module, and does not depend on it.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

/// The modules of each circle, in words.
fn circles(modules: &BTreeMap<Names, Module>) -> Vec<String> {
    let mut graph = DiGraph::new();
    let nodes: BTreeMap<&Names, _> = modules
        .keys()
        .map(|name| (name, graph.add_node(name)))
        .collect();
    for (name, module) in modules {
        for path in &module.paths {
            if let Some(used) = resolve(modules, name, path) {
                graph.update_edge(nodes[name], nodes[used], ());
            }
        }
    }
    let mut circles = Vec::new();
    for mut members in petgraph::algo::tarjan_scc(&graph) {
        if members.len() > 1 {
            members.sort();
            let names: Vec<String> = members.iter().map(|node| in_words(graph[*node])).collect();
            circles.push(names.join(", "));
        }
    }
    circles
}

fn in_words(module: &[String]) -> String {
    if module.is_empty() {
        "the crate's root".to_owned()
    } else {
        module.join("::")
    }
}

/// The module that defines what `path` names in the module `from`. `None` if the path leads out of the crate.
fn resolve<'m>(
    modules: &'m BTreeMap<Names, Module>,
    from: &[String],
    path: &[String],
) -> Option<&'m Names> {
    let mut current = from.to_vec();
    for (index, name) in path.iter().enumerate() {
        match name.as_str() {
            "crate" => current.clear(),
            "super" => _ = current.pop(),
            "self" => {}
            _ => {
                let child = [current.as_slice(), std::slice::from_ref(name)].concat();
                // A child may share its name with a function or a variable, so a bare word is not taken for it.
                if modules.contains_key(&child) && path.len() > 1 {
                    current = child;
                    continue;
                }
                // A name that is exported again counts as a use of the file that defines it.
                match modules.get(&current)?.imports.get(name) {
                    Some(origin)
                        if origin.first() != Some(name) || modules.contains_key(&child) =>
                    {
                        return resolve(modules, &current, &[origin, &path[index + 1..]].concat());
                    }
                    // A first name that is none of these belongs to another crate, or to the module itself.
                    None if index == 0 => return None,
                    _ => break,
                }
            }
        }
    }
    modules.get_key_value(&current).map(|(name, _)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn circles_of(files: &[(&str, &str)]) -> Vec<String> {
        let module = |(name, text): &(&str, &str)| {
            let name = name.split_terminator("::").map(str::to_owned).collect();
            (name, Module::parse(text).unwrap())
        };
        circles(&files.iter().map(module).collect())
    }

    #[test]
    fn a_circle_is_found_through_exports() {
        let root = ("", "pub use a::A; pub use b::B;");
        let a = ("a", "use crate::B; pub struct A(B);");
        let alone = ("b", "pub(super) struct B; mod tests { use crate::A; }");
        assert!(circles_of(&[root, a, alone]).is_empty());
        let b = ("b", "pub struct B(Box<super::A>);");
        assert_eq!(circles_of(&[root, a, b]), ["a, b"]);
    }

    #[test]
    fn another_crates_name_is_no_part_of_the_file_that_exports_it() {
        let root = ("", "pub use url::Url; fn run() { a::run() }");
        let a = ("a", "use crate::Url; pub fn run() {}");
        assert!(circles_of(&[root, a]).is_empty());
    }

    #[test]
    fn a_parent_that_calls_its_child_cannot_be_imported_by_it() {
        let parent = ("a", "pub struct A; fn run() { b::run() }");
        let child = ("a::b", "use super::A; pub fn run() {}");
        assert_eq!(circles_of(&[("", ""), parent, child]), ["a, a::b"]);
    }
}
