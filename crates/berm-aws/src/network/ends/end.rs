//! One end, with what other resources add to it.

use super::attachments::{Attached, EndAttachment};
use super::names::Template;
use crate::network::resource::Resource;
use berm_traffic::Id;
use std::sync::Arc;

/// A resource that is an end, with what other resources add to it.
pub struct End<'e> {
    pub resource: &'e Resource,
    /// For an interface, the instance whose primary one it is.
    pub instance: Option<&'e Resource>,
    pub template: Template<'e>,
    pub attached: Vec<&'e EndAttachment>,
    pub formerly_attached: Vec<&'e EndAttachment>,
    /// Whether it may be the holder of an Elastic IP whose holder is known only after apply.
    pub may_get_elastic_ip: bool,
}

impl End<'_> {
    /// The other resources that its interfaces rest on.
    pub fn supports(&self) -> Vec<Arc<str>> {
        let template = self
            .template
            .resource()
            .map(|template| template.name.clone());
        template
            .into_iter()
            .chain(
                self.attached
                    .iter()
                    .map(|attachment| attachment.source.clone()),
            )
            .collect()
    }

    /// Takes out what a list only mirrors of the attachments before. A list that the configuration sets is no mirror.
    pub fn drop_mirrored(&self, ids: &mut Vec<Id>, is_list: impl Fn(&str) -> bool) {
        if !self.resource.declared.iter().any(|name| is_list(name)) {
            ids.retain(|id| {
                self.formerly_attached
                    .iter()
                    .all(|attachment| attachment.id != *id)
            });
        }
    }

    pub fn attached_ids(&self, what: Attached) -> impl Iterator<Item = Id> {
        self.attached
            .iter()
            .filter(move |attachment| attachment.what == what)
            .map(|attachment| attachment.id.clone())
    }
}
