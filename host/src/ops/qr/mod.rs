//! The QR factorization, and what is done with it: R, Q, products with Q, and least squares.

mod api;
mod applier;
mod block_column_product;
mod block_columns;
mod blocked;
mod check;
mod condition;
mod config;
mod direct;
mod factorizer;
mod gels;
mod groups;
mod larfb;
mod launch;
mod on_chip;
mod one_launch;
mod ormqr;
mod peeled;
mod plans;
mod select;
mod select_product;
mod shape;
mod small;
mod tier;
mod tree;
#[cfg(feature = "unstable")]
mod unpacked;
mod upper;
mod wide;

pub use api::{Qr, QrFactor};
#[cfg(feature = "unstable")]
pub(crate) use check::error_of_factors;
#[cfg(feature = "unstable")]
pub use check::{QrError, qr_error};
pub(crate) use launch::Geqrf;
pub(crate) use ormqr::{Ormqr, require_fit};
pub use plans::{ApplyPlan, LeastSquaresPlan, QPlan, QrPlan, RPlan};
pub(crate) use shape::{Settings, most_in_a_launch};
pub(crate) use upper::Upper;
#[cfg(feature = "unstable")]
pub use {
    config::LaunchConfig,
    tier::{ColumnPlan, Peel, QrTier, TreeSizes},
};
