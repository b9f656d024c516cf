/* Looking at a party's parameters, and moving their values about. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/sized.h"
#include "graph/ports.h"
#include "runtime/party.h"
#include "trefoil/plan.h"
#include "trefoil/train.h"

static trf_stored_parameter *held(const trf_party *party, const char *name) {
    trf_stored_parameter *parameter = party && name ? trf_store_find(&party->store, name) : NULL;
    return parameter && parameter->ready ? parameter : NULL;
}

static trf_status need(trf_party *party, const char *name, trf_stored_parameter **parameter) {
    *parameter = held(party, name);
    if (!*parameter)
        return trf_fail(&party->error, TRF_ERROR_INPUT, "the party holds no parameter named '%s'",
                        name ? name : "");
    return TRF_OK;
}

static size_t count_of(const trf_stored_parameter *parameter) {
    return (size_t)trf_shape_count(parameter->shape);
}

static bool describe(const trf_party *party, const trf_stored_parameter *parameter,
                     trf_parameter_info *info) {
    if (!parameter)
        return false;
    trf_parameter_info known = {info->size,       parameter->name,
                                parameter->shape, party->options.device,
                                parameter->frac,  parameter->options};
    trf_write_sized(info, &known, sizeof known);
    return true;
}

bool trf_parameter_at(const trf_party *party, size_t index, trf_parameter_info *info) {
    for (size_t i = 0; party && i < party->store.count; i++)
        if (party->store.items[i]->ready && index-- == 0)
            return describe(party, party->store.items[i], info);
    return false;
}

bool trf_parameter_find(const trf_party *party, const char *name, trf_parameter_info *info) {
    return describe(party, held(party, name), info);
}

/* ---- Reading and writing, each by a plan of its own ---- */

static trf_status open_graph(trf_party *party, const char *name, size_t count, trf_tensor **x) {
    if (!party)
        return TRF_ERROR_INPUT;
    trf_error *error = trf_party_call(party);
    trf_stored_parameter *parameter;
    TRF_TRY(need(party, name, &parameter));
    if (count != count_of(parameter))
        return trf_fail(error, TRF_ERROR_INPUT,
                        "the parameter '%s' has the shape %s, not %zu elements", name,
                        trf_shape_text(parameter->shape).text, count);
    trf_graph *graph = trf_graph_new();
    *x = trf_state(graph, name, parameter->shape, 0, parameter->frac, parameter->secret);
    if (*x)
        return TRF_OK;
    trf_graph_free(graph);
    return trf_fail_memory(error);
}

/* Compiles and runs the graph, and frees it. The caller frees the plan. */
static trf_status run_graph(trf_party *party, trf_graph *graph, trf_plan **plan) {
    *plan = trf_compile(party, graph);
    trf_graph_free(graph);
    return *plan ? trf_run(*plan) : party->error.status;
}

trf_status trf_parameter_read(trf_party *party, const char *name, trf_parties to, trf_dtype dtype,
                              void *data, size_t count) {
    trf_tensor *x;
    TRF_TRY(open_graph(party, name, count, &x));
    trf_output(x, name, to);
    trf_plan *plan;
    trf_status status = run_graph(party, x->graph, &plan);
    if (!status && trf_party_is(party, to))
        status = trf_read(plan, name, dtype, data, count);
    trf_plan_free(plan);
    return status;
}

trf_status trf_parameter_write(trf_party *party, const char *name, trf_parties owner,
                               trf_dtype dtype, const void *data, size_t count) {
    static const trf_op exact_weight = {.name = "weight", .flags = TRF_EXACT};
    trf_tensor *x;
    TRF_TRY(open_graph(party, name, count, &x));
    trf_source source = {.name = name, .dtype = dtype, .data = data, .bits = x->source->bits};
    trf_tensor *values = trf_add_weight(x->graph, &exact_weight, x->shape, owner, source, false);
    if (values)
        values->kind = TRF_REAL;
    trf_assign(x, values);
    trf_plan *plan;
    trf_status status = run_graph(party, x->graph, &plan);
    trf_plan_free(plan);
    return status;
}

/* ---- Copies, for which each party moves its own shares ---- */

/* Finds the named parameters, and makes sure that the peers are doing the same with them. */
static trf_status begin(trf_party *party, const char *const *names, size_t count,
                        const char *operation, const char *other) {
    if (!party)
        return TRF_ERROR_INPUT;
    trf_error *error = trf_party_call(party);
    if (!names || !count || !other || !*other)
        return trf_fail(error, TRF_ERROR_INPUT, "%s needs parameters and a new name", operation);
    uint64_t hash = trf_fingerprint(strlen(operation), other, strlen(other));
    for (size_t i = 0; i < count; i++) {
        trf_stored_parameter *parameter;
        TRF_TRY(need(party, names[i], &parameter));
        hash = trf_fingerprint(hash, names[i], strlen(names[i]));
    }
    return trf_party_agree(party, operation, &hash, sizeof hash);
}

