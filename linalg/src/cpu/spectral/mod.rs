//! Eigenvalues and singular values: a reduction to two real diagonals, divide and conquer on those, and
//! the reduction's reflectors applied to the vectors.

mod bidiagonal;
mod divide;
mod merge;
mod secular;
mod tridiagonal;

use cublas::{Complex64, OnHost, Result};
use divide::Part;
use faer::MatMut;
use faer::reborrow::{Reborrow, ReborrowMut};

use super::sharing::{FETCH, strips, work};
use super::views::{matrix, matrix_mut, permute_rows, slice, slice_mut};
use super::{Cpu, Field, Real, qr, reflectors};
use crate::Matrix;
use crate::backend::{Singular, Spectrum};
use crate::number::{epsilon, narrow_real};
use crate::recipe::{Native, inverse};

/// A norm that is not worth a reflection, in a matrix whose own is from √ε to 1/ε. Products of larger
/// ones lose nothing that matters to underflow.
fn negligible<T: Field>() -> f64 {
    epsilon::<T>().powi(3)
}

/// `a` is whole, not just a triangle.
pub fn eigen<T: Field>(cpu: Cpu, mut a: Matrix<T, OnHost>) -> Result<Spectrum<T, OnHost>> {
    let ([n, _], mut a) = (a.shape(), matrix_mut(a.view_mut()));
    let cpu = cpu.for_work(work::<T, 3>([n; 3]));
    let factors = tridiagonal::reduce(cpu, a.rb_mut())?;
    let basis = a.rb().get(1.., ..n - 1);

    // Scaling rows and columns by these makes the subdiagonal real.
    let mut phases = vec![Complex64::ONE; n];
    for k in 1..n {
        phases[k] = phase(a[(k, k - 1)].widen() * phases[k - 1]);
    }
    let diagonal = (0..n).map(|k| a[(k, k)].widen().re).collect();
    let off = (1..n).map(|k| a[(k, k - 1)].widen().norm()).collect();
    let solved = Solved::new(cpu, [diagonal, off], false, epsilon::<T>())?;
    let mut vectors = solved.vectors(cpu, &solved.v, &phases, n)?;
    let below_first = matrix_mut(vectors.view_mut()).get_mut(1.., ..);
    reflectors::apply(cpu, basis, &factors, false, below_first)?;
    Ok((solved.values::<T>(), vectors))
}

/// `a` is at least as tall as it is wide.
pub fn singular<T: Field>(cpu: Cpu, mut a: Matrix<T, OnHost>) -> Result<Singular<T, OnHost>> {
    let ([m, n], mut a) = (a.shape(), matrix_mut(a.view_mut()));
    let cpu = cpu.for_work(work::<T, 3>([m, n, n]));
    if m <= 2 * n {
        return nearly_square(cpu, a, m);
    }
    // A·P = Q·R leaves far less to reduce. faer's QR would drop faint columns.
    let (factors, permutation) = qr::in_place(cpu, a.rb_mut())?;
    let mut r = cpu.zero_matrix(n, n)?;
    let mut r = matrix_mut(r.view_mut());
    r.copy_from_triangular_upper(a.rb().get(..n, ..));
    let (mut u, values, mut v) = nearly_square(cpu, r, m)?;
    permute_rows(
        matrix_mut(v.view_mut()),
        &inverse(&permutation),
        &mut Vec::new(),
    );
    reflectors::apply(cpu, a.rb(), &factors, false, matrix_mut(u.view_mut()))?;
    Ok((u, values, v))
}

