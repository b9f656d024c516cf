/* How the parts of a source fit together, and the sources with one another. */
#include <inttypes.h>
#include <string.h>

#include "base/integers.h"
#include "job/named_table.h"

/* ---- One source ---- */

/* A vector joins as a table of one column. */
static trf_shape as_table(trf_shape shape) {
    return shape.rank < 2 ? TRF_SHAPE(trf_rows(shape), 1) : shape;
}

static trf_status join_shapes(trf_job *job, trf_row_source *source, trf_shape *joined) {
    trf_row_part *first = &source->parts[0];
    first->first_row = 0;
    *joined = first->shape;
    bool trains = job->kind->roles & 1 << TRF_ROLE_LABELS;
    for (const trf_row_part *part = first; part < first + source->part_count; part++)
        if (trf_shape_is_empty(part->shape) && (source->part_count > 1 || trains))
            return trf_job_refuse(job, "%s has no elements, so it cannot be %s", part->label,
                                  trains ? "used in training" : "joined with others");
    int axis = source->by_columns;
    for (size_t i = 1; i < source->part_count; i++) {
        trf_row_part *part = &source->parts[i];
        trf_shape next = part->shape;
        if (source->by_columns || next.rank != joined->rank || next.rank == 0) {
            *joined = as_table(*joined);
            next = as_table(next);
        }
        part->first_row = source->by_columns ? 0 : joined->dims[0];
        joined->dims[axis] += next.dims[axis];
        next.dims[axis] = joined->dims[axis];
        if (!trf_shape_equal(*joined, next))
            return trf_job_refuse(job, "%s is %s and %s is %s: they cannot be joined by %s",
                                  first->label, trf_shape_text(first->shape).text, part->label,
                                  trf_shape_text(part->shape).text,
                                  source->by_columns ? "columns" : "rows; see --join");
    }
    if (trf_array_count(*joined) < 0)
        return trf_job_refuse(job, "'%s' has more than %" PRId64 " elements", source->wanted.name,
                              TRF_MAX_ELEMENTS);
    return TRF_OK;
}

trf_status trf_source_join(trf_job *job, trf_row_source *source) {
    if (source->undecided || !source->part_count)
        return TRF_OK;
    trf_shape data;
    TRF_TRY(join_shapes(job, source, &data));
    const char *files =
        source->part_count == 1
            ? source->parts[0].label
            : trf_job_text(job, "the join by %s of its %zu files",
                           source->by_columns ? "columns" : "rows", source->part_count);
    return trf_data_fit(&source->wanted, files, data, &source->shape, &job->error);
}

/* ---- Several sources of the same rows ---- */

static bool is_stack(const trf_row_source *source) {
    return source->part_count > 1 && !source->by_columns;
}

static int64_t end_of(const trf_row_part *part) {
    return part->first_row + trf_rows(part->shape);
}

/* How many rows `who` has in both sources. */
static int64_t rows_in_both(const trf_row_source *a, const trf_row_source *b, trf_parties who) {
    int64_t rows = 0;
    for (const trf_row_part *p = a->parts; p < a->parts + a->part_count; p++)
        for (const trf_row_part *q = b->parts; q < b->parts + b->part_count; q++)
            if (p->data.who == who && q->data.who == who)
                rows += trf_most(0, trf_least(end_of(p), end_of(q)) -
                                        trf_most(p->first_row, q->first_row));
    return rows;
}

static bool has_same_owners(const trf_row_source *a, const trf_row_source *b) {
    int64_t rows = 0;
    for (trf_parties who = 0; who <= TRF_PUBLIC; who++)
        rows += rows_in_both(a, b, who);
    return rows == trf_rows(a->shape);
}

static bool has_same_cuts(const trf_row_source *a, const trf_row_source *b) {
    bool same = a->part_count == b->part_count;
    for (size_t i = 0; same && i < a->part_count; i++)
        same = a->parts[i].first_row == b->parts[i].first_row;
    return same;
}

/* Whether some party's rows in one source look like its rows in the other, but lie elsewhere. */
static bool has_misplaced_owner(const trf_row_source *a, const trf_row_source *b) {
    for (trf_parties who = TRF_PARTY(0); who <= TRF_PARTY(2); who <<= 1) {
        int64_t in_a = rows_in_both(a, a, who), in_b = rows_in_both(b, b, who);
        int64_t in_both = rows_in_both(a, b, who);
        if (in_a && in_b && (in_both == 0 || (in_a == in_b && in_both < in_a)))
            return true;
    }
    return false;
}

/* Makes each next part the first that is left of whoever has that row in the leader, if any is. */
static void order_by_owner(const trf_row_source *leader, trf_row_source *source) {
    const trf_row_part *leading = leader->parts;
    trf_row_part *parts = source->parts;
    int64_t row = 0;
    for (size_t i = 0; i < source->part_count; i++) {
        while (end_of(leading) <= row)
            leading++;
        size_t at = i;
        while (at < source->part_count && parts[at].data.who != leading->data.who)
            at++;
        if (at < source->part_count) {
            trf_row_part found = parts[at];
            memmove(&parts[i + 1], &parts[i], (at - i) * sizeof *parts);
            parts[i] = found;
        }
        parts[i].first_row = row;
        row = end_of(&parts[i]);
    }
}

static trf_status pair(trf_job *job, const trf_row_source *leader, trf_row_source *source) {
    if (has_same_owners(leader, source))
        return TRF_OK;
    const char *name = source->wanted.name, *other = leader->wanted.name;
    trf_row_source ordered = *source;
    ordered.parts =
        trf_arena_copy(&job->arena, source->parts, source->part_count, sizeof *source->parts);
    if (!ordered.parts)
        return TRF_ERROR_MEMORY;
    order_by_owner(leader, &ordered);
    if (has_same_owners(leader, &ordered)) {
        *source = ordered;
        trf_job_tell(job, TRF_MESSAGE_NOTE,
                     trf_job_text(job,
                                  "'%s' and '%s' list their owners in different orders. Each "
                                  "owner's rows are paired with its own.",
                                  other, name));
        return TRF_OK;
    }
    if (has_same_cuts(leader, source) || !has_misplaced_owner(leader, source))
        return TRF_OK;
    return trf_job_refuse(job,
                          "'%s' and '%s' list their owners in different orders, and their numbers "
                          "of rows match in neither: give the files in the order of the rows",
                          other, name);
}

trf_status trf_sources_pair(trf_job *job) {
    TRF_TRY(trf_named_tables_resolve(job));
    for (trf_row_source *source = job->sources; source < job->sources + job->source_count; source++)
        for (const trf_row_source *leader = job->sources; leader < source; leader++)
            if (is_stack(leader) && is_stack(source) &&
                trf_rows(leader->shape) == trf_rows(source->shape)) {
                TRF_TRY(pair(job, leader, source));
                break;
            }
    return TRF_OK;
}
