//! The geometry of a copy: two views of one shape, reduced to as few long runs as possible.

use super::stores::Stores;
use crate::{Element, Place, View};

/// A run of adjacent elements, then up to three more axes.
const AXES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Axis {
    pub len: usize,
    /// The stride on the device side, never negative.
    pub device: isize,
    /// The stride on the other side.
    pub other: isize,
}

const SINGLE: Axis = Axis {
    len: 1,
    device: 1,
    other: 1,
};

/// Matching elements of device memory and of other memory, in the device's order.
#[derive(Clone, Copy, Debug)]
pub(super) struct Region<T> {
    pub device: *mut T,
    pub other: *mut T,
    /// The first axis has stride 1 on both sides.
    pub axes: [Axis; AXES],
}

// SAFETY: a region is only addresses; whoever follows them answers for it.
unsafe impl<T> Sync for Region<T> {}

impl<T: Element> Region<T> {
    /// Pairs two views of the same shape.
    pub fn new<const N: usize>(
        device: View<'_, T, N, impl Place>,
        other: View<'_, T, N, impl Place>,
    ) -> Self {
        const { assert!(N < AXES, "views of up to three axes can be copied") };
        let mut axes = [SINGLE; AXES];
        for (i, axis) in axes[1..=N].iter_mut().enumerate() {
            *axis = Axis {
                len: device.layout().shape()[i],
                device: device.layout().strides()[i],
                other: other.layout().strides()[i],
            };
        }
        let (device, other) = (device.as_ptr().cast_mut(), other.as_ptr().cast_mut());
        Self {
            device,
            other,
            axes,
        }
        .simplified()
    }

    /// Orders the axes by device stride and merges those that continue each other on both sides.
    fn simplified(mut self) -> Self {
        let mut given = std::mem::replace(&mut self.axes, [SINGLE; AXES]);
        if given.iter().any(|axis| axis.len == 0) {
            self.axes[0].len = 0;
            return self;
        }
        given.sort_by_key(|axis| axis.device.unsigned_abs());
        let mut last = 0;
        for mut axis in given.into_iter().filter(|axis| axis.len > 1) {
            if axis.device < 0 {
                self.advance(axis, axis.len - 1);
                (axis.device, axis.other) = (-axis.device, -axis.other);
            }
            let finer = &mut self.axes[last];
            let next = |stride: isize| stride.wrapping_mul(finer.len as isize);
            if (axis.device, axis.other) == (next(finer.device), next(finer.other)) {
                finer.len *= axis.len;
            } else {
                last += 1;
                self.axes[last] = axis;
            }
        }
        self
    }

    pub fn advance(&mut self, axis: Axis, steps: usize) {
        self.device = self.device.wrapping_offset(axis.device * steps as isize);
        self.other = self.other.wrapping_offset(axis.other * steps as isize);
    }

    pub fn len(&self) -> usize {
        self.axes.iter().map(|axis| axis.len).product()
    }

    /// Whether both sides are one run of adjacent elements.
    pub fn is_one_run(&self) -> bool {
        self.len() == self.axes[0].len
    }

    /// Cuts the region, which is not empty, into pieces of at most `limit` elements.
    pub fn pieces(self, limit: usize) -> Pieces<T> {
        let mut room = limit;
        let steps = self.axes.map(|axis| {
            let step = axis.len.min(room).max(1);
            room = if step == axis.len { room / step } else { 1 };
            step
        });
        Pieces { whole: self, steps }
    }

    /// The two halves of a copy through `packed`, which has room for the region without gaps: the
    /// device with `packed`, and `packed` (in the device's place) with the other side.
    pub fn through(self, packed: *mut T) -> (Self, Self) {
        let (mut near, mut far, mut stride) = (self, self, 1);
        (near.other, far.device) = (packed, packed);
        for (near, far) in near.axes.iter_mut().zip(&mut far.axes) {
            (near.other, far.device) = (stride, stride);
            stride *= near.len as isize;
        }
        (near.simplified(), far.simplified())
    }

