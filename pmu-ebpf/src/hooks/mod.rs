//! The programs, by what they attach to.

mod cgroup;
mod control;
mod event;
mod process;
mod scheduler;
mod survey;
