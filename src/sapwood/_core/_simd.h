/* Vector primitives. The compiler's target picks the form, and all forms give the same bits.
 * _simd.pxd says what each one does.
 */
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef _MSC_VER
#pragma fp_contract(off) /* before 2022, /fp:precise allowed fused multiply-adds */
#endif

#define TOP_BIT 0x80000000u
#define LOW_BITS 0x7fffffffu
#define EXPONENT_BITS 0x7ff0000000000000ull
#define PRIMITIVE static inline

/* What this processor and its operating system can run, whatever the compiler's target. */
#if defined(SAPWOOD_X86_BUILDS) && defined(_MSC_VER)
__declspec(dllimport) int __stdcall IsProcessorFeaturePresent(unsigned long feature);
#define HAS_AVX2 (IsProcessorFeaturePresent(40) != 0)
#define HAS_AVX512 (IsProcessorFeaturePresent(41) != 0)
#elif defined(SAPWOOD_X86_BUILDS)
#define HAS(feature) __builtin_cpu_supports(feature)
#define HAS_AVX2 (HAS("avx2") && HAS("bmi") && HAS("bmi2"))
#define HAS_AVX512 (HAS_AVX2 && HAS("avx512vl") && HAS("avx512dq") && HAS("avx512bw"))
#else
#define HAS_AVX2 0
#define HAS_AVX512 0
#endif

#ifdef __GNUC__ /* without the asm, gcc drops a function that only prefetches */
#define PREFETCH(address, level) \
    do { __builtin_prefetch(address, 0, level); __asm__ volatile(""); } while (0)
#else
#define PREFETCH(address, level) ((void)0)
#endif
#define prefetch(address) PREFETCH(address, 3)
#define prefetch_far(address) PREFETCH(address, 1)

/* Doubling an entry drops its top bit. With a constant shift, gcc takes three instructions. */
static unsigned doubling;
#define UNIT(lane) (units + (uint32_t)(lists[lane][at] << doubling))
#define ROW(lane) (units + 2 * (size_t)rows[lane])
#define PAIR(lane) ((const double *)(firsts[lane] + offset))
#define FIELD(lane) (*(const double *)(row + offsets[lane]))
#define EACH(lane) (*(const double *)(firsts[lane] + offsets[lane]))
#define CELL(lane) (*(const double *)(first + rows[lane] * stride))
#define ITEM(at) \
    (width == 1   ? ((const uint8_t *)table)[at] \
     : width == 2 ? ((const uint16_t *)table)[at] \
                  : ((const uint32_t *)table)[at])
#define FOUR(AT, lane) _mm256_setr_pd(AT(lane), AT(lane + 1), AT(lane + 2), AT(lane + 3))

/* A gather or a compress waits for the register that it writes. So each is written here to start
 * from its own input, under a mask that the compiler cannot see through. */

/* In an exchange of words i and i ^ distance, the bit of i that tells which gets the larger. */
#define UPPER(distance) ((distance) & ~((distance) >> 1))

#if defined(__AVX512F__) /* ------------------------------------------------------------------ */
#include <immintrin.h>
enum { LANES = 8, WORDS = 16, SHORTS = 32 };
typedef __m512d Reals;
typedef __mmask8 Mask;
typedef __m512i Words, Shorts;
#define ON_REALS(name) _mm512_##name##_pd
#define ON_WORDS(name) _mm512_##name##_epi32
#define ON_SHORTS(name) _mm512_##name##_epi16
#define COMPARE(a, b, how) _mm512_cmp_pd_mask(a, b, how)
#define both(a, b) ((Mask)((a) & (b)))
#define either(a, b) ((Mask)((a) | (b)))
#define mask_bits(mask) ((unsigned)(mask))
#define choose(mask, yes, no) _mm512_mask_blend_pd(mask, no, yes)
#define is_flagged(entries) ((Mask)top_bits(load_words(entries)))
#define total(a) _mm512_reduce_add_pd(a)
#define greatest(a) _mm512_reduce_max_pd(a)
#define least(a) _mm512_reduce_min_pd(a)
#define load_words(from) _mm512_loadu_si512(from)
#define store_words(to, a) _mm512_storeu_si512(to, a)
#define top_bits(a) ((unsigned)_mm512_cmplt_epi32_mask(a, _mm512_setzero_si512()))
#define greater_bits(a, b) ((unsigned)_mm512_cmpgt_epi32_mask(a, b))
#define equal_bits(a, b) ((unsigned)_mm512_cmpeq_epi32_mask(a, b))
#define least_word(a) ((uint32_t)_mm512_reduce_min_epi32(a))
#define greatest_word(a) ((uint32_t)_mm512_reduce_max_epi32(a))
#define STEPS _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
#define lane_numbers() _mm512_setr_pd(0, 1, 2, 3, 4, 5, 6, 7)
#define GATHER(table, at, width) \
    _mm512_mask_i32gather_epi32(at, _mm512_cmpge_epi32_mask(at, _mm512_setzero_si512()), \
                                at, table, width)