static uint64_t *read_words(trf_party *party, trf_arena *arena,
                            const trf_stored_parameter *parameter) {
    uint64_t *words = trf_arena_alloc(arena, count_of(parameter), 2 * sizeof *words);
    return words && !trf_store_read(party, parameter, words) ? words : NULL;
}

static trf_status copy_one(trf_party *party, trf_arena *arena, const char *name, const char *prefix,
                           const char **copy_name) {
    trf_stored_parameter wanted = *held(party, name), *copy;
    const uint64_t *words = read_words(party, arena, &wanted);
    wanted.name = trf_arena_format(arena, "%s%s", prefix, name);
    TRF_TRY(party->error.status);
    TRF_TRY(trf_store_declare(party, &wanted, &copy));
    *copy_name = copy->name;
    return copy->ready ? TRF_OK : trf_store_write(party, copy, words);
}

trf_status trf_parameters_copy(trf_party *party, const char *const *names, size_t count,
                               const char *prefix, const char **copies) {
    TRF_TRY(begin(party, names, count, "copying parameters", prefix));
    trf_arena arena = {.error = &party->error};
    for (size_t i = 0; i < count; i++) {
        const char *name = trf_arena_format(&arena, "%s%s", prefix, names[i]);
        if (held(party, name))
            trf_record(&party->error, TRF_ERROR_INPUT, "there already is a parameter '%s'", name);
    }
    for (size_t i = 0; i < count && !party->error.status; i++) {
        const char *name;
        if (!copy_one(party, &arena, names[i], prefix, &name) && copies)
            copies[i] = name;
        trf_arena_free(&arena);
    }
    trf_arena_free(&arena);
    return party->error.status;
}

/* Describes the vector that the parameters fill. */
static trf_status vector_of(trf_party *party, const char *const *names, size_t count,
                            const char *name, trf_stored_parameter *vector) {
    const trf_stored_parameter *first = held(party, names[0]);
    *vector =
        (trf_stored_parameter){(char *)name, TRF_SHAPE(0), first->frac, first->secret,
                               .options = *TRF_PARAMETER_OPTIONS(.dtype = first->options.dtype,
                                                                 .learning_rate_factor = 1)};
    for (size_t i = 0; i < count; i++) {
        const trf_stored_parameter *part = held(party, names[i]);
        if (part->frac != first->frac || part->secret != first->secret)
            return trf_fail(&party->error, TRF_ERROR_INPUT,
                            "'%s' and '%s' are stored with different precision or secrecy",
                            first->name, part->name);
        vector->shape.dims[0] += trf_shape_count(part->shape);
    }
    if (trf_shape_count(vector->shape) < 0)
        return trf_fail(&party->error, TRF_ERROR_INPUT, "a vector has at most %" PRId64 " elements",
                        TRF_MAX_ELEMENTS);
    return TRF_OK;
}

/* Moves both shares of each parameter to or from their places among the vector's `words`. */
static trf_status move_parts(trf_party *party, const char *const *names, size_t count,
                             uint64_t *words, size_t length, bool to_vector) {
    trf_arena arena = {.error = &party->error};
    for (size_t i = 0; i < count && !party->error.status; i++) {
        trf_stored_parameter *part = held(party, names[i]);
        size_t size = count_of(part);
        uint64_t *own = read_words(party, &arena, part);
        for (size_t share = 0; own && share < 2; share++) {
            uint64_t *whole = words + share * length, *piece = own + share * size;
            memcpy(to_vector ? whole : piece, to_vector ? piece : whole, size * sizeof *own);
        }
        if (own && !to_vector)
            (void)trf_store_write(party, part, own);
        words += size;
        trf_arena_free(&arena);
    }
    return party->error.status;
}

static trf_status move_vector(trf_party *party, const char *const *names, size_t count,
                              const char *name, bool to_vector) {
    TRF_TRY(
        begin(party, names, count, to_vector ? "making a vector" : "loading from a vector", name));
    trf_stored_parameter wanted, *vector;
    if (!to_vector)
        TRF_TRY(need(party, name, &vector));
    TRF_TRY(vector_of(party, names, count, name, &wanted));
    TRF_TRY(trf_store_declare(party, &wanted, &vector));
    trf_arena arena = {.error = &party->error};
    uint64_t *words = read_words(party, &arena, vector);
    if (words && !move_parts(party, names, count, words, count_of(vector), to_vector) && to_vector)
        (void)trf_store_write(party, vector, words);
    trf_arena_free(&arena);
    return party->error.status;
}

trf_status trf_parameters_to_vector(trf_party *party, const char *const *names, size_t count,
                                    const char *vector) {
    return move_vector(party, names, count, vector, true);
}

trf_status trf_parameters_from_vector(trf_party *party, const char *const *names, size_t count,
                                      const char *vector) {
    return move_vector(party, names, count, vector, false);
}
