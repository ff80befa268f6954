//! Cgroups of the v2 hierarchy.

use super::{helpers, layout, object::Object};

#[derive(Clone, Copy)]
pub struct Cgroup(pub(super) Object);

impl Cgroup {
    #[inline(always)]
    pub fn id(self) -> u64 {
        self.0
            .follow(layout().cgroup_node)
            .map_or(0, |node| node.load(layout().node_id))
    }

    #[inline(always)]
    pub fn parent(self) -> Option<Self> {
        self.0
            .follow(layout().cgroup_parent)?
            .follow(layout().state_cgroup)
            .map(Self)
    }

    #[inline(always)]
    pub fn address(self) -> u64 {
        self.0.as_ptr() as u64
    }

    #[inline(always)]
    pub fn hierarchy(self) -> u64 {
        self.0.load(layout().cgroup_hierarchy)
    }

    /// For an address whose type the verifier has forgotten. What cannot be read is 0.
    #[inline(always)]
    pub fn read(address: u64) -> CgroupFields {
        let field = |object: u64, offset: u32| {
            helpers::read_kernel(object + u64::from(offset)).unwrap_or(0)
        };
        let node = field(address, layout().cgroup_node);
        CgroupFields {
            id: field(node, layout().node_id),
            name_address: field(node, layout().node_name),
            parent_address: field(
                field(address, layout().cgroup_parent),
                layout().state_cgroup,
            ),
        }
    }
}

pub struct CgroupFields {
    pub id: u64,
    pub name_address: u64,
    pub parent_address: u64,
}
