//! One random call: an operation, a type, a shape, and matrices of which some fail.

use crate::cholesky::{all_nan, assert_factor};
use checks::{Float, General, Kind, Symmetric};
use host::unstable::Bound;
use host::{Batch, Cholesky, Context, Eigh, Lu, Precision, Qr, Status, Svd};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operation {
    Cholesky,
    Solve,
    Inverse,
    Qr,
    LeastSquares,
    Eigh,
    Svd,
    LeastNorm,
    Pseudoinverse,
    Lu,
    GeneralSolve,
    GeneralInverse,
    Slogdet,
}
use Operation::*;

const ON_SQUARES: [Operation; 7] = [Cholesky, Solve, Inverse, Eigh, GeneralSolve, GeneralInverse, Slogdet];
const ON_RECTANGLES: [Operation; 6] = [Qr, LeastSquares, Svd, LeastNorm, Pseudoinverse, Lu];

/// Larger batches repeat this many different matrices, so that checking them is cheap.
const DISTINCT: usize = 4;

#[derive(Clone, Copy, Debug)]
struct Problem {
    seed: u64,
    operation: Operation,
    count: usize,
    m: usize,
    n: usize,
    columns: usize,
    /// For each distinct matrix.
    expected: [Status; DISTINCT],
}

/// Runs the call, checks it if told to, and returns a hash of its results.
type Call = Box<dyn Fn(&Context, bool) -> u64>;

pub struct Job {
    name: String,
    call: Call,
    bits: Option<u64>,
}

impl Job {
    pub fn new(seed: u64, largest: usize) -> Self {
        let mut rng = SmallRng::seed_from_u64(seed);
        let operation = *[&ON_SQUARES[..], &ON_RECTANGLES].concat().choose(&mut rng).unwrap();
        let mut up_to = |most: usize| (most as f64 + 1.0).powf(rng.random()) as usize;
        let n = up_to(largest);
        let m = if ON_RECTANGLES.contains(&operation) { up_to(2 * largest) } else { n };
        let (count, columns) = (up_to((2 * largest * largest / (m.max(n) * n + 32)).max(1)), up_to(40));
        let expected = [(); DISTINCT].map(|()| match rng.random_range(0..10) {
            0 => Status::NotFinite,
            1 if matches!(operation, Cholesky | Solve | Inverse) => {
                Status::NotPositiveDefinite { pivot: rng.random_range(1..=n) }
            }
            1 if operation == LeastSquares => Status::Singular,
            1 if matches!(operation, GeneralSolve | GeneralInverse) => {
                Status::ZeroPivot { pivot: rng.random_range(1..=n) }
            }
            _ => Status::Ok,
        });
        let problem = Problem { seed, operation, count, m, n, columns, expected };
        let name = format!("{problem:?}");
        Self {
            name,
            call: if rng.random() { problem.call::<f32>() } else { problem.call::<f64>() },
            bits: None,
        }
    }

    pub fn run(&mut self, ctx: &Context) {
        let bits = (self.call)(ctx, self.bits.is_none());
        assert_eq!(*self.bits.get_or_insert(bits), bits, "the bits differ on repetition: {}", self.name);
    }
}

impl Problem {
    fn call<T: Float>(self) -> Call {
        let matrices: Vec<_> = (0..DISTINCT.min(self.count)).map(|index| self.matrix::<T>(index)).collect();
        let b = checks::normal::<T>(self.m * self.columns, self.seed);
        Box::new(move |ctx, check| {
            let (results, statuses) =
                self.enqueue(ctx, &matrices, &b).unwrap_or_else(|error| panic!("{error}: {self:?}"));
            let of = |index: usize| {
                results
                    .each_ref()
                    .map(|all| &all[index * (all.len() / self.count)..][..all.len() / self.count])
            };
            for (index, status) in statuses.into_iter().enumerate() {
                assert_eq!(status, self.expected[index % DISTINCT], "matrix {index} of {self:?}");
                if status != Status::Ok {
                    let [x, y] = of(index);
                    // Pivots are integers.
                    assert!(all_nan(x) && (all_nan(y) || self.operation == Lu), "matrix {index} of {self:?}");
                } else if check && (index < DISTINCT || of(index) != of(index % DISTINCT)) {
                    self.check(&matrices[index % DISTINCT], &b, of(index));
                }
            }
            BuildHasherDefault::<DefaultHasher>::new()
                .hash_one(results.each_ref().map(|all| bytemuck::cast_slice::<T, u8>(all)))
        })
    }

    fn matrix<T: Float>(&self, index: usize) -> Vec<T> {
        let (Self { m, n, .. }, seed) = (*self, self.seed * DISTINCT as u64 + index as u64);
        let rng = &mut SmallRng::seed_from_u64(seed);
        let healthy = self.expected[index] == Status::Ok;
        let mut a: Vec<T> = match self.operation {
            Cholesky if healthy => Kind::all::<T>().choose(rng).unwrap().generate(n, seed),
            Cholesky | Solve | Inverse => Kind::Random.generate(n, seed),
            Qr | Svd => General::all::<T>().choose(rng).unwrap().generate(m, n, seed),
            LeastSquares | LeastNorm | Pseudoinverse | Lu | GeneralSolve | GeneralInverse | Slogdet => {
                General::Prescribed(checks::Spectrum::Geometric, 100.0).generate(m, n, seed)
            }
            Eigh => Symmetric::all::<T>().choose(rng).unwrap().generate(n, seed),
        };
        let row = rng.random_range(0..m);
        match self.expected[index] {
            Status::NotFinite => a[row * n + rng.random_range(0..n).min(row)] = T::round_from(f64::NAN),
            Status::NotPositiveDefinite { pivot } => a[(pivot - 1) * (n + 1)] = T::round_from(-1.0),
            Status::ZeroPivot { pivot } => (0..n).for_each(|i| a[i * n + pivot - 1] = T::default()),
            Status::Singular => a.fill(T::default()),
            _ => {}
        }
        a
    }

