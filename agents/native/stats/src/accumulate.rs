//! Adds recorded traces to a group's sums.

use curverig_vectors::{Register, with_register};
use rayon::prelude::*;

use crate::lookahead::Lookahead;
use crate::narrow::{MOST_TRACES, NarrowSums, PIECE, STRIDE};
use crate::pieces;

/// Traces that touch the sums together.
const BLOCK: usize = 8;

/// `sums` holds the group's planes one after the other, each as long as a trace.
pub fn add_traces(sums: &mut [i64], samples: usize, traces: &[&[i16]]) {
    let pieces = pieces(sums, samples, PIECE).into_par_iter().enumerate();
    pieces.for_each_init(NarrowSums::new, |narrow, (index, mut planes)| {
        for traces in traces.chunks(MOST_TRACES) {
            with_register!(R => add_piece::<R>(&mut planes, narrow, traces, index * PIECE));
        }
    });
}

#[inline(always)]
fn add_piece<R: Register>(
    planes: &mut [&mut [i64]],
    narrow: &mut NarrowSums,
    traces: &[&[i16]],
    start: usize,
) {
    let [s1, s2, higher @ ..] = planes else { unreachable!("two planes or more") };
    let (length, ahead) = (s1.len(), Lookahead::new(traces, start, PIECE, BLOCK));
    let mut piece = Piece { start, length, narrow, higher, ahead };
    let rest = piece.add_blocks::<R, BLOCK>(traces);
    let rest = piece.add_blocks::<R, 4>(rest);
    let rest = piece.add_blocks::<R, 2>(rest);
    piece.add_blocks::<R, 1>(rest);
    narrow.move_to::<R>(s1, s2);
}

struct Piece<'a, 'b> {
    start: usize,
    length: usize,
    narrow: &'a mut NarrowSums,
    /// Empty for first order.
    higher: &'a mut [&'b mut [i64]],
    ahead: Lookahead<'a>,
}

impl Piece<'_, '_> {
    /// Adds N traces at a time. Returns those left over.
    #[inline(always)]
    fn add_blocks<'a, R: Register, const N: usize>(&mut self, traces: &'a [&'a [i16]]) -> &'a [&'a [i16]] {
        let (blocks, rest) = traces.as_chunks::<N>();
        let whole = self.length - self.length % STRIDE;
        for block in blocks {
            let block = cut(block, self.start, self.length);
            for at in (0..whole).step_by(STRIDE) {
                self.ahead.fetch(N * STRIDE);
                self.add_stride::<R, N>(cut(&block, at, STRIDE), at, STRIDE);
            }
            if whole < self.length {
                let mut padded = [[0; STRIDE]; N];
                for (end, trace) in padded.iter_mut().zip(block) {
                    end[..self.length - whole].copy_from_slice(&trace[whole..]);
                }
                self.add_stride::<R, N>(padded.each_ref().map(|end| &end[..]), whole, self.length - whole);
            }
        }
        rest
    }

    #[inline(always)]
    fn add_stride<R: Register, const N: usize>(&mut self, traces: [&[i16]; N], at: usize, length: usize) {
        self.narrow.add::<R, N>(traces, at);
        if let [s3, s4, s3_carried, s4_carried] = self.higher {
            let (s3, s4) = (&mut s3[at..][..length], &mut s4[at..][..length]);
            let carried = (&mut s3_carried[at..][..length], &mut s4_carried[at..][..length]);
            add_higher_powers(s3, s4, carried.0, carried.1, cut(&traces, 0, length));
        }
    }
}

/// The loops here vectorise only if the compiler can see that every slice has one length.
#[inline(always)]
fn cut<'a, const N: usize>(traces: &[&'a [i16]; N], start: usize, length: usize) -> [&'a [i16]; N] {
    let mut parts = *traces;
    for part in &mut parts {
        *part = &part[start..][..length];
    }
    parts
}

#[inline(always)]
fn add_higher_powers<const N: usize>(
    s3: &mut [i64],
    s4: &mut [i64],
    s3_carried: &mut [i64],
    s4_carried: &mut [i64],
    traces: [&[i16]; N],
) {
    for at in 0..s3.len() {
        // Eight fourth powers of 16 bits just fit.
        let (mut cubes, mut fourths) = (0_i64, 0_u64);
        for trace in traces {
            let x = i32::from(trace[at]);
            cubes += i64::from(x * x) * i64::from(x);
            fourths += u64::from((x * x) as u32).pow(2);
        }
        s3[at] += cubes & 0xffff_ffff;
        s4[at] += (fourths & 0xffff_ffff) as i64;
        s3_carried[at] += cubes >> 32;
        s4_carried[at] += (fourths >> 32) as i64;
    }
}
