//! Every kind of plan, at sizes small enough for the emulator.

use crate::Float;
use host::unstable::{
    Blocking, CholeskyTier, ColumnPlan, EighTier, GroupSize, LaunchConfig, Peel, QrTier, Reduce, SolveTier,
    Stages, TreeSizes,
};
use host::{Cholesky, Context, Eigh, Precision, Qr};

/// A plan, and the sizes on both sides of its inner boundaries.
#[derive(Clone, Debug)]
pub struct Case {
    /// A short name.
    pub name: &'static str,
    /// The tier.
    pub tier: CholeskyTier,
    /// The precision.
    pub precision: Precision,
    /// Orders that the tier takes on any GPU. The last has it go through all its steps.
    pub sizes: Vec<usize>,
}

impl Case {
    /// A factorization that uses this plan.
    pub fn cholesky<'a>(&self, ctx: &'a Context) -> Cholesky<'a> {
        Cholesky::new(ctx).precision(self.precision).force_tier(self.tier)
    }

    /// The last of the sizes.
    pub fn n(&self) -> usize {
        self.sizes[self.sizes.len() - 1]
    }
}

/// The cases for a type.
pub fn cases<T: Float>() -> Vec<Case> {
    let is_f32 = size_of::<T>() == 4;
    let case = |name, tier, sizes: &[usize]| Case {
        name,
        tier,
        precision: Precision::Accurate,
        sizes: sizes.into(),
    };
    let blocked = |panel, depth, look_ahead| {
        CholeskyTier::Blocked(Blocking { panel, depth, update: 64, tail: 64, look_ahead })
    };
    let mut cases = vec![
        case("tiny_small", CholeskyTier::Tiny, &[1, 2, 3, 5, 6]),
        case("tiny_large", CholeskyTier::Tiny, &[7, 10, if is_f32 { 16 } else { 12 }]),
        case("warp", CholeskyTier::Warp, &[1, 8, 13, 17, 20, 24, 25, 32, 31]),
        case("wide_warp", CholeskyTier::Warp, &[33, 34, 35, 36]),
        case("on_chip_1", CholeskyTier::OnChip { warps: 1 }, &[5, 32, 33, 64, 40]),
        case("on_chip_4", CholeskyTier::OnChip { warps: 4 }, &[63, 65, 96, 128, 100]),
        case("on_chip_8", CholeskyTier::OnChip { warps: 8 }, &[33, if is_f32 { 160 } else { 127 }, 97]),
        case(
            "persistent",
            CholeskyTier::Persistent { sub_batch: u32::MAX, occupancy: 2 },
            &[1, 63, 64, 65, 96, 97, 128, 129, 196],
        ),
        case("persistent_sub_batches", CholeskyTier::Persistent { sub_batch: 2, occupancy: 3 }, &[65, 130]),
        case("blocked", blocked(128, 128, 0), &[64, 128, 129, 260]),
        case("blocked_look_ahead", blocked(64, if is_f32 { 64 } else { 128 }, 2), &[65, 197]),
    ];
    if is_f32 {
        let persistent = CholeskyTier::Persistent { sub_batch: u32::MAX, occupancy: 2 };
        cases.push(Case { precision: Precision::Fast, ..case("persistent_fast", persistent, &[420]) });
        cases.push(Case { precision: Precision::Fast, ..case("blocked_fast", blocked(192, 192, 2), &[450]) });
        cases.push(Case {
            precision: Precision::Tf32,
            ..case("blocked_tf32", blocked(64, 192, 0), &[129, 260])
        });
        cases.push(Case {
            precision: Precision::Fp16,
            ..case("blocked_fp16", blocked(128, 256, 2), &[129, 390])
        });
    }
    cases
}