    fn enqueue<T: Float>(
        &self,
        ctx: &Context,
        matrices: &[Vec<T>],
        b: &[T],
    ) -> host::Result<([Vec<T>; 2], Vec<Status>)> {
        let Self { count, m, n, columns, .. } = *self;
        let a: Vec<T> = matrices.iter().cycle().take(count).flatten().copied().collect();
        let a = &Batch::from_slice(ctx, [count, m, n], &a)?;
        let b = || Batch::from_slice(ctx, [count, m, columns], &b.repeat(count));
        let solution = match self.operation {
            Cholesky => {
                let factor = Cholesky::new(ctx).run(a)?;
                return Ok(([factor.l().to_vec()?, Vec::new()], factor.statuses()?));
            }
            Qr => {
                let factor = Qr::new(ctx).run(a)?;
                return Ok(([factor.q()?.to_vec()?, factor.r()?.to_vec()?], factor.statuses()?));
            }
            Eigh => {
                let eigen = Eigh::new(ctx).run(a)?;
                return Ok((
                    [eigen.values().to_vec()?, eigen.vectors().unwrap().to_vec()?],
                    eigen.statuses()?,
                ));
            }
            Svd => {
                let svd = Svd::new(ctx).run(a)?;
                let (values, vt, k) = (svd.values().to_vec()?, svd.vt().unwrap().to_vec()?, m.min(n));
                let both =
                    values.chunks(k).zip(vt.chunks(k * n)).flat_map(|(values, vt)| [values, vt].concat());
                return Ok(([svd.u().unwrap().to_vec()?, both.collect()], svd.statuses()?));
            }
            Lu => {
                let lu = Lu::new(ctx).run(a)?;
                let pivots = lu.pivots().to_vec()?.into_iter().map(|pivot| T::round_from(pivot.into()));
                return Ok(([lu.raw().to_vec()?, pivots.collect()], lu.statuses()?));
            }
            Slogdet => {
                let found = Lu::new(ctx).slogdet(a)?;
                return Ok(([found.signs().to_vec()?, found.logarithms().to_vec()?], found.statuses()?));
            }
            LeastNorm => Svd::new(ctx).run(a)?.solve(&b()?)?,
            Pseudoinverse => Svd::new(ctx).run(a)?.pseudoinverse()?,
            GeneralInverse => Lu::new(ctx).inverse(a)?,
            Solve => Cholesky::new(ctx).solve(a, &b()?)?,
            Inverse => Cholesky::new(ctx).run(a)?.inverse()?,
            GeneralSolve => Lu::new(ctx).solve(a, &b()?)?,
            LeastSquares => Qr::new(ctx).solve(a, &b()?)?,
        };
        Ok(([solution.x().to_vec()?, Vec::new()], solution.statuses()?))
    }

    fn check<T: Float>(&self, a: &[T], b: &[T], [x, y]: [&[T]; 2]) {
        let (Self { m, n, columns, .. }, what) = (*self, &format!("{} {self:?}", T::NAME));
        let error = match self.operation {
            Cholesky => return assert_factor(a, x, n, Precision::Accurate, what),
            Qr => {
                return crate::qr::assert_within_bound(
                    a,
                    [x, y],
                    [m, m.min(n), n],
                    Precision::Accurate,
                    what,
                );
            }
            Eigh => {
                let (error, bound) = (checks::eigh_error(a, x, y, false), checks::eigh_bound(a, n));
                let is_within =
                    error.residual <= bound.residual && error.orthogonality <= bound.orthogonality;
                return assert!(is_within, "{what}: {error:?} is past {bound:?}");
            }
            Svd => {
                let (values, vt) = y.split_at(m.min(n));
                let (error, bound) = (
                    checks::svd_error(a, [x, values, vt], [m, n], false),
                    checks::svd_bound(a, [m, n], m.min(n)),
                );
                return assert!(bound.admits_beside(error, None), "{what}: {error:?} is past {bound:?}");
            }
            Lu => {
                let pivots: Vec<_> = y.iter().map(|&pivot| Into::<f64>::into(pivot) as i32).collect();
                let error = checks::lu_error(a, x, &pivots, [m, n], false);
                return assert!(error <= checks::lu_bound(a, [m, n]), "{what}: the error is {error}");
            }
            Slogdet => {
                // The singular values are those of a geometric spectrum from 1 to 1/100.
                let (a, expected) =
                    (checks::widened(a, n, n), if n > 1 { -(n as f64) * 10f64.ln() } else { 0.0 });
                let scaled = a * faer::Scale((-expected / n as f64).exp());
                let found = Into::<f64>::into(x[0]) * (Into::<f64>::into(y[0]) - expected).exp();
                (found - scaled.determinant()).abs() / T::EPS / (100 * n) as f64
            }
            Solve | GeneralSolve => checks::solve_error(a, x, b, n),
            Inverse | GeneralInverse => checks::solve_error(a, x, &checks::identity(n), n),
            LeastSquares | LeastNorm => checks::least_squares_error(a, x, b, [m, n, columns]),
            Pseudoinverse => checks::least_squares_error(a, x, &checks::identity(m), [m, n, m]),
        };
        assert!(
            error <= Bound::on_any_input(host::Precision::Accurate, n).residual,
            "{what}: the error is {error}"
        );
    }
}
