//! Random shapes, strides and offsets, sensible or not, and the views that they make.

use conformance::Choices;
use conformance::prelude::*;
use cublas::{HostVecMut, HostVecRef};
use fastrand::Rng;

/// The most elements that a view is given to lie in.
pub const MOST_ROOM: usize = 1 << 18;

/// The arguments of `strided`, and the length of the vector that it is called on.
#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    pub room: usize,
    pub offset: usize,
    pub shape: [usize; 3],
    strides: [isize; 3],
}

impl Geometry {
    /// Mostly a nested layout with one to three `lengths` that nearly fills its room, with now and
    /// then a number that is slightly or wildly wrong.
    pub fn draw(rng: &mut Rng, lengths: &[usize]) -> Self {
        let mut shape = [1; 3];
        shape[..lengths.len()].copy_from_slice(lengths);
        let mut axes = [0, 1, 2];
        rng.shuffle(&mut axes);
        let (mut strides, mut next, mut below, mut span) = ([0; 3], 1, 0, 0);
        for axis in axes {
            next += rng.usize(..4) / 3;
            let (reach, backwards) = (next * shape[axis].saturating_sub(1), rng.u8(..6) == 0);
            strides[axis] = if backwards {
                -(next as isize)
            } else {
                next as isize
            };
            below += if backwards { reach } else { 0 };
            span += reach;
            next *= shape[axis].max(1);
        }
        let (before, after) = (rng.usize(..5), rng.usize(..5));
        let (room, mut offset) = (MOST_ROOM.min(before + span + 1 + after), before + below);
        let wild = [1 << 31, 1 << 32, 1 << 62, isize::MAX, isize::MIN, -1][rng.usize(..6)];
        let (axis, nudge) = (rng.usize(..lengths.len()), rng.isize(-6..=6));
        match rng.u8(..40) {
            0 => offset = wild as usize,
            1 => shape[axis] = wild as usize,
            2 => strides[axis] = wild,
            3 | 4 => offset = offset.wrapping_add_signed(nudge),
            5 => shape[axis] = shape[axis].wrapping_add_signed(nudge),
            6 | 7 => strides[axis] = nudge,
            _ => {}
        }
        Self {
            room,
            offset,
            shape,
            strides,
        }
    }

    pub fn layout(&self) -> cublas::Result<Layout<3>> {
        Layout::new(self.shape, self.strides)
    }

    /// Whether every element is inside, by arithmetic that can't wrap.
    pub fn is_inside(&self) -> bool {
        let mut ends = [self.offset as i128; 2];
        for (len, stride) in self.shape.into_iter().zip(self.strides) {
            let end = &mut ends[usize::from(stride > 0)];
            *end = end.saturating_add((len as i128 - 1) * stride as i128);
        }
        self.shape.contains(&0) || (ends[0] >= 0 && ends[1] < self.room as i128)
    }

    /// The place of each element of a geometry that is inside, and whether it is on a diagonal.
    pub fn elements(&self) -> impl Iterator<Item = (usize, bool)> {
        let ([m, n, count], [down, across, next]) = (self.shape, self.strides);
        let is_empty = self.shape.contains(&0);
        (0..if is_empty { 0 } else { m * n * count }).map(move |at| {
            let [i, j, k] = [at % m, at / m % n, at / m / n].map(|index| index as isize);
            let distance = i * down + j * across + k * next;
            (self.offset.wrapping_add_signed(distance), i == j)
        })
    }
}

pub fn size(rng: &mut Rng) -> usize {
    [0, 1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 16, 17, 33][rng.usize(..15)]
}

pub fn views(choices: &mut Choices) -> Outcome {
    let mut rng = choices.rng().fork();
    let (mut memory, mut last_writer) = (vec![0u8; MOST_ROOM], vec![usize::MAX; MOST_ROOM]);
    let (mut readable, mut writable) = (0, 0);
    for case in 0..1_000_000 {
        let shape = [size(&mut rng), rng.usize(..5), rng.usize(..4)];
        let geometry = Geometry::draw(&mut rng, &shape);
        let memory = &mut memory[..geometry.room];
        let (Ok(layout), offset) = (geometry.layout(), geometry.offset) else {
            continue;
        };
        if HostVecRef::from(&*memory).strided(offset, layout).is_ok() {
            ensure!(geometry.is_inside(), "{geometry:?} can be read");
            readable += 1;
        }
        if HostVecMut::from(memory).strided(offset, layout).is_ok() {
            ensure!(geometry.is_inside(), "{geometry:?} can be written");
            for (at, _) in geometry.elements() {
                ensure!(last_writer[at] != case, "{geometry:?} repeats an element");
                last_writer[at] = case;
            }
            writable += 1;
        }
    }
    ensure!(500_000 < writable && writable < readable && readable < 950_000);
    Ok(())
}
