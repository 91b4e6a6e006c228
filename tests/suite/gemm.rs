//! The GEMM kernel, against products in f64.

use crate::harness::{On, Suite};
use checks::{Float, normal, widened};
use faer::Mat;
use gpu_kernels::gemm::Band;
use host::unstable::Split;
use host::unstable::measure::{Multiplication, multiply_by_ranges};
use host::{Batch, Buffer, Context, View, ViewMut};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

type Test = fn(&Context, Multiplication);

const EPS: f64 = f32::EPSILON as f64;

pub fn register(suite: &mut Suite) {
    for (name, split) in [("fp16", Split::Fp16 { bound: 8.0 }), ("tf32", Split::Tf32)] {
        let plain = Multiplication { split, nonzero: [Band::ALL; 2], wanted: Band::ALL, subtracts: false };
        let tests: [(&str, Test); 5] = [
            ("sizes", sizes),
            ("random_layouts", random_layouts),
            ("zeros_are_skipped", zeros_are_skipped),
            ("no_bias", no_bias),
            ("nothing_hides_a_nan", nothing_hides_a_nan),
        ];
        for (test_name, test) in tests {
            suite.add(format!("gemm::{name}::{test_name}"), On::All, move |ctx| test(ctx, plain));
        }
    }
    suite.add("gemm::tf32::any_range", On::All, any_range);
    suite.add("gemm::split_k::f32", On::All, split_k::<f32>);
    suite.add("gemm::split_k::f64", On::Native, split_k::<f64>);
}

/// Row-major matrices, inside a buffer with other strides.
struct Placed {
    shape: [usize; 3],
    strides: [usize; 3],
    offset: usize,
    memory: Vec<f32>,
}

impl Placed {
    /// Random values, with `gap` more before the first, and after each row or column.
    fn new(shape @ [count, rows, columns]: [usize; 3], by_columns: bool, gap: usize, seed: u64) -> Self {
        let (lines, line) = if by_columns { (columns, rows + gap) } else { (rows, columns + gap) };
        let strides = if by_columns { [lines * line, 1, line] } else { [lines * line, line, 1] };
        Self { shape, strides, offset: gap, memory: normal(gap + count * lines * line, seed) }
    }

    fn index(&self, matrix: usize, i: usize, j: usize) -> usize {
        self.offset + matrix % self.shape[0] * self.strides[0] + i * self.strides[1] + j * self.strides[2]
    }

    fn wide(&self, matrix: usize, map: fn(f64) -> f64) -> Mat<f64> {
        Mat::from_fn(self.shape[1], self.shape[2], |i, j| map(self.memory[self.index(matrix, i, j)].into()))
    }

    fn map(mut self, change: impl Fn(usize, usize, f32) -> f32) -> Self {
        let [count, rows, columns] = self.shape;
        for at in 0..count * rows * columns {
            let (i, j) = (at / columns % rows, at % columns);
            let index = self.index(at / columns / rows, i, j);
            self.memory[index] = change(i, j, self.memory[index]);
        }
        self
    }
}

fn is_in(band: Band, i: usize, j: usize) -> bool {
    band.columns(i as u32..i as u32 + 1, u32::MAX).contains(&(j as u32))
}

/// All of C's memory after the product.
fn multiply(ctx: &Context, how: Multiplication, c: &Placed, factors: [&Placed; 2]) -> Vec<f32> {
    let [mut output, a, b] = [c, factors[0], factors[1]].map(|x| Buffer::from_slice(ctx, &x.memory).unwrap());
    let strides = |x: &Placed| x.strides.map(|stride| stride as isize);
    let views = [(&a, factors[0]), (&b, factors[1])]
        .map(|(buffer, x)| View::new(buffer, x.offset, x.shape, strides(x)).unwrap());
    how.run(ViewMut::new(&mut output, c.offset, c.shape, strides(c)).unwrap(), views).unwrap();
    output.to_vec().unwrap()
}

