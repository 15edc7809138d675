//! What ReLU keeps for the backward pass.

use crate::{BatchMut, BatchRef, Buffer, Layout, Result, Stream, try_collect};

/// One bit for each element of D, set where ReLU's input was not negative.
///
/// [`relu_saving`](super::Matmul::relu_saving) writes it and
/// [`relu_gradient`](super::Matmul::relu_gradient) reads it.
#[derive(Debug)]
pub struct ReluMask {
    pub(super) bits: Buffer<u8>,
    pub(super) shape: [usize; 3],
}

/// The bits from one row of a mask to the next. cublasLt needs a multiple of 128.
pub(super) fn row_bits(cols: usize) -> usize {
    cols.next_multiple_of(128)
}

impl ReluMask {
    /// A clear mask for a matrix.
    #[track_caller]
    pub fn new(stream: &Stream, rows: usize, cols: usize) -> Result<Self> {
        Self::batched(stream, 1, rows, cols)
    }

    /// A clear mask for a batch.
    #[track_caller]
    pub fn batched(stream: &Stream, count: usize, rows: usize, cols: usize) -> Result<Self> {
        stream.routine("ReluMask::new", || {
            let shape = Layout::packed([rows, cols, count])?.shape();
            let bytes = Layout::packed([row_bits(cols) / 8, rows, count])?.len();
            let bits = stream.zeros(bytes)?;
            Ok(Self { bits, shape })
        })
    }

    /// The mask on the device, for kernels of your own: element (i, j) of a member is bit j % 8 of its
    /// byte (i, j / 8). Rows are padded to a multiple of 16 bytes.
    #[track_caller]
    pub fn bytes(&self) -> Result<BatchRef<'_, u8>> {
        let [rows, cols, count] = self.shape;
        self.bits.row_major_batch(count, rows, row_bits(cols) / 8)
    }

    /// [`bytes`](Self::bytes), to be written.
    #[track_caller]
    pub fn bytes_mut(&mut self) -> Result<BatchMut<'_, u8>> {
        let [rows, cols, count] = self.shape;
        self.bits
            .row_major_batch_mut(count, rows, row_bits(cols) / 8)
    }

    /// Downloads the bits, row after row and member after member. Waits for the work that writes them.
    #[track_caller]
    pub fn to_vec(&self) -> Result<Vec<bool>> {
        self.bits.stream().routine("ReluMask::to_vec", || {
            let (bytes, cols) = (self.bits.to_vec()?, self.shape[1]);
            let rows = bytes.chunks(row_bits(cols.max(1)) / 8);
            let bits = rows.flat_map(|row| (0..cols).map(move |j| row[j / 8] >> (j % 8) & 1 == 1));
            try_collect(bits)
        })
    }
}
