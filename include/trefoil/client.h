/* Asking three parties that serve a model. The client splits its input, so that no party learns it,
 * and alone puts the answer together. docs/serve.md is the guide.
 *
 *     trf_client *client = trf_client_open(cluster, key, NULL, &error);
 *     trf_client_add(client, TRF_ROLE_INPUT, TRF_DATA(.path = "images.npy"));
 *     if (trf_client_ask(client, &error) == TRF_OK)
 *         scores = trf_client_result(client, "scores");
 *
 * One thread at a time uses a client. For several requests at once, open several: they may have one
 * key. */
#ifndef TREFOIL_CLIENT_H
#define TREFOIL_CLIENT_H

#include "trefoil/job.h"

typedef struct trf_client trf_client;

/* Start from TRF_CLIENT_OPTIONS(...). Zero, like a NULL pointer to options, means the default. */
typedef struct trf_client_options {
    size_t size;
    double timeout; /* seconds for opening, and for each request; default 60 */
    /* May be NULL. It is asked ten times a second while the client waits, on the caller's thread,
     * and ends the call with TRF_ERROR_CANCELLED. */
    bool (*cancel)(void *user);
    /* May be NULL. It gets remarks on files that were read all the same. */
    void (*warn)(void *user, const char *text);
    void *user;
} trf_client_options;

#define TRF_CLIENT_OPTIONS(...)                                                                    \
    (&(trf_client_options){.size = sizeof(trf_client_options), __VA_ARGS__})

/* Connects to all three parties, and learns the model's inputs and outputs. The cluster and the key
 * are copied. NULL on failure. */
TRF_API trf_client *trf_client_open(const trf_cluster *cluster, const trf_key *key,
                                    const trf_client_options *options, trf_error *error);

/* It accepts NULL. */
TRF_API void trf_client_free(trf_client *client);

/* Each returns NULL past the last one. They last until the next trf_client_ask. */
TRF_API const trf_model_value *trf_client_input(const trf_client *client, size_t index);
TRF_API const trf_model_value *trf_client_output(const trf_client *client, size_t index);

/* Gives the next trf_client_ask the data for an input, or with TRF_ROLE_OUTPUT a file for an
 * output. `who` is not used. What the data points to must last until that call has returned, which
 * also reports a mistake here. */
TRF_API void trf_client_add(trf_client *client, trf_role role, const trf_data *data);

/* Runs the model on what has been added, and forgets that. Rows that are too many for one request
 * go in several. It connects again, and repeats a request, if a party is restarted meanwhile.
 * Whatever the outcome, the client can be used again.
 *
 *   TRF_ERROR_INPUT  the data does not fit the model, or a party does not admit the key
 *   TRF_ERROR_RANGE  a value or an index is out of range, or the model overflowed
 *   TRF_ERROR_BUSY   a party's queue is full, or the key is over its rate
 *   TRF_ERROR_PEER   the parties gave no answer within the timeout */
TRF_API TRF_CHECKED trf_status trf_client_ask(trf_client *client, trf_error *error);

/* After a successful trf_client_ask, and until the next: an output that was given no file, as
 * `values`, `dtype` and `shape`. `name` may be NULL if there is only one. Otherwise NULL. */
TRF_API const trf_data *trf_client_result(const trf_client *client, const char *name);

#endif
