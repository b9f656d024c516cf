/* Whole fits on small seeded tables, beside the reference. */
#include <math.h>
#include <string.h>

#include "cli/command.h"
#include "reference.h"
#include "support/parties.h"
#include "tables/fit.h"

enum { ROWS = 240, TREES = 3, DEPTH = 3, BINS = 8, REGIONS = 4 };
enum { AMOUNT, REGION, RATE, VISITS, TARGET, WEIGHT, OFFSET, COLUMNS };
enum { FIRST_REGION = 1, RATE_FEATURE = FIRST_REGION + REGIONS + 1, FEATURES = RATE_FEATURE + 2 };

static const char *const names[COLUMNS] = {"amount", "region", "rate",  "visits",
                                           "y",      "weight", "offset"};

typedef struct fit_case {
    uint64_t seed;
    test_mode mode;
    trf_rounding rounding;
    trf_join join;
    bool regresses, weighted, rare;
    double holdout, lambda, min_child_weight;

    double cells[ROWS][COLUMNS];
    const char *regions[ROWS];
    problem problem;

    /* From the fit. */
    uint64_t held_out_shares[3][ROWS];
    json_t *report;
} fit_case;

/* No column has more than 4 * BINS values, so that joint edges are exact too. */
static void draw_row(fit_case *c, int row, uint64_t *state) {
    static const char *const regions[REGIONS + 1] = {"east", "north", "south", "west", NULL};
    double *cells = c->cells[row], *x = c->problem.x[row];
    const int size = (int)(30 * pow(test_uniform(state, 0, 1), 2));
    const int region = (int)(test_word(state) % (REGIONS + 1));
    cells[AMOUNT] = 1e9 * pow(1.1, size) - 2e9;
    cells[RATE] = test_word(state) % 5 ? (double)(test_word(state) % 25) * 1e-7 : NAN;
    cells[VISITS] = (double)(test_word(state) % 4);
    c->regions[row] = regions[region];
    x[0] = (float)cells[AMOUNT];
    x[FIRST_REGION + region] = 1;
    x[RATE_FEATURE] = (float)cells[RATE];
    x[RATE_FEATURE + 1] = cells[VISITS];

    cells[WEIGHT] = c->weighted ? (double)(test_word(state) % 8) * 12.5 : 1;
    cells[OFFSET] = c->weighted ? test_uniform(state, -1, 1) : 0;
    const bool low_rate = size > 8 ? cells[RATE] < 1e-6 : !(cells[RATE] >= 1e-6);
    const double score = size / 10.0 - 2.5 + 2 * (region == 2) + 2.5 * low_rate + cells[OFFSET];
    const double noise = test_uniform(state, -2, 2);
    cells[TARGET] =
        c->regresses ? 5e4 + 1e3 * (score + noise) : score + noise > (c->rare ? 3.5 : 0);
    cells[OFFSET] *= c->regresses ? 1e3 : 1;
}

static void draw_table(fit_case *c) {
    problem *p = &c->problem;
    *p = (problem){ROWS, FEATURES, BINS, DEPTH, !c->regresses, .rate = 0.3};
    p->lambda = c->lambda > 0 ? c->lambda : 1;
    p->min_child_weight = c->min_child_weight > 0 ? c->min_child_weight : 1;
    uint64_t state = c->seed;
    for (int row = 0; row < ROWS; row++) {
        draw_row(c, row, &state);
        p->y[row] = c->cells[row][TARGET];
        p->offsets[row] = c->cells[row][OFFSET];
    }
}

/* ---- The fit ---- */

typedef struct owned {
    double values[ROWS * COLUMNS];
    const char *const *texts[COLUMNS];
} owned;

static void add_part(trf_job *job, const fit_case *c, int party, owned *room) {
    const int columns = c->weighted ? COLUMNS : TARGET + 1;
    const int row_cuts[] = {0, 50, 170, ROWS}, column_cuts[] = {0, REGION + 1, VISITS, columns};
    const bool by_rows = c->join == TRF_JOIN_ROWS;
    const int top = by_rows ? row_cuts[party] : 0,
              rows = by_rows ? row_cuts[party + 1] - top : ROWS;
    const int left = by_rows ? 0 : column_cuts[party];
    const int width = by_rows ? columns : column_cuts[party + 1] - left;
    for (int i = 0; i < rows * width; i++)
        room->values[i] = c->cells[top + i / width][left + i % width];
    if (left <= REGION)
        room->texts[REGION] = c->regions + top;
    trf_job_add(job, TRF_ROLE_INPUT,
                TRF_DATA(.who = TRF_PARTY(party), .values = room->values, .dtype = TRF_F64,
                         .shape = TRF_SHAPE(rows, width), .columns = names + left,
                         .texts = room->texts));
}

