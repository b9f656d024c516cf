#include "fit/people.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ONE, INCOME, NO_INCOME, YEAR, NORTH, SOUTH, NO_REGION, DOSE };

const char *const family_names[] = {"linear", "logistic", "poisson", "gamma", "tweedie"};
const char *const term_names[TERMS] = {"(intercept)",  "income",       "income (missing)", "year",
                                       "region=north", "region=south", "region (missing)", "dose"};

static double draw_target(family kind, double score, uint64_t *state) {
    double u = test_uniform(state, 0.001, 1);
    switch (kind) {
    case LINEAR: return 3e6 + 1e5 * (score + u);
    case LOGISTIC: return u < 1 / (1 + exp(-score));
    case POISSON: return floor(-3 * log(u) * exp(score));
    case GAMMA: return -1e-3 * log(0.9 * u) * exp(score);
    default: return u < 0.5 ? -4000 * log(u) * exp(score) : 0;
    }
}

people *draw_people(family kind, uint64_t seed) {
    people *p = keep(calloc(1, sizeof *p));
    p->family = kind;
    double total = 0, known = 0;
    for (int i = 0; i < PEOPLE; i++) {
        double *x = p->x[i];
        uint64_t region = test_word(&seed) % 4;
        x[ONE] = 1;
        x[NO_INCOME] = test_word(&seed) % 5 == 0;
        /* Later rows are richer, so that owners of different rows have different scales. */
        x[INCOME] = round(test_uniform(&seed, 1e4, 4e4) * (i < PEOPLE / 4 ? 1 : 100));
        x[YEAR] = (double)(2019 + test_word(&seed) % 4);
        x[NORTH] = region == 1;
        x[SOUTH] = region == 2;
        x[NO_REGION] = region == 3;
        x[DOSE] = test_uniform(&seed, 0, 2e-5);
        total += x[NO_INCOME] ? 0 : x[INCOME];
        known += !x[NO_INCOME];
        p->weight[i] = test_uniform(&seed, 50, 300);
        p->offset[i] = test_uniform(&seed, 0, 1);
        double score = 3e-7 * x[INCOME] - 0.2 * (x[YEAR] - 2019) + 0.5 * x[NORTH] - 4e4 * x[DOSE];
        p->y[i] = draw_target(kind, score, &seed);
    }
    for (int i = 0; i < PEOPLE; i++)
        p->x[i][INCOME] = p->x[i][NO_INCOME] ? total / known : p->x[i][INCOME];
    return p;
}

static void put_cell(FILE *file, const people *p, int row, char column) {
    static const char letters[] = "IYdwoey";
    const double *x = p->x[row];
    const double numbers[] = {x[INCOME],      x[YEAR],        x[DOSE],
                              p->weight[row], p->offset[row], exp(p->offset[row]),
                              p->y[row]};
    if (column == 'i')
        (void)fprintf(file, "person %d", row);
    else if (column == 'r')
        (void)fputs(x[NORTH] ? "north" : x[SOUTH] ? "south" : x[NO_REGION] ? "" : "east", file);
    else if (column == 'I' && x[NO_INCOME])
        (void)fputs(row % 2 ? "" : "NA", file);
    else if (column == 'y' && p->family == LOGISTIC)
        (void)fputs(p->y[row] ? "yes" : "no", file);
    else
        (void)fprintf(file, "%.17g", numbers[strchr(letters, column) - letters]);
}

void put_people(const char *path, const people *p, const char *columns, int first, int end) {
    static const char letters[] = "iIYrdwoey";
    static const char *const names[] = {"id",     "income", "year",     "region", "dose",
                                        "weight", "offset", "exposure", "y"};
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    for (int row = first - 1; row < end; row++)
        for (const char *c = columns; *c; c++) {
            if (row < first)
                (void)fputs(names[strchr(letters, *c) - letters], file);
            else
                put_cell(file, p, row, *c);
            (void)fputc(c[1] ? ',' : '\n', file);
        }
    assert_int_equal(fclose(file), 0);
}

/* ---- The reference ---- */

typedef long double matrix[TERMS][TERMS];

/* By Gauss and Jordan. A positive definite matrix needs no exchange of rows. */
static void invert(matrix a) {
    for (int k = 0; k < TERMS; k++) {
        long double pivot = a[k][k];
        a[k][k] = 1;
        for (int j = 0; j < TERMS; j++)
            a[k][j] /= pivot;
        for (int i = 0; i < TERMS; i++) {
            long double factor = a[i][k];
            a[i][k] = i == k ? factor : 0;
            for (int j = 0; i != k && j < TERMS; j++)
                a[i][j] -= factor * a[k][j];
        }
    }
}

