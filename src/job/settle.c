/* What the parties tell each other of a job's sources. */
#include "job/sharing.h"
#include "job/source.h"

enum { ABSENT = -1 };

static trf_status propose_part(trf_job *job, const trf_row_part *part) {
    if (part->shares)
        return trf_sharing_propose(job->party, part->label, part->shares, &job->arena);
    if (part->data.who != TRF_PUBLIC)
        return TRF_OK;
    const char *label = part->data.path ? part->data.path : "array";
    TRF_TRY(trf_job_propose(job, trf_job_text(job, "the shape of the public %s", label),
                            trf_job_text(job, "%s %d %d", trf_shape_text(part->shape).text,
                                         part->absent ? ABSENT : part->has_names, part->has_ids)));
    return trf_party_propose(job->party, trf_job_text(job, "what the public %s holds", label),
                             part->digest, sizeof part->digest);
}

static trf_status propose_source(trf_job *job, const trf_row_source *source) {
    char *owners;
    TRF_JOB_ALLOCATE(job, owners, source->part_count + 1);
    for (size_t i = 0; i < source->part_count; i++)
        owners[i] = (char)('0' + source->parts[i].data.who);
    TRF_TRY(trf_job_propose(
        job, trf_job_text(job, "the owners of '%s' or their join", source->wanted.name),
        trf_job_text(job, "%s %d", owners, source->part_count > 1 && source->by_columns)));
    for (size_t i = 0; i < source->part_count; i++)
        TRF_TRY(propose_part(job, &source->parts[i]));
    return TRF_OK;
}

/* What its owner tells of a part. */
typedef struct outline {
    int64_t rank, dims[TRF_MAX_RANK];
    int64_t has_names, has_ids; /* has_names is ABSENT for a column that its table lacks */
} outline;

static outline outline_of(const trf_row_source *source, const trf_row_part *part) {
    outline told = {.rank = part->shape.rank, .has_ids = part->has_ids};
    told.has_names = part->has_names && source->part_count > 1 && !source->by_columns;
    if (part->absent)
        told.has_names = ABSENT;
    for (int axis = 0; axis < part->shape.rank; axis++)
        told.dims[axis] = part->shape.dims[axis];
    return told;
}

static trf_status take_outline(trf_job *job, const outline *told, trf_row_part *part) {
    part->shape.rank = (int)told->rank;
    for (int i = 0; i < TRF_MAX_RANK; i++)
        part->shape.dims[i] = told->dims[i];
    part->absent = told->has_names == ABSENT;
    part->has_names = told->has_names && !part->absent;
    part->has_ids = told->has_ids;
    if (trf_array_count(part->shape) < 0)
        return trf_fail(&job->error, TRF_ERROR_PEER, "party %d gave an impossible shape for %s",
                        __builtin_ctz(part->data.who), part->label);
    return TRF_OK;
}

/* Each party has a row of outlines, in which it fills in those of the parts that it holds. */
static trf_status gather_outlines(trf_job *job, size_t count) {
    const trf_row_source *end = job->sources + job->source_count;
    outline *told;
    TRF_JOB_ALLOCATE(job, told, 3 * count);
    outline *own = told + (size_t)job->party->number * count;
    for (const trf_row_source *source = job->sources; source < end; source++)
        for (size_t i = 0; i < source->part_count; i++, own++)
            if (source->parts[i].held)
                *own = outline_of(source, &source->parts[i]);
    TRF_TRY(trf_party_gather(job->party, told, count * sizeof *told));
    for (const trf_row_source *source = job->sources; source < end; source++)
        for (trf_row_part *part = source->parts; part < source->parts + source->part_count;
             part++, told++)
            if (!part->held && !part->shares)
                TRF_TRY(
                    take_outline(job, told + (size_t)__builtin_ctz(part->data.who) * count, part));
    return TRF_OK;
}

trf_status trf_sources_settle(trf_job *job) {
    size_t parts = 0;
    for (size_t i = 0; i < job->source_count; i++) {
        TRF_TRY(propose_source(job, &job->sources[i]));
        parts += job->sources[i].part_count;
    }
    TRF_TRY(gather_outlines(job, parts));
    for (size_t i = 0; i < job->source_count; i++)
        TRF_TRY(trf_source_join(job, &job->sources[i]));
    for (size_t i = 0; i < job->source_count; i++)
        TRF_TRY(trf_source_match_columns(job, &job->sources[i]));
    return job->error.status;
}
