/* Whole files: writing them safely, splitting them into sharings and putting those together. */
#ifndef TREFOIL_FILES_H
#define TREFOIL_FILES_H

#include "trefoil/arrays.h"
#include "trefoil/onnx.h"
#include "trefoil/shares.h"

/* Fails unless a file could be made at `path`, and would not replace a key or a cluster file. It is
 * for finding that out before long work. */
TRF_API TRF_CHECKED trf_status trf_file_writable(const char *path, trf_error *error);

/* Writes a text whole or not at all. */
TRF_API TRF_CHECKED trf_status trf_file_write(const char *path, const char *text, trf_error *error);

/* Whether two paths lead to one file, or would once it is written. */
TRF_API bool trf_file_same(const char *one, const char *other);

/* Reads NAME.pub. The key is checked when something is sealed to it. */
TRF_API TRF_CHECKED trf_status trf_public_key_load(const char *path, trf_public_key *key,
                                                   trf_error *error);

/* Start from TRF_SHARE_OPTIONS(...). Zero, like a NULL pointer to options, means the default. */
typedef struct trf_share_options {
    size_t size;
    int precision;      /* of the jobs that will read it */
    trf_kind kind;      /* of an array's values */
    const char *tensor; /* an array's name in the sharing; default "data" */
} trf_share_options;

#define TRF_SHARE_OPTIONS(...)                                                                     \
    (&(trf_share_options){.size = sizeof(trf_share_options), __VA_ARGS__})

/* Makes the sharing `name` of a file's array. */
TRF_API TRF_CHECKED trf_status trf_share_array(trf_reader *reader, const char *name,
                                               const trf_cluster *cluster,
                                               const trf_share_options *options, trf_error *error);

/* The same for a model's secret weights. It also writes their architecture, NAME.onnx. */
TRF_API TRF_CHECKED trf_status trf_share_model(const trf_model *model, const char *name,
                                               const trf_cluster *cluster,
                                               const trf_share_options *options, trf_error *error);

/* Loads NAME.onnx, if it is the architecture of the sharing that `reader` has a file of. */
TRF_API trf_model *trf_sharing_architecture(const char *name, const trf_share_reader *reader,
                                            trf_error *error);

/* Put together, as trf_shares_join does, one tensor as a .npy or .csv file, and the weights of the
 * sharing `name` as an ONNX file. If the sharing has only some weights, so has that file. */
TRF_API TRF_CHECKED trf_status trf_reveal_array(trf_share_reader *const *readers,
                                                size_t reader_count, const char *tensor,
                                                const char *path, trf_error *error);
TRF_API TRF_CHECKED trf_status trf_reveal_model(trf_share_reader *const *readers,
                                                size_t reader_count, const char *name,
                                                const char *path, trf_error *error);

#endif