    /// Calls `visit` with the start of each side for every index along all but the `inner` axes.
    pub fn for_each<E>(
        mut self,
        inner: [usize; 2],
        mut visit: impl FnMut(*mut T, *mut T) -> Result<(), E>,
    ) -> Result<(), E> {
        for axis in inner {
            self.axes[axis].len = 1;
        }
        let [_, first, second, third] = self.axes;
        for k in 0..third.len {
            for j in 0..second.len {
                for i in 0..first.len {
                    let mut at = self;
                    at.advance(first, i);
                    at.advance(second, j);
                    at.advance(third, k);
                    visit(at.device, at.other)?;
                }
            }
        }
        Ok(())
    }

    /// Copies on the CPU, to the other side or from it.
    ///
    /// # Safety
    /// Both sides are host memory, they don't overlap, and the one written is borrowed exclusively.
    pub unsafe fn copy_on_host(self, to_other: bool, conjugate: bool, stores: Stores) {
        let inner = usize::from(self.axes[0].len == 1);
        let Axis { len, device, other } = self.axes[inner];
        let Ok(()) = self.for_each::<std::convert::Infallible>([0, inner], |near, far| {
            let ((from, from_step), (to, to_step)) = match to_other {
                true => ((near, device), (far, other)),
                false => ((far, other), (near, device)),
            };
            // SAFETY: these are elements of the region, which the caller vouches for. Each is written
            // once, and the fence follows.
            unsafe {
                if inner == 0 && !conjugate {
                    stores.copy(from.cast(), to.cast(), len * size_of::<T>());
                } else {
                    for i in 0..len as isize {
                        let value = from.offset(i * from_step).read();
                        let value = if conjugate { value.conjugate() } else { value };
                        to.offset(i * to_step).write(value);
                    }
                }
            }
            Ok(())
        });
        stores.fence();
    }
}

/// A region cut into numbered pieces.
pub(super) struct Pieces<T> {
    whole: Region<T>,
    steps: [usize; AXES],
}

impl<T: Element> Pieces<T> {
    /// Piece number `index`, if there are that many.
    pub fn get(&self, mut index: usize) -> Option<Region<T>> {
        let mut piece = self.whole;
        for (i, (axis, step)) in self.whole.axes.into_iter().zip(self.steps).enumerate() {
            let count = axis.len.div_ceil(step);
            let start = index % count * step;
            index /= count;
            piece.advance(axis, start);
            piece.axes[i].len = step.min(axis.len - start);
        }
        (index == 0).then_some(piece)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::tests::{indices, random_layout};
    use crate::{HostVecMut, HostVecRef};

    #[test]
    fn a_copy_in_pieces_through_a_packed_chunk_moves_exactly_the_view() {
        let mut rng = fastrand::Rng::with_seed(7);
        for _ in 0..2000 {
            let shape = [rng.usize(1..7), rng.usize(1..7), rng.usize(1..5)];
            let [(from_at, from, from_len), (to_at, to, to_len)] =
                [(); 2].map(|()| random_layout(&mut rng, shape));
            let source: Vec<i32> = (1..=from_len as i32).collect();
            let (mut target, mut expected) = (vec![0; to_len], vec![0; to_len]);
            for (from, to) in indices(from_at, from).into_iter().zip(indices(to_at, to)) {
                expected[to] = source[from];
            }

            let from = HostVecRef::from(&source).strided(from_at, from).unwrap();
            let to = HostVecMut::from(&mut target).strided(to_at, to).unwrap();
            let mut chunk = vec![0; rng.usize(1..40)];
            let pieces = Region::new(to.view(), from).pieces(chunk.len());
            for piece in (0..).map_while(|index| pieces.get(index)) {
                assert!(piece.len() <= chunk.len());
                let (near, far) = piece.through(chunk.as_mut_ptr());
                // SAFETY: all three are distinct host vectors, and the piece fits the chunk.
                unsafe {
                    far.copy_on_host(false, false, Stores::Uncached);
                    near.copy_on_host(false, false, Stores::Cached);
                }
            }
            assert_eq!(target, expected);
        }
    }

    #[test]
    fn matching_dense_views_are_one_run() {
        let data = [0u8; 24];
        let batch = HostVecRef::from(&data).row_major_batch(2, 3, 4).unwrap();
        assert!(Region::new(batch.rev_rows(), batch.rev_rows()).is_one_run());
    }
}
