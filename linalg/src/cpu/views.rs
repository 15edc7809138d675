//! Our host views as faer's.

use cublas::Element;
use faer::{ColMut, ColRef, Conj, MatMut, MatRef};

use super::{In, Out};

/// What is stored, and whether it is to be conjugated.
#[inline]
pub fn matrix<T: Element>(a: In<'_, T, 2>) -> (MatRef<'_, T>, Conj) {
    let [down, across] = a.layout().strides();
    // SAFETY: the same elements, under the same borrow.
    let stored = unsafe { MatRef::from_raw_parts(a.as_ptr(), a.nrows(), a.ncols(), down, across) };
    (
        stored,
        if a.is_conjugated() {
            Conj::Yes
        } else {
            Conj::No
        },
    )
}

#[inline]
pub fn matrix_mut<T: Element>(a: Out<'_, T, 2>) -> MatMut<'_, T> {
    let [down, across] = a.layout().strides();
    // SAFETY: the same distinct elements, under the same exclusive borrow.
    unsafe { MatMut::from_raw_parts_mut(a.as_mut_ptr(), a.nrows(), a.ncols(), down, across) }
}

const CONTIGUOUS: &str = "the column's elements are adjacent";

/// For a column of our own, or one whose stride has been checked.
#[inline(always)]
pub fn slice<T>(column: ColRef<'_, T>) -> &[T] {
    column.try_as_col_major().expect(CONTIGUOUS).as_slice()
}

#[inline(always)]
pub fn slice_mut<T>(column: ColMut<'_, T>) -> &mut [T] {
    column
        .try_as_col_major_mut()
        .expect(CONTIGUOUS)
        .as_slice_mut()
}

#[inline]
pub fn conj_if<T: Element>(conj: Conj, value: T) -> T {
    if conj == Conj::Yes {
        value.conjugate()
    } else {
        value
    }
}

/// For a cut or an index that the caller has kept within the view.
#[inline]
pub fn inside<V>(part: cublas::Result<V>) -> V {
    part.expect("the index is within the view")
}

/// Rows `order[0]`, `order[1]` and so on of `b`, in place. `spare` has room for a column.
pub fn permute_rows<T: Element>(b: MatMut<'_, T>, order: &[usize], spare: &mut Vec<T>) {
    for mut column in b.col_iter_mut() {
        spare.clear();
        spare.extend(order.iter().map(|&row| column[row]));
        for (row, &value) in spare.iter().enumerate() {
            column[row] = value;
        }
    }
}
