//! Operands of random geometry between guard bands, drawn as a call asks for them.
//!
//! No routine makes a NaN of their values, so one in an output shows that poison was read.

use std::any::Any;
use std::cell::RefCell;
use std::marker::PhantomData;
use std::slice::IterMut;

use bytemuck::{cast_slice, cast_slice_mut};
use conformance::prelude::*;
use cublas::{
    ComplexI8, HostVecMut, HostVecRef, OnHost, Place, Result, Scalar, ScalarMut, ScalarRef,
    Triangular, View, ViewMut,
};
use fastrand::Rng;

use super::shapes::{Geometry, MOST_ROOM};

/// The elements of the guard band on each side.
const GUARD: usize = 256;

/// `room` elements of poison between guard bands.
fn poisoned<T: Number>(room: usize) -> Vec<T> {
    let mut image = vec![T::zeroed(); GUARD + room + GUARD];
    T::FORMAT.poison(cast_slice_mut(&mut image));
    image
}

/// Ones between guard bands, on the host and the device. All inputs of a type are views of them.
struct Ones<T: Number>(Vec<T>, Buffer<T>);

/// The [`Ones`] of each type.
pub struct Inputs(Vec<Box<dyn Any>>);

impl Inputs {
    pub fn new(stream: &Stream) -> Result<Self> {
        fn ones<T: Number>(stream: &Stream) -> Result<Box<dyn Any>> {
            let mut host = poisoned(MOST_ROOM);
            host[GUARD..][..MOST_ROOM].fill(T::nearest(1.0));
            let device = stream.upload(&host)?;
            Ok(Box::new(Ones(host, device)))
        }
        let types: &[(_, fn(&Stream) -> _)] =
            for_types!(ones: f32, f64, Complex32, Complex64, f16, bf16, ComplexI8, i8, u8, i64);
        let all = types.iter().map(|(_, ones)| ones(stream));
        all.collect::<Result<_>>().map(Self)
    }

    fn of<T: Number>(&self) -> &Ones<T> {
        let ones = self.0.iter().find_map(|ones| ones.downcast_ref());
        ones.expect("`Inputs::new` lists the type")
    }
}

/// An output, whose padding is poison too. As a matrix it is diagonally dominant, so it has factors.
struct Written<T: Number> {
    geometry: Geometry,
    before: Vec<T>,
    after: Vec<T>,
    device: Option<Buffer<T>>,
}

impl<T: Number> Written<T> {
    fn new(geometry: Geometry) -> Self {
        let mut before = poisoned(geometry.room);
        if geometry.is_inside() {
            let [rows, cols, _] = geometry.shape;
            let values = [1.0, rows as f64 + cols as f64].map(T::nearest);
            for (at, is_on_diagonal) in geometry.elements() {
                before[GUARD + at] = values[usize::from(is_on_diagonal)];
            }
        }
        Self {
            geometry,
            after: before.clone(),
            before,
            device: None,
        }
    }
}

/// An output of any type.
pub trait Output: Any {
    fn is_empty(&self) -> bool;

    /// Checks that a call changed only the output's own elements or, if it was refused, none.
    fn check(&mut self, accepted: bool) -> Outcome;
}

impl<T: Number> Output for Written<T> {
    fn is_empty(&self) -> bool {
        self.geometry.shape.contains(&0)
    }

    fn check(&mut self, accepted: bool) -> Outcome {
        if let Some(device) = &self.device {
            device.copy_to(&mut self.after)?;
        }
        if accepted {
            ensure!(self.geometry.is_inside(), "an output is not inside");
            for (at, _) in self.geometry.elements() {
                let value = std::mem::replace(&mut self.after[GUARD + at], self.before[GUARD + at]);
                ensure!(!value.widened().is_nan(), "it read poison, into {at}");
            }
        }
        let is_intact = cast_slice::<T, u8>(&self.after) == cast_slice::<T, u8>(&self.before);
        ensure!(is_intact, "it wrote where it must not");
        Ok(())
    }
}

