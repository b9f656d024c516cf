/* A party's shares of the parameters, which stay on its device from plan to plan. */
#ifndef TRF_RUNTIME_STORE_H
#define TRF_RUNTIME_STORE_H

#include "base/arena.h"
#include "device/device.h"
#include "trefoil/graph.h"
#include "trefoil/party.h"

typedef struct trf_stored_parameter {
    char *name;
    trf_shape shape;
    int frac;
    bool secret;
    bool ready; /* it has been given a value */
    trf_parameter_options options;
    /* On the device, and never moved: the two shares of trf_feed_shares, one after the other.
     * A public parameter, or any in plaintext mode, has its value in the first. */
    uint64_t *words;
} trf_stored_parameter;

/* In the order in which they were declared, which is the same at every party. */
typedef TRF_LIST(trf_stored_parameter *) trf_store;

trf_stored_parameter *trf_store_find(const trf_store *store, const char *name);

/* Finds the parameter that `wanted` describes, or adds it without a value. It fails if the one of
 * that name has another shape or format. */
trf_status trf_store_declare(trf_party *party, const trf_stored_parameter *wanted,
                             trf_stored_parameter **parameter);

/* Adds it to a store that lacks it: the party's, or a plan's of caches. */
trf_status trf_store_add(trf_party *party, trf_store *store, const trf_stored_parameter *wanted,
                         trf_stored_parameter **parameter);

/* Copy both shares, 2 * count words, from and to the host. Writing makes the parameter ready. */
trf_status trf_store_read(trf_party *party, const trf_stored_parameter *parameter, uint64_t *words);
trf_status trf_store_write(trf_party *party, trf_stored_parameter *parameter,
                           const uint64_t *words);

/* The same with a place for each share. */
trf_status trf_store_read_apart(trf_party *party, const trf_stored_parameter *parameter,
                                uint64_t *first, uint64_t *second);
trf_status trf_store_write_apart(trf_party *party, trf_stored_parameter *parameter,
                                 const uint64_t *first, const uint64_t *second);

void trf_store_free(trf_store *store, trf_device *device);

/* Of both shares of all parameters. */
size_t trf_store_bytes(const trf_store *store);

/* A state of the store that it can return to. Start from a zeroed one. */
typedef struct trf_store_copy {
    size_t count; /* of the parameters that there were */
    bool has_values;
    uint64_t *words; /* on the host */
    size_t bytes;
} trf_store_copy;

/* Notes which parameters there are and, with `values`, copies them. */
trf_status trf_store_mark(trf_party *party, bool values, trf_store_copy *copy);

/* Gives those parameters the values that were copied, and leaves later ones without a value. */
trf_status trf_store_return(trf_party *party, const trf_store_copy *copy);
void trf_store_copy_free(trf_store_copy *copy);

#endif
