//! Names from the kubelet's log directories, which are the same under every runtime.

use std::path::{Path, PathBuf};

use super::{Identity, files::Listings};
use crate::host::files::names_in;

pub struct Kubelet {
    logs: PathBuf,
    listings: Listings,
}

impl Kubelet {
    pub fn new(root: &Path) -> Self {
        Self {
            logs: root.join("var/log"),
            listings: Listings::default(),
        }
    }

    pub fn pod(&mut self, uid: &str) -> Option<Identity> {
        self.find("pods", uid, pod_directory)
    }

    pub fn container(&mut self, id: &str) -> Option<Identity> {
        self.find("containers", id, container_log)
    }

    fn find(
        &mut self,
        directory: &str,
        key: &str,
        parse: fn(&str) -> Option<(String, Identity)>,
    ) -> Option<Identity> {
        self.listings.find(&self.logs.join(directory), key, |path| {
            names_in(path).filter_map(|name| parse(&name)).collect()
        })
    }
}

/// `NAMESPACE_POD_UID`. Kubernetes names have no underscores.
fn pod_directory(name: &str) -> Option<(String, Identity)> {
    let (namespace, rest) = name.split_once('_')?;
    let (pod, uid) = rest.split_once('_')?;
    let identity = Identity {
        container: None,
        pod: Some(pod.to_owned()),
        namespace: Some(namespace.to_owned()),
    };
    Some((uid.to_owned(), identity))
}

/// `POD_NAMESPACE_CONTAINER-ID.log`.
fn container_log(name: &str) -> Option<(String, Identity)> {
    let (pod, rest) = name.strip_suffix(".log")?.split_once('_')?;
    let (namespace, rest) = rest.split_once('_')?;
    let (container, id) = rest.rsplit_once('-')?;
    let identity = Identity {
        container: Some(container.to_owned()),
        pod: Some(pod.to_owned()),
        namespace: Some(namespace.to_owned()),
    };
    Some((id.to_owned(), identity))
}
