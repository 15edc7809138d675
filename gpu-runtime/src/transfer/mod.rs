//! Copies between the host and the device, and within the device.

mod asynchronous;
mod engine;
mod lanes;
mod region;
mod staging;
mod stores;

pub use asynchronous::Transfer;
use engine::Direction;
use region::Region;
use stores::Stores;

use crate::list::make_room;
use crate::memory::bytes_of;
use crate::{
    Element, Error, ErrorMode, Layout, OnHost, Result, ScalarMut, ScalarRef, Stream, View, ViewMut,
    report,
};

/// What `refuse_capture` calls every copy that involves the host.
const HOST_TRANSFER: &str = "a copy between the host and the device";

impl<T: Element, const N: usize> View<'_, T, N> {
    /// Downloads the elements into a host view of the same shape and any strides. Waits for the
    /// work that writes them.
    #[doc(alias("cublasGetVector", "cublasGetMatrix"))]
    #[track_caller]
    pub fn copy_to<'h>(self, host: impl Into<ViewMut<'h, T, N, OnHost>>) -> Result<()> {
        let host = host.into();
        self.stream().routine("copy_to", || {
            log::trace!("copy_to({self:?}, {host:?})");
            host.layout()
                .require_shape("host", ("self", &self.layout()))?;
            let region = Region::new(self, host.view());
            // SAFETY: the shapes agree, and the host view is exclusive.
            unsafe { self.exchange(Direction::ToHost, region, self.is_conjugated()) }
        })
    }

    /// Downloads the elements with the first axis varying fastest: a matrix comes column after
    /// column, and `a.t().to_vec()` gives it row after row. Waits for the work that writes them.
    #[track_caller]
    pub fn to_vec(self) -> Result<Vec<T>> {
        // SAFETY: a download that succeeds writes the whole view.
        let download = || unsafe { collect(self.layout(), |host| self.copy_to(host)) };
        self.stream().routine("to_vec", download)
    }

    /// Copies a region of this view to or from host memory, and has finished with it on return.
    ///
    /// # Safety
    /// The side that is written is borrowed exclusively.
    unsafe fn exchange(
        self,
        direction: Direction,
        region: Region<T>,
        conjugate: bool,
    ) -> Result<()> {
        self.stream().enqueue(&[self.memory()], |queue| {
            queue.refuse_capture(HOST_TRANSFER)?;
            // SAFETY: the caller vouches for the region, whose device side is the operand.
            unsafe { staging::exchange(queue, direction, region, conjugate) }
        })
    }
}

impl<T: Element, const N: usize> ViewMut<'_, T, N> {
    /// Overwrites the elements with a host view of the same shape and any strides.
    #[doc(alias("cublasSetVector", "cublasSetMatrix"))]
    #[track_caller]
    pub fn copy_from<'h>(&mut self, host: impl Into<View<'h, T, N, OnHost>>) -> Result<()> {
        let (device, host) = (self.view(), host.into());
        device.stream().routine("copy_from", || {
            log::trace!("copy_from({device:?}, {host:?})");
            host.layout()
                .require_shape("host", ("self", &device.layout()))?;
            let region = Region::new(device, host);
            // SAFETY: the shapes agree, and `self` is exclusive.
            unsafe { device.exchange(Direction::FromHost, region, host.is_conjugated()) }
        })
    }
}

impl<T: Element, const N: usize> ViewMut<'_, T, N, OnHost> {
    /// Overwrites the elements with another host view of the same shape and any strides.
    #[track_caller]
    pub fn assign<'h>(&mut self, from: impl Into<View<'h, T, N, OnHost>>) -> Result<()> {
        let from = from.into();
        crate::report(crate::ErrorMode::Inherit, "assign", || {
            from.layout()
                .require_shape("from", ("self", &self.layout()))?;
            if !from.is_empty() {
                // SAFETY: the shapes agree, both are host memory, and `self` is exclusive.
                unsafe {
                    Region::new(self.view(), from).copy_on_host(
                        false,
                        from.is_conjugated(),
                        Stores::Cached,
                    )
                };
            }
            Ok(())
        })
    }
}

