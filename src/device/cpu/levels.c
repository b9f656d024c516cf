#include "base/error.h"
#include "device/cpu/level.h"

#ifdef __x86_64__
#include <cpuid.h>

static bool has_avx2(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
           __builtin_cpu_supports("aes");
}

/* Clang's __builtin_cpu_supports does not know this one. */
static bool has_vaes(void) {
    unsigned a, b, c, d;
    return __get_cpuid_count(7, 0, &a, &b, &c, &d) && (c & bit_VAES);
}

static bool has_avx512(void) {
    return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
}

static bool has_wide_codecs(void) {
    return has_vaes() && __builtin_cpu_supports("avx512vbmi");
}

static bool has_ifma(void) {
    return has_avx512() && has_wide_codecs() && __builtin_cpu_supports("avx512ifma") &&
           __builtin_cpu_supports("avx512vnni");
}

static trf_level avx2_level(bool with_vaes) {
    trf_level level = trf_avx2_level;
    if (with_vaes)
        level.codecs = &trf_vaes_codecs;
    return level;
}

static trf_level avx512_level(void) {
    trf_level level = trf_avx512_level;
    if (!has_wide_codecs())
        level.codecs = &trf_avx2_codecs;
    return level;
}

static trf_level ifma_level(bool splits_words) {
    trf_level level = trf_avx512_level;
    level.name = "cpu (ifma)";
    level.narrow = &trf_ifma_narrow;
    if (splits_words)
        level.words = &trf_ifma_split;
    return level;
}
#endif

/* Its name is NULL if the processor lacks it. */
static trf_level supported(trf_cpu_level wanted) {
    bool any = wanted == TRF_CPU_BEST;
#ifdef __x86_64__
    /* AMD multiplies whole words in one step, so it splits them only if asked for this level. */
    if ((any || wanted == TRF_CPU_IFMA) && has_ifma())
        return ifma_level(!any || __builtin_cpu_is("intel"));
    if ((any || wanted == TRF_CPU_AVX512) && has_avx512())
        return avx512_level();
    /* Asked for by name, it keeps to AES-NI, so that tests reach both. */
    if ((any || wanted == TRF_CPU_AVX2) && has_avx2())
        return avx2_level(any && has_vaes());
#endif
    return any || wanted == TRF_CPU_PORTABLE ? trf_portable_level : (trf_level){0};
}

trf_status trf_level_find(trf_cpu_level wanted, trf_level *level, trf_error *error) {
    *level = supported(wanted);
    if (level->name)
        return TRF_OK;
    static const char *const names[] = {
        [TRF_CPU_AVX2] = "avx2", [TRF_CPU_AVX512] = "avx512", [TRF_CPU_IFMA] = "ifma"};
    if (wanted < TRF_CPU_AVX2 || wanted > TRF_CPU_IFMA)
        return trf_fail(error, TRF_ERROR_DEVICE, "there is no CPU level %d", (int)wanted);
    return trf_fail(error, TRF_ERROR_DEVICE, "this processor lacks instructions of the %s level",
                    names[wanted]);
}
