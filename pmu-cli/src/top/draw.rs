//! Everything on the screen but the table.

use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    style::Stylize,
    text::{Line, Span},
    widgets::{Paragraph, Wrap},
};

use super::{
    page::Level,
    state::{Mode, State},
    table,
};
use crate::{
    output::{
        caveats,
        text::{self, Cut},
        units,
    },
    profile::{Profile, Rows, View},
};

const HINTS: &str = "enter open  esc back  s sort  / filter  space pause  w save  ? help  q quit";
const KEYS: [(&str, &str); 11] = [
    ("up down j k", "move; also PgUp, PgDn, Home and End"),
    ("enter right", "open a cgroup, process, function or stack"),
    ("esc left", "go back"),
    (
        "1 2 3 4 tab",
        "cgroups, processes, functions or stacks of what is open",
    ),
    ("s > <", "sort by the next or previous column"),
    ("r", "reverse the order"),
    (
        "t",
        "cgroups as a tree with subtree values, or flat with their own",
    ),
    ("/", "keep the lines that hold a text"),
    ("space p", "pause the screen; measuring goes on"),
    ("w", "save the last five minutes as a recording"),
    ("q ctrl-c", "quit; ctrl-z suspends"),
];

pub fn draw(frame: &mut Frame, state: &mut State, scroll: &mut usize) {
    let warning = warning(state);
    let heights = [1, 1, u16::MAX, u16::from(warning.is_some()), 1].map(|height| match height {
        u16::MAX => Constraint::Fill(1),
        height => Constraint::Length(height),
    });
    let [title, tabs, body, caveat, footer] = Layout::vertical(heights).areas(frame.area());
    draw_title(frame, title, state);
    frame.render_widget(tab_line(state, tabs.width.into()), tabs);
    match state.mode {
        Mode::Help => frame.render_widget(help(state), body),
        _ => table::draw(frame, body, state, scroll),
    }
    frame.render_widget(safe(&warning.unwrap_or_default()).yellow(), caveat);
    frame.render_widget(footer_line(state), footer);
}

fn safe(text: &str) -> Span<'static> {
    text::safe(text).into_owned().into()
}

fn draw_title(frame: &mut Frame, area: Rect, state: &State) {
    let mut status = Line::default();
    if state.paused.is_some() {
        status.push_span(" PAUSED ".reversed().bold());
    }
    let covered = state.listing.duration_ns;
    status.push_span(match covered {
        0 => " starting".to_owned(),
        ns => format!(" last {}", units::duration(ns as f64)),
    });
    let widths = [
        Constraint::Fill(1),
        Constraint::Length(status.width() as u16),
    ];
    let [left, right] = Layout::horizontal(widths).areas(area);
    let Profile { host, target, .. } = &state.latest;
    let about = (!target.is_empty()).then(|| safe(&format!("  {target} on {host}")));
    frame.render_widget(
        Line::from_iter(["pmutrace".bold()].into_iter().chain(about)),
        left,
    );
    frame.render_widget(status, right);
}

fn tab_line(state: &State, width: usize) -> Line<'static> {
    let mut line = Line::default();
    for (index, level) in Level::TABS.into_iter().enumerate() {
        let tab = Span::raw(format!("{} {}", index + 1, level.name()));
        let is_shown = level == state.page.level.min(Level::Stacks);
        line.push_span(if is_shown { tab.reversed() } else { tab.dim() });
        line.push_span(" ");
    }
    let opened = state.page.scope.iter().take(Level::TABS.len() - 1);
    let scope = Vec::from_iter(opened.map(|(_, title)| text::safe(title))).join(" > ");
    if !scope.is_empty() {
        let room = width.saturating_sub(line.width() + 4);
        line.push_span(format!(" in {}", text::fit(&scope, room, Cut::Start)).bold());
    }
    line
}

fn footer_line(state: &State) -> Line<'static> {
    let search = safe(&state.page.search).bold();
    match (&state.message, state.mode) {
        (Some(message), _) => safe(message).bold().into(),
        (_, Mode::Help) => "Any key goes back.".dim().into(),
        (_, Mode::Searching) => Line::from(vec!["filter: ".into(), search, " ".reversed()]),
        _ if search.width() > 0 => {
            Line::from(vec!["filter: ".into(), search, "  esc clears".dim()])
        }
        _ => HINTS.dim().into(),
    }
}

/// Losses first, then what else a reader must know.
fn caveats(state: &State) -> Vec<String> {
    let since_start = Profile {
        lost: state.lost.clone(),
        ..Profile::default()
    };
    let events = state.latest.events.iter();
    let scaled = (events.filter(|it| it.was_counted() && it.running < 0.995)).map(|event| {
        let percent = 100.0 * event.running;
        format!("{} is scaled from {percent:.0}% of the time.", event.name)
    });
    let notes = caveats::notes(&Rows::totals_only(&state.latest, &View::default()));
    (caveats::losses(&since_start)
        .into_iter()
        .chain(scaled)
        .chain(notes))
    .collect()
}

fn warning(state: &State) -> Option<String> {
    match &caveats(state)[..] {
        _ if state.mode == Mode::Help => None,
        [] => None,
        [only] => Some(only.clone()),
        all @ [first, ..] => Some(format!("({} notes under ?) {first}", all.len())),
    }
}

fn help(state: &State) -> Paragraph<'static> {
    let keys = KEYS.map(|(key, meaning)| vec![format!("{key:>12}  ").bold(), meaning.into()]);
    let about = "Times are percentages of one CPU. Functions and stacks come from samples.";
    let mut lines = vec![Line::default()];
    lines.extend(keys.map(Line::from));
    lines.extend([Line::default(), about.into()]);
    lines.extend(caveats(state).iter().map(|it| safe(it).yellow().into()));
    Paragraph::new(lines).wrap(Wrap { trim: false })
}
