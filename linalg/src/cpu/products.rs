//! General products: gemm, gemv and ger.

use cublas::Result;
use faer::linalg::matmul::matmul_with_conj;
use faer::reborrow::ReborrowMut;
use faer::{Accum, Conj, Mat, MatMut, MatRef, unzip, zip};

use super::lanes::round_length;
use super::sharing::{FETCH, GRAIN, work};
use super::small::Product;
use super::vectors::{pairs, vectorised};
use super::views::{inside, matrix, matrix_mut, slice, slice_mut};
use super::{ALONE, Cpu, Field, In, Out, columns};

/// The work from which faer's threads, which share the packing of the operands, beat tiles.
const VAST: usize = 4_000_000_000;

/// What is stored, and whether it is to be conjugated.
pub type Factor<'a, T> = (MatRef<'a, T>, Conj);

/// The work of a product with these sizes: its multiplications, or else the fetching of its operands.
fn product_work<T: Field>([m, n, k]: [usize; 3]) -> usize {
    let fetched = (m * n).saturating_add(k.saturating_mul(m + n));
    work::<T, 3>([m, n, k]).max(work::<T, 2>([FETCH, fetched]))
}

/// The engines for sharing out `count` members and for working on each, and the members in a share.
/// Many members are shared out whole; a few large ones are each worked on by all the threads.
pub fn share(cpu: Cpu, count: usize, each: usize) -> (Cpu, Cpu, usize) {
    let grain = 4 * GRAIN / each.max(1);
    match count > 1 && (each < 1 << 26 || 2 * count >= cpu.threads()) {
        true => (cpu.for_work(count.saturating_mul(each)), ALONE, grain),
        false => (ALONE, cpu.for_work(each), grain),
    }
}

/// C ← β·C, without reading C if β is 0.
pub fn scale<T: Field>(cpu: Cpu, beta: T, c: MatMut<'_, T>) {
    if beta == T::ONE {
        return;
    }
    let c = if c.row_stride().abs() > c.col_stride().abs() {
        c.transpose_mut()
    } else {
        c
    };
    let leaf = |mut c: MatMut<'_, T>| match beta == T::ZERO {
        true => c.fill(T::ZERO),
        false => vectorised(|| zip!(c).for_each(|unzip!(c)| *c = beta * *c)),
    };
    match cpu.for_work(work::<T, 3>([FETCH, c.nrows(), c.ncols()])) {
        ALONE => leaf(c),
        cpu => {
            let cuts = (c.ncols(), GRAIN / c.nrows());
            cpu.divide(cuts, c, &MatMut::split_at_col_mut, &leaf, &|(), ()| ());
        }
    }
}

pub fn general<T: Field>(
    cpu: Cpu,
    alpha: T,
    a: In<'_, T, 3>,
    b: In<'_, T, 3>,
    beta: T,
    c: Out<'_, T, 3>,
) -> Result<()> {
    if c.is_empty() {
        return Ok(());
    }
    let ([m, n, count], k) = (c.layout().shape(), a.ncols().max(1));
    if count == 1 {
        members(cpu, alpha, a, b, beta, c);
        return Ok(());
    }
    let (outer, inner, grain) = share(cpu, count, product_work::<T>([m, n, k]));
    outer.divide(
        (count, grain),
        ((a, b), c),
        &|((a, b), c), at| {
            let inputs = pairs(inside(a.split_members(at)), inside(b.split_members(at)));
            pairs(inputs, inside(c.split_members(at)))
        },
        &|((a, b), c)| members(inner, alpha, a, b, beta, c),
        &|(), ()| (),
    );
    Ok(())
}

