/* Saying who will learn which of a training job's weights. */
#include "job/training.h"

enum { MOST_NAMES = 6 };

/* The trained weights, or those untrained ones that `owner` has. NULL if there are none. */
static const char *list_weights(trf_job *job, const trf_weight_owner *owner) {
    const trf_training *training = job->training;
    const char *names = "";
    size_t tensors = 0, values = 0;
    for (size_t i = 0; i < training->weight_count; i++) {
        const trf_job_weight *weight = &training->weights[i];
        if (owner ? weight->trained || weight->owner != owner : !weight->trained)
            continue;
        if (tensors++ < MOST_NAMES)
            names = trf_job_text(job, "%s%s%s", names, *names ? ", " : "",
                                 trf_printable(&job->arena, weight->stored->value.name));
        values += weight->stored->count;
    }
    if (tensors > MOST_NAMES)
        names = trf_job_text(job, "%s and %zu more", names, tensors - MOST_NAMES);
    return tensors ? trf_job_text(job, "%s (%zu value%s)", names, values, values == 1 ? "" : "s")
                   : NULL;
}

static void say(trf_job *job, json_t *sentences, const char *text) {
    if (json_array_append_new(sentences, json_string(text)))
        (void)trf_fail_memory(&job->error);
}

/* The subject of a sentence. A sharing that is sealed to the parties' own keys has none. */
static const char *learner(trf_job *job, const trf_saved_model *save) {
    const char *seal_to = job->training->options.seal_to;
    if (save->data.who == TRF_PUBLIC)
        return "All parties";
    if (save->data.who != TRF_SHARED)
        return trf_job_text(job, "Party %d", __builtin_ctz(save->data.who));
    return seal_to
               ? trf_job_text(job, "The holder of the key %s", trf_printable(&job->arena, seal_to))
               : NULL;
}

static const char *origin(trf_job *job, const trf_weight_owner *owner) {
    return owner->data.who == TRF_SHARED ? trf_printable(&job->arena, owner->data.path)
                                         : trf_parties_text(owner->data.who);
}

void trf_disclose_weights(trf_job *job, json_t *sentences) {
    const trf_training *training = job->training;
    const trf_session *session = job->session;
    for (size_t i = 0; i < training->save_count; i++) {
        const trf_saved_model *save = &training->saves[i];
        const char *who = learner(job, save), *trained = trf_text_or_empty(list_weights(job, NULL));
        say(job, sentences,
            who ? trf_job_text(job, "%s will learn the trained weights: %s.", who, trained)
                : trf_job_text(job, "The trained weights will stay shared, in %s: %s.",
                               trf_printable(&job->arena, save->data.path), trained));
        for (size_t j = 0; who && !save->only_trained && j < session->owner_count; j++) {
            const trf_weight_owner *owner = &session->owners[j];
            const char *untrained = list_weights(job, owner);
            bool known = owner->data.who == TRF_PUBLIC ||
                         (owner->data.who != TRF_SHARED && owner->data.who == save->data.who);
            if (untrained && !known)
                say(job, sentences,
                    trf_job_text(job, "%s will also learn the untrained weights of %s: %s.", who,
                                 origin(job, owner), untrained));
        }
    }
}
