/* Two clinics, parties 0 and 1, fit a linear model to their patients without pooling them. Party 2
 * learns the coefficients and the quality of the fit. From the repository's root:
 *
 *     [scripts/run-local] build/examples/regression [STEPS] */
#include <trefoil/arrays.h>

#include "example.h"

enum { PATIENTS = 221, FEATURES = 10, COLUMNS = FEATURES + 1, ANALYST = 2 };

static const char *const clinics[] = {"north", "south"};

/* Here one file stands for both clinics', and each reads its own half. */
static void feed_patients(trf_party *party, trf_plan *plan, int clinic) {
    double rows[PATIENTS * COLUMNS];
    trf_error error = {0};
    trf_reader *reader = trf_reader_open("examples/diabetes/diabetes.csv", NULL, &error);
    if (reader && !trf_shape_equal(trf_reader_shape(reader), TRF_SHAPE(2 * PATIENTS, COLUMNS)))
        stop("diabetes.csv must have 442 rows of 11 numbers.");
    if (!reader || trf_reader_read(reader, clinic * PATIENTS, PATIENTS, rows, &error) != TRF_OK)
        stop(error.message);
    trf_reader_free(reader);
    check(party, trf_feed(plan, clinics[clinic], TRF_F64, rows, sizeof rows / sizeof *rows));
}

static trf_tensor *table(trf_graph *g) {
    return trf_parameter(g, "table", TRF_SHAPE(2 * PATIENTS, COLUMNS),
                         TRF_PARAMETER_OPTIONS(.dtype = TRF_F64, .frozen = true));
}

/* The normalized table stays shared, as a frozen parameter, for the plans that follow. */
static trf_graph *preparation(void) {
    trf_graph *g = trf_graph_new();
    trf_tensor *parts[2];
    for (int i = 0; i < 2; i++)
        parts[i] = trf_input(g, clinics[i], TRF_SHAPE(PATIENTS, COLUMNS), TRF_PARTY(i));
    trf_assign(table(g), trf_mean_normalize(parts, 2, NULL, NULL));
    return g;
}

static trf_graph *model(bool training) {
    trf_graph *g = trf_graph_new();
    trf_tensor *x = trf_slice(table(g), 1, 0, FEATURES, 1);
    trf_tensor *y = trf_slice(table(g), 1, FEATURES, COLUMNS, 1);
    trf_tensor *loss = trf_mean(trf_squared_error(trf_dense(x, "fit", 1), y), TRF_ALL_AXES, false);
    trf_tensor *unexplained = trf_div(loss, trf_mean(trf_mul(y, y), TRF_ALL_AXES, false));
    if (training)
        trf_optimize(g, loss, TRF_OPTIMIZER_OPTIONS(.rate = 1, .momentum = 0.85));
    else
        trf_output(trf_offset(trf_neg(unexplained), 1), "R squared", TRF_PARTY(ANALYST));
    return g;
}

static trf_status play(trf_party *party, void *steps) {
    trf_plan *prepare = compile(party, preparation());
    trf_plan *step = compile(party, model(true)), *assess = compile(party, model(false));
    if (trf_party_number(party) != ANALYST)
        feed_patients(party, prepare, trf_party_number(party));
    check(party, trf_run(prepare));
    for (long i = 0; i < *(long *)steps; i++)
        check(party, trf_run(step));
    check(party, trf_run(assess));

    double weights[FEATURES];
    bool analyst = trf_party_is(party, TRF_PARTY(ANALYST));
    trf_status status = trf_parameter_read(party, "fit.weight", TRF_PARTY(ANALYST), TRF_F64,
                                           analyst ? weights : NULL, FEATURES);
    /* Stopping before the job's end would tell the clinics that a coefficient is out of range. */
    trf_error reading = *trf_party_error(party);
    check(party, trf_party_finish(party));
    if (status != TRF_OK)
        stop(reading.message);
    for (int i = 0; analyst && i < FEATURES; i++)
        printf("coefficient %d: %.3f\n", i + 1, weights[i]);
    show(party, assess, ANALYST, "R squared");
    trf_plan_free(prepare);
    trf_plan_free(step);
    trf_plan_free(assess);
    return TRF_OK;
}

int main(int argc, char **argv) {
    return run_example(play, "steps", 200, argc, argv);
}
