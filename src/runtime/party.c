/* Making and ending parties. */
#include "runtime/party.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "base/error.h"
#include "base/sized.h"
#include "net/cluster.h"
#include "runtime/plan.h"
#include "runtime/workers.h"

enum { MAX_THREADS = 1024, DEFAULT_TIMEOUT = 60, MAX_TIMEOUT = 1000000 };

static trf_status read_options(const trf_options *given, int neighbours, trf_options *options,
                               trf_error *error) {
    trf_read_sized(options, sizeof *options, given);
    options->size = sizeof *options;
    if (!options->precision)
        options->precision = TRF_DEFAULT_PRECISION;
    if (!options->threads)
        options->threads = (get_nprocs() + neighbours - 1) / neighbours;
    if (options->timeout == 0)
        options->timeout = DEFAULT_TIMEOUT;
    if (options->precision < TRF_MIN_PRECISION || options->precision > TRF_MAX_PRECISION)
        return trf_fail(error, TRF_ERROR_INPUT,
                        "the precision must be %d to %d fraction bits, not %d", TRF_MIN_PRECISION,
                        TRF_MAX_PRECISION, options->precision);
    if (options->threads < 1 || options->threads > MAX_THREADS)
        return trf_fail(error, TRF_ERROR_INPUT, "a party has 1 to %d threads, not %d", MAX_THREADS,
                        options->threads);
    if (!(options->timeout > 0 && options->timeout <= MAX_TIMEOUT))
        return trf_fail(error, TRF_ERROR_INPUT,
                        "the timeout must be above 0 and at most %d seconds", MAX_TIMEOUT);
    if (options->device != TRF_DEVICE_CPU && options->device != TRF_DEVICE_CUDA)
        return trf_fail(error, TRF_ERROR_INPUT, "%d is not a device", (int)options->device);
    if (options->cublas && !*options->cublas)
        return trf_fail(error, TRF_ERROR_INPUT, "the path of cuBLAS is empty");
    if (options->rounding != TRF_ROUNDING_RANDOM && options->rounding != TRF_ROUNDING_EXACT)
        return trf_fail(error, TRF_ERROR_INPUT, "%d is not a way of rounding",
                        (int)options->rounding);
    return TRF_OK;
}

static void adopt_device(trf_party *party, trf_device *device) {
    party->device = device;
    device->cancelled = &party->cancelled;
    device->warn = party->options.warn;
    device->user = party->options.user;
}

static trf_status open_device(trf_party *party, trf_error *error) {
    trf_options *options = &party->options;
    if (options->cublas && !(options->cublas = strdup(options->cublas)))
        return trf_fail_memory(error);
    trf_device *device;
    trf_status status = options->device == TRF_DEVICE_CUDA
                            ? trf_cuda_open(options->cublas, &device, error)
                            : trf_cpu_open(TRF_CPU_BEST, options->threads, &device, error);
    if (status)
        free((char *)options->cublas);
    else
        adopt_device(party, device);
    return status;
}

/* One of `neighbours` parties in this process. */
static trf_party *new_party(const trf_options *given, int number, int neighbours,
                            trf_error *error) {
    if (sodium_init() < 0) {
        trf_record(error, TRF_ERROR_SYSTEM, "libsodium cannot start");
        return NULL;
    }
    trf_party *party = calloc(1, sizeof *party);
    if (!party) {
        (void)trf_fail_memory(error);
        return NULL;
    }
    party->number = number;
    party->worker_count = 1;
    if (read_options(given, neighbours, &party->options, error) || open_device(party, error)) {
        free(party);
        return NULL;
    }
    return party;
}

