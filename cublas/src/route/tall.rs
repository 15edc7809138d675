//! When a product with a tall and skinny matrix goes to our kernels.
//!
//! The benchmark's group `tall-short` times the sizes around these thresholds.

use vec_kernels::tall::MAX_WIDTH;

use super::{Plan, Setting};
use crate::ElementType;

/// The fewest rows for a Gram product, and for an update that is narrow or not.
const MIN_ROWS: usize = 1 << 12;
const MIN_ROWS_OF_NARROW_UPDATE: usize = 1 << 15;
const MIN_ROWS_OF_UPDATE: usize = 1 << 18;
/// Up to this width our lead is large on any card, given `MANY_ROWS`.
const NARROW: usize = 8;
/// From here on the rate counts, and not the delay.
const MANY_ROWS: usize = 1 << 18;

/// The fewest terms in each sum of a syrk that our kernel does alone, and of one that takes gemm too.
const MIN_TERMS_OF_SYRK: usize = 1 << 9;
const MIN_TERMS_OF_WIDE_SYRK: usize = 1 << 10;
/// The largest triangle that leaves most of a card idle in cuBLAS: the measured card, and any.
const MAX_ORDER_OF_SYRK: usize = 256;
const MAX_ORDER_OF_SYRK_UNMEASURED: usize = 64;

/// The widths from which, in `Complex64`, cuBLAS's tensor cores outrun our plain arithmetic.
const TENSOR_WIDTH_OF_GRAM: usize = 10;
const TENSOR_WIDTH: usize = 13;

/// Whether one of m, n and k is long, and the other two are from 2 to [`MAX_WIDTH`].
#[inline]
pub(crate) fn is_tall(sizes: [usize; 3]) -> bool {
    let short = sizes.iter().filter(|size| (2..=MAX_WIDTH).contains(size));
    sizes.iter().any(|&size| size >= MIN_ROWS) && short.count() == 2
}

/// A product of an m×k matrix and a k×n one that [`is_tall`]. C is column-major if it can be.
pub(super) fn product(mut sizes @ [m, _, k]: [usize; 3], setting: Setting) -> Plan {
    sizes.sort_unstable();
    let [_, width, rows] = sizes;
    let (is_gram, is_narrow) = (rows == k, width <= NARROW);
    let fewest = if is_narrow {
        MIN_ROWS_OF_NARROW_UPDATE
    } else {
        MIN_ROWS_OF_UPDATE
    };
    let is_for_tensor_cores = match is_gram {
        true => width >= TENSOR_WIDTH_OF_GRAM && rows >= MANY_ROWS,
        false => width >= TENSOR_WIDTH && rows == m,
    };
    if !(setting.measured_card || is_narrow && rows >= MANY_ROWS) {
        Plan::cublas("our lead at this size is small, and has not been measured on this card")
    } else if !is_gram && rows < fewest {
        Plan::cublas("with so few rows, cuBLAS's update is done sooner")
    } else if setting.element == ElementType::C64 && is_for_tensor_cores {
        Plan::cublas("at this width, its tensor cores keep up with memory")
    } else {
        Plan::kernel("a tall and skinny operand is read once, at the speed of memory")
    }
}

/// syrk or herk of an n×k matrix. cuBLAS adds each element's k terms one after another, so it is far
/// slower for a small triangle, and loses more digits.
#[inline]
pub(super) fn syrk(n: usize, k: usize, setting: Setting) -> Plan {
    let largest = if setting.measured_card {
        MAX_ORDER_OF_SYRK
    } else {
        MAX_ORDER_OF_SYRK_UNMEASURED
    };
    let fewest = if n <= MAX_WIDTH {
        MIN_TERMS_OF_SYRK
    } else if setting.element == ElementType::C64 {
        // cuBLAS's own is quicker to start than gemm and our kernel together.
        3 * MIN_TERMS_OF_WIDE_SYRK / 2
    } else {
        MIN_TERMS_OF_WIDE_SYRK
    };
    if k < fewest || !(1..=largest).contains(&n) {
        Plan::CUBLAS
    } else if is_summed_by_kernel(n, k, setting.element) {
        Plan::kernel("the long sums of a small triangle are spread over the card")
    } else {
        Plan::kernel("gemm spreads the long sums over the card, and our kernel takes the triangle")
    }
}

/// Whether our kernel does the sums of a [`syrk`] that is ours, and not cuBLAS's gemm.
#[inline]
pub(crate) fn is_summed_by_kernel(n: usize, k: usize, element: ElementType) -> bool {
    let is_for_tensor_cores = element == ElementType::C64 && n >= TENSOR_WIDTH && k >= MANY_ROWS;
    n <= MAX_WIDTH && !is_for_tensor_cores
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ElementType::{C64, F32};
    use crate::Route;

    const LONG: usize = 1 << 22;

    fn is_ours(sizes: [usize; 3], element: ElementType, measured_card: bool) -> bool {
        is_tall(sizes)
            && product(
                sizes,
                Setting {
                    element,
                    measured_card,
                },
            )
            .route
                == Route::Kernel
    }

    #[test]
    fn any_one_size_may_be_the_long_one() {
        for sizes in [[LONG, 2, 16], [16, LONG, 16], [2, 2, LONG]] {
            assert!(is_ours(sizes, F32, true));
        }
        for sizes in [[LONG, 17, 4], [LONG, 4, 1], [LONG, 4, 0], [LONG, LONG, 4]] {
            assert!(!is_ours(sizes, F32, true));
        }
    }

    #[test]
    fn each_shape_has_its_fewest_rows() {
        for (short, ours) in [(0, true), (1, false)] {
            assert_eq!(is_ours([16, 16, MIN_ROWS - short], F32, true), ours);
            assert_eq!(
                is_ours([MIN_ROWS_OF_NARROW_UPDATE - short, 8, 8], F32, true),
                ours
            );
            assert_eq!(is_ours([MIN_ROWS_OF_UPDATE - short, 9, 8], F32, true), ours);
            assert_eq!(is_ours([8, 8, MANY_ROWS - short], F32, false), ours);
        }
        assert!(!is_ours([8, 9, LONG], F32, false));
    }

    #[test]
    fn wide_double_complex_products_stay_with_the_tensor_cores() {
        assert!(is_ours([9, 9, LONG], C64, true) && !is_ours([10, 9, LONG], C64, true));
        assert!(is_ours([LONG, 12, 12], C64, true) && !is_ours([LONG, 13, 12], C64, true));
        assert!(is_ours([16, LONG, 16], C64, true));
        assert!(is_summed_by_kernel(12, LONG, C64) && !is_summed_by_kernel(13, LONG, C64));
    }

    #[test]
    fn syrk_needs_a_small_triangle_and_long_sums() {
        let is_ours = |n, k, measured_card| {
            syrk(
                n,
                k,
                Setting {
                    element: F32,
                    measured_card,
                },
            )
            .route
                == Route::Kernel
        };
        assert!(
            is_ours(1, MIN_TERMS_OF_SYRK, false)
                && is_ours(64, LONG, false)
                && is_ours(256, LONG, true)
        );
        assert!(!is_ours(4, MIN_TERMS_OF_SYRK - 1, true) && !is_ours(0, LONG, true));
        assert!(
            is_ours(17, MIN_TERMS_OF_WIDE_SYRK, true)
                && !is_ours(17, MIN_TERMS_OF_WIDE_SYRK - 1, true)
        );
        assert!(!is_ours(65, LONG, false) && !is_ours(257, LONG, true));
    }
}