/// Asserts that each wanted entry is within a few eps of the sum of its terms' magnitudes, and that nothing else
/// changes.
fn assert_multiplies(ctx: &Context, how: Multiplication, c: &Placed, [a, b]: [&Placed; 2]) {
    let (mut found, [count, m, n]) = (multiply(ctx, how, c, [a, b]), c.shape);
    let what = format!("{how:?}, {:?} with strides {:?}, {} terms", c.shape, c.strides, a.shape[2]);
    for matrix in 0..count {
        let [products, sizes] =
            [|x| x, f64::abs].map(|map| a.wide(matrix, map) * b.wide(matrix, map).transpose());
        for (i, j) in (0..m * n).map(|at| (at / n, at % n)).filter(|&(i, j)| is_in(how.wanted, i, j)) {
            let at = c.index(matrix, i, j);
            let (old, sign) = if how.subtracts { (f64::from(c.memory[at]), -1.0) } else { (0.0, 1.0) };
            let (exact, size) = (old + sign * products[(i, j)], old.abs() + sizes[(i, j)]);
            // FP16 has no digits for the low part of a value far under the bound.
            let floor = if how.split == Split::Tf32 { 0.0 } else { 1e-9 };
            assert!(
                (f64::from(found[at]) - exact).abs() <= 6.0 * EPS * size + floor,
                "{what}: ({i}, {j}) is {}, not {exact}",
                found[at]
            );
            found[at] = c.memory[at];
        }
    }
    assert!(found == c.memory, "{what}: it wrote outside the wanted part");
}

fn sizes(ctx: &Context, how: Multiplication) {
    let mut sizes =
        vec![[1, 1, 1, 1], [2, 64, 128, 32], [1, 65, 129, 33], [1, 128, 256, 160], [1, 2200, 130, 5]];
    if !ctx.is_emulator() {
        sizes.extend([[3, 1000, 777, 130], [300, 128, 128, 64]]);
    }
    for [count, m, n, k] in sizes {
        let [c, a, b] = [[count, m, n], [count, m, k], [count, n, k]]
            .map(|shape| Placed::new(shape, false, 0, shape[1] as u64));
        assert_multiplies(ctx, how, &c, [&a, &b]);
    }
}

fn random_layouts(ctx: &Context, how: Multiplication) {
    let random = &mut SmallRng::seed_from_u64(3);
    for _ in 0..if ctx.is_emulator() { 10 } else { 100 } {
        let [count, m, n, k] = [2, 270, 270, 140].map(|most| random.random_range(1..=most));
        let [wanted, in_a, in_b] = [(); 3].map(|()| {
            let diagonal = random.random_range(-150..150);
            [Band::ALL, Band::ALL, Band::lower(diagonal), Band::upper(diagonal)][random.random_range(0..4)]
        });
        let shapes = [[count, m, n], [count, m, k], [random.random_range(1..=count), n, k]];
        let [c, a, b] = shapes
            .map(|shape| Placed::new(shape, random.random(), random.random_range(0..3), random.random()));
        let [a, b] = [(a, in_a), (b, in_b)]
            .map(|(x, band)| x.map(|i, j, value| if is_in(band, i, j) { value } else { 0.0 }));
        let how = Multiplication { nonzero: [in_a, in_b], wanted, subtracts: random.random(), ..how };
        assert_multiplies(ctx, how, &c, [&a, &b]);
    }
}

/// A NaN in a slice that is skipped never reaches the result.
fn zeros_are_skipped(ctx: &Context, how: Multiplication) {
    let [c, b] = [[1, 256, 8], [1, 8, 256]].map(|shape| Placed::new(shape, false, 0, 1));
    for band in [Band::lower(0), Band::upper(0)] {
        let with = |far: f32| {
            let outside = |i: usize, j: usize| if i / 128 == j / 128 { 0.0 } else { far };
            Placed::new([1, 256, 256], false, 0, 2)
                .map(|i, j, value| if is_in(band, i, j) { value } else { outside(i, j) })
        };
        let skipping = Multiplication { nonzero: [band, Band::ALL], ..how };
        assert!(
            multiply(ctx, skipping, &c, [&with(f32::NAN), &b]) == multiply(ctx, how, &c, [&with(0.0), &b])
        );
    }
}

/// One sum of these 1024 positive terms in the tensor cores would be about 50 eps too small.
fn no_bias(ctx: &Context, how: Multiplication) {
    let (n, k) = (48, 1024);
    let values: Vec<f32> = normal::<f32>(n * k, 5).into_iter().map(f32::abs).collect();
    let (a, mut c) =
        (Batch::from_slice(ctx, [1, n, k], &values).unwrap(), Batch::zeros(ctx, [1, n, n]).unwrap());
    how.run((&mut c).into(), [a.view(); 2]).unwrap();
    let wide = widened(&values, n, k);
    let (exact, found) = (&wide * wide.transpose(), widened(&c.to_vec().unwrap(), n, n));
    let bias = (found.sum() / exact.sum() - 1.0) / EPS;
    assert!(bias.abs() < 1.0, "the bias is {bias} eps");
}

