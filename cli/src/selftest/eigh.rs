//! The checks of the eigendecomposition.

use super::verdict::Verdict;
use checks::{EighCase, Float, Symmetric};
use host::unstable::{EighTier, GroupSize, Reduce, Stages};
use host::{Batch, Context, Status};

pub fn check<T: Float>(ctx: &Context, record: &mut dyn FnMut(String, Verdict)) {
    // At this order the last merge is large enough for the GEMM kernel.
    let whole_block = GroupSize { blocks: 1, warps: 4 };
    let reduce = Reduce {
        in_two_stages: false,
        streamed: u32::MAX,
        streaming: whole_block,
        triangle: Stages::NONE,
        resident: whole_block,
        leaf: 16,
        slabs: 1,
    };
    let large = EighCase { name: "large_merge", tier: EighTier::Reduce(reduce), sizes: vec![200] };
    for case in checks::eigh_cases().into_iter().chain([large]) {
        record(format!("eigh {}", case.name), check_case::<T>(ctx, &case));
    }
}

/// A random matrix, one that lacks full rank, and one that is not finite: with eigenvectors and without.
fn check_case<T: Float>(ctx: &Context, case: &EighCase) -> Verdict {
    let n = case.n();
    let mut a =
        [Symmetric::Random, Symmetric::Gram(2), Symmetric::Random].map(|kind| kind.generate(n, 1)).concat();
    a[3 * n * n - 1] = T::round_from(f64::NAN);
    let batch = Batch::from_slice(ctx, [3, n, n], &a)?;
    let (whole, alone) = (case.eigh(ctx).run(&batch)?, case.eigh(ctx).vectors(false).run(&batch)?);
    let vectors = whole.vectors().ok_or("there are no eigenvectors")?.to_vec()?;
    for eigen in [&whole, &alone] {
        let (statuses, values) = (eigen.statuses()?, eigen.values().to_vec()?);
        if statuses != [Status::Ok, Status::Ok, Status::NotFinite] {
            return Err(format!("the statuses are {statuses:?}").into());
        }
        for ((a, values), vectors) in a.chunks(n * n).zip(values.chunks(n)).zip(vectors.chunks(n * n)).take(2)
        {
            let (error, bound) = (checks::eigh_error(a, values, vectors, false), checks::eigh_bound(a, n));
            if error.residual > bound.residual || error.orthogonality > bound.orthogonality {
                return Err(format!("{error:.1?} is past the bound, {bound:.1?}").into());
            }
        }
    }
    Ok(())
}
