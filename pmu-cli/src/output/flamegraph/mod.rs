//! The flame graph: one HTML file that needs no network. `page/` holds what runs in the browser.

mod data;
mod facets;

use std::io::{self, Write};

use serde::Serialize;

use self::data::Data;
use super::{caveats, table};
use crate::profile::{Diff, Profile, Rows, View};

const PAGE: &str = include_str!("page/page.html");
const STYLE: &str = include_str!("page/page.css");
/// Joined into one script, so each comes after those that it imports.
const MODULES: [&str; 9] = [
    include_str!("page/dom.js"),
    include_str!("page/data.js"),
    include_str!("page/format.js"),
    include_str!("page/tree.js"),
    include_str!("page/colour.js"),
    include_str!("page/graph.js"),
    include_str!("page/timeline.js"),
    include_str!("page/functions.js"),
    include_str!("page/main.js"),
];

/// `event` is the place of the event that gives the widths at first.
pub fn write(profile: &Profile, event: usize, out: impl Write) -> io::Result<()> {
    let view = View {
        stack: true,
        ..View::default()
    };
    let notes = caveats::notes(&Rows::totals_only(profile, &view));
    let notes: Vec<String> = caveats::losses(profile).into_iter().chain(notes).collect();
    write_page(
        &Data::new(profile, table::title(profile), &notes, event),
        out,
    )
}

pub(super) fn write_diff(diff: &Diff, notes: &[String], out: impl Write) -> io::Result<()> {
    let [before, after] = [&diff.before, &diff.after].map(table::title);
    let title = format!("{before}  →  {after}");
    let event = diff.events().len() + diff.view.sort;
    write_page(
        &Data::new(&diff.both, title, notes, event).comparing(diff),
        out,
    )
}

fn write_page(data: &Data, mut out: impl Write) -> io::Result<()> {
    write!(out, "{PAGE}<style>\n{STYLE}</style>\n")?;
    write!(out, r#"<script id="data" type="application/json">"#)?;
    data.serialize(&mut serde_json::Serializer::with_formatter(
        &mut out, NoMarkup,
    ))?;
    writeln!(out, "</script>\n<script type=\"module\">")?;
    let lines = MODULES.iter().flat_map(|module| module.lines());
    for line in lines.filter(|line| !line.starts_with("import ")) {
        writeln!(out, "{line}")?;
    }
    writeln!(out, "</script>")
}

/// Keeps a name from ending the script element that holds it.
struct NoMarkup;

impl serde_json::ser::Formatter for NoMarkup {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        out.write_all(text.replace('<', "\\u003c").as_bytes())
    }
}