#define choose_words(bits, yes, no) _mm512_mask_blend_epi32((__mmask16)(bits), no, yes)
#define permute(a, from) _mm512_permutexvar_epi32(from, a)
#define and_words(a, b) _mm512_and_si512(a, b)
#define has_bit(a, b) _mm512_test_epi64_mask(_mm512_castpd_si512(a), _mm512_castpd_si512(b))
#define first_lane(a) _mm512_cvtsd_f64(a)
#define LOAD_BYTES(from) _mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)(from)))
#define LOAD_SHORTS(from) _mm512_cvtepu16_epi32(_mm256_loadu_si256((const __m256i *)(from)))
#define sum_words(a) ((uint32_t)_mm512_reduce_add_epi32(a))
#define keep_equal(a, b, c) _mm512_maskz_mov_epi32(_mm512_cmpeq_epi32_mask(a, b), c)
#define load_wholes(from) _mm512_cvtepi32_pd(_mm256_loadu_si256((const __m256i *)(from)))
#define has_lower_bits(a, b) _mm512_cmplt_epu64_mask(_mm512_castpd_si512(a), _mm512_castpd_si512(b))
#define replace_short(a, old, b) _mm512_mask_mov_epi16(a, _mm512_cmpeq_epi16_mask(a, old), b)
#define store_as_shorts(to, a) \
    _mm_storeu_si128((__m128i *)(to), _mm256_cvtepi32_epi16(_mm512_cvttpd_epi32(a)))

#define add_if(mask, a, b) _mm512_mask_add_pd(a, mask, a, b)
PRIMITIVE Words pack_words(Words a, unsigned chosen) {
    return _mm512_mask_compress_epi32(a, (__mmask16)chosen, a);
}
PRIMITIVE void store_pairs(double *to, Reals a, Reals b) {
    _mm512_storeu_pd(to, _mm512_permutex2var_pd(a, _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11), b));
    _mm512_storeu_pd(to + 8,
                     _mm512_permutex2var_pd(a, _mm512_setr_epi64(4, 12, 5, 13, 6, 14, 7, 15), b));
}
PRIMITIVE Reals join(__m256d a, __m256d b) {
    return _mm512_insertf64x4(_mm512_castpd256_pd512(a), b, 1);
}
#define UNZIP(AT, n_lanes) \
    __m256d a = _mm256_loadu2_m128d(AT(2), AT(0)), b = _mm256_loadu2_m128d(AT(3), AT(1)); \
    Reals even = join(a, n_lanes > 4 ? _mm256_loadu2_m128d(AT(n_lanes > 6 ? 6 : 4), AT(4)) : a); \
    Reals odd = join(b, n_lanes > 4 ? _mm256_loadu2_m128d(AT(n_lanes > 6 ? 7 : 5), AT(5)) : b); \
    *first = _mm512_unpacklo_pd(even, odd), *second = _mm512_unpackhi_pd(even, odd)
