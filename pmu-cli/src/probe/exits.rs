//! Walks a function and all that it jumps to, and finds the instructions by which a call leaves.
//!
//! A `.cold` part and a tail call's callee are alike here: code that runs in the caller's place.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use anyhow::Result;

use super::{
    Exit, FunctionSites, Site, callers,
    decode::{Body, Flow, Instruction, Target},
    entry::{self, Entry},
    indirect,
    program::{MAX_CODE_BYTES, Program},
};
use crate::{bad_input, symbolize::demangle};

/// Each site is a descriptor, and takes the kernel milliseconds to remove.
const MAX_EXITS: usize = 512;

struct Walk<'a, 'data> {
    program: &'a Program<'data>,
    /// By the function's start.
    entries: BTreeMap<u64, Entry>,
    pending: Vec<u64>,
    bodies: BTreeMap<u64, Body>,
    code_bytes: u64,
    exits: BTreeMap<u64, Exit>,
    tail_calls: BTreeSet<String>,
}

pub fn sites(program: &Program, starts: &BTreeSet<u64>) -> Result<FunctionSites> {
    let mut walk = Walk {
        program,
        entries: BTreeMap::new(),
        pending: Vec::new(),
        bodies: BTreeMap::new(),
        code_bytes: 0,
        exits: BTreeMap::new(),
        tail_calls: BTreeSet::new(),
    };
    for &start in starts {
        program.check_goroutine_register(start)?;
        let entry = entry::find(program, &program.body_at(start)?, start)?;
        walk.entries.insert(start, entry);
        walk.pending.push(start);
    }
    while let Some(address) = walk.pending.pop() {
        walk.visit(address)?;
    }
    walk.finish(starts)
}

impl Walk<'_, '_> {
    fn visit(&mut self, address: u64) -> Result<()> {
        let function = self.program.function_at(address);
        if let Some(known) = self
            .bodies
            .get(&function.as_ref().map_or(address, |range| range.start))
        {
            return check_boundary(known, address);
        }
        let veneer = function
            .is_none()
            .then(|| self.program.veneer(address))
            .flatten();
        let body = veneer.map_or_else(|| self.program.body_at(address), Ok)?;
        check_boundary(&body, address)?;
        self.code_bytes += body.range.end - body.range.start;
        if self.code_bytes > MAX_CODE_BYTES {
            return Err(bad_input!(
                "with its tail calls it has over 4 MiB of code; probe its caller"
            ));
        }
        // A `switch` or an exception can enter a cold part that nothing jumps to.
        let cold = self.program.cold_parts(address);
        self.pending.extend(cold.iter().map(|part| part.start));
        for instruction in &body.instructions {
            self.inspect(instruction, &body, &cold)?;
        }
        // Assembly may run on into the next function. After a last call, nothing runs.
        let last = body
            .instructions
            .iter()
            .rfind(|last| last.flow != Flow::Idle);
        if last.is_none_or(|last| matches!(last.flow, Flow::Next | Flow::Branch(_))) {
            self.pending.extend(self.program.runs_into(body.range.end));
        }
        self.bodies.insert(body.range.start, body);
        Ok(())
    }

    fn inspect(
        &mut self,
        instruction: &Instruction,
        body: &Body,
        cold: &[Range<u64>],
    ) -> Result<()> {
        let at = instruction.address;
        match instruction.flow {
            Flow::Return => self.add(instruction, Exit::Return),
            Flow::Jump(Target::Direct(target)) | Flow::Branch(target) => {
                self.jump(instruction, body, target)
            }
            Flow::Jump(Target::Slot(slot)) => self.jump_through(instruction, body, slot),
            Flow::Jump(_) if indirect::is_tail_call(self.program, instruction, body, cold)? => {
                self.leave(instruction, None)
            }
            Flow::Call(Target::Direct(target))
                if target > instruction.end && body.range.contains(&target) =>
            {
                Err(bad_input!(
                    "the call at {at:#x} is a jump in disguise, as in a retpoline, so its returns are not exits"
                ))
            }
            _ => Ok(()),
        }
    }

