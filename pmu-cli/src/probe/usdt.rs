//! USDT probes, from the notes that `<sys/sdt.h>` leaves in a file.

use std::collections::BTreeSet;

use anyhow::Result;
use object::{LittleEndian, Object, ObjectSection, read::elf::SectionHeader};

use super::{
    UsdtSite,
    binary::Binary,
    names::{alternatives, closest},
};
use crate::bad_input;

/// How many probes an error lists when none is close.
const LISTED: usize = 12;

struct Note<'data> {
    address: u64,
    /// The address that `.stapsdt.base` had when the others were written.
    base: u64,
    semaphore: u64,
    provider: &'data str,
    name: &'data str,
}

pub fn sites(binary: &Binary, provider: &str, name: &str) -> Result<Vec<UsdtSite>> {
    let notes = notes(binary).unwrap_or_default();
    let base = binary
        .elf
        .section_by_name(".stapsdt.base")
        .map(|section| section.address());
    // D scripts write `gc-start` for the C name `gc__start`.
    let is_named = |note: &Note| note.name == name || note.name == name.replace('-', "__");
    let mut sites = Vec::new();
    for note in &notes {
        // The linker leaves address 0 for a probe in code that it dropped.
        if note.address != 0 && is_named(note) && (provider.is_empty() || note.provider == provider)
        {
            let moved = base.map_or(0, |base| base.wrapping_sub(note.base));
            let offset = |address: u64| binary.offset(address.wrapping_add(moved));
            sites.push(UsdtSite {
                offset: offset(note.address)?,
                semaphore: (note.semaphore != 0)
                    .then(|| offset(note.semaphore))
                    .transpose()?,
            });
        }
    }
    sites.sort_by_key(|site| site.offset);
    sites.dedup();
    if sites.is_empty() {
        return Err(missing(binary, &notes, provider, name));
    }
    Ok(sites)
}

fn notes<'data>(binary: &Binary<'data>) -> Option<Vec<Note<'data>>> {
    let section = binary.elf.section_by_name(".note.stapsdt")?;
    let notes = (section.elf_section_header())
        .notes(LittleEndian, binary.elf.data())
        .ok()??;
    let notes = notes
        .map_while(Result::ok)
        .filter(|note| note.name() == b"stapsdt");
    Some(notes.filter_map(|note| parse(note.desc())).collect())
}

fn parse(description: &[u8]) -> Option<Note<'_>> {
    let (numbers, strings) = description.split_at_checked(24)?;
    let &[address, base, semaphore] = numbers.as_chunks().0 else {
        return None;
    };
    let mut strings = strings.split(|&byte| byte == 0).map(str::from_utf8);
    Some(Note {
        address: u64::from_le_bytes(address),
        base: u64::from_le_bytes(base),
        semaphore: u64::from_le_bytes(semaphore),
        provider: strings.next()?.ok()?,
        name: strings.next()?.ok()?,
    })
}

fn missing(binary: &Binary, notes: &[Note], provider: &str, name: &str) -> anyhow::Error {
    let path = binary.path.display();
    let all: BTreeSet<_> = notes
        .iter()
        .map(|note| format!("{}:{}", note.provider, note.name))
        .collect();
    if all.is_empty() {
        return bad_input!("{path} has no USDT probes; probe a function with uprobe:PATH:SYMBOL");
    }
    let mut similar = closest(all.iter().map(Into::into), name);
    if similar.is_empty() {
        similar.extend(all.into_iter().take(LISTED));
    }
    bad_input!(
        "{path} has no USDT probe `{provider}:{name}`: did you mean {}?",
        alternatives(&similar)
    )
}
