//! What thread blocks do together.
//!
//! A [`TicketQueue`] hands out tasks to a grid of persistent blocks. A [`Group`] of blocks shares one task that is
//! too large for a single block, and its members pass values to each other by [`FlagInData`].

mod flag_in_data;
mod rank;
mod tickets;

pub use flag_in_data::{FlagInData, exchange_words, words_for_rows};
pub use rank::Group;
pub use tickets::TicketQueue;
