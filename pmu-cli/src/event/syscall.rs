//! System calls of this architecture, by the names of the syscall table and of tracefs.

use syscalls::Sysno;

/// Table name and tracefs name, where the kernel's function is not named after the call.
const RENAMED: &[(&str, &str)] = &[
    ("stat", "newstat"),
    ("fstat", "newfstat"),
    ("lstat", "newlstat"),
    ("uname", "newuname"),
    ("umount2", "umount"),
    ("sendfile", "sendfile64"),
    ("_sysctl", "sysctl"),
    #[cfg(target_arch = "aarch64")]
    ("fadvise64", "fadvise64_64"),
    #[cfg(target_arch = "aarch64")]
    ("personality", "arm64_personality"),
];

#[derive(Clone, Copy, Debug)]
pub struct Syscall {
    pub number: u32,
    pub name: &'static str,
    pub traced_as: &'static str,
}

pub fn all() -> impl Iterator<Item = Syscall> {
    // The generic table's numbers 403 to 423 exist only on 32-bit machines.
    let numbers = (0..403).chain(424..=Sysno::last().id() as usize);
    let native = numbers.filter_map(Sysno::new);
    native.map(|call| {
        let name = match call.name() {
            "fstatat" => "newfstatat",
            name => name,
        };
        let renamed = RENAMED.iter().find(|(table, _)| *table == name);
        let traced_as = renamed.map_or(name, |(_, traced)| traced);
        Syscall {
            number: call.id() as u32,
            name,
            traced_as,
        }
    })
}

/// By either of its names.
pub fn find(name: &str) -> Option<Syscall> {
    all().find(|call| {
        [call.name, call.traced_as]
            .iter()
            .any(|n| n.eq_ignore_ascii_case(name))
    })
}
