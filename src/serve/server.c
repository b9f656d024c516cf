/* A server's life: its options, meeting its peers again and again, and stopping. */
#include "serve/server.h"

#include <inttypes.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "base/integers.h"
#include "job/text.h"

#define DEFAULT_WAIT 0.002
#define DEFAULT_RATE 1000.0
#define LONGEST_WAIT 1000.0
enum { DEFAULT_QUEUE = 1024, DEFAULT_REQUEST_BYTES = 16000000, LEAST_REQUEST_BYTES = 1024 };
#define MOST_REQUEST_BYTES 2000000000
#define DEFAULT_MEMORY 2000000000

/* ---- Making one ---- */

static trf_status take_options(trf_server *server, const trf_server_options *given) {
    trf_server_options *o = &server->options;
    trf_error *error = &server->error;
    TRF_TRY(trf_take_sized(o, sizeof *o, given, error));
    o->wait = o->wait == 0 ? DEFAULT_WAIT : o->wait;
    o->rate = o->rate == 0 ? DEFAULT_RATE : o->rate;
    o->queue = o->queue ? o->queue : DEFAULT_QUEUE;
    o->request_bytes = o->request_bytes ? o->request_bytes : DEFAULT_REQUEST_BYTES;
    o->memory = o->memory ? o->memory : DEFAULT_MEMORY;
    if (!o->clients)
        return trf_refuse_input(error, "--clients must name the folder of the clients' .pub files");
    if (!(o->wait > 0 && o->wait <= LONGEST_WAIT))
        return trf_refuse_input(error, "--wait must be above 0 and at most %g s", LONGEST_WAIT);
    if (!(o->rate > 0 && isfinite(o->rate)))
        return trf_refuse_input(error, "--rate must be above 0");
    if (o->queue < 1 || o->queue > TRF_MOST_LISTED)
        return trf_refuse_input(error, "--queue must be from 1 to %d", TRF_MOST_LISTED);
    if (o->batch < 0 || o->batch > TRF_MOST_SLOTS)
        return trf_refuse_input(error, "--batch must be from 1 to %d", TRF_MOST_SLOTS);
    if (o->request_bytes < LEAST_REQUEST_BYTES || o->request_bytes > MOST_REQUEST_BYTES)
        return trf_refuse_input(error, "--max-request must be from %d bytes to %d MB",
                                LEAST_REQUEST_BYTES, MOST_REQUEST_BYTES / 1000000);
    if ((o->output_count && !o->outputs) || (o->length_count && !o->lengths))
        return trf_refuse_input(error, "a list of outputs or lengths is missing");
    o->clients = trf_text(&server->arena, "%s", o->clients);
    return error->status;
}

static trf_status check_session(const trf_session *session, trf_error *error) {
    if (!session || session->options.without_weights)
        return trf_refuse_input(error, "a server needs a session with its weights");
    if (!session->party->cluster)
        return trf_refuse_input(error, "a server's party must be one of a cluster, where clients "
                                       "can reach it");
    if (session->party->options.no_guard)
        return trf_refuse_input(error, "--no-guard does not go with serve: it is the guard that "
                                       "checks the clients' values");
    return TRF_OK;
}

static trf_status open_server(trf_server *server, trf_session *session,
                              const trf_server_options *given) {
    TRF_TRY(check_session(session, &server->error));
    TRF_TRY(take_options(server, given));
    trf_server_options *options = &server->options;
    server->party = session->party;
    server->log.write = options->log;
    server->log.user = options->user;
    TRF_TRY(trf_served_model_open(&server->model, session, options, &server->arena));
    options->outputs = NULL; /* the offer has them now */
    options->lengths = NULL;
    server->plans = (trf_served_plans){.model = &server->model,
                                       .options = options,
                                       .log = &server->log,
                                       .metrics = &server->metrics};
    server->desk = (trf_desk){.party = server->party,
                              .options = options,
                              .offer = &server->model.offer,
                              .log = &server->log,
                              .metrics = &server->metrics};
    server->has_desk = true;
    return trf_desk_open(&server->desk, &server->error);
}

