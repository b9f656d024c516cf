/* A table of made-up people, and regressions on it in float64 by code that the library has no part
 * in. */
#ifndef TESTS_FIT_PEOPLE_H
#define TESTS_FIT_PEOPLE_H

#include <jansson.h>

#include "cli/command.h"

enum { PEOPLE = 160, TERMS = 8 };

typedef enum family { LINEAR, LOGISTIC, POISSON, GAMMA, TWEEDIE } family;
extern const char *const family_names[];

/* `x` has the terms as term_names lists them, with the mean for a missing income. */
typedef struct people {
    family family;
    double x[PEOPLE][TERMS];
    double y[PEOPLE], weight[PEOPLE], offset[PEOPLE];
} people;
extern const char *const term_names[TERMS];

/* They last as the test. */
people *draw_people(family kind, uint64_t seed);

/* Writes rows `first` to before `end`. Each letter is a column: i(d), I(ncome), Y(ear), r(egion),
 * d(ose), w(eight), o(ffset), e(xposure) or y, which is yes or no for the logistic family. */
void put_people(const char *path, const people *p, const char *columns, int first, int end);

typedef struct regression {
    bool weighted, with_offset;
    double ridge;
    double estimates[TERMS], errors[TERMS], dispersion, means[PEOPLE]; /* the results */
} regression;
void fit_reference(const people *p, regression *r);

/* The summary in a file. It lasts until the next call. */
const json_t *read_summary(const char *path);

/* A term's "estimate" or "standard_error", or NaN if that is null. */
double figure_of(const json_t *summary, const char *term, const char *key);

/* Each coefficient is within a hundredth of its standard error, and each of those within 0.1%. */
void assert_summary(const char *path, const regression *right);

#endif
