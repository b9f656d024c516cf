/* A fitted model's file: the raw columns before the learner's nodes, the link after them, and its
 * way to recipients and into sharings. */
#include <math.h>
#include <string.h>

#include "job/sharing.h"
#include "tables/fit.h"

#define TARGET_CENTRE "#target centre"
#define TARGET_SCALE "#target scale"

/* ---- The nodes ---- */

static const char *sketch_feature(trf_job *job, trf_sketch *sketch, const trf_column *column) {
    const char *input = trf_sketch_input(sketch, column->name, column->categories != NULL);
    if (!column->categories)
        return input;
    size_t count = (size_t)column->category_count;
    const char **texts = trf_arena_alloc(&job->arena, count + 1, sizeof *texts);
    if (!texts)
        return input;
    for (size_t i = 0; i <= count; i++)
        texts[i] = i < count ? column->categories[i] : "";
    const char *bits = trf_sketch_node(sketch, "ai.onnx.ml.OneHotEncoder",
                                       trf_job_text(job, "#one-hot %s", input), TRF_NAMES(input));
    trf_sketch_set_texts(sketch, "cats_strings", texts, count + column->has_gaps);
    trf_sketch_set_int(sketch, "zeros", 1);
    const char *shape =
        trf_sketch_integers(sketch, trf_job_text(job, "#shape %s", input), TRF_SHAPE(2),
                            (int64_t[]){-1, (int64_t)(count + column->has_gaps)});
    return trf_sketch_node(sketch, "Reshape", trf_job_text(job, "#categories %s", input),
                           TRF_NAMES(bits, shape));
}

static const char *with_offset(const trf_fit *fit, trf_sketch *sketch, const char *x) {
    if (!fit->options.offset)
        return x;
    const char *offset = trf_sketch_input(sketch, fit->options.offset, false);
    return trf_sketch_node(sketch, "Add", "#with offset", TRF_NAMES(x, offset));
}

static const char *with_scale(const trf_fit *fit, trf_sketch *sketch, const char *x,
                              bool with_weights) {
    double scale = with_weights ? exp2(*fit->target_exponent) : 0;
    const char *stored = trf_sketch_floats(sketch, TARGET_SCALE, TRF_SHAPE(1), &scale);
    return trf_sketch_node(sketch, "Mul", "#mean", TRF_NAMES(x, stored));
}

static const char *sketch_link(const trf_fit *fit, trf_sketch *sketch, const char *x,
                               bool with_weights) {
    if (fit->link == TRF_LINK_IDENTITY) {
        const char *centre = trf_sketch_floats(sketch, TARGET_CENTRE, TRF_SHAPE(1),
                                               with_weights ? fit->target_centre : NULL);
        x = trf_sketch_node(sketch, "Add", "#with centre", TRF_NAMES(x, centre));
        return with_offset(fit, sketch, with_scale(fit, sketch, x, with_weights));
    }
    x = with_offset(fit, sketch, x);
    if (fit->link == TRF_LINK_LOGIT)
        return trf_sketch_node(sketch, "Sigmoid", "#sigmoid", TRF_NAMES(x));
    if (fit->options.exposure) {
        const char *exposure = trf_sketch_input(sketch, fit->options.exposure, false);
        exposure = trf_sketch_node(sketch, "Log", "#log exposure", TRF_NAMES(exposure));
        x = trf_sketch_node(sketch, "Add", "#with exposure", TRF_NAMES(x, exposure));
    }
    return with_scale(fit, sketch, trf_sketch_node(sketch, "Exp", "#exp", TRF_NAMES(x)),
                      with_weights);
}

static const char *output_name(trf_job *job) {
    const trf_fit *fit = trf_fit_of(job);
    const trf_joint_table *table = &fit->base.table;
    const char *name = "mean";
    if (fit->link == TRF_LINK_LOGIT)
        name =
            trf_job_text(job, TRF_PROBABILITY_OF "%s", table->columns[table->target].categories[1]);
    for (size_t i = 0; i < table->column_count; i++)
        if (strcmp(table->columns[i].name, name) == 0)
            return trf_job_text(job, "#predicted %s", name);
    return name;
}