PRIMITIVE Reals load_fields(const char *row, const ptrdiff_t *offsets, size_t n_lanes) {
    return join(FOUR(FIELD, 0), n_lanes > 4 ? FOUR(FIELD, 4) : FOUR(FIELD, 0));
}
PRIMITIVE Reals load_cells(const char *first, const uint32_t *rows, ptrdiff_t stride) {
    return join(FOUR(CELL, 0), FOUR(CELL, 4));
}
PRIMITIVE Reals load_each(const char *const *firsts, const ptrdiff_t *offsets) {
    return join(FOUR(EACH, 0), FOUR(EACH, 4));
}
PRIMITIVE Words exchange(Words a, unsigned distance) {
    Words b = permute(a, _mm512_xor_si512(STEPS, _mm512_set1_epi32((int)distance)));
    __mmask16 upper = _mm512_test_epi32_mask(STEPS, _mm512_set1_epi32((int)UPPER(distance)));
    return _mm512_mask_max_epi32(_mm512_min_epi32(a, b), upper, a, b);
}
PRIMITIVE Words number(unsigned bits, uint32_t clear, uint32_t set) {
    Words a = _mm512_add_epi32(STEPS, _mm512_set1_epi32((int)clear));
    Words b = _mm512_add_epi32(STEPS, _mm512_set1_epi32((int)set));
    a = _mm512_mask_expand_epi32(a, (__mmask16)~bits, a);
    return _mm512_mask_expand_epi32(a, (__mmask16)bits, b);
}
PRIMITIVE Words look_up(const uint32_t *table, size_t size, Words at) {
    at = _mm512_and_si512(at, _mm512_set1_epi32(LOW_BITS));
    if (size > 16 * WORDS)
        return GATHER(table, at, 4);
    Words found = _mm512_permutex2var_epi32(load_words(table), at, load_words(table + WORDS));
    for (size_t i = 2 * WORDS; i < size; i += 2 * WORDS)
        found = _mm512_mask_mov_epi32(
            found, _mm512_cmpge_epi32_mask(at, _mm512_set1_epi32((int)i)),
            _mm512_permutex2var_epi32(load_words(table + i), at, load_words(table + i + WORDS)));
    return found;
}
PRIMITIVE Words with_top_bits(Words a, unsigned bits) {
    a = _mm512_and_si512(a, _mm512_set1_epi32(LOW_BITS));
    return _mm512_mask_or_epi32(a, (__mmask16)bits, a, _mm512_set1_epi32((int)TOP_BIT));
}

#elif defined(__AVX2__) /* ------------------------------------------------------------------- */
#include <immintrin.h>
enum { LANES = 4, WORDS = 8, SHORTS = 16 };
typedef __m256d Reals;
typedef __m256d Mask;
typedef __m256i Words, Shorts;
#define ON_REALS(name) _mm256_##name##_pd
#define ON_WORDS(name) _mm256_##name##_epi32
#define ON_SHORTS(name) _mm256_##name##_epi16
#define COMPARE(a, b, how) _mm256_cmp_pd(a, b, how)
#define both(a, b) _mm256_and_pd(a, b)
#define either(a, b) _mm256_or_pd(a, b)
#define mask_bits(mask) ((unsigned)_mm256_movemask_pd(mask))
#define choose(mask, yes, no) _mm256_blendv_pd(no, yes, mask)
#define is_flagged(entries) \
    _mm256_castsi256_pd( \
        _mm256_cvtepi32_epi64(_mm_srai_epi32(_mm_loadu_si128((const __m128i *)(entries)), 31)))
#define add_if(mask, a, b) _mm256_add_pd(a, _mm256_and_pd(mask, b))
#define load_words(from) _mm256_loadu_si256((const Words *)(from))
#define store_words(to, a) _mm256_storeu_si256((Words *)(to), a)
#define top_bits(a) ((unsigned)_mm256_movemask_ps(_mm256_castsi256_ps(a)))
#define greater_bits(a, b) top_bits(_mm256_cmpgt_epi32(a, b))
#define equal_bits(a, b) top_bits(_mm256_cmpeq_epi32(a, b))
#define STEPS _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)
#define lane_numbers() _mm256_setr_pd(0, 1, 2, 3)
#define GATHER(table, at, width) \
    _mm256_mask_i32gather_epi32(at, (const int *)(table), at, \
                                _mm256_cmpgt_epi32(at, splat_word(-1)), width)
#define permute(a, from) _mm256_permutevar8x32_epi32(a, from)
#define and_words(a, b) _mm256_and_si256(a, b)
#define first_lane(a) _mm256_cvtsd_f64(a)
#define SIGNED(a) _mm256_castpd_si256(_mm256_xor_pd(a, _mm256_set1_pd(-0.0)))
#define has_lower_bits(a, b) _mm256_castsi256_pd(_mm256_cmpgt_epi64(SIGNED(b), SIGNED(a)))
#define LOAD_BYTES(from) _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)(from)))
#define LOAD_SHORTS(from) _mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i *)(from)))
#define keep_equal(a, b, c) and_words(_mm256_cmpeq_epi32(a, b), c)
#define load_wholes(from) _mm256_cvtepi32_pd(_mm_loadu_si128((const __m128i *)(from)))
#define replace_short(a, old, b) _mm256_blendv_epi8(a, b, _mm256_cmpeq_epi16(a, old))
#define store_as_shorts(to, a) \
    _mm_storel_epi64((__m128i *)(to), _mm_packs_epi32(_mm256_cvttpd_epi32(a), _mm_setzero_si128()))

