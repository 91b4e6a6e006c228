//! The order in which tiles are handed out.
//!
//! A matrix goes through stages. Stage 0 factors diagonal tile 0, and stage s finishes column s - 1
//! and diagonal tile s. A task needs only tasks of earlier stages, which have lower tickets and so
//! are running or done. Hence no deadlock, however few blocks are resident.
//!
//! Matrices go in sub-batches, each a stage behind the one before:
//!
//! ```text
//!   step          0  1  2  3  4
//!   sub-batch 0   0  1  2
//!   sub-batch 1      0  1  2        tickets run down each column
//!   sub-batch 2         0  1  2
//! ```
//!
//! So a task's inputs were handed out a whole step earlier, and yet recently enough to be in L2.

/// All the tasks of a launch.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    /// The number of matrices.
    pub count: u32,
    /// The matrices in a sub-batch, at least one.
    pub sub_batch: u32,
    /// The height of a matrix in tiles.
    pub rows: u32,
    /// Its width in tiles, at most its height.
    pub columns: u32,
}

/// Tile (`row`, `stage - 1`) of a matrix, and diagonal tile `row` too if it is a [diagonal
/// task](Schedule::is_diagonal).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Task {
    pub matrix: u32,
    pub row: u32,
    pub stage: u32,
}

/// A block's place in the schedule. Its tickets rise, so it only moves forwards.
#[derive(Default)]
pub(super) struct Cursor {
    step: u32,
    stage: u32,
    first_ticket: u32,
}

impl Schedule {
    /// The tasks of one matrix.
    pub fn tasks_per_matrix(self) -> u32 {
        (0..=self.columns).map(|stage| self.tasks_in(stage)).sum()
    }

    #[inline(always)]
    fn tasks_in(self, stage: u32) -> u32 {
        if stage == 0 { 1 } else { self.rows - stage }
    }

    /// Whether a task is on the chain of pivots.
    #[inline(always)]
    pub(super) fn is_diagonal(self, task: Task) -> bool {
        task.row == task.stage && task.stage < self.columns
    }

    /// The task of a ticket, or `None` when all are taken.
    #[inline(always)]
    pub(super) fn task(self, cursor: &mut Cursor, ticket: u32) -> Option<Task> {
        let sub_batches = self.count.div_ceil(self.sub_batch.max(1));
        while cursor.step < sub_batches + self.columns {
            let first_matrix = (cursor.step - cursor.stage) * self.sub_batch;
            let members = (self.count - first_matrix).min(self.sub_batch).max(1);
            let (offset, tasks) = (ticket - cursor.first_ticket, members * self.tasks_in(cursor.stage));
            if offset < tasks {
                let stage = cursor.stage;
                return Some(Task {
                    matrix: first_matrix + offset % members,
                    row: stage + offset / members,
                    stage,
                });
            }
            cursor.first_ticket += tasks;
            cursor.stage += 1;
            if cursor.stage > cursor.step.min(self.columns) {
                cursor.step += 1;
                cursor.stage = (cursor.step + 1).saturating_sub(sub_batches);
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    extern crate std;
    use super::{Cursor, Schedule};
    use std::vec::Vec;

    #[test]
    fn every_task_comes_once_and_after_the_earlier_stages_of_its_matrix() {
        for (count, sub_batch, rows, columns) in
            [(1, 1, 1, 1), (1, 1, 6, 6), (7, 3, 4, 4), (5, 1, 5, 2), (4, 9, 3, 3)]
        {
            let (schedule, mut cursor) = (Schedule { count, sub_batch, rows, columns }, Cursor::default());
            let tasks: Vec<_> = (0..).map_while(|ticket| schedule.task(&mut cursor, ticket)).collect();
            assert_eq!(tasks.len() as u32, count * schedule.tasks_per_matrix());
            for matrix in 0..count {
                let found =
                    tasks.iter().filter(|task| task.matrix == matrix).map(|task| (task.stage, task.row));
                let below = (1..=columns).flat_map(|stage| (stage..rows).map(move |row| (stage, row)));
                assert!(found.eq([(0, 0)].into_iter().chain(below)), "{schedule:?}");
            }
        }
    }
}