/// The products of a batch's members, one after another.
fn members<T: Field>(
    cpu: Cpu,
    alpha: T,
    a: In<'_, T, 3>,
    b: In<'_, T, 3>,
    beta: T,
    mut c: Out<'_, T, 3>,
) {
    let small = Product {
        alpha,
        a,
        b,
        beta,
        c: c.view_mut(),
    };
    if small.run_if_small() {
        return;
    }
    for member in 0..c.count() {
        let (a, b) = (
            matrix(inside(a.member(member))),
            matrix(inside(b.member(member))),
        );
        one_product(
            cpu,
            alpha,
            a,
            b,
            beta,
            matrix_mut(inside(c.view_mut().member(member))),
        );
    }
}

/// C ← α·A·B + β·C
pub fn one_product<T: Field>(
    cpu: Cpu,
    alpha: T,
    (a, conj_a): Factor<'_, T>,
    (b, conj_b): Factor<'_, T>,
    beta: T,
    c: MatMut<'_, T>,
) {
    let sizes @ [m, n, k] = [c.nrows(), c.ncols(), a.ncols()];
    if alpha == T::ZERO || sizes.contains(&0) {
        return scale(cpu, beta, c);
    }
    // What follows expects C to lie in columns.
    if n > 1 && (m == 1 || c.row_stride().abs() > c.col_stride().abs()) {
        let (a, b) = ((b.transpose(), conj_b), (a.transpose(), conj_a));
        return one_product(cpu, alpha, a, b, beta, c.transpose_mut());
    }
    let work = product_work::<T>(sizes);
    let cpu = cpu.for_work(work);
    if cpu.threads() == 1 {
        return on_one_thread(alpha, (a, conj_a), (b, conj_b), beta, c);
    }
    if suits_slabs(cpu, a, n) {
        return by_slabs(
            cpu,
            cpu.pieces(work),
            alpha,
            (a, conj_a),
            (b, conj_b),
            beta,
            c,
        );
    }
    if work > VAST && m.min(n).min(k) >= 256 {
        return by_faer(cpu, alpha, (a, conj_a), (b, conj_b), beta, c);
    }
    // Each tile of a gemm packs its operands anew.
    let most = if k > 1 && n > 1 { 2 } else { usize::MAX };
    let pieces = cpu.pieces(work).min(cpu.threads().saturating_mul(most));
    cpu.each_tile(c, tile::<T>(sizes, pieces), |c, [row, col]| {
        let a = (a.subrows(row, c.nrows()), conj_a);
        let b = (b.subcols(col, c.ncols()), conj_b);
        match n == 1 && k > 8 && c.nrows() <= GRAIN {
            // The tile would be written many times, and shares cache lines with its neighbours.
            true => add_sum(beta, c, product(alpha, a, b)),
            false => on_one_thread(alpha, a, b, beta, c),
        }
    });
}

/// α·A·B
fn product<T: Field>(alpha: T, a: Factor<'_, T>, b: Factor<'_, T>) -> Mat<T> {
    let mut sum = Mat::zeros(a.0.nrows(), b.0.ncols());
    on_one_thread(alpha, a, b, T::ONE, sum.as_mut());
    sum
}

/// C ← `sum` + β·C
fn add_sum<T: Field>(beta: T, mut c: MatMut<'_, T>, sum: Mat<T>) {
    scale(ALONE, beta, c.rb_mut());
    c += sum;
}

fn on_one_thread<T: Field>(
    alpha: T,
    (a, conj_a): Factor<'_, T>,
    (b, conj_b): Factor<'_, T>,
    beta: T,
    mut c: MatMut<'_, T>,
) {
    /// The most terms that the kernels for one column may add one after another.
    const LONGEST: usize = 1 << 12;
    if c.ncols() == 1 && a.ncols() > LONGEST {
        let (a, b) = (a.split_at_col(a.ncols() / 2), b.split_at_row(a.ncols() / 2));
        let mut sum = product(alpha, (a.0, conj_a), (b.0, conj_b));
        sum += product(alpha, (a.1, conj_a), (b.1, conj_b));
        return add_sum(beta, c, sum);
    }
    let is_plain = T::IS_REAL || (conj_a, conj_b) == (Conj::No, Conj::No);
    let is_contiguous = a.row_stride() == 1 && c.row_stride() == 1;
    if is_plain && is_contiguous && c.ncols() == 1 {
        scale(ALONE, beta, c.rb_mut());
        columns::add_product(alpha, a, b.col(0), slice_mut(c.col_mut(0)));
    } else if is_plain && is_contiguous && a.ncols() == 1 && beta == T::ONE {
        columns::add_outer(alpha, slice(a.col(0)), b.row(0).transpose(), c);
    } else {
        by_faer(ALONE, alpha, (a, conj_a), (b, conj_b), beta, c);
    }
}