static void note_results(fit_case *c, const trf_job *job, int party) {
    const trf_fit *fit = trf_fit_of(job);
    for (int64_t i = 0; i < fit->base.table.held_out_count; i++)
        c->held_out_shares[party][i] = fit->held_out_scores.words[0][i];
    for (int row = 0; party == 0 && row < ROWS; row++) {
        c->problem.held_out[row] = fit->base.table.held_out[row];
        c->problem.weights[row] = c->problem.held_out[row] ? 0 : c->cells[row][WEIGHT];
    }
    if (party == 0)
        c->report = json_loads(trf_job_report(job), 0, NULL);
}

static trf_status fit_at(trf_party *party, void *user) {
    fit_case *c = user;
    trf_error error = {0};
    trf_session *session = trf_session_open(party, NULL, NULL, &error);
    trf_job *job = trf_job_fit(
        session,
        TRF_FIT_OPTIONS(.method = TRF_FIT_BOOSTED, .join = c->join, .target = "y", .trees = TREES,
                        .depth = DEPTH, .bins = BINS, .lambda = c->lambda,
                        .min_child_weight = c->min_child_weight, .holdout = c->holdout,
                        .holdout_seed = c->holdout > 0, .offset = c->weighted ? "offset" : NULL,
                        .sample_weight = c->weighted ? "weight" : NULL),
        &error);
    owned parts[3] = {0};
    for (int owner = 0; owner < 3; owner++)
        add_part(job, c, owner, &parts[owner]);
    trf_job_add(job, TRF_ROLE_TRAINED_MODEL, TRF_DATA(.path = "m.onnx", .who = TRF_PARTY(0)));
    trf_status status = trf_job_run(job, &error);
    status = status ? status : trf_party_finish(party);
    status = status ? status : trf_job_commit(job, &error);
    if (status)
        print_error("%s\n", error.message);
    else
        note_results(c, job, trf_party_number(party));
    trf_job_free(job);
    trf_session_free(session);
    return status;
}

/* ---- The model's file ---- */

static const Trf__Pb__Attribute *attribute_of(const Trf__Pb__Graph *graph, const char *name) {
    for (size_t i = 0; i < graph->n_node; i++)
        for (size_t j = 0; j < graph->node[i]->n_attribute; j++)
            if (strcmp(graph->node[i]->attribute[j]->name, name) == 0)
                return graph->node[i]->attribute[j];
    fail_msg("the model has no %s", name);
    return NULL;
}

static double stored_number(const Trf__Pb__Graph *graph, const char *name, double otherwise) {
    float value = (float)otherwise;
    for (size_t i = 0; i < graph->n_initializer; i++)
        if (strcmp(graph->initializer[i]->name, name) == 0)
            memcpy(&value, graph->initializer[i]->raw_data.data, sizeof value);
    return value;
}

/* The model's score is `unit` times the sum of `centre` and its trees. */
typedef struct ensemble {
    perfect_tree trees[TREES]; /* times the unit */
    double centre, unit;
} ensemble;

static ensemble read_model(void) {
    enum { LEAVES = 1 << DEPTH, NODES = 2 * LEAVES - 1 };
    size_t bytes;
    const char *file = get_file("m.onnx", &bytes);
    Trf__Pb__Model *model = trf__pb__model__unpack(NULL, bytes, (const uint8_t *)file);
    const Trf__Pb__Graph *graph = model->graph;
    ensemble e = {.centre = stored_number(graph, "#target centre", 0),
                  .unit = stored_number(graph, "#target scale", 1)};
    assert_int_equal(attribute_of(graph, "nodes_values")->n_floats, TREES * NODES);
    for (int t = 0; t < TREES; t++) {
        for (int i = 0, at = t * NODES; i < LEAVES - 1; i++, at++)
            e.trees[t].rules[i] =
                (rule){(int)attribute_of(graph, "nodes_featureids")->ints[at],
                       attribute_of(graph, "nodes_values")->floats[at],
                       attribute_of(graph, "nodes_missing_value_tracks_true")->ints[at]};
        for (int i = 0; i < LEAVES; i++)
            e.trees[t].leaves[i] =
                e.unit * attribute_of(graph, "target_weights")->floats[t * LEAVES + i];
    }
    trf__pb__model__free_unpacked(model, NULL);
    return e;
}