#define FOLD_REALS(name, step) \
    PRIMITIVE double name(Reals a) { \
        a = step(a, _mm256_permute2f128_pd(a, a, 1)); \
        return _mm256_cvtsd_f64(step(a, _mm256_permute_pd(a, 1))); \
    }
#define FOLD_WORDS(name, step) \
    PRIMITIVE uint32_t name(Words a) { \
        a = step(a, _mm256_permute2x128_si256(a, a, 1)); \
        a = step(a, _mm256_shuffle_epi32(a, 0x4e)); \
        return (uint32_t)_mm256_cvtsi256_si32(step(a, _mm256_shuffle_epi32(a, 1))); \
    }
FOLD_REALS(total, _mm256_add_pd)
FOLD_REALS(greatest, _mm256_max_pd)
FOLD_REALS(least, _mm256_min_pd)
FOLD_WORDS(sum_words, _mm256_add_epi32)
FOLD_WORDS(least_word, _mm256_min_epi32)
FOLD_WORDS(greatest_word, _mm256_max_epi32)

PRIMITIVE Mask has_bit(Reals sets, Reals bit) {
    Words wanted = _mm256_castpd_si256(bit);
    return _mm256_castsi256_pd(
        _mm256_cmpeq_epi64(_mm256_and_si256(_mm256_castpd_si256(sets), wanted), wanted));
}
PRIMITIVE void store_pairs(double *to, Reals a, Reals b) {
    Reals even = _mm256_unpacklo_pd(a, b), odd = _mm256_unpackhi_pd(a, b);
    _mm256_storeu_pd(to, _mm256_permute2f128_pd(even, odd, 0x20));
    _mm256_storeu_pd(to + 4, _mm256_permute2f128_pd(even, odd, 0x31));
}
#define UNZIP(AT, n_lanes) \
    Reals even = _mm256_loadu2_m128d(AT(2), AT(0)), odd = _mm256_loadu2_m128d(AT(3), AT(1)); \
    *first = _mm256_unpacklo_pd(even, odd), *second = _mm256_unpackhi_pd(even, odd)
PRIMITIVE Reals load_fields(const char *row, const ptrdiff_t *offsets, size_t n_lanes) {
    return FOUR(FIELD, 0);
}
PRIMITIVE Reals load_cells(const char *first, const uint32_t *rows, ptrdiff_t stride) {
    return FOUR(CELL, 0);
}
PRIMITIVE Reals load_each(const char *const *firsts, const ptrdiff_t *offsets) {
    return FOUR(EACH, 0);
}
PRIMITIVE Words exchange(Words a, unsigned distance) {
    Words b = permute(a, _mm256_xor_si256(STEPS, _mm256_set1_epi32((int)distance)));
    Words lower = _mm256_cmpeq_epi32(and_words(STEPS, _mm256_set1_epi32((int)UPPER(distance))),
                                     _mm256_setzero_si256());
    return _mm256_blendv_epi8(_mm256_max_epi32(a, b), _mm256_min_epi32(a, b), lower);
}
PRIMITIVE Words with_top_bits(Words a, unsigned bits) {
    const Words low = _mm256_set1_epi32(LOW_BITS);
    Words tops = _mm256_sllv_epi32(_mm256_set1_epi32((int)bits),
                                   _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24));
    return _mm256_or_si256(_mm256_and_si256(low, a), _mm256_andnot_si256(low, tops));
}
#define HAS_TABLES
static uint8_t packing[1 << WORDS][WORDS], numbering[1 << WORDS][WORDS];
#define pack_words(a, chosen) permute(a, LOAD_BYTES(packing[chosen]))
#define choose_words(bits, yes, no) \
    _mm256_blendv_epi8(no, yes, _mm256_srai_epi32(with_top_bits(STEPS, bits), 31))
#define NUMBERING(bits) LOAD_BYTES(numbering[bits])

