//! Which CPU this is, and the counters that it says it has.

use std::{fs, path::Path};

use crate::event::CpuId;

#[derive(Clone, Copy, Debug)]
pub struct Counters {
    /// Intel's architectural version, or AMD's PerfMon version.
    pub version: u32,
    pub programmable: u32,
    pub fixed: u32,
}

/// One CPU of an Arm machine. Its cores may differ.
pub fn arm(sysfs: &Path, cpu: u32) -> Option<CpuId> {
    let path = sysfs.join(format!(
        "devices/system/cpu/cpu{cpu}/regs/identification/midr_el1"
    ));
    fs::read_to_string(path).ok()?.parse().ok()
}

#[cfg(target_arch = "x86_64")]
pub fn x86() -> Option<CpuId> {
    use std::arch::x86_64::__cpuid;
    let (name, signature) = (__cpuid(0), __cpuid(1).eax);
    let vendor = String::from_utf8(
        [name.ebx, name.edx, name.ecx]
            .map(u32::to_le_bytes)
            .concat(),
    )
    .ok()?;
    let nibble = |index: u32| signature >> (4 * index) & 0xf;
    let family = nibble(2)
        + if nibble(2) == 0xf {
            signature >> 20 & 0xff
        } else {
            0
        };
    let model = nibble(1) | if family >= 6 { nibble(4) << 4 } else { 0 };
    Some(CpuId::X86 {
        vendor,
        family,
        model,
        stepping: nibble(0),
    })
}

/// What a hardware thread has. Arm tells only the kernel.
#[cfg(target_arch = "x86_64")]
pub fn counters() -> Option<Counters> {
    use std::arch::x86_64::__cpuid;
    if x86()?.is_intel() {
        let leaf = (__cpuid(0).eax >= 0xa).then(|| __cpuid(0xa))?;
        let version = leaf.eax & 0xff;
        return (version > 0).then_some(Counters {
            version,
            programmable: leaf.eax >> 8 & 0xff,
            fixed: leaf.edx & 0x1f,
        });
    }
    let second = (__cpuid(0x8000_0000).eax >= 0x8000_0022).then(|| __cpuid(0x8000_0022));
    let has_core_extension = __cpuid(0x8000_0001).ecx >> 23 & 1 == 1;
    let (version, programmable) = match second.filter(|leaf| leaf.eax & 1 == 1) {
        Some(leaf) => (2, leaf.ebx & 0xf),
        None => (1, if has_core_extension { 6 } else { 4 }),
    };
    Some(Counters {
        version,
        programmable,
        fixed: 0,
    })
}

/// The name that the hypervisor gives itself, such as `KVMKVMKVM`.
#[cfg(target_arch = "x86_64")]
pub fn hypervisor() -> Option<String> {
    use std::arch::x86_64::__cpuid;
    let name = (__cpuid(1).ecx >> 31 == 1).then(|| __cpuid(0x4000_0000))?;
    let bytes = [name.ebx, name.ecx, name.edx]
        .map(u32::to_le_bytes)
        .concat();
    Some(
        String::from_utf8_lossy(&bytes)
            .trim_end_matches('\0')
            .to_owned(),
    )
}

/// Arm has no flag for it, but the firmware's tables name the common ones.
#[cfg(not(target_arch = "x86_64"))]
pub fn hypervisor() -> Option<String> {
    let product = fs::read_to_string("/sys/class/dmi/id/product_name").ok()?;
    product
        .contains("Virtual Machine")
        .then(|| product.trim().to_owned())
}

#[cfg(not(target_arch = "x86_64"))]
pub fn x86() -> Option<CpuId> {
    None
}

#[cfg(not(target_arch = "x86_64"))]
pub fn counters() -> Option<Counters> {
    None
}