static void check_held_out(const fit_case *c, const ensemble *e, const double *margins) {
    int count = 0;
    for (int row = 0; row < ROWS; row++) {
        if (!c->problem.held_out[row])
            continue;
        uint64_t word = 0;
        for (int party = 0; party < 3; party++)
            word += c->held_out_shares[party][count];
        double score = (ldexp((double)(int64_t)word, -TRF_DEFAULT_PRECISION) + e->centre) * e->unit;
        score += c->regresses ? c->problem.offsets[row] : 0;
        test_within("a held-out score", &score, &margins[row], 1, 2e-4 * e->unit, 0);
        count++;
    }
    assert_in_range(count, c->holdout * ROWS * 0.7, c->holdout * ROWS * 1.3);
}

/* Returns what its trees have. The report lasts until json_decref. */
static tally fit_and_check(fit_case *c) {
    trf_error error = {0};
    draw_table(c);
    assert_int_equal(test_parties(c->mode, TRF_OPTIONS(.rounding = c->rounding), fit_at, c, &error),
                     TRF_OK);
    const ensemble e = read_model();
    const double base = reference_base_score(&c->problem);
    double margins[ROWS];
    for (int row = 0; row < ROWS; row++)
        margins[row] = base + c->problem.offsets[row];
    tally seen = {0};
    for (int t = 0; t < TREES; t++)
        check_tree(&c->problem, &e.trees[t], t ? 0 : base - e.centre * e.unit, e.unit, margins,
                   &seen);
    check_held_out(c, &e, margins);
    assert_true(seen.splits >= TREES);
    assert_true(seen.ties <= seen.splits / 5);
    return seen;
}

static tally check_case(fit_case c) {
    const tally seen = fit_and_check(&c);
    json_decref(c.report);
    return seen;
}

/* ---- The tests ---- */

static void other_secrets_give_other_trees_and_the_same_traffic(void **state) {
    (void)state;
    fit_case cases[2];
    for (int i = 0; i < 2; i++) {
        cases[i] =
            (fit_case){.seed = 1 + (uint64_t)i, TEST_SECURE, .join = TRF_JOIN_ROWS, .rare = i};
        const tally seen = fit_and_check(&cases[i]);
        assert_true(i ? seen.unsplit > 5 : seen.gaps_left && seen.gaps_right);
    }
    const char *const figures[] = {"bytes", "rounds", "setup_bytes", "setup_rounds", "layers"};
    for (size_t i = 0; i < sizeof figures / sizeof *figures; i++)
        assert_true(json_equal(json_object_get(cases[0].report, figures[i]),
                               json_object_get(cases[1].report, figures[i])));
    json_decref(cases[0].report);
    json_decref(cases[1].report);
}

static void a_regression_takes_weights_and_offsets_and_holds_rows_out(void **state) {
    (void)state;
    check_case((fit_case){.seed = 3,
                          TEST_SECURE,
                          .join = TRF_JOIN_COLUMNS,
                          .regresses = true,
                          .weighted = true,
                          .holdout = 0.25,
                          .lambda = 40,
                          .min_child_weight = 700});
}

static void so_does_a_classifier_with_exact_rounding(void **state) {
    (void)state;
    check_case((fit_case){.seed = 4,
                          TEST_SECURE,
                          TRF_ROUNDING_EXACT,
                          TRF_JOIN_COLUMNS,
                          .weighted = true,
                          .holdout = 0.25,
                          .min_child_weight = 30});
}

static void plaintext_mode_is_right_in_every_setting(void **state) {
    (void)state;
    for (unsigned i = 0; i < 16; i++)
        check_case((fit_case){.seed = 10 + i,
                              TEST_PLAIN,
                              .join = (trf_join)(i & 1),
                              .regresses = i & 2,
                              .weighted = i & 4,
                              .holdout = i & 8 ? 0.3 : 0});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(other_secrets_give_other_trees_and_the_same_traffic),
        command_test(a_regression_takes_weights_and_offsets_and_holds_rows_out),
        command_test(so_does_a_classifier_with_exact_rounding),
        command_test(plaintext_mode_is_right_in_every_setting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
