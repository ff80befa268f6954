//! What `top` shows now, and how keys and ticks change it.

use std::{collections::BTreeMap, mem, time::Duration};

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::{
    listing::{Listing, TREND_TICKS},
    page::{Level, Page},
};
use crate::{live::History, profile::Profile};

const KEEP: Duration = Duration::from_secs(300);
const MAX_BYTES: u64 = 64 << 20;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Browsing,
    Searching,
    Help,
}

/// What a key asks of the world outside.
#[derive(Debug, PartialEq, Eq)]
pub enum Action {
    Save,
    Repaint,
    Suspend,
    Quit,
}

pub struct State {
    history: History,
    /// What stays on the screen, while measuring goes on.
    pub paused: Option<History>,
    /// The latest tick, for what it says about the measurement.
    pub latest: Profile,
    /// Since the start.
    pub lost: BTreeMap<String, u64>,
    pub page: Page,
    parents: Vec<Page>,
    pub listing: Listing,
    pub mode: Mode,
    /// Shown until the next key.
    pub message: Option<String>,
    /// The lines that fit on the screen.
    pub screenful: usize,
}

impl State {
    pub fn new(interval: Duration) -> Self {
        Self {
            history: History::new(KEEP.max(interval * TREND_TICKS as u32), MAX_BYTES),
            paused: None,
            latest: Profile::default(),
            lost: BTreeMap::new(),
            page: Page::default(),
            parents: Vec::new(),
            listing: Listing::default(),
            mode: Mode::default(),
            message: None,
            screenful: 1,
        }
    }

    pub fn shown_history(&self) -> &History {
        self.paused.as_ref().unwrap_or(&self.history)
    }

    pub fn tick(&mut self, tick: Profile) {
        self.history.push(&tick);
        for (cause, &count) in tick.lost.iter().filter(|(_, count)| **count > 0) {
            *self.lost.entry(cause.clone()).or_default() += count;
        }
        self.latest = tick;
        if self.paused.is_none() {
            self.update(1);
        }
    }

    fn update(&mut self, unseen: usize) {
        let history = self.paused.as_ref().unwrap_or(&self.history);
        self.listing.update(history, &self.page, unseen);
    }

    /// The index of the line under the cursor.
    pub fn cursor(&self) -> usize {
        let mut subjects = self.listing.lines.iter().map(|line| Some(&line.subject));
        (subjects.position(|it| it == self.page.selected.as_ref())).unwrap_or(0)
    }

    pub fn press(&mut self, key: KeyEvent) -> Option<Action> {
        self.message = None;
        let screenful = self.screenful as isize;
        match key.code {
            KeyCode::Char(letter) if key.modifiers.contains(KeyModifiers::CONTROL) => {
                return match letter {
                    'c' => Some(Action::Quit),
                    'l' => Some(Action::Repaint),
                    'z' => Some(Action::Suspend),
                    _ => None,
                };
            }
            KeyCode::Char('q') if self.mode != Mode::Searching => return Some(Action::Quit),
            _ if self.mode == Mode::Help => self.mode = Mode::Browsing,
            KeyCode::Up => self.move_cursor(-1),
            KeyCode::Down => self.move_cursor(1),
            KeyCode::PageUp => self.move_cursor(-screenful),
            KeyCode::PageDown => self.move_cursor(screenful),
            KeyCode::Home => self.move_cursor(isize::MIN),
            KeyCode::End => self.move_cursor(isize::MAX),
            code if self.mode == Mode::Searching => self.edit_search(code),
            KeyCode::Esc if !self.page.search.is_empty() => self.edit_search(KeyCode::Esc),
            KeyCode::Char('k') => self.move_cursor(-1),
            KeyCode::Char('j') => self.move_cursor(1),
            KeyCode::Char('/') => self.mode = Mode::Searching,
            KeyCode::Char('?' | 'h') | KeyCode::F(1) => self.mode = Mode::Help,
            KeyCode::Char('w') => return Some(Action::Save),
            code => {
                self.change_page(code)?;
                self.listing = Listing::default();
                self.update(TREND_TICKS);
            }
        }
        None
    }

    /// `None` if the key changes nothing.
    fn change_page(&mut self, code: KeyCode) -> Option<()> {
        let tab = Level::TABS.iter().position(|&it| it == self.page.level);
        match code {
            KeyCode::Enter | KeyCode::Right => self.open()?,
            KeyCode::Esc | KeyCode::Left | KeyCode::Backspace => self.page = self.parents.pop()?,
            KeyCode::Tab => self.switch_to(Level::TABS[(tab? + 1) % Level::TABS.len()]),
            KeyCode::Char(digit @ '1'..='4') => {
                self.switch_to(Level::TABS[digit as usize - '1' as usize]);
            }
            KeyCode::Char('s' | '>') => self.move_sort(1)?,
            KeyCode::Char('<') => self.move_sort(-1)?,
            KeyCode::Char('r') => self.page.reversed ^= true,
            KeyCode::Char('t') => self.page.flat ^= true,
            KeyCode::Char(' ' | 'p') => {
                self.paused = self.paused.is_none().then(|| self.history.clone());
            }
            _ => return None,
        }
        Some(())
    }

    fn move_cursor(&mut self, by: isize) {
        let lines = &self.listing.lines;
        let line = lines.get(self.cursor().saturating_add_signed(by));
        self.page.selected = line.or(lines.last()).map(|line| line.subject.clone());
    }

    fn move_sort(&mut self, by: isize) -> Option<()> {
        let Listing { columns, sort, .. } = &self.listing;
        let next = (*sort as isize + by).checked_rem_euclid(columns.len() as isize)?;
        self.page.sort = Some(columns[next as usize].title.clone());
        Some(())
    }

    fn edit_search(&mut self, code: KeyCode) {
        match code {
            KeyCode::Char(character) => self.page.search.push(character),
            KeyCode::Backspace => _ = self.page.search.pop(),
            KeyCode::Esc => self.page.search.clear(),
            _ => {}
        }
        if matches!(code, KeyCode::Enter | KeyCode::Esc) {
            self.mode = Mode::Browsing;
        }
        self.update(0);
    }

    fn open(&mut self) -> Option<()> {
        let line = self.listing.lines.get(self.cursor())?;
        let mut inside = self.page.at(line.subject.inside()?);
        inside
            .scope
            .push((line.subject.clone(), line.title.clone()));
        self.page.selected = Some(line.subject.clone());
        self.parents.push(mem::replace(&mut self.page, inside));
        Some(())
    }

    /// Stays inside the lines that were opened, where that makes sense.
    fn switch_to(&mut self, level: Level) {
        while self
            .page
            .scope
            .last()
            .is_some_and(|(it, _)| it.inside() > Some(level))
            && let Some(parent) = self.parents.pop()
        {
            self.page = parent;
        }
        if self.page.level != level {
            self.page = self.page.at(level);
        }
    }
}
