//! Copies of one matrix that move its elements about. They take the four floating types of BLAS.

use gpu_runtime::{Buffer, Element, Error, MatMut, MatRef, Result, Stream, same};

use crate::argument::{MatrixArg, require_float};
use crate::template::{Parameter::Type, Template, blocks_of};

const THREADS: usize = 256;

static MIRROR: Template = Template {
    file: "reorder.cu",
    name: "Mirror",
};
static TAKE_ROWS: Template = Template {
    file: "reorder.cu",
    name: "TakeRows",
};

#[repr(C)]
struct MirrorArgs {
    from: MatrixArg,
    to: MatrixArg,
    order: usize,
    hermitian: i32,
}

#[repr(C)]
struct TakeArgs {
    from: MatrixArg,
    to: MatrixArg,
    order: *const u64,
    rows: usize,
    cols: usize,
}

/// Writes the whole symmetric or Hermitian matrix whose lower triangle is in `from`.
#[track_caller]
pub fn mirror<T: Element>(
    stream: &Stream,
    from: MatRef<'_, T>,
    hermitian: bool,
    to: MatMut<'_, T>,
) -> Result<()> {
    stream.routine("reorder::mirror", || {
        require_float::<T>("from")?;
        same(
            ("from", "columns", from.ncols()),
            ("from", "rows", from.nrows()),
        )?;
        to.layout().require_shape("to", ("from", &from.layout()))?;
        if to.is_empty() {
            return Ok(());
        }
        let args = MirrorArgs {
            from: from.into(),
            to: to.view().into(),
            order: to.nrows(),
            hermitian: hermitian.into(),
        };
        let shape = blocks_of(to.layout().len().div_ceil(THREADS), THREADS, 0);
        // SAFETY: both are square of one order, and each thread writes its own element of `to`.
        stream.enqueue(&[from.memory(), to.memory()], |queue| unsafe {
            MIRROR.of(&[Type(T::TYPE)]).launch(queue, shape, &args)
        })
    })
}

/// A list of row indices on the device, each below its length.
pub struct RowOrder(Buffer<u64>);

impl RowOrder {
    /// Uploads `rows`.
    ///
    /// # Errors
    /// If an index is not below their number.
    #[track_caller]
    pub fn new(stream: &Stream, rows: &[usize]) -> Result<Self> {
        stream.routine("RowOrder::new", || {
            if let Some(row) = rows.iter().find(|&&row| row >= rows.len()) {
                return Err(Error::invalid(
                    "rows",
                    format!("has {row}; stay inside 0..{}", rows.len()),
                ));
            }
            let rows = gpu_runtime::try_collect(rows.iter().map(|&row| row as u64))?;
            stream.upload(&rows).map(Self)
        })
    }

    /// Makes row `i` of `to` a copy of the row of `from` that is listed at `i`.
    #[track_caller]
    pub fn take<T: Element>(&self, from: MatRef<'_, T>, to: MatMut<'_, T>) -> Result<()> {
        let stream = self.0.stream();
        stream.routine("RowOrder::take", || {
            require_float::<T>("from")?;
            same(
                ("from", "rows", from.nrows()),
                ("self", "elements", self.0.len()),
            )?;
            to.layout().require_shape("to", ("from", &from.layout()))?;
            if to.is_empty() {
                return Ok(());
            }
            let [rows, cols] = to.layout().shape();
            let args = TakeArgs {
                from: from.into(),
                to: to.view().into(),
                order: self.0.as_ptr(),
                rows,
                cols,
            };
            let shape = blocks_of((rows * cols).div_ceil(THREADS), THREADS, 0);
            // SAFETY: the indices are below `rows`, and each thread writes its own element of `to`.
            stream.enqueue(
                &[self.0.memory(), from.memory(), to.memory()],
                |queue| unsafe { TAKE_ROWS.of(&[Type(T::TYPE)]).launch(queue, shape, &args) },
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use gpu_runtime::ElementType;

    use super::*;

    #[test]
    #[ignore = "needs NVRTC"]
    fn nvrtc_compiles_them() {
        MIRROR
            .of(&[Type(ElementType::C32)])
            .assert_compiles::<MirrorArgs>();
        TAKE_ROWS
            .of(&[Type(ElementType::C64)])
            .assert_compiles::<TakeArgs>();
    }
}
