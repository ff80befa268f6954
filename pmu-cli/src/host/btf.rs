//! Finds a few things in the kernel's BTF. It is skimmed in place: building all of its types
//! would take more time and memory than the rest of a short run.

use std::{fs::File, io::Read, ops::Deref};

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;

use crate::sys::mapped;

const PATH: &str = "/sys/kernel/btf/vmlinux";
const MAGIC: u32 = 0xeb9f;
const STRUCT: u32 = 4;
const UNION: u32 = 5;
const TYPEDEF: u32 = 8;
const FUNCTION: u32 = 12;
/// Typedefs, qualifiers and type tags stand for the type that they refer to.
const ALIASES: [u32; 5] = [TYPEDEF, 9, 10, 11, 18];
const NESTING: usize = 16;

pub struct Btf {
    data: Box<dyn Deref<Target = [u8]>>,
    strings: usize,
    /// Where each type starts, by its id.
    types: Vec<u32>,
    wanted: HashMap<Box<[u8]>, u32>,
}

impl Btf {
    /// Notes the ids of the structures, typedefs and functions that have these names.
    pub fn of_this_kernel(names: &[&str]) -> Result<Self> {
        let mut file = File::open(PATH).with_context(|| {
            format!("this kernel has no BTF at {PATH}; pmutrace needs one built with CONFIG_DEBUG_INFO_BTF, and /sys mounted")
        })?;
        // Before Linux 6.16 it can only be read.
        let data: Box<dyn Deref<Target = [u8]>> = match mapped::kernel_file(&file) {
            Ok(mapping) => Box::new(mapping),
            Err(_) => {
                let mut bytes = Vec::new();
                file.read_to_end(&mut bytes)?;
                Box::new(bytes)
            }
        };
        Self::parse(data, names).with_context(|| format!("cannot read the kernel's BTF at {PATH}"))
    }

    fn parse(data: Box<dyn Deref<Target = [u8]>>, names: &[&str]) -> Result<Self> {
        let bytes: &[u8] = &data;
        ensure!(word(bytes, 0) & 0xffff == MAGIC, "it is not BTF");
        let field = |at| word(bytes, at) as usize;
        let (mut at, strings) = (field(4) + field(8), field(4) + field(16));
        let end = (at + field(12)).min(bytes.len());
        // Comparing a name's first bytes rules out nearly all without finding its end.
        let starts: Vec<u32> = names
            .iter()
            .map(|name| word(name.as_bytes(), 0) & 0xff_ffff)
            .collect();
        let (mut types, mut wanted) = (vec![0], HashMap::default());
        while at < end {
            let (kind, count) = shape(bytes, at);
            if matches!(kind, STRUCT | TYPEDEF | FUNCTION)
                && starts.contains(&(word(bytes, strings + field(at)) & 0xff_ffff))
            {
                let name = text(bytes, strings + field(at));
                let is_complete = kind != STRUCT || count > 0;
                if is_complete && names.iter().any(|wanted| wanted.as_bytes() == name) {
                    wanted.entry(key(kind, name)).or_insert(types.len() as u32);
                }
            }
            types.push(at as u32);
            at += 12
                + tail_bytes(kind, count)
                    .with_context(|| format!("it has a type of the unknown kind {kind}"))?;
        }
        Ok(Self {
            data,
            strings,
            types,
            wanted,
        })
    }

    pub fn typedef(&self, name: &str) -> Option<u32> {
        self.wanted.get(&key(TYPEDEF, name.as_bytes())).copied()
    }

    pub fn function(&self, name: &str) -> Option<u32> {
        self.wanted.get(&key(FUNCTION, name.as_bytes())).copied()
    }

    /// The offset in bytes of a path such as `task_struct.se.cfs_rq`.
    pub fn offset(&self, path: &str) -> Option<u32> {
        let mut parts = path.split('.');
        let root = *self.wanted.get(&key(STRUCT, parts.next()?.as_bytes()))?;
        let (offset, _) = parts.try_fold((0, root), |(offset, id), name| {
            let (inner, id) = self.member(id, name, NESTING)?;
            Some((offset + inner, id))
        })?;
        Some(offset)
    }