/// What the operands of one call are drawn from.
pub struct Call<'a> {
    pub blas: &'a Handle,
    /// m, n and k.
    pub sizes: [usize; 3],
    /// The members of each batch.
    pub count: usize,
    pub inputs: &'a Inputs,
    pub outputs: RefCell<IterMut<'a, Option<Box<dyn Output>>>>,
    pub rng: RefCell<Rng>,
    /// The geometry of each operand so far.
    pub drawn: RefCell<Vec<Geometry>>,
}

impl<'a> Call<'a> {
    pub fn operands<T: Number>(&'a self) -> Operands<'a, T> {
        Operands(self, PhantomData)
    }

    fn below(&self, limit: usize) -> usize {
        self.rng.borrow_mut().usize(..limit)
    }

    fn one_in(&self, cases: usize) -> bool {
        self.below(cases) == 0
    }

    fn geometry(&self, lengths: &[usize]) -> Geometry {
        let geometry = Geometry::draw(&mut self.rng.borrow_mut(), lengths);
        self.drawn.borrow_mut().push(geometry);
        geometry
    }

    /// A view of `ones` that lies next to one of the guard bands.
    fn read<T: Number, P: Place>(
        &self,
        ones: View<'a, T, 1, P>,
        lengths: &[usize],
    ) -> Result<View<'a, T, 3, P>> {
        let geometry = self.geometry(lengths);
        let start = GUARD + self.below(2) * (MOST_ROOM - geometry.room);
        let room = ones.slice(start..start + geometry.room)?;
        let view = room.strided(geometry.offset, geometry.layout()?)?;
        Ok(if self.one_in(4) { view.conj() } else { view })
    }

    /// A new output, as a view of the vector that `place` makes for it.
    fn write<T: Number, P: Place>(
        &self,
        lengths: &[usize],
        place: impl FnOnce(&'a mut Written<T>) -> Result<ViewMut<'a, T, 1, P>>,
    ) -> Result<ViewMut<'a, T, 3, P>> {
        let geometry = self.geometry(lengths);
        let slot = self.outputs.borrow_mut().next().expect("a slot is free");
        let output: &mut dyn Any = &mut **slot.insert(Box::new(Written::<T>::new(geometry)));
        let whole = place(output.downcast_mut().expect("it was just made"))?;
        let room = whole.slice(GUARD..GUARD + geometry.room)?;
        room.strided(geometry.offset, geometry.layout()?)
    }
}

/// Makes a call's operands of one type. A geometry that makes no view refuses the call.
#[derive(Clone, Copy)]
pub struct Operands<'a, T>(&'a Call<'a>, PhantomData<T>);

