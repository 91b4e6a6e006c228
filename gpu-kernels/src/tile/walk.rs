//! Numbers the elements of a batch in the order of memory, so that neighbouring lanes get neighbouring
//! elements however small the matrices are.

use crate::Matrices;
use simt::Global;
use simt::thread::{block_idx_x, thread_idx_x};

/// Division by a number that the host knows, as a multiplication and a shift. Exact below 2³¹.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
struct Divisor {
    value: u32,
    multiplier: u32,
    shift: u32,
}

impl Divisor {
    fn new(value: u32) -> Self {
        let value = value.max(1);
        let shift = 31 + value.next_power_of_two().trailing_zeros();
        Self { value, multiplier: (1u64 << shift).div_ceil(value.into()) as u32, shift }
    }

    #[inline(always)]
    fn divide(self, x: u32) -> (u32, u32) {
        let quotient = ((u64::from(x) * u64::from(self.multiplier)) >> self.shift) as u32;
        (quotient, x - quotient * self.value)
    }
}

/// An element of a batch.
#[derive(Clone, Copy, Default)]
pub struct Place {
    /// Its matrix.
    pub matrix: u32,
    /// Its row.
    pub row: u32,
    /// Its column.
    pub column: u32,
}

impl Place {
    /// Its address in a batch.
    #[inline(always)]
    pub fn of<T: Copy>(self, matrices: Matrices<T>) -> Global<T> {
        matrices.get(self.matrix).at(self.row, self.column)
    }
}

/// An order of the elements of a batch.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Walk {
    line_length: Divisor,
    lines: Divisor,
    row_major: u32,
    count: u32,
}

impl Walk {
    /// The threads in a block of a [`sweep`](Self::sweep).
    pub const THREADS: u32 = 256;
    /// The loads that each thread of a sweep has in flight.
    const DEPTH: u32 = 8;

    /// The order in which `count` of these matrices lie in memory.
    pub fn over<T: Copy>(matrices: Matrices<T>, count: u32) -> Self {
        let row_major = matrices.first.is_row_major();
        let matrix = if row_major { matrices.first } else { matrices.transposed().first };
        let (line_length, lines) = (Divisor::new(matrix.columns), Divisor::new(matrix.rows));
        Self { line_length, lines, row_major: row_major.into(), count }
    }

    /// Element `index`, which is below 2³¹.
    #[inline(always)]
    pub fn place(self, index: u32) -> Place {
        self.place_after(0, 0, index)
    }

    #[inline(always)]
    fn place_after(self, first_matrix: u32, first_line: u32, index: u32) -> Place {
        let (lines, along) = self.line_length.divide(index);
        let (matrices, line) = self.lines.divide(first_line + lines);
        let (row, column) = if self.row_major != 0 { (line, along) } else { (along, line) };
        Place { matrix: first_matrix + matrices, row, column }
    }

    /// The blocks that a sweep needs.
    pub fn blocks(self) -> u32 {
        let elements =
            u64::from(self.count) * u64::from(self.lines.value) * u64::from(self.line_length.value);
        elements.div_ceil((Self::THREADS * Self::DEPTH).into()) as u32
    }

    /// Has the grid call `write(place, read(place))` for every element.
    #[inline(always)]
    pub fn sweep<V: Copy + Default>(self, read: impl Fn(Place) -> V, write: impl Fn(Place, V)) {
        let first = u64::from(block_idx_x()) * u64::from(Self::THREADS * Self::DEPTH);
        let (length, lines) = (u64::from(self.line_length.value.max(1)), u64::from(self.lines.value.max(1)));
        let (matrix, line, along) = (first / length / lines, first / length % lines, first % length);

        let mut items = [(Place::default(), V::default()); Self::DEPTH as usize];
        for i in 0..items.len() {
            let index = along as u32 + i as u32 * Self::THREADS + thread_idx_x();
            let place = self.place_after(matrix as u32, line as u32, index);
            items[i] = (place, if place.matrix < self.count { read(place) } else { V::default() });
        }
        for i in 0..items.len() {
            if items[i].0.matrix < self.count {
                write(items[i].0, items[i].1);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Divisor;

    #[test]
    fn division_is_exact_up_to_the_limit() {
        for value in [1, 2, 3, 7, 10, 255, 256, 1001, 65_537, (1 << 24) - 1] {
            let last = i32::MAX as u32 / value * value;
            for x in [0, 1, value - 1, value, 12_345, last - 1, last, i32::MAX as u32] {
                assert_eq!(Divisor::new(value).divide(x), (x / value, x % value), "{x} / {value}");
            }
        }
    }
}