    fn jump(&mut self, instruction: &Instruction, body: &Body, target: u64) -> Result<()> {
        if let Some((stub_jump, slot)) = self.program.stub(target) {
            if matches!(instruction.flow, Flow::Jump(_)) || self.program.linked(slot).is_some() {
                return self.jump_through(instruction, body, slot);
            }
            // A conditional jump may not be taken, so the probe goes where it leads.
            let stub = self.program.beginning(stub_jump);
            let jump = stub.as_ref().and_then(|stub| stub.instructions.first());
            return jump.map_or(Ok(()), |jump| self.leave(jump, Some(slot)));
        }
        let entry = self.entries.range(..=target).next_back();
        if entry.is_some_and(|(_, entry)| {
            target <= entry.address && !entry.regrowth.contains(&instruction.address)
        }) {
            self.add(instruction, Exit::Restart)?;
        }
        if body.range.contains(&target) {
            return check_boundary(body, target);
        }
        self.pending.push(target);
        Ok(())
    }

    fn jump_through(&mut self, instruction: &Instruction, body: &Body, slot: u64) -> Result<()> {
        let linked = self.program.linked(slot);
        match linked.filter(|&target| self.program.stub(target).is_none()) {
            Some(target) => self.jump(instruction, body, target),
            None if self.program.inside_frame(instruction.address) => Ok(()),
            None => self.leave(instruction, Some(slot)),
        }
    }

    fn leave(&mut self, instruction: &Instruction, slot: Option<u64>) -> Result<()> {
        let name = slot.and_then(|slot| self.program.binary.imported_name(slot));
        let name = name.map_or("a function pointer".into(), demangle);
        self.tail_calls.insert(name.to_string());
        self.add(instruction, Exit::Away)
    }

    fn add(&mut self, instruction: &Instruction, exit: Exit) -> Result<()> {
        if !instruction.probeable {
            let at = instruction.address;
            return Err(bad_input!(
                "it leaves by the instruction at {at:#x}, which the kernel cannot step"
            ));
        }
        self.exits.insert(instruction.address, exit);
        if self.exits.len() > MAX_EXITS {
            return Err(bad_input!(
                "with its tail calls it has over {MAX_EXITS} exits; probe its caller"
            ));
        }
        Ok(())
    }

    fn finish(mut self, starts: &BTreeSet<u64>) -> Result<FunctionSites> {
        let binary = self.program.binary;
        let mut watched_returns = Vec::new();
        if !self.tail_calls.is_empty() {
            for (return_address, site) in callers::returns(self.program, starts) {
                // A site that does something else cannot also end the call.
                if *self.exits.entry(site).or_insert(Exit::Return) == Exit::Return {
                    watched_returns.push(binary.offset(return_address)?);
                }
            }
        }
        let entries: BTreeSet<_> = self.entries.values().map(|entry| entry.address).collect();
        let addresses: BTreeSet<_> = entries.iter().chain(self.exits.keys()).collect();
        let sites = addresses.into_iter().map(|address| {
            Ok(Site {
                offset: binary.offset(*address)?,
                enters: entries.contains(address),
                exit: self.exits.get(address).copied(),
            })
        });
        Ok(FunctionSites {
            path: binary.path.to_owned(),
            go: starts.iter().any(|&start| self.program.is_go(start)),
            sites: sites.collect::<Result<_>>()?,
            watched_returns,
            tail_calls: self.tail_calls.into_iter().collect(),
        })
    }
}

/// A jump into the middle of an instruction shows that the bytes were read wrongly, or have two meanings.
fn check_boundary(body: &Body, target: u64) -> Result<()> {
    // C libraries skip the `lock` prefix while there is one thread. No probe goes on that instruction.
    let after_prefix = body
        .from(target.wrapping_sub(1))
        .first()
        .is_some_and(|locked| !locked.probeable);
    if body.from(target).is_empty() && !after_prefix {
        return Err(bad_input!(
            "it jumps to {target:#x}, inside another instruction"
        ));
    }
    Ok(())
}
