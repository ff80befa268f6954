//! What a cgroup's path alone tells, with the systemd driver or the cgroupfs one.

const UNIT_KINDS: [&str; 6] = ["service", "scope", "slice", "socket", "mount", "swap"];
const ID_DIGITS: usize = 64;

/// Each is the innermost of its kind: a container may run systemd, or other containers.
#[derive(Debug, Default)]
pub struct Clues<'a> {
    pub unit: Option<String>,
    pub container_id: Option<&'a str>,
    pub pod_uid: Option<String>,
    /// The user whose slice this is, in whose home a rootless runtime keeps its files.
    pub user: Option<u32>,
}

impl<'a> Clues<'a> {
    pub fn from_path(path: &'a str) -> Self {
        let inside_out = || path.rsplit('/');
        Self {
            unit: inside_out().find_map(unit),
            container_id: inside_out().find_map(container_id),
            pod_uid: inside_out().find_map(pod_uid),
            user: inside_out().find_map(user),
        }
    }
}

fn unit(component: &str) -> Option<String> {
    let (stem, kind) = component.rsplit_once('.')?;
    // systemd puts `_` before a name that could clash with one of the kernel's files.
    let name = component.strip_prefix('_').unwrap_or(component);
    (!stem.is_empty() && UNIT_KINDS.contains(&kind)).then(|| unescape(name))
}

/// Undoes systemd's `\xNN`.
fn unescape(name: &str) -> String {
    let mut parts = name.split("\\x");
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for part in parts {
        let digits = part.get(..2).filter(|digits| is_hex(digits));
        match digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => bytes.extend([byte].iter().chain(&part.as_bytes()[2..])),
            None => bytes.extend(b"\\x".iter().chain(part.as_bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// `ID`, `RUNTIME-ID`, `RUNTIME-ID.scope` or `SLICE:RUNTIME:ID`.
fn container_id(component: &str) -> Option<&str> {
    let stem = component.strip_suffix(".scope").unwrap_or(component);
    let (runtime, id) = stem.rsplit_once(['-', ':']).unwrap_or(("", stem));
    // conmon watches a container from outside, in a cgroup named after it.
    (id.len() == ID_DIGITS && is_hex(id) && !runtime.ends_with("conmon")).then_some(id)
}

/// `podUID`, or `kubepods-QOS-podUID.slice` with `_` for the UID's dashes.
fn pod_uid(component: &str) -> Option<String> {
    let uid = match component.split_once(".slice") {
        Some((slice, _)) => slice.rsplit_once("-pod")?.1,
        None => component.strip_prefix("pod")?,
    };
    // A static pod's UID is a hash: the same 32 digits, without dashes.
    let digits = uid.replace(['-', '_'], "");
    (digits.len() == 32 && is_hex(&digits)).then(|| uid.replace('_', "-"))
}

fn user(component: &str) -> Option<u32> {
    let uid = component.strip_prefix("user-")?.strip_suffix(".slice")?;
    uid.parse().ok()
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
