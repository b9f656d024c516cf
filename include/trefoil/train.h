/* Training: optimizers, and the parameters that a party holds. docs/training.md is the guide. */
#ifndef TREFOIL_TRAIN_H
#define TREFOIL_TRAIN_H

#include "trefoil/cluster.h"
#include "trefoil/graph.h"
#include "trefoil/party.h"

/* ---- Optimizers ----
 *
 * Each adds to the graph one step down the gradient of `loss`, or of its sum if it has several
 * elements. Every parameter that the loss depends on is assigned, unless it is frozen. The
 * optimizer's state is held as more parameters, named NAME:momentum and so on. */

typedef enum trf_optimizer { TRF_SGD = 0, TRF_ADAM = 1 } trf_optimizer;

#define TRF_DEFAULT_BETA1 0.9
#define TRF_DEFAULT_BETA2 0.999
#define TRF_DEFAULT_EPSILON 1e-8

/* Start from TRF_OPTIMIZER_OPTIONS(...). The formulas are those of torch.optim. */
typedef struct trf_optimizer_options {
    size_t size;
    trf_optimizer method;
    double rate;                  /* required for SGD; for Adam, 0 means 1e-3 */
    double momentum;              /* SGD only */
    double beta1, beta2, epsilon; /* Adam only; 0 means the default */
    double weight_decay;          /* times a parameter, it joins the gradient after clipping */
    double clip_value;            /* if not 0, the largest size of a gradient's elements */
    double clip_norm;             /* if not 0, the largest norm of all gradients together */
} trf_optimizer_options;

#define TRF_OPTIMIZER_OPTIONS(...)                                                                 \
    (&(trf_optimizer_options){.size = sizeof(trf_optimizer_options), __VA_ARGS__})

/* Returns trf_overflowed as an integer scalar: 1 if a value of this step has left its range, so
 * that the step is wrong. The parameters are assigned all the same, and are guarded only through
 * it: add it up in one, or reveal it. With no_guard it notices nothing. */
TRF_API trf_tensor *trf_optimize(trf_graph *graph, trf_tensor *loss,
                                 const trf_optimizer_options *options);

/* The same with only a rate. */
TRF_API void trf_sgd(trf_graph *graph, trf_tensor *loss, double rate);
TRF_API void trf_adam(trf_graph *graph, trf_tensor *loss, double rate);

/* What x was before `op`, such as "softmax" or "sigmoid", if that was its last op but for
 * reshaping; otherwise x. A loss that begins with that function needs this of a model that ends
 * with it. */
TRF_API trf_tensor *trf_before_op(trf_tensor *x, const char *op);

/* ---- A party's parameters ----
 *
 * A party holds a parameter from the first setup of a plan that uses it. The calls that return a
 * status are made together, and leave the reason for a failure in trf_party_error. */

/* Start one as {.size = sizeof(trf_parameter_info)}. The name lasts as the party. */
typedef struct trf_parameter_info {
    size_t size;
    const char *name;
    trf_shape shape;
    trf_device_kind device;
    int fraction_bits;
    trf_parameter_options options; /* its type and its attributes, without data */
} trf_parameter_info;

/* Describe a parameter, by its place in the list or by name. False if there is none. */
TRF_API bool trf_parameter_at(const trf_party *party, size_t index, trf_parameter_info *info);
TRF_API bool trf_parameter_find(const trf_party *party, const char *name, trf_parameter_info *info);

/* Reveals a parameter, with all of its fraction bits, to the parties `to`. The others give NULL. */
TRF_API TRF_CHECKED trf_status trf_parameter_read(trf_party *party, const char *name,
                                                  trf_parties to, trf_dtype dtype, void *data,
                                                  size_t count);

/* Replaces its values by those of `owner`, one party or TRF_PUBLIC. The others give NULL. */
TRF_API TRF_CHECKED trf_status trf_parameter_write(trf_party *party, const char *name,
                                                   trf_parties owner, trf_dtype dtype,
                                                   const void *data, size_t count);

/* Makes an independent copy of each parameter, with its attributes, under the new name `prefix`
 * followed by its own. A name that is listed twice is copied once. Unless `copies` is NULL,
 * copies[i] becomes the name of the copy of names[i]. */
TRF_API TRF_CHECKED trf_status trf_parameters_copy(trf_party *party, const char *const *names,
                                                   size_t count, const char *prefix,
                                                   const char **copies);

/* Puts the parameters' values end to end into the parameter `vector`, of rank 1, which is made if
 * need be; and the reverse. The values stay shared and exact. */
TRF_API TRF_CHECKED trf_status trf_parameters_to_vector(trf_party *party, const char *const *names,
                                                        size_t count, const char *vector);
TRF_API TRF_CHECKED trf_status trf_parameters_from_vector(trf_party *party,
                                                          const char *const *names, size_t count,
                                                          const char *vector);

#define TRF_MAX_PARAMETERS_NOTE 1024 /* bytes */

/* Writes this party's shares of all parameters, optimizer state included, as a share file that
 * only `key` can open or make. Each party gives its own path and key, and the same public `note`,
 * such as the number of the step. It succeeds only if all three files are safely stored. */
TRF_API TRF_CHECKED trf_status trf_parameters_save(trf_party *party, const char *path,
                                                   const trf_key *key, const void *note,
                                                   size_t note_bytes);

/* Makes or replaces the parameters that such a file holds, and copies its note, which must have
 * `note_bytes`. It refuses files that were not saved together, and then changes nothing.
 *
 * It also takes share files of version 1, as trf_share_reseal writes them and as saved parameters
 * may be. Anyone with a party's public key can make one of those. */
TRF_API TRF_CHECKED trf_status trf_parameters_load(trf_party *party, const char *path,
                                                   const trf_key *key, void *note,
                                                   size_t note_bytes);

/* The same, but it refuses version 1, so the file is one that the holder of `key` saved. */
TRF_API TRF_CHECKED trf_status trf_parameters_load_authentic(trf_party *party, const char *path,
                                                             const trf_key *key, void *note,
                                                             size_t note_bytes);

#endif
