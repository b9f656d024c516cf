/* What point functions and comparison keys are for: the parts add up to the right value, and what
 * is dealt hides it. */
#include <math.h>
#include <stdlib.h>

#include "device/device.h"
#include "support/testing.h"

typedef struct functions {
    trf_device *device;
    int64_t count;
    uint32_t bits;
    uint64_t *points, *shifts, *seeds[2], *corrections;
} functions;

static uint64_t *random_words(uint64_t *state, int64_t count) {
    uint64_t *words = test_malloc((size_t)count * sizeof *words);
    for (int64_t i = 0; i < count; i++)
        words[i] = test_word(state);
    return words;
}

static functions new_functions(int64_t count, uint32_t bits) {
    uint64_t state = bits;
    functions f = {.count = count, .bits = bits};
    f.points = random_words(&state, count);
    f.shifts = random_words(&state, count);
    for (int side = 0; side < 2; side++)
        f.seeds[side] = random_words(&state, 2 * count);
    f.corrections = random_words(&state, count * trf_point_words(bits));
    assert_int_equal(trf_cpu_open(TRF_CPU_BEST, 2, &f.device, NULL), TRF_OK);
    return f;
}

static void free_functions(functions *f) {
    uint64_t *arrays[] = {f->points, f->shifts, f->seeds[0], f->seeds[1], f->corrections};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        test_free(arrays[i]);
    f->device->ops->close(f->device);
}

static void run(trf_device *device, trf_kernel kernel) {
    trf_kernel_list *batch;
    assert_int_equal(device->ops->prepare(device, &kernel, 1, &batch, NULL), TRF_OK);
    assert_int_equal(device->ops->launch(device, batch, 0, NULL), TRF_OK);
    device->ops->discard(device, batch);
}

static void deal(const functions *f) {
    trf_point_deal k = {f->corrections, f->points, {f->seeds[0], f->seeds[1]}, f->count, f->bits};
    run(f->device, (trf_kernel){.kind = TRF_KERNEL_POINT_DEAL, .point_deal = k});
}

static void parts_add_up_to_one_at_the_point(void **state) {
    (void)state;
    for (uint32_t bits = 1; bits <= TRF_POINT_BITS_MAX; bits++) {
        functions f = new_functions(9, bits);
        uint64_t mask = ((uint64_t)1 << bits) - 1, *parts[2];
        int64_t rows = bits < 15 ? (int64_t)mask + 1 : 30522;
        for (int64_t i = 0; i < f.count; i++) /* so that the point is among the rows */
            f.points[i] = f.shifts[i] + f.points[i] % (uint64_t)rows;
        deal(&f);
        for (uint32_t side = 0; side < 2; side++) {
            parts[side] = test_malloc((size_t)(f.count * rows) * sizeof **parts);
            trf_point_expand k = {parts[side], f.corrections, f.seeds[side], f.shifts,
                                  f.count,     rows,          bits,          side};
            run(f.device, (trf_kernel){.kind = TRF_KERNEL_POINT_EXPAND, .point_expand = k});
        }
        for (int64_t i = 0; i < f.count * rows; i++) {
            uint64_t distance = (uint64_t)(i % rows) + f.shifts[i / rows] - f.points[i / rows];
            assert_int_equal(parts[0][i] + parts[1][i], !(distance & mask));
        }
        test_free(parts[0]);
        test_free(parts[1]);
        free_functions(&f);
    }
}

enum { SAMPLES = 4096 };

/* No bit may lean either way, nor agree with another: a seed correction that kept its lowest bit
 * would repeat a control bit or its opposite. */
static void assert_uniform(const uint64_t *samples, int words) {
    const int all = 64 * words;
    uint64_t(*planes)[SAMPLES / 64] =
        test_calloc((size_t)all + 1, sizeof *planes); /* the last is zero */
    for (int i = 0; i < SAMPLES; i++)
        for (int bit = 0; bit < all; bit++)
            planes[bit][i / 64] |= (samples[i * words + bit / 64] >> bit % 64 & 1) << i % 64;
    for (int x = 0; x < all; x++)
        for (int y = x + 1; y <= all; y++) {
            int differences = 0;
            for (int i = 0; i < SAMPLES / 64; i++)
                differences += __builtin_popcountll(planes[x][i] ^ planes[y][i]);
            assert_true(abs(differences - SAMPLES / 2) < 6 * sqrt(SAMPLES / 4.0));
        }
    test_free(planes);
}

