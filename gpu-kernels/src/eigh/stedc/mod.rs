//! The eigenvectors of tridiagonal matrices by Cuppen's divide and conquer: LAPACK's `stedc`.
//!
//! T is torn into small leaves, which Jacobi's method or QL iterations decompose. Then neighbours are merged in pairs, level by level:
//!
//! ```text
//!   ⎡T₁   ⎤                ⎡Q₁   ⎤                ⎡Q₁   ⎤ᵀ      D has the eigenvalues of both halves;
//!   ⎣   T₂⎦ + ρ·v·vᵀ   =   ⎣   Q₂⎦ (D + ρ·z·zᵀ)   ⎣   Q₂⎦       z is Q₁'s last row and Q₂'s first.
//! ```
//!
//! So a merge finds the eigenvectors U of a diagonal matrix plus one of rank one. Each step is one launch for all the
//! merges of a level, and leaves its results in the [`merge`]'s arrays:
//!
//! | step | LAPACK | what it does |
//! |---|---|---|
//! | [`tear`] | `laed0` | writes the leaves, once |
//! | 1. [`sort`] | `lamrg` | merges the halves' eigenvalues into D, and gathers z |
//! | 2. [`deflate`] | `laed2` | sets aside the entries of D that are eigenvalues already. The others are the *poles* |
//! | 3. [`secular`] | `laed4` | finds the eigenvalue above each pole |
//! | 4. [`lowner`] | `laed3` | recomputes z so that those eigenvalues are exact, and sorts all eigenvalues |
//! | 5. [`vectors`] | `laed3` | writes U |
//! | 6. a GEMM | `laed3` | multiplies Q₁ and Q₂ by U |
//!
//! T is padded with large diagonal entries until all merges of a level have one size. So the size of every launch
//! follows from the order alone, and the host never waits to learn what was deflated.

pub mod deflate;
pub mod lowner;
pub mod merge;
pub mod secular;
pub mod sort;
pub mod tear;
pub mod vectors;
