//! The GEMM kernel by itself: for its tests, and timed beside cuBLAS.

use crate::ops::gemm::{Multiplier, Ranges, Split, SplitGemm};
use crate::plan::Carver;
use crate::plan::random::random_normal;
use crate::runtime::{
    Batch, Buffer, Context, Gemm, Layout, Result, Scalar, Timer, View, ViewMut, gemm, require,
};
use gpu_kernels::gemm::{Band, Operand, Output};
use gpu_kernels::{Half, Matrices};
use half::f16;

/// The entries of a product whose errors are measured.
const SAMPLES: usize = 2000;

/// How a product is made.
#[derive(Clone, Copy, Debug)]
pub struct Multiplication {
    /// How the factors are split.
    pub split: Split,
    /// Where A and B are not zero.
    pub nonzero: [Band; 2],
    /// The part of C that is written.
    pub wanted: Band,
    /// Whether the product is subtracted from C.
    pub subtracts: bool,
}

impl Multiplication {
    /// Enqueues `C = A·Bᵀ` or `C -= A·Bᵀ`. Either factor may be one matrix for all.
    pub fn run(self, ViewMut(c): ViewMut<'_, f32>, factors: [View<'_, f32>; 2]) -> Result<()> {
        let (ctx, [count, m, n], k) = (c.ctx, c.shape(), factors[0].shape()[2]);
        for (factor, rows) in factors.iter().zip([m, n]) {
            ctx.require_same(factor.ctx, "factor")?;
            require!(
                [[count, rows, k], [1, rows, k]].contains(&factor.shape()),
                "a factor does not fit the product"
            );
        }
        let (kernel, count) = (SplitGemm::load(ctx, self.split)?, count as u32);
        let workspace =
            Buffer::<u8>::unwritten(ctx, kernel.workspace_bytes(count, [m, n, k].map(|x| x as u32)))?;
        let alpha = if self.subtracts { -1.0 } else { 1.0 };
        let output =
            Output { matrices: c.matrices(), wanted: self.wanted, alpha, accumulates: self.subtracts };
        // SAFETY: the views have those shapes, and the workspace is freed in the stream's order.
        unsafe {
            let packed =
                kernel.pack(ctx.stream(), factors.map(|x| x.matrices()), count, workspace.global())?;
            let factors = [0, 1].map(|i| Operand { nonzero: self.nonzero[i], ..packed[i] });
            kernel.multiply(ctx.stream(), output, factors, count)
        }
    }
}

/// Enqueues `C = A·Bᵀ` by split-K. All three have one count, and contiguous rows or columns.
pub fn multiply_by_ranges<T: Scalar>(ViewMut(c): ViewMut<'_, T>, [a, b]: [View<'_, T>; 2]) -> Result<()> {
    let (ctx, [count, m, n], k) = (c.ctx, c.shape(), a.shape()[2]);
    a.require(ctx, [count, m, k], "first factor")?;
    b.require(ctx, [count, n, k], "second factor")?;
    require!(count * m * n * k > 0, "a product by split-K must not be empty");
    let (multiplier, [m, n, k]) = (Multiplier::load(ctx)?, [m, n, k].map(|length| length as u32));
    let (ranges, count) = (Ranges::new(count, [m, n, k], Ranges::LONGEST, ctx.properties()), count as u32);
    let carve = |carver: &mut Carver| {
        (multiplier.factor(carver, b.matrices(), count), multiplier.carve(carver, count, [m, n], ranges))
    };
    let workspace = Buffer::unwritten(ctx, Carver::measure(carve))?;
    let (b, scratch) = carve(&mut Carver::new(workspace.global()));
    // SAFETY: the views have those shapes, and the workspace is freed in the stream's order.
    unsafe {
        multiplier.pack(ctx.stream(), b, None)?;
        multiplier.multiply(
            ctx.stream(),
            (c.matrices(), Band::ALL),
            (a.matrices(), b),
            (count, ranges),
            scratch,
        )
    }
}

/// One way to multiply f32 matrices, measured.
#[derive(Clone, Debug)]
pub struct Contender {
    /// What it is.
    pub name: &'static str,
    /// The median time.
    pub microseconds: f64,
    /// The root mean square of the errors over that of the entries, in eps.
    pub error: f64,
    /// By how much the entries are too large in magnitude on average, in eps.
    pub bias: f64,
}

