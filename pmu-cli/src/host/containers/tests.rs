use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::Names;

const ID: &str = "4f1c0de5a7b2c3d4e5f60718293a4b5c6d7e8f90a1b2c3d4e5f60718293a4b5c";
const UID: &str = "0b5d7c1e-22aa-4c3b-9d4e-5f6a7b8c9d0e";

struct Host {
    root: TempDir,
    names: Names,
}

/// `$ID` stands for the container's id, `$UID` for the pod's, and `$SLICE` for that with underscores.
fn expand(text: &str) -> String {
    let text = text.replace("$ID", ID).replace("$UID", UID);
    text.replace("$SLICE", &UID.replace('-', "_"))
}

impl Host {
    fn new() -> Self {
        let root = TempDir::new().unwrap();
        let names = Names::new(root.path());
        Self { root, names }
    }

    fn write(&self, path: &str, content: impl ToString) {
        let path = self.root.path().join(expand(path));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, expand(&content.to_string())).unwrap();
    }

    /// `namespace/pod/container`, each empty when unknown.
    fn names(&mut self, path: &str) -> String {
        let cgroup = self.names.describe(&expand(path));
        let names = [cgroup.namespace, cgroup.pod, cgroup.container];
        names.map(Option::unwrap_or_default).join("/")
    }
}

fn kubelet_labels() -> Value {
    json!({
        "io.kubernetes.pod.name": "cart-7d9",
        "io.kubernetes.pod.namespace": "shop",
        "io.kubernetes.container.name": "web-server",
    })
}

#[test]
fn units_are_innermost_and_unescaped() {
    let mut host = Host::new();
    for (path, unit) in [
        ("/", None),
        ("/shop/cart.v2", None),
        ("/system.slice", Some("system.slice")),
        ("/system.slice/nginx.service/worker", Some("nginx.service")),
        ("/system.slice/_cpu.service", Some("cpu.service")),
        (
            r"/machine.slice/qemu\x2d1\x2dd\xc3\xa9.scope",
            Some("qemu-1-dé.scope"),
        ),
        (r"/a\xzz\x+1\x4.mount", Some(r"a\xzz\x+1\x4.mount")),
        (
            "/user.slice/user@0.service/app.slice/a.service",
            Some("a.service"),
        ),
    ] {
        assert_eq!(host.names.describe(path).unit.as_deref(), unit, "{path}");
    }
}

#[test]
fn without_files_a_container_has_its_short_id() {
    let mut host = Host::new();
    for path in [
        "/docker/$ID",
        "/system.slice/docker-$ID.scope",
        "/libpod_parent/libpod-$ID",
        "/machine.slice/libpod-$ID.scope/container",
        "/system.slice/web.service/libpod-payload-$ID",
        "/kubepods/burstable/pod$UID/crio-$ID",
        "/system.slice/containerd.service/kubepods-pod$SLICE.slice:cri-containerd:$ID",
    ] {
        assert_eq!(host.names(path), "//4f1c0de5a7b2", "{path}");
    }
    for path in ["/machine.slice/libpod-conmon-$ID.scope", "/docker", "/$ID0"] {
        assert_eq!(host.names(path), "//", "{path}");
    }
}

#[test]
fn docker_in_its_own_a_configured_or_a_users_directory() {
    for data in ["var/lib/docker", "srv/d", "home/u/.local/share/docker"] {
        let mut host = Host::new();
        host.write("etc/docker/daemon.json", json!({"data-root": "/srv/d"}));
        host.write("etc/passwd", "root:x:0:0::/root:\nu:x:1000:9::/home/u:\n");
        let config = format!("{data}/containers/$ID/config.v2.json");
        let path = "/user.slice/user-1000.slice/user@1000.service/docker-$ID.scope";
        host.write(&config, json!({"Name": "/db", "Config": {"Labels": null}}));
        assert_eq!(host.names(path), "//db");
        let labels = json!({"Labels": kubelet_labels()});
        host.write(&config, json!({"Name": "/k8s_web", "Config": labels}));
        assert_eq!(host.names(path), "shop/cart-7d9/web-server");
    }
}

