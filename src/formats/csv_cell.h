/* What one CSV cell means, and how to write one. None of it depends on the process's locale. */
#ifndef TRF_FORMATS_CSV_CELL_H
#define TRF_FORMATS_CSV_CELL_H

#include <stdio.h>

#include "trefoil/types.h"

/* Reads a finite number whose decimal mark is `decimal`. Its thousands may be set apart by the
 * other mark, a space or an apostrophe. TRUE and FALSE are 1 and 0. */
bool trf_cell_number(const char *cell, char decimal, double *value);

/* Whether it is a number with either decimal mark. */
bool trf_cell_is_number(const char *cell);

/* Whether it is what programs write for a missing number, such as NA or #DIV/0!. */
bool trf_cell_is_missing(const char *cell);

/* Whether it is a gap in a raw table's column of numbers, and in one of text, where "None" or "?"
 * is an answer like any other. An infinity is no gap. */
bool trf_cell_is_gap_in_numbers(const char *cell);
bool trf_cell_is_gap_in_text(const char *cell);

/* Whether it is a number but for a currency sign, a percent sign or an accountant's brackets. */
bool trf_cell_is_amount(const char *cell);

/* Cuts the spaces around it, in place, and returns its new start. */
char *trf_cell_trim(char *cell);

/* Whether it can be taken for a column's name, unlike a number, NA or a damaged number such as
 * 12kg. */
bool trf_cell_is_name(const char *cell);

/* Whether it may be a name, but is also what some write where they have no value: "missing", "--".
 */
bool trf_cell_is_placeholder(const char *cell);

bool trf_cell_is_utf8(const char *cell);

/* As strcmp, but for the case of ASCII letters. */
int trf_cell_compare(const char *cell, const char *text);

/* Whether the two are equal but for the case of ASCII letters. */
bool trf_cell_is_like(const char *cell, const char *text);

/* Writes `cell` with the quotes that it needs. Text that a spreadsheet would take for a formula
 * gets an apostrophe in front, which trf_cell_text takes off again. */
void trf_cell_write(FILE *stream, const char *cell, char delimiter);
const char *trf_cell_text(const char *cell);

/* The fewest digits, from 15 on, that read back as the value. */
typedef struct trf_spelling {
    char text[32];
} trf_spelling;
trf_spelling trf_cell_spell(double value);

/* Writes a number with `digits` significant digits and a decimal point. */
void trf_cell_write_number(FILE *stream, double value, int digits);

#endif
