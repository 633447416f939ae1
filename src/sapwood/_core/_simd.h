/* Vector primitives. The compiler's target picks the form, and all forms give the same bits.
 *
 * Reals holds LANES doubles, and Words holds WORDS 32-bit words. A "bit set" has one bit for each
 * word, the first word's lowest. _simd.pxd says what each primitive does.
 */
#include <stdint.h>

#define TOP_BIT 0x80000000u
#define LOW_BITS 0x7fffffffu
#define PRIMITIVE static inline

/* What this processor and its operating system can run, whatever the compiler's target. */
#if defined(SAPWOOD_X86_BUILDS) && defined(_MSC_VER)
__declspec(dllimport) int __stdcall IsProcessorFeaturePresent(unsigned long feature);
#define HAS_AVX2 (IsProcessorFeaturePresent(40) != 0)
#define HAS_AVX512 (IsProcessorFeaturePresent(41) != 0)
#elif defined(SAPWOOD_X86_BUILDS)
#define HAS_AVX2 (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
#define HAS_AVX512 (HAS_AVX2 && __builtin_cpu_supports("avx512f"))
#else
#define HAS_AVX2 0
#define HAS_AVX512 0
#endif

/* The two doubles of the unit that a lane's list names at position `at`. */
#define UNIT(lane) (units + 2 * (size_t)(lists[lane][at] & LOW_BITS))

#if defined(__AVX512F__)
#include <immintrin.h>
enum { LANES = 8, WORDS = 16 };
typedef __m512d Reals;
typedef __m512i Words;
#define ON_REALS(name) _mm512_##name##_pd
#define ON_WORDS(name) _mm512_##name##_epi32
#define load_words(from) _mm512_loadu_si512(from)
#define store_words(to, a) _mm512_storeu_si512(to, a)

PRIMITIVE Reals if_greater(Reals a, Reals b, Reals yes, Reals no) {
    return _mm512_mask_blend_pd(_mm512_cmp_pd_mask(a, b, _CMP_GT_OQ), no, yes);
}
PRIMITIVE double total(Reals a) { return _mm512_reduce_add_pd(a); }
PRIMITIVE void store_pairs(double *to, Reals a, Reals b) {
    const Words low = _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11);
    const Words high = _mm512_setr_epi64(4, 12, 5, 13, 6, 14, 7, 15);
    _mm512_storeu_pd(to, _mm512_permutex2var_pd(a, low, b));
    _mm512_storeu_pd(to + 8, _mm512_permutex2var_pd(a, high, b));
}
PRIMITIVE Reals four_pairs(const double *a, const double *b, const double *c, const double *d) {
    __m512 all = _mm512_castps128_ps512(_mm_loadu_ps((const float *)a));
    all = _mm512_mask_broadcast_f32x4(all, 0x00f0, _mm_loadu_ps((const float *)b));
    all = _mm512_mask_broadcast_f32x4(all, 0x0f00, _mm_loadu_ps((const float *)c));
    return _mm512_castps_pd(_mm512_mask_broadcast_f32x4(all, 0xf000, _mm_loadu_ps((const float *)d)));
}
PRIMITIVE void load_units(const double *units, const uint32_t *const *lists, size_t at,
                          Reals *first, Reals *second) {
    Reals even = four_pairs(UNIT(0), UNIT(2), UNIT(4), UNIT(6));
    Reals odd = four_pairs(UNIT(1), UNIT(3), UNIT(5), UNIT(7));
    *first = _mm512_unpacklo_pd(even, odd);
    *second = _mm512_unpackhi_pd(even, odd);
}
PRIMITIVE Reals if_flagged(const uint32_t *const *lists, size_t at, Reals yes, Reals no) {
#define WITH_LANE(words, lane) _mm512_mask_set1_epi32(words, 2 << 2 * lane, (int)lists[lane][at])
    Words low = WITH_LANE(WITH_LANE(WITH_LANE(_mm512_set1_epi32((int)lists[0][at]), 1), 2), 3);
    Words all = WITH_LANE(WITH_LANE(WITH_LANE(WITH_LANE(low, 4), 5), 6), 7);
    return _mm512_mask_blend_pd(_mm512_cmplt_epi64_mask(all, _mm512_setzero_si512()), no, yes);
}

PRIMITIVE unsigned top_bits(Words a) { return _mm512_cmplt_epi32_mask(a, _mm512_setzero_si512()); }
PRIMITIVE Words look_up(const uint32_t *table, size_t size, Words at) {
    if (size <= 2 * WORDS)
        return _mm512_permutex2var_epi32(load_words(table), at, load_words(table + WORDS));
    return _mm512_i32gather_epi32(_mm512_and_si512(at, _mm512_set1_epi32(LOW_BITS)), table, 4);
}
PRIMITIVE Words pack(Words a, unsigned chosen, unsigned flagged) {
    a = _mm512_and_si512(a, _mm512_set1_epi32(LOW_BITS));
    a = _mm512_mask_or_epi32(a, (__mmask16)flagged, a, _mm512_set1_epi32((int)TOP_BIT));
    return _mm512_mask_compress_epi32(a, (__mmask16)chosen, a);
}
PRIMITIVE Words count_greater(Words counts, Words a, Words b) {
    return _mm512_mask_sub_epi32(counts, _mm512_cmpgt_epi32_mask(a, b), counts, ON_WORDS(set1)(-1));
}