trf_server *trf_server_new(trf_session *session, const trf_server_options *options,
                           trf_error *error) {
    trf_server *server = calloc(1, sizeof *server);
    if (!server) {
        (void)trf_fail_memory(error);
        return NULL;
    }
    server->arena.error = &server->error;
    pthread_mutex_init(&server->log.lock, NULL);
    if (open_server(server, session, options) == TRF_OK)
        return server;
    trf_pass_on(&server->error, error);
    trf_server_free(server);
    return NULL;
}

void trf_server_free(trf_server *server) {
    if (!server)
        return;
    if (server->has_desk)
        trf_desk_free(&server->desk);
    trf_plans_free(&server->plans);
    trf_arena_free(&server->arena);
    pthread_mutex_destroy(&server->log.lock);
    free(server);
}

/* ---- Getting ready ---- */

static trf_status propose_offer(trf_server *server) {
    trf_offer offer = server->model.offer;
    offer.most_slots = 0; /* a party that has just started does not know it yet */
    uint8_t *data = NULL;
    size_t bytes = 0;
    TRF_TRY(trf_offer_write(&offer, &data, &bytes, &server->party->error));
    trf_status status =
        trf_party_propose(server->party, "--output, --argmax or --lengths", data, bytes);
    free(data);
    return status;
}

static trf_status agree_on_service(trf_server *server, trf_arena *scratch) {
    trf_party *party = server->party;
    const uint64_t limits[] = {(uint64_t)server->options.batch, server->options.memory};
    TRF_TRY(trf_party_propose(party, "the command", "serve", strlen("serve")));
    TRF_TRY(trf_party_propose(party, "the precision", &party->options.precision, sizeof(int)));
    TRF_TRY(trf_weights_propose(server->model.session, scratch));
    TRF_TRY(propose_offer(server));
    return trf_party_agree(party, "--batch or --memory", limits, sizeof limits);
}

/* Where the shapes are known, all sizes of batch are set up now, so that no client waits for it. */
static trf_status prepare_shapes(trf_server *server, const trf_shape *shapes, int64_t *most_slots) {
    for (int64_t slots = 1;; slots *= 2) {
        trf_served_plan *entry;
        trf_error refusal = {0};
        TRF_TRY(trf_plans_get(&server->plans, shapes, slots, &entry, &refusal));
        if (!entry)
            return trf_pass_on(&refusal, trf_party_call(server->party));
        if (entry->slots == entry->most_slots || server->model.has_open_sizes) {
            *most_slots = trf_least(*most_slots, entry->most_slots);
            return TRF_OK;
        }
    }
}

static trf_status prepare_plans(trf_server *server, trf_arena *scratch, int64_t *most_slots) {
    const trf_served_model *model = &server->model;
    const trf_offer *offer = &model->offer;
    *most_slots = offer->slot_rows ? TRF_MOST_SLOTS : 1;
    trf_shape *shapes = trf_arena_alloc(scratch, offer->input_count, sizeof *shapes);
    if (!shapes)
        return TRF_ERROR_MEMORY;
    for (size_t i = 0; model->trial_length && i < trf_most_unsigned(offer->length_count, 1); i++) {
        trf_served_shapes(model, i ? offer->lengths[i] : model->trial_length, shapes);
        TRF_TRY(prepare_shapes(server, shapes, most_slots));
    }
    return TRF_OK;
}

static void announce_ready(trf_server *server, int64_t most_slots) {
    const trf_served_model *model = &server->model;
    trf_address address = server->party->cluster->parties[server->party->number].address;
    address.port += TRF_CLIENT_PORT;
    trf_log_line(&server->log, "ready for clients at %s, with up to %" PRId64 " rows a request",
                 trf_address_text(&address).text,
                 model->offer.slot_rows ? most_slots * model->offer.slot_rows : TRF_MOST_OPEN_SIZE);
    if (model->has_open_sizes && !server->has_been_ready)
        trf_log_line(&server->log, "each new shape of input waits for a plan of its own, and the "
                                   "parties see it; --lengths would pad inputs to a few");
    server->metrics.figures[TRF_FIGURE_RECONNECTIONS] += server->has_been_ready;
    server->has_been_ready = true;
}

