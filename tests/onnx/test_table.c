/* The table in docs/onnx.md says what the operator table says, no more and no less. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "onnx/operator.h"
#include "onnx/remedy.h"
#include "sketch.h"

/* What follows the names in an operator's row. */
static void describe(const trf_onnx_operator *op, char *text, size_t room) {
    FILE *stream = fmemopen(text, room, "w");
    const char *separator = "";
    for (size_t i = 0; i < 8; i++) {
        if (op->public_inputs & TRF_IN(i)) {
            fprintf(stream, "%s %zu", separator, i);
            separator = ",";
        }
    }
    fprintf(stream, " |%s%s |", op->refusal ? " " : "", op->refusal ? op->refusal : "");
    fclose(stream);
}

static void the_docs_list_every_operator_once(void **state) {
    (void)state;
    size_t size, listed = 0;
    const trf_onnx_operator *seen[256];
    char *page = (char *)read_bytes(SOURCE_DIR "/docs/onnx.md", &size);
    char *rest = strstr(page, "| operator | public inputs | refused if |\n");
    assert_non_null(rest);
    strsep(&rest, "\n");
    strsep(&rest, "\n");
    for (char *line; (line = strsep(&rest, "\n")) && *line++ == '|';) {
        char *names = strsep(&line, "|"), *position, right[512];
        for (char *name = strtok_r(names, ", ", &position); name;
             name = strtok_r(NULL, ", ", &position)) {
            const char *domain = !strncmp(name, "ml.", 3)   ? "ai.onnx.ml"
                                 : !strncmp(name, "ms.", 3) ? "com.microsoft"
                                                            : "";
            const trf_onnx_operator *op = trf_onnx_operator_find(domain, *domain ? name + 3 : name);
            assert_string_equal(op ? name : "no operator", name);
            describe(op, right, sizeof right);
            assert_string_equal(line, right);
            for (size_t i = 0; i < listed; i++)
                assert_ptr_not_equal(seen[i], op);
            seen[listed++] = op;
        }
    }
    assert_null(trf_onnx_operator_at(listed));
    free(page);
}

static void every_refusal_has_a_reason_and_a_remedy(void **state) {
    (void)state;
    const trf_onnx_operator *op;
    for (size_t i = 0; (op = trf_onnx_operator_at(i)); i++) {
        assert_true(!op->refuses || op->refusal);
        if (op->refusal && !trf_remedy_for(op->refusal))
            fail_msg("src/onnx/remedy.c has no remedy for %s", op->name);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_docs_list_every_operator_once),
                                       cmocka_unit_test(every_refusal_has_a_reason_and_a_remedy)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
