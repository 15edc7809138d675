//! When a Level 1 routine goes to our kernels.

use super::{Plan, Setting};
use crate::ElementType;

/// Below this many bytes in a vector, a launch is all that an update costs on either route.
const SHORT_BYTES: usize = 1 << 20;

pub(super) const ROTMG: Plan =
    Plan::kernel("cuBLAS's is safe only on the host, which takes a wait");

/// The plan for what our kernels don't take.
#[inline]
fn unsupported(n: usize, element: ElementType) -> Option<Plan> {
    use ElementType::{C32, C64, F32, F64};
    (n == 0 || !matches!(element, F32 | F64 | C32 | C64)).then_some(Plan::cublas(
        "our kernel takes the four BLAS types, and no empty vector",
    ))
}

/// copy, swap, scal, axpy and rot.
#[inline]
pub(super) fn update(n: usize, setting: Setting) -> Plan {
    unsupported(n, setting.element).unwrap_or(if n < SHORT_BYTES / setting.element.size() {
        Plan::cublas("a short vector takes one launch on either route")
    } else if !setting.measured_card {
        Plan::cublas("our lead in bandwidth has not been measured on this card")
    } else {
        Plan::kernel("16-byte accesses reach the speed of memory")
    })
}

/// dot, asum, iamax, iamin and nrm2.
#[inline]
pub(super) fn reduction(n: usize, setting: Setting) -> Plan {
    unsupported(n, setting.element).unwrap_or(Plan::kernel("a reduction takes one launch"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Route::{Cublas, Kernel};

    fn on(element: ElementType, measured_card: bool) -> Setting {
        Setting {
            element,
            measured_card,
        }
    }

    #[test]
    fn an_update_needs_a_long_vector_and_a_measured_card() {
        let route = |n, measured| update(n, on(ElementType::F64, measured)).route;
        assert_eq!(route(SHORT_BYTES / 8, true), Kernel);
        assert_eq!(route(SHORT_BYTES / 8 - 1, true), Cublas);
        assert_eq!(route(1 << 30, false), Cublas);
    }

    #[test]
    fn narrow_types_and_empty_vectors_stay_with_cublas() {
        for rule in [update, reduction] {
            assert_eq!(rule(1 << 30, on(ElementType::F16, true)).route, Cublas);
            assert_eq!(rule(0, on(ElementType::F32, true)).route, Cublas);
        }
        assert_eq!(reduction(1, on(ElementType::C64, false)).route, Kernel);
    }
}