fn by_faer<T: Field>(
    cpu: Cpu,
    alpha: T,
    (a, conj_a): Factor<'_, T>,
    (b, conj_b): Factor<'_, T>,
    beta: T,
    mut c: MatMut<'_, T>,
) {
    let replace = beta == T::ZERO && c.ncols() > 1;
    if !replace {
        scale(cpu, beta, c.rb_mut());
    }
    let accumulate = if replace { Accum::Replace } else { Accum::Add };
    matmul_with_conj(c, accumulate, a, conj_a, b, conj_b, alpha, cpu.par());
}

/// The shape of tile that cuts C into no more than `pieces`, with the least to do for each.
fn tile<T: Field>([m, n, k]: [usize; 3], pieces: usize) -> [usize; 2] {
    /// Starting on a column of C takes about as long as fetching this many elements.
    const COLUMN: usize = 64;
    let shape = |down: usize| {
        let height = round_length::<T>(m.div_ceil(down));
        [height.min(m), n.div_ceil(pieces / down)]
    };
    let cost = |&[height, width]: &[usize; 2]| {
        let fetched = k
            .saturating_mul(height + width)
            .saturating_add(COLUMN * width);
        (k.saturating_mul(height * width) / (2 * FETCH)).saturating_add(fetched)
    };
    (1..=pieces).map(shape).min_by_key(cost).unwrap_or([m, n])
}

/// Whether it is better to cut the sums than a result with `n` columns: because that is small, or
/// because strips of its rows would leave each thread short runs of A to fetch from afar.
fn suits_slabs<T: Field>(cpu: Cpu, a: MatRef<'_, T>, n: usize) -> bool {
    let ((m, k), threads) = (a.shape(), cpu.threads());
    if n > 1 || a.row_stride() != 1 {
        return k / threads >= 2 * m.max(n) && m * n <= 1 << 14;
    }
    let longest_short_run = if cpu.caches_hold::<T>(m * k) {
        128
    } else {
        16 << 10
    };
    k / threads >= 8 && m / threads * size_of::<T>() < longest_short_run
}

/// C ← α·A·B + β·C, as a sum of the products of slabs of A's columns and B's rows.
fn by_slabs<T: Field>(
    cpu: Cpu,
    pieces: usize,
    alpha: T,
    (a, conj_a): Factor<'_, T>,
    (b, conj_b): Factor<'_, T>,
    beta: T,
    c: MatMut<'_, T>,
) {
    let ((m, n), k) = (c.shape(), a.ncols());
    // More than a slab each is not worth sums that come near the slab's own size.
    let pieces = cpu.threads() * (pieces.min(k / 32) / cpu.threads()).max(1);
    let sums = cpu.map(0..pieces, |piece| {
        let slab = piece * k / pieces..(piece + 1) * k / pieces;
        product(
            alpha,
            (a.get(.., slab.clone()), conj_a),
            (b.get(slab, ..), conj_b),
        )
    });
    // The sums are in other cores' caches, which is several times as far.
    let cpu = cpu.for_work(work::<T, 4>([16 * FETCH, m, n, pieces]));
    cpu.each_tile(c, tile::<T>([m, n, 1], cpu.threads()), |c, [row, col]| {
        let (rows, cols) = c.shape();
        let mut total = Mat::<T>::zeros(rows, cols);
        sums.iter()
            .for_each(|sum| total += sum.submatrix(row, col, rows, cols));
        add_sum(beta, c, total);
    });
}