#elif defined(__aarch64__) || defined(_M_ARM64) /* ------------------------------------------- */
#include <arm_neon.h>
enum { LANES = 2, WORDS = 4, SHORTS = 8 };
typedef float64x2_t Reals;
typedef uint64x2_t Mask;
typedef uint32x4_t Words;
typedef int16x8_t Shorts;
static const uint32_t word_bits[WORDS] = {1, 2, 4, 8};
#define BITS_OF(words) vaddvq_u32(vandq_u32(words, vld1q_u32(word_bits)))
#define splat(x) vdupq_n_f64(x)
#define load(from) vld1q_f64(from)
#define store(to, a) vst1q_f64(to, a)
#define add(a, b) vaddq_f64(a, b)
#define subtract(a, b) vsubq_f64(a, b)
#define multiply(a, b) vmulq_f64(a, b)
#define divide(a, b) vdivq_f64(a, b)
#define is_greater(a, b) vcgtq_f64(a, b)
#define is_at_most(a, b) vcleq_f64(a, b)
#define is_equal(a, b) vceqq_f64(a, b)
#define both(a, b) vandq_u64(a, b)
#define either(a, b) vorrq_u64(a, b)
#define choose(mask, yes, no) vbslq_f64(mask, yes, no)
#define add_if(mask, a, b) add(a, choose(mask, b, splat(0)))
#define has_bit(a, b) vtstq_u64(vreinterpretq_u64_f64(a), vreinterpretq_u64_f64(b))
#define total(a) vaddvq_f64(a)
#define first_lane(a) vgetq_lane_f64(a, 0)
#define has_lower_bits(a, b) vcltq_u64(vreinterpretq_u64_f64(a), vreinterpretq_u64_f64(b))
#define leading_power(a) \
    vreinterpretq_f64_u64(vandq_u64(vreinterpretq_u64_f64(a), vdupq_n_u64(EXPONENT_BITS)))
#define lane_numbers() vsetq_lane_f64(1, splat(0), 1)
#define is_flagged(entries) vcltzq_s64(vmovl_s32(vreinterpret_s32_u32(vld1_u32(entries))))
#define greatest(a) vmaxvq_f64(a)
#define least(a) vminvq_f64(a)
#define splat_word(x) vdupq_n_u32(x)
#define load_words(from) vld1q_u32(from)
#define store_words(to, a) vst1q_u32(to, a)
#define smaller_words(a, b) vminq_u32(a, b)
#define larger_words(a, b) vmaxq_u32(a, b)
#define add_words(a, b) vaddq_u32(a, b)
#define subtract_words(a, b) vsubq_u32(a, b)
#define multiply_words(a, b) vmulq_u32(a, b)
#define and_words(a, b) vandq_u32(a, b)
#define shift_left(a, bits) vshlq_u32(a, vdupq_n_s32(bits))
#define shift_right(a, bits) vshlq_u32(a, vdupq_n_s32(-(bits)))
#define keep_equal(a, b, c) vandq_u32(vceqq_u32(a, b), c)
#define load_wholes(from) vcvtq_f64_u64(vmovl_u32(vld1_u32(from)))
#define LOAD_BYTES(from) vmovl_u16(vget_low_u16(vmovl_u8(vld1_u8((const uint8_t *)(from)))))
#define LOAD_SHORTS(from) vmovl_u16(vld1_u16((const uint16_t *)(from)))
#define sum_words(a) vaddvq_u32(a)
#define least_word(a) vminvq_u32(a)
#define greatest_word(a) vmaxvq_u32(a)
#define top_bits(a) BITS_OF(vcltzq_s32(vreinterpretq_s32_u32(a)))
#define greater_bits(a, b) BITS_OF(vcgtq_u32(a, b))
#define equal_bits(a, b) BITS_OF(vceqq_u32(a, b))
#define count_bits(bits) ((unsigned)(0x4332322132212110ull >> 4 * (bits) & 15))
#define with_top_bits(a, bits) \
    vbslq_u32(vdupq_n_u32(LOW_BITS), a, vtstq_u32(vdupq_n_u32(bits), vld1q_u32(word_bits)))
#define splat_short(x) vdupq_n_s16(x)
#define load_shorts(from) vld1q_s16(from)
#define store_shorts(to, a) vst1q_s16(to, a)
#define add_shorts(a, b) vaddq_s16(a, b)
#define larger_shorts(a, b) vmaxq_s16(a, b)
#define smaller_shorts(a, b) vminq_s16(a, b)
#define replace_short(a, old, b) vbslq_s16(vceqq_s16(a, old), b, a)