#[test]
fn containerd_under_kubernetes_nerdctl_and_ctr() {
    let mut host = Host::new();
    let bundle = "run/k3s/containerd/io.containerd.runtime.v2.task/k8s.io/$ID/config.json";
    let path = "/kubepods.slice/kubepods-pod$SLICE.slice/cri-containerd-$ID.scope";
    let mut annotations = json!({
        "io.kubernetes.cri.sandbox-name": "cart-7d9",
        "io.kubernetes.cri.sandbox-namespace": "shop",
    });
    host.write(bundle, json!({"annotations": annotations}));
    assert_eq!(host.names(path), "shop/cart-7d9/POD");
    annotations["io.kubernetes.cri.container-name"] = json!("web");
    host.write(bundle, json!({"annotations": annotations}));
    assert_eq!(host.names(path), "shop/cart-7d9/web");

    let tasks = "run/containerd/io.containerd.runtime.v2.task/default";
    let spec = json!({"annotations": {"nerdctl/name": "proxy"}});
    host.write(&format!("{tasks}/$ID/config.json"), spec);
    host.write(&format!("{tasks}/redis/config.json"), "{}");
    assert_eq!(host.names("/default/$ID"), "//proxy");
    assert_eq!(host.names("/default/redis"), "//redis");
    assert_eq!(host.names("/default/other"), "//");
}

#[test]
fn crio_prefers_the_pods_names_to_its_own() {
    let mut host = Host::new();
    let list = json!([{"id": ID, "names": ["k8s_web-server_cart-7d9_shop_0"]}]);
    host.write(
        "var/lib/containers/storage/overlay-containers/containers.json",
        list,
    );
    let bundle = "run/containers/storage/overlay-containers/$ID/userdata/config.json";
    host.write(bundle, json!({"annotations": kubelet_labels()}));
    let names = host.names("/kubepods/pod$UID/crio-$ID");
    assert_eq!(names, "shop/cart-7d9/web-server");
}

#[test]
fn podman_containers_made_later_are_found() {
    let mut host = Host::new();
    let config = "[storage]\n# graphroot = \"/no\"\ngraphroot = \"/srv/c\"\n";
    host.write("etc/containers/storage.conf", config);
    let list = "srv/c/vfs-containers/volatile-containers.json";
    host.write(list, "[]");
    assert_eq!(host.names("/libpod-$ID.scope"), "//4f1c0de5a7b2");
    host.write(list, json!([{"id": "other"}, {"id": ID, "names": ["db"]}]));
    assert_eq!(host.names("/libpod-$ID.scope"), "//db");
}

#[test]
fn the_kubelets_logs_name_pods_under_any_runtime() {
    let mut host = Host::new();
    host.write("var/log/pods/shop_cart-7d9_$UID/web/0.log", "");
    let hash = UID.replace('-', "");
    host.write(
        &format!("var/log/pods/kube-system_etcd_{hash}/etcd/0.log"),
        "",
    );
    let slice = "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod$SLICE.slice";
    assert_eq!(host.names(slice), "shop/cart-7d9/");
    assert_eq!(
        host.names(&format!("/kubepods/pod{hash}")),
        "kube-system/etcd/"
    );
    let container = "/kubepods/besteffort/pod$UID/$ID";
    assert_eq!(host.names(container), "shop/cart-7d9/4f1c0de5a7b2");
    host.write("var/log/containers/cart-7d9_shop_web-server-$ID.log", "");
    assert_eq!(host.names(container), "shop/cart-7d9/web-server");
}

#[test]
fn a_broken_file_or_a_pipe_is_no_name() {
    let mut host = Host::new();
    host.write(
        "var/lib/docker/containers/$ID/config.v2.json",
        "{\"Name\": \"/d",
    );
    host.write("etc/docker/placeholder", "");
    let pipe = host.root.path().join("etc/docker/daemon.json");
    rustix::fs::mkfifoat(rustix::fs::CWD, &pipe, rustix::fs::Mode::RWXU).unwrap();
    assert_eq!(host.names("/docker/$ID"), "//4f1c0de5a7b2");
}

#[test]
fn any_path_keeps_its_spelling() {
    let pieces = [
        "/", "\\x", "é", "-", "pod", ".slice", ".scope", ":", "_", "2d", ID, UID,
    ];
    let mut random = fastrand::Rng::with_seed(3);
    let mut host = Host::new();
    for _ in 0..2000 {
        let path: String = (0..6)
            .map(|_| pieces[random.usize(..pieces.len())])
            .collect();
        assert_eq!(host.names.describe(&path).path, path);
    }
}
