//! Names a recording's frames on a machine that has the debug files.

use std::{path::PathBuf, sync::Arc};

use foldhash::HashMap;

use super::{debug_files::DebugFiles, debuginfod::Debuginfod, demangle::demangle};
use crate::{elf::Elf, profile::Frame};

/// Gives a name to each frame that has none, where a debug file has its module's build id.
///
/// Such a frame stands for a whole function, so it gets no line and no inlined frames.
/// Returns notes for the reader.
pub fn name_later(frames: &mut [Frame], debug_dirs: &[PathBuf]) -> Vec<String> {
    let mut unnamed = HashMap::<String, Vec<&mut Frame>>::default();
    for frame in frames
        .iter_mut()
        .filter(|frame| frame.unnamed_offset.is_some())
    {
        if let Some(module) = &frame.module {
            unnamed
                .entry(module.build_id.clone())
                .or_default()
                .push(frame);
        }
    }
    let files = DebugFiles::new(debug_dirs.to_vec());
    let mut server = Debuginfod::from_environment();
    loop {
        unnamed.retain(|build_id, frames| {
            let file = files
                .by_build_id(build_id, None)
                .or_else(|| server.as_mut()?.get(build_id));
            file.and_then(|file| name(frames, &file)).is_none()
        });
        if !server.as_mut().is_some_and(Debuginfod::wait) {
            return server.iter().flat_map(Debuginfod::notes).collect();
        }
    }
}

fn name(frames: &mut [&mut Frame], debug: &Arc<Elf>) -> Option<()> {
    let mut addresses: Vec<_> = frames
        .iter()
        .filter_map(|frame| frame.unnamed_offset)
        .collect();
    addresses.sort_unstable();
    let symbols = debug.symbols(".symtab", Some(&addresses))?.open()?;
    for frame in frames {
        let name = |address| -> Option<Arc<str>> {
            let symbol = symbols.at(address)?;
            (symbol.has_size || symbol.address == address).then(|| demangle(symbol.name))
        };
        if let Some(name) = frame.unnamed_offset.and_then(name) {
            (frame.name, frame.unnamed_offset) = (name, None);
        }
    }
    Some(())
}
