//! Writes the built-in vendor tables from Linux's `pmu-events/arch`. `cargo xtask vendor-tables` runs it.

use std::{collections::HashMap, fmt::Write, fs, path::PathBuf};

use anyhow::{Context, Result};
use pmutrace::{
    event::vendor::{VendorTable, builtin},
    host::event_dir,
};

fn main() -> Result<()> {
    let source = PathBuf::from(
        std::env::args_os()
            .nth(1)
            .context("give the pmu-events/arch folder")?,
    );
    let (mut models, mut events) = (String::new(), Vec::new());
    let mut places = HashMap::new();
    for root in ["x86", "arm64"].map(|arch| source.join(arch)) {
        let standard = event_dir::standard(&root)?;
        for mapping in event_dir::mappings(&root)? {
            let model = mapping
                .path
                .file_name()
                .context("a model has no name")?
                .display()
                .to_string();
            if !places.contains_key(&model) {
                let start = events.len();
                events.extend(builtin::pack(&VendorTable::new(
                    &model,
                    mapping.events(&standard)?,
                ))?);
                places.insert(model.clone(), (start, events.len()));
            }
            let (start, end) = places[&model];
            writeln!(models, "{}\t{model}\t{start}\t{end}", mapping.pattern)?;
        }
    }
    let folder = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("src/event/vendor");
    fs::write(folder.join("models.tsv"), models)?;
    fs::write(folder.join("events.gz"), &events)?;
    println!("{} models in {} bytes", places.len(), events.len());
    Ok(())
}