    /// A member's offset and type. It may lie in a structure or union that has no name.
    fn member(&self, id: u32, name: &str, nesting: usize) -> Option<(u32, u32)> {
        let (bytes, nesting): (&[u8], _) = (&self.data, nesting.checked_sub(1)?);
        let at = *self.types.get(id as usize)? as usize;
        let (kind, count) = shape(bytes, at);
        if ALIASES.contains(&kind) {
            return self.member(word(bytes, at + 8), name, nesting);
        }
        let members = (0..count).filter(|_| matches!(kind, STRUCT | UNION));
        members
            .map(|index| at + 12 + index * 12)
            .find_map(|member| {
                let (id, offset) = (
                    word(bytes, member + 4),
                    (word(bytes, member + 8) & 0xff_ffff) / 8,
                );
                match text(bytes, self.strings + word(bytes, member) as usize) {
                    b"" => self
                        .member(id, name, nesting)
                        .map(|(inner, id)| (offset + inner, id)),
                    found => (found == name.as_bytes()).then_some((offset, id)),
                }
            })
    }
}

fn key(kind: u32, name: &[u8]) -> Box<[u8]> {
    [&[kind as u8], name].concat().into()
}

/// Bytes past the end read as zeros, as after the end of a name.
fn word(bytes: &[u8], at: usize) -> u32 {
    let rest = bytes.get(at..).unwrap_or_default();
    match rest.first_chunk() {
        Some(&word) => u32::from_le_bytes(word),
        None => rest
            .iter()
            .rev()
            .fold(0, |word, &byte| word << 8 | u32::from(byte)),
    }
}

fn text(bytes: &[u8], at: usize) -> &[u8] {
    std::ffi::CStr::from_bytes_until_nul(bytes.get(at..).unwrap_or_default())
        .unwrap_or_default()
        .to_bytes()
}

/// A type's kind, and the number of its members.
fn shape(bytes: &[u8], at: usize) -> (u32, usize) {
    let info = word(bytes, at + 4);
    (info >> 24 & 0x7f, info as usize & 0xff_ffff)
}

/// What follows the 12 bytes that every type has.
fn tail_bytes(kind: u32, count: usize) -> Option<usize> {
    Some(match kind {
        2 | 7..=12 | 16 | 18 => 0,
        1 | 14 | 17 => 4,
        3 => 12,
        6 | 13 => 8 * count,
        STRUCT | UNION | 15 | 19 => 12 * count,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `struct pid { int a; union { int b; }; }`, with the union behind a `const`.
    fn sample() -> Vec<u8> {
        let types: &[u32] = &[
            0,
            1 << 24,
            4,
            32, // 1: int
            0,
            UNION << 24 | 1,
            4,
            7,
            1,
            0, // 2
            0,
            10 << 24,
            2, // 3: const
            1,
            STRUCT << 24 | 2,
            16,
            5,
            1,
            0,
            0,
            3,
            64, // 4
        ];
        let size = size_of_val(types) as u32;
        let header = [MAGIC | 1 << 16, 24, 0, size, size, 9];
        [
            bytemuck::cast_slice(&header),
            bytemuck::cast_slice(types),
            &b"\0pid\0a\0b\0"[..],
        ]
        .concat()
    }

    #[test]
    fn members_are_found_inside_unnamed_unions() {
        let btf = Btf::parse(Box::new(sample()), &["pid"]).unwrap();
        assert_eq!(
            [btf.offset("pid.a"), btf.offset("pid.b")],
            [Some(0), Some(8)]
        );
        assert_eq!(
            [
                btf.offset("pid.c"),
                btf.offset("pid.a.b"),
                btf.typedef("pid")
            ],
            [None; 3]
        );
    }

    #[test]
    fn damage_gives_no_offset_beyond_the_largest_structure() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..5000 {
            let mut bytes = sample();
            let at = rng.usize(..bytes.len());
            bytes[at] = rng.u8(..);
            bytes.truncate(rng.usize(at..bytes.len() * 2));
            let offset = Btf::parse(Box::new(bytes), &["pid"])
                .ok()
                .and_then(|btf| btf.offset("pid.b"));
            assert!(offset.is_none_or(|offset| offset < 1 << 22));
        }
    }
}
