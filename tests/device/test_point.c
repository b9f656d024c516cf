/* What point functions are for: the parts add up to one at the point, and the corrections hide it.
 */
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
    trf_batch *batch;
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

/* With one seed and the point fixed, no bit of the corrections may lean either way, nor agree with
 * another: a seed correction that kept its lowest bit would repeat a control bit or its opposite.
 */
static void corrections_look_uniform(uint32_t bits) {
    enum { COUNT = 4096 };
    const int words = (int)trf_point_words(bits), all = 64 * words;
    for (int side = 0; side < 2; side++) {
        functions f = new_functions(COUNT, bits);
        for (int i = 0; i < 2 * COUNT; i++) {
            f.seeds[side][i] = f.seeds[side][i % 2];
            f.points[i / 2] = 5;
        }
        deal(&f);
        uint64_t(*planes)[COUNT / 64] =
            test_calloc((size_t)all + 1, sizeof *planes); /* the last is zero */
        for (int i = 0; i < COUNT; i++)
            for (int bit = 0; bit < all; bit++)
                planes[bit][i / 64] |= (f.corrections[i * words + bit / 64] >> bit % 64 & 1)
                                       << i % 64;
        for (int x = 0; x < all; x++)
            for (int y = x + 1; y <= all; y++) {
                int differences = 0;
                for (int i = 0; i < COUNT / 64; i++)
                    differences += __builtin_popcountll(planes[x][i] ^ planes[y][i]);
                assert_true(abs(differences - COUNT / 2) < 6 * sqrt(COUNT / 4.0));
            }
        test_free(planes);
        free_functions(&f);
    }
}

static void corrections_look_uniform_to_either_side(void **state) {
    (void)state;
    corrections_look_uniform(2); /* the root is a leaf */
    corrections_look_uniform(6);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parts_add_up_to_one_at_the_point),
        cmocka_unit_test(corrections_look_uniform_to_either_side),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
