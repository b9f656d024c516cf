/* Jobs from C, on rows in memory: several in one session, their failures and their callbacks. */
#include <jansson.h>
#include <math.h>
#include <stdlib.h>

#include "cli/samples.h"
#include "trefoil/trefoil.h"

enum { MOST_ROWS = 12 };

/* What a party saw of one job. Only the main thread asserts. */
typedef struct outcome {
    trf_error error;
    bool has_result;
    double y[MOST_ROWS * CLASSES];
    json_int_t setup_bytes;
} outcome;

typedef struct trial {
    const double *x;
    outcome seen[3][8];
    int64_t progress[3], cancel_after;
} trial;

static trf_session *open_model(trf_party *party) {
    return trf_session_open(party, TRF_DATA(.path = "m.onnx"), NULL, NULL);
}

static trf_job *inference(trf_session *session, const double *x, trf_shape shape, int64_t batch) {
    trf_job *job =
        trf_job_infer(session, TRF_INFERENCE_OPTIONS(.batch = batch, .in_flight = 1), NULL);
    trf_job_add(job, TRF_ROLE_INPUT, TRF_DATA(.values = x, .dtype = TRF_F64, .shape = shape));
    trf_job_add(job, TRF_ROLE_OUTPUT, TRF_DATA(.who = TRF_PARTY(2)));
    return job;
}

static void see(trf_job *job, outcome *seen) {
    if (!trf_job_run(job, &seen->error) && !trf_job_commit(job, &seen->error)) {
        json_t *report = json_loads(trf_job_report(job), 0, NULL);
        seen->setup_bytes = json_integer_value(json_object_get(report, "setup_bytes"));
        json_decref(report);
    }
    const trf_data *y = trf_job_result(job, NULL);
    seen->has_result = y != NULL;
    for (int64_t i = 0; y && y->dtype == TRF_F32 && i < trf_shape_count(y->shape); i++)
        seen->y[i] = ((const float *)y->values)[i];
    trf_job_free(job);
}

static void assert_right(const trial *t, int job, size_t rows) {
    double right[MOST_ROWS * CLASSES];
    run_network(t->x, rows, 0, right);
    for (int p = 0; p < 3; p++) {
        assert_string_equal(t->seen[p][job].error.message, "");
        assert_int_equal(t->seen[p][job].has_result, p == 2);
    }
    assert_close(t->seen[2][job].y, right, rows * CLASSES);
}

static trial *simulate(trf_program *program, trf_status status, int64_t cancel_after) {
    put_job(MOST_ROWS);
    trial *t = keep(calloc(1, sizeof *t));
    t->x = job_rows(MOST_ROWS);
    t->cancel_after = cancel_after;
    assert_int_equal(trf_simulate(TRF_OPTIONS(.threads = 1), program, t, NULL), status);
    return t;
}

/* More shapes than a session keeps plans for, and some of them twice. */
static const int64_t row_counts[] = {5, 5, 3, 1, 2, 12, 4, 5};

static trf_status run_many(trf_party *party, void *user) {
    trial *t = user;
    trf_session *session = open_model(party);
    for (int i = 0; i < 8; i++)
        see(inference(session, trf_party_number(party) == 1 ? t->x : NULL,
                      TRF_SHAPE(row_counts[i], FEATURES), 0),
            &t->seen[trf_party_number(party)][i]);
    trf_session_free(session);
    return TRF_OK;
}

static void a_session_shares_its_weights_once(void **state) {
    (void)state;
    const trial *t = simulate(run_many, TRF_OK, 0);
    for (int i = 0; i < 8; i++) {
        assert_right(t, i, (size_t)row_counts[i]);
        /* A new shape may need other sums of the weights for its guard. */
        assert_true(i == 0 || t->seen[0][i].setup_bytes < t->seen[0][0].setup_bytes);
    }
    assert_int_equal(t->seen[0][1].setup_bytes, 0);
}