#elif defined(__AVX2__)
#include <immintrin.h>
enum { LANES = 4, WORDS = 8 };
typedef __m256d Reals;
typedef __m256i Words;
#define ON_REALS(name) _mm256_##name##_pd
#define ON_WORDS(name) _mm256_##name##_epi32
#define load_words(from) _mm256_loadu_si256((const Words *)(from))
#define store_words(to, a) _mm256_storeu_si256((Words *)(to), a)

PRIMITIVE Reals if_greater(Reals a, Reals b, Reals yes, Reals no) {
    return _mm256_blendv_pd(no, yes, _mm256_cmp_pd(a, b, _CMP_GT_OQ));
}
PRIMITIVE double total(Reals a) {
    __m128d two = _mm_add_pd(_mm256_castpd256_pd128(a), _mm256_extractf128_pd(a, 1));
    return _mm_cvtsd_f64(_mm_add_sd(two, _mm_unpackhi_pd(two, two)));
}
PRIMITIVE void store_pairs(double *to, Reals a, Reals b) {
    Reals even = _mm256_unpacklo_pd(a, b), odd = _mm256_unpackhi_pd(a, b);
    _mm256_storeu_pd(to, _mm256_permute2f128_pd(even, odd, 0x20));
    _mm256_storeu_pd(to + 4, _mm256_permute2f128_pd(even, odd, 0x31));
}
PRIMITIVE void load_units(const double *units, const uint32_t *const *lists, size_t at,
                          Reals *first, Reals *second) {
    Reals even = _mm256_loadu2_m128d(UNIT(2), UNIT(0)), odd = _mm256_loadu2_m128d(UNIT(3), UNIT(1));
    *first = _mm256_unpacklo_pd(even, odd);
    *second = _mm256_unpackhi_pd(even, odd);
}
PRIMITIVE Reals if_flagged(const uint32_t *const *lists, size_t at, Reals yes, Reals no) {
#define LANE(lane) _mm256_set1_epi32((int)lists[lane][at])
    Words low = _mm256_blend_epi32(LANE(0), LANE(1), 0x0c);
    Words high = _mm256_blend_epi32(LANE(2), LANE(3), 0xc0);
    return _mm256_blendv_pd(no, yes, _mm256_castsi256_pd(_mm256_blend_epi32(low, high, 0xf0)));
}

PRIMITIVE unsigned top_bits(Words a) { return _mm256_movemask_ps(_mm256_castsi256_ps(a)); }
PRIMITIVE Words look_up(const uint32_t *table, size_t size, Words at) {
    if (size <= WORDS)
        return _mm256_permutevar8x32_epi32(load_words(table), at);
    at = _mm256_and_si256(at, _mm256_set1_epi32(LOW_BITS));
    return _mm256_i32gather_epi32((const int *)table, at, 4);
}
#define HAS_PACKING_TABLE
static uint8_t packing[1 << WORDS][WORDS];
PRIMITIVE Words pack(Words a, unsigned chosen, unsigned flagged) {
    const Words low = _mm256_set1_epi32(LOW_BITS);
    Words tops = _mm256_sllv_epi32(_mm256_set1_epi32((int)flagged),
                                   _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24));
    a = _mm256_or_si256(_mm256_and_si256(low, a), _mm256_andnot_si256(low, tops));
    return _mm256_permutevar8x32_epi32(
        a, _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)packing[chosen])));
}
PRIMITIVE Words count_greater(Words counts, Words a, Words b) {
    return _mm256_sub_epi32(counts, _mm256_cmpgt_epi32(a, b));
}

#elif defined(__aarch64__) || defined(_M_ARM64)
#include <arm_neon.h>
enum { LANES = 2, WORDS = 4 };
typedef float64x2_t Reals;
typedef uint32x4_t Words;
#define splat(x) vdupq_n_f64(x)
#define load(from) vld1q_f64(from)
#define store(to, a) vst1q_f64(to, a)
#define add(a, b) vaddq_f64(a, b)
#define subtract(a, b) vsubq_f64(a, b)
#define multiply(a, b) vmulq_f64(a, b)
#define divide(a, b) vdivq_f64(a, b)
#define larger(a, b) vmaxq_f64(a, b)
#define total(a) vaddvq_f64(a)
#define splat_word(x) vdupq_n_u32(x)
#define load_words(from) vld1q_u32(from)
#define store_words(to, a) vst1q_u32(to, a)