trf_party *trf_party_join(const trf_cluster *cluster, int number, const trf_key *key,
                          const trf_options *options, trf_error *error) {
    if (!cluster || !key || number < 0 || number > 2) {
        trf_record(error, TRF_ERROR_INPUT,
                   "a party needs a cluster, a key and the number 0, 1 or 2");
        return NULL;
    }
    if (trf_cluster_check_key(cluster, number, key, error))
        return NULL;
    trf_party *party = new_party(options, number, 1, error);
    if (party && party->options.seed)
        trf_record(error, TRF_ERROR_INPUT, "a seed would make a real job's secrets guessable");
    else if (party && (party->cluster = trf_cluster_trio(cluster, 0, error)) != NULL &&
             (party->key = trf_key_copy(key, error)) != NULL)
        return party;
    trf_party_free(party);
    return NULL;
}

trf_party *trf_party_from_environment(const trf_options *options, trf_error *error) {
    const char *cluster_path = getenv("TREFOIL_CLUSTER"), *key_path = getenv("TREFOIL_KEY");
    const char *number = getenv("TREFOIL_PARTY");
    if (!cluster_path || !key_path || !number || strlen(number) != 1) {
        trf_record(error, TRF_ERROR_INPUT,
                   "set TREFOIL_CLUSTER, TREFOIL_KEY and TREFOIL_PARTY (0, 1 or 2), or start this "
                   "program with run-local or run-party");
        return NULL;
    }
    trf_cluster *cluster = trf_cluster_load(cluster_path, error);
    trf_key *key = cluster ? trf_key_load(key_path, error) : NULL;
    trf_party *party = key ? trf_party_join(cluster, *number - '0', key, options, error) : NULL;
    trf_key_free(key);
    trf_cluster_free(cluster);
    return party;
}

trf_party *trf_party_plain(const trf_options *options, trf_error *error) {
    trf_party *party = new_party(options, 0, 1, error);
    if (!party)
        return NULL;
    party->plain = true;
    if (party->options.seed)
        memcpy(party->keys.pair[0], &party->options.seed, sizeof party->options.seed);
    else
        randombytes_buf(party->keys.pair[0], sizeof party->keys.pair[0]);
    return party;
}

trf_status trf_party_simulated(const trf_options *options, trf_party *parties[3],
                               trf_error *error) {
    trf_error own = {0};
    trf_channel *channels[3] = {0};
    for (int p = 0; p < 3; p++)
        parties[p] = own.status ? NULL : new_party(options, p, 3, &own);
    if (!own.status && parties[0]) {
        const uint64_t *seed = &parties[0]->options.seed;
        (void)trf_channel_simulate(*seed ? seed : NULL, channels, &own);
    }
    for (int p = 0; p < 3; p++) {
        if (own.status) {
            trf_party_free(parties[p]);
            parties[p] = NULL;
        } else if (parties[p]) {
            parties[p]->channel = channels[p];
        }
    }
    return own.status ? trf_fail(error, own.status, "%s", own.message) : TRF_OK;
}

void trf_party_use_device(trf_party *party, trf_device *device) {
    party->device->ops->close(party->device);
    adopt_device(party, device);
    party->keyed = false;
}

void trf_party_free(trf_party *party) {
    if (!party)
        return;
    trf_party_leave_workers(party);
    trf_channel_close(party->channel);
    while (party->plans.count)
        trf_plan_leave_party(party->plans.items[party->plans.count - 1]);
    free(party->plans.items);
    trf_store_free(&party->store, party->device);
    party->device->ops->close(party->device);
    free((char *)party->options.cublas);
    free(party->proposals.items);
    trf_cluster_free(party->cluster);
    trf_key_free(party->key);
    trf_free_secret(party, sizeof *party);
}

void trf_party_cancel(trf_party *party) {
    if (party)
        party->cancelled = true;
}

trf_error *trf_party_call(trf_party *party) {
    party->error.status = TRF_OK;
    party->error.message[0] = '\0';
    return &party->error;
}

const trf_error *trf_party_error(const trf_party *party) {
    static const trf_error missing = {TRF_ERROR_INPUT, "there is no party"};
    return party ? &party->error : &missing;
}

int trf_party_number(const trf_party *party) {
    return party ? party->number : -1;
}

bool trf_party_is(const trf_party *party, trf_parties parties) {
    return party && (party->plain ? parties != 0 : parties & TRF_PARTY(party->number));
}
