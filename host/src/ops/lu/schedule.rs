//! Cuts a matrix into panels, and those into the blocks of panels between which the large products come.

use super::panels::{Panel, most_rows};
use super::select::{LuBlocking, Shape};
use crate::runtime::{Context, Properties, Result};
use gpu_kernels::lu::{crout, panel};
use gpu_kernels::tile::{Element, TILE};
use std::ops::Range;

pub(super) struct Block<T> {
    pub columns: Range<u32>,
    pub steps: Vec<Step<T>>,
    /// How many of those run beside the product before them.
    pub ahead: usize,
}

pub(super) struct Step<T> {
    /// The first column of its block of panels.
    pub first: u32,
    pub own: Range<u32>,
    pub panel: Panel<T>,
    /// The warps for each tile of its block column, and of its block row.
    pub warps: [u32; 2],
}

impl<T: Element> Block<T> {
    pub fn load_all(ctx: &Context, shape: Shape, sizes: LuBlocking) -> Result<Vec<Self>> {
        let device = ctx.properties();
        let step = |(first, own): &(u32, Range<u32>)| {
            let panel = Panel::load(ctx, shape.count, [shape.m - own.start, own.len() as u32], sizes)?;
            let terms = (own.start - first) / TILE;
            let warps = [(shape.m - own.start, terms), (shape.n - own.len() as u32, terms + 1)]
                .map(|(length, most)| warps_for_tile::<T>(shape.count, length, device).min(most));
            Ok(Step { first: *first, own: own.clone(), panel, warps })
        };
        let block = |panels: &[(u32, Range<u32>)]| {
            let columns = panels[0].0..panels[panels.len() - 1].1.end;
            let before_last_column = panels.iter().filter(|(_, own)| own.end < shape.n).count();
            let ahead = panels_beside_product(shape, sizes, columns.start, device).min(before_last_column);
            Ok(Self { columns, steps: panels.iter().map(step).collect::<Result<_>>()?, ahead })
        };
        cut::<T>(shape, sizes, device).chunk_by(|a, b| a.0 == b.0).map(block).collect()
    }

    /// The first column after the steps that run ahead.
    pub fn end_of_look_ahead(&self) -> u32 {
        self.columns.start + self.ahead as u32 * TILE
    }
}

/// The columns of each panel, after the first column of its block.
fn cut<T: Element>(
    Shape { m, n, .. }: Shape,
    sizes: LuBlocking,
    device: &Properties,
) -> Vec<(u32, Range<u32>)> {
    let (mut panels, mut start) = (Vec::new(), 0);
    while start < m.min(n) {
        let left = n - start;
        let is_narrow = left <= sizes.tail.min(panel::max_columns::<T>());
        let fits = is_narrow && m - start <= most_rows::<T>(left, device).min(sizes.block_rows);
        // A wide panel needs the columns before it applied by a large product.
        if fits && left > TILE && (start == 0 || sizes.width < LuBlocking::WHOLE) {
            panels.push((start, start..n));
            break;
        }
        panels.push((start - start % sizes.width, start..n.min(start + TILE)));
        start += TILE;
    }
    panels
}

/// As many as leave room for all tiles of `count` strips of this length to run at once.
fn warps_for_tile<T: Element>(count: usize, length: u32, device: &Properties) -> u32 {
    let tiles = count.saturating_mul(length.div_ceil(TILE) as usize);
    let all_fit = |&warps: &u32| {
        tiles <= (device.shared_bytes / crout::shared_bytes::<T>(warps) * device.multiprocessors) as usize
    };
    (1..=crout::MAX_WARPS).rev().find(all_fit).unwrap_or(1)
}

/// As many as take about as long as the product that updates all from row and column `start` on.
fn panels_beside_product(shape: Shape, sizes: LuBlocking, start: u32, device: &Properties) -> usize {
    if start == 0 || sizes.ahead == 0 {
        return 0;
    }
    let work = shape.count as f64
        * [shape.m - start, shape.n - start, sizes.width].map(f64::from).iter().product::<f64>();
    (work / f64::from(device.multiprocessors) / f64::from(sizes.ahead)) as usize
}
