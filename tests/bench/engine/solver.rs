//! `Gpu` beside the raw calls. The peer has its memory beforehand; it copies the input, as we do, and
//! waits for `info`.

use std::ffi::{c_int, c_void};
use std::ptr;

use conformance::bench::prelude::*;
use cublas::{Error, Precision, data_type};
use cublas_sys::solver::*;
use cublas_sys::sparse::*;
use linalg::{Engine, Gpu, Operation, RealNumber};

use super::openblas::log_determinant;
use super::problem::{Element, Problem, WIDTH, Work, scattered};
use crate::cusolver::Solver;

/// What the rows share, since making a handle is slow.
struct Sides(Gpu, Solver);

pub fn rows(bench: &mut Bench) {
    use Operation::*;
    let table: &[(_, &[_])] = &[
        (Potrf, &[500, 3000]),
        (Getrf, &[500, 2500]),
        (Sytrf, &[700]),
        (Syev, &[200, 900]),
        (Gesvd, &[250]),
    ];
    let mut sides = None;
    for work in super::drawn(bench, table) {
        dense::<f64>(bench, &mut sides, work);
        match bench.draw(0..=2) {
            0 => dense::<f32>(bench, &mut sides, work),
            1 => dense::<Complex32>(bench, &mut sides, work),
            _ => dense::<Complex64>(bench, &mut sides, work),
        }
    }
    for (n, width) in [(60_000, 1), (1_000_000, 1), (200_000, WIDTH)] {
        let n = bench.draw(n..=n + n / 8);
        sparse::<f32>(bench, &mut sides, n, width);
        sparse::<f64>(bench, &mut sides, n, width);
    }
}

fn sides_on<'a>(sides: &'a mut Option<Sides>, stream: &Stream) -> Outcome<&'a Sides> {
    Ok(match sides {
        Some(made) => made,
        empty => empty.insert(Sides(Gpu::new(stream)?, Solver::new(stream)?)),
    })
}

fn dense<T: Element>(bench: &mut Bench, sides: &mut Option<Sides>, work: Work) {
    let Work { operation, n, .. } = work;
    bench.row::<T>(work.name(), n, |row| {
        let Sides(gpu, solver) = sides_on(sides, row.stream)?;
        let a = row.stream.upload(&Problem::<T>::new(work).a)?;
        let (a, mut peer) = (
            a.view().col_major(n, n)?,
            Peer::<T>::new(row.stream, solver, work)?,
        );
        // Only the first call's result is compared, so only that is worked out.
        let (result, mut unread) = (row.result::<f64>(), [true; 2]);
        let [ours_unread, peer_unread] = &mut unread;
        let largest =
            |values: Vec<T::Real>| values.iter().fold(0.0, |most, x| x.widened().re.max(most));
        row.tolerance(T::FORMAT.epsilon.sqrt())
            .budget_ms(150)
            .compare(
                (),
                |_| {
                    let first = std::mem::take(ours_unread);
                    let value = match operation {
                        Operation::Potrf => Some(gpu.potrf(a.hermitian(Lower))?)
                            .filter(|_| first)
                            .map(|f| f.determinant().log_abs),
                        Operation::Getrf => Some(gpu.getrf(a)?)
                            .filter(|_| first)
                            .map(|f| f.determinant().log_abs),
                        Operation::Sytrf => Some(gpu.sytrf(a.symmetric(Lower))?)
                            .filter(|_| first)
                            .map(|f| f.determinant().log_abs),
                        Operation::Syev => Some(largest(gpu.syev(a.hermitian(Lower))?.values)),
                        _ => Some(largest(gpu.gesvd(a)?.values)),
                    };
                    result.set(Ok(value.unwrap_or(0.0)))
                },
                |_| {
                    row.stream.copy(a, peer.copy.view_mut().col_major(n, n)?)?;
                    peer.call(None)?;
                    if peer.info.to_vec()?[0] != 0 {
                        return Err(Error::invalid("info", "is not 0"));
                    }
                    result.set(Ok(match operation {
                        _ if !std::mem::take(peer_unread) => 0.0,
                        Operation::Syev | Operation::Gesvd => largest(peer.values.to_vec()?),
                        Operation::Sytrf => log_determinant(
                            operation,
                            &peer.copy.to_vec()?,
                            &peer.pivots.to_vec()?[..n],
                        ),
                        _ => log_determinant(operation, &peer.copy.to_vec()?, &vec![1; n]),
                    }))
                },
            )
    });
}