static trf_status run_after_refusals(trf_party *party, void *user) {
    trial *t = user;
    outcome *seen = t->seen[trf_party_number(party)];
    trf_session *session = open_model(party);
    /* Its owner alone refuses this one. */
    see(inference(session, (double[]){1, 2, NAN, 4}, TRF_SHAPE(1, FEATURES), 0), &seen[0]);
    see(inference(session, t->x, TRF_SHAPE(2, FEATURES), 0), &seen[1]);
    /* All three find that these two owners' rows do not fit together. */
    trf_job *job = inference(session, t->x, TRF_SHAPE(2, FEATURES), 0);
    trf_job_add(
        job, TRF_ROLE_INPUT,
        TRF_DATA(.who = TRF_PARTY(0), .values = t->x, .dtype = TRF_F64, .shape = TRF_SHAPE(2, 3)));
    see(job, &seen[2]);
    /* Party 0 alone finds that its columns cannot be put in party 1's order. */
    job = trf_job_infer(session, NULL, NULL);
    const char *names[2][FEATURES] = {{"a", "b", "c", "d"}, {"b", "x", "c", "d"}};
    for (int i = 0; i < 2; i++)
        trf_job_add(job, TRF_ROLE_INPUT,
                    TRF_DATA(.who = TRF_PARTY(1 - i), .values = t->x, .dtype = TRF_F64,
                             .shape = TRF_SHAPE(2, FEATURES), .columns = names[i]));
    trf_job_add(job, TRF_ROLE_OUTPUT, TRF_DATA(.who = TRF_PARTY(2)));
    see(job, &seen[3]);
    see(inference(session, t->x, TRF_SHAPE(2, FEATURES), 0), &seen[4]);
    trf_session_free(session);
    return TRF_OK;
}

static void refused_data_leaves_the_parties_in_step(void **state) {
    (void)state;
    const trial *t = simulate(run_after_refusals, TRF_OK, 0);
    assert_right(t, 1, 2);
    for (int p = 0; p < 3; p++) {
        assert_contains(t->seen[p][0].error.message,
                        p == 1 ? "party 1 for 'x': the value at [0,2] is NaN" : "party 1 gave up");
        assert_contains(t->seen[p][2].error.message, "cannot be joined by rows");
        assert_contains(t->seen[p][3].error.message, p ? "party 0 gave up" : "its column 'b'");
        assert_false(t->seen[p][2].has_result || t->seen[p][3].has_result);
    }
    assert_right(t, 4, 2);
}

static trf_status skip_a_job(trf_party *party, void *user) {
    trial *t = user;
    trf_session *session = open_model(party);
    trf_job *job = inference(session, (double[]){1, 2, NAN, 4}, TRF_SHAPE(1, FEATURES), 0);
    if (trf_job_open(job, NULL) != TRF_OK) {
        trf_job_free(job);
        job = inference(session, t->x, TRF_SHAPE(1, FEATURES), 0);
    }
    outcome *seen = t->seen[trf_party_number(party)];
    see(job, seen);
    trf_session_free(session);
    return seen->error.status;
}

static void a_skipped_job_does_not_shift_the_next(void **state) {
    (void)state;
    const trial *t = simulate(skip_a_job, TRF_ERROR_PEER, 0);
    assert_contains(t->seen[2][0].error.message, "which job this is");
}

/* One party alone refuses a job of the oldest warm plan's kind. Then a fifth kind pushes one out.
 */
static trf_status refuse_a_warm_job(trf_party *party, void *user) {
    static const char *const names[2][FEATURES] = {{"a", "b", "c", "d"}, {"b", "x", "c", "d"}};
    static const int64_t rows[] = {1, 2, 3, 4, 1, 5, 1, 2};
    trial *t = user;
    trf_session *session = open_model(party);
    for (int i = 0; i < 8; i++) {
        trf_job *job = trf_job_infer(session, NULL, NULL);
        for (int64_t part = 0; part < 2; part++)
            trf_job_add(job, TRF_ROLE_INPUT,
                        TRF_DATA(.who = TRF_PARTY(part), .values = t->x + part * rows[i] * FEATURES,
                                 .dtype = TRF_F64, .shape = TRF_SHAPE(rows[i], FEATURES),
                                 .columns = names[part && i == 4]));
        trf_job_add(job, TRF_ROLE_OUTPUT, TRF_DATA(.who = TRF_PARTY(2)));
        see(job, &t->seen[trf_party_number(party)][i]);
    }
    trf_session_free(session);
    return TRF_OK;
}

static void the_parties_keep_the_same_plans(void **state) {
    (void)state;
    const trial *t = simulate(refuse_a_warm_job, TRF_OK, 0);
    assert_contains(t->seen[1][4].error.message, "its column 'b'");
    assert_right(t, 6, 2);
    assert_right(t, 7, 4);
}

typedef struct watch {
    trial *t;
    int number;
} watch;