/// A tier of solve, and orders and counts of right-hand sides on both sides of its inner boundaries.
#[derive(Clone, Copy, Debug)]
pub struct SolveCase {
    /// A short name.
    pub name: &'static str,
    /// The tier.
    pub tier: SolveTier,
    /// Pairs of an order and a count. The last has the tier go through all its steps.
    pub sizes: [(usize, usize); 4],
}

/// The cases of solves.
pub fn solve_cases() -> [SolveCase; 13] {
    let case = |name, tier, sizes| SolveCase { name, tier, sizes };
    [
        case("small_4", SolveTier::Small, [(1, 1), (3, 128), (2, 129), (4, 3)]),
        case("small_8", SolveTier::Small, [(5, 1), (6, 128), (8, 1), (5, 3)]),
        case("small_16", SolveTier::Small, [(9, 1), (16, 2), (16, 65), (13, 5)]),
        case("small_32", SolveTier::Small, [(17, 1), (32, 2), (32, 65), (21, 5)]),
        case("small_48", SolveTier::Small, [(33, 1), (48, 2), (48, 129), (37, 5)]),
        case("small_pieces", SolveTier::Small, [(1, 129), (8, 256), (32, 130), (10, 260)]),
        case("trsv", SolveTier::Trsv { warps: 3 }, [(1, 1), (32, 2), (96, 1), (70, 3)]),
        case("trsv_bands", SolveTier::Trsv { warps: 2 }, [(64, 1), (65, 2), (128, 1), (170, 2)]),
        case("trsm", SolveTier::Trsm { warps: 3, panel: 256 }, [(1, 1), (32, 32), (33, 64), (70, 17)]),
        case(
            "trsm_bands",
            SolveTier::Trsm { warps: 2, panel: 256 },
            [(64, 16), (65, 17), (128, 1), (132, 35)],
        ),
        case(
            "trsm_blocked",
            SolveTier::Trsm { warps: 1, panel: 64 },
            [(65, 1), (128, 32), (97, 4), (132, 37)],
        ),
        case(
            "trsm_many_panels",
            SolveTier::Trsm { warps: 1, panel: 32 },
            [(50, 3), (64, 5), (97, 4), (165, 33)],
        ),
        case(
            "nested",
            SolveTier::Nested { warps: 1, panel: 64, leaf: 32 },
            [(33, 1), (64, 5), (97, 4), (165, 33)],
        ),
    ]
}

/// A tier of QR, and shapes on both sides of its inner boundaries.
#[derive(Clone, Debug)]
pub struct QrCase {
    /// A short name.
    pub name: &'static str,
    /// The tier.
    pub tier: QrTier,
    /// Rows and columns that the tier takes on any GPU. The last is tall, and has it go through all its steps.
    pub sizes: Vec<(usize, usize)>,
}

impl QrCase {
    /// A factorization that uses this plan.
    pub fn qr<'a>(&self, ctx: &'a Context) -> Qr<'a> {
        Qr::new(ctx).force_tier(self.tier)
    }

    /// The last of the sizes.
    pub fn size(&self) -> (usize, usize) {
        self.sizes[self.sizes.len() - 1]
    }
}

