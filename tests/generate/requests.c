#include "requests.h"

#include <stdlib.h>
#include <string.h>

typedef struct session_plan {
    const char *model;
    request *requests;
    size_t count;
} session_plan;

request request_for(const text *reference) {
    return (request){reference->prompt, reference->length,
                     .options = {.max_tokens = NEW_TOKENS, .prompt_length = reference->length + 1}};
}

/* One too many is still counted. */
static void append(ids *list, int64_t id) {
    if (list->count < (int64_t)(sizeof list->items / sizeof *list->items))
        list->items[list->count] = id;
    list->count++;
}

static void hear_token(void *user, int64_t id) {
    append(&((outcome *)user)->told, id);
}

static void hear_progress(void *user, const trf_progress *progress) {
    ((outcome *)user)->passes = progress->done;
}

static void read_report(const trf_job *job, outcome *seen) {
    json_t *report = json_loads(trf_job_report(job), 0, NULL);
    json_unpack(report, "{s:I, s:I, s:I}", "bytes", &seen->bytes, "rounds", &seen->rounds,
                "setup_bytes", &seen->setup_bytes);
    json_object_del(report, "setup_seconds");
    json_object_del(report, "seconds");
    json_object_del(json_object_get(report, "first_token"), "seconds");
    json_object_del(json_object_get(report, "next_token"), "seconds");
    char *rest = json_dumps(report, JSON_COMPACT);
    for (const char *letter = rest; *letter; letter++)
        seen->report = test_word(&(uint64_t){seen->report + (uint8_t)*letter});
    free(rest);
    json_decref(report);
}

static trf_parties or_party_1(trf_parties who) {
    return who ? who : TRF_PARTY(1);
}

static void run_request(trf_party *party, trf_session *session, request *r) {
    outcome *seen = &r->seen[trf_party_number(party)];
    trf_generation_options options = r->options;
    options.size = sizeof options;
    trf_job *job = trf_job_generate(session, &options, &seen->error);
    trf_data prompt = *TRF_DATA(.who = r->owner);
    if (trf_party_is(party, or_party_1(r->owner)))
        prompt = *TRF_DATA(.who = r->owner, .values = r->prompt, .dtype = TRF_I64,
                           .shape = TRF_SHAPE(r->length));
    trf_job_add(job, TRF_ROLE_INPUT, &prompt);
    for (int p = 0; p < 3; p++)
        if (or_party_1(r->to) & TRF_PARTY(p))
            trf_job_add(job, TRF_ROLE_OUTPUT, TRF_DATA(.who = TRF_PARTY(p)));
    trf_job_watch(job,
                  TRF_JOB_CALLBACKS(.token = hear_token, .progress = hear_progress, .user = seen));
    seen->ran = job && !trf_job_run(job, &seen->error);
    if (seen->ran)
        read_report(job, seen);
    if (seen->ran && !trf_job_commit(job, &seen->error)) {
        const trf_data *result = trf_job_result(job, "tokens");
        for (int64_t i = 0; result && i < trf_shape_count(result->shape); i++)
            append(&seen->result, ((const int64_t *)result->values)[i]);
    }
    trf_job_free(job);
}

static trf_status run_session(trf_party *party, void *user) {
    const session_plan *plan = user;
    trf_error error = {0};
    trf_session *session = trf_session_open(party, TRF_DATA(.path = plan->model), NULL, &error);
    if (!session)
        print_error("%s\n", error.message);
    for (size_t i = 0; session && i < plan->count; i++)
        run_request(party, session, &plan->requests[i]);
    trf_session_free(session);
    return error.status;
}

void run_requests(test_mode mode, const trf_options *options, const char *model, request *requests,
                  size_t count) {
    trf_options single = options ? *options : *TRF_OPTIONS();
    single.threads = 1;
    for (size_t i = 0; i < count; i++)
        memset(requests[i].seen, 0, sizeof requests[i].seen);
    trf_error error = {0};
    if (test_parties(mode, &single, run_session, &(session_plan){model, requests, count}, &error))
        fail_msg("%s", error.message);
}

void assert_ids(ids got, const int64_t *expected, int64_t count) {
    assert_int_equal(got.count, count);
    for (int64_t i = 0; i < count; i++)
        assert_int_equal(got.items[i], expected[i]);
}

void assert_tokens(test_mode mode, const request *done, const int64_t *expected, int64_t count) {
    for (int p = 0; p < (mode == TEST_PLAIN ? 1 : 3); p++) {
        const outcome *seen = &done->seen[p];
        bool receives = mode == TEST_PLAIN || or_party_1(done->to) & TRF_PARTY(p);
        assert_string_equal(seen->error.message, "");
        assert_int_equal(seen->passes, count);
        assert_ids(seen->result, expected, receives ? count : 0);
        assert_ids(seen->told, expected, receives ? count : 0);
    }
}
