//! The running CUDA thread: its memory accesses, and its meetings with the rest of its warp and block.

use super::fault::fault;
use super::memory::{Memory, Use};
use super::options::Grid;
use super::pending::{CopyBarriers, Products, ThreadCopies};
use super::shadow::{Observer, SharedMemory};
use crate::hardware::{Architecture, WARP_SIZE};
use bytemuck::Pod;
use corosensei::Yielder;
use std::cell::{Cell, RefCell, UnsafeCell};
use std::mem::MaybeUninit;
use std::panic::Location;
use std::ptr;

/// The place in a kernel's source at which a thread waits.
pub(super) type Site = &'static Location<'static>;

/// Why a thread is not running.
#[derive(Clone, Copy, PartialEq, Debug)]
pub(super) enum State {
    Ready,
    Paused,
    AtWarp(Site),
    /// With the number of warps that take part.
    AtFirstWarps(Site, u32),
    AtBlock(Site),
    Exited,
}

impl State {
    pub fn site(self) -> Option<Site> {
        match self {
            Self::AtWarp(site) | Self::AtFirstWarps(site, _) | Self::AtBlock(site) => Some(site),
            _ => None,
        }
    }
}

/// What all blocks of a launch share.
pub(super) struct Device<'a> {
    pub memory: &'a Memory,
    pub architecture: Architecture,
    /// Set by every global store: a waiting thread may now have something to see.
    pub written: Cell<bool>,
}

pub(crate) struct Block<'a> {
    pub index: u32,
    pub grid: Grid,
    pub(super) device: &'a Device<'a>,
    pub(super) shared: SharedMemory,
    pub(super) barriers: RefCell<CopyBarriers>,
    /// When each thread last called `bulk::fence_shared`.
    pub(super) fenced: Vec<Cell<u32>>,
    pub(super) synced: Cell<u32>,
    clock: Cell<u32>,
    warps: Vec<Warp>,
}

impl<'a> Block<'a> {
    pub(super) fn new(device: &'a Device<'a>, grid: Grid, index: u32) -> Self {
        Self {
            index,
            grid,
            device,
            shared: SharedMemory::new(grid.shared_bytes),
            barriers: RefCell::default(),
            fenced: vec![Cell::new(0); grid.threads as usize],
            synced: Cell::new(1),
            clock: Cell::new(1),
            warps: (0..grid.threads / WARP_SIZE).map(|_| Warp::new()).collect(),
        }
    }

    /// Advances the clock, and returns a time that is later than every access so far.
    pub(super) fn tick(&self) -> u32 {
        self.clock.update(|time| time + 1);
        self.clock.get()
    }

    /// Notes that the first `count` warps have passed a barrier.
    pub(super) fn first_warps_met(&self, count: u32) {
        let now = self.tick();
        self.warps[..count as usize].iter().for_each(|warp| warp.first_synced.set((now, count)));
    }
}

/// Room for one operand from each lane.
type Operands = UnsafeCell<MaybeUninit<[[u64; 16]; 32]>>;

struct Warp {
    inputs: Operands,
    outputs: Operands,
    /// The collective that is gathering, and how many lanes have reached it.
    gathering: Cell<Option<(Site, std::any::TypeId, u32)>>,
    synced: Cell<u32>,
    /// Its last barrier with the block's first warps: when, and with how many.
    first_synced: Cell<(u32, u32)>,
    /// Each lane's part of A, for the started products that take it from registers.
    fragments: RefCell<Vec<[[u32; 4]; 32]>>,
}

impl Warp {
    fn new() -> Self {
        let operands = || UnsafeCell::new(MaybeUninit::uninit());
        let (gathering, synced, first_synced, fragments) = Default::default();
        Self { inputs: operands(), outputs: operands(), gathering, synced, first_synced, fragments }
    }
}

pub(crate) struct Thread<'a> {
    pub index: u32,
    pub block: &'a Block<'a>,
    pub(super) copies: RefCell<ThreadCopies>,
    pub(super) copies_seen: Cell<u32>,
    pub(super) products: RefCell<Products>,
    warp: &'a Warp,
    yielder: &'a Yielder<(), State>,
}

thread_local! {
    static CURRENT: Cell<*const ()> = const { Cell::new(ptr::null()) };
}

/// The CUDA thread that is running.
#[inline(always)]
pub(crate) fn current<'a>() -> &'a Thread<'a> {
    // SAFETY: the pointer is set only while the coroutine that owns the `Thread` runs, and no caller
    // keeps the reference beyond one operation.
    unsafe { CURRENT.get().cast::<Thread<'a>>().as_ref() }.expect("a simt operation ran outside a launch")
}

impl<'a> Thread<'a> {
    /// Runs `body` as thread `index` of `block`.
    pub(super) fn run(block: &'a Block<'a>, index: u32, yielder: &'a Yielder<(), State>, body: &dyn Fn()) {
        let warp = &block.warps[(index / WARP_SIZE) as usize];
        let (copies, copies_seen, products) = Default::default();
        let thread = Thread { index, block, copies, copies_seen, products, warp, yielder };
        CURRENT.set(ptr::from_ref(&thread).cast());
        body();
    }

