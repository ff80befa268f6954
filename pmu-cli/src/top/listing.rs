//! The lines of a page, from the history.

use std::{collections::VecDeque, sync::Arc};

use foldhash::HashMap;

use super::page::{Level, Page, Subject};
use crate::{
    live::{Column, History, pool_samples},
    output::table::known_name,
    profile::{Cell, Key, NOT_SAMPLED, Profile, Row, Rows},
};

/// The ticks that a line's short history shows.
pub const TREND_TICKS: usize = 20;
/// One tick has too few samples to rank functions by.
const SAMPLED_TICKS: usize = 10;

#[derive(Clone, Debug)]
pub struct Line {
    pub subject: Subject,
    pub title: String,
    /// A cgroup's container and pod, or a process's command line.
    pub detail: String,
    pub figures: Vec<Option<f64>>,
    /// In a tree, an index into the lines that `read` gives.
    parent: Option<usize>,
    pub depth: usize,
}

#[derive(Default)]
pub struct Listing {
    pub columns: Vec<Column>,
    pub sort: usize,
    pub lines: Vec<Line>,
    pub totals: Vec<Option<f64>>,
    pub duration_ns: u64,
    /// The sort column's figures in each recent tick, oldest first.
    trends: VecDeque<HashMap<Subject, f64>>,
}

impl Listing {
    /// The last `unseen` ticks are new to it; `TREND_TICKS` after a change of page.
    pub fn update(&mut self, history: &History, page: &Page, unseen: usize) {
        let sampled = page.level.is_sampled();
        let mut profile = history
            .newest(if sampled { SAMPLED_TICKS } else { 1 })
            .sum();
        self.columns = match page.level {
            Level::Frames => Vec::new(),
            level => Column::all(&profile, &level.view()),
        };
        self.duration_ns = profile.duration_ns;
        let is_sort = |column: &Column| page.sort.as_ref() == Some(&column.title);
        self.sort = self.columns.iter().position(is_sort).unwrap_or(0);
        pool_samples(&mut profile);
        page.narrow(&mut profile);
        let (lines, totals) = read(&profile, page, &self.columns);
        (self.lines, self.totals) = (self.arrange(lines, page), totals);

        let sort = self.columns.get(self.sort..=self.sort).unwrap_or_default();
        for mut tick in history.newest(unseen).each_tick() {
            page.narrow(&mut tick);
            let lines = read(&tick, page, sort).0.into_iter();
            let figures = lines.filter_map(|line| Some((line.subject, (*line.figures.first()?)?)));
            self.trends.push_back(figures.collect());
        }
        self.trends
            .drain(..self.trends.len().saturating_sub(TREND_TICKS));
    }

    pub fn trend(&self, line: &Line) -> impl ExactSizeIterator<Item = f64> + Clone {
        (self.trends.iter()).map(|figures| figures.get(&line.subject).copied().unwrap_or(0.0))
    }

    /// Sorts the lines, each below its parent in a tree, and keeps those that match the search.
    fn arrange(&self, lines: Vec<Line>, page: &Page) -> Vec<Line> {
        let sign = if page.reversed { 1.0 } else { -1.0 };
        let figure = |line: &Line| line.figures.get(self.sort).copied().flatten();
        let key = |at: usize| figure(&lines[at]).map_or(f64::INFINITY, |it| it * sign);
        let mut order: Vec<usize> = (0..lines.len()).collect();
        if !self.columns.is_empty() {
            let by_title = |a: usize, b: usize| lines[a].title.cmp(&lines[b].title);
            order.sort_by(|&a, &b| key(a).total_cmp(&key(b)).then_with(|| by_title(a, b)));
        }
        let mut ranks = vec![0; lines.len()];
        (order.iter().enumerate()).for_each(|(rank, &at)| ranks[at] = rank);
        let search = page.search.trim().to_lowercase();
        let is_found = |text: &String| search.is_empty() || text.to_lowercase().contains(&search);
        order.retain(|&at| is_found(&lines[at].title) || is_found(&lines[at].detail));
        let is_tree = search.is_empty();
        if is_tree {
            order.sort_by_cached_key(|&at| {
                let lineage = std::iter::successors(Some(at), |&at| lines[at].parent);
                let mut ranks: Vec<usize> = lineage.map(|at| ranks[at]).collect();
                ranks.reverse();
                ranks
            });
        }
        let placed = |line: &Line| Line {
            depth: if is_tree { line.depth } else { 0 },
            ..line.clone()
        };
        order.into_iter().map(|at| placed(&lines[at])).collect()
    }
}

/// A profile's lines in no order, and its totals.
fn read(profile: &Profile, page: &Page, columns: &[Column]) -> (Vec<Line>, Vec<Option<f64>>) {
    if let Some((Subject::Stack(frames), _)) = page.scope.last() {
        let frames = frames.iter().enumerate();
        let lines = frames.map(|(at, name)| Line::new(Subject::Frame(at), name, ""));
        return (lines.collect(), Vec::new());
    }
    let view = page.level.view();
    let rows = Rows::new(profile, &view);
    let is_tree = rows.is_tree() && !page.flat;
    let line = |row: &Row| {
        let values = if is_tree { &row.inclusive } else { &row.values };
        let figures = Column::figures(columns, &rows, values, &row.inclusive);
        Line {
            figures,
            ..describe(&rows, row, page.level)
        }
    };
    let mut lines: Vec<Line> = rows.rows.iter().map(line).collect();
    if is_tree {
        for branch in rows.tree() {
            (lines[branch.row].parent, lines[branch.row].depth) = (branch.parent, branch.depth);
        }
    }
    let totals = Column::figures(columns, &rows, &rows.totals, &rows.totals);
    (lines, totals)
}

fn describe(rows: &Rows, row: &Row, level: Level) -> Line {
    let function = row
        .place
        .function
        .as_ref()
        .filter(|it| &***it != NOT_SAMPLED);
    let mut line = if let Some(cgroup) = &row.who.cgroup {
        Line::new(
            Subject::Cgroup(cgroup.path.clone()),
            &cgroup.path,
            &known_name(cgroup),
        )
    } else if let Some(process) = &row.who.process {
        let title = format!("{} {}", process.pid, process.comm);
        Line::new(Subject::of_process(process), &title, &process.cmdline)
    } else if let Some(name) = function {
        Line::new(Subject::Function(name.clone()), name, "")
    } else if let Some(stack) = row.stack {
        let frames = rows.profile.frames_of(stack).rev();
        let names: Vec<Arc<str>> = frames.map(|frame| frame.name.clone()).collect();
        let title = names.join(" < ");
        Line::new(Subject::Stack(names), &title, "")
    } else {
        let title = match rows.cell(row, Key::Comm) {
            Cell::Text(remainder) if !level.is_sampled() => remainder,
            _ => NOT_SAMPLED,
        };
        Line::new(Subject::Remainder, title, "")
    };
    if let Some(span) = &row.who.span {
        line.detail = format!("in {span} {}", line.detail);
    }
    line
}

impl Line {
    fn new(subject: Subject, title: &str, detail: &str) -> Self {
        Self {
            subject,
            title: title.to_owned(),
            detail: detail.to_owned(),
            figures: Vec::new(),
            parent: None,
            depth: 0,
        }
    }
}