/// The cases of QR for a type.
pub fn qr_cases<T: Float>() -> Vec<QrCase> {
    let case = |name, tier, sizes: &[(usize, usize)]| QrCase { name, tier, sizes: sizes.into() };
    let small = |threads| QrTier::Small { threads };
    let plan = |slots, warps| ColumnPlan::new(LaunchConfig { slots, warps });
    let block_columns =
        |slots, warps, sub_batch| QrTier::BlockColumns(ColumnPlan { sub_batch, ..plan(slots, warps) });
    let blocked = |width, tail, look_ahead, tree| QrTier::Blocked { width, tail, look_ahead, tree };
    let peel = Some(Peel { panels: 1, config: LaunchConfig { slots: 2, warps: 2 } });
    let mut cases = vec![
        case("tiny_4", QrTier::Tiny, &[(1, 1), (1, 5), (4, 1), (2, 20), (3, 3), (4, 3)]),
        case("tiny_12", QrTier::Tiny, &[(5, 5), (8, 12), (9, 9), (12, 2), (10, 7)]),
        case(
            "small_16",
            small(64),
            &[(1, 1), (1, 5), (4, 1), (2, 256), (3, 257), (5, 5), (16, 16), (9, 70), (13, 10)],
        ),
        case("small_40", small(128), &[(17, 17), (32, 32), (40, 41), (40, 300), (33, 1), (37, 33)]),
        case("small_72", small(256), &[(41, 41), (72, 72), (65, 34)]),
        case(
            "narrow_4",
            QrTier::Narrow,
            &[(1, 1), (2, 4), (4, 4), (5, 1), (32, 2), (33, 4), (256, 4), (73, 3)],
        ),
        case("fused", QrTier::Fused, &[(1, 1), (1, 40), (40, 1), (9, 33), (32, 32), (40, 40), (37, 33)]),
        case("narrow_8", QrTier::Narrow, &[(3, 7), (8, 8), (64, 5), (65, 8), (22, 6)]),
        case("narrow_16", QrTier::Narrow, &[(5, 14), (16, 16), (64, 9), (300, 13), (65, 12)]),
        case("narrow_blocks", QrTier::Narrow, &[(257, 1), (2048, 8), (1000, 4), (600, 5)]),
        case(
            "slots_1",
            block_columns(1, 4, u32::MAX),
            &[(1, 1), (5, 40), (32, 32), (33, 33), (40, 100), (70, 1), (101, 67)],
        ),
        case("slots_2", block_columns(2, 2, 2), &[(64, 64), (65, 65), (128, 33), (100, 70)]),
        case("peeled", QrTier::BlockColumns(ColumnPlan { peel, ..plan(1, 4) }), &[(33, 70), (129, 66)]),
        case("groups", block_columns(1, 1, 2), &[(64, 70), (161, 41)]),
        case("groups_of_wide_blocks", block_columns(2, 2, u32::MAX), &[(129, 32), (290, 35)]),
        case(
            "products_thin",
            QrTier::Products { width: 8 },
            &[(1, 1), (5, 9), (48, 8), (300, 17), (1700, 3)],
        ),
        case("products", QrTier::Products { width: 40 }, &[(9, 9), (40, 50), (81, 81), (257, 32), (200, 67)]),
        case(
            "tree",
            QrTier::Tree(TreeSizes { leaf: 144, root: 144 }),
            &[(1, 1), (145, 36), (900, 1), (1500, 9), (420, 33)],
        ),
        case(
            "tree_of_narrow_leaves",
            QrTier::Tree(TreeSizes { leaf: 20, root: 40 }),
            &[(41, 5), (700, 2), (333, 4)],
        ),
        case(
            "blocked",
            blocked(40, 0, 0, None),
            &[(1, 1), (41, 41), (80, 80), (50, 170), (800, 50), (130, 83)],
        ),
        case("blocked_with_look_ahead", blocked(16, 10, 1, None), &[(26, 26), (43, 43), (45, 70), (100, 60)]),
        case(
            "blocked_trees",
            blocked(12, 2, 0, Some(TreeSizes { leaf: 64, root: 64 })),
            &[(70, 70), (68, 90), (200, 27)],
        ),
        case("streamed", block_columns(0, 2, u32::MAX), &[(20, 40), (64, 64), (270, 37)]),
    ];
    if size_of::<T>() == 4 {
        let wide = QrTier::Wide { tail: 0, sharers: 2 };
        cases.push(case(
            "on_chip",
            QrTier::OnChip,
            &[(1, 1), (8, 17), (96, 5), (97, 33), (129, 1), (192, 192), (20, 120), (75, 42)],
        ));
        cases.push(case("wide", wide, &[(1, 1), (33, 50), (128, 128), (129, 140), (290, 260), (140, 131)]));
        cases.push(case(
            "peeled_columns",
            QrTier::Peeled { columns: 3 },
            &[(4, 4), (35, 70), (131, 5), (67, 67), (99, 36)],
        ));
        cases.push(case("slots_3", block_columns(3, 2, u32::MAX), &[(96, 48), (97, 49), (190, 40)]));
        cases.push(case(
            "slots_4",
            block_columns(4, 2, u32::MAX),
            &[(128, 40), (129, 129), (300, 36), (200, 67)],
        ));
    }
    cases
}