static double variance_of_term(const people *p, int term) {
    double mean = 0, variance = 0;
    for (int i = 0; i < PEOPLE; i++)
        mean += p->x[i][term] / PEOPLE;
    for (int i = 0; i < PEOPLE; i++)
        variance += pow(p->x[i][term] - mean, 2) / PEOPLE;
    return term == ONE ? 0 : variance;
}

/* One step of Fisher scoring, which leaves the inverse information in `a`. */
static void score_once(const people *p, regression *r, matrix a) {
    static const double powers[] = {[LINEAR] = 0, [POISSON] = 1, [GAMMA] = 2, [TWEEDIE] = 1.5};
    long double gradient[TERMS] = {0};
    memset(a, 0, sizeof(matrix));
    r->dispersion = 0;
    for (int i = 0; i < PEOPLE; i++) {
        double score = r->with_offset ? p->offset[i] : 0, weight = r->weighted ? p->weight[i] : 1;
        for (int j = 0; j < TERMS; j++)
            score += p->x[i][j] * r->estimates[j];
        bool logit = p->family == LOGISTIC;
        double mean = logit ? 1 / (1 + exp(-score)) : p->family == LINEAR ? score : exp(score);
        double variance = logit ? mean * (1 - mean) : pow(mean, powers[p->family]);
        double slope = logit ? variance : p->family == LINEAR ? 1 : mean;
        r->means[i] = mean;
        r->dispersion += weight * pow(p->y[i] - mean, 2) / variance / (PEOPLE - TERMS);
        for (int j = 0; j < TERMS; j++) {
            gradient[j] += weight * slope / variance * (p->y[i] - mean) * p->x[i][j];
            for (int k = 0; k < TERMS; k++)
                a[j][k] += (long double)weight * slope * slope / variance * p->x[i][j] * p->x[i][k];
        }
    }
    for (int j = 0; j < TERMS; j++) {
        a[j][j] += r->ridge * variance_of_term(p, j);
        gradient[j] -= r->ridge * variance_of_term(p, j) * r->estimates[j];
    }
    invert(a);
    for (int j = 0; j < TERMS; j++)
        for (int k = 0; k < TERMS; k++)
            r->estimates[j] += (double)(a[j][k] * gradient[k]);
}

void fit_reference(const people *p, regression *r) {
    double total = 0;
    for (int i = 0; i < PEOPLE; i++)
        total += p->y[i];
    memset(r->estimates, 0, sizeof r->estimates);
    r->estimates[ONE] = p->family >= POISSON ? log(total / PEOPLE) : 0;
    matrix covariance;
    for (int step = 0; step < 60; step++)
        score_once(p, r, covariance);
    if (p->family == LOGISTIC || p->family == POISSON)
        r->dispersion = 1;
    for (int j = 0; j < TERMS; j++)
        r->errors[j] = sqrt(r->dispersion * (double)covariance[j][j]);
}

/* ---- Summaries ---- */

const json_t *read_summary(const char *path) {
    static json_t *latest;
    json_decref(latest);
    latest = json_load_file(path, 0, NULL);
    assert_non_null(latest);
    return latest;
}

double figure_of(const json_t *summary, const char *term, const char *key) {
    const json_t *list = json_object_get(summary, "coefficients");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i), *figure = json_object_get(entry, key);
        if (strcmp(json_string_value(json_object_get(entry, "name")), term) == 0)
            return json_is_null(figure) ? NAN : json_number_value(figure);
    }
    fail_msg("the summary has no term '%s'", term);
    return NAN;
}

void assert_summary(const char *path, const regression *right) {
    const json_t *summary = read_summary(path);
    for (int j = 0; j < TERMS; j++) {
        double estimate = figure_of(summary, term_names[j], "estimate");
        double error = figure_of(summary, term_names[j], "standard_error");
        if (!(fabs(estimate - right->estimates[j]) <= 0.01 * right->errors[j] &&
              fabs(error / right->errors[j] - 1) <= 0.001))
            fail_msg("%s: %s is %.9g +- %.6g, and should be %.9g +- %.6g", path, term_names[j],
                     estimate, error, right->estimates[j], right->errors[j]);
    }
    const json_t *dispersion = json_object_get(summary, "dispersion");
    assert_true(fabs((dispersion ? json_number_value(dispersion) : 1) / right->dispersion - 1) <=
                0.001);
}