PRIMITIVE void store_as_shorts(int16_t *to, Reals a) {
    to[0] = (int16_t)vgetq_lane_f64(a, 0), to[1] = (int16_t)vgetq_lane_f64(a, 1);
}
PRIMITIVE Reals larger(Reals a, Reals b) { return choose(is_greater(a, b), a, b); }
PRIMITIVE Reals smaller(Reals a, Reals b) { return choose(is_greater(b, a), a, b); }
PRIMITIVE Mask is_nan(Reals a) { return vceqzq_u64(is_equal(a, a)); }
PRIMITIVE unsigned mask_bits(Mask mask) {
    return (unsigned)((vgetq_lane_u64(mask, 0) & 1) | (vgetq_lane_u64(mask, 1) & 2));
}
PRIMITIVE void store_pairs(double *to, Reals a, Reals b) {
    vst1q_f64(to, vzip1q_f64(a, b));
    vst1q_f64(to + 2, vzip2q_f64(a, b));
}
#define UNZIP(AT, n_lanes) \
    Reals a = vld1q_f64(AT(0)), b = vld1q_f64(AT(1)); \
    *first = vzip1q_f64(a, b), *second = vzip2q_f64(a, b)
PRIMITIVE Reals load_fields(const char *row, const ptrdiff_t *offsets, size_t n_lanes) {
    return vcombine_f64(vld1_f64(&FIELD(0)), vld1_f64(&FIELD(1)));
}
PRIMITIVE Reals load_cells(const char *first, const uint32_t *rows, ptrdiff_t stride) {
    return vcombine_f64(vld1_f64(&CELL(0)), vld1_f64(&CELL(1)));
}
PRIMITIVE Reals load_each(const char *const *firsts, const ptrdiff_t *offsets) {
    return vcombine_f64(vld1_f64(&EACH(0)), vld1_f64(&EACH(1)));
}
PRIMITIVE Words gather_items(const void *table, size_t width, Words at) {
    Words found = vdupq_n_u32(ITEM(vgetq_lane_u32(at, 0)));
    found = vsetq_lane_u32(ITEM(vgetq_lane_u32(at, 1)), found, 1);
    found = vsetq_lane_u32(ITEM(vgetq_lane_u32(at, 2)), found, 2);
    return vsetq_lane_u32(ITEM(vgetq_lane_u32(at, 3)), found, 3);
}
PRIMITIVE Words mirror(Words a) { return vrev64q_u32(vextq_u32(a, a, 2)); }
PRIMITIVE Words exchange(Words a, unsigned distance) {
    static const uint32_t steps[WORDS] = {0, 1, 2, 3};
    Words b = distance == 1 ? vrev64q_u32(a) : distance == 2 ? vextq_u32(a, a, 2) : mirror(a);
    Words upper = vtstq_u32(vld1q_u32(steps), vdupq_n_u32(UPPER(distance)));
    return vbslq_u32(upper, vmaxq_u32(a, b), vminq_u32(a, b));
}
#define HAS_TABLES
static uint32_t packing[1 << WORDS][WORDS], numbering[1 << WORDS][WORDS];
#define choose_words(bits, yes, no) \
    vbslq_u32(vtstq_u32(vdupq_n_u32(bits), vld1q_u32(word_bits)), yes, no)
#define NUMBERING(bits) vld1q_u32(numbering[bits])
PRIMITIVE Words pack_words(Words a, unsigned chosen) {
    Words bytes = vmlaq_n_u32(vdupq_n_u32(0x03020100), vld1q_u32(packing[chosen]), 0x04040404);
    return vreinterpretq_u32_u8(vqtbl1q_u8(vreinterpretq_u8_u32(a), vreinterpretq_u8_u32(bytes)));
}