static void count_progress(void *user, const trf_progress *progress) {
    const watch *w = user;
    int64_t *count = &w->t->progress[w->number];
    *count += progress->done == *count + 1 && progress->total == MOST_ROWS / 2;
}

static bool has_had_enough(void *user) {
    const watch *w = user;
    return w->number == 1 && w->t->cancel_after && w->t->progress[1] >= w->t->cancel_after;
}

static trf_status run_watched(trf_party *party, void *user) {
    watch w = {user, trf_party_number(party)};
    trf_session *session = open_model(party);
    trf_job *job = inference(session, w.t->x, TRF_SHAPE(MOST_ROWS, FEATURES), 2);
    trf_job_add(job, TRF_ROLE_OUTPUT, TRF_DATA(.who = TRF_PARTY(2), .path = "out/y.npy"));
    trf_job_watch(
        job, TRF_JOB_CALLBACKS(.progress = count_progress, .cancel = has_had_enough, .user = &w));
    see(job, &w.t->seen[w.number][0]);
    trf_session_free(session);
    return w.t->seen[w.number][0].error.status;
}

static void progress_counts_the_batches(void **state) {
    (void)state;
    const trial *t = simulate(run_watched, TRF_OK, 0);
    assert_right(t, 0, MOST_ROWS);
    check_result("out/y.npy", MOST_ROWS);
    for (int p = 0; p < 3; p++)
        assert_int_equal(t->progress[p], MOST_ROWS / 2);
}

static void a_cancelled_job_ends_at_all_three(void **state) {
    (void)state;
    const trial *t = simulate(run_watched, TRF_ERROR_CANCELLED, 2);
    assert_int_equal(t->progress[1], 2);
    for (int p = 0; p < 3; p++)
        assert_int_equal(t->seen[p][0].error.status, p == 1 ? TRF_ERROR_CANCELLED : TRF_ERROR_PEER);
    assert_int_equal(count_files("out"), 0);
}

static void train_once(trf_session *session, const char *path) {
    trf_error error = {0};
    trf_job *job =
        trf_job_train(session,
                      TRF_TRAINING_OPTIONS(.loss = TRF_LOSS_MSE, .epochs = 3, .no_shuffle = true,
                                           .optimizer = TRF_OPTIMIZER_OPTIONS(.method = TRF_ADAM)),
                      &error);
    trf_job_add(job, TRF_ROLE_INPUT, TRF_DATA(.path = "x.npy"));
    trf_job_add(job, TRF_ROLE_LABELS,
                TRF_DATA(.values = (uint8_t[6]){1}, .dtype = TRF_U8, .shape = TRF_SHAPE(2, 3)));
    trf_job_add(job, TRF_ROLE_TRAINED_MODEL, TRF_DATA(.path = path));
    trf_job_add(job, TRF_ROLE_LOSSES, TRF_DATA(.who = TRF_PARTY(1)));
    if (trf_job_run(job, &error) || trf_job_commit(job, &error))
        fail_msg("%s", error.message);
    const trf_data *losses = trf_job_result(job, "loss");
    assert_true(trf_shape_equal(losses->shape, TRF_SHAPE(3)));
    assert_true(((const double *)losses->values)[2] < ((const double *)losses->values)[0]);
    trf_job_free(job);
}

static void training_changes_neither_the_session_nor_the_party(void **state) {
    (void)state;
    put_job(2);
    trf_party *party = trf_party_plain(NULL, NULL);
    trf_graph *graph = trf_graph_new();
    trf_tensor *own = trf_parameter(graph, "w", TRF_SHAPE(1),
                                    TRF_PARAMETER_OPTIONS(.dtype = TRF_F64, .value = 7));
    trf_output(own, "w", TRF_PARTY(0));
    trf_plan *plan = trf_compile(party, graph);
    assert_int_equal(trf_run(plan), TRF_OK);

    trf_session *session = open_model(party);
    train_once(session, "one.onnx");
    train_once(session, "two.onnx");
    succeeds("cmp one.onnx two.onnx");
    ends(start("cmp -s one.onnx m.onnx"), 1, NULL);
    outcome seen = {0};
    double right[2 * CLASSES], kept = 0;
    see(inference(session, job_rows(2), TRF_SHAPE(2, FEATURES), 0), &seen);
    run_network(job_rows(2), 2, 0, right);
    assert_close(seen.y, right, 2 * CLASSES);

    assert_int_equal(trf_run(plan), TRF_OK);
    assert_int_equal(trf_read(plan, "w", TRF_F64, &kept, 1), TRF_OK);
    assert_true(kept == 7);
    assert_false(trf_parameter_at(party, 1, &(trf_parameter_info){.size = sizeof(size_t)}));
    trf_party_free(party);
    trf_session_free(session);
    trf_plan_free(plan);
    trf_graph_free(graph);
}

