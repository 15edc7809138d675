//! How work is cut into pieces, and how many threads it is worth.

use std::num::NonZero;

use faer::{MatMut, Par};

use super::{ALONE, Cpu, Field, team};

/// The work that repays one more thread. Work is counted in `f32` multiplications.
const SHARE: usize = 1 << 18;

/// How many multiplications take as long as fetching one element from a cache.
pub const FETCH: usize = 8;

/// The bytes that a core can be expected to have to itself.
const CACHE: usize = 1 << 20;

/// The multiplications or elements that one thread takes at a time.
pub const GRAIN: usize = 1 << 15;

/// The work of as many multiplications of `T` as the product of `sizes`.
pub fn work<T: Field, const N: usize>(sizes: [usize; N]) -> usize {
    let each = size_of::<T>() / if T::IS_REAL { 4 } else { 2 };
    sizes.into_iter().fold(each, usize::saturating_mul)
}

impl Cpu {
    pub(crate) fn threads(self) -> usize {
        match self.most_threads {
            1 => 1,
            most => most.min(rayon::current_num_threads()),
        }
    }

    /// For faer's own threading.
    pub(crate) fn par(self) -> Par {
        match NonZero::new(self.threads()).filter(|threads| threads.get() > 1) {
            Some(threads) => {
                team::dismiss();
                Par::Rayon(threads)
            }
            None => Par::Seq,
        }
    }

    /// This engine with no more threads than `work` repays.
    pub(super) fn for_work(self, work: usize) -> Self {
        match work / SHARE {
            0..=2 => ALONE,
            shares => Self {
                most_threads: self.most_threads.min(shares),
            },
        }
    }

    /// This engine for one of many passes over `elements`, between which its threads stay awake.
    pub(super) fn for_pass<T: Field>(self, elements: usize) -> Self {
        self.for_work(work::<T, 2>([6 * FETCH, elements]))
    }

    /// Whether the threads' own caches can be expected to hold this many elements between them.
    pub(super) fn caches_hold<T>(self, elements: usize) -> bool {
        elements.saturating_mul(size_of::<T>()) <= self.threads() * CACHE
    }

    /// The columns for each thread, out of `cols` that each make a product with one matrix.
    pub(super) fn strip_width(self, cols: usize) -> usize {
        cols.div_ceil(self.threads()).next_multiple_of(4).max(8)
    }

    /// How many pieces to make of `work`. With several each, threads make up for one that is slow.
    pub(super) fn pieces(self, work: usize) -> usize {
        let threads = self.threads();
        threads * (work / threads / (4 * SHARE)).clamp(1, 4)
    }

    /// Runs `work`, which has many short steps on faer's threads, inside the pool: from outside, each
    /// step would have to wake the caller.
    pub(super) fn inside<R: Send>(self, work: impl FnOnce(Par) -> R + Send) -> R {
        match self.par() {
            Par::Seq => work(Par::Seq),
            par => rayon::scope(|_| work(par)),
        }
    }

    /// What `work` gives for each piece.
    pub(super) fn map<W: Send, R: Send>(
        self,
        pieces: impl Iterator<Item = W>,
        work: impl Fn(W) -> R + Sync,
    ) -> Vec<R> {
        team::map(self.threads(), pieces, work)
    }

    /// Runs `work` on each tile of `c`, with the row and the column where it starts.
    pub(super) fn each_tile<T: Field>(
        self,
        c: MatMut<'_, T>,
        [height, width]: [usize; 2],
        work: impl Fn(MatMut<'_, T>, [usize; 2]) + Sync,
    ) {
        let tiles = strips(c, width).flat_map(|(strip, col)| {
            let tiles = strips(strip.transpose_mut(), height);
            tiles.map(move |(tile, row)| (tile.transpose_mut(), [row, col]))
        });
        self.map(tiles, |(tile, corner)| work(tile, corner));
    }

    /// Halves `whole`, which has `len` parts, until no more than `grain` are left, and joins what
    /// `leaf` gives for each piece. The pieces don't depend on the threads, so neither does the result.
    pub(super) fn divide<W: Send, R: Send>(
        self,
        (len, grain): (usize, usize),
        whole: W,
        cut: &(impl Fn(W, usize) -> (W, W) + Sync),
        leaf: &(impl Fn(W) -> R + Sync),
        join: &(impl Fn(R, R) -> R + Sync),
    ) -> R {
        if len <= grain.max(1) {
            return leaf(whole);
        }
        let halve = |(whole, len)| {
            let (left, right) = cut(whole, len / 2);
            [(left, len / 2), (right, len - len / 2)]
        };
        let alone = |(piece, len)| ALONE.divide((len, grain), piece, cut, leaf, join);
        if self.threads() == 1 {
            let [left, right] = halve((whole, len)).map(alone);
            return join(left, right);
        }
        // The first piece is the shortest.
        let mut pieces = vec![(whole, len)];
        while pieces.len() < 4 * self.threads() && pieces[0].1 > grain.max(1) {
            pieces = pieces.into_iter().flat_map(halve).collect();
        }
        let count = pieces.len();
        join_by_halves(
            &mut self.map(pieces.into_iter(), alone).into_iter(),
            count,
            join,
        )
    }
}

fn join_by_halves<R>(
    results: &mut impl Iterator<Item = R>,
    count: usize,
    join: &impl Fn(R, R) -> R,
) -> R {
    if count == 1 {
        return results.next().expect("each piece has a result");
    }
    let [left, right] = [(); 2].map(|()| join_by_halves(results, count / 2, join));
    join(left, right)
}

/// The columns of `a`, `width` at a time, each with the index of its first.
pub fn strips<T>(a: MatMut<'_, T>, width: usize) -> impl Iterator<Item = (MatMut<'_, T>, usize)> {
    let (cols, width, mut rest) = (a.ncols(), width.max(1), Some(a));
    (0..cols.div_ceil(width)).filter_map(move |index| {
        let first = index * width;
        let (strip, later) = rest.take()?.split_at_col_mut(width.min(cols - first));
        rest = Some(later);
        Some((strip, first))
    })
}
