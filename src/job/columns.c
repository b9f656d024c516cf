/* Parts that are joined by rows may have their named columns in different orders.
 *
 * The first part with names sets the order. Its owner hands hashes of those names to the owners of
 * the other such parts, each of whom reorders its own columns. A hash hides no name that can be
 * guessed. */
#include <stdlib.h>
#include <string.h>

#include "job/source.h"

typedef struct name_hash {
    uint8_t bytes[16];
} name_hash;

typedef struct column {
    name_hash name;
    int64_t place;
} column;

static int by_name(const void *a, const void *b) {
    return memcmp(a, b, sizeof(name_hash));
}

/* Names that differ only in ASCII case are the same. */
static name_hash hash_name(const char *name) {
    name_hash result;
    crypto_generichash_state hash;
    crypto_generichash_init(&hash, NULL, 0, sizeof result.bytes);
    for (; name && *name; name++) {
        uint8_t letter = (uint8_t)(*name >= 'A' && *name <= 'Z' ? *name - 'A' + 'a' : *name);
        crypto_generichash_update(&hash, &letter, 1);
    }
    crypto_generichash_final(&hash, result.bytes, sizeof result.bytes);
    return result;
}

/* What the columns that the first part names have become in another. */
typedef struct matches {
    int64_t *order;    /* the stored column for each, where there is one */
    int64_t found;     /* how many have a column of their own */
    int64_t misplaced; /* the first stored column that has another's place, or -1 */
} matches;

static trf_status match(trf_job *job, const trf_row_part *part, const name_hash *wanted,
                        matches *result) {
    int64_t count = trf_row_size(part->shape);
    column *own;
    bool *taken;
    TRF_JOB_ALLOCATE(job, own, count);
    TRF_JOB_ALLOCATE(job, taken, count);
    TRF_JOB_ALLOCATE(job, result->order, count);
    size_t elsewhere = 0;
    for (int64_t i = 0; i < count; i++) {
        column named = {hash_name(trf_part_column(part, (size_t)i)), i};
        result->order[i] = by_name(&named, &wanted[i]) == 0 ? i : -1;
        if (result->order[i] < 0)
            own[elsewhere++] = named;
    }
    qsort(own, elsewhere, sizeof *own, by_name);
    result->found = count - (int64_t)elsewhere;
    result->misplaced = -1;
    for (int64_t i = 0; i < count; i++) {
        const column *same =
            result->order[i] < 0 ? bsearch(&wanted[i], own, elsewhere, sizeof *own, by_name) : NULL;
        if (!same)
            continue;
        result->order[i] = same->place;
        result->found += !taken[same->place];
        taken[same->place] = true;
        if (result->misplaced < 0)
            result->misplaced = same->place;
    }
    return TRF_OK;
}

static trf_status reorder(trf_job *job, const trf_row_part *first, trf_row_part *part,
                          const name_hash *wanted) {
    int64_t count = trf_row_size(part->shape);
    matches found;
    TRF_TRY(match(job, part, wanted, &found));
    if (!part->keeps_order && found.found < count && found.misplaced >= 0)
        return trf_job_refuse(
            job,
            "%s has its column '%s' in another place than %s has, and not all "
            "of their names match: rename them, or give their order with --columns",
            part->label, trf_part_column(part, (size_t)found.misplaced), first->label);
    bool moves = found.misplaced >= 0;
    if (part->keeps_order ? moves : found.found < count && count > 1)
        trf_part_warn(job, part,
                      trf_job_text(job,
                                   "%s names its columns otherwise than %s, so they are joined by "
                                   "position",
                                   part->label, first->label));
    if (moves && !part->keeps_order) {
        TRF_JOB_ALLOCATE(job, part->row, count);
        part->column_order = found.order;
    }
    return TRF_OK;
}

trf_status trf_source_match_columns(trf_job *job, trf_row_source *source) {
    trf_row_part *first = source->parts, *end = source->parts + source->part_count;
    while (first < end && !first->has_names)
        first++;
    trf_parties others = 0;
    for (const trf_row_part *part = first; part < end; part++)
        others |= part != first && part->has_names ? part->data.who : 0;
    if (!others || source->by_columns)
        return TRF_OK;
    size_t count = (size_t)trf_row_size(first->shape);
    name_hash *names;
    TRF_JOB_ALLOCATE(job, names, count);
    for (size_t i = 0; first->held && i < count; i++)
        names[i] = hash_name(trf_part_column(first, i));
    if (first->data.who != TRF_PUBLIC)
        TRF_TRY(trf_party_hand_over(job->party, __builtin_ctz(first->data.who), others, names,
                                    count * sizeof *names));
    for (trf_row_part *part = first + 1; part < end; part++)
        if (part->has_names && part->held)
            (void)reorder(job, first, part, names);
    return TRF_OK;
}