static void misuse_is_refused(void **state) {
    (void)state;
    put_job(2);
    trf_error error = {0};
    assert_null(trf_session_open(NULL, TRF_DATA(.path = "m.onnx"), NULL, NULL));
    assert_null(trf_job_infer(NULL, NULL, NULL));
    assert_int_equal(trf_job_run(NULL, NULL), TRF_ERROR_INPUT);
    trf_party *party = trf_party_plain(NULL, NULL);
    trf_session *without_model = trf_session_open(party, NULL, NULL, NULL);
    assert_null(trf_job_infer(without_model, NULL, &error));
    assert_contains(error.message, "needs a session with a model");
    trf_session_free(without_model);
    error = (trf_error){0};
    trf_session *session = open_model(party);
    assert_null(trf_job_train(session, NULL, &error));
    assert_contains(error.message, "--loss");

    const struct {
        trf_role role;
        const trf_data *data;
        const char *words;
    } cases[] = {{TRF_ROLE_LABELS, TRF_DATA(.path = "x.npy"), "takes no data of the role"},
                 {TRF_ROLE_INPUT, TRF_DATA(.who = 3), "one party or is public"},
                 {TRF_ROLE_INPUT, TRF_DATA(.shape = TRF_SHAPE(2, 4)), "needs values"},
                 {TRF_ROLE_INPUT, TRF_DATA(.values = "", .dtype = TRF_U8, .shape = TRF_SHAPE(0, 4)),
                  "has no elements"},
                 {TRF_ROLE_INPUT,
                  TRF_DATA(.values = "", .dtype = TRF_U8, .shape = TRF_SHAPE(-1, 4)),
                  "has the shape [-1,4]"},
                 {TRF_ROLE_OUTPUT, &(trf_data){.who = TRF_PARTY(2)}, "lacks its size"},
                 {TRF_ROLE_OUTPUT, TRF_DATA(.name = "z"), "no output 'z'"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        outcome seen = {0};
        trf_job *job = inference(session, job_rows(2), TRF_SHAPE(2, FEATURES), 0);
        trf_job_add(job, cases[i].role, cases[i].data);
        see(job, &seen);
        assert_contains(seen.error.message, cases[i].words);
    }
    trf_job *job = inference(session, job_rows(2), TRF_SHAPE(2, FEATURES), 0);
    assert_int_equal(trf_job_commit(job, NULL), TRF_ERROR_INPUT);
    assert_int_equal(trf_job_run(job, NULL), TRF_OK);
    assert_null(trf_job_result(job, "y"));
    assert_int_equal(trf_job_run(job, NULL), TRF_ERROR_INPUT);
    trf_job_free(job);
    trf_session_free(session);
    trf_party_free(party);
}

static void the_program_in_the_manual_runs(void **state) {
    (void)state;
    put_text("main.c",
             succeeds("sed -n '/^```c$/,/^```$/{/^```/!p}' " SOURCE_DIR "/docs/jobs.md")->out);
#ifdef __SANITIZE_ADDRESS__
    const char *flags = "-fsanitize=address,undefined";
#else
    const char *flags = "";
#endif
    succeeds("cc -std=c11 -Wall -Wextra -Werror %s main.c -I" SOURCE_DIR "/include -L" BUILD_DIR
             " -Wl,-rpath," BUILD_DIR " -ltrefoil",
             flags);
    succeeds("cp " SOURCE_DIR "/examples/fashion/model.onnx .");
    assert_string_equal(succeeds("run-local ./a.out")->out, "scores of shape [4,10]\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(a_session_shares_its_weights_once),
        command_test(refused_data_leaves_the_parties_in_step),
        command_test(a_skipped_job_does_not_shift_the_next),
        command_test(the_parties_keep_the_same_plans),
        command_test(progress_counts_the_batches),
        command_test(a_cancelled_job_ends_at_all_three),
        command_test(training_changes_neither_the_session_nor_the_party),
        command_test(misuse_is_refused),
        command_test(the_program_in_the_manual_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
