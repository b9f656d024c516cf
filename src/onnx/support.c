/* Finding the nodes that cannot run, and naming them all in one message. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "onnx/operator.h"
#include "onnx/remedy.h"

typedef struct refusal {
    const trf_onnx_node *node;
    size_t position;
    const char *reason, *detail;
} refusal;

static refusal examine(const trf_onnx_node *node, size_t position) {
    if (!node->op)
        return (refusal){node, position, "no such operator is supported", ""};
    if (node->op->refuses && node->op->refuses(node))
        return (refusal){node, position, "refused if ", node->op->refusal};
    for (size_t i = 0; i < node->proto->n_attribute; i++) {
        const char *name = trf_wire_text(node->proto->attribute[i]->name);
        if (trf_onnx_name(name, node->op->attributes) < 0)
            return (refusal){node, position, "unknown attribute ", name};
    }
    for (size_t i = 0; i < node->input_count; i++) {
        const trf_onnx_stored *stored = node->inputs[i] ? node->inputs[i]->stored : NULL;
        if (stored && stored->text && (i || !trf_onnx_is(node, "ArrayFeatureExtractor")))
            return (refusal){node, position, "strings are not a supported type of number", ""};
    }
    return (refusal){0};
}

static const char *remedy_of(const refusal *r) {
    const char *remedy = r->node->op ? trf_remedy_for(r->reason) : trf_remedy_for_operator(r->node);
    return remedy ? remedy : trf_remedy_for(r->detail);
}

static int compare_causes(const refusal *a, const refusal *b) {
    const Trf__Pb__Node *p = a->node->proto, *q = b->node->proto;
    int order = strcmp(trf_wire_text(p->domain), trf_wire_text(q->domain));
    order = order ? order : strcmp(trf_wire_text(p->op_type), trf_wire_text(q->op_type));
    return order ? order : strcmp(a->detail, b->detail);
}

static int compare(const void *left, const void *right) {
    const refusal *a = left, *b = right;
    int order = compare_causes(a, b);
    return order ? order : (a->position > b->position) - (a->position < b->position);
}

typedef struct message {
    char text[sizeof((trf_error){0}.message) - 8];
    size_t length;
    bool full; /* something did not fit */
} message;

static void append(message *m, const char *text) {
    m->full |= m->length + strlen(text) >= sizeof m->text;
    if (!m->full)
        m->length = (size_t)(stpcpy(m->text + m->length, text) - m->text);
}

/* Appends a part of a line, which may quote the file. */
__attribute__((format(printf, 2, 3))) static void say(message *m, const char *format, ...) {
    if (m->full)
        return;
    char part[512], escaped[TRF_ESCAPE_GROWTH * sizeof part];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(part, sizeof part, format, arguments);
    va_end(arguments);
    trf_escape(escaped, sizeof escaped, part, TRF_ESCAPE_NAME);
    append(m, escaped);
}

/* One line a cause, with at most `names` of its nodes. False if that is too long. */
static bool compose(message *m, const refusal *all, size_t count, size_t names) {
    *m = (message){0};
    say(m, "the model has %zu unsupported node%s:", count, count == 1 ? "" : "s");
    for (size_t first = 0, end = 0; first < count; first = end) {
        const Trf__Pb__Node *proto = all[first].node->proto;
        const char *domain = trf_wire_text(proto->domain);
        append(m, "\n  ");
        say(m, "%.60s%s%.60s", domain, *domain ? "." : "", trf_wire_text(proto->op_type));
        for (; end < count && !compare_causes(&all[first], &all[end]); end++)
            if (end - first < names)
                say(m, "%s '%.100s'", end > first ? "," : "", all[end].node->name);
        if (end - first > names)
            say(m, names ? " and %zu more" : " (%zu)", end - first - names);
        if (names)
            say(m, ": %s%.200s", all[first].reason, all[first].detail);
        /* Causes in a row that have one remedy give it once. */
        const char *remedy = remedy_of(&all[first]);
        if (remedy &&
            (end == count || !remedy_of(&all[end]) || strcmp(remedy, remedy_of(&all[end])) != 0)) {
            append(m, "\n    To mend that, ");
            say(m, "%s.", remedy);
        }
    }
    return !m->full;
}

trf_status trf_onnx_check_support(const trf_model *model, trf_error *error) {
    TRF_LIST(refusal) refused = {0};
    for (size_t i = 0; i < model->nodes.count; i++) {
        refusal found = examine(model->nodes.items[i], i);
        if (found.node && !TRF_PUSH(error, refused, found)) {
            free(refused.items);
            return TRF_ERROR_MEMORY;
        }
    }
    if (!refused.items)
        return TRF_OK;
    qsort(refused.items, refused.count, sizeof *refused.items, compare);
    message m;
    size_t names = refused.count;
    while (!compose(&m, refused.items, refused.count, names) && names)
        names /= 2;
    free(refused.items);
    /* This is the one message of several lines, which trf_fail would join. */
    (void)snprintf(error->message, sizeof error->message, "%s%s", m.text, m.full ? "..." : "");
    return error->status = TRF_ERROR_INPUT;
}
