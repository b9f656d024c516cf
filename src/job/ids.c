/* Checking that sources name the same rows in the same order. docs/protocol.md has the argument.
 *
 * A list of ids has a digest: the XOR of a hash of each id with its row's number. So the digest of
 * parts that are joined by rows is the XOR of theirs. Each owner shares its digest, and the parties
 * open one bit for each list: whether it differs from the first one of as many rows. */
#include <stdlib.h>
#include <string.h>

#include "job/named_table.h"
#include "runtime/plan.h"
#include "trefoil/ops.h"

enum { BITS = 128 };

/* Parts that together have an id for each row. */
typedef struct id_list {
    const trf_row_part *parts;
    size_t count;
    int64_t rows;
    const struct id_list *first; /* what it is compared with, or NULL */
    bool compared;
    trf_tensor *digest;
} id_list;

typedef TRF_LIST(id_list) id_lists;

static trf_status find_lists(trf_job *job, id_lists *lists) {
    for (const trf_row_source *s = job->sources; s < job->sources + job->source_count; s++) {
        size_t step = s->by_columns ? 1 : s->part_count;
        for (size_t i = 0; i < s->part_count; i += step) {
            bool whole = true;
            for (size_t j = i; j < i + step; j++)
                whole &= s->parts[j].has_ids && !s->parts[j].repeats_rows;
            id_list list = {.parts = &s->parts[i], .count = step, .rows = trf_rows(s->shape)};
            if (whole && !TRF_PUSH(&job->error, *lists, list))
                return TRF_ERROR_MEMORY;
        }
    }
    for (size_t i = 0; i < job->named_table_count; i++) {
        const trf_row_part *spare = job->named_tables[i].spare;
        if (!spare || !spare->has_ids || job->named_tables[i].has_part)
            continue;
        id_list list = {.parts = spare, .count = 1, .rows = trf_rows(spare->shape)};
        if (!TRF_PUSH(&job->error, *lists, list))
            return TRF_ERROR_MEMORY;
    }
    for (id_list *list = lists->items; list && list < lists->items + lists->count; list++)
        for (id_list *other = lists->items; !list->first && other < list; other++)
            if (other->rows == list->rows) {
                list->first = other;
                list->compared = other->compared = true;
            }
    return TRF_OK;
}

static const trf_row_part *find_part(const trf_row_source *source, bool with_ids) {
    for (size_t i = 0; i < source->part_count; i++)
        if (source->parts[i].has_ids == with_ids && !source->parts[i].repeats_rows)
            return &source->parts[i];
    return NULL;
}

/* Someone who gives ids for some of the same rows expects them to be checked. */
static void note_unchecked(trf_job *job) {
    const trf_row_source *end = job->sources + job->source_count;
    for (const trf_row_source *s = job->sources; s < end; s++) {
        const trf_row_part *without = find_part(s, false), *with = NULL;
        for (const trf_row_source *other = job->sources; !with && other < end; other++)
            with = trf_rows(other->shape) == trf_rows(s->shape) ? find_part(other, true) : NULL;
        if (with && without)
            trf_job_tell(job, TRF_MESSAGE_NOTE,
                         trf_job_text(job,
                                      "%s has --id but %s has none, so its rows are not checked.",
                                      with->label, without->label));
    }
}

static const char *name_of(trf_job *job, const trf_row_part *part) {
    return trf_job_text(job, "%s#ids", part->input);
}

static void build(trf_job *job, id_lists lists, trf_graph *graph) {
    trf_graph_layer(graph, "--id");
    for (id_list *list = lists.items; list < lists.items + lists.count; list++) {
        for (size_t i = 0; list->compared && i < list->count; i++) {
            const trf_row_part *part = &list->parts[i];
            trf_tensor *digest =
                trf_input_kind(graph, name_of(job, part), TRF_SHAPE(BITS), part->data.who, TRF_BIT);
            list->digest = i ? trf_xor(list->digest, digest) : digest;
        }
        if (!list->first)
            continue;
        trf_tensor *differing = trf_cast(trf_xor(list->digest, list->first->digest), TRF_INTEGER);
        trf_output(trf_greater(trf_sum(differing, TRF_ALL_AXES, false), trf_integer(graph, 0)),
                   list->parts->input, TRF_PUBLIC);
    }
}

static trf_status feed(trf_job *job, const trf_row_part *part, trf_plan *plan) {
    uint8_t bits[BITS], digest[BITS / 8] = {0}, hashed[BITS / 8];
    for (int64_t row = 0; row < trf_rows(part->shape); row++) {
        const char *id;
        int64_t place[2] = {part->first_row + row, 0};
        TRF_TRY(trf_part_id(job, part, row, &id));
        crypto_generichash(hashed, sizeof hashed, (const uint8_t *)id, strlen(id),
                           (const uint8_t *)place, sizeof place);
        for (size_t i = 0; i < sizeof digest; i++)
            digest[i] ^= hashed[i];
    }
    for (int i = 0; i < BITS; i++)
        bits[i] = digest[i / 8] >> i % 8 & 1;
    return trf_feed(plan, name_of(job, part), TRF_BOOL, bits, BITS);
}

static trf_status run(trf_job *job, void *plan) {
    return trf_meter_run_once(job, plan);
}

static void undo_run(trf_job *job, void *plan) {
    (void)job;
    trf_plan_forget_setup(plan);
}

static trf_status compare(trf_job *job, id_lists lists, trf_plan *plan, bool *differ) {
    for (const id_list *list = lists.items; list < lists.items + lists.count; list++)
        for (size_t i = 0; list->compared && i < list->count; i++)
            if (list->parts[i].held)
                TRF_TRY(feed(job, &list->parts[i], plan));
    TRF_TRY(trf_stretch_run(job, (trf_stretch){.work = run, .undo = undo_run, .user = plan}));
    for (const id_list *list = lists.items; list < lists.items + lists.count; list++) {
        uint8_t differs = 0;
        if (list->first)
            TRF_TRY(trf_read(plan, list->parts->input, TRF_BOOL, &differs, 1));
        *differ = differs;
        if (differs)
            return trf_job_refuse(job,
                                  "%s%s and %s%s do not have the same ids in the same order; "
                                  "`trefoil align` lines them up",
                                  list->first->parts->label, list->first->count > 1 ? ", ..." : "",
                                  list->parts->label, list->count > 1 ? ", ..." : "");
    }
    return TRF_OK;
}

trf_status trf_sources_compare_ids(trf_job *job, bool *differ) {
    id_lists lists = {0};
    trf_plan *plan = NULL;
    trf_status status = find_lists(job, &lists);
    bool any = false;
    for (size_t i = 0; i < lists.count; i++)
        any |= lists.items[i].compared;
    note_unchecked(job);
    if (status == TRF_OK && any) {
        trf_graph *graph = trf_graph_new();
        build(job, lists, graph);
        status = trf_job_compile(job, graph, &plan);
    }
    if (plan)
        status = trf_job_record(job, compare(job, lists, plan, differ));
    trf_plan_free(plan);
    free(lists.items);
    return status;
}
