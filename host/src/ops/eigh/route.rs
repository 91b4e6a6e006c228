//! The quickest route through the three kernels of the reduction, by a model of their times on an H200.
//!
//! A route may start by streaming, go through some stages of the triangle kernel, and end with the resident one. It is
//! built from the end of the matrix up, 32 steps at a time.

use super::select::{GroupSize, Shape};
use super::stages::{Stage, Stages};
use crate::runtime::Properties;
use gpu_kernels::eigh::{resident, triangle};
use gpu_kernels::tile::TILE;

/// No GPU holds a larger order.
const MOST_ON_CHIP: u32 = triangle::MAX_CLASSES * triangle::MAX_WIDTH * TILE;

/// The steps from some order on.
#[derive(Clone, Copy)]
pub(super) struct Route {
    pub microseconds: f64,
    /// The order at which the streaming ends.
    pub on_chip_from: u32,
    pub triangle: Stages,
    pub resident: GroupSize,
}

impl Route {
    const END: Self = Self {
        microseconds: 0.0,
        on_chip_from: 0,
        triangle: Stages::NONE,
        resident: GroupSize { blocks: 1, warps: 1 },
    };

    pub fn quickest<T>(Shape { count, n, .. }: Shape, device: &Properties) -> Self {
        let model = Model { count: count.max(1) as f64, words: size_of::<T>() as f64 / 4.0, device };
        let single = [1, 2, 4, 6, 8, triangle::max_warps::<T>()].map(|warps| (1, warps));
        let groups = (2..=triangle::MAX_CLASSES.min(n / TILE / 4 + 1))
            .map(|classes| (classes, triangle::max_warps::<T>()));
        let stages =
            single.into_iter().chain(groups).map(|(classes, warps)| Stage { until: 0, classes, warps });

        // The quickest route from the order so far that starts with each kind of stage, that is all on the chip, and of all.
        let mut with_stage: Vec<_> = stages.map(|stage| (stage, Self::END.after(f64::INFINITY))).collect();
        let (mut on_chip, mut best) = (Self::END, Self::END);
        for until in (0..n.min(MOST_ON_CHIP)).step_by(TILE as usize) {
            let (order, rest) = (until + TILE, on_chip);
            on_chip = model.resident::<T>(order.min(n));
            for (stage, route) in &mut with_stage {
                let [steps, start] = model.triangle::<T>(*stage, order);
                let begun = rest
                    .triangle
                    .after(Stage { until, ..*stage })
                    .map(|triangle| Self { triangle, ..rest.after(start) });
                *route = begun.map_or(*route, |begun| route.or_quicker(begun)).after(steps);
                on_chip = on_chip.or_quicker(*route);
            }
            let streamed = best.after(if until > TILE { model.streamed(order) } else { f64::INFINITY });
            best = Self { on_chip_from: order, ..on_chip }.or_quicker(streamed);
        }
        best.after((MOST_ON_CHIP..n).step_by(TILE as usize).map(|order| model.streamed(order)).sum())
    }

    fn after(self, microseconds: f64) -> Self {
        Self { microseconds: self.microseconds + microseconds, ..self }
    }

    fn or_quicker(self, other: Self) -> Self {
        if other.microseconds < self.microseconds { other } else { self }
    }
}

/// All times are in µs.
struct Model<'a> {
    count: f64,
    /// An entry's size, in units of f32's.
    words: f64,
    device: &'a Properties,
}

impl Model<'_> {
    /// Of 32 steps, which are bound by the memory.
    fn streamed(&self, n: u32) -> f64 {
        let (n, multiprocessors) = (f64::from(n), f64::from(self.device.multiprocessors));
        let barriers = if self.count < multiprocessors / 2.0 {
            9.0
        } else {
            2.5 * (self.count / multiprocessors).ceil()
        };
        32.0 * (barriers + self.count * self.words * n * (n / 2.0 + 48.0) / (6e3 * multiprocessors))
    }

    /// Of 32 steps, and of loading the tiles for a stage.
    fn triangle<T>(&self, stage: Stage, n: u32) -> [f64; 2] {
        let (layout, warps, bytes) = stage.size::<T>(n);
        if !stage.fits::<T>(n, self.device) || warps != stage.warps {
            return [f64::INFINITY; 2];
        }
        let occupancy = if stage.classes > 1 {
            1
        } else {
            (triangle::max_warps::<T>() / warps).min(self.device.shared_bytes / bytes)
        };
        let in_turn = (self.count / f64::from(Stage::groups::<T>(layout, self.device))).ceil();
        let (together, tiles, warps) =
            (in_turn.min(occupancy.into()), f64::from(layout.tiles()), f64::from(warps));

        // The tiles are bound by shared memory, from which those in registers still get their vectors.
        let in_shared = (tiles - 2.0 * warps / self.words).max(0.0);
        let work = self.words.powf(1.4) * (0.05 * tiles + 0.03 * in_shared);
        let exchange = if stage.classes > 1 { 1.35 + 0.06 * f64::from(stage.classes) } else { 0.0 };
        let step = self.words.sqrt() * (0.75 + exchange) + (together * work).max(4.0 * work / warps);
        [32.0 * step * in_turn / together, 5.0 + in_turn * (4.0 / together + 0.18 * self.words * tiles)]
    }

    /// All steps by the resident kernel, if it holds the whole batch at once.
    fn resident<T>(&self, n: u32) -> Route {
        let most = (f64::from(self.device.multiprocessors) / self.count) as u32;
        let blocks = if n > 64 { n / 16 } else { 1 }.min(most).max(1);
        let fits = |blocks: &u32| resident::shared_bytes::<T>(n, *blocks) <= self.device.shared_bytes.into();
        let Some(blocks) = (most > 0 && fits(&most)).then(|| (blocks..most).find(fits).unwrap_or(most))
        else {
            return Route::END.after(f64::INFINITY);
        };
        let (order, waits) = (f64::from(n), if blocks > 1 { 1.3 } else { 0.9 });
        let step = self.words.sqrt() * (waits + 0.00035 * order)
            + self.words * order * order / f64::from(blocks) / 50e3;
        Route {
            resident: GroupSize { blocks, warps: resident::MAX_WARPS },
            ..Route::END.after(8.0 + order * step)
        }
    }
}
