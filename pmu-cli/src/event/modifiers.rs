//! perf's event modifiers, such as the `upp` of `cycles:upp`.

use super::Encoding;

pub const LETTERS: &str = "ukhpPGHSDIWeb";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Modifiers {
    letters: String,
    /// perf leaves guests out, unless the event has modifiers and none of them is `u` or `p`.
    counts_guests: bool,
}

impl Modifiers {
    pub fn parse(text: &str) -> Option<Self> {
        // `:U` and `:K` mean nothing else, but `:P` and `:H` do.
        let letters = text.replace('U', "u").replace('K', "k");
        let valid = !text.is_empty() && letters.chars().all(|c| LETTERS.contains(c));
        let counts_guests = !letters.contains(['u', 'p']);
        valid.then_some(Self {
            letters,
            counts_guests,
        })
    }

    /// A member's modifiers together with its group's.
    pub fn and(&self, group: &Self) -> Self {
        let letters = format!("{}{}", self.letters, group.letters);
        Self {
            counts_guests: self.counts_guests && !letters.contains(['u', 'p']),
            letters,
        }
    }

    pub fn has(&self, letter: char) -> bool {
        self.letters.contains(letter)
    }

    pub fn precision(&self) -> usize {
        self.letters.matches('p').count()
    }

    /// Whether they select some of user, kernel and hypervisor mode, and leave out `mode`.
    pub fn excludes(&self, mode: char) -> bool {
        self.letters.contains(['u', 'k', 'h']) && !self.has(mode)
    }

    /// `filters_guests` is false for the PMUs that refuse `exclude_guest`, which perf then clears.
    pub fn apply(&self, encoding: &mut Encoding, leader: bool, filters_guests: bool) {
        encoding.exclude_user = self.excludes('u');
        encoding.exclude_kernel = self.excludes('k');
        encoding.exclude_hv = self.excludes('h');
        encoding.exclude_idle = self.has('I');
        encoding.exclude_host = self.has('G') && !self.has('H');
        encoding.exclude_guest =
            !self.has('G') && (self.has('H') || filters_guests && !self.counts_guests);
        encoding.precise_max = self.has('P');
        encoding.precise_ip = if self.has('P') {
            3
        } else {
            self.precision() as u8
        };
        encoding.pinned = leader && self.has('D');
        encoding.exclusive = leader && self.has('e');
    }
}