    #[inline(always)]
    fn suspend(&self, state: State) {
        CURRENT.set(ptr::null());
        self.yielder.suspend(state);
        CURRENT.set(ptr::from_ref(self).cast());
    }

    pub fn is_hopper(&self) -> bool {
        self.block.device.architecture == Architecture::Sm90a
    }

    pub fn require_hopper(&self) {
        if !self.is_hopper() {
            fault(format_args!("this instruction needs sm_90a; guard it with `is_hopper()`"));
        }
    }

    pub fn pause(&self) {
        self.suspend(State::Paused);
    }

    #[track_caller]
    pub fn sync_block(&self) {
        self.suspend(State::AtBlock(Location::caller()));
    }

    #[track_caller]
    pub fn sync_first_warps(&self, count: u32) {
        if !(self.index / WARP_SIZE + 1..=self.block.warps.len() as u32).contains(&count) {
            fault(format_args!("a barrier of the first {count} warps does not fit this warp or this block"));
        }
        self.suspend(State::AtFirstWarps(Location::caller(), count));
    }

    #[track_caller]
    pub fn sync_warp(&self) {
        self.collective((), |_| {
            self.warp.synced.set(self.block.tick());
            [(); 32]
        });
    }

    /// Gathers an input from each lane, has the last lane to arrive compute all the outputs, and
    /// returns this lane's.
    #[track_caller]
    pub fn collective<In: Copy + 'static, Out: Copy + 'static>(
        &self,
        input: In,
        compute: impl FnOnce(&[In; 32]) -> [Out; 32],
    ) -> Out {
        const { assert!(size_of::<In>() <= 128 && size_of::<Out>() <= 128) };
        const { assert!(align_of::<In>() <= 8 && align_of::<Out>() <= 8) };
        let (site, types) = (Location::caller(), std::any::TypeId::of::<(In, Out)>());
        let arrived = match self.warp.gathering.get() {
            None => 1,
            Some((other, theirs, count)) if theirs == types && same_site(other, site) => count + 1,
            Some((other, ..)) => {
                fault(format_args!("divergent warp: here at {site}, other lanes at {other}"))
            }
        };
        self.warp.gathering.set((arrived < WARP_SIZE).then_some((site, types, arrived)));

        let lane = (self.index % WARP_SIZE) as usize;
        let inputs = self.warp.inputs.get().cast::<In>();
        let outputs = self.warp.outputs.get().cast::<Out>();
        // SAFETY: both arrays have room for 32 values, as asserted above, and all 32 lanes agree on
        // the types. The inputs are read once every lane has written its own. The outputs are not
        // written again until every lane has read its own and reached the next collective.
        unsafe {
            inputs.add(lane).write(input);
            if arrived == WARP_SIZE {
                outputs.cast::<[Out; 32]>().write(compute(&*inputs.cast()));
            }
            self.suspend(State::AtWarp(site));
            outputs.add(lane).read()
        }
    }

    /// The fragments of A that its warp has handed to `wgmma`.
    pub(super) fn fragments(&self) -> &RefCell<Vec<[[u32; 4]; 32]>> {
        &self.warp.fragments
    }

    #[inline(always)]
    pub(super) fn observer(&self) -> Observer {
        Observer {
            thread: self.index as u16,
            now: self.block.clock.get(),
            block_synced: self.block.synced.get(),
            warp_synced: self.warp.synced.get(),
            first_synced: self.warp.first_synced.get(),
            copies_seen: self.copies_seen.get(),
        }
    }

    // The four accesses stay out of line, or every kernel would take minutes to compile.
    #[inline(never)]
    pub fn load_shared<T: Pod>(&self, address: u32) -> T {
        let mut value = [T::zeroed()];
        self.block.shared.read(self.observer(), address, bytemuck::cast_slice_mut(&mut value));
        value[0]
    }

    #[inline(never)]
    pub fn store_shared<T: Pod>(&self, address: u32, value: T) {
        self.block.shared.write(self.observer(), address, bytemuck::cast_slice(&[value]));
    }

    #[inline(never)]
    pub fn load_global<T: Pod>(&self, address: u64) -> T {
        let at = self.block.device.memory.access(address, size_of::<T>(), size_of::<T>(), Use::Read);
        // SAFETY: `access` checked bounds and alignment, and the launch has the memory to itself.
        unsafe { at.cast::<T>().read() }
    }

    #[inline(never)]
    pub fn store_global<T: Pod>(&self, address: u64, value: T) {
        let at = self.block.device.memory.access(address, size_of::<T>(), size_of::<T>(), Use::Write);
        self.block.device.written.set(true);
        // SAFETY: as for a load.
        unsafe { at.cast::<T>().write(value) }
    }
}

/// Forgets the running thread, once its coroutine has ended.
pub(super) fn leave() {
    CURRENT.set(ptr::null());
}

#[inline(always)]
pub(super) fn same_site(a: Site, b: Site) -> bool {
    ptr::eq(a, b) || a == b
}