/* With one seed and the point fixed. */
static void corrections_look_uniform(uint32_t bits) {
    for (int side = 0; side < 2; side++) {
        functions f = new_functions(SAMPLES, bits);
        for (int i = 0; i < 2 * SAMPLES; i++) {
            f.seeds[side][i] = f.seeds[side][i % 2];
            f.points[i / 2] = 5;
        }
        deal(&f);
        assert_uniform(f.corrections, (int)trf_point_words(bits));
        free_functions(&f);
    }
}

static void corrections_look_uniform_to_either_side(void **state) {
    (void)state;
    corrections_look_uniform(2); /* the root is a leaf */
    corrections_look_uniform(6);
}

/* ---- Comparison keys: `points` holds their secrets, and `corrections` the keys ---- */

static functions new_keys(int64_t count, uint32_t bits) {
    functions f = new_functions(count, bits);
    uint64_t state = 100 + bits;
    test_free(f.points);
    test_free(f.corrections);
    f.points = random_words(&state, 3 * count);
    f.corrections = random_words(&state, count * TRF_COMPARISON_WORDS(bits));
    return f;
}

static void deal_keys(const functions *f) {
    trf_comparison_deal k = {
        f->corrections, f->points, {f->seeds[0], f->seeds[1]}, f->count, f->bits};
    run(f->device, (trf_kernel){.kind = TRF_KERNEL_COMPARISON_DEAL, .comparison_deal = k});
}

/* The points are the threshold, its neighbours, and the threshold with each bit flipped. */
static void parts_add_up_to_the_payload_below_the_threshold(void **state) {
    (void)state;
    enum { KEYS = 9, EACH = 67, ALL = KEYS * EACH };
    for (uint32_t bits = 1; bits <= 64; bits++) {
        functions f = new_keys(KEYS, bits);
        uint64_t mask = UINT64_MAX >> (64 - bits), points[ALL], parts[2][2 * ALL];
        f.points[0] = 0;
        f.points[1] = mask;
        for (int i = 0; i < ALL; i++) {
            uint64_t threshold = f.points[i / EACH], j = (uint64_t)i % EACH;
            points[i] = j < 64 ? threshold ^ (uint64_t)1 << j : threshold + j - 65;
        }
        deal_keys(&f);
        for (uint32_t side = 0; side < 2; side++) {
            trf_comparison_walk k = {parts[side], f.corrections, f.seeds[side], points,
                                     KEYS,        EACH,          bits,          side};
            run(f.device, (trf_kernel){.kind = TRF_KERNEL_COMPARISON_WALK, .comparison_walk = k});
        }
        for (int i = 0; i < 2 * ALL; i++) {
            int key = i % ALL / EACH;
            bool below = (points[i % ALL] & mask) < (f.points[key] & mask);
            assert_int_equal(parts[0][i] + parts[1][i],
                             below ? f.points[(1 + i / ALL) * KEYS + key] : 0);
        }
        free_functions(&f);
    }
}

static void keys_look_uniform_to_either_side(void **state) {
    (void)state;
    for (int side = 0; side < 2; side++) {
        functions f = new_keys(SAMPLES, 4);
        for (int i = 0; i < 3 * SAMPLES; i++)
            f.points[i] = 5;
        for (int i = 0; i < 2 * SAMPLES; i++)
            f.seeds[side][i] = f.seeds[side][i % 2];
        deal_keys(&f);
        assert_uniform(f.corrections, TRF_COMPARISON_WORDS(4));
        free_functions(&f);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parts_add_up_to_one_at_the_point),
        cmocka_unit_test(corrections_look_uniform_to_either_side),
        cmocka_unit_test(parts_add_up_to_the_payload_below_the_threshold),
        cmocka_unit_test(keys_look_uniform_to_either_side),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
