//! Firings that wait for the time after them to pass. Those close together share one recording.

use std::{collections::VecDeque, time::Duration};

/// For this long a recording takes in later firings, and waits for their time after too.
const OPEN_FOR: Duration = Duration::from_secs(30);
const MAX_NOTES: usize = 20;

/// Times are since the start of measuring.
#[derive(Debug, PartialEq)]
pub struct Incident {
    opened: Duration,
    pub from: Duration,
    until: Duration,
    notes: Vec<String>,
    firings: usize,
}

impl Incident {
    pub fn notes(mut self) -> Vec<String> {
        let more = self.firings - self.notes.len();
        if more > 0 {
            self.notes
                .push(format!("Triggers fired {more} more times."));
        }
        self.notes
    }
}

pub struct Incidents {
    before: Duration,
    after: Duration,
    pending: VecDeque<Incident>,
}

impl Incidents {
    pub fn new(before: Duration, after: Duration) -> Self {
        let pending = VecDeque::new();
        Self {
            before,
            after,
            pending,
        }
    }

    /// Adds a firing whose rule has `held` until `now`. Returns whether its note was kept.
    pub fn add(&mut self, now: Duration, held: Duration, note: &str) -> bool {
        let open = self
            .pending
            .pop_back_if(|last| now < last.opened + OPEN_FOR);
        let mut incident = open.unwrap_or(Incident {
            opened: now,
            from: now,
            until: now,
            notes: Vec::new(),
            firings: 0,
        });
        incident.from = incident.from.min(now.saturating_sub(held + self.before));
        incident.until = now + self.after;
        incident.firings += 1;
        let kept = incident.notes.len() < MAX_NOTES;
        incident.notes.extend(kept.then(|| note.to_owned()));
        self.pending.push_back(incident);
        kept
    }

    pub fn pop_due(&mut self, now: Duration) -> Option<Incident> {
        self.pending.pop_front_if(|first| first.until <= now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_storm_gives_few_recordings_that_cover_every_firing() {
        let second = Duration::from_secs;
        let mut incidents = Incidents::new(second(60), second(10));
        let mut saved = Vec::new();
        for now in (100..200).map(second) {
            if now < second(140) {
                incidents.add(now, second(5), "fired");
            }
            let due = incidents.pop_due(now);
            saved.extend(due.map(|it| (it.from.as_secs(), now.as_secs(), it.notes().len())));
        }
        assert_eq!(saved, [(35, 139, MAX_NOTES + 1), (65, 149, 10)]);
    }
}
