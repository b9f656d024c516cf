/* A scratch folder and three parties' keys, for the tests of share files. */
#ifndef TESTS_FORMATS_PARTIES_H
#define TESTS_FORMATS_PARTIES_H

#include "formats/scratch.h"
#include "trefoil/shares.h"

extern trf_cluster *cluster;
extern trf_key *keys[3];

int parties_enter(void **state);
int parties_leave(void **state);
#define parties_test(test) cmocka_unit_test_setup_teardown(test, parties_enter, parties_leave)

/* Opens NAME.party with that party's key. It is closed when the test ends. */
trf_share_reader *open_share(const char *name, int party);

void split_one(const char *name, trf_shared_tensor tensor, const double *values);

/* Checks that the three files of a sharing of one tensor start with exactly these values. */
void assert_joins_to(const char *name, const double *values, size_t count);

/* The key that the share files among the fixtures are sealed to. The caller frees it. */
trf_key *load_test_key(void);

#endif