static trf_status get_ready(trf_server *server, trf_arena *scratch) {
    trf_party *party = server->party;
    int64_t most_slots;
    TRF_TRY(trf_party_reconnect(party));
    TRF_TRY(agree_on_service(server, scratch));
    TRF_TRY(trf_party_common_random(party, &server->connection, sizeof server->connection));
    TRF_TRY(trf_plans_reconcile(&server->plans));
    TRF_TRY(prepare_plans(server, scratch, &most_slots));
    /* The dealer runs ahead of the others, and is not ready before they are. */
    TRF_TRY(trf_party_agree(party, "the size of requests", &most_slots, sizeof most_slots));
    TRF_TRY(trf_desk_ready(&server->desk, most_slots, &party->error));
    announce_ready(server, most_slots);
    return TRF_OK;
}

/* ---- Running ---- */

/* It ends when a party leaves, or with a failure. */
static trf_status serve_connection(trf_server *server) {
    trf_arena scratch = {.error = &server->party->error};
    trf_status status = get_ready(server, &scratch);
    trf_arena_free(&scratch);
    TRF_TRY(status);
    for (;;) {
        TRF_TRY(trf_server_vote(server));
        if (server->leaving)
            return trf_party_finish(server->party);
        if (server->common_count)
            TRF_TRY(trf_server_run_batch(server));
        else if (server->idle == TRF_PUBLIC)
            TRF_TRY(trf_plans_deal_ahead(&server->plans));
    }
}

/* A newcomer that does not fit in leaves, and the parties that were serving wait for one that does.
 */
static bool is_final(const trf_server *server, trf_status status) {
    if (status == TRF_ERROR_DEVICE || status == TRF_ERROR_INTERNAL || status == TRF_ERROR_CANCELLED)
        return true;
    trf_break cause = trf_party_break(server->party);
    return !server->has_been_ready && (cause == TRF_BREAK_MISMATCH || cause == TRF_BREAK_OWN);
}

static trf_status serve(trf_server *server) {
    enum { PAUSE_MS = 200 };
    trf_party *party = server->party;
    trf_log_line(&server->log, "waiting for the other parties");
    for (;;) {
        double started = trf_now();
        trf_status status = trf_party_end(party, serve_connection(server));
        trf_desk_down(&server->desk);
        if (server->desk.stopping)
            return TRF_OK;
        if (status && is_final(server, status))
            return trf_fail(&server->error, status, "%s", party->failure.message);
        if (status)
            trf_log_line(&server->log, "connecting again: %s", party->failure.message);
        else
            trf_log_line(&server->log, "waiting for %s, which stopped",
                         trf_parties_text(server->leaving));
        if (status && trf_party_break(party) >= TRF_BREAK_MISMATCH)
            (void)poll(NULL, 0, (int)fmax(PAUSE_MS - 1e3 * (trf_now() - started), 0));
    }
}

trf_status trf_server_run(trf_server *server, trf_error *error) {
    if (!server || server->has_run)
        return trf_refuse_input(error, "a server is made, and then run once");
    server->has_run = true;
    trf_status status = serve(server);
    trf_desk_close(&server->desk);
    if (status == TRF_OK)
        trf_log_line(&server->log, "stopped");
    return trf_pass_on(&server->error, error);
}

void trf_server_stop(trf_server *server) {
    if (server)
        trf_desk_stop(&server->desk);
}

bool trf_server_ready(const trf_server *server) {
    return server && server->metrics.figures[TRF_FIGURE_READY] && !server->desk.stopping;
}

size_t trf_server_metrics(const trf_server *server, char *text, size_t room) {
    static const trf_metrics none;
    return trf_metrics_write(server ? &server->metrics : &none, text, room);
}