#else /* ------------------------------------------------------------------------------------- */
enum { LANES = 1, WORDS = 1, SHORTS = 1 };
typedef double Reals;
typedef unsigned Mask;
typedef uint32_t Words;
typedef int16_t Shorts;
#define splat(x) ((double)(x))
#define store(to, a) (*(to) = (a))
#define add(a, b) ((a) + (b))
#define subtract(a, b) ((a) - (b))
#define multiply(a, b) ((a) * (b))
#define divide(a, b) ((a) / (b))
#define is_greater(a, b) ((Mask)((a) > (b)))
#define is_at_most(a, b) ((Mask)((a) <= (b)))
#define is_equal(a, b) ((Mask)((a) == (b)))
#define both(a, b) ((a) & (b))
#define either(a, b) ((a) | (b))
#define mask_bits(mask) (mask)
#define choose(mask, yes, no) ((mask) ? (yes) : (no))
#define add_if(mask, a, b) ((a) + (mask) * (b))
#define total(a) (a)
#define first_lane(a) (a)
#define greatest(a) (a)
#define least(a) (a)
#define splat_word(x) ((uint32_t)(x))
#define load_words(from) (*(from))
#define store_words(to, a) (*(to) = (a))
#define least_word(a) (a)
#define greatest_word(a) (a)
#define top_bits(a) ((a) >> 31)
#define greater_bits(a, b) ((unsigned)((a) > (b)))
#define equal_bits(a, b) ((unsigned)((a) == (b)))
#define count_bits(bits) (bits)
#define with_top_bits(a, bits) (((a) & LOW_BITS) | (uint32_t)(bits) << 31)
#define pack_words(a, chosen) (a)
#define add_words(a, b) ((a) + (b))
#define subtract_words(a, b) ((a) - (b))
#define multiply_words(a, b) ((a) * (b))
#define and_words(a, b) ((a) & (b))
#define shift_left(a, bits) ((a) << (bits))
#define shift_right(a, bits) ((a) >> (bits))
#define keep_equal(a, b, c) ((a) == (b) ? (c) : 0)
#define load_wholes(from) ((double)*(from))
#define LOAD_BYTES(from) (*(const uint8_t *)(from))
#define LOAD_SHORTS(from) (*(const uint16_t *)(from))
#define sum_words(a) (a)
#define mirror(a) (a)
#define exchange(a, distance) (a)
#define number(bits, clear, set) ((bits) ? (set) : (clear))
#define choose_words(bits, yes, no) ((bits) ? (yes) : (no))
#define lane_numbers() 0.0
#define is_flagged(entries) (*(entries) >> 31)
#define splat_short(x) ((Shorts)(x))
#define load_shorts(from) (*(from))
#define store_shorts(to, a) (*(to) = (a))
#define store_as_shorts(to, a) (*(to) = (Shorts)(a))
#define add_shorts(a, b) ((Shorts)((a) + (b)))
#define replace_short(a, old, b) ((a) == (old) ? (b) : (a))

PRIMITIVE Reals load(const double *from) { /* which may have been written as a whole number */
    Reals a;
    memcpy(&a, from, sizeof a);
    return a;
}
PRIMITIVE Reals larger(Reals a, Reals b) { return a > b ? a : b; }
PRIMITIVE Reals smaller(Reals a, Reals b) { return a < b ? a : b; }
PRIMITIVE Words larger_words(Words a, Words b) { return a > b ? a : b; }
PRIMITIVE Words smaller_words(Words a, Words b) { return a < b ? a : b; }
PRIMITIVE Shorts larger_shorts(Shorts a, Shorts b) { return a > b ? a : b; }
PRIMITIVE Shorts smaller_shorts(Shorts a, Shorts b) { return a < b ? a : b; }
PRIMITIVE Mask is_nan(Reals a) { return a != a; }
PRIMITIVE uint64_t bits_in(Reals a) {
    uint64_t bits;
    memcpy(&bits, &a, sizeof bits);
    return bits;
}
PRIMITIVE Mask has_bit(Reals a, Reals b) { return (bits_in(a) & bits_in(b)) != 0; }
PRIMITIVE Mask has_lower_bits(Reals a, Reals b) { return bits_in(a) < bits_in(b); }
PRIMITIVE Reals leading_power(Reals a) {
    uint64_t bits = bits_in(a) & EXPONENT_BITS;
    memcpy(&a, &bits, sizeof bits);
    return a;
}
PRIMITIVE void store_pairs(double *to, Reals a, Reals b) { to[0] = a, to[1] = b; }
#define UNZIP(AT, n_lanes) *first = AT(0)[0], *second = AT(0)[1]
PRIMITIVE Reals load_fields(const char *row, const ptrdiff_t *offsets, size_t n_lanes) {
    return FIELD(0);
}
PRIMITIVE Reals load_cells(const char *first, const uint32_t *rows, ptrdiff_t stride) {
    return CELL(0);
}
PRIMITIVE Reals load_each(const char *const *firsts, const ptrdiff_t *offsets) { return EACH(0); }
PRIMITIVE Words gather_items(const void *table, size_t width, Words at) { return ITEM(at); }
#endif /* ------------------------------------------------------------------------------------ */

