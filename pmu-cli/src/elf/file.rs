//! An ELF file's headers: its segments, sections and build id.

use std::{ops::Range, os::unix::fs::FileExt, sync::OnceLock};

use object::{
    LittleEndian as Le, Pod, elf,
    read::elf::{FileHeader, NoteIterator, ProgramHeader as _, SectionHeader as _},
};

use super::{Bytes, Source};

const MAX_HEADERS: usize = 1024;
const MAX_NAME_BYTES: u64 = 64 << 10;
const MAX_NOTE_BYTES: u64 = 4 << 10;
const MAX_BUILD_ID_BYTES: usize = 64;

#[derive(Debug)]
pub struct Elf {
    pub file: Source,
    pub is_64: bool,
    pub entry: u64,
    /// In hex; empty when there is none.
    pub build_id: String,
    pub sections: Vec<Extent>,
    /// The loaded segments.
    pub segments: Vec<Extent>,
    pub eh_frame_hdr: Option<Extent>,
    /// Its address, once it has been searched for.
    pub(super) go_module: OnceLock<Option<u64>>,
}

/// A section or a segment.
#[derive(Clone, Debug, Default)]
pub struct Extent {
    pub name: Box<str>,
    pub address: u64,
    pub offset: u64,
    pub size: u64,
    /// False for what a separate debug file only describes.
    pub has_contents: bool,
    pub executable: bool,
    pub compressed: bool,
    /// The index of the section that this one refers to.
    pub link: u32,
}

impl Extent {
    pub fn addresses(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.size)
    }
}

impl Elf {
    /// Damaged section headers leave a file without sections, as the loader needs none.
    pub fn parse(file: impl Into<Source>) -> Option<Self> {
        let (file, mut ident): (Source, _) = (file.into(), [0; 5]);
        file.read_exact_at(&mut ident, 0).ok()?;
        let mut this = Self {
            file,
            is_64: ident[4] == elf::ELFCLASS64.0,
            entry: 0,
            build_id: String::new(),
            sections: Vec::new(),
            segments: Vec::new(),
            eh_frame_hdr: None,
            go_module: OnceLock::new(),
        };
        if this.is_64 {
            this.read_headers::<elf::FileHeader64<Le>>()?;
        } else {
            this.read_headers::<elf::FileHeader32<Le>>()?;
        }
        Some(this)
    }

    fn read_headers<H: FileHeader<Endian = Le>>(&mut self) -> Option<()> {
        let header: H = self.array(0, 1)?.pop().filter(H::is_supported)?;
        self.entry = header.e_entry(Le).into();
        self.sections = self.read_sections(&header).unwrap_or_default();
        let mut notes: Vec<_> = self
            .section(".note.gnu.build-id")
            .cloned()
            .into_iter()
            .collect();

        let count = usize::from(header.e_phnum(Le)).min(MAX_HEADERS);
        for segment in self.array::<H::ProgramHeader>(header.e_phoff(Le).into(), count)? {
            let extent = Extent {
                address: segment.p_vaddr(Le).into(),
                offset: segment.p_offset(Le).into(),
                size: segment.p_filesz(Le).into(),
                has_contents: true,
                executable: segment.p_flags(Le).0 & elf::PF_X.0 != 0,
                ..Extent::default()
            };
            match segment.p_type(Le) {
                elf::PT_LOAD => self.segments.push(extent),
                elf::PT_GNU_EH_FRAME => self.eh_frame_hdr = Some(extent),
                elf::PT_NOTE => notes.push(extent),
                _ => {}
            }
        }
        let build_id = notes.iter().find_map(|notes| self.read_build_id(notes));
        self.build_id = build_id.unwrap_or_default();
        Some(())
    }

