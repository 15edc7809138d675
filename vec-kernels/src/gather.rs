//! Rearranging operands for routines that can't take them as they are.

use gpu_runtime::{Buffer, Device, Element, ElementType, Members, MembersMut, Result, Stream};

use crate::argument::BatchArg;
use crate::template::{Parameter::Type, Template, blocks_of};

const THREADS: usize = 256;

static GATHER: Template = Template {
    file: "gather.cu",
    name: "Gather",
};

static LIST_MEMBERS: Template = Template {
    file: "gather.cu",
    name: "ListMembers",
};

#[repr(C)]
struct GatherArgs {
    from: BatchArg,
    to: BatchArg,
    rows: usize,
    cols: usize,
    elements: usize,
}

#[repr(C)]
struct ListArgs {
    table: *mut u64,
    first: u64,
    step: i64,
    count: usize,
}

/// Whether [`copy`] can run on `device`. It is built in for every type.
#[inline]
pub fn available(device: &Device) -> bool {
    crate::available(device, ElementType::U64)
}

/// Copies a batch into another of the same shape and any layout, conjugating if `from` says so.
#[track_caller]
pub fn copy<T: Element>(
    stream: &Stream,
    from: Members<'_, T>,
    to: MembersMut<'_, T>,
) -> Result<()> {
    stream.routine("gather::copy", || {
        to.layout().require_shape("to", ("from", &from.layout()))?;
        if to.is_empty() {
            return Ok(());
        }
        // Neighbouring threads should write neighbouring elements.
        let [down, across, _] = to.layout().strides().map(isize::unsigned_abs);
        let (from, to) = if across < down {
            (from.t(), to.t())
        } else {
            (from, to)
        };
        let args = GatherArgs {
            from: from.into(),
            to: to.view().into(),
            rows: to.nrows(),
            cols: to.ncols(),
            elements: to.layout().len(),
        };
        if T::TYPE == ElementType::Ci8 && from.is_conjugated() {
            let problem =
                "is conjugated, and no i8 holds the opposite of −128; copy what is stored";
            return Err(gpu_runtime::Error::invalid("from", problem));
        }
        let carrier = match size_of::<T>() {
            8 | 16 if T::TYPE.is_complex() => T::TYPE,
            1 => ElementType::U8,
            2 => ElementType::U16,
            4 => ElementType::U32,
            _ => ElementType::U64,
        };
        let shape = blocks_of(args.elements.div_ceil(THREADS), THREADS, 0);
        // SAFETY: the shapes agree, and each thread writes its own element of the exclusive `to`.
        stream.enqueue(&[from.memory(), to.memory()], |queue| unsafe {
            GATHER.of(&[Type(carrier)]).launch(queue, shape, &args)
        })
    })
}

/// A table of `count` addresses that start at `first` and are `step` bytes apart.
///
/// It doesn't wait, unless no kernel is [available](crate::available) and the host makes the table.
#[track_caller]
pub fn addresses(stream: &Stream, first: u64, step: i64, count: usize) -> Result<Buffer<u64>> {
    stream.routine("gather::addresses", || {
        let mut table = stream.alloc(count)?;
        if count > 0 && available(stream.device()) {
            let args = ListArgs {
                table: table.as_mut_ptr(),
                first,
                step,
                count,
            };
            let shape = blocks_of(count.div_ceil(THREADS), THREADS, 0);
            // SAFETY: the kernel writes the `count` entries of the new table.
            stream.enqueue(&[table.memory()], |queue| unsafe {
                LIST_MEMBERS
                    .of(&[Type(ElementType::U64)])
                    .launch(queue, shape, &args)
            })?;
        } else {
            let address = |index| first.wrapping_add_signed(step.wrapping_mul(index as i64));
            let addresses = gpu_runtime::try_collect((0..count).map(address))?;
            stream.outside_capture(|| table.copy_from(&addresses))?;
        }
        Ok(table)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs NVRTC"]
    fn nvrtc_compiles_them() {
        GATHER
            .of(&[Type(ElementType::C64)])
            .assert_compiles::<GatherArgs>();
        LIST_MEMBERS
            .of(&[Type(ElementType::U64)])
            .assert_compiles::<ListArgs>();
    }
}
