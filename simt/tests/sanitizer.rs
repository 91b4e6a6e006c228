//! Plants each kind of fault in a kernel, and sees the emulator catch it.

use simt::bulk::{self, CopyBarrier};
use simt::emulator::{Grid, Memory, Options, Use, launch};
use simt::flag::ReadyFlag;
use simt::grid::GridBarrier;
use simt::thread::{block_idx_x, sync_first_warps, sync_threads, thread_idx_x};
use simt::warp::{sync_warp, warp_shuffle_idx};
use simt::wgmma::{self, Operand};
use simt::{Architecture, Global, Shared, atomic, copy};

/// Runs blocks of 128 threads on 256 zeroed words and an unwritten one, and returns the 256 or the fault.
fn run_with(options: Options, blocks: u32, kernel: impl Fn(Global<u32>)) -> Result<Vec<u8>, String> {
    let mut memory = Memory::default();
    let address = memory.allocate(1028).unwrap();
    memory.bytes(address, 1024, Use::Write).unwrap().fill(0);
    let grid = Grid { blocks, threads: 128, shared_bytes: 8192 };
    launch(&mut memory, options, grid, &|| kernel(Global::new(address)))
        .map_err(|fault| fault.to_string())?;
    Ok(memory.bytes(address, 1024, Use::Read).unwrap().to_vec())
}

#[track_caller]
fn assert_caught(expected: &str, kernel: impl Fn(Global<u32>)) {
    let fault = run_with(Options::default(), 2, kernel).unwrap_err();
    assert!(fault.contains(expected), "{fault}");
}

fn own_word() -> Shared<u32> {
    Shared::base().at(thread_idx_x())
}

#[test]
fn out_of_bounds() {
    assert_caught("block 1, thread 127: out-of-bounds global", |words| {
        words.at(block_idx_x() * 130 + thread_idx_x()).store(1)
    });
    assert_caught("out-of-bounds global", |words| words.offset(-1).store(1));
    assert_caught("out-of-bounds global", |words| {
        copy::start_prefix::<[u32; 4]>(Shared::base(), words.at(256).cast(), 4)
    });
    assert_caught("block 0, thread 64: out-of-bounds shared", |_| {
        Shared::base().at(32 * thread_idx_x()).store(1u32)
    });
}

#[test]
fn misaligned() {
    assert_caught("misaligned global access of 16 bytes", |words| words.at(2).cast().store([0u32; 4]));
    assert_caught("thread 1: misaligned shared access of 8 bytes", |_| own_word().cast().store(0u64));
}

#[test]
fn unwritten_memory() {
    assert_caught("read of unwritten global memory", |words| words.store(words.at(256).load()));
    assert_caught("read of unwritten shared memory at 0", |words| words.store(own_word().load()));
}

#[test]
fn races() {
    assert_caught("this write after a write by thread 0", |_| Shared::base().store(1u32));
    let exchange = |partner: u32, between: fn(), after: fn()| {
        move |words: Global<u32>| {
            own_word().store(1);
            between();
            words.store(Shared::base().at(thread_idx_x() ^ partner).load());
            after();
            own_word().store(2);
        }
    };
    let shuffle = || assert_eq!(warp_shuffle_idx(0, 0), 0);
    assert_caught("this read after a write by thread 1", exchange(1, shuffle, sync_warp));
    assert_caught("this write after a read by thread", exchange(1, sync_warp, shuffle));
    assert_caught("shared-memory race", exchange(32, sync_threads, sync_warp));
    assert!(run_with(Options::default(), 1, exchange(1, sync_warp, sync_warp)).is_ok());

    let of_two = || if thread_idx_x() < 64 { sync_first_warps(2) } else { sync_warp() };
    let of_all = || sync_first_warps(4);
    assert_caught("thread 64: shared-memory race", exchange(64, of_two, sync_threads));
    assert_caught("this write after a read", exchange(64, sync_threads, of_two));
    assert_caught("does not fit this warp", |_| sync_first_warps(2));
    assert_caught(
        "divergent barrier",
        |_| if thread_idx_x() < 32 { sync_first_warps(2) } else { sync_warp() },
    );
    assert!(run_with(Options::default(), 1, exchange(96, of_all, of_all)).is_ok());
    assert!(run_with(Options::default(), 1, exchange(32, sync_threads, sync_threads)).is_ok());
}

#[test]
fn copies_that_are_not_waited_for() {
    assert_caught("this read after a write by an asynchronous copy", |words| {
        copy::start(own_word(), words);
        copy::commit();
        copy::wait::<1>();
        sync_threads();
        words.store(own_word().load());
    });
    assert_caught("this read after a write by an asynchronous copy", |words| {
        if thread_idx_x() == 0 {
            let barrier = CopyBarrier::new(Shared::base().at(100));
            barrier.init();
            barrier.expect(512);
            barrier.start(Shared::base(), words, 512);
            barrier.wait(0);
        }
        words.store(own_word().load());
    });
}

#[test]
fn a_missing_proxy_fence() {
    assert_caught("with no `fence_shared`", |_| {
        (0..4).for_each(|pass| Shared::base().at(128 * pass + thread_idx_x()).store([0u32; 4]));
        sync_threads();
        let (mut sums, operand) = ([0.0; 32], Operand::new(Shared::base(), 0));
        wgmma::fence(&mut sums);
        wgmma::f16_m64n64k16::<false>(&mut sums, operand, operand);
        wgmma::commit();
        wgmma::wait(&mut sums);
    });
}

#[test]
fn hoppers_instructions_elsewhere() {
    let options = Options { architecture: Architecture::Sm80, ..Options::default() };
    assert!(run_with(options, 1, |_| bulk::fence_shared()).unwrap_err().contains("needs sm_90a"));
}

#[test]
fn divergence() {
    assert_caught("thread 40: divergent barrier: others wait at simt/tests/sanitizer.rs", |_| {
        if thread_idx_x() < 40 {
            sync_threads();
        }
    });
    assert_caught("thread 64: divergent barrier", |_| match thread_idx_x() {
        ..64 => sync_threads(),
        _ => sync_threads(),
    });
    assert_caught("thread 7: divergent warp", |_| match thread_idx_x() {
        7 => sync_warp(),
        _ => sync_warp(),
    });
    assert_caught("thread 7: divergent barrier", |_| {
        if thread_idx_x() != 7 {
            sync_warp();
        }
    });
}

#[test]
fn deadlock() {
    assert_caught("deadlock", |words| assert_eq!(ReadyFlag::new(words).wait(1), 1));
    // A grid barrier holds only if all blocks are resident.
    let barrier = |words| GridBarrier::new(words).sync();
    assert!(run_with(Options::default(), 4, barrier).is_ok());
    assert!(run_with(Options::default(), 5, barrier).unwrap_err().contains("deadlock"));
}

#[test]
fn a_panic() {
    assert_caught("block 0, thread 3: planted", |_| assert!(thread_idx_x() != 3, "planted"));
}

#[test]
fn a_seed_fixes_a_shuffled_order() {
    let order = |seed| {
        run_with(Options { seed, ..Options::default() }, 8, |words| {
            if thread_idx_x().is_multiple_of(32) {
                words.at(1 + atomic::fetch_add(words, 1)).store(block_idx_x() * 128 + thread_idx_x());
            }
        })
    };
    assert_eq!(order(Some(1)), order(Some(1)));
    assert_ne!(order(Some(1)), order(Some(2)));
    assert_ne!(order(Some(1)), order(None));
}
