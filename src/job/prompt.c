/* A generation's prompt: its padding, and the masks and positions that follow from that. */
#include <inttypes.h>
#include <math.h>

#include "base/shape.h"
#include "job/generation.h"
#include "job/source.h"

enum { LEAST_USUAL_LENGTH = 32 };

static const trf_model_value prompt = {.name = "prompt", .kind = TRF_INTEGER, .shape.rank = -1};

/* ---- Opening ---- */

/* Tokenizers give a vector or one row, and a CSV file has one row or one column. */
static trf_status check_shape(trf_job *job, const trf_row_part *part) {
    int64_t count = trf_array_count(part->shape), rows = trf_rows(part->shape);
    if (part->shape.rank > 2 || (count && rows != 1 && rows != count))
        return trf_job_refuse(job, "%s has the shape %s, but a prompt is one vector of token ids",
                              part->label, trf_shape_text(part->shape).text);
    if (count < 1 || count > TRF_MAX_TOKENS)
        return trf_job_refuse(job, "%s must have 1 to %d tokens", part->label, TRF_MAX_TOKENS);
    return TRF_OK;
}

static trf_status choose_length(trf_job *job, const trf_row_part *part, int64_t *length) {
    const trf_generation *generation = job->generation;
    *length = generation->options.prompt_length;
    if (*length && *length < generation->own_length)
        return trf_job_refuse(job, "%s has more tokens than the --prompt-length of %" PRId64,
                              part->label, *length);
    /* A sample has some padding, as real prompts do, whose values must be in range too. */
    if (generation->is_sample)
        *length = generation->own_length + 1;
    if (!*length)
        for (*length = LEAST_USUAL_LENGTH; *length < generation->own_length;)
            *length *= 2;
    return TRF_OK;
}

/* The model's declared number of logits, or infinity if it leaves that open. */
static double vocabulary(const trf_job *job) {
    trf_shape shape = trf_model_output(job->session->model, job->generation->decoder.logits)->shape;
    return shape.rank == 3 && shape.dims[2] > 0 ? (double)shape.dims[2] : INFINITY;
}

/* The padding repeats the first token, which is sure to be in the vocabulary. */
static trf_status read_padded(trf_job *job, trf_row_part *part, int64_t length) {
    const int64_t padding = length - job->generation->own_length;
    double *ids;
    TRF_JOB_ALLOCATE(job, ids, length);
    TRF_TRY(trf_part_read(job, part, 0, trf_rows(part->shape), ids + padding));
    for (int64_t i = 0; i < length; i++) {
        if (i < padding)
            ids[i] = ids[padding];
        else if (ids[i] < 0)
            return trf_job_refuse(job, "%s: token %" PRId64 " is negative", part->label,
                                  i - padding);
        else if (ids[i] >= vocabulary(job))
            return trf_job_refuse(job, "%s: token %" PRId64 " is not among the model's %.0f",
                                  part->label, i - padding, vocabulary(job));
    }
    trf_reader_free(part->reader);
    part->reader = NULL;
    part->data.values = ids;
    part->data.dtype = TRF_F64;
    part->data.columns = part->data.ids = NULL;
    part->has_names = part->has_ids = false;
    return TRF_OK;
}

/* A cost needs no prompt: any short one is padded to the same length. */
static trf_status add_imagined(trf_job *job) {
    trf_data_list *given = &job->data[TRF_ROLE_INPUT];
    const trf_data one_token = *TRF_DATA(.who = TRF_PARTY(1), .shape = TRF_SHAPE(1));
    return given->count || TRF_PUSH(&job->error, *given, one_token) ? TRF_OK : TRF_ERROR_MEMORY;
}

trf_status trf_prompt_open(trf_job *job) {
    const trf_data_list *given = &job->data[TRF_ROLE_INPUT];
    if (job->imagined)
        TRF_TRY(add_imagined(job));
    if (given->count != 1 || !trf_data_is_for(given->items, prompt.name))
        return trf_job_refuse(job,
                              "generate takes one prompt, with no name: give --prompt IDS.npy");
    TRF_JOB_ALLOCATE(job, job->sources, 1);
    TRF_TRY(trf_source_open(job, &prompt, given, false));
    trf_row_part *part = job->sources->parts;
    if (!part->held && !part->shares && !job->imagined)
        return TRF_OK;
    TRF_TRY(check_shape(job, part));
    job->generation->own_length = trf_shape_count(part->shape);
    int64_t length;
    TRF_TRY(choose_length(job, part, &length));
    if (part->shares) /* its shape is public, so padding would hide nothing */
        return TRF_OK;
    if (part->held)
        TRF_TRY(read_padded(job, part, length));
    part->shape = job->sources->shape = TRF_SHAPE(length);
    return TRF_OK;
}

/* ---- The window ---- */

int64_t trf_prompt_length(const trf_job *job) {
    return trf_shape_count(job->sources->shape);
}

trf_parties trf_prompt_keeper(const trf_job *job) {
    trf_parties who = job->sources->parts->data.who;
    return who == TRF_SHARED ? TRF_PUBLIC : who;
}

/* The prompt follows one position of padding, so that its pass is built just as a step is. The last
 * token is never fed, and the one before it is fed but not cached. */
int64_t trf_past_length(const trf_job *job, int64_t pass) {
    return pass ? trf_prompt_length(job) + job->generation->options.max_tokens - 2 : 1;
}

/* The cache is filled from its start. The window begins with its places that are still empty. */
static trf_status feed_window(trf_job *job, trf_plan *plan, int64_t pass, int64_t *places) {
    const int64_t size = trf_past_length(job, pass), filled = trf_prompt_length(job) + pass - 1;
    for (int64_t i = 0; i < size; i++)
        places[i] = (filled + i) % size;
    return trf_feed(plan, TRF_PORT_WINDOW, TRF_I64, places, (size_t)size);
}

/* The steps and addresses here do not depend on the prompt's own length. */
static trf_status feed_text(trf_job *job, trf_plan *plan, int64_t pass, int64_t *numbers) {
    const int64_t tokens = pass ? 1 : trf_prompt_length(job);
    const int64_t window = trf_past_length(job, pass) + tokens;
    const int64_t start = window - (job->generation->own_length + pass);
    for (int64_t i = 0; i < window; i++)
        numbers[i] = i >= start;
    TRF_TRY(trf_feed(plan, TRF_PORT_MASK, TRF_I64, numbers, (size_t)window));
    for (int64_t i = 0; i < window; i++)
        numbers[i] *= i - start;
    return trf_feed(plan, TRF_PORT_POSITIONS, TRF_I64, numbers + window - tokens, (size_t)tokens);
}

trf_status trf_prompt_feed(trf_job *job, trf_plan *plan, int64_t pass) {
    trf_row_source *source = job->sources;
    trf_arena scratch = {.error = &job->error};
    int64_t most = trf_past_length(job, pass) + trf_prompt_length(job);
    int64_t *numbers = trf_arena_alloc(&scratch, (size_t)most, sizeof *numbers);
    if (!numbers)
        return TRF_ERROR_MEMORY;
    trf_status status = pass ? feed_window(job, plan, pass, numbers)
                             : trf_source_feed_from(job, source, plan, 0, trf_rows(source->shape));
    if (status == TRF_OK && trf_prompt_keeper(job) & job->session->owns)
        status = feed_text(job, plan, pass, numbers);
    trf_arena_free(&scratch);
    return status;
}
