/* A number format for each tensor, and finding those from sample data. docs/formats.md is the
 * guide.
 *
 * Formats are public: all three parties use the same ones. Functions that return a pointer return
 * NULL on failure. */
#ifndef TREFOIL_FORMATS_H
#define TREFOIL_FORMATS_H

#include "trefoil/plan.h"

typedef struct trf_formats trf_formats;

#define TRF_MAX_FORMAT_BITS 40
#define TRF_MAX_FORMATS_FILE (1 << 24) /* bytes */

/* One tensor's format. Its texts are as trf_escape gives them for names. */
typedef struct trf_format_entry {
    /* An input or a weight has a `name`. Inputs named NAME#1, NAME#2 and so on are parts of NAME,
     * and take its format. Any other tensor has a `layer`, which may be "", an `op`, and an
     * `ordinal`: how many real tensors of that op were built before it in layers of that name. */
    const char *name, *layer, *op;
    int ordinal;
    /* Steps of 2^-frac, and sizes up to 2^range. Either may be negative. Neither is larger in size
     * than TRF_MAX_FORMAT_BITS, and their sum is from 1 to that. */
    int frac, range;
} trf_format_entry;

TRF_API trf_formats *trf_formats_new(trf_error *error);
TRF_API void trf_formats_free(trf_formats *formats);

/* Copies an entry. It refuses a second one for the same tensor. */
TRF_API TRF_CHECKED trf_status trf_formats_add(trf_formats *formats, const trf_format_entry *entry,
                                               trf_error *error);

/* The entries in the order of their adding, or NULL past the last. They last as the formats. */
TRF_API const trf_format_entry *trf_formats_entry(const trf_formats *formats, size_t index);

/* Any text that says which model the formats are for, or "". The library only keeps it. */
TRF_API const char *trf_formats_label(const trf_formats *formats);
TRF_API TRF_CHECKED trf_status trf_formats_set_label(trf_formats *formats, const char *label,
                                                     trf_error *error);

/* The JSON file. It appears whole or not at all. */
TRF_API trf_formats *trf_formats_load(const char *path, trf_error *error);
TRF_API TRF_CHECKED trf_status trf_formats_save(const trf_formats *formats, const char *path,
                                                trf_error *error);

/* Gives each tensor that has an entry its format, and all others the default one; NULL has no
 * entries. Call it once the graph is built and before it is compiled. It returns how many of the
 * entries found a tensor. Errors stick to the graph, which keeps no pointer to `formats`. */
TRF_API size_t trf_graph_use_formats(trf_graph *graph, const trf_formats *formats);

/* ---- Calibration. It has no secrecy: one process has all of the weights and the data. ---- */

#define TRF_DEFAULT_CALIBRATION_TOLERANCE 0.001
#define TRF_DEFAULT_HEADROOM 4

/* Start from TRF_CALIBRATION_OPTIONS(...). Zero, like a NULL pointer, means the default. */
typedef struct trf_calibration_options {
    size_t size;
    /* The allowed error, as a part of an output's largest value. The sample may use half of it. */
    double tolerance;
    /* 1 or more: how many times larger than in the sample a value may be. Weights get none. */
    double headroom;
} trf_calibration_options;

#define TRF_CALIBRATION_OPTIONS(...)                                                               \
    (&(trf_calibration_options){.size = sizeof(trf_calibration_options), __VA_ARGS__})

/* Start one as {.size = sizeof(trf_calibration)}. */
typedef struct trf_calibration {
    size_t size;
    int bits;        /* a tensor's step is about its root mean square over 2^bits */
    int weight_bits; /* the same for weights */
    int trials;      /* how many sets of formats were run on shares */
    double error;    /* the largest on shares, as a part of that output's largest value */
    /* Elements of integer outputs that differ from floating point's. The real values that decide
     * them are within the tolerance. */
    int64_t near_ties;
    size_t tensors, entries;       /* how many could have an entry, and how many have one */
    uint64_t bytes, default_bytes; /* of one run, with these formats and without any */
} trf_calibration;

/* Feeds `plan` with the batch of this number. It is called on the caller's thread, several times
 * for each batch, and must give the same values each time. */
typedef trf_status trf_batch_feeder(trf_plan *plan, int64_t batch, void *user);

/* Measures each tensor in floating point on `batches` batches, and finds the coarsest steps at
 * which three simulated parties meet the tolerance on them. `plan` is a plaintext party's, as for
 * trf_checker_new. No other thread may use its graph meanwhile, which is as before afterwards.
 * `found` may be NULL. The reason for a failure is in trf_party_error. */
TRF_API trf_formats *trf_calibrate(trf_plan *plan, int64_t batches, trf_batch_feeder *feed,
                                   void *user, const trf_calibration_options *options,
                                   trf_calibration *found);

#endif