struct Peer<'a, T: Element> {
    solver: &'a Solver,
    work: Work,
    copy: Buffer<T>,
    /// U, and then Vᴴ.
    vectors: Buffer<T>,
    values: Buffer<T::Real>,
    /// Room for 64-bit pivots too.
    pivots: Buffer<c_int>,
    info: Buffer<c_int>,
    device: Buffer<u8>,
    host: Vec<u128>,
}

impl<'a, T: Element> Peer<'a, T> {
    fn new(stream: &Stream, solver: &'a Solver, work: Work) -> Outcome<Self> {
        let (n, mut bytes) = (work.n, [0; 2]);
        let mut peer = Self {
            solver,
            work,
            copy: stream.alloc(n * n)?,
            vectors: stream.alloc(2 * n * n)?,
            values: stream.alloc(n)?,
            pivots: stream.alloc(2 * n)?,
            info: stream.alloc(1)?,
            device: stream.alloc(0)?,
            host: Vec::new(),
        };
        peer.call(Some(&mut bytes))?;
        (peer.device, peer.host) = (stream.alloc(bytes[0])?, vec![0; bytes[1].div_ceil(16)]);
        Ok(peer)
    }

    /// Asks for the `bytes` of working memory on the device and the host, or else runs.
    #[rustfmt::skip]
    fn call(&mut self, bytes: Option<&mut [usize; 2]>) -> cublas::Result<()> {
        let (h, p, n, t, r) = (self.solver.0, ptr::null_mut(), self.work.n as i64, data_type::<T>(), data_type::<T::Real>());
        let (a, w, u) = (self.copy.as_mut_ptr().cast::<c_void>(), self.values.as_mut_ptr().cast(), self.vectors.as_mut_ptr());
        let (u, vh, pivots, info) = (u.cast(), u.wrapping_add(self.copy.len()).cast(), self.pivots.as_mut_ptr(), self.info.as_mut_ptr());
        let (d, d_len, host, host_len) = (self.device.as_mut_ptr().cast::<c_void>(), self.device.len(), self.host.as_mut_ptr().cast(), 16 * self.host.len());
        let (vectors, thin, order) = (cusolverEigMode_t::CUSOLVER_EIG_MODE_VECTOR, b'S' as _, n as c_int);
        macro_rules! typed {
            ($name:ident $arguments:tt) => { pastey::paste! { match T::PRECISION {
                Precision::S => [<cusolverDnS $name>] $arguments,
                Precision::D => [<cusolverDnD $name>] $arguments,
                Precision::C => [<cusolverDnC $name>] $arguments,
                Precision::Z => [<cusolverDnZ $name>] $arguments,
            }}};
        }
        // SAFETY: the arrays were made for order n, and the working memory is what was asked for.
        Solver::check(unsafe {
            match (self.work.operation, bytes) {
                (Operation::Potrf, Some([x, y])) => cusolverDnXpotrf_bufferSize(h, p, LOWER, n, t, a, n, t, x, y),
                (Operation::Potrf, None) => cusolverDnXpotrf(h, p, LOWER, n, t, a, n, t, d, d_len, host, host_len, info),
                (Operation::Getrf, Some([x, y])) => cusolverDnXgetrf_bufferSize(h, p, n, n, t, a, n, t, x, y),
                (Operation::Getrf, None) => cusolverDnXgetrf(h, p, n, n, t, a, n, pivots.cast(), t, d, d_len, host, host_len, info),
                (Operation::Sytrf, Some([x, _])) => {
                    let mut len = 0;
                    let status = typed!(sytrf_bufferSize(h, order, a.cast(), order, &mut len));
                    *x = len as usize * size_of::<T>();
                    status
                }
                (Operation::Sytrf, None) => typed!(sytrf(h, LOWER, order, a.cast(), order, pivots, d.cast(), (d_len / size_of::<T>()) as c_int, info)),
                (Operation::Syev, Some([x, y])) => cusolverDnXsyevd_bufferSize(h, p, vectors, LOWER, n, t, a, n, r, w, t, x, y),
                (Operation::Syev, None) => cusolverDnXsyevd(h, p, vectors, LOWER, n, t, a, n, r, w, t, d, d_len, host, host_len, info),
                (_, Some([x, y])) => cusolverDnXgesvd_bufferSize(h, p, thin, thin, n, n, t, a, n, r, w, t, u, n, t, vh, n, t, x, y),
                (_, None) => cusolverDnXgesvd(h, p, thin, thin, n, n, t, a, n, r, w, t, u, n, t, vh, n, t, d, d_len, host, host_len, info),
            }
        })
    }
}