/// U gets `rows` rows. Those that `a` doesn't have are zero.
fn nearly_square<T: Field>(
    cpu: Cpu,
    mut a: MatMut<'_, T>,
    rows: usize,
) -> Result<Singular<T, OnHost>> {
    let ((m, n), reduced) = (a.shape(), bidiagonal::reduce(cpu, a.rb_mut())?);
    let right = matrix(reduced.right.view()).0;

    // Scaling rows and columns by these makes both diagonals real.
    let (mut row_phases, mut column_phases) = (Vec::with_capacity(n), vec![Complex64::ONE; n]);
    for k in 0..n {
        row_phases.push(phase(a[(k, k)].widen() * column_phases[k]));
        if k + 1 < n {
            column_phases[k + 1] = phase(right[(k, k)].widen() * row_phases[k]);
        }
    }
    let sizes = [a.rb(), right].map(|a| (0..a.ncols()).map(|k| a[(k, k)].widen().norm()).collect());
    let solved = Solved::new(cpu, sizes, true, epsilon::<T>())?;

    let mut u = solved.vectors(cpu, &solved.u, &row_phases, rows)?;
    let top = matrix_mut(u.view_mut()).get_mut(..m, ..);
    reflectors::apply(cpu, a.rb(), &reduced.left_factors, false, top)?;
    let mut v = solved.vectors(cpu, &solved.v, &column_phases, n)?;
    let below_first = matrix_mut(v.view_mut()).get_mut(1.., ..);
    reflectors::apply(cpu, right, &reduced.right_factors, false, below_first)?;
    Ok((u, solved.values::<T>(), v))
}

/// The number of size 1 in the direction of `value`.
fn phase(value: Complex64) -> Complex64 {
    match value.norm() {
        size if size < f64::MIN_POSITIVE => Complex64::ONE,
        size => value.unscale(size),
    }
}

/// The decomposition of a real matrix with two diagonals.
struct Solved {
    values: Vec<f64>,
    /// Eigenvalues ascend, and singular values descend.
    order: Vec<usize>,
    v: Matrix<f64, OnHost>,
    /// Empty for eigenvalues.
    u: Matrix<f64, OnHost>,
}

impl Solved {
    fn new(
        cpu: Cpu,
        mut diagonals: [Vec<f64>; 2],
        is_bidiagonal: bool,
        epsilon: f64,
    ) -> Result<Self> {
        let largest =
            (diagonals.iter().flatten()).fold(f64::MIN_POSITIVE, |most, x| most.max(x.abs()));
        let unit = largest.log2().floor().exp2();
        diagonals
            .iter_mut()
            .flatten()
            .for_each(|entry| *entry /= unit);
        let [mut values, off] = diagonals;
        let identity = |n| {
            let mut identity = cpu.zero_matrix(n, n)?;
            matrix_mut(identity.view_mut()).diagonal_mut().fill(1.0);
            Ok::<_, cublas::Error>(identity)
        };
        let n = values.len();
        let (mut v, mut u) = (identity(n)?, identity(if is_bidiagonal { n } else { 0 })?);
        let whole = Part {
            diagonal: &mut values,
            off: &off,
            v: matrix_mut(v.view_mut()),
            u: is_bidiagonal.then(|| matrix_mut(u.view_mut())),
            epsilon,
        };
        whole.solve(cpu)?;
        values.iter_mut().for_each(|value| *value *= unit);
        let (mut order, sign) = (Vec::from_iter(0..n), if is_bidiagonal { -1.0 } else { 1.0 });
        order.sort_by(|&a, &b| (sign * values[a]).total_cmp(&(sign * values[b])));
        Ok(Self {
            values,
            order,
            v,
            u,
        })
    }

    fn values<T: Field>(&self) -> Vec<Real<T>> {
        Vec::from_iter(
            self.order
                .iter()
                .map(|&index| narrow_real::<T>(self.values[index])),
        )
    }

    /// The columns of `real` in order, each row times its phase, above zeros that make up `rows`.
    fn vectors<T: Field>(
        &self,
        cpu: Cpu,
        real: &Matrix<f64, OnHost>,
        phases: &[Complex64],
        rows: usize,
    ) -> Result<Matrix<T, OnHost>> {
        let (n, real) = (phases.len(), matrix(real.view()).0);
        let (mut vectors, cpu) = (
            cpu.zero_matrix(rows, n)?,
            cpu.for_work(work::<f64, 3>([FETCH, n, n])),
        );
        cpu.map(
            strips(matrix_mut(vectors.view_mut()), cpu.strip_width(n)),
            |(strip, first)| {
                for (column, &index) in strip.col_iter_mut().zip(&self.order[first..]) {
                    for ((to, &from), phase) in slice_mut(column)
                        .iter_mut()
                        .zip(slice(real.col(index)))
                        .zip(phases)
                    {
                        *to = T::narrow(phase.scale(from));
                    }
                }
            },
        );
        Ok(vectors)
    }
}
