//! The terminal: taken over, read, and given back as it was.

use std::{io, mem::ManuallyDrop, thread};

use ratatui::{DefaultTerminal, crossterm::event};
use tokio::sync::mpsc;

pub struct Screen {
    /// Its own `drop` prints its errors, which panics once the terminal has hung up.
    pub terminal: ManuallyDrop<DefaultTerminal>,
    /// Closed when the terminal cannot be read.
    pub events: mpsc::Receiver<event::Event>,
}

impl Screen {
    /// Also sets a panic hook that gives the terminal back before the message is printed.
    pub fn open() -> io::Result<Self> {
        let terminal = ratatui::try_init().inspect_err(|_| _ = ratatui::try_restore())?;
        let (sender, events) = mpsc::channel(64);
        let screen = Self {
            terminal: ManuallyDrop::new(terminal),
            events,
        };
        let read = move || while event::read().is_ok_and(|it| sender.blocking_send(it).is_ok()) {};
        thread::Builder::new().name("keys".into()).spawn(read)?;
        Ok(screen)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = self.terminal.show_cursor();
        let _ = ratatui::try_restore();
    }
}
