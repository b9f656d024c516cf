/* Which of a table's columns has the name of a model's input. */
#include <string.h>

#include "job/named_table.h"
#include "job/session.h"

static bool is_plain(char c) {
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static bool is_exact(const char *input, const char *column) {
    return strcmp(input, column) == 0;
}

static bool is_filler(char c) {
    return c == '_' || c == ' ';
}

static char lowered(char c) {
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

static bool is_respelled_from(const char *input, const char *column, bool any_case) {
    for (; *column; input++) {
        bool replaced = *input == '_' && !is_plain(*column);
        if (!replaced && (any_case ? lowered(*input) != lowered(*column) : *input != *column))
            return false;
        column++;
        while (replaced && (*column & 0xc0) == 0x80) /* the rest of a UTF-8 character */
            column++;
    }
    while (is_filler(*input))
        input++;
    return !*input;
}

/* skl2onnx puts an underscore before a leading digit, and in place of most signs and of spaces,
 * even those around a name, which a file's header has lost. */
static bool is_respelling(const char *input, const char *column, bool any_case) {
    while (is_filler(*input) && !is_respelled_from(input, column, any_case))
        input++;
    return *column && is_respelled_from(input, column, any_case);
}

static bool is_respelled(const char *input, const char *column) {
    return is_respelling(input, column, false);
}

static bool is_in_other_case(const char *input, const char *column) {
    return is_respelling(input, column, true);
}

typedef bool likeness(const char *input, const char *column);

static trf_status match_one(trf_job *job, const char *label, trf_column_names names,
                            const char *input, likeness *is_like, bool *taken, int64_t *found) {
    for (size_t i = 0; i < names.count; i++) {
        if (taken[i] || !names.items[i] || !is_like(input, names.items[i]))
            continue;
        if (*found >= 0)
            return trf_job_refuse(
                job, "%s has two columns that could be the model's '%s': '%s' and '%s'", label,
                input, names.items[*found], names.items[i]);
        *found = (int64_t)i;
    }
    if (*found >= 0)
        taken[*found] = true;
    return TRF_OK;
}

trf_status trf_match_column_names(trf_job *job, const char *label, trf_column_names names,
                                  int64_t *columns) {
    static likeness *const LIKENESSES[] = {is_exact, is_respelled, is_in_other_case};
    const trf_model *model = job->session->model;
    bool *taken;
    TRF_JOB_ALLOCATE(job, taken, names.count + 1);
    for (size_t i = 0; i < model->inputs.count; i++)
        columns[i] = -1;
    likeness *const *end =
        LIKENESSES + (names.numbered ? 1 : sizeof LIKENESSES / sizeof *LIKENESSES);
    /* An input that is not wanted still takes its own column, so that no other can. */
    for (likeness *const *is_like = LIKENESSES; is_like < end; is_like++)
        for (size_t i = 0; i < model->inputs.count; i++)
            if (columns[i] < 0 && (is_like == LIKENESSES || trf_is_wanted_from_tables(job, i)))
                TRF_TRY(match_one(job, label, names, trf_model_input(model, i)->name, *is_like,
                                  taken, &columns[i]));
    for (size_t i = 0; i < model->inputs.count; i++)
        if (!trf_is_wanted_from_tables(job, i))
            columns[i] = -1;
    return TRF_OK;
}
