//! Device operands between poisoned guard bands.

mod draft;
mod image;
#[cfg(feature = "engine")]
mod placed;
mod placement;

use std::cell::RefCell;
use std::ops::Deref;
use std::rc::Rc;

use anyhow::{Context, ensure};
use cublas::{
    BatchMut, BatchRef, Buffer, Layout, MatRef, Members, MembersMut, OnHost, Place, PointerBatch,
    PointerBatchMut, View, ViewMut,
};
pub use draft::Draft;
use fastrand::Rng;
use image::Image;
#[cfg(feature = "engine")]
pub use placed::Placed;
pub use placement::{Spacing, Storage};

use crate::reference::Comparison;
use crate::{Bound, Choices, Matrix, Number, Outcome};

/// A scalar, vector, matrix or batch on the device. It dereferences to the values that it began with.
///
/// When it is dropped, its whole buffer must be bit for bit as it was when last looked at. So an
/// input needs no check of its own, and an output that is never checked fails.
pub struct Operand<T: Number, const N: usize> {
    buffer: Buffer<T>,
    listed: bool,
    watch: Watch,
}

/// The part of an operand that doesn't depend on its type.
struct Watch {
    first: Matrix,
    latest: RefCell<Image>,
    seed: u64,
    damage: Rc<RefCell<Vec<String>>>,
}

impl<T: Number, const N: usize> Operand<T, N> {
    fn new(case: &Choices, image: Image, listed: bool) -> Outcome<Self> {
        let elements: Vec<T> = bytemuck::pod_collect_to_vec(&image.bytes);
        let stream = case.stream.as_ref().context("the test has no device")?;
        Ok(Self {
            buffer: stream.upload(&elements)?,
            listed,
            watch: Watch::new(case, image),
        })
    }

    /// The operand, to pass as an input. A batch must have been drawn from [`Spacing::STRIDED`];
    /// any batch has [`members`](Self::members).
    pub fn view(&self) -> View<'_, T, N> {
        let (start, layout) = self.geometry();
        self.watch
            .as_read(self.buffer.strided(start, layout).expect("it is inside"))
    }

    /// The operand, to pass as an output.
    pub fn view_mut(&mut self) -> ViewMut<'_, T, N> {
        let (start, layout) = self.geometry();
        let view = self.buffer.strided_mut(start, layout);
        view.expect("the operand was made as an output")
    }

    /// Checks the result against `due` under Netlib's bound, and that nothing else has changed.
    pub fn expect(&self, due: &Matrix) -> Outcome {
        self.expect_within(Bound::Netlib, due)
    }

    /// [`expect`](Self::expect) under another bound.
    pub fn expect_within(&self, bound: Bound, due: &Matrix) -> Outcome {
        self.watch.expect(&self.read()?, bound, due)
    }

    /// The result, whatever it is, after checking that nothing else has changed.
    pub fn read(&self) -> Outcome<Matrix> {
        self.watch
            .read(bytemuck::cast_slice(&self.buffer.to_vec()?))
    }

    /// [`read`](Self::read) for a result that must be finite, to check its residual with
    /// [`Choices::agree`].
    pub fn solution(&self) -> Outcome<Matrix> {
        let values = self.read()?;
        let (name, wild) = (self.watch.latest.borrow().name, self.watch.wild(&values));
        ensure!(wild.is_empty(), "{name} is not finite at {wild:?}");
        Ok(values)
    }

    fn geometry(&self) -> (usize, Layout<N>) {
        assert!(!self.listed, "a batch in a table has only `members`");
        self.watch.geometry()
    }
}

impl Watch {
    fn new(case: &Choices, image: Image) -> Self {
        Self {
            first: image.values(),
            latest: RefCell::new(image),
            seed: case.rng().u64(..),
            damage: case.damage.clone(),
        }
    }

    fn geometry<const N: usize>(&self) -> (usize, Layout<N>) {
        let placement = &self.latest.borrow().placement;
        let (shape, strides) = (placement.layout.shape(), placement.layout.strides());
        let layout = Layout::new(
            std::array::from_fn(|axis| shape[axis]),
            std::array::from_fn(|axis| strides[axis]),
        );
        (placement.starts[0], layout.expect("it is part of a layout"))
    }

    fn as_read<'a, T: Number, const N: usize, P: Place>(
        &self,
        stored: View<'a, T, N, P>,
    ) -> View<'a, T, N, P> {
        match self.latest.borrow().conjugated {
            true => stored.conj(),
            false => stored,
        }
    }

    /// The values in `now`, the whole buffer, after checking that nothing else has changed.
    fn read(&self, now: &[u8]) -> Outcome<Matrix> {
        let mut image = self.latest.borrow_mut();
        image.advance(now, true)?;
        Ok(image.values())
    }

    /// Tells the case if the buffer has changed since it was last read.
    fn close<T: Number>(&self, now: cublas::Result<Vec<T>>) {
        let mut image = self.latest.borrow_mut();
        let unchanged = |now: Vec<T>| image.advance(bytemuck::cast_slice(&now), false);
        if let Err(error) = now.map_err(Into::into).and_then(unchanged) {
            self.damage.borrow_mut().push(error.to_string());
        }
    }

    fn expect(&self, found: &Matrix, bound: Bound, due: &Matrix) -> Outcome {
        let image = self.latest.borrow();
        let comparison = Comparison {
            name: image.name,
            format: image.format,
            bound,
            found,
            due,
        };
        let sample = comparison.sample(&mut Rng::with_seed(self.seed), usize::MAX);
        let sample = sample.into_iter().filter(|&[i, j, _]| (image.mask)(i, j));
        comparison.check(&mut sample.chain(self.wild(found)))
    }

    /// The first few entries that aren't finite. Poison spreads as these, so a sample takes them in.
    fn wild(&self, values: &Matrix) -> Vec<[usize; 3]> {
        let wild = |index: &[usize; 3]| !values.at(*index).value().is_finite();
        self.latest.borrow().used().filter(wild).take(8).collect()
    }
}

