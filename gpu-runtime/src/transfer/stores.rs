//! Filling memory that the card is about to read.
//!
//! The card reads what lies in a core's own cache at about half the link's speed.

/// Where a copy on the CPU leaves what it writes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stores {
    Cached,
    /// In memory, on x86-64.
    Uncached,
}

impl Stores {
    /// # Safety
    /// As for [`std::ptr::copy_nonoverlapping`], and the bytes are initialised. Nothing touches those
    /// written until this thread has called [`fence`](Self::fence).
    pub unsafe fn copy(self, from: *const u8, to: *mut u8, bytes: usize) {
        // SAFETY: the caller vouches for both sides.
        unsafe {
            match self {
                #[cfg(target_arch = "x86_64")]
                Self::Uncached if bytes >= 4 * x86::LINE => x86::copy(from, to, bytes),
                _ => to.copy_from_nonoverlapping(from, bytes),
            }
        }
    }

    pub fn fence(self) {
        #[cfg(target_arch = "x86_64")]
        if self == Self::Uncached {
            // SAFETY: every x86-64 has SSE.
            unsafe { std::arch::x86_64::_mm_sfence() };
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{__m128i, _MM_HINT_T1, _mm_prefetch, _mm_stream_si128};

    pub const LINE: usize = 64;
    /// How far ahead the source is fetched. The processor's own fetching stops at each page.
    const AHEAD: usize = 2048;

    /// # Safety
    /// As for [`Stores::copy`](super::Stores::copy), and there is at least a line to copy.
    pub unsafe fn copy(from: *const u8, to: *mut u8, bytes: usize) {
        let start = to.addr().wrapping_neg() % LINE;
        let end = bytes - (bytes - start) % LINE;
        // SAFETY: the three parts tile the bytes, and the middle is whole, aligned lines of `to`. A
        // prefetch may name any address.
        unsafe {
            to.copy_from_nonoverlapping(from, start);
            for at in (start..end).step_by(LINE) {
                _mm_prefetch::<_MM_HINT_T1>(from.wrapping_add(at + AHEAD).cast());
                let line = from.add(at).cast::<[__m128i; 4]>().read_unaligned();
                for (index, part) in line.into_iter().enumerate() {
                    _mm_stream_si128(to.add(at).cast::<__m128i>().add(index), part);
                }
            }
            to.add(end)
                .copy_from_nonoverlapping(from.add(end), bytes - end);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uncached_stores_write_exactly_their_bytes_at_any_alignment() {
        let mut rng = fastrand::Rng::with_seed(11);
        let source = Vec::from_iter((0..1100).map(|_| rng.u8(1..)));
        for _ in 0..3000 {
            let (from, to, len) = (rng.usize(..64), rng.usize(..64), rng.usize(..1000));
            let (mut found, mut expected) = ([0; 1100], [0; 1100]);
            expected[to..][..len].copy_from_slice(&source[from..][..len]);
            // SAFETY: both ranges are inside their arrays.
            unsafe {
                Stores::Uncached.copy(source[from..].as_ptr(), found[to..].as_mut_ptr(), len)
            };
            Stores::Uncached.fence();
            assert_eq!(found, expected);
        }
    }
}
