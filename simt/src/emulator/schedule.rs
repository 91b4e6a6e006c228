//! Decides which thread runs next, releases barriers, and notices when nothing can move.

use super::thread::{self, Block, Device, State, Thread, same_site};
use super::{Fault, Grid, Memory, Options};
use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult};
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use std::any::Any;
use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

/// Enough for a kernel's arrays and for printing a backtrace. Only touched pages take memory.
const STACK_BYTES: usize = 256 << 10;

/// Rounds in which every block waits and none writes, before the launch counts as deadlocked.
const PATIENCE: u32 = 2000;

thread_local! {
    static SPARE_STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

/// Runs `body` once for each thread of the grid.
pub fn launch(memory: &mut Memory, options: Options, grid: Grid, body: &dyn Fn()) -> Result<(), Fault> {
    let device = Device { memory, architecture: options.architecture, written: Cell::new(false) };
    let mut random = options.seed.map(SmallRng::seed_from_u64);
    let mut waiting = 0..grid.blocks;
    let mut resident: Vec<Resident<'_>> = Vec::new();
    let mut idle_rounds = 0;
    loop {
        let room = options.resident_blocks.max(1) as usize - resident.len();
        for index in waiting.by_ref().take(room) {
            resident.push(Resident::new(Block::new(&device, grid, index), body)?);
        }
        if resident.is_empty() {
            return Ok(());
        }
        if let Some(random) = &mut random {
            resident.shuffle(random);
        }
        for block in &mut resident {
            for _ in 0..random.as_mut().map_or(1, |random| random.random_range(1..=4)) {
                block.step(random.as_mut())?;
            }
        }
        let all_paused = resident.iter().all(|block| block.paused().is_some());
        idle_rounds = if all_paused && !device.written.take() { idle_rounds + 1 } else { 0 };
        if idle_rounds > PATIENCE {
            let cause = "deadlock: every resident block waits for something that none of them will do";
            return Err(resident[0].fault(resident[0].paused().unwrap_or(0), cause.into()));
        }
        resident.retain(|block| block.states.iter().any(|&state| state != State::Exited));
    }
}

/// A block that has started.
struct Resident<'a> {
    block: Rc<Block<'a>>,
    threads: Vec<Coroutine<(), State, ()>>,
    states: Vec<State>,
}

impl<'a> Resident<'a> {
    fn new(block: Block<'a>, body: &'a dyn Fn()) -> Result<Self, Fault> {
        let count = block.grid.threads;
        let states = vec![State::Ready; count as usize];
        let mut resident = Self { block: Rc::new(block), threads: Vec::new(), states };
        for index in 0..count {
            let stack =
                SPARE_STACKS.with_borrow_mut(Vec::pop).map_or_else(|| DefaultStack::new(STACK_BYTES), Ok);
            let stack =
                stack.map_err(|error| resident.fault(index as usize, format!("no stack: {error}")))?;
            let block = Rc::clone(&resident.block);
            // SAFETY: the coroutine borrows for `'a`, and is ended when this `Resident<'a>` is dropped.
            resident.threads.push(unsafe {
                Coroutine::with_stack_unchecked(stack, move |yielder, ()| {
                    Thread::run(&block, index, yielder, body)
                })
            });
        }
        Ok(resident)
    }

    fn fault(&self, thread: usize, cause: String) -> Fault {
        Fault { block: self.block.index, thread: thread as u32, cause }
    }

    fn paused(&self) -> Option<usize> {
        self.states.iter().position(|&state| state == State::Paused)
    }

    /// Runs every warp until it pauses or reaches the block's barrier, and releases the barrier if it is full.
    fn step(&mut self, random: Option<&mut SmallRng>) -> Result<(), Fault> {
        let mut warps: Vec<usize> = (0..self.states.len() / 32).collect();
        if let Some(random) = random {
            warps.shuffle(random);
        }
        for warp in warps {
            self.run_warp(warp * 32..warp * 32 + 32)?;
        }
        if self.release_first_warps() || self.paused().is_some() {
            return Ok(());
        }
        let Some(site) = self.states.iter().find_map(|state| state.site()) else { return Ok(()) };
        let arrived = |state: &State| matches!(*state, State::AtBlock(other) if same_site(site, other));
        if !self.states.iter().all(arrived) {
            let thread = self.states.iter().position(|state| state.site() != Some(site)).unwrap_or(0);
            let place =
                self.states[thread].site().map_or("has exited".into(), |other| format!("waits at {other}"));
            return Err(self.fault(
                thread,
                format!("divergent barrier: others wait at {site}, but this thread {place}"),
            ));
        }
        self.block.synced.set(self.block.tick());
        self.states.fill(State::Ready);
        Ok(())
    }

    /// Releases the barrier of the first warps, if it is full.
    fn release_first_warps(&mut self) -> bool {
        let first @ State::AtFirstWarps(_, count) = self.states[0] else { return false };
        let states = &mut self.states[..count as usize * 32];
        let is_full = states.iter().all(|&state| state == first);
        if is_full {
            self.block.first_warps_met(count);
            states.fill(State::Ready);
        }
        is_full
    }

    fn run_warp(&mut self, lanes: std::ops::Range<usize>) -> Result<(), Fault> {
        loop {
            for index in lanes.clone() {
                if matches!(self.states[index], State::Ready | State::Paused) {
                    let outcome = catch_unwind(AssertUnwindSafe(|| self.threads[index].resume(())));
                    thread::leave();
                    self.states[index] = match outcome {
                        Ok(CoroutineResult::Yield(state)) => state,
                        Ok(CoroutineResult::Return(())) => State::Exited,
                        Err(panic) => return Err(self.fault(index, message(&*panic))),
                    };
                }
            }
            let states = &mut self.states[lanes.clone()];
            if !states.iter().all(|state| matches!(state, State::AtWarp(_))) {
                return Ok(());
            }
            states.fill(State::Ready);
        }
    }
}

impl Drop for Resident<'_> {
    fn drop(&mut self) {
        for mut thread in self.threads.drain(..) {
            thread.force_unwind();
            SPARE_STACKS.with_borrow_mut(|stacks| stacks.push(thread.into_stack()));
        }
    }
}

fn message(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    text.unwrap_or("the kernel panicked").into()
}
