/* How the parts of a source fit together, and the sources with one another. */
#include <inttypes.h>
#include <string.h>

#include "job/source.h"

/* ---- One source ---- */

/* A vector joins as a table of one column. */
static trf_shape as_table(trf_shape shape) {
    return shape.rank < 2 ? TRF_SHAPE(trf_rows(shape), 1) : shape;
}

static trf_status join_shapes(trf_job *job, trf_row_source *source, trf_shape *joined) {
    trf_row_part *first = &source->parts[0];
    first->first_row = 0;
    *joined = first->shape;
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
    if (trf_shape_count(*joined) < 0)
        return trf_job_refuse(job, "'%s' has more than %" PRId64 " elements", source->wanted.name,
                              TRF_MAX_ELEMENTS);
    return TRF_OK;
}

static bool rows_match(trf_shape data, trf_shape wanted) {
    for (int i = 1; i < wanted.rank; i++)
        if (wanted.dims[i] >= 0 && wanted.dims[i] != data.dims[i])
            return false;
    return true;
}

/* Gives a table's rows the wanted shape, in which one dimension may be open. */
static bool reshape_rows(trf_shape table, trf_shape wanted, trf_shape *fitted) {
    *fitted = trf_with_rows(wanted, trf_rows(table));
    int64_t left = trf_row_size(table), *open = NULL;
    for (int i = 1; i < wanted.rank; i++) {
        if (wanted.dims[i] < 0 && !open)
            open = &fitted->dims[i];
        else if (wanted.dims[i] <= 0 || left % wanted.dims[i])
            return false;
        else
            left /= wanted.dims[i];
    }
    if (open)
        *open = left;
    return trf_shape_count(*fitted) == trf_shape_count(table);
}

trf_status trf_source_join(trf_job *job, trf_row_source *source) {
    trf_shape data, wanted = source->wanted.shape;
    TRF_TRY(join_shapes(job, source, &data));
    source->shape = data;
    if (wanted.rank < 0 || (wanted.rank == data.rank && rows_match(data, wanted)))
        return TRF_OK;
    if (wanted.rank != data.rank && data.rank <= 2 && reshape_rows(data, wanted, &source->shape))
        return TRF_OK;
    const char *files =
        source->part_count == 1
            ? source->parts[0].label
            : trf_job_text(job, "the join by %s of its %zu files",
                           source->by_columns ? "columns" : "rows", source->part_count);
    return trf_job_refuse(job, "'%s' must have the shape %s, but %s has the shape %s",
                          source->wanted.name, trf_shape_text(wanted).text, files,
                          trf_shape_text(data).text);
}

/* ---- Several sources of the same rows ---- */

static bool is_stack(const trf_row_source *source) {
    return source->part_count > 1 && !source->by_columns;
}

static bool same_rows(const trf_row_part *a, const trf_row_part *b, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (trf_rows(a[i].shape) != trf_rows(b[i].shape))
            return false;
    return true;
}

/* Gives `parts` the order of the leader's owners. It says whether that took a move, and is false
 * too if the owners are not the same. */
static bool order_by_owner(const trf_row_source *leader, trf_row_part *parts) {
    bool moved = false;
    for (size_t i = 0; i < leader->part_count; i++) {
        size_t at = i;
        while (at < leader->part_count && parts[at].data.who != leader->parts[i].data.who)
            at++;
        if (at == leader->part_count)
            return false;
        trf_row_part found = parts[at];
        memmove(&parts[i + 1], &parts[i], (at - i) * sizeof *parts);
        parts[i] = found;
        moved |= at != i;
    }
    return moved;
}

static trf_status pair(trf_job *job, const trf_row_source *leader, trf_row_source *source) {
    size_t count = source->part_count;
    const char *name = source->wanted.name, *other = leader->wanted.name;
    trf_row_part *ordered = trf_arena_copy(&job->arena, source->parts, count, sizeof *ordered);
    if (!ordered)
        return TRF_ERROR_MEMORY;
    if (!order_by_owner(leader, ordered))
        return TRF_OK;
    if (same_rows(leader->parts, ordered, count)) {
        source->parts = ordered;
        trf_job_tell(job, TRF_MESSAGE_NOTE,
                     trf_job_text(job,
                                  "'%s' and '%s' list their owners in different orders. Each "
                                  "owner's rows are paired with its own.",
                                  other, name));
        return trf_source_join(job, source);
    }
    if (same_rows(leader->parts, source->parts, count))
        return TRF_OK; /* each part belongs with another owner's */
    return trf_job_refuse(job,
                          "'%s' and '%s' list their owners in different orders, and their numbers "
                          "of rows match in neither: give the files in the order of the rows",
                          other, name);
}

trf_status trf_sources_pair(trf_job *job) {
    for (trf_row_source *source = job->sources; source < job->sources + job->source_count; source++)
        for (const trf_row_source *leader = job->sources; leader < source; leader++)
            if (is_stack(leader) && is_stack(source) && leader->part_count == source->part_count &&
                trf_rows(leader->shape) == trf_rows(source->shape)) {
                TRF_TRY(pair(job, leader, source));
                break;
            }
    return TRF_OK;
}
