//! The names that people know a cgroup by: its systemd unit, container, pod and namespace.
//!
//! They come from the path and from files that the runtimes keep on disk. No file is required and no
//! socket is opened, so a runtime that hangs cannot hang a measurement.

mod files;
mod kubelet;
mod path;
mod runtimes;
#[cfg(test)]
mod tests;

use std::path::Path;

use self::{kubelet::Kubelet, path::Clues, runtimes::Runtimes};
use crate::profile::Cgroup;

/// As many digits as `docker ps` and `podman ps` show.
const SHORT_ID: usize = 12;

pub struct Names {
    runtimes: Runtimes,
    kubelet: Kubelet,
}

/// What one file says about a container or pod.
#[derive(Clone, Debug, Default)]
struct Identity {
    container: Option<String>,
    pod: Option<String>,
    namespace: Option<String>,
}

impl Names {
    pub fn of_this_host() -> Self {
        // In a container that shares the host's pids, this is the host's root.
        let root = Some(Path::new("/proc/1/root")).filter(|root| root.join("proc").exists());
        Self::new(root.unwrap_or(Path::new("/")))
    }

    /// `root` is where the host's `/` is. Nothing is read yet.
    pub fn new(root: &Path) -> Self {
        Self {
            runtimes: Runtimes::new(root),
            kubelet: Kubelet::new(root),
        }
    }

    /// Reads files only for a path that a runtime or the kubelet made. A cgroup below a unit,
    /// container or pod has that one's names.
    pub fn describe(&mut self, cgroup_path: &str) -> Cgroup {
        let clues = Clues::from_path(cgroup_path);
        let mut found = clues
            .container_id
            .and_then(|id| {
                let from_runtime = self.runtimes.container(id, clues.user);
                from_runtime.or_else(|| self.kubelet.container(id))
            })
            .unwrap_or_default();
        if found.pod.is_none()
            && let Some(pod) = clues.pod_uid.and_then(|uid| self.kubelet.pod(&uid))
        {
            (found.pod, found.namespace) = (pod.pod, pod.namespace);
        }
        let short_id = clues.container_id.map(|id| &id[..SHORT_ID]);
        let fallback = short_id.or_else(|| self.runtimes.named_task(cgroup_path));
        Cgroup {
            path: cgroup_path.to_owned(),
            unit: clues.unit,
            container: found.container.or(fallback.map(str::to_owned)),
            pod: found.pod,
            namespace: found.namespace,
        }
    }
}
