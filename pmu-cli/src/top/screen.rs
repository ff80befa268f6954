//! The terminal: taken over, read, and given back as it was.

use std::{io, mem::ManuallyDrop, thread};

use ratatui::{
    DefaultTerminal,
    crossterm::{event, execute, terminal},
};
use rustix::process::{self, kill_current_process_group};
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    sync::mpsc,
};

pub struct Screen {
    /// Its own `drop` prints its errors, which panics once the terminal has hung up.
    pub terminal: ManuallyDrop<DefaultTerminal>,
    /// Closed when the terminal cannot be read.
    pub events: mpsc::Receiver<event::Event>,
    /// The process was stopped, and a shell may have had the terminal since.
    pub resumptions: Signal,
}

impl Screen {
    /// Also sets a panic hook that gives the terminal back before the message is printed.
    pub fn open() -> io::Result<Self> {
        let resumptions = signal(SignalKind::from_raw(libc::SIGCONT))?;
        let terminal = ratatui::try_init().inspect_err(|_| _ = ratatui::try_restore())?;
        let (sender, events) = mpsc::channel(64);
        let screen = Self {
            terminal: ManuallyDrop::new(terminal),
            events,
            resumptions,
        };
        let read = move || while event::read().is_ok_and(|it| sender.blocking_send(it).is_ok()) {};
        thread::Builder::new().name("keys".into()).spawn(read)?;
        Ok(screen)
    }

    /// Does what Ctrl-Z does outside raw mode, and returns when the job goes on.
    pub fn suspend(&mut self) -> io::Result<()> {
        self.give_back();
        kill_current_process_group(process::Signal::TSTP)?;
        self.take_again()
    }

    pub fn take_again(&mut self) -> io::Result<()> {
        // Otherwise crossterm believes that raw mode is still on.
        terminal::disable_raw_mode()?;
        terminal::enable_raw_mode()?;
        execute!(io::stdout(), terminal::EnterAlternateScreen)?;
        self.repaint()
    }

    /// `clear` would ask the terminal for its cursor, and the thread for keys has the answers.
    pub fn repaint(&mut self) -> io::Result<()> {
        let size = self.terminal.size()?;
        self.terminal.resize(size.into())
    }

    fn give_back(&mut self) {
        let _ = self.terminal.show_cursor();
        let _ = ratatui::try_restore();
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.give_back();
    }
}
