//! Host lists whose length the program chooses, so that a lack of memory must be an error.

use crate::{Cause, Result};

/// [`Iterator::collect`] that returns an error, and doesn't abort, when host memory is full.
pub fn try_collect<T>(items: impl IntoIterator<Item = T>) -> Result<Vec<T>> {
    let mut list = Vec::new();
    try_extend(&mut list, items).map(|()| list)
}

/// [`Extend::extend`] that returns an error, and doesn't abort, when host memory is full.
pub fn try_extend<T>(list: &mut Vec<T>, items: impl IntoIterator<Item = T>) -> Result<()> {
    let mut items = items.into_iter();
    make_room(list, items.size_hint().0)?;
    items.try_for_each(|item| make_room(list, 1).map(|()| list.push(item)))
}

/// Makes room in `list` for `more` items.
#[inline]
pub(crate) fn make_room<T>(list: &mut Vec<T>, more: usize) -> Result<()> {
    list.try_reserve(more).map_err(|_| {
        let len = list.len().saturating_add(more);
        let (place, bytes) = ("host", len.saturating_mul(size_of::<T>()));
        Cause::OutOfMemory { place, bytes }.into()
    })
}

#[cfg(test)]
mod tests {
    use std::iter::{repeat, repeat_n};

    use super::*;

    #[test]
    fn a_list_grows_past_its_size_hint() {
        let mut list = try_collect(0..2).unwrap();
        try_extend(&mut list, (2..99).filter(|_| true)).unwrap();
        assert_eq!(list, Vec::from_iter(0..99));
    }

    #[test]
    fn a_list_past_all_memory_is_an_error() {
        let error = try_collect(repeat_n(0u64, 1 << 57)).unwrap_err();
        let due = format!("no room for {} bytes of host memory", 1u64 << 60);
        assert!(error.to_string().contains(&due), "{error}");
        let mut list = vec![7u64];
        assert!(try_extend(&mut list, repeat(0)).is_err() && list == [7]);
    }
}