impl<'a, T: Number> Operands<'a, T> {
    /// The same for another type.
    pub fn of<U: Number>(self) -> Operands<'a, U> {
        self.0.operands()
    }

    fn input(self, lengths: &[usize]) -> Result<BatchRef<'a, T>> {
        self.0.read(self.0.inputs.of().1.view(), lengths)
    }

    fn output(self, lengths: &[usize]) -> Result<BatchMut<'a, T>> {
        self.0.write(lengths, |output| {
            let device = self.0.blas.stream().upload(&output.before)?;
            Ok(output.device.insert(device).view_mut())
        })
    }

    /// 0, 1 or 2 on the host, or 1 on the device.
    pub fn scalar(self) -> Result<Scalar<'a, T>> {
        match self.0.below(4) {
            3 => self.slot().map(Scalar::Device),
            value => Ok(Scalar::Host(T::nearest(value as f64))),
        }
    }

    pub fn slot(self) -> Result<ScalarRef<'a, T>> {
        self.vec(1)?.at(0)
    }

    pub fn slot_mut(self) -> Result<ScalarMut<'a, T>> {
        self.vec_mut(1)?.at(0)
    }

    pub fn vec(self, len: usize) -> Result<VecRef<'a, T>> {
        self.input(&[len])?.member(0)?.col(0)
    }

    pub fn vec_mut(self, len: usize) -> Result<VecMut<'a, T>> {
        self.output(&[len])?.member(0)?.col(0)
    }

    pub fn mat(self, rows: usize, cols: usize) -> Result<MatRef<'a, T>> {
        self.input(&[rows, cols])?.member(0)
    }

    pub fn mat_mut(self, rows: usize, cols: usize) -> Result<MatMut<'a, T>> {
        self.output(&[rows, cols])?.member(0)
    }

    pub fn batch(self, rows: usize, cols: usize) -> Result<BatchRef<'a, T>> {
        self.input(&[rows, cols, self.0.count])
    }

    pub fn batch_mut(self, rows: usize, cols: usize) -> Result<BatchMut<'a, T>> {
        self.output(&[rows, cols, self.0.count])
    }

    pub fn host(self, rows: usize, cols: usize) -> Result<View<'a, T, 3, OnHost>> {
        let ones = HostVecRef::from(&self.0.inputs.of::<T>().0);
        self.0.read(ones, &[rows, cols, self.0.count])
    }

    pub fn host_mut(self, rows: usize, cols: usize) -> Result<ViewMut<'a, T, 3, OnHost>> {
        self.0.write(&[rows, cols, self.0.count], |output| {
            Ok(HostVecMut::from(&mut output.after))
        })
    }

    pub fn table(self, rows: usize, cols: usize) -> Result<PointerBatch<'a, T>> {
        let batch = self.batch(rows, cols)?;
        let members = (0..self.0.count).rev().map(|index| batch.member(index));
        PointerBatch::new(self.0.blas.stream(), members.collect::<Result<Vec<_>>>()?)
    }

    pub fn table_mut(self, rows: usize, cols: usize) -> Result<PointerBatchMut<'a, T>> {
        let (mut rest, mut members) = (self.batch_mut(rows, cols)?, Vec::new());
        for index in (0..self.0.count).rev() {
            let last;
            (rest, last) = rest.split_members(index)?;
            members.push(last.member(0)?);
        }
        PointerBatchMut::new(self.0.blas.stream(), members)
    }

    pub fn band(self, rows: usize, cols: usize) -> Result<BandRef<'a, T>> {
        let (below, above) = (self.0.below(4), self.0.below(4));
        match self.0.one_in(2) {
            true => BandRef::by_cols(self.mat(below + 1 + above, cols)?, rows, below, above),
            false => BandRef::by_rows(self.mat(rows, below + 1 + above)?, cols, below, above),
        }
    }

    pub fn packed(self, n: usize) -> Result<PackedRef<'a, T>> {
        let packed = PackedRef::col_major(self.vec(n * (n + 1) / 2)?, n)?;
        Ok(if self.0.one_in(2) { packed.t() } else { packed })
    }

    pub fn packed_mut(self, n: usize) -> Result<PackedMut<'a, T>> {
        let packed = PackedMut::col_major(self.vec_mut(n * (n + 1) / 2)?, n)?;
        Ok(if self.0.one_in(2) { packed.t() } else { packed })
    }

    pub fn half(self) -> Triangle {
        [Lower, Upper][self.0.below(2)]
    }

    /// Either triangle of `a`, with or without its diagonal.
    pub fn triangle<S: Structure>(self, a: S) -> Triangular<S::Matrix> {
        match self.0.one_in(3) {
            true => a.unit_triangular(self.half()),
            false => a.triangular(self.half()),
        }
    }

    pub fn pivots(self, n: usize) -> Result<Pivots> {
        Pivots::new(self.0.blas.stream(), self.0.count, n)
    }

    pub fn info(self) -> Result<Info> {
        Info::new(self.0.blas.stream(), self.0.count)
    }
}

impl<'a, T: TestFloat> Operands<'a, T> {
    /// The same for the type of a norm.
    pub fn real(self) -> Operands<'a, T::Real> {
        self.of()
    }
}
