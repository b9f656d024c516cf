#include "formats/csv_names.h"

#include <string.h>

#include "formats/csv_cell.h"

bool trf_csv_has_name(const trf_csv_scanner *scanner, const char *name) {
    for (size_t i = 0; i < scanner->count; i++)
        if (trf_cell_is_like(trf_cell_text(trf_csv_cell(scanner, i)), name))
            return true;
    return false;
}

static int compare_without_case(const void *a, const void *b) {
    return trf_cell_compare(((const trf_csv_name *)a)->text, ((const trf_csv_name *)b)->text);
}

/* Names that differ by case alone are neighbours, so one order serves both kinds of search. */
static int compare_exactly(const void *a, const void *b) {
    int order = compare_without_case(a, b);
    return order ? order : strcmp(((const trf_csv_name *)a)->text, ((const trf_csv_name *)b)->text);
}

trf_status trf_csv_sort_names(const trf_csv_scanner *scanner, trf_csv_names *names,
                              trf_error *error) {
    *names = (trf_csv_names){0};
    if (!trf_reserve(&names->items, &names->capacity, scanner->count + 1, sizeof *names->items,
                     error))
        return TRF_ERROR_MEMORY;
    names->count = scanner->count;
    for (size_t i = 0; i < names->count; i++)
        names->items[i] = (trf_csv_name){trf_cell_text(trf_csv_cell(scanner, i)), i};
    qsort(names->items, names->count, sizeof *names->items, compare_exactly);
    return TRF_OK;
}

static trf_csv_match search(const trf_csv_names *names, const char *name,
                            int (*compare)(const void *, const void *), size_t *column) {
    const trf_csv_name key = {.text = name}, *first = names->items;
    const trf_csv_name *found = bsearch(&key, first, names->count, sizeof key, compare);
    if (!found)
        return TRF_CSV_NO_MATCH;
    *column = found->column;
    bool before = found > first && compare(&key, found - 1) == 0;
    bool after = found + 1 < first + names->count && compare(&key, found + 1) == 0;
    return before || after ? TRF_CSV_MATCHES : TRF_CSV_ONE_MATCH;
}

trf_csv_match trf_csv_find_name(const trf_csv_names *names, const char *name, size_t *column) {
    trf_csv_match match = search(names, name, compare_exactly, column);
    return match != TRF_CSV_NO_MATCH ? match : search(names, name, compare_without_case, column);
}