/// The GPU's own NaN has all bits set but the sign, so rounding it by an integer addition makes it zero.
fn nothing_hides_a_nan(ctx: &Context, how: Multiplication) {
    let [c, b] = [[1, 3, 3], [1, 3, 20]].map(|shape| Placed::new(shape, false, 0, 1));
    for bits in [0x7fff_ffff, 0xffff_ffff, 0x7fc0_0000, 0x7f80_0001, f32::INFINITY.to_bits()] {
        let a = Placed::new([1, 3, 20], false, 0, 2)
            .map(|i, k, value| if (i, k) == (1, 17) { f32::from_bits(bits) } else { value });
        let finite = |factors| multiply(ctx, how, &c, factors).into_iter().map(f32::is_finite);
        assert!(finite([&a, &b]).eq((0..9).map(|at| at / 3 != 1)), "{bits:x} in A");
        assert!(finite([&b, &a]).eq((0..9).map(|at| at % 3 != 1)), "{bits:x} in B");
    }
}

/// Term k is huge in A where it is tiny in B, as in a solve with a badly scaled factor.
fn any_range(ctx: &Context) {
    let scaled = |sign: i32| {
        Placed::new([1, 40, 100], false, 0, (sign + 1) as u64)
            .map(|_, k, value| value * 2f32.powi(sign * (2 * k as i32 - 100)))
    };
    let how =
        Multiplication { split: Split::Tf32, nonzero: [Band::ALL; 2], wanted: Band::ALL, subtracts: false };
    assert_multiplies(ctx, how, &Placed::new([1, 40, 40], false, 0, 7), [&scaled(1), &scaled(-1)]);
}

/// One range and several, with a short last one, and with more or fewer of them than matrices. The terms are positive,
/// so that a bias would show.
fn split_k<T: Float>(ctx: &Context) {
    let mut sizes = vec![
        [1, 1, 1, 1],
        [2, 33, 70, 17],
        [1, 130, 129, 100],
        [1, 5, 3, 5000],
        [2, 40, 8, 1100],
        [3, 8, 8, 530],
    ];
    if !ctx.is_emulator() {
        sizes.extend([[1, 3000, 256, 8191], [7, 128, 64, 100_000]]);
    }
    for [count, m, n, k] in sizes {
        let positive = |rows: usize| -> Vec<T> {
            normal::<f64>(count * rows * k, rows as u64).into_iter().map(|x| T::round_from(x.abs())).collect()
        };
        let (a, b) = (positive(m), positive(n));
        for by_columns in [false, true] {
            let shape = |rows| if by_columns { [count, k, rows] } else { [count, rows, k] };
            let [left, right] =
                [(&a, m), (&b, n)].map(|(values, rows)| Batch::from_slice(ctx, shape(rows), values).unwrap());
            let views =
                [left.view(), right.view()].map(|view| if by_columns { view.transposed() } else { view });
            let mut c = Batch::zeros(ctx, [count, m, n]).unwrap();
            multiply_by_ranges((&mut c).into(), views).unwrap();

            for (index, found) in c.to_vec().unwrap().chunks(m * n).enumerate() {
                let [a, b] = [(&a, m), (&b, n)].map(|(values, rows)| match by_columns {
                    true => widened(&values[index * rows * k..], k, rows).transpose().to_owned(),
                    false => widened(&values[index * rows * k..], rows, k),
                });
                let (exact, found) = (a * b.transpose(), widened(found, m, n));
                let errors = Mat::from_fn(m, n, |i, j| (found[(i, j)] / exact[(i, j)] - 1.0) / T::EPS);
                let (worst, bias) = (errors.norm_max(), errors.sum() / (m * n) as f64);
                // In f64 the reference rounds as much as the product does.
                let most = if size_of::<T>() == 4 { [8.0, 1.5] } else { [60.0, 20.0] };
                assert!(
                    worst <= most[0] && bias.abs() <= most[1],
                    "{:?}: {worst} eps, bias {bias}",
                    [count, m, n, k]
                );
            }
        }
    }
}
