//! Each tier of the singular value decomposition, with sizes that reach its branches.

use crate::Float;
use host::unstable::{SvdMethod, SvdTier};
use host::{Context, Svd};

/// A tier of the SVD, and the sizes on both sides of its inner boundaries.
#[derive(Clone, Copy, Debug)]
pub struct SvdCase {
    /// A short name.
    pub name: &'static str,
    /// The tier.
    pub tier: SvdTier,
    /// Rows and columns that the tier takes on any GPU. The last has it go through all its steps.
    pub sizes: &'static [[usize; 2]],
}

impl SvdCase {
    /// A decomposition that uses this tier.
    pub fn svd<'a>(&self, ctx: &'a Context) -> Svd<'a> {
        Svd::new(ctx).force_tier(self.tier)
    }

    /// The last of the sizes.
    pub fn size(&self) -> [usize; 2] {
        self.sizes[self.sizes.len() - 1]
    }

    /// Whether it can give the complete factors of a matrix that is not square.
    pub fn can_complete(&self) -> bool {
        self.tier.starts_with_qr || !matches!(self.tier.method, SvdMethod::Jacobi { .. })
    }
}

/// The cases of the SVD for a type.
pub fn svd_cases<T: Float>() -> Vec<SvdCase> {
    use SvdMethod::{Gram, Jacobi, NewtonSchulz};
    let case = |name, starts_with_qr, method, sizes| SvdCase {
        name,
        tier: SvdTier { starts_with_qr, method },
        sizes,
    };
    let mut cases = vec![
        case(
            "jacobi_1",
            false,
            Jacobi { lanes: 1 },
            &[[1, 1], [1, 5], [7, 1], [2, 2], [8, 8], [4, 7], [3, 3]][..],
        ),
        case("jacobi_4", false, Jacobi { lanes: 4 }, &[[5, 4], [16, 16], [9, 17], [32, 2], [31, 18]]),
        case("jacobi_16", false, Jacobi { lanes: 16 }, &[[128, 3], [33, 33], [65, 12]]),
        case("tall_jacobi", true, Jacobi { lanes: 2 }, &[[300, 1], [2, 90], [9, 9], [70, 11]]),
        case("newton_schulz", false, NewtonSchulz, &[[1, 1], [2, 5], [33, 33], [50, 66], [27, 20]]),
        case("tall_newton_schulz", true, NewtonSchulz, &[[5, 40], [50, 12]]),
    ];
    if T::EPS > f64::EPSILON {
        cases.push(case("gram", false, Gram, &[[1, 1], [2, 5], [33, 33], [100, 110], [45, 36]]));
        cases.push(case("tall_gram", true, Gram, &[[5, 40], [50, 12]]));
    }
    cases
}
