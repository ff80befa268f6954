//! `.eh_frame` and `.debug_frame`: where each function begins, and where it keeps its caller.

use std::{
    cell::OnceCell,
    ops::Range,
    time::{Duration, Instant},
};

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, DebugFrame, EhFrame, EhFrameHdr, Register, RegisterRule,
    UnwindContext, UnwindExpression, UnwindSection, Vendor,
};

use super::{ARM64, Elf, Reader, Section};

pub const SP: Register = Register(if ARM64 { 31 } else { 7 });
pub const FP: Register = Register(if ARM64 { 29 } else { 6 });
/// The link register on arm64; on x86-64, a column that no register has.
pub const RETURN_ADDRESS: Register = Register(if ARM64 { 30 } else { 16 });
/// x86-64's `rbx`, where the dynamic linker keeps its frame while it binds a symbol.
pub const BX: Register = Register(if ARM64 { 19 } else { 3 });

/// A table without an index is scanned on the thread that drains samples.
const MAX_SCANNED_BYTES: usize = 32 << 20;
const MAX_SCAN_TIME: Duration = Duration::from_secs(2);
const MAX_ENTRY_BYTES: usize = 1 << 20;
const MAX_COMMON_BYTES: usize = 1 << 10;

type Entry<'a> = gimli::FrameDescriptionEntry<Reader<'a>>;

/// How to get from a frame to its caller's, at one instruction.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    /// The caller's stack pointer.
    pub cfa: CfaRule<usize>,
    pub return_address: RegisterRule<usize>,
    pub fp: RegisterRule<usize>,
    pub bx: RegisterRule<usize>,
    /// A bit for each register that the function has saved, and so may have changed.
    pub saved: u32,
}

pub struct UnwindTable {
    frames: Section,
    is_debug_frame: bool,
    header: Option<Section>,
    bases: BaseAddresses,
    /// Stands in for a missing header: each function's start, with its entry's offset.
    index: OnceCell<Vec<(u64, usize)>>,
}

/// Evaluates `$body` with `$section` as whichever of gimli's two types fits the table.
macro_rules! with_section {
    ($table:expr, |$section:ident| $body:expr) => {{
        let vendor = if ARM64 {
            Vendor::AArch64
        } else {
            Vendor::Default
        };
        if $table.is_debug_frame {
            let mut $section = DebugFrame::from($table.frames.reader());
            $section.set_vendor(vendor);
            $body
        } else {
            let mut $section = EhFrame::from($table.frames.reader());
            $section.set_vendor(vendor);
            $body
        }
    }};
}

impl UnwindTable {
    /// The file's tables, the cheaper first.
    pub fn all(elf: &Elf) -> Vec<Self> {
        let scanned = |name| Some(Self::new(Section::named(elf, name)?, None, name));
        let eh_frame = Self::indexed(elf).or_else(|| scanned(".eh_frame"));
        let tables = eh_frame.into_iter().chain(scanned(".debug_frame"));
        tables.filter(|_| elf.is_64).collect()
    }

    /// Found as the C++ runtime finds it, which needs no section headers.
    fn indexed(elf: &Elf) -> Option<Self> {
        let header = Section::new(elf, elf.eh_frame_hdr.as_ref()?)?;
        let bases = BaseAddresses::default().set_eh_frame_hdr(header.address);
        let parsed = EhFrameHdr::from(header.reader()).parse(&bases, 8).ok()?;
        parsed.table()?;
        let frames = Section::new(elf, &elf.loaded_from(parsed.eh_frame_ptr().direct().ok()?)?)?;
        Some(Self::new(frames, Some(header), ".eh_frame"))
    }

    fn new(frames: Section, header: Option<Section>, name: &str) -> Self {
        let bases = BaseAddresses::default()
            .set_eh_frame(frames.address)
            .set_eh_frame_hdr(header.as_ref().map_or(0, |header| header.address));
        Self {
            frames,
            is_debug_frame: name == ".debug_frame",
            header,
            bases,
            index: OnceCell::new(),
        }
    }

    pub fn release(&mut self) {
        self.frames.release();
        self.header.iter_mut().for_each(Section::release);
    }

    pub fn bytes_held(&self) -> usize {
        self.frames.bytes_held() + self.header.as_ref().map_or(0, Section::bytes_held)
    }

