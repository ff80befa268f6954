//! Two tasks pass a byte to and fro through pipes. On one CPU each round is two context switches.

use std::{
    fs,
    io::{self, PipeReader, PipeWriter, Read, Write},
    path::PathBuf,
    thread,
};

use anyhow::Result;

use crate::{laps::Laps, work};

#[derive(clap::Parser)]
pub struct Args {
    rounds: u64,
    /// The partner is a process in the cgroup with this folder, instead of a thread
    #[arg(long)]
    partner_in: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    let (partner_reads, mut we_write) = io::pipe()?;
    let (mut we_read, partner_writes) = io::pipe()?;
    // The first round is not timed: it waits for the partner to be in place.
    let rounds = args.rounds + 1;
    let answer = move || pong(partner_reads, partner_writes, rounds);
    let partner = match args.partner_in {
        Some(cgroup) => Some(work::fork(|| {
            fs::write(cgroup.join("cgroup.procs"), "0")?;
            answer()
        })?),
        None => {
            thread::spawn(answer);
            None
        }
    };
    ping(&mut we_read, &mut we_write, 1)?;
    ping(&mut we_read, &mut we_write, args.rounds)?.finish();
    partner.map_or(Ok(()), work::wait)
}

#[inline(never)]
fn ping(from: &mut PipeReader, to: &mut PipeWriter, rounds: u64) -> Result<Laps> {
    let mut laps = Laps::start(rounds, 500);
    for _ in 0..rounds {
        to.write_all(&[0])?;
        from.read_exact(&mut [0])?;
        laps.turn();
    }
    Ok(laps)
}

#[inline(never)]
fn pong(mut from: PipeReader, mut to: PipeWriter, rounds: u64) -> Result<()> {
    for _ in 0..rounds {
        from.read_exact(&mut [0])?;
        to.write_all(&[0])?;
    }
    Ok(())
}