static trf_status sketch_model(trf_job *job, trf_sketch *sketch, bool with_weights) {
    const trf_fit *fit = trf_fit_of(job);
    const char **values;
    TRF_JOB_ALLOCATE(job, values, fit->feature_count);
    for (size_t i = 0; i < fit->feature_count; i++)
        values[i] = sketch_feature(job, sketch, &fit->base.table.columns[fit->features[i]]);
    const char *x = fit->learner->sketch(job, sketch, values, with_weights);
    x = sketch_link(fit, sketch, x, with_weights);
    trf_sketch_node(sketch, "Identity", output_name(job), TRF_NAMES(x));
    return job->error.status;
}

/* ---- Before the job ---- */

trf_status trf_fitted_open(trf_job *job) {
    trf_fit *fit = trf_fit_of(job);
    const trf_data_list *saves = &job->data[TRF_ROLE_TRAINED_MODEL];
    if (!saves->count && !job->data[TRF_ROLE_OUTPUT].count)
        return trf_job_refuse(job, "the model would be lost: give --save OUT.onnx");
    for (const trf_data *save = saves->items; save && save < saves->items + saves->count; save++) {
        fit->model_recipients |= save->who;
        if (!save->path && trf_job_stores(job, save))
            return trf_job_refuse(job, "a fitted model needs a file");
        if (save->who != TRF_SHARED)
            continue;
        if (fit->sharing)
            return trf_job_refuse(job, "a fitted model can go to only one sharing");
        fit->sharing = save->path;
        TRF_TRY(trf_sharing_prepare(job->session, save->path, fit->options.seal_to, &job->arena,
                                    &fit->sealed_to));
    }
    if (fit->options.seal_to && !fit->sharing)
        return trf_job_refuse(job, "--seal-to is for --save OUT.shares");
    fit->base.recipients = fit->model_recipients;
    return TRF_OK;
}

trf_status trf_fitted_check_names(trf_job *job) {
    trf_sketch sketch = {.arena = &job->arena};
    const char *name = sketch_model(job, &sketch, false) ? NULL : trf_sketch_clash(&sketch);
    trf_sketch_free(&sketch);
    if (name)
        return trf_job_refuse(job, "rename the column '%s': the model needs that name", name);
    return job->error.status;
}

/* ---- A sharing ---- */

trf_status trf_fit_share(trf_job *job, const char *name, const trf_stash *shares,
                         int fraction_bits) {
    trf_fit *fit = trf_fit_of(job);
    if (!fit->sharing || TRF_PUSH(&job->error, fit->shared_weights,
                                  (trf_fitted_weight){name, *shares, fraction_bits}))
        return TRF_OK;
    return TRF_ERROR_MEMORY;
}

trf_status trf_fitted_share_target(trf_job *job) {
    trf_fit *fit = trf_fit_of(job);
    if (!fit->sharing || fit->link == TRF_LINK_LOGIT)
        return TRF_OK;
    trf_stash scale;
    TRF_TRY(trf_stash_scales(job, &fit->target, 1, &scale));
    TRF_TRY(trf_fit_share(job, TARGET_SCALE, &scale, TRF_SCALE_BITS));
    TRF_TRY(trf_fit_share(job, TARGET_CENTRE, &fit->target.centres, TRF_DEFAULT_PRECISION));
    trf_table_stage *stage = trf_stage_new(job, "--save");
    trf_stage_check_scales(stage, &fit->target, 1);
    return trf_stage_finish(stage);
}

static const trf_fitted_weight *find_weight(const trf_fit *fit, const trf_onnx_stored *stored) {
    for (size_t i = 0; i < fit->shared_weights.count; i++) {
        const trf_fitted_weight *weight = &fit->shared_weights.items[i];
        if (strcmp(weight->name, stored->value.name) == 0 &&
            trf_shape_count(weight->shares.shape) == (int64_t)stored->count)
            return weight;
    }
    return NULL;
}

static void forget_sharing(trf_job *job, void *user) {
    (void)user;
    while (job->sharings.count)
        trf_share_writer_free(job->sharings.items[--job->sharings.count]);
}

