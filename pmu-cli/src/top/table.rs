//! The table: as many columns as fit, a short history, and the names.

use std::ops::Range;

use ratatui::{
    Frame,
    layout::{Constraint, Rect},
    style::{Style, Stylize},
    text::{self as styled, Text},
    widgets::{Row, Table},
};

use super::{
    listing::{Line, Listing, TREND_TICKS},
    page::{Level, Subject},
    state::State,
};
use crate::{
    live::name_in_tree,
    output::text::{self, Cut},
};

const MIN_NAME: usize = 22;
const MIN_FIGURE: usize = 6;
const MAX_FIGURE: usize = 24;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// The title takes two lines, and the totals one.
const HEADER: u16 = 3;

/// A column's title, broken in two at its last space or dash.
fn title_lines(title: &str) -> [String; 2] {
    let title = text::safe(title);
    let (first, second) = (title.rsplit_once(' '))
        .or_else(|| title.rsplit_once(['-', ':']))
        .unwrap_or(("", &title));
    [first, second].map(|part| text::fit(part, MAX_FIGURE, Cut::Middle).into_owned())
}

/// The first run of columns that fits and has the sort column.
fn visible(widths: &[usize], sort: usize, room: usize) -> Range<usize> {
    let fits = |range: Range<usize>| widths[range].iter().map(|it| it + 1).sum::<usize>() <= room;
    let needed = (sort + 1).min(widths.len());
    let start = (0..sort).find(|&start| fits(start..needed)).unwrap_or(sort);
    let end = (needed..=widths.len()).rfind(|&end| fits(start..end));
    start..end.unwrap_or(needed)
}

pub fn draw(frame: &mut Frame, area: Rect, state: &mut State, scroll: &mut usize) {
    state.screenful = area.height.saturating_sub(HEADER).max(1).into();
    let (listing, page) = (&state.listing, &state.page);
    let titles = Vec::from_iter(listing.columns.iter().map(|it| title_lines(&it.title)));
    let width = |[a, b]: &[String; 2]| text::width(a).max(text::width(b)).max(MIN_FIGURE);
    let widths = Vec::from_iter(titles.iter().map(width));
    let screen = usize::from(area.width);
    let trend = if titles.is_empty() {
        0
    } else {
        (screen / 8).min(TREND_TICKS)
    };
    let shown = visible(
        &widths,
        listing.sort,
        screen.saturating_sub(MIN_NAME + trend + 1),
    );
    let figures: usize = widths[shown.clone()].iter().map(|it| it + 1).sum();
    let name = screen.saturating_sub(figures + trend + 1);

    let figure = |at: usize, figures: &[Option<f64>]| listing.columns[at].format(figures[at]);
    let heading = |at: usize| {
        let style = match at == listing.sort {
            true => Style::new().bold().cyan().underlined(),
            false => Style::new().bold(),
        };
        let [first, second] = titles[at].clone().map(|it| styled::Span::styled(it, style));
        let lines = [first, second, figure(at, &listing.totals).bold()];
        Text::from_iter(lines).right_aligned()
    };
    let hidden = match titles.len() - shown.len() {
        0 => String::new(),
        more => format!("+{more} more columns  "),
    };
    let total = if titles.is_empty() { "" } else { "total" };
    let order = if page.reversed { "least first" } else { "" };
    let subject = match page.level {
        Level::Cgroups if page.flat => "cgroup, by its own values",
        Level::Cgroups => "cgroup, with all below it",
        Level::Processes => "process",
        Level::Functions => "function",
        Level::Stacks | Level::Frames => "stack, innermost first",
    };
    let header = shown.clone().map(heading).chain([
        Text::from_iter(["".into(), "trend".bold()]).right_aligned(),
        Text::from_iter([
            format!("{hidden}{order}").dim(),
            subject.bold(),
            total.bold(),
        ]),
    ]);

    // Only the lines on the screen are formatted, so the widget's own scrolling is not used.
    let cursor = state.cursor();
    let last_start = listing.lines.len().saturating_sub(state.screenful);
    let lowest = (cursor + 1).saturating_sub(state.screenful);
    *scroll = (*scroll).min(last_start).clamp(lowest, cursor);
    let lines = listing.lines.iter().enumerate().skip(*scroll);
    let rows = lines.take(state.screenful).map(|(index, line)| {
        let figures = shown.clone().map(|at| figure(at, &line.figures));
        let cells = (figures.chain([sparkline(listing, line, trend)]))
            .map(|figure| Text::from(figure).right_aligned())
            .chain([name_cell(line, name).into()]);
        match index == cursor {
            true => Row::new(cells).reversed(),
            false => Row::new(cells),
        }
    });
    let widths = [&widths[shown.clone()], &[trend, name]].concat();
    let widths = widths.into_iter().map(|it| Constraint::Length(it as u16));
    let table = Table::new(rows, widths).header(Row::new(header).height(HEADER));
    frame.render_widget(table, area);
}

fn name_cell(line: &Line, room: usize) -> styled::Line<'static> {
    let indent = " ".repeat(line.depth.min(room / 3));
    let room = room - indent.len();
    let title = text::safe(name_in_tree(&line.title, line.depth));
    let detail = text::safe(&line.detail);
    let title = match line.subject {
        // A container's path is mostly an id, so its names get half of the room.
        Subject::Cgroup(_) => {
            let names = text::width(&detail) + usize::from(!detail.is_empty());
            text::fit(&title, room - names.min(room / 2), Cut::Middle)
        }
        Subject::Function(_) | Subject::Frame(_) => text::fit_function(&title, room),
        _ => text::fit(&title, room, Cut::End),
    };
    let rest = room.saturating_sub(text::width(&title) + 1);
    let detail = (rest > 3).then(|| format!(" {}", text::fit(&detail, rest, Cut::End)).dim());
    styled::Line::from_iter(
        [format!("{indent}{title}").into()]
            .into_iter()
            .chain(detail),
    )
}

/// Scaled to the line's own peak.
fn sparkline(listing: &Listing, line: &Line, width: usize) -> String {
    let trend = listing.trend(line);
    let trend = trend.clone().skip(trend.len().saturating_sub(width));
    let peak = trend.clone().fold(0.0, f64::max);
    let bar = |figure: f64| match figure > 0.0 {
        true => BARS[(figure / peak * (BARS.len() - 1) as f64).round() as usize],
        false => ' ',
    };
    trend.map(bar).collect()
}
