//! `Fast` may have the reduced modes' residual, but no less orthogonal eigenvectors.

use super::{batch, parts, two_stage};
use crate::harness::{On, Suite};
use checks::Symmetric;
use host::unstable::Bound;
use host::{Context, Precision};

/// The least order at which the mode changes anything.
const N: usize = 768;

pub fn register(suite: &mut Suite) {
    suite.add("eigh::fast", On::Native, |ctx| match ctx.is_emulator() {
        true => within_bounds(ctx, &[Symmetric::Random, Symmetric::Ones]),
        false => within_bounds(ctx, &Symmetric::all::<f32>()),
    });
}

fn within_bounds(ctx: &Context, kinds: &[Symmetric]) {
    let (eigh, n) = (two_stage::forced(ctx), N);
    let a: Vec<f32> = kinds.iter().flat_map(|kind| kind.generate(n, 6)).collect();
    let [values, vectors] = parts(&eigh.precision(Precision::Fast).run(&batch(ctx, &a, n)).unwrap());
    let [accurate, reduced] = [Precision::Accurate, Precision::Fast].map(|mode| Bound::on_any_input(mode, n));
    let mut largest = 0.0f64;
    for (((a, values), vectors), kind) in
        a.chunks(n * n).zip(values.chunks(n)).zip(vectors.chunks(n * n)).zip(kinds)
    {
        let error = checks::eigh_error(a, values, vectors, false);
        assert!(
            error.residual <= reduced.residual && error.orthogonality <= accurate.orthogonality,
            "{kind:?}: {error:?}"
        );
        largest = largest.max(error.residual);
    }
    assert!(largest > accurate.residual, "the mode has changed nothing");
}
