/* scripts/check-layers, on a small tree to which one breach at a time is added. */
#include <unistd.h>

#include "cli/command.h"

static void put_sound_tree(void) {
    succeeds("mkdir -p include/trefoil src/base src/cli src/device src/graph src/job src/onnx "
             "src/runtime mpc_ops net");
    put_text("include/trefoil/ops.h", "typedef struct trf_tensor trf_tensor;\n"
                                      "typedef int trf_callback(void *user);\n"
                                      "TRF_API trf_tensor *trf_scale(trf_tensor *x,\n"
                                      "                              double factor);\n");
    put_text("src/graph/node.h", "struct trf_tensor {\n    enum trf_role { LEAF } role;\n};\n"
                                 "typedef struct {\n    int id;\n} trf_sink;\n");
    put_text("mpc_ops/scale.c", "const int trf_table[] = {1};\n"
                                "trf_tensor *trf_scale(trf_tensor *x,\n"
                                "                      double factor) {\n    return x;\n}\n");
    put_text("mpc_ops/exp.c",
             "#define FUNCTION(name) \\\n    void trf_##name(void) {}\nFUNCTION(exp)\n");
    put_text("net/link.c", "#include \"base/error.h\"\n#include \"net/b.h\"\n"
                           "void trf_dial(void) {\n}\n");
    put_text("src/job/job.c", "void trf_infer(void) {\n    trf_scale(0, 1);\n}\n");
    put_text("src/graph/words.c",
             "/* Unlike\n * trf_scale(x) */\nstatic char quote = '\"', *text = \"trf_scale()\";\n");
    succeeds("check-layers .");
}

static void each_breach_is_found(void **state) {
    (void)state;
    static const struct {
        const char *path, *text, *words;
    } breaches[] = {
        {"src/base/a.c", "#include \"net/channel.h\"\n", "not below"},
        {"src/device/a.c", "#include \"net/channel.h\"\n", "not below"},
        {"src/onnx/a.c", "#include \"job/job.h\"\n", "not below"},
        {"src/job/a.c", "#include \"cli/cli.h\"\n", "not below"},
        {"src/cli/a.c", "#include \"base/error.h\"\n", "only the public"},
        {"src/cli/a.c", "#include \"job/job.h\"\n", "only the public"},
        {"src/base/a.h", "#include \"../plan/plan.h\"\n", "relative"},
        {"mpc_ops/a.c", "#include \"protocols/aby3/protocol.h\"\n", "go through"},
        {"src/runtime/a.c", "#include \"protocols/aby3/aby3.h\"\n", "go through"},
        {"src/a.c", "int in_no_layer;\n", "no layer"},

        {"src/graph/a.c", "void f(void) {\n    /* \" */ trf_scale(0, 1);\n}\n", "use trf_scale"},
        {"src/graph/a.c", "void f(void) {\n    trf_exp();\n}\n", "use trf_exp"},
        {"src/graph/a.h", "#define HALF(x) trf_scale(x, 0.5)\n", "use trf_scale"},
        {"src/graph/a.c", "static void *pointer = trf_scale;\n", "use trf_scale"},
        {"src/graph/a.c", "extern const int trf_table[];\n", "use trf_table"},
        {"src/device/a.c", "void trf_dial(void);\n", "use trf_dial"},
        {"src/onnx/a.c", "void f(void) {\n    trf_infer();\n}\n", "use trf_infer"},
        {"include/trefoil/a.h", "TRF_API void trf_unseen(void);\n", "trf_unseen was not found"},

        {"net/a.h", "typedef struct trf_tensor {\n    int a;\n} trf_tensor;\n", "type trf_tensor"},
        {"net/a.h", "typedef enum { A, B } trf_sink;\n", "type trf_sink"},
        {"net/a.h", "typedef int trf_role;\n", "type trf_role"},
        {"net/a.h", "typedef struct other trf_callback;\n", "type trf_callback"},
        {"net/a.h", "typedef void (*trf_callback)(void);\n", "type trf_callback"},
    };
    put_sound_tree();
    for (size_t i = 0; i < sizeof breaches / sizeof *breaches; i++) {
        put_text(breaches[i].path, breaches[i].text);
        const char *told = ends(start("check-layers ."), 1, NULL)->out;
        assert_contains(told, breaches[i].path);
        assert_contains(told, breaches[i].words);
        assert_int_equal(unlink(breaches[i].path), 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {command_test(each_breach_is_found)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
