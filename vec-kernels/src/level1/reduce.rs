//! The routines that give one number.

use gpu_runtime::{Element, Error, Result, Scratch, VecRef};

use super::mailbox::{Output, OutputArg};
use super::walk::Walk;
use super::{real_of, require_type};
use crate::template::Parameter::{Int, Name, Type};
use crate::template::{Template, blocks_of};

static REDUCE: Template = Template {
    file: "level1_reduce.cu",
    name: "Reduce",
};

const THREADS: usize = 512;
/// One block alone takes up to this many tiles sooner than several could agree on the result.
const LONE_TILES: usize = 2;
/// Room for any block's running result.
const PARTIAL_BYTES: usize = 32;

/// The steps whose loads a thread has in flight.
const fn depth(size: usize, packed: bool) -> usize {
    if size <= 8 && !packed { 8 } else { 4 }
}

/// The most blocks for each multiprocessor. Two fit at once, but unpacked walks gain from more waves.
const fn blocks_each(packed: bool) -> usize {
    if packed { 2 } else { 8 }
}

#[repr(C)]
struct Args {
    walk: Walk,
    partials: *mut u8,
    counter: *mut u32,
    output: OutputArg,
}

/// Σ xᵢ·yᵢ. Either view may be conjugated.
#[track_caller]
pub fn dot<T: Element>(
    scratch: &Scratch,
    x: VecRef<'_, T>,
    y: VecRef<'_, T>,
    result: Output<'_, T>,
) -> Result<()> {
    // SAFETY: the operation gives a `T`.
    scratch.stream().routine("level1::dot", || unsafe {
        reduce(scratch, "Dot", x, y, result)
    })
}

/// √(Σ |xᵢ|²) as a real number of `T`'s precision, accurate from the subnormals to the largest numbers.
#[track_caller]
pub fn nrm2<T: Element, R: Element>(
    scratch: &Scratch,
    x: VecRef<'_, T>,
    result: Output<'_, R>,
) -> Result<()> {
    (scratch.stream()).routine("level1::nrm2", || norm(scratch, "Nrm2", x, result))
}

/// Σ (|re xᵢ| + |im xᵢ|) as a real number of `T`'s precision.
#[track_caller]
pub fn asum<T: Element, R: Element>(
    scratch: &Scratch,
    x: VecRef<'_, T>,
    result: Output<'_, R>,
) -> Result<()> {
    (scratch.stream()).routine("level1::asum", || norm(scratch, "Asum", x, result))
}

/// The first index at which |re| + |im| is greatest. A NaN counts as 0.
#[track_caller]
pub fn iamax<T: Element>(
    scratch: &Scratch,
    x: VecRef<'_, T>,
    index: Output<'_, i64>,
) -> Result<()> {
    // SAFETY: the operation gives an `i64`.
    scratch.stream().routine("level1::iamax", || unsafe {
        reduce(scratch, "Iamax", x, x, index)
    })
}

/// [`iamax`] for the least, where a NaN counts as infinite.
#[track_caller]
pub fn iamin<T: Element>(
    scratch: &Scratch,
    x: VecRef<'_, T>,
    index: Output<'_, i64>,
) -> Result<()> {
    // SAFETY: the operation gives an `i64`.
    scratch.stream().routine("level1::iamin", || unsafe {
        reduce(scratch, "Iamin", x, x, index)
    })
}

#[inline]
fn norm<T: Element, R: Element>(
    scratch: &Scratch,
    operation: &'static str,
    x: VecRef<'_, T>,
    result: Output<'_, R>,
) -> Result<()> {
    require_type::<R>("result", &[real_of::<T>()?])?;
    // SAFETY: a norm is real, as the result has been checked to be.
    unsafe { reduce(scratch, operation, x, x, result) }
}

/// # Safety
/// The operation gives an `R`.
#[inline]
unsafe fn reduce<T: Element, R: Element>(
    scratch: &Scratch,
    operation: &'static str,
    x: VecRef<'_, T>,
    y: VecRef<'_, T>,
    result: Output<'_, R>,
) -> Result<()> {
    real_of::<T>()?;
    let (walk, packed) = match R::TYPE == i64::TYPE {
        true => Walk::new(x, y)?,
        false => Walk::unordered(x, y)?,
    };
    let stream = scratch.stream();
    let most = blocks_each(packed) * stream.device().properties().multiprocessors;
    if scratch.workspace_bytes() < most * PARTIAL_BYTES {
        let problem = format!("is too small; give it {} bytes", most * PARTIAL_BYTES);
        return Err(Error::invalid("scratch", problem));
    }
    let depth = depth(size_of::<T>(), packed);
    let blocks = match walk.steps.div_ceil(THREADS * depth) {
        ..=LONE_TILES => 1,
        tiles => tiles.min(most),
    };
    let parameters = [
        Name(operation),
        Type(T::TYPE),
        packed.into(),
        Int(THREADS),
        Int(depth),
    ];
    let operands = [scratch.memory(), x.memory(), y.memory(), result.memory()];
    stream.enqueue(&operands, |queue| {
        result.receive(queue, |output| {
            let args = Args {
                walk,
                partials: scratch.workspace(),
                counter: scratch.counters(),
                output,
            };
            // SAFETY: the walk stays inside the vectors, the workspace has room for each block's
            // part, and the output is exclusive and of the operation's type.
            unsafe { (REDUCE.of(&parameters)).launch(queue, blocks_of(blocks, THREADS, 0), &args) }
        })
    })
}

#[cfg(test)]
mod tests {
    use gpu_runtime::ElementType::{C32, C64};

    use super::*;

    #[test]
    #[ignore = "needs NVRTC"]
    fn nvrtc_compiles_them() {
        for (operation, element) in [("Dot", C64), ("Nrm2", C64), ("Asum", C32), ("Iamin", C32)] {
            let parameters = [
                Name(operation),
                Type(element),
                true.into(),
                Int(THREADS),
                Int(4),
            ];
            REDUCE.of(&parameters).assert_compiles::<Args>();
        }
    }
}
