//! Copies between the host and the device, and within the device, in every layout.

use std::thread;

use conformance::prelude::*;
use cublas::{HostVecMut, HostVecRef, View};

use super::delay;

pub fn trials(suite: &mut Suite) {
    suite.cases("small", for_types!(small: u8, f32, Complex64));
    suite.test("staged_in_every_layout", staged);
    suite.test("staged_on_many_threads_at_once", staged_at_once);
    suite.test("staged_one_after_another", staged_in_a_row);
    suite.test("host_memory_is_free_on_return", finished_on_return);
    suite.test("a_transfer_hands_its_memory_back", asynchronous);
    suite.test("wrong_shapes_are_refused", wrong_shapes);
}

/// A layout over a buffer of its own, with a few elements to spare at each end.
#[derive(Clone, Copy, Debug)]
struct Side {
    start: usize,
    layout: Layout<3>,
    len: usize,
}

impl Side {
    fn new(case: &Case, storage: Storage, shape @ [rows, cols, _]: [usize; 3]) -> Outcome<Self> {
        let [down, across] = storage.strides(rows, cols, &mut case.rng());
        let member = Layout::new([rows, cols], [down, across])?.span().len() as isize;
        let step = case.rng().choice([member, member, member + 3, -member]);
        let layout = Layout::new(shape, [down, across, step.unwrap_or(member)])?;
        let start = 3 + layout.span().start.unsigned_abs();
        let len = layout.span().len() + 6;
        case.note(format_args!("{storage:?} {layout:?}"));
        Ok(Self { start, layout, len })
    }

    fn offsets(self) -> impl Iterator<Item = usize> {
        let [rows, cols, count] = self.layout.shape().map(|len| len as isize);
        let [down, across, step] = self.layout.strides();
        let columns = (0..count).flat_map(move |m| (0..cols).map(move |j| m * step + j * across));
        let entries = columns.flat_map(move |top| (0..rows).map(move |i| top + i * down));
        entries.map(move |offset| self.start.wrapping_add_signed(offset))
    }
}

/// A copy from one side to the other, and the whole buffer that it should leave.
struct Copying<T> {
    from: Side,
    to: Side,
    conjugate: bool,
    source: Vec<T>,
    blank: Vec<T>,
    due: Vec<T>,
}

impl<T: Number> Copying<T> {
    fn new(
        case: &Case,
        storages: [Storage; 2],
        shape: [usize; 3],
        conjugate: bool,
    ) -> Outcome<Self> {
        let (from, to) = (
            Side::new(case, storages[0], shape)?,
            Side::new(case, storages[1], shape)?,
        );
        let value = |n: usize| T::nearest(Complex64::new((n % 251 + 1) as f64, n as f64));
        let (source, blank) = (
            Vec::from_iter((0..from.len).map(value)),
            vec![T::zeroed(); to.len],
        );
        let mut due = blank.clone();
        for (from, to) in from.offsets().zip(to.offsets()) {
            due[to] = if conjugate {
                source[from].conjugate()
            } else {
                source[from]
            };
        }
        Ok(Self {
            from,
            to,
            conjugate,
            source,
            blank,
            due,
        })
    }

    fn read<'a, P: cublas::Place>(&self, whole: View<'a, T, 1, P>) -> Outcome<View<'a, T, 3, P>> {
        let view = whole.strided(self.from.start, self.from.layout)?;
        Ok(if self.conjugate { view.conj() } else { view })
    }

    fn check(&self, what: &str, found: &[T]) -> Outcome {
        let wrong = found.iter().zip(&self.due).position(|(a, b)| a != b);
        ensure!(wrong.is_none(), "{what} left a wrong element at {wrong:?}");
        Ok(())
    }

    fn blocking(&self, stream: &Stream) -> Outcome {
        let Side { start, layout, .. } = self.to;
        let mut target = stream.upload(&self.blank)?;
        let from = self.read(HostVecRef::from(&self.source))?;
        target.strided_mut(start, layout)?.copy_from(from)?;
        self.check("an upload", &target.to_vec()?)?;

        let (source, mut target) = (stream.upload(&self.source)?, self.blank.clone());
        let to = HostVecMut::from(&mut target).strided(start, layout)?;
        self.read(source.view())?.copy_to(to)?;
        self.check("a download", &target)
    }

    fn queued(&self, stream: &Stream) -> Outcome {
        let (from, Side { start, layout, len }) = (self.from, self.to);
        let source = stream.upload(&self.source)?;
        let mut target = stream.upload(&self.blank)?;
        stream.copy(
            self.read(source.view())?,
            target.strided_mut(start, layout)?,
        )?;
        self.check("a device copy", &target.to_vec()?)?;

        let mut host = stream.device().pinned(len.max(from.len))?;
        host[..from.len].copy_from_slice(&self.source);
        target.fill(T::zeroed())?;
        let to = target.strided_mut(start, layout)?;
        let mut host = stream
            .upload_strided_async(host, from.start, from.layout, to)?
            .wait()?;
        self.check("an asynchronous upload", &target.to_vec()?)?;

        host.fill(T::zeroed());
        let transfer =
            stream.download_strided_async(self.read(source.view())?, host, start, layout)?;
        self.check("an asynchronous download", &transfer.wait()?)
    }
}

