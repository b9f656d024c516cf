/* A job of text generation.
 *
 * Each token takes one pass of the decoder: pass 0 over the prompt, and each later pass, a step,
 * over the token before. A pass sees a window of positions that ends with its own tokens, and has
 * padding on the left, as a batch of prompts has in the clear. So all steps have one shape, and
 * only the attention mask and the position ids, which the prompt's owner feeds, know where the text
 * starts. */
#ifndef TRF_JOB_GENERATION_H
#define TRF_JOB_GENERATION_H

#include "job/compiled.h"
#include "job/decoder.h"

/* The plans' inputs and outputs, beside the prompt and the caches. */
#define TRF_PORT_TOKEN "tokens"        /* revealed, as the job's output is */
#define TRF_PORT_TOKEN_SHARES "#token" /* handed out, and fed to the next pass */
#define TRF_PORT_ENDS "#ends"          /* whether that is a stop token */
#define TRF_PORT_MASK "attention_mask" /* over the window */
#define TRF_PORT_POSITIONS "position_ids"
#define TRF_PORT_WINDOW "#window" /* public: the cache's places, in the window's order */

typedef struct trf_generation {
    trf_generation_options options;
    trf_decoder decoder;
    bool is_sample;     /* for a check or a calibration */
    int64_t own_length; /* of the prompt without its padding; known only where that is */
    int64_t done;       /* tokens */
    bool ended;         /* by a stop token */
    uint64_t *tokens[2], overflowed[2];  /* this party's shares */
    trf_plan *delivery;                  /* of all tokens at the end, to their places */
    double prompt_seconds, step_seconds; /* the second is that of all steps */
} trf_generation;

/* ---- prompt.c ---- */

/* Opens the prompt as the job's one source. Its owner pads it, so that the others learn only the
 * padded shape. */
trf_status trf_prompt_open(trf_job *job);

/* Once the source is settled: the prompt's public length. */
int64_t trf_prompt_length(const trf_job *job);

/* Who knows where the text starts: the prompt's owner or, for a sharing, everyone. */
trf_parties trf_prompt_keeper(const trf_job *job);

/* The positions before a pass's own tokens. Those of the steps are all that the cache holds. */
int64_t trf_past_length(const trf_job *job, int64_t pass);

/* Feeds a pass's plan all that does not come from an earlier pass. */
trf_status trf_prompt_feed(trf_job *job, trf_plan *plan, int64_t pass);

/* ---- generation_plans.c ---- */

/* The options that the plans follow from. */
const char *trf_generation_options_text(trf_job *job);

/* Sets the job's `compiled`. */
trf_status trf_generation_compile(trf_job *job);

/* The same with only a plan of the prompt, whose output is all of its logits. */
trf_status trf_generation_compile_sample(trf_job *job);

/* Compiles `delivery` for so many tokens, and gives the output its shape. */
trf_status trf_generation_compile_delivery(trf_job *job, int64_t tokens);

#endif