impl<T: Element, const N: usize> View<'_, T, N, OnHost> {
    /// The elements, with the first axis varying fastest.
    #[track_caller]
    pub fn to_vec(self) -> Result<Vec<T>> {
        // SAFETY: the new vector is host memory of its own, and the copy writes all of it.
        report(ErrorMode::Inherit, "to_vec", || unsafe {
            collect(self.layout(), |to| {
                Region::new(to.view(), self).copy_on_host(
                    false,
                    self.is_conjugated(),
                    Stores::Cached,
                );
                Ok(())
            })
        })
    }
}

/// A new vector with the shape of `layout`, packed.
///
/// # Safety
/// `fill` reads no element, and writes every one unless it fails.
unsafe fn collect<T: Element, const N: usize>(
    layout: Layout<N>,
    fill: impl FnOnce(ViewMut<'_, T, N, OnHost>) -> Result<()>,
) -> Result<Vec<T>> {
    let packed = Layout::packed(layout.shape())?;
    let mut values = reserve(packed.len())?;
    // SAFETY: there is room for the layout, and the caller vouches that it is filled.
    unsafe {
        fill(ViewMut::from_raw_parts(values.as_mut_ptr(), packed)?)?;
        values.set_len(packed.len());
    }
    Ok(values)
}

impl<T: Element> ScalarRef<'_, T> {
    /// Downloads the element. Waits for the work that writes it.
    #[track_caller]
    pub fn get(self) -> Result<T> {
        let mut value = [T::zeroed()];
        let download = || self.as_vector().copy_to(&mut value);
        self.stream().routine("get", download)?;
        Ok(value[0])
    }
}

impl<T: Element> ScalarMut<'_, T> {
    /// Sets the element. Doesn't wait.
    #[track_caller]
    pub fn set(&mut self, value: T) -> Result<()> {
        self.stream().routine("set", || {
            // SAFETY: the element is borrowed exclusively, and is an operand.
            self.stream().enqueue(&[self.memory()], |queue| unsafe {
                queue.fill(self.as_mut_ptr(), 1, value)
            })
        })
    }
}

impl Stream {
    /// Copies between device views of the same shape with the card's copy engine. Doesn't wait.
    ///
    /// It needs no kernel and is right for any strides, but quick only where both views have long
    /// runs of adjacent elements along the same axis.
    ///
    /// # Errors
    /// If the shapes differ or `from` is conjugated.
    #[track_caller]
    pub fn copy<'a, T: Element, const N: usize>(
        &self,
        from: impl Into<View<'a, T, N>>,
        to: impl Into<ViewMut<'a, T, N>>,
    ) -> Result<()> {
        let (from, to) = (from.into(), to.into());
        self.routine("copy", || {
            log::trace!("copy({from:?}, {to:?})");
            to.layout().require_shape("to", ("from", &from.layout()))?;
            refuse_conjugate(from)?;
            let region = Region::new(to.view(), from);
            // SAFETY: the shapes agree, `to` is exclusive, and both are operands.
            self.enqueue(&[from.memory(), to.memory()], |queue| unsafe {
                engine::copy(queue.as_raw(), Direction::FromDevice, region)
            })
        })
    }
}

fn refuse_conjugate<T: Element, const N: usize>(from: View<'_, T, N>) -> Result<()> {
    if from.is_conjugated() {
        let problem = "is conjugated, which the copy engine can't do; copy `from.stored()`";
        return Err(Error::invalid("from", problem));
    }
    Ok(())
}

/// An empty vector with room for `len` elements.
fn reserve<T>(len: usize) -> Result<Vec<T>> {
    bytes_of::<T>(len)?;
    let mut values = Vec::new();
    make_room(&mut values, len)?;
    prefer_huge_pages(values.spare_capacity_mut());
    Ok(values)
}

/// Asks the system for huge pages under host memory that is about to be filled for the first time.
///
/// Filling fresh memory is mostly page faults, and huge pages make 512 times fewer.
pub fn prefer_huge_pages<T>(memory: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = memory.as_mut_ptr().cast::<u8>();
    let skipped = start.align_offset(HUGE_PAGE);
    let bytes = size_of_val(memory).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if bytes > 0 {
        #[cfg(target_os = "linux")]
        // SAFETY: the range is inside `memory`, and the advice changes no contents.
        unsafe {
            libc::madvise(start.add(skipped).cast(), bytes, libc::MADV_HUGEPAGE)
        };
    }
}
