/* Private search. Party 0 has a library of vectors, and party 1 a query. Party 1 learns which five
 * have the largest products with it, and nobody learns anything else. From the repository's root:
 *
 *     [scripts/run-local] build/examples/search [VECTORS] */
#include <inttypes.h>
#include <math.h>

#include "example.h"

enum { LIBRARIAN = 0, ASKER = 1, WIDTH = 384, BEST = 5 };

/* A stand-in for an encoder: a vector of length 1, which is like those of nearby topics. */
static void embed(double topic, float *vector) {
    for (int i = 0; i < WIDTH; i += 2) {
        double angle = topic * sin(i * i + 1) / 8;
        vector[i] = (float)(cos(angle) * sqrt(2.0 / WIDTH));
        vector[i + 1] = (float)(sin(angle) * sqrt(2.0 / WIDTH));
    }
}

/* The library is a weight: it is shared once, however many queries follow. */
static trf_graph *search(int64_t count, const float *library) {
    trf_graph *g = trf_graph_new();
    trf_tensor *vectors =
        trf_weight(g, "library", TRF_SHAPE(count, WIDTH), TRF_PARTY(LIBRARIAN), TRF_F32, library);
    trf_tensor *query = trf_input(g, "query", TRF_SHAPE(WIDTH), TRF_PARTY(ASKER)), *best;
    trf_top_k(trf_matmul(vectors, query), BEST, 0, true, &best);
    trf_output(best, "best", TRF_PARTY(ASKER));
    return g;
}

static trf_status play(trf_party *party, void *vectors) {
    const int64_t count = *(long *)vectors;
    const bool librarian = trf_party_is(party, TRF_PARTY(LIBRARIAN));
    const bool asker = trf_party_is(party, TRF_PARTY(ASKER));
    float *library = librarian ? calloc((size_t)count, WIDTH * sizeof *library) : NULL;
    if (librarian && !library)
        stop("There is no memory for so many vectors.");
    for (int64_t i = 0; librarian && i < count; i++)
        embed((double)i, library + i * WIDTH);
    trf_plan *plan = compile(party, search(count, library));

    if (asker) {
        float query[WIDTH];
        embed(42.3, query);
        check(party, trf_feed(plan, "query", TRF_F32, query, WIDTH));
    }
    check(party, trf_run(plan));
    check(party, trf_party_finish(party));
    if (asker) {
        int64_t best[BEST];
        check(party, trf_read(plan, "best", TRF_I64, best, BEST));
        for (int i = 0; i < BEST; i++)
            printf("match %d: %" PRId64 "\n", i + 1, best[i]);
    }
    trf_plan_free(plan);
    free(library);
    return TRF_OK;
}

int main(int argc, char **argv) {
    return run_example(play, "vectors", 100000, argc, argv);
}
