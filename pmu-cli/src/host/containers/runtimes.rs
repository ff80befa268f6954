//! Names from the files of Docker, containerd, CRI-O and Podman.
//!
//! A path seldom says which runtime made it, and ids are random, so each is asked in turn.

use std::{
    cell::OnceCell,
    collections::HashMap,
    path::{Path, PathBuf},
};

use serde::Deserialize;

use super::{
    Identity,
    files::{self, Listing, Listings},
};
use crate::host::files::names_in;

const DOCKER_ROOTS: [&str; 2] = ["var/lib/docker", "var/snap/docker/common/var-lib-docker"];
/// containerd's own state directory, then those of k3s and RKE2, k0s and MicroK8s.
const CONTAINERD_STATES: [&str; 4] = [
    "run/containerd",
    "run/k3s/containerd",
    "run/k0s/containerd",
    "var/snap/microk8s/common/run/containerd",
];
const CONTAINERD_TASKS: &str = "io.containerd.runtime.v2.task";
/// Where the storage library that Podman and CRI-O share keeps what lasts, and what does not.
const STORAGE_ROOTS: [&str; 2] = ["var/lib/containers/storage", "run/containers/storage"];
/// What CRI-O and Docker call the container that holds a pod's namespaces.
const SANDBOX: &str = "POD";

type Labels = HashMap<String, String>;

pub struct Runtimes {
    root: PathBuf,
    listings: Listings,
    containerd_namespaces: OnceCell<Vec<String>>,
}

impl Runtimes {
    pub fn new(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            listings: Listings::default(),
            containerd_namespaces: OnceCell::new(),
        }
    }

    pub fn container(&mut self, id: &str, user: Option<u32>) -> Option<Identity> {
        let rootless = user.and_then(|uid| self.home(uid));
        let rootless = rootless.map(|home| home.join(".local/share"));
        self.docker(id, rootless.as_deref())
            .or_else(|| self.containerd(id))
            .or_else(|| self.storage(id, rootless.as_deref()))
    }

    /// `ctr run` lets its user choose the id, and makes the cgroup `/NAMESPACE/ID`. The namespaces
    /// are listed once, so that other paths cost nothing.
    pub fn named_task<'a>(&self, cgroup_path: &'a str) -> Option<&'a str> {
        let mut components = cgroup_path.split('/').skip(1);
        let (namespace, id) = (components.next()?, components.next()?);
        let tasks = || self.root.join(CONTAINERD_STATES[0]).join(CONTAINERD_TASKS);
        let known = &self.containerd_namespaces;
        let known = known.get_or_init(|| names_in(&tasks()).chain(["default".into()]).collect());
        let is_task =
            known.iter().any(|name| name == namespace) && tasks().join(namespace).join(id).exists();
        is_task.then_some(id)
    }

    fn docker(&self, id: &str, rootless: Option<&Path>) -> Option<Identity> {
        #[derive(Deserialize)]
        struct Daemon {
            #[serde(rename = "data-root")]
            data_root: String,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Container {
            name: String,
            config: Option<Config>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Config {
            labels: Option<Labels>,
        }

        let daemon = files::json::<Daemon>(&self.root.join("etc/docker/daemon.json"));
        let container: Container = (DOCKER_ROOTS.into_iter())
            .chain(daemon.as_ref().map(|daemon| &*daemon.data_root))
            .map(|data| self.on_host(data))
            .chain(rootless.map(|share| share.join("docker")))
            .find_map(|data| files::json(&data.join(format!("containers/{id}/config.v2.json"))))?;
        let labels = container.config.and_then(|config| config.labels);
        let name = container.name.trim_start_matches('/');
        from_labels(&labels.unwrap_or_default()).or_else(|| Some(named(name)))
    }

    fn containerd(&self, id: &str) -> Option<Identity> {
        CONTAINERD_STATES.iter().find_map(|state| {
            let tasks = self.root.join(state).join(CONTAINERD_TASKS);
            names_in(&tasks).find_map(|namespace| from_bundle(&tasks.join(namespace).join(id)))
        })
    }

    /// CRI-O's bundle has the pod's names; Podman's has none, so its name comes from the list.
    fn storage(&mut self, id: &str, rootless: Option<&Path>) -> Option<Identity> {
        let config = files::text(&self.root.join("etc/containers/storage.conf"));
        let configured = config.as_deref().and_then(graph_root);
        let roots = (STORAGE_ROOTS.into_iter())
            .chain(configured.as_deref())
            .map(|storage| self.on_host(storage))
            .chain(rootless.map(|share| share.join("containers/storage")));
        let mut stores = Vec::new();
        for root in roots {
            let drivers = names_in(&root).filter(|name| name.ends_with("-containers"));
            stores.extend(drivers.map(|name| root.join(name)));
        }
        let mut bundles = stores.iter().map(|store| store.join(id).join("userdata"));
        bundles.find_map(|path| from_bundle(&path)).or_else(|| {
            let lists = ["containers.json", "volatile-containers.json"];
            (stores.iter())
                .flat_map(|store| lists.map(|list| store.join(list)))
                .find_map(|list| self.listings.find(&list, id, storage_list))
        })
    }

    fn home(&self, uid: u32) -> Option<PathBuf> {
        let users = files::text(&self.root.join("etc/passwd"))?;
        users.lines().find_map(|line| {
            let mut fields = line.split(':');
            let matches = fields.nth(2)?.parse() == Ok(uid);
            fields
                .nth(2)
                .filter(|_| matches)
                .map(|home| self.on_host(home))
        })
    }

    fn on_host(&self, path: &str) -> PathBuf {
        self.root.join(path.trim_start_matches('/'))
    }
}

fn graph_root(config: &str) -> Option<String> {
    let config: toml::Table = config.parse().ok()?;
    Some(
        config
            .get("storage")?
            .get("graphroot")?
            .as_str()?
            .to_owned(),
    )
}

fn storage_list(path: &Path) -> Listing {
    #[derive(Deserialize)]
    struct Container {
        id: String,
        #[serde(default)]
        names: Vec<String>,
    }
    let containers = files::json::<Vec<Container>>(path).unwrap_or_default();
    (containers.into_iter())
        .filter_map(|container| Some((container.id, named(container.names.first()?))))
        .collect()
}

/// From the annotations of an OCI bundle.
fn from_bundle(directory: &Path) -> Option<Identity> {
    #[derive(Deserialize)]
    struct Spec {
        annotations: Labels,
    }
    from_labels(&files::json::<Spec>(&directory.join("config.json"))?.annotations)
}

/// The kubelet's labels, which Docker and CRI-O keep, or containerd's own keys for them.
fn from_labels(labels: &Labels) -> Option<Identity> {
    let get = |keys: [&str; 2]| {
        (keys.iter()).find_map(|key| labels.get(&format!("io.kubernetes.{key}")).cloned())
    };
    let Some(pod) = get(["pod.name", "cri.sandbox-name"]) else {
        return labels.get("nerdctl/name").map(|name| named(name));
    };
    let container = get(["container.name", "cri.container-name"]);
    Some(Identity {
        container: container.or_else(|| Some(SANDBOX.to_owned())),
        pod: Some(pod),
        namespace: get(["pod.namespace", "cri.sandbox-namespace"]),
    })
}

fn named(container: &str) -> Identity {
    Identity {
        container: Some(container.to_owned()),
        ..Identity::default()
    }
}
