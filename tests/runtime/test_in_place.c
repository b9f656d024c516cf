/* Thin products read their operands where they lie, and not from transposed or repeated copies. */
#include "base/compose.h"
#include "support/parties.h"
#include "support/testing.h"

enum { MOST_STEPS = 6 * 6 * 6 * 6 };

static int64_t below(uint64_t *seed, int64_t limit) {
    return (int64_t)(test_word(seed) % (uint64_t)limit);
}

/* Lists the positions that a view visits, and returns how many there are. */
static int64_t visit(const trf_view *view, int axis, int64_t position, int64_t *positions) {
    if (axis == view->rank) {
        *positions = position;
        return 1;
    }
    int64_t count = 0;
    for (int64_t i = 0; i < view->axes[axis].size; i++)
        count += visit(view, axis + 1, position + i * view->axes[axis].stride, positions + count);
    return count;
}

static trf_view any_view(uint64_t *seed, const int64_t *strides, int64_t stride_count) {
    trf_view view = {.offset = below(seed, 3) ? 0 : below(seed, 9)};
    for (int64_t rank = 1 + below(seed, 4); rank > 0; rank--)
        trf_view_add(&view, 1 + below(seed, 6), strides[below(seed, stride_count)]);
    return view;
}

static bool stays_below(const int64_t *positions, int64_t count, int64_t limit) {
    bool stays = true;
    for (int64_t i = 0; i < count; i++)
        stays &= positions[i] >= 0 && positions[i] < limit;
    return stays;
}

static void a_view_of_a_view_visits_the_same_places(void **state) {
    (void)state;
    static const int64_t inner_strides[] = {0, 1, -7, 50, 1000};
    static const int64_t outer_strides[] = {0, 1, 1, 2, 3, 4, 6, 12, 24, -1};
    static int64_t copy[MOST_STEPS], places[MOST_STEPS], direct[MOST_STEPS];
    uint64_t seed = 1;
    int composed = 0, split = 0, refused = 0;
    for (int trial = 0; trial < 20000; trial++) {
        trf_view inner = any_view(&seed, inner_strides, 5), both;
        const trf_view outer = any_view(&seed, outer_strides, 10);
        inner = trf_view_simplify(&inner);
        const int64_t size = visit(&inner, 0, inner.offset, copy);
        const int64_t count = visit(&outer, 0, outer.offset, places);
        if (!stays_below(places, count, size))
            continue;
        if (!trf_view_through(&inner, &outer, &both)) {
            refused++;
            continue;
        }
        composed++;
        split += both.rank > outer.rank;
        assert_int_equal(visit(&both, 0, both.offset, direct), count);
        for (int64_t i = 0; i < count; i++)
            assert_int_equal(direct[i], copy[places[i]]);
    }
    assert_true(composed > 1000 && split > 50 && refused > 1000);
}

/* ---- One query for each head, against keys that several heads share ---- */

enum { KEY_HEADS = 2, GROUP = 4, HEADS = KEY_HEADS * GROUP, LENGTH = 400, WIDTH = 32 };
enum { KEY_COUNT = KEY_HEADS * LENGTH * WIDTH };

static trf_graph *grouped_scores(bool keys_first) {
    trf_graph *g = trf_graph_new();
    trf_tensor *q = trf_input(g, "q", TRF_SHAPE(HEADS, 1, WIDTH), TRF_PARTY(0));
    trf_tensor *k = trf_input(g, "k", TRF_SHAPE(KEY_HEADS, 1, LENGTH, WIDTH), TRF_PARTY(1));
    k = trf_broadcast_to(k, TRF_SHAPE(KEY_HEADS, GROUP, LENGTH, WIDTH));
    k = trf_reshape(k, TRF_SHAPE(HEADS, LENGTH, WIDTH));
    const int swap[] = {0, 2, 1};
    trf_output(keys_first ? trf_matmul(k, trf_transpose(q, swap))
                          : trf_matmul(q, trf_transpose(k, swap)),
               "scores", TRF_PARTY(1));
    return g;
}

static void shared_keys_are_not_repeated(void **state) {
    (void)state;
    static double q[HEADS * WIDTH], k[KEY_COUNT], scores[HEADS * LENGTH], right[HEADS * LENGTH];
    uint64_t seed = 2;
    for (int i = 0; i < KEY_COUNT; i++)
        k[i] = q[i % (HEADS * WIDTH)] = (double)below(&seed, 64) / 32 - 1;
    for (int head = 0; head < HEADS; head++)
        for (int i = 0; i < LENGTH * WIDTH; i++)
            right[head * LENGTH + i / WIDTH] +=
                q[head * WIDTH + i % WIDTH] * k[head / GROUP * LENGTH * WIDTH + i];
    for (int variant = 0; variant < 4; variant++) {
        test_job job = {.graph = grouped_scores(variant / 2),
                        .inputs = (test_array[]){{"q", q}, {"k", k}, {0}},
                        .outputs = (test_array[]){{"scores", scores}, {0}}};
        test_run(variant % 2 ? TEST_SECURE : TEST_PLAIN, &job);
        test_close("scores", scores, right, sizeof right / sizeof *right);
        /* A copy for each head alone would take this much. */
        for (int party = 0; variant % 2 && party < 3; party++)
            assert_true(job.cost.memory[party] < sizeof(uint64_t) * GROUP * KEY_COUNT);
        trf_graph_free(job.graph);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_view_of_a_view_visits_the_same_places),
                                       cmocka_unit_test(shared_keys_are_not_repeated)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
