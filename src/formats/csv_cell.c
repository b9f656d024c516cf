#include "formats/csv_cell.h"

#include <csv.h>
#include <float.h>
#include <locale.h>
#include <math.h>
#include <openssl/asn1.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define FORMULA_STARTS "=+-@\t\r"
#define UNICODE_MINUS "\xe2\x88\x92"

enum { MAX_NUMBER_BYTES = 400, EXACT_DIGITS = 15 };

/* For "C", glibc and musl return a built-in object: this cannot fail and needs no freeing. */
static locale_t c_locale(void) {
    return newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

int trf_cell_compare(const char *cell, const char *text) {
    return strcasecmp_l(cell, text, c_locale());
}

bool trf_cell_is_like(const char *cell, const char *text) {
    /* Most cells differ in their first byte by more than the bit that tells the case. */
    return ((*cell ^ *text) & ~0x20) == 0 && trf_cell_compare(cell, text) == 0;
}

bool trf_cell_is_utf8(const char *cell) {
    while (*cell) {
        unsigned long code;
        const unsigned char *next = (const unsigned char *)cell;
        int bytes = *next < 0x80 ? 1 : UTF8_getc(next, (int)strnlen(cell, 4), &code);
        if (bytes <= 0)
            return false;
        cell += bytes;
    }
    return true;
}

static bool skip(const char **next, const char *token) {
    size_t length = strlen(token);
    bool found = strncmp(*next, token, length) == 0;
    *next += found ? length : 0;
    return found;
}

static bool skip_space(const char **next) {
    return skip(next, " ") || skip(next, "\xc2\xa0") || skip(next, "\xe2\x80\xaf");
}

static size_t copy_digits(const char **next, char **out) {
    size_t count = strspn(*next, DIGITS);
    memcpy(*out, *next, count);
    *next += count;
    *out += count;
    return count;
}

static void copy_sign(const char **next, char **out) {
    if (skip(next, "-") || skip(next, UNICODE_MINUS))
        *(*out)++ = '-';
    else
        (void)skip(next, "+");
}

/* Copies the groups of three digits that follow the first group. */
static void copy_thousands(const char **next, char **out, char decimal) {
    for (const char *at = *next;; *next = at) {
        bool apart = skip(&at, decimal == '.' ? "," : ".") || skip_space(&at) || skip(&at, "'") ||
                     skip(&at, "\xe2\x80\x99");
        if (!apart || strspn(at, DIGITS) != 3)
            return;
        copy_digits(&at, out);
    }
}

/* Spells the number as strtod reads it, in no more bytes than `next` has. */
static bool respell(const char *next, char decimal, char *out) {
    while (skip_space(&next))
        continue;
    copy_sign(&next, &out);
    bool leading_zero = *next == '0';
    size_t digits = copy_digits(&next, &out);
    if (digits >= 1 && digits <= 3 && !leading_zero)
        copy_thousands(&next, &out, decimal);
    if (*next == decimal) {
        next++;
        *out++ = '.';
        size_t fraction = copy_digits(&next, &out);
        if (fraction == 0 && decimal == ',')
            return false;
        digits += fraction;
    }
    if (skip(&next, "e") || skip(&next, "E")) {
        *out++ = 'e';
        copy_sign(&next, &out);
        if (copy_digits(&next, &out) == 0)
            return false;
    }
    while (skip_space(&next))
        continue;
    *out = '\0';
    return digits > 0 && *next == '\0';
}

bool trf_cell_number(const char *cell, char decimal, double *value) {
    /* Pixels, counts and labels are most of what large files hold. */
    uint64_t whole = 0;
    size_t digits = 0;
    for (; digits < EXACT_DIGITS && cell[digits] >= '0' && cell[digits] <= '9'; digits++)
        whole = whole * 10 + (uint64_t)(cell[digits] - '0');
    *value = (double)whole;
    if (digits && !cell[digits])
        return true;
    char plain[MAX_NUMBER_BYTES + 1];
    if (strnlen(cell, sizeof plain) < sizeof plain && respell(cell, decimal, plain)) {
        *value = strtod_l(plain, NULL, c_locale());
        return isfinite(*value);
    }
    bool truth = trf_cell_is_like(cell, "true");
    *value = truth;
    return truth || trf_cell_is_like(cell, "false");
}

bool trf_cell_is_number(const char *cell) {
    double value;
    return trf_cell_number(cell, '.', &value) || trf_cell_number(cell, ',', &value);
}

static bool is_among(const char *cell, const char *const *texts) {
    for (; *texts; texts++)
        if (trf_cell_is_like(cell, *texts))
            return true;
    return false;
}

bool trf_cell_is_missing(const char *cell) {
    static const char *const marks[] = {
        "NA",       "N/A",       "#N/A",  "<NA>",   "NaN",    "-NaN", "inf",  "-inf",
        "Infinity", "-Infinity", "-",     "?",      ".",      "null", "None", "#DIV/0!",
        "#VALUE!",  "#NUM!",     "#REF!", "#NAME?", "#NULL!", "\\N",  NULL};
    return is_among(cell, marks);
}

bool trf_cell_is_gap_in_numbers(const char *cell) {
    return !*cell || (trf_cell_is_missing(cell) && !strcasestr(cell, "inf"));
}

bool trf_cell_is_gap_in_text(const char *cell) {
    static const char *const marks[] = {"",    "NA",   "N/A",  "n/a", "<NA>", "NaN",
                                        "nan", "NULL", "null", "\\N", NULL};
    for (const char *const *mark = marks; *mark; mark++)
        if (*cell == **mark && strcmp(cell, *mark) == 0)
            return true;
    return *cell == '#' && trf_cell_is_missing(cell);
}

static bool skip_unit(const char **next) {
    static const char *const signs[] = {"$", "\u20ac", "\u00a3", "\u00a5", "%", "(", ")", NULL};
    for (const char *const *sign = signs; *sign; sign++)
        if (skip(next, *sign))
            return true;
    return false;
}

bool trf_cell_is_amount(const char *cell) {
    char bare[MAX_NUMBER_BYTES + 1];
    size_t length = 0;
    if (!strpbrk(cell, DIGITS))
        return false;
    while (*cell && length < MAX_NUMBER_BYTES)
        if (!skip_unit(&cell))
            bare[length++] = *cell++;
    bare[length] = '\0';
    return !*cell && trf_cell_is_number(bare);
}

char *trf_cell_trim(char *cell) {
    const char *first = cell, *end;
    while (skip_space(&first) || skip(&first, "\t"))
        continue;
    for (const char *next = end = first; *next;)
        if ((*next > ' ' && *next <= '~') || !(skip_space(&next) || skip(&next, "\t")))
            end = ++next;
    cell[end - cell] = '\0';
    return cell + (first - cell);
}

bool trf_cell_is_placeholder(const char *cell) {
    static const char *const words[] = {
        "missing", "unknown", "undefined", "nil",       "NaT",       "n.a.",    "n.a",
        "n.d.",    "n/d",     "k.A.",      "(null)",    "<null>",    "[null]",  "<nil>",
        "(blank)", "(empty)", "+inf",      "+Infinity", "-nan(ind)", "#NA",     "#N/A N/A",
        "#NV",     "\u2013",  "\u2014",    "\u2026",    "\u221e",    "-\u221e", NULL};
    bool only_signs = !cell[strspn(cell, "-_.:?*#/ ")];
    bool spreadsheet_error = *cell == '#' && strchr("!?", cell[strlen(cell) - 1]);
    return only_signs || spreadsheet_error || is_among(cell, words);
}

bool trf_cell_is_name(const char *cell) {
    bool damaged = strspn(cell + strspn(cell, "+-."), DIGITS) && !strchr(cell, '_');
    return *cell && !damaged && !trf_cell_is_number(cell) && !trf_cell_is_missing(cell);
}

static bool starts_like_formula(const char *cell) {
    return *cell && strchr(FORMULA_STARTS, *cell);
}

const char *trf_cell_text(const char *cell) {
    return cell + (*cell == '\'' && starts_like_formula(cell + 1));
}

void trf_cell_write(FILE *stream, const char *cell, char delimiter) {
    bool number = trf_cell_is_number(cell);
    bool guarded = !number && starts_like_formula(cell);
    /* Text is always quoted, since a spreadsheet may split it at a delimiter other than ours. */
    if (!*cell || (number && !strchr(cell, delimiter))) {
        (void)fputs(cell, stream);
        return;
    }
    (void)fputs(guarded ? "\"'" : "\"", stream);
    for (; *cell; cell++) {
        if (*cell == CSV_QUOTE)
            (void)fputc(CSV_QUOTE, stream);
        (void)fputc(*cell, stream);
    }
    (void)fputc(CSV_QUOTE, stream);
}

trf_spelling trf_cell_spell(double value) {
    trf_spelling spelled;
    locale_t before = uselocale(c_locale());
    int digits = EXACT_DIGITS;
    do
        (void)snprintf(spelled.text, sizeof spelled.text, "%.*g", digits++, value);
    while (digits <= DBL_DECIMAL_DIG && strtod(spelled.text, NULL) != value);
    uselocale(before);
    return spelled;
}

void trf_cell_write_number(FILE *stream, double value, int digits) {
    locale_t before = uselocale(c_locale());
    (void)fprintf(stream, "%.*g", digits, value);
    uselocale(before);
}
