/* Telling, without a look at them, that tensors of two graphs have the same values.
 *
 * A weight's identity is declared: by its graph's label, or by the loaded model that it is from.
 * That of a tensor which an owner computes follows from its op, its constants and its operands.
 * Identities hold addresses, so they mean something within one process only. */
#ifndef TRF_GRAPH_IDENTITY_H
#define TRF_GRAPH_IDENTITY_H

#include "graph/node.h"

typedef struct trf_identity {
    bool known;
    uint8_t digest[32];
} trf_identity;

/* Sets identities[id], which start as zeros, for the `roots` and all that they are computed from.
 * `self` are the parties whose weights are at hand, and count as they are now. */
trf_status trf_identify(trf_tensor *const *roots, size_t count, trf_parties self,
                        trf_identity *identities, trf_error *error);

#endif