fn small<T: Number>(case: &mut Case) -> Outcome {
    let [rows, cols] = case.sizes(["rows", "cols"], 24);
    let shape = [rows, cols, case.pick("count", &[0, 1, 1, 2, 3])];
    let storages = ["from", "to"].map(|side| case.pick(side, Storage::ALL));
    let copying = Copying::<T>::new(case, storages, shape, case.flag("conjugate"))?;
    copying.blocking(&case.stream)?;
    match copying.conjugate {
        true => Ok(()),
        false => copying.queued(&case.stream),
    }
}

/// Each copy is about 9 MiB, which is enough for several threads.
fn staged(case: &mut Case) -> Outcome {
    let (all, columns) = (&Storage::ALL[..8], Storage::ColumnMajor);
    let mixed = (0..all.len()).map(|i| [all[i], all[(i + 3) % all.len()]]);
    let alike = [[columns; 2], [Storage::PaddedRows; 2], [columns; 2]];
    let pairs = alike.into_iter().chain(mixed).enumerate();
    for (turn, storages) in pairs.take(if sanitizing() { 3 } else { usize::MAX }) {
        let shape = [[601, 997, 1], [200_003, 3, 1], [31, 33, 587]][turn % 3];
        Copying::<Complex64>::new(case, storages, shape, turn % 4 == 2)?.blocking(&case.stream)?;
    }
    Ok(())
}

/// Together they want more pinned chunks than there are.
fn staged_at_once(case: &mut Case) -> Outcome {
    let device = case.stream.device();
    let round_trip = |seed: u32| {
        let data = Vec::from_iter((0..10_000_019 + seed).map(|n| n ^ seed << 28));
        ensure!(device.stream()?.upload(&data)?.to_vec()? == data);
        Ok(())
    };
    thread::scope(|scope| {
        let threads = [1, 2, 3, 4].map(|seed| scope.spawn(move || round_trip(seed)));
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().expect("it doesn't panic"))
    })
}

/// Copies so short that they may end before a thread has woken, and one that fills whole chunks. Each
/// starts at any byte, and differs from the last in every one.
fn staged_in_a_row(case: &mut Case) -> Outcome {
    const LONG: usize = 70 << 20;
    let data = Vec::from_iter((0..LONG + 200).map(|n| (n % 251) as u8));
    let mut memory = case.stream.zeros::<u8>(LONG)?;
    for turn in 0..if sanitizing() { 4 } else { 200 } {
        let len = match turn {
            2 => LONG,
            _ => case.rng().usize(2 << 20..5 << 20),
        };
        let sent = &data[turn..][..len];
        memory.slice_mut(..len)?.copy_from(sent)?;
        ensure!(memory.slice(..len)?.to_vec()? == sent, "{len} bytes");
    }
    Ok(())
}

fn finished_on_return(case: &mut Case) -> Outcome {
    let stream = &case.stream;
    for len in [5, 10_000, 300_000, 3 << 20] {
        let (mut ordinary, mut pinned) = (vec![0.0f32; len], stream.device().pinned::<f32>(len)?);
        for host in [&mut ordinary[..], &mut pinned[..]] {
            host.fill(1.0);
            delay(stream)?;
            let x = stream.upload(host)?;
            host.fill(2.0);
            delay(stream)?;
            x.copy_to(&mut *host)?;
            ensure!(host.iter().all(|value| *value == 1.0), "{len} elements");
        }
    }
    Ok(())
}

fn asynchronous(case: &mut Case) -> Outcome {
    let (stream, home) = (&case.stream, case.stream.device().stream()?);
    let (mut x, mut host) = (home.zeros::<i32>(6)?, stream.device().pinned(6)?);
    host.copy_from_slice(&[1, 2, 3, 4, 5, 6]);
    delay(stream)?;
    let upload = stream.upload_async(host, x.col_major_mut(2, 3)?)?;
    assert_eq!(x.to_vec()?, [1, 2, 3, 4, 5, 6]);
    assert!(upload.is_finished()?);

    let refusal = stream.download_async(x.slice(1..)?, upload.wait()?).err();
    let host = refusal.context("six elements took five")?.value;
    let host = stream.download_async(x.row_major(2, 3)?, host)?.wait()?;
    assert_eq!(*host, [1, 4, 2, 5, 3, 6]);

    delay(stream)?;
    drop(stream.upload_async(host, &mut x)?);
    assert_eq!(x.to_vec()?, [1, 4, 2, 5, 3, 6]);
    Ok(())
}

fn wrong_shapes(case: &mut Case) -> Outcome {
    let x = case.vector("x", 4).unconjugated().input::<Complex32>()?;
    let mut y = case.vector("y", 4).output::<Complex32>()?;
    let mut host = [Complex32::ZERO; 5];
    refused(
        y.view_mut().copy_from(&host),
        &["copy_from", "5 elements", "4 elements"],
    )?;
    refused(
        x.view().copy_to(&mut host),
        &["copy_to", "5 elements", "4 elements"],
    )?;
    refused(
        case.stream.copy(x.view().slice(1..)?, y.view_mut()),
        &["3 elements"],
    )?;
    refused(
        case.stream.copy(x.view().conj(), y.view_mut()),
        &["conjugated"],
    )
}
