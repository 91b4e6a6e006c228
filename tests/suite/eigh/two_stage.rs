//! The reduction by way of a band matrix, past the sizes that its case has.

use super::{assert_decomposes, batch, parts};
use crate::harness::{On, Suite};
use checks::{Float, Symmetric};
use host::{Context, Eigh};

pub fn register<T: Float>(suite: &mut Suite) {
    let name = |test: &str| format!("eigh::{}::two_stage::{test}", T::NAME);
    suite.add(name("many_blocks"), On::Native, many_blocks::<T>);
    suite.add(name("chase_in_turns"), On::Native, chase_in_turns::<T>);
    suite.add(name("large::kinds"), On::Gpu, kinds::<T>);
}

pub fn forced(ctx: &Context) -> Eigh<'_> {
    checks::eigh_cases().iter().find(|case| case.name == "two_stage").unwrap().eigh(ctx)
}

/// At this order a panel takes several blocks in each kernel.
fn many_blocks<T: Float>(ctx: &Context) {
    assert_decomposes(ctx, forced(ctx), &Symmetric::Random.generate::<T>(290, 1), 290, |_| "random".into());
}

/// The batch has more stations than can run at once.
fn chase_in_turns<T: Float>(ctx: &Context) {
    let (n, count) = (34, if ctx.is_emulator() { 130 } else { 3000 });
    let a = [1, 2].map(|seed| Symmetric::Random.generate::<T>(n, seed)).concat();
    let [all, _] = parts(&forced(ctx).vectors(false).run(&batch(ctx, &a.repeat(count / 2), n)).unwrap());
    assert!(all.chunks(2 * n).all(|pair| pair == &all[..2 * n]));
}

fn kinds<T: Float>(ctx: &Context) {
    // In f64, the check's own sums of equal terms would be further off than what they check.
    let (n, mut kinds) = (700, Symmetric::all::<T>());
    kinds.retain(|kind| size_of::<T>() == 4 || !matches!(kind, Symmetric::Ones));
    let a: Vec<T> = kinds.iter().flat_map(|kind| kind.generate(n, 2)).collect();
    assert_decomposes(ctx, forced(ctx), &a, n, |index| format!("{:?}", kinds[index]));
}
