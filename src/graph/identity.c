#include "graph/identity.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "graph/order.h"

static void add_bytes(crypto_generichash_state *hash, const void *data, size_t bytes) {
    crypto_generichash_update(hash, (const uint8_t *)&bytes, sizeof bytes);
    if (bytes)
        crypto_generichash_update(hash, data, bytes);
}

static void add_number(crypto_generichash_state *hash, uint64_t number) {
    crypto_generichash_update(hash, (const uint8_t *)&number, sizeof number);
}

/* Whether a label speaks of x. A parameter's first value is a weight too, but no lasting one. */
static bool takes_label(const trf_tensor *x) {
    return x->source && x->source->once && !x->source->stored.model && !(x->op->flags & TRF_EXACT);
}

/* Two such weights of one graph may differ, and nothing says which is another graph's. */
static bool has_namesake(const trf_tensor *x) {
    for (size_t i = 0; i < x->graph->tensors.count; i++) {
        const trf_tensor *y = x->graph->tensors.items[i];
        if (y != x && takes_label(y) && y->op == x->op && y->owner == x->owner &&
            trf_shape_equal(y->shape, x->shape) && !strcmp(y->source->name, x->source->name))
            return true;
    }
    return false;
}

/* False if nothing has been declared of the source. */
static bool add_source(crypto_generichash_state *hash, const trf_tensor *x, trf_parties self) {
    const trf_source *source = x->source;
    const char *label = x->graph->weights_of;
    add_number(hash, x->owner);
    add_number(hash, source->stored.model);
    if (source->stored.model) {
        add_number(hash, source->stored.number);
        add_number(hash, x->owner & self && source->data ? *source->stored.changes : 0);
        return true;
    }
    if (!label || !takes_label(x) || has_namesake(x))
        return false;
    add_bytes(hash, label, strlen(label));
    add_bytes(hash, source->name, strlen(source->name));
    return true;
}

static bool add_operation(crypto_generichash_state *hash, const trf_tensor *x,
                          const trf_identity *identities) {
    add_bytes(hash, x->attributes, x->attribute_bytes);
    bool known = true;
    for (int i = 0; i < x->input_count; i++) {
        const trf_identity *input = &identities[trf_stand_in(x->inputs[i], TRF_TO_EVALUATE)->id];
        add_bytes(hash, input->digest, sizeof input->digest);
        known &= input->known;
    }
    return known;
}

static void identify(const trf_tensor *x, trf_parties self, trf_identity *identities) {
    trf_identity *identity = &identities[x->id];
    crypto_generichash_state hash;
    crypto_generichash_init(&hash, NULL, 0, sizeof identity->digest);
    add_number(&hash, x->values ? 0 : (uintptr_t)x->op);
    add_number(&hash, x->kind);
    add_bytes(&hash, x->shape.dims, (size_t)x->shape.rank * sizeof *x->shape.dims);
    if (x->values)
        add_bytes(&hash, x->values, (size_t)x->count * sizeof *x->values);
    identity->known =
        x->values || (x->source ? add_source(&hash, x, self) : add_operation(&hash, x, identities));
    crypto_generichash_final(&hash, identity->digest, sizeof identity->digest);
}

trf_status trf_identify(trf_tensor *const *roots, size_t count, trf_parties self,
                        trf_identity *identities, trf_error *error) {
    trf_order order = {0};
    trf_status status = trf_order_tensors(roots, count, TRF_TO_EVALUATE, &order, error);
    for (size_t at = 0; !status && at < order.count; at++)
        identify(order.items[at], self, identities);
    for (size_t i = 0; i < count; i++)
        identities[roots[i]->id] = identities[trf_stand_in(roots[i], TRF_TO_EVALUATE)->id];
    free(order.items);
    return status;
}
