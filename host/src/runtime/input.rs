//! An operation's input, and what may come with it: a diagonal shift, or a factor's statuses.

use super::{Batch, Buffer, Scalar, Span, View, ViewMut};

/// What is added to each matrix's diagonal. It is made from one value, or from device memory with one for each matrix.
#[derive(Debug)]
pub struct Shift<'a, T> {
    pub(crate) each: Option<Span<'a, T>>,
    pub(crate) all: T,
}

impl<T: Scalar> From<T> for Shift<'_, T> {
    fn from(all: T) -> Self {
        Self { each: None, all }
    }
}

impl<'a, T: Scalar> From<Span<'a, T>> for Shift<'a, T> {
    fn from(each: Span<'a, T>) -> Self {
        Self { each: Some(each), all: T::default() }
    }
}

impl<'a, T: Scalar> From<&'a Buffer<T>> for Shift<'a, T> {
    fn from(each: &'a Buffer<T>) -> Self {
        Span::from(each).into()
    }
}

/// Matrices to read: a [`&Batch`](Batch) or a [`View`], perhaps [shifted](View::shifted) or
/// [with statuses](View::with_statuses).
#[derive(Debug)]
pub struct Input<'a, T> {
    pub(crate) view: View<'a, T>,
    pub(crate) shift: Option<Shift<'a, T>>,
    pub(crate) statuses: Option<Span<'a, i32>>,
}

/// Square matrices to overwrite: a `&mut Batch` or a [`ViewMut`], perhaps [shifted](ViewMut::shifted).
#[derive(Debug)]
pub struct InputMut<'a, T>(pub(crate) Input<'a, T>);

impl<'a, T: Scalar> View<'a, T> {
    /// `A + shift·I`, for a Cholesky factorization. The kernels add the shift themselves, so nothing is copied.
    pub fn shifted(self, shift: impl Into<Shift<'a, T>>) -> Input<'a, T> {
        Input { shift: Some(shift.into()), ..self.into() }
    }

    /// Factors with the statuses of their factorization, which a solve or an inversion then passes on.
    /// Without them, a factor that failed counts as not finite.
    pub fn with_statuses(self, statuses: impl Into<Span<'a, i32>>) -> Input<'a, T> {
        Input { statuses: Some(statuses.into()), ..self.into() }
    }
}

impl<'a, T: Scalar> ViewMut<'a, T> {
    /// `A + shift·I`, for a Cholesky factorization in place.
    pub fn shifted(self, shift: impl Into<Shift<'a, T>>) -> InputMut<'a, T> {
        InputMut(self.0.shifted(shift))
    }
}

impl<'a, T: Scalar> From<View<'a, T>> for Input<'a, T> {
    fn from(view: View<'a, T>) -> Self {
        Self { view, shift: None, statuses: None }
    }
}

impl<'a, T: Scalar> From<&'a Batch<T>> for Input<'a, T> {
    fn from(batch: &'a Batch<T>) -> Self {
        batch.view().into()
    }
}

impl<'a, T: Scalar> From<ViewMut<'a, T>> for InputMut<'a, T> {
    fn from(view: ViewMut<'a, T>) -> Self {
        Self(view.0.into())
    }
}

impl<'a, T: Scalar> From<&'a mut Batch<T>> for InputMut<'a, T> {
    fn from(batch: &'a mut Batch<T>) -> Self {
        ViewMut::from(batch).into()
    }
}