    /// The addresses of the function that holds `address`.
    pub fn function(&self, address: u64) -> Option<Range<u64>> {
        let entry = self.entry(address)?;
        Some(entry.initial_address()..entry.end_address())
    }

    /// The row of `address`, and all the addresses that it holds for.
    pub fn row(
        &self,
        address: u64,
        context: &mut UnwindContext<usize>,
    ) -> Option<(Row, Range<u64>)> {
        let entry = self.entry(address)?;
        let row = with_section!(self, |section| {
            entry.unwind_info_for_address(&section, &self.bases, context, address)
        });
        let row = row.ok()?;
        let rule = |register| row.register(register).unwrap_or(RegisterRule::SameValue);
        let addresses = row.start_address()..row.end_address();
        let bit = |(register, _): &(Register, _)| 1u32.checked_shl(register.0.into());
        let row = Row {
            saved: row
                .registers()
                .filter_map(bit)
                .fold(0, |all, bit| all | bit),
            cfa: row.cfa().clone(),
            return_address: rule(entry.cie().return_address_register()),
            fp: rule(FP),
            bx: rule(BX),
        };
        Some((row, addresses))
    }

    /// Whether the function that holds `address` builds a frame and never takes it down.
    pub fn never_returns(&self, address: u64, context: &mut UnwindContext<usize>) -> Option<bool> {
        let entry = self.entry(address)?;
        with_section!(self, |section| {
            let mut rows = entry.rows(&section, &self.bases, context).ok()?;
            let at_entry = rows.next_row().ok()??.cfa().clone();
            let mut has_frame = false;
            while let Some(row) = rows.next_row().ok()? {
                if *row.cfa() == at_entry && has_frame {
                    return Some(false);
                }
                has_frame |= *row.cfa() != at_entry;
            }
            Some(has_frame)
        })
    }

    /// One of the expressions in the row of `address`.
    pub fn expression(
        &self,
        address: u64,
        expression: &UnwindExpression<usize>,
    ) -> Option<gimli::Evaluation<Reader<'_>>> {
        let encoding = self.entry(address)?.cie().encoding();
        let expression = with_section!(self, |section| expression.get(&section));
        Some(expression.ok()?.evaluation(encoding))
    }

    fn entry(&self, address: u64) -> Option<Entry<'_>> {
        let offset = self.last_entry_up_to(address)?;
        let entry = with_section!(self, |section| {
            section.fde_from_offset(&self.bases, offset.into(), UnwindSection::cie_from_offset)
        });
        entry.ok().filter(|entry| {
            entry.contains(address)
                && entry.entry_len() <= MAX_ENTRY_BYTES
                && entry.cie().entry_len() <= MAX_COMMON_BYTES
        })
    }

    fn last_entry_up_to(&self, address: u64) -> Option<usize> {
        if let Some(header) = &self.header {
            let header = EhFrameHdr::from(header.reader())
                .parse(&self.bases, 8)
                .ok()?;
            let entry = header.table()?.lookup(address, &self.bases).ok()?;
            return Some(entry.direct().ok()?.checked_sub(self.frames.address)? as usize);
        }
        let index = self.index.get_or_init(|| match self.frames.len() {
            ..=MAX_SCANNED_BYTES => with_section!(self, |section| scan(&section, &self.bases)),
            _ => Vec::new(),
        });
        let after = index.partition_point(|&(start, _)| start <= address);
        Some(index[after.checked_sub(1)?].1)
    }
}

fn scan<'a, S: UnwindSection<Reader<'a>>>(section: &S, bases: &BaseAddresses) -> Vec<(u64, usize)> {
    let mut index = Vec::new();
    let mut entries = section.entries(bases);
    let started = Instant::now();
    while let Ok(Some(entry)) = entries.next()
        && started.elapsed() < MAX_SCAN_TIME
    {
        // The linker leaves discarded functions at address 0.
        if let CieOrFde::Fde(entry) = entry
            && let Ok(entry) = entry.parse(S::cie_from_offset)
            && entry.initial_address() != 0
        {
            index.push((entry.initial_address(), entry.offset()));
        }
    }
    index.sort_unstable();
    index
}
