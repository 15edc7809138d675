//! Products with triangular and symmetric matrices, and triangular solves.

use cublas::{ElementType, OnHost, Result, Triangle, Triangular};
use faer::linalg::matmul::triangular::{self, BlockStructure as Part};
use faer::linalg::triangular_solve as solve;
use faer::linalg::zip::Diag;
use faer::reborrow::ReborrowMut;
use faer::{Accum, Mat, MatMut, Par, unzip, zip};

use super::products::{Factor, scale};
use super::sharing::work;
use super::views::{conj_if, matrix, matrix_mut};
use super::{ALONE, Cpu, Field, In, Out};
use crate::backend::{Action, RankUpdate};
use crate::recipe::Native;

/// Runs `each` on strips of C's columns, given the first of each, if every thread can have one. Too
/// few columns are left whole, to faer's threads.
fn by_columns<T: Field>(
    cpu: Cpu,
    work: usize,
    c: MatMut<'_, T>,
    each: impl Fn(MatMut<'_, T>, usize, Par) + Sync,
) {
    /// The work that repays waking faer's threads.
    const LARGE: usize = 1 << 25;
    let (cpu, (rows, cols)) = (cpu.for_work(work), c.shape());
    let width = cpu.strip_width(cols);
    if work > LARGE && 2 * cols < width * cpu.threads() {
        return each(c, 0, cpu.par());
    }
    cpu.each_tile(c, [rows, width], |c, [_, col]| each(c, col, Par::Seq));
}

/// C += α·(`part` of A)·B
fn add_triangle_times<T: Field>(
    cpu: Cpu,
    c: MatMut<'_, T>,
    alpha: T,
    ((a, conj_a), part): (Factor<'_, T>, Part),
    (b, conj_b): Factor<'_, T>,
) {
    let work = work::<T, 3>([c.nrows(), c.ncols(), a.ncols()]) / 2;
    by_columns(cpu, work, c, |c, first, par| {
        let (b, whole) = (b.subcols(first, c.ncols()), Part::Rectangular);
        triangular::matmul_with_conj(
            c,
            whole,
            Accum::Add,
            a,
            part,
            conj_a,
            b,
            whole,
            conj_b,
            alpha,
            par,
        );
    });
}

/// A triangle of C += α·A·B
pub fn add_to_triangle<T: Field>(
    cpu: Cpu,
    (c, triangle): (MatMut<'_, T>, Triangle),
    alpha: T,
    (a, conj_a): Factor<'_, T>,
    (b, conj_b): Factor<'_, T>,
) {
    let n = c.nrows();
    if n == 0 || a.ncols() == 0 {
        return;
    }
    let cpu = cpu.for_work(work::<T, 3>([n, n, a.ncols()]) / 2);
    // About half of the tiles hold anything, and those should be several for each thread.
    let across = match cpu.threads() {
        1 => 1,
        threads => (12 * threads).isqrt(),
    };
    let side = n.div_ceil(across).next_multiple_of(16);
    by_tiles(cpu, (c, triangle), side, alpha, (a, conj_a), (b, conj_b));
}

fn by_tiles<T: Field>(
    cpu: Cpu,
    (c, triangle): (MatMut<'_, T>, Triangle),
    side: usize,
    alpha: T,
    (a, conj_a): Factor<'_, T>,
    (b, conj_b): Factor<'_, T>,
) {
    let (is_lower, whole) = (triangle == Triangle::Lower, Part::Rectangular);
    let part = if is_lower {
        Part::TriangularLower
    } else {
        Part::TriangularUpper
    };
    cpu.each_tile(c, [side; 2], |c, [row, col]| {
        let (a, b) = (
            (a.subrows(row, c.nrows()), conj_a),
            (b.subcols(col, c.ncols()), conj_b),
        );
        let add = |c: MatMut<'_, T>, part| {
            triangular::matmul_with_conj(
                c,
                part,
                Accum::Add,
                a.0,
                whole,
                a.1,
                b.0,
                whole,
                b.1,
                alpha,
                Par::Seq,
            );
        };
        if row != col {
            if (row > col) == is_lower {
                add(c, whole);
            }
        } else if T::TYPE != ElementType::C64 {
            add(c, part);
        } else if c.nrows() > 64 {
            let side = c.nrows().div_ceil(2);
            by_tiles(ALONE, (c, triangle), side, alpha, a, b);
        } else {
            // With AVX2, faer's kernel for this type writes into the other triangle too.
            let mut sum = Mat::zeros(c.nrows(), c.ncols());
            add(sum.as_mut(), part);
            let (c, sum) = if is_lower {
                (c, sum.as_ref())
            } else {
                (c.transpose_mut(), sum.transpose())
            };
            zip!(c, sum).for_each_triangular_lower(Diag::Include, |unzip!(c, sum)| *c += *sum);
        }
    });
}

pub fn real_part<T: Field>(value: T) -> T {
    T::narrow(value.widen().re.into())
}

pub fn rank_update<T: Field>(cpu: Cpu, update: RankUpdate<'_, T, OnHost>, c: Out<'_, T, 2>) {
    let RankUpdate {
        mirror,
        alpha,
        a,
        b,
        beta,
    } = update;
    let (mut c, n, lower) = (matrix_mut(c), a.nrows(), mirror.triangle == Triangle::Lower);
    if beta == T::ONE && (alpha == T::ZERO || a.is_empty()) {
        return;
    }
    let clear_imaginary = |c: MatMut<'_, T>| {
        if mirror.hermitian {
            zip!(c.diagonal_mut().column_vector_mut()).for_each(|unzip!(c)| *c = real_part(*c));
        }
    };
    clear_imaginary(c.rb_mut());
    for j in 0..n {
        let rows = if lower { j..n } else { 0..j + 1 };
        scale(ALONE, beta, c.rb_mut().get_mut(rows, j..j + 1));
    }
    if alpha == T::ZERO {
        return;
    }
    let mut add = |alpha, left: In<'_, T, 2>, right: In<'_, T, 2>| {
        let right = if mirror.hermitian {
            right.adjoint()
        } else {
            right.t()
        };
        add_to_triangle(
            cpu,
            (c.rb_mut(), mirror.triangle),
            alpha,
            matrix(left),
            matrix(right),
        );
    };
    add(alpha, a, b.unwrap_or(a));
    if let Some(b) = b {
        add(
            if mirror.hermitian {
                alpha.conjugate()
            } else {
                alpha
            },
            b,
            a,
        );
    }
    clear_imaginary(c);
}

/// C ← α·A·B + β·C, where `a` holds the lower triangle of A.
pub fn mirrored<T: Field>(
    cpu: Cpu,
    hermitian: bool,
    alpha: T,
    a: In<'_, T, 2>,
    b: In<'_, T, 2>,
    beta: T,
    c: Out<'_, T, 2>,
) {
    let (mut c, b) = (matrix_mut(c), matrix(b));
    scale(cpu, beta, c.rb_mut());
    if alpha == T::ZERO {
        return;
    }
    let upper = if hermitian { a.adjoint() } else { a.t() };
    for half in [
        (matrix(a), Part::StrictTriangularLower),
        (matrix(upper), Part::StrictTriangularUpper),
    ] {
        add_triangle_times(cpu, c.rb_mut(), alpha, half, b);
    }
    let (a, conj_a) = matrix(a);
    for (c, column) in c.col_iter_mut().zip(b.0.col_iter()) {
        zip!(c, a.diagonal().column_vector(), column).for_each(|unzip!(c, d, value)| {
            let d = if hermitian {
                real_part(*d)
            } else {
                conj_if(conj_a, *d)
            };
            *c += alpha * (d * conj_if(b.1, *value));
        });
    }
}

pub fn triangular<T: Field>(
    cpu: Cpu,
    action: Action,
    alpha: T,
    a: Triangular<In<'_, T, 2>>,
    b: Out<'_, T, 2>,
) -> Result<()> {
    if action == Action::Solve || alpha == T::ZERO {
        let mut b = matrix_mut(b);
        scale(cpu, alpha, b.rb_mut());
        if alpha != T::ZERO {
            substitute(cpu, a, b);
        }
        return Ok(());
    }
    let part = match (a.triangle(), a.is_unit()) {
        (Triangle::Lower, false) => Part::TriangularLower,
        (Triangle::Lower, true) => Part::UnitTriangularLower,
        (Triangle::Upper, false) => Part::TriangularUpper,
        (Triangle::Upper, true) => Part::UnitTriangularUpper,
    };
    let before = cpu.duplicate_matrix(b.view())?;
    let mut b = matrix_mut(b);
    scale(cpu, T::ZERO, b.rb_mut());
    add_triangle_times(
        cpu,
        b,
        alpha,
        (matrix(*a.matrix()), part),
        matrix(before.view()),
    );
    Ok(())
}

/// B ← A⁻¹·B
pub fn substitute<T: Field>(cpu: Cpu, a: Triangular<In<'_, T, 2>>, b: MatMut<'_, T>) {
    let work = work::<T, 3>([b.nrows(), b.nrows(), b.ncols()]);
    let (stored, conj) = matrix(*a.matrix());
    by_columns(cpu, work, b, |b, _, par| {
        match (a.triangle(), a.is_unit()) {
            (Triangle::Lower, false) => {
                solve::solve_lower_triangular_in_place_with_conj(stored, conj, b, par)
            }
            (Triangle::Lower, true) => {
                solve::solve_unit_lower_triangular_in_place_with_conj(stored, conj, b, par)
            }
            (Triangle::Upper, false) => {
                solve::solve_upper_triangular_in_place_with_conj(stored, conj, b, par)
            }
            (Triangle::Upper, true) => {
                solve::solve_unit_upper_triangular_in_place_with_conj(stored, conj, b, par)
            }
        }
    });
}
