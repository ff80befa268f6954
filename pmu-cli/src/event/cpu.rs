//! A CPU's identity, in perf's spelling.

use std::{fmt, str::FromStr};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CpuId {
    /// `GenuineIntel-6-55-4`: the family in decimal, the model and stepping in hex.
    X86 {
        vendor: String,
        family: u32,
        model: u32,
        stepping: u32,
    },
    /// The main id register (MIDR), such as `0x410fd401`.
    Arm(u32),
}

pub const INTEL: &str = "GenuineIntel";
pub const AMD: &str = "AuthenticAMD";

impl CpuId {
    pub fn is_intel(&self) -> bool {
        matches!(self, Self::X86 { vendor, .. } if vendor == INTEL)
    }

    pub fn amd_family(&self) -> Option<u32> {
        match self {
            Self::X86 { vendor, family, .. } if vendor == AMD => Some(*family),
            _ => None,
        }
    }

    /// The MIDR without its variant and revision.
    pub fn arm_design(&self) -> Option<u32> {
        match self {
            Self::Arm(midr) => Some(midr & !0x00f0_000f),
            Self::X86 { .. } => None,
        }
    }

    /// The patterns of a `mapfile.csv` that this CPU matches, in order.
    pub fn matching(&self, patterns: &[&str]) -> Result<Vec<usize>, regex::Error> {
        let indices = 0..patterns.len();
        let Self::X86 { vendor, .. } = self else {
            let design = |pattern: &str| pattern.parse::<Self>().ok()?.arm_design();
            return Ok(indices
                .filter(|&at| design(patterns[at]) == self.arm_design())
                .collect());
        };
        let own: Vec<_> = indices
            .filter(|&at| patterns[at].starts_with(vendor))
            .collect();
        // Most patterns leave the stepping out.
        let anchored = own
            .iter()
            .map(|&at| format!("^(?:{})(?:-[0-9A-F]+)?$", &patterns[at][vendor.len()..]));
        let set = regex::bytes::RegexSetBuilder::new(anchored)
            .unicode(false)
            .build()?;
        let matches = set.matches(&self.to_string().as_bytes()[vendor.len()..]);
        Ok(matches.into_iter().map(|at| own[at]).collect())
    }

    fn x86(text: &str) -> Option<Self> {
        let mut parts = text.split('-');
        let typed = parts
            .next()
            .filter(|vendor| vendor.starts_with(char::is_alphabetic))?;
        let known = [INTEL, AMD]
            .into_iter()
            .find(|known| known.eq_ignore_ascii_case(typed));
        let hex = |part: &str| u32::from_str_radix(part, 16).ok();
        let cpu = Self::X86 {
            vendor: known.unwrap_or(typed).to_owned(),
            family: parts.next()?.parse().ok()?,
            model: hex(parts.next()?)?,
            stepping: parts.next().map_or(Some(0), hex)?,
        };
        parts.next().is_none().then_some(cpu)
    }
}

impl FromStr for CpuId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let midr = u32::from_str_radix(text.to_ascii_lowercase().trim_start_matches("0x"), 16);
        // Every 64-bit Arm CPU has 0xf in the architecture field.
        let arm = midr
            .ok()
            .filter(|midr| midr >> 16 & 0xf == 0xf)
            .map(Self::Arm);
        arm.or_else(|| Self::x86(text))
            .ok_or("expected VENDOR-FAMILY-MODEL-STEPPING, such as GenuineIntel-6-55-4, or a MIDR, such as 0x410fd401")
    }
}

impl fmt::Display for CpuId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::X86 {
                vendor,
                family,
                model,
                stepping,
            } => write!(f, "{vendor}-{family}-{model:X}-{stepping:X}"),
            Self::Arm(midr) => write!(f, "{midr:#018x}"),
        }
    }
}