fn check(status: cusparseStatus_t) -> cublas::Result<()> {
    match status {
        cusparseStatus_t::CUSPARSE_STATUS_SUCCESS => Ok(()),
        _ => Err(Error::invalid("cuSPARSE", format!("returned {status:?}"))),
    }
}

#[rustfmt::skip]
fn sparse<T: Element + RealNumber>(bench: &mut Bench, sides: &mut Option<Sides>, n: usize, width: usize) {
    bench.row::<T>("PREPARED_CSR", format!("{n} by {width}"), |row| {
        let (matrix, stream) = (scattered::<T>(n)?, row.stream);
        let prepared = sides_on(sides, stream)?.0.prepare_csr(&matrix)?;
        let (x, y) = (row.input::<T>(n * width)?.col_major(n, width)?, row.output::<T>(n * width)?.col_major(n, width)?);
        let (offsets, columns, values) = (stream.upload(matrix.offsets())?, stream.upload(matrix.columns())?, stream.upload(matrix.values())?);

        let (rows, cols, t, scalars) = (n as i64, width as i64, data_type::<T>(), [T::ONE, T::ZERO]);
        let [one, zero] = scalars.each_ref().map(|scalar| ptr::from_ref(scalar).cast());
        let (index, base) = (cusparseIndexType_t::CUSPARSE_INDEX_32I, cusparseIndexBase_t::CUSPARSE_INDEX_BASE_ZERO);
        let (plain, order) = (cusparseOperation_t::CUSPARSE_OPERATION_NON_TRANSPOSE, cusparseOrder_t::CUSPARSE_ORDER_COL);
        let (by_vector, by_matrix) = (cusparseSpMVAlg_t::CUSPARSE_SPMV_CSR_ALG2, cusparseSpMMAlg_t::CUSPARSE_SPMM_CSR_ALG3);
        let (mut h, mut a, mut bytes) = (ptr::null_mut(), ptr::null_mut(), 0);
        let ([mut u, mut v], [mut b, mut c]) = ([ptr::null_mut(); 2], [ptr::null_mut(); 2]);
        // SAFETY: the descriptors give the sizes of arrays that outlive them.
        unsafe {
            check(cusparseCreate(&mut h))?;
            check(cusparseSetStream(h, stream.as_raw()))?;
            check(cusparseCreateCsr(&mut a, rows, rows, values.len() as i64, offsets.as_ptr() as _, columns.as_ptr() as _, values.as_ptr() as _, index, index, base, t))?;
            for (vector, block, first) in [(&mut u, &mut b, x.as_ptr()), (&mut v, &mut c, y.as_ptr())] {
                check(cusparseCreateDnVec(vector, rows, first as _, t))?;
                check(cusparseCreateDnMat(block, rows, cols, rows, first as _, t, order))?;
            }
            macro_rules! either {
                ($mv:ident, $mm:ident, $last:expr) => { check(match width {
                    1 => $mv(h, plain, one, a, u, zero, v, t, by_vector, $last),
                    _ => $mm(h, plain, plain, one, a, b, zero, c, t, by_matrix, $last),
                }) };
            }
            either!(cusparseSpMV_bufferSize, cusparseSpMM_bufferSize, &mut bytes)?;
            let mut memory = stream.alloc::<u8>(bytes)?;
            let memory = memory.as_mut_ptr().cast();
            either!(cusparseSpMV_preprocess, cusparseSpMM_preprocess, memory)?;
            let timed = row.back_to_back().budget_ms(15).compare(
                y,
                |y| prepared.mm(T::ONE, x, T::ZERO, y),
                |_| either!(cusparseSpMV, cusparseSpMM, memory),
            );
            let vectors = [u, v].map(|vector| cusparseDestroyDnVec(vector));
            let others = [cusparseDestroyDnMat(b), cusparseDestroyDnMat(c), cusparseDestroySpMat(a), cusparseDestroy(h)];
            vectors.into_iter().chain(others).try_for_each(check)?;
            timed
        }
    });
}