PRIMITIVE Reals if_greater(Reals a, Reals b, Reals yes, Reals no) {
    return vbslq_f64(vcgtq_f64(a, b), yes, no);
}
PRIMITIVE void store_pairs(double *to, Reals a, Reals b) {
    vst1q_f64(to, vzip1q_f64(a, b));
    vst1q_f64(to + 2, vzip2q_f64(a, b));
}
PRIMITIVE void load_units(const double *units, const uint32_t *const *lists, size_t at,
                          Reals *first, Reals *second) {
    Reals a = vld1q_f64(UNIT(0)), b = vld1q_f64(UNIT(1));
    *first = vzip1q_f64(a, b);
    *second = vzip2q_f64(a, b);
}
PRIMITIVE Reals if_flagged(const uint32_t *const *lists, size_t at, Reals yes, Reals no) {
    Words both = vcombine_u32(vld1_dup_u32(lists[0] + at), vld1_dup_u32(lists[1] + at));
    return vbslq_f64(vcltzq_s64(vreinterpretq_s64_u32(both)), yes, no);
}

static const uint32_t word_bits[WORDS] = {1, 2, 4, 8};
PRIMITIVE unsigned top_bits(Words a) {
    return vaddvq_u32(vandq_u32(vcltzq_s32(vreinterpretq_s32_u32(a)), vld1q_u32(word_bits)));
}
PRIMITIVE Words look_up(const uint32_t *table, size_t size, Words at) {
    Words found = vld1q_dup_u32(table + (vgetq_lane_u32(at, 0) & LOW_BITS));
    found = vld1q_lane_u32(table + (vgetq_lane_u32(at, 1) & LOW_BITS), found, 1);
    found = vld1q_lane_u32(table + (vgetq_lane_u32(at, 2) & LOW_BITS), found, 2);
    return vld1q_lane_u32(table + (vgetq_lane_u32(at, 3) & LOW_BITS), found, 3);
}
#define HAS_PACKING_TABLE
static uint32_t packing[1 << WORDS][WORDS];
PRIMITIVE Words pack(Words a, unsigned chosen, unsigned flagged) {
    Words bytes = vmlaq_n_u32(vdupq_n_u32(0x03020100), vld1q_u32(packing[chosen]), 0x04040404);
    a = vbslq_u32(vdupq_n_u32(LOW_BITS), a, vtstq_u32(vdupq_n_u32(flagged), vld1q_u32(word_bits)));
    return vreinterpretq_u32_u8(vqtbl1q_u8(vreinterpretq_u8_u32(a), vreinterpretq_u8_u32(bytes)));
}
PRIMITIVE Words count_greater(Words counts, Words a, Words b) {
    return vsubq_u32(counts, vcgtq_u32(a, b));
}
#define count_bits(bits) ((unsigned)(0x4332322132212110ull >> 4 * (bits) & 15))

#else
enum { LANES = 1, WORDS = 1 };
typedef double Reals;
typedef uint32_t Words;
#define splat(x) ((double)(x))
#define load(from) (*(from))
#define store(to, a) (*(to) = (a))
#define add(a, b) ((a) + (b))
#define subtract(a, b) ((a) - (b))
#define multiply(a, b) ((a) * (b))
#define divide(a, b) ((a) / (b))
#define total(a) (a)
#define splat_word(x) ((uint32_t)(x))
#define load_words(from) (*(from))
#define store_words(to, a) (*(to) = (a))
#define top_bits(a) ((a) >> 31)
#define count_bits(bits) (bits)
#define look_up(table, size, at) ((table)[(at) & LOW_BITS])
#define pack(a, chosen, flagged) (((a) & LOW_BITS) | (uint32_t)(flagged) << 31)
#define count_greater(counts, a, b) ((counts) + ((a) > (b)))

PRIMITIVE Reals larger(Reals a, Reals b) { return a > b ? a : b; }
PRIMITIVE Reals if_greater(Reals a, Reals b, Reals yes, Reals no) { return a > b ? yes : no; }
PRIMITIVE void store_pairs(double *to, Reals a, Reals b) { to[0] = a, to[1] = b; }
PRIMITIVE void load_units(const double *units, const uint32_t *const *lists, size_t at,
                          Reals *first, Reals *second) {
    *first = UNIT(0)[0], *second = UNIT(0)[1];
}
PRIMITIVE Reals if_flagged(const uint32_t *const *lists, size_t at, Reals yes, Reals no) {
    return lists[0][at] & TOP_BIT ? yes : no;
}
#endif

#ifdef ON_REALS
#define splat(x) ON_REALS(set1)(x)
#define load(from) ON_REALS(loadu)(from)
#define store(to, a) ON_REALS(storeu)(to, a)
#define add(a, b) ON_REALS(add)(a, b)
#define subtract(a, b) ON_REALS(sub)(a, b)
#define multiply(a, b) ON_REALS(mul)(a, b)
#define divide(a, b) ON_REALS(div)(a, b)
#define larger(a, b) ON_REALS(max)(a, b)
#define splat_word(x) ON_WORDS(set1)((int)(x))
#define count_bits(bits) ((unsigned)_mm_popcnt_u32(bits))
#endif

PRIMITIVE void prepare_primitives(void) {
#ifdef HAS_PACKING_TABLE
    for (unsigned chosen = 0; chosen < 1u << WORDS; chosen++)
        for (unsigned word = 0, n = 0; word < WORDS; word++)
            if (chosen >> word & 1)
                packing[chosen][n++] = word;
#endif
}