/// A tier of the eigendecomposition, and the sizes on both sides of its inner boundaries.
#[derive(Clone, Debug)]
pub struct EighCase {
    /// A short name.
    pub name: &'static str,
    /// The tier.
    pub tier: EighTier,
    /// Orders that the tier takes on any GPU. The last has it go through all its steps.
    pub sizes: Vec<usize>,
}

impl EighCase {
    /// A decomposition that uses this plan. With groups, it takes up to six matrices on any device.
    pub fn eigh<'a>(&self, ctx: &'a Context) -> Eigh<'a> {
        Eigh::new(ctx).force_tier(self.tier)
    }

    /// The last of the sizes.
    pub fn n(&self) -> usize {
        self.sizes[self.sizes.len() - 1]
    }
}

/// The cases of the eigendecomposition.
pub fn eigh_cases() -> [EighCase; 11] {
    let case = |name, tier, sizes: &[usize]| EighCase { name, tier, sizes: sizes.into() };
    let with_stages = |streamed, streaming: [u32; 2], stages: &[[u32; 3]], resident: [u32; 2], leaf| {
        let [streaming, resident] = [streaming, resident].map(|[blocks, warps]| GroupSize { blocks, warps });
        EighTier::Reduce(Reduce {
            in_two_stages: false,
            streamed,
            streaming,
            triangle: Stages::new(stages),
            resident,
            leaf,
            slabs: 2,
        })
    };
    let reduce = |streamed, streaming, resident, leaf| with_stages(streamed, streaming, &[], resident, leaf);
    let triangle = |stages: &[[u32; 3]]| with_stages(0, [1, 1], stages, [1, 1], 16);
    let one = GroupSize { blocks: 1, warps: 1 };
    let two_stage = Reduce {
        in_two_stages: true,
        streamed: 0,
        streaming: one,
        triangle: Stages::new(&[]),
        resident: one,
        leaf: 16,
        slabs: 1,
    };
    [
        case("two_stage", EighTier::Reduce(two_stage), &[33, 34, 64, 65, 97, 68]),
        case("tiny", EighTier::Tiny, &[1, 2, 3, 10, 7]),
        case("ql", EighTier::Ql, &[1, 2, 3, 12, 13, 16, 10]),
        case("jacobi", EighTier::Jacobi, &[1, 2, 3, 4, 11, 12, 32, 48, 19]),
        case("resident", reduce(0, [1, 1], [1, 3], 16), &[17, 18, 19, 20, 67, 35]),
        case("resident_in_groups", reduce(0, [1, 1], [5, 1], 2), &[3, 4, 5, 20, 21, 133, 38]),
        case("triangle", triangle(&[[32, 1, 1], [0, 1, 2]]), &[17, 32, 33, 129, 67, 35]),
        case("triangle_in_groups", triangle(&[[64, 3, 1], [0, 2, 1]]), &[17, 32, 65, 133, 38]),
        case("all_reductions", with_stages(32, [2, 4], &[[32, 2, 1]], [2, 1], 16), &[64, 97, 68]),
        case("streamed", reduce(u32::MAX, [1, 3], [1, 2], 16), &[33, 34, 35, 64, 65, 66, 128, 70]),
        case("streamed_in_groups", reduce(32, [4, 1], [3, 1], 5), &[34, 40, 96, 67]),
    ]
}