static trf_status write_sharing(trf_job *job, void *user) {
    const trf_model *architecture = user;
    const trf_fit *fit = trf_fit_of(job);
    uint8_t digest[TRF_DIGEST_BYTES];
    trf_model_digest(architecture, digest);
    trf_shared_tensor *tensors;
    trf_stash *shares;
    TRF_JOB_ALLOCATE(job, shares, architecture->listed.count);
    TRF_JOB_ALLOCATE(job, tensors, architecture->listed.count);
    trf_sharing sharing =
        *TRF_SHARING(.tensors = tensors, .note = digest, .note_bytes = sizeof digest);
    const trf_onnx_stored *stored;
    for (size_t index = 0; (stored = trf_next_weight(architecture, &index));) {
        const trf_fitted_weight *weight = find_weight(fit, stored);
        if (!weight)
            return trf_fail(&job->error, TRF_ERROR_INTERNAL, "the fit gave no shares of '%s'",
                            stored->value.name);
        shares[sharing.tensor_count] = weight->shares;
        tensors[sharing.tensor_count++] = (trf_shared_tensor){
            stored->value.name, stored->value.shape, stored->value.kind, weight->fraction_bits};
    }
    if (!TRF_PUSH(&job->error, job->sharings, NULL))
        return TRF_ERROR_MEMORY;
    trf_share_writer **writer = job->sharings.items;
    TRF_TRY(trf_sharing_create(job->party, fit->sharing, sharing, fit->sealed_to, true, &job->arena,
                               writer));
    for (const trf_stash *s = shares; s < shares + sharing.tensor_count; s++)
        TRF_TRY(trf_share_writer_write(*writer, s->words[0], s->words[1],
                                       (size_t)trf_shape_count(s->shape), &job->error));
    const uint64_t *overflow = fit->base.overflow;
    return trf_share_writer_write(*writer, &overflow[0], &overflow[1], 1, &job->error);
}

/* NULL on failure. Every tensor of reals is a weight. Beside stripped trees, the importer would
 * take the zeros that stand for one as its public values. */
static trf_model *load_architecture(trf_job *job) {
    const trf_fit *fit = trf_fit_of(job);
    trf_sketch sketch = {.arena = &job->arena};
    trf_model *model =
        sketch_model(job, &sketch, false) == TRF_OK ? trf_sketch_load(&sketch, fit->sharing) : NULL;
    trf_sketch_free(&sketch);
    trf_status status = job->error.status;
    for (size_t i = 0; model && status == TRF_OK && i < model->listed.count; i++) {
        const trf_model_value *stored = &model->listed.items[i]->value;
        if (stored->kind == TRF_REAL)
            status = trf_model_set_secret(model, stored->name, true, &job->error);
    }
    if (status == TRF_OK)
        return model;
    trf_model_free(model);
    return NULL;
}

trf_status trf_fitted_share(trf_job *job) {
    if (!trf_fit_of(job)->sharing)
        return TRF_OK;
    trf_model *architecture = load_architecture(job);
    if (!architecture)
        return job->error.status;
    trf_status status = trf_stretch_run(
        job, (trf_stretch){.work = write_sharing, .undo = forget_sharing, .user = architecture});
    trf_model_free(architecture);
    return status;
}

/* ---- After the job ---- */

trf_status trf_fitted_commit_sharing(trf_job *job) {
    const trf_fit *fit = trf_fit_of(job);
    if (!fit->sharing)
        return TRF_OK;
    TRF_TRY(trf_share_writer_commit(job->sharings.items[0], &job->error));
    if (!job->session->writes_public)
        return TRF_OK;
    trf_model *architecture = load_architecture(job);
    if (!architecture)
        return job->error.status;
    trf_status status =
        trf_model_save(architecture, trf_job_text(job, "%s.onnx", fit->sharing), true, &job->error);
    trf_model_free(architecture);
    return status;
}

trf_status trf_fitted_commit_files(trf_job *job) {
    const trf_data_list *saves = &job->data[TRF_ROLE_TRAINED_MODEL];
    for (const trf_data *save = saves->items; save && save < saves->items + saves->count; save++) {
        trf_sketch sketch = {.arena = &job->arena};
        if (trf_job_stores(job, save) && sketch_model(job, &sketch, true) == TRF_OK)
            (void)trf_sketch_save(&sketch, save->path);
        trf_sketch_free(&sketch);
        TRF_TRY(job->error.status);
    }
    return TRF_OK;
}
