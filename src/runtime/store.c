#include "runtime/store.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "runtime/party.h"

static size_t count_of(const trf_stored_parameter *parameter) {
    return (size_t)trf_shape_count(parameter->shape);
}

static size_t bytes_of(const trf_stored_parameter *parameter) {
    return 2 * sizeof(uint64_t) * count_of(parameter);
}

trf_stored_parameter *trf_store_find(const trf_store *store, const char *name) {
    for (size_t i = 0; i < store->count; i++)
        if (!strcmp(store->items[i]->name, name))
            return store->items[i];
    return NULL;
}

trf_status trf_store_declare(trf_party *party, const trf_stored_parameter *wanted,
                             trf_stored_parameter **parameter) {
    trf_stored_parameter *held = *parameter = trf_store_find(&party->store, wanted->name);
    if (held && !trf_shape_equal(held->shape, wanted->shape))
        return trf_fail(&party->error, TRF_ERROR_INPUT,
                        "the parameter '%s' has the shape %s, not %s", held->name,
                        trf_shape_text(held->shape).text, trf_shape_text(wanted->shape).text);
    if (held && (held->frac != wanted->frac || held->secret != wanted->secret))
        return trf_fail(&party->error, TRF_ERROR_INPUT,
                        "the parameter '%s' is stored with another precision or secrecy",
                        held->name);
    return held ? TRF_OK : trf_store_add(party, &party->store, wanted, parameter);
}

trf_status trf_store_add(trf_party *party, trf_store *store, const trf_stored_parameter *wanted,
                         trf_stored_parameter **parameter) {
    size_t name_bytes = strlen(wanted->name) + 1;
    trf_stored_parameter *held = malloc(sizeof *held + name_bytes);
    if (!held)
        return trf_fail_memory(&party->error);
    *held = *wanted;
    held->name = memcpy(held + 1, wanted->name, name_bytes);
    held->ready = false;
    held->words = NULL;
    trf_device *device = party->device;
    trf_status status = device->ops->allocate(device, bytes_of(held), &held->words, &party->error);
    if (status || !TRF_PUSH(&party->error, *store, held)) {
        device->ops->release(device, held->words, bytes_of(held));
        free(held);
        return status ? status : TRF_ERROR_MEMORY;
    }
    *parameter = held;
    return TRF_OK;
}

trf_status trf_store_read_apart(trf_party *party, const trf_stored_parameter *parameter,
                                uint64_t *first, uint64_t *second) {
    trf_device *device = party->device;
    size_t bytes = bytes_of(parameter) / 2;
    TRF_TRY(device->ops->download(device, first, parameter->words, bytes, &party->error));
    if (party->plain || !parameter->secret)
        memset(second, 0, bytes);
    else
        TRF_TRY(device->ops->download(device, second, parameter->words + count_of(parameter), bytes,
                                      &party->error));
    return device->ops->wait(device, &party->error);
}

trf_status trf_store_write_apart(trf_party *party, trf_stored_parameter *parameter,
                                 const uint64_t *first, const uint64_t *second) {
    trf_device *device = party->device;
    size_t bytes = bytes_of(parameter) / 2;
    TRF_TRY(device->ops->upload(device, parameter->words, first, bytes, &party->error));
    TRF_TRY(device->ops->upload(device, parameter->words + count_of(parameter), second, bytes,
                                &party->error));
    TRF_TRY(device->ops->wait(device, &party->error));
    parameter->ready = true;
    return TRF_OK;
}

trf_status trf_store_read(trf_party *party, const trf_stored_parameter *parameter,
                          uint64_t *words) {
    return trf_store_read_apart(party, parameter, words, words + count_of(parameter));
}

trf_status trf_store_write(trf_party *party, trf_stored_parameter *parameter,
                           const uint64_t *words) {
    return trf_store_write_apart(party, parameter, words, words + count_of(parameter));
}

void trf_store_free(trf_store *store, trf_device *device) {
    for (size_t i = 0; i < store->count; i++) {
        device->ops->release(device, store->items[i]->words, bytes_of(store->items[i]));
        free(store->items[i]);
    }
    free(store->items);
    *store = (trf_store){0};
}

size_t trf_store_bytes(const trf_store *store) {
    size_t bytes = 0;
    for (size_t i = 0; i < store->count; i++)
        bytes += bytes_of(store->items[i]);
    return bytes;
}

trf_status trf_store_mark(trf_party *party, bool values, trf_store_copy *copy) {
    size_t bytes = values ? trf_store_bytes(&party->store) : 0;
    if (bytes > copy->bytes) {
        trf_store_copy_free(copy);
        copy->words = malloc(bytes);
        if (!copy->words)
            return trf_fail_memory(trf_party_call(party));
        copy->bytes = bytes;
    }
    copy->count = party->store.count;
    copy->has_values = values;
    for (size_t i = 0, at = 0; values && i < copy->count; i++) {
        TRF_TRY(trf_store_read(party, party->store.items[i], copy->words + at));
        at += bytes_of(party->store.items[i]) / sizeof *copy->words;
    }
    return TRF_OK;
}

trf_status trf_store_return(trf_party *party, const trf_store_copy *copy) {
    for (size_t i = 0, at = 0; copy->has_values && i < copy->count; i++) {
        TRF_TRY(trf_store_write(party, party->store.items[i], copy->words + at));
        at += bytes_of(party->store.items[i]) / sizeof *copy->words;
    }
    for (size_t i = copy->count; i < party->store.count; i++)
        party->store.items[i]->ready = false;
    return TRF_OK;
}

void trf_store_copy_free(trf_store_copy *copy) {
    trf_free_secret(copy->words, copy->bytes);
    *copy = (trf_store_copy){0};
}
