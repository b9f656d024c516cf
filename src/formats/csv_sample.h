/* What the first rows of a CSV file look like when they are split at one delimiter. */
#ifndef TRF_FORMATS_CSV_SAMPLE_H
#define TRF_FORMATS_CSV_SAMPLE_H

#include "formats/csv_scanner.h"
#include "trefoil/arrays.h"

enum { TRF_CSV_SAMPLE_ROWS = 100 };

/* A row that is not blank. */
typedef struct trf_csv_row {
    trf_csv_place place, after;
    size_t filled, begin, cells;
    size_t numbers, fractions; /* cells that are or stand in for a number; with a decimal mark */
    size_t names;              /* how many of the wanted names it has, up to the first it lacks */
    bool named;                /* it has a cell that can be a column's name */
    bool placeholders;         /* all its cells may stand for missing values */
    bool counts_up;            /* 0, 1, 2 and so on */
    bool rises;                /* each number is above the one before */
    bool repeats;              /* some number equals the one before */
    double sum;                /* of its numbers, each times its place: equal for equal rows */
} trf_csv_row;

typedef struct trf_csv_sample {
    char delimiter;
    trf_csv_place start;
    trf_csv_row rows[TRF_CSV_SAMPLE_ROWS];
    size_t count, numbers, filled;
    size_t named; /* the first row with most of the wanted names */
    bool utf8;
    trf_error error; /* of the malformed row that ended it, if one did */
} trf_csv_sample;

/* The names that the header must have: the id's, and then the columns'. NULL past the last. */
const char *trf_csv_wanted_name(const trf_reader_options *options, size_t index);

/* A malformed row only ends the sample, since the delimiter may be the wrong one. */
trf_status trf_csv_take_sample(trf_csv_scanner *scanner, const trf_reader_options *options,
                               trf_csv_place start, char delimiter, trf_csv_sample *sample,
                               trf_error *error);

#endif