    fn read_sections<H: FileHeader<Endian = Le>>(&self, header: &H) -> Option<Vec<Extent>> {
        let count = usize::from(header.e_shnum(Le)).min(MAX_HEADERS);
        let headers = self.array::<H::SectionHeader>(header.e_shoff(Le).into(), count)?;
        let names = headers.get(usize::from(header.e_shstrndx(Le).0))?;
        let size = names.sh_size(Le).into().min(MAX_NAME_BYTES);
        let names = self.bytes(names.sh_offset(Le).into(), size as usize)?;
        let sections = headers.iter().map(|section| {
            let name = names
                .get(section.sh_name(Le) as usize..)
                .unwrap_or_default();
            let name = before_nul(&name[..name.len().min(32)]);
            let flags = section.sh_flags(Le).0;
            Extent {
                name: String::from_utf8_lossy(name).into(),
                address: section.sh_addr(Le).into(),
                offset: section.sh_offset(Le).into(),
                size: section.sh_size(Le).into(),
                has_contents: section.sh_type(Le) != elf::SHT_NOBITS,
                executable: flags & elf::SHF_EXECINSTR.0 != 0,
                compressed: flags & elf::SHF_COMPRESSED.0 != 0,
                link: section.sh_link(Le),
            }
        });
        Some(sections.collect())
    }

    fn read_build_id(&self, notes: &Extent) -> Option<String> {
        let bytes = self.bytes(notes.offset, notes.size.min(MAX_NOTE_BYTES) as usize)?;
        // Notes have one layout in both classes.
        let mut notes = NoteIterator::<elf::FileHeader32<Le>>::new(Le, 4, &bytes).ok()?;
        while let Some(note) = notes.next().ok()? {
            if note.name() == elf::ELF_NOTE_GNU && note.n_type(Le) == elf::NT_GNU_BUILD_ID {
                return (note.desc().len() <= MAX_BUILD_ID_BYTES).then(|| hex(note.desc()));
            }
        }
        None
    }

    /// The section with this name, if its contents are in this file.
    pub fn section(&self, name: &str) -> Option<&Extent> {
        (self.sections.iter()).find(|section| section.has_contents && *section.name == *name)
    }

    pub fn code_section_at(&self, address: u64) -> Option<&Extent> {
        (self.sections.iter())
            .find(|section| section.executable && section.addresses().contains(&address))
    }

    /// The address that symbols and tables use for an offset in the file.
    pub fn address_of(&self, offset: u64) -> Option<u64> {
        self.segments.iter().find_map(|segment| {
            let within = offset.checked_sub(segment.offset)?;
            (within < segment.size).then(|| segment.address.checked_add(within))?
        })
    }

    /// What is loaded from `address` to the end of its segment.
    pub fn loaded_from(&self, address: u64) -> Option<Extent> {
        let mut segments = self.segments.iter();
        let segment = segments.find(|segment| segment.addresses().contains(&address))?;
        let within = address - segment.address;
        Some(Extent {
            address,
            offset: segment.offset.checked_add(within)?,
            size: segment.size - within,
            ..segment.clone()
        })
    }

    /// The bytes that are loaded at `address`.
    pub fn loaded<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        let offset = self.loaded_from(address)?.offset;
        self.file.read_exact_at(&mut bytes, offset).ok()?;
        Some(bytes)
    }

    /// A section as it is stored, unless it is larger than `limit`.
    pub fn contents(&self, section: &Extent, limit: u64) -> Option<Vec<u8>> {
        (section.size <= limit).then(|| self.bytes(section.offset, section.size as usize))?
    }

    pub(super) fn stored(&self, extent: &Extent) -> Bytes {
        let end = extent.offset.saturating_add(extent.size);
        self.file.bytes(extent.offset..end)
    }

    fn bytes(&self, offset: u64, len: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; len];
        self.file.read_exact_at(&mut bytes, offset).ok()?;
        Some(bytes)
    }

    pub(super) fn array<T: Pod>(&self, offset: u64, count: usize) -> Option<Vec<T>> {
        let bytes = self.bytes(offset, count * size_of::<T>())?;
        Some(object::pod::slice_from_all_bytes(&bytes).ok()?.to_vec())
    }
}

pub fn before_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