/// Times `count` products of two random m × k matrices, `C = A·Bᵀ`, by the GEMM kernel and by cuBLAS.
pub fn race_products(ctx: &Context, timer: &Timer<'_>, [count, m, k]: [usize; 3]) -> Result<Vec<Contender>> {
    require!(count > 0 && m > 0 && k > 0, "a product to time must not be empty");
    let factors = random_normal::<f32>(ctx, [count.saturating_mul(2), m, k])?;
    let (values, c) = (factors.to_vec()?, Batch::<f32>::zeros(ctx, [count, m, m])?);
    let contender = |name, work: &dyn Fn() -> Result<()>| -> Result<Contender> {
        let microseconds = timer.time(work)?.0.median;
        let (error, bias) = errors(&values, &c.to_vec()?, [count, m, k]);
        Ok(Contender { name, microseconds, error, bias })
    };

    let (stream, product, mut contenders) = (ctx.stream(), c.view().matrices(), Vec::new());
    let [count, m, k] = [count, m, k].map(|length| length as u32);
    let [a, b] = [0, count].map(|first| factors.view().matrices().skip(first.into()));
    let output = Output { matrices: product, wanted: Band::ALL, alpha: 1.0, accumulates: false };
    let splits = [
        (Split::Fp16 { bound: 8.0 }, ["warpfactor 3×FP16, with splitting", "warpfactor 3×FP16"]),
        (Split::Tf32, ["warpfactor 3×TF32, with splitting", "warpfactor 3×TF32"]),
    ];
    // SAFETY: all matrices have the shapes of the product, and each workspace is freed in the stream's order.
    unsafe {
        for (split, [whole, alone]) in splits {
            let kernel = SplitGemm::load(ctx, split)?;
            let workspace = Buffer::<u8>::unwritten(ctx, kernel.workspace_bytes(count, [m, m, k]))?;
            let pack = || kernel.pack(stream, [a, b], count, workspace.global());
            let packed = pack()?;
            contenders.push(contender(alone, &|| kernel.multiply(stream, output, packed, count))?);
            contenders.push(contender(whole, &|| kernel.multiply(stream, output, pack()?, count))?);
        }

        let views = [a, b].map(|all| View::<f32> {
            start: all.first.start,
            layout: Layout::dense([count, m, k].map(|x| x as usize)),
            ctx,
        });
        contenders.push(contender("warpfactor 3×TF32, split-K", &|| {
            multiply_by_ranges(ViewMut(c.view()), views)
        })?);

        ctx.device().start_blas()?;
        let workspace = Buffer::unwritten(ctx, gemm::WORKSPACE_BYTES)?;
        let uploaded =
            Buffer::<u8>::from_slice(ctx, bytemuck::cast_slice(&side_by_side(&values, k as usize)))?;
        let halves = Matrices::<Half>::dense(uploaded.global().cast(), m, 4 * k);
        let split = [halves.part(0..m, k..4 * k), halves.skip(count.into()).part(0..m, 0..3 * k)];
        let products = [
            ("cuBLAS 3×FP16", Gemm::product(product, split[0], split[1], count)),
            ("cuBLAS f32", Gemm::product(product, a, b, count)),
        ];
        for (name, gemm) in products {
            contenders.push(contender(name, &|| stream.gemm(workspace.global(), gemm))?);
        }
    }
    Ok(contenders)
}

/// Each row as `[hi lo hi hi]` in FP16. That holds `[lo hi hi]` and `[hi lo hi]`, whose product is the split one.
fn side_by_side(values: &[f32], k: usize) -> Vec<u16> {
    let mut halves = Vec::with_capacity(4 * values.len());
    for row in values.chunks(k) {
        let hi = halves.len()..halves.len() + k;
        halves.extend(row.iter().map(|&x| f16::from_f32(x).to_bits()));
        halves.extend(row.iter().map(|&x| f16::from_f32(x - f16::from_f32(x).to_f32()).to_bits()));
        (0..2).for_each(|_| halves.extend_from_within(hi.clone()));
    }
    halves
}

/// The error and the bias of a sample of C's entries. `factors` has all A, and then all B.
fn errors(factors: &[f32], c: &[f32], [count, m, k]: [usize; 3]) -> (f64, f64) {
    const PRIME: usize = 2_147_483_647;
    let [mut squares, mut error_squares, mut along] = [0.0; 3];
    for at in (0..SAMPLES).map(|sample| sample * PRIME % c.len()) {
        let [a, b] = [at / m, (count + at / (m * m)) * m + at % m].map(|row| &factors[row * k..][..k]);
        let exact: f64 = a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum();
        let error = (f64::from(c[at]) - exact) / f64::from(f32::EPSILON);
        [squares, error_squares, along] =
            [squares + exact * exact, error_squares + error * error, along + error * exact];
    }
    ((error_squares / squares).sqrt(), along / squares)
}
