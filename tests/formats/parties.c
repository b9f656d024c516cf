#include "formats/parties.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

trf_cluster *cluster;
trf_key *keys[3];

static trf_share_reader *opened[32];
static size_t opened_count;
static trf_error error;

int parties_enter(void **state) {
    cluster = trf_cluster_local(keys, &error);
    return cluster ? scratch_enter(state) : -1;
}

int parties_leave(void **state) {
    while (opened_count)
        trf_share_reader_free(opened[--opened_count]);
    for (int party = 0; party < 3; party++)
        trf_key_free(keys[party]);
    trf_cluster_free(cluster);
    return scratch_leave(state);
}

trf_share_reader *open_share(const char *name, int party) {
    char path[64];
    (void)snprintf(path, sizeof path, "%s.%d", name, party);
    trf_share_reader *reader = trf_share_reader_open(path, keys[party], &error);
    assert_ok(TRF_OK, &error);
    assert_true(opened_count < LENGTH(opened));
    return opened[opened_count++] = reader;
}

void split_one(const char *name, trf_shared_tensor tensor, const double *values) {
    trf_splitter *splitter = trf_splitter_open(
        name, TRF_SHARING(.tensors = &tensor, .tensor_count = 1), cluster, &error);
    assert_ok(TRF_OK, &error);
    assert_ok(trf_splitter_write(splitter, values, (size_t)trf_shape_count(tensor.shape), &error),
              &error);
    assert_ok(trf_splitter_commit(splitter, &error), &error);
    trf_splitter_free(splitter);
}

void assert_joins_to(const char *name, const double *values, size_t count) {
    trf_share_reader *readers[] = {open_share(name, 0), open_share(name, 1), open_share(name, 2)};
    double *joined = calloc(count, sizeof *joined);
    assert_ok(trf_shares_join(readers, 3, NULL, 0, count, joined, &error), &error);
    assert_memory_equal(joined, values, count * sizeof *values);
    free(joined);
}

/* Git does not keep the mode that a key file must have. */
trf_key *load_test_key(void) {
    put_text("test.key", get_file(FIXTURES "test-key.txt", NULL));
    assert_int_equal(chmod("test.key", 0600), 0);
    trf_key *key = trf_key_load("test.key", &error);
    assert_ok(TRF_OK, &error);
    return key;
}
