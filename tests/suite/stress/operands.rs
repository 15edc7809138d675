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
    ComplexI8, HostVecMut, HostVecRef, OnDevice, OnHost, Place, Result, Scalar, ScalarMut,
    ScalarRef, Triangular, View, ViewMut,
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

/// Ones between guard bands, on the host and any device. All inputs of a type are views of them.
pub struct Ones<T: Number>(Vec<T>, Option<Buffer<T>>);

/// The [`Ones`] of each type.
pub struct Inputs(Vec<Box<dyn Any>>);

impl Inputs {
    pub fn new(stream: Option<&Stream>) -> Result<Self> {
        fn ones<T: Number>(stream: Option<&Stream>) -> Result<Box<dyn Any>> {
            let mut host = poisoned(MOST_ROOM);
            host[GUARD..][..MOST_ROOM].fill(T::nearest(1.0));
            let device = stream.map(|stream| stream.upload(&host)).transpose()?;
            Ok(Box::new(Ones(host, device)))
        }
        type Maker = fn(Option<&Stream>) -> Result<Box<dyn Any>>;
        let types: &[(_, Maker)] =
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
pub struct Written<T: Number> {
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
    pub stream: Option<&'a Stream>,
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
    pub fn operands<T: Number, P: Side>(&'a self) -> Operands<'a, T, P> {
        Operands(self, PhantomData)
    }

    fn stream(&self) -> &'a Stream {
        self.stream.expect("a call on a device has a stream")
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
}

/// Where operands lie.
pub trait Side: Place + Sized + 'static {
    fn ones<T: Number>(ones: &Ones<T>) -> View<'_, T, 1, Self>;

    fn place<'a, T: Number>(
        call: &Call<'_>,
        output: &'a mut Written<T>,
    ) -> Result<ViewMut<'a, T, 1, Self>>;
}

impl Side for OnHost {
    fn ones<T: Number>(ones: &Ones<T>) -> HostVecRef<'_, T> {
        HostVecRef::from(&ones.0)
    }

    fn place<'a, T: Number>(_: &Call<'_>, output: &'a mut Written<T>) -> Result<HostVecMut<'a, T>> {
        Ok(HostVecMut::from(&mut output.after))
    }
}

impl Side for OnDevice {
    fn ones<T: Number>(ones: &Ones<T>) -> VecRef<'_, T> {
        ones.1.as_ref().expect("they were uploaded").view()
    }

    fn place<'a, T: Number>(call: &Call<'_>, output: &'a mut Written<T>) -> Result<VecMut<'a, T>> {
        let device = call.stream().upload(&output.before)?;
        Ok(output.device.insert(device).view_mut())
    }
}

/// Makes a call's operands of one type. A geometry that makes no view refuses the call.
pub struct Operands<'a, T, P = OnDevice>(&'a Call<'a>, PhantomData<(T, P)>);

impl<T, P> Clone for Operands<'_, T, P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, P> Copy for Operands<'_, T, P> {}

impl<'a, T: Number, P: Side> Operands<'a, T, P> {
    /// The same for another type.
    pub fn of<U: Number>(self) -> Operands<'a, U, P> {
        self.0.operands()
    }

    pub fn on_host(self) -> Operands<'a, T, OnHost> {
        self.0.operands()
    }

    /// A view of ones that lies next to one of the guard bands.
    fn input(self, lengths: &[usize]) -> Result<View<'a, T, 3, P>> {
        let geometry = self.0.geometry(lengths);
        let start = GUARD + self.0.below(2) * (MOST_ROOM - geometry.room);
        let room = P::ones(self.0.inputs.of()).slice(start..start + geometry.room)?;
        let view = room.strided(geometry.offset, geometry.layout()?)?;
        Ok(if self.0.one_in(4) { view.conj() } else { view })
    }

    fn output(self, lengths: &[usize]) -> Result<ViewMut<'a, T, 3, P>> {
        let geometry = self.0.geometry(lengths);
        let slot = self.0.outputs.borrow_mut().next().expect("a slot is free");
        let output: &mut dyn Any = &mut **slot.insert(Box::new(Written::<T>::new(geometry)));
        let whole = P::place(self.0, output.downcast_mut().expect("it was just made"))?;
        let room = whole.slice(GUARD..GUARD + geometry.room)?;
        room.strided(geometry.offset, geometry.layout()?)
    }

    /// 0, 1 or 2.
    pub fn value(self) -> T {
        T::nearest(self.0.below(3) as f64)
    }

    /// Puts what a routine returned into an output, so that it is checked too.
    pub fn returned(self, value: T) -> Result<()> {
        self.on_host().vec_mut(1)?.assign(&[value][..])
    }

    pub fn vec(self, len: usize) -> Result<View<'a, T, 1, P>> {
        self.input(&[len])?.member(0)?.col(0)
    }

    pub fn vec_mut(self, len: usize) -> Result<ViewMut<'a, T, 1, P>> {
        self.output(&[len])?.member(0)?.col(0)
    }

    pub fn mat(self, rows: usize, cols: usize) -> Result<View<'a, T, 2, P>> {
        self.input(&[rows, cols])?.member(0)
    }

    pub fn mat_mut(self, rows: usize, cols: usize) -> Result<ViewMut<'a, T, 2, P>> {
        self.output(&[rows, cols])?.member(0)
    }

    pub fn batch(self, rows: usize, cols: usize) -> Result<View<'a, T, 3, P>> {
        self.input(&[rows, cols, self.0.count])
    }

    pub fn batch_mut(self, rows: usize, cols: usize) -> Result<ViewMut<'a, T, 3, P>> {
        self.output(&[rows, cols, self.0.count])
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
}

impl<'a, T: Number> Operands<'a, T> {
    /// 0, 1 or 2 on the host, or 1 on the device.
    pub fn scalar(self) -> Result<Scalar<'a, T>> {
        match self.0.one_in(4) {
            true => self.slot().map(Scalar::Device),
            false => Ok(Scalar::Host(self.value())),
        }
    }

    pub fn slot(self) -> Result<ScalarRef<'a, T>> {
        self.vec(1)?.at(0)
    }

    pub fn slot_mut(self) -> Result<ScalarMut<'a, T>> {
        self.vec_mut(1)?.at(0)
    }

    pub fn table(self, rows: usize, cols: usize) -> Result<PointerBatch<'a, T>> {
        let batch = self.batch(rows, cols)?;
        let members = (0..self.0.count).rev().map(|index| batch.member(index));
        PointerBatch::new(self.0.stream(), members.collect::<Result<Vec<_>>>()?)
    }

    pub fn table_mut(self, rows: usize, cols: usize) -> Result<PointerBatchMut<'a, T>> {
        let (mut rest, mut members) = (self.batch_mut(rows, cols)?, Vec::new());
        for index in (0..self.0.count).rev() {
            let last;
            (rest, last) = rest.split_members(index)?;
            members.push(last.member(0)?);
        }
        PointerBatchMut::new(self.0.stream(), members)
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

    pub fn pivots(self, n: usize) -> Result<Pivots> {
        Pivots::new(self.0.stream(), self.0.count, n)
    }

    pub fn info(self) -> Result<Info> {
        Info::new(self.0.stream(), self.0.count)
    }
}

impl<'a, T: TestFloat, P: Side> Operands<'a, T, P> {
    /// The same for the type of a norm.
    pub fn real(self) -> Operands<'a, T::Real, P> {
        self.of()
    }
}
