use std::arch::x86_64::*;
use std::mem::transmute;

use crate::choice::with_avx2;
use crate::register::{Register, methods};

impl Register for __m256i {
    #[inline(always)]
    fn compiled<R>(work: impl FnOnce() -> R) -> R {
        unsafe { with_avx2(work) }
    }

    #[inline(always)]
    fn splat(value: u32) -> Self {
        unsafe { _mm256_set1_epi32(value as i32) }
    }

    methods! {
        and(a, b) => _mm256_and_si256(a, b);
        or(a, b) => _mm256_or_si256(a, b);
        xor(a, b) => _mm256_xor_si256(a, b);
        add(a, b) => _mm256_add_epi32(a, b);
        sub(a, b) => _mm256_sub_epi32(a, b);
        mul(a, b) => _mm256_mullo_epi32(a, b);
        mul_high(a, b) => {
            let even = _mm256_srli_epi64::<32>(_mm256_mul_epu32(a, b));
            let odd = _mm256_mul_epu32(_mm256_srli_epi64::<32>(a), _mm256_srli_epi64::<32>(b));
            _mm256_blend_epi32::<0xaa>(even, odd)
        };
        shl(a, counts) => _mm256_sllv_epi32(a, counts);
        shr(a, counts) => _mm256_srlv_epi32(a, counts);
        sar(a, counts) => _mm256_srav_epi32(a, counts);
        zeros(a) => _mm256_srli_epi32::<31>(_mm256_cmpeq_epi32(a, Self::splat(0)));
        // Each byte is tallied apart, by looking up its two nibbles.
        tally(tally, value) => {
            let weights = _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
            let nibbles = Self::splat(0x0f0f_0f0f);
            let low = _mm256_shuffle_epi8(weights, value.and(nibbles));
            let high = _mm256_shuffle_epi8(weights, _mm256_srli_epi32::<4>(value).and(nibbles));
            _mm256_add_epi8(tally, _mm256_add_epi8(low, high))
        };
    }

    #[inline(always)]
    fn any(self) -> bool {
        unsafe { _mm256_testz_si256(self, self) == 0 }
    }

    #[inline(always)]
    fn add_tallies(bytes: &mut [u8; 32], tallies: &[Self]) {
        let ones = Self::splat(0x0001_0001);
        let (a, b) = (tallies[0].byte_sums().dot(ones), tallies[1].byte_sums().dot(ones));
        let (c, d) = (tallies[2].byte_sums().dot(ones), tallies[3].byte_sums().dot(ones));
        unsafe {
            // Packing works within each 128 bits, so the numbers need putting back in order.
            let packed = _mm256_packus_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d));
            let added = _mm256_permutevar8x32_epi32(packed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
            *bytes = transmute::<__m256i, [u8; 32]>(_mm256_adds_epu8(__m256i::load(bytes), added));
        }
    }

    methods! {
        add_halves(a, b) => _mm256_add_epi16(a, b);
        low_products(a, b) => _mm256_mullo_epi16(a, b);
        high_products(a, b) => _mm256_mulhi_epi16(a, b);
        dot(a, b) => _mm256_madd_epi16(a, b);
        byte_sums(a) => _mm256_maddubs_epi16(a, _mm256_set1_epi8(1));
        with_high_halves(a, b) => _mm256_blend_epi16::<0xaa>(a, b);
    }

    #[inline(always)]
    fn zip(self, odd: Self) -> [Self; 2] {
        unsafe {
            let (low, high) = (_mm256_unpacklo_epi32(self, odd), _mm256_unpackhi_epi32(self, odd));
            [_mm256_permute2x128_si256::<0x20>(low, high), _mm256_permute2x128_si256::<0x31>(low, high)]
        }
    }

    #[inline(always)]
    fn unzip(self, next: Self) -> [Self; 2] {
        unsafe {
            let (a, b) = (_mm256_castsi256_ps(self), _mm256_castsi256_ps(next));
            [
                _mm256_permute4x64_epi64::<0xd8>(_mm256_castps_si256(_mm256_shuffle_ps::<0x88>(a, b))),
                _mm256_permute4x64_epi64::<0xd8>(_mm256_castps_si256(_mm256_shuffle_ps::<0xdd>(a, b))),
            ]
        }
    }
}