impl<T: Number, const N: usize> Deref for Operand<T, N> {
    type Target = Matrix;

    fn deref(&self) -> &Matrix {
        &self.watch.first
    }
}

impl<T: Number, const N: usize> Drop for Operand<T, N> {
    fn drop(&mut self) {
        self.watch.close(self.buffer.to_vec());
    }
}

/// An operand's whole buffer in host memory, for routines on host views.
pub struct Hosted<T, const N: usize> {
    elements: Vec<T>,
    geometry: (usize, Layout<N>),
    conjugated: bool,
}

impl<T: Number, const N: usize> Operand<T, N> {
    /// A copy on the host, with the same layout and guard bands.
    pub fn on_host(&self) -> Outcome<Hosted<T, N>> {
        Ok(Hosted {
            elements: self.buffer.to_vec()?,
            geometry: self.geometry(),
            conjugated: self.view().is_conjugated(),
        })
    }

    /// Lends `call` a copy on the host to write, and takes it back to be checked.
    pub fn write_on_host(
        &mut self,
        call: impl FnOnce(ViewMut<'_, T, N, OnHost>) -> Outcome,
    ) -> Outcome {
        let mut copy = self.on_host()?;
        call(copy.view_mut())?;
        Ok(self.buffer.copy_from(&copy.elements)?)
    }
}

impl<T: Number, const N: usize> Hosted<T, N> {
    /// The operand, to pass as an input.
    pub fn view(&self) -> View<'_, T, N, OnHost> {
        let (start, layout) = self.geometry;
        let stored = View::from(&self.elements).strided(start, layout);
        let stored = stored.expect("it is inside");
        if self.conjugated {
            stored.conj()
        } else {
            stored
        }
    }

    /// The operand, to pass as an output.
    pub fn view_mut(&mut self) -> ViewMut<'_, T, N, OnHost> {
        let (start, layout) = self.geometry;
        let view = ViewMut::from(&mut self.elements).strided(start, layout);
        view.expect("the operand was made as an output")
    }
}

/// A batch as an input, strided or in a pointer table.
#[allow(missing_docs)]
pub enum Listed<'a, T> {
    Strided(BatchRef<'a, T>),
    Table(PointerBatch<'a, T>),
}

/// A batch as an output, strided or in a pointer table.
#[allow(missing_docs)]
pub enum ListedMut<'a, T> {
    Strided(BatchMut<'a, T>),
    Table(PointerBatchMut<'a, T>),
}

impl<T: Number> Listed<'_, T> {
    /// The batch, to pass to a routine.
    pub fn view(&self) -> Members<'_, T> {
        match self {
            Self::Strided(batch) => (*batch).into(),
            Self::Table(batch) => batch.view(),
        }
    }
}

impl<T: Number> ListedMut<'_, T> {
    /// The batch, to pass to a routine.
    pub fn view_mut(&mut self) -> MembersMut<'_, T> {
        match self {
            Self::Strided(batch) => batch.into(),
            Self::Table(batch) => batch.view_mut(),
        }
    }
}

impl<T: Number> Operand<T, 3> {
    /// The batch in whichever form was drawn: pass `a.members()?.view()`.
    pub fn members(&self) -> Outcome<Listed<'_, T>> {
        let Some((starts, layout)) = self.table() else {
            return Ok(Listed::Strided(self.view()));
        };
        let member = |start| Ok(self.watch.as_read(self.buffer.strided(start, layout)?));
        let members: Outcome<Vec<MatRef<'_, T>>> = starts.into_iter().map(member).collect();
        let table = PointerBatch::new(self.buffer.stream(), members?)?;
        Ok(Listed::Table(table))
    }

    /// The batch in whichever form was drawn: pass `c.members_mut()?.view_mut()`.
    pub fn members_mut(&mut self) -> Outcome<ListedMut<'_, T>> {
        let Some((starts, layout)) = self.table() else {
            return Ok(ListedMut::Strided(self.view_mut()));
        };
        let mut order: Vec<_> = (0..starts.len()).collect();
        order.sort_by_key(|&member| std::cmp::Reverse(starts[member]));
        let (mut rest, mut members) = (self.buffer.view_mut(), Vec::new());
        let (stream, before) = (rest.stream(), layout.span().start.unsigned_abs());
        for member in order {
            let (lower, room) = rest.split_at(starts[member] - before)?;
            members.push((member, room.strided(before, layout)?));
            rest = lower;
        }
        members.sort_by_key(|(member, _)| *member);
        let members = members.into_iter().map(|(_, view)| view);
        Ok(ListedMut::Table(PointerBatchMut::new(stream, members)?))
    }

    /// Each member's start and their layout, if they go in a table.
    fn table(&self) -> Option<(Vec<usize>, Layout<2>)> {
        let placement = &self.watch.latest.borrow().placement;
        (self.listed).then(|| (placement.starts.clone(), placement.layout.member()))
    }
}
