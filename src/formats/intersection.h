/* Private set intersection between two parties, by Diffie-Hellman on ristretto255. */
#ifndef TRF_FORMATS_INTERSECTION_H
#define TRF_FORMATS_INTERSECTION_H

#include "net/channel.h"

/* The hash of an id under both parties' secret scalars: the same at both if the id is. */
typedef struct trf_id_tag {
    uint8_t bytes[16];
} trf_id_tag;

typedef struct trf_id {
    uint8_t hash[32];
    trf_id_tag tag;
    uint64_t offset; /* of its row in the file */
    uint32_t bytes;  /* of that row */
    int64_t row;
} trf_id;

/* Both parties call it, with ids whose hashes all differ. It moves the `common` ids to the front,
 * in the same random order at both, and gives the number of the `other` party's ids. The link is
 * hidden from the third party meanwhile. */
trf_status trf_intersect(trf_channel *channel, int peer, trf_id *ids, size_t count, size_t *other,
                         size_t *common, trf_error *error);

/* The same, on a link that the caller has hidden. */
trf_status trf_intersect_hidden(trf_channel *channel, int peer, trf_id *ids, size_t count,
                                size_t *other, size_t *common, trf_error *error);

#endif