#ifdef ON_REALS
#define splat(x) ON_REALS(set1)(x)
#define load(from) ON_REALS(loadu)(from)
#define store(to, a) ON_REALS(storeu)(to, a)
#define add(a, b) ON_REALS(add)(a, b)
#define subtract(a, b) ON_REALS(sub)(a, b)
#define multiply(a, b) ON_REALS(mul)(a, b)
#define divide(a, b) ON_REALS(div)(a, b)
#define larger(a, b) ON_REALS(max)(a, b)
#define smaller(a, b) ON_REALS(min)(a, b)
#define is_greater(a, b) COMPARE(a, b, _CMP_GT_OQ)
#define is_at_most(a, b) COMPARE(a, b, _CMP_LE_OQ)
#define is_equal(a, b) COMPARE(a, b, _CMP_EQ_OQ)
#define is_nan(a) COMPARE(a, a, _CMP_UNORD_Q)
#define leading_power(a) ON_REALS(and)(a, splat(INFINITY))
#define splat_word(x) ON_WORDS(set1)((int)(x))
#define larger_words(a, b) ON_WORDS(max)(a, b)
#define smaller_words(a, b) ON_WORDS(min)(a, b)
#define add_words(a, b) ON_WORDS(add)(a, b)
#define subtract_words(a, b) ON_WORDS(sub)(a, b)
#define multiply_words(a, b) ON_WORDS(mullo)(a, b)
#define shift_left(a, bits) ON_WORDS(sll)(a, _mm_cvtsi32_si128(bits))
#define shift_right(a, bits) ON_WORDS(srl)(a, _mm_cvtsi32_si128(bits))
#define mirror(a) permute(a, ON_WORDS(sub)(splat_word(WORDS - 1), STEPS))
#define count_bits(bits) ((unsigned)_mm_popcnt_u32(bits))
#define splat_short(x) ON_SHORTS(set1)(x)
#define load_shorts(from) load_words(from)
#define store_shorts(to, a) store_words(to, a)
#define add_shorts(a, b) ON_SHORTS(add)(a, b)
#define larger_shorts(a, b) ON_SHORTS(max)(a, b)
#define smaller_shorts(a, b) ON_SHORTS(min)(a, b)
PRIMITIVE Words gather_items(const void *table, size_t width, Words at) {
    if (width == 4)
        return GATHER(table, at, 4);
    return and_words(width == 1 ? GATHER(table, at, 1) : GATHER(table, at, 2),
                     splat_word(width == 1 ? 0xff : 0xffff));
}
#endif

PRIMITIVE void load_units(const double *units, const uint32_t *const *lists, size_t n_lanes,
                          size_t at, Reals *first, Reals *second) {
    UNZIP(UNIT, n_lanes);
}
PRIMITIVE void load_rows(const double *units, const uint32_t *rows, Reals *first, Reals *second) {
    UNZIP(ROW, LANES);
}
PRIMITIVE void load_pairs(const char *const *firsts, ptrdiff_t offset, Reals *first,
                          Reals *second) {
    UNZIP(PAIR, LANES);
}

PRIMITIVE void add_pair(double *to, const double *from) {
    double first = to[0] + from[0], second = to[1] + from[1];
    to[0] = first, to[1] = second;
}

PRIMITIVE Reals load_halves(const uint32_t *high, const uint32_t *low) {
    uint64_t bits[LANES];
    Reals a;
    for (int lane = 0; lane < LANES; lane++)
        bits[lane] = (uint64_t)high[lane] << 32 | low[lane];
    memcpy(&a, bits, sizeof a);
    return a;
}

static double lone_bits[64];
#define lone_bit(place) splat(lone_bits[place])

PRIMITIVE Reals splat_bits(uint32_t word) {
    uint32_t words[2 * LANES];
    Reals a;
    for (int i = 0; i < 2 * LANES; i++)
        words[i] = word;
    memcpy(&a, words, sizeof a);
    return a;
}

#define first_lanes(count) is_greater(splat((double)(count)), lane_numbers())
PRIMITIVE Words load_items(const void *from, size_t width) {
    return width == 1   ? LOAD_BYTES(from)
           : width == 2 ? LOAD_SHORTS(from)
                        : load_words((const uint32_t *)from);
}

#ifndef __AVX512F__
#define look_up(table, size, at) gather_items(table, 4, and_words(at, splat_word(LOW_BITS)))
#endif

#ifdef HAS_TABLES
#define number(bits, clear, set) \
    add_words(choose_words(bits, splat_word(set), splat_word(clear)), NUMBERING(bits))
#endif

PRIMITIVE void prepare_primitives(void) {
    doubling = 1;
    for (uint64_t place = 0, bit = 1; bit; place++, bit <<= 1)
        memcpy(lone_bits + place, &bit, sizeof bit);
#ifdef HAS_TABLES
    for (unsigned bits = 0; bits < 1u << WORDS; bits++)
        for (unsigned word = 0, n_set = 0; word < WORDS; word++) {
            numbering[bits][word] = bits >> word & 1 ? n_set : word - n_set;
            if (bits >> word & 1)
                packing[bits][n_set++] = word;
        }
#endif
}
