/* Arguments, help and keys: all that needs no job. */
#include <string.h>
#include <sys/stat.h>

#include "cli/command.h"
#include "trefoil/types.h"

static void prints_its_version(void **state) {
    (void)state;
    assert_string_equal(succeeds("trefoil --version")->out, "trefoil " TRF_VERSION "\n");
    fails(1, "No space left", "trefoil --version >/dev/full");
}

/* As the manual's sources spell a word. */
static const char *in_roff(const char *word) {
    char *escaped = text_of("%s%s", word, word), *end = escaped;
    for (; *word; *end++ = *word++)
        if (*word == '-')
            *end++ = '\\';
    *end = '\0';
    return escaped;
}

static void every_command_has_help_and_a_place_in_the_manual(void **state) {
    (void)state;
    const char *manual = get_file(SOURCE_DIR "/docs/trefoil.1", NULL);
    const char *guide = get_file(SOURCE_DIR "/docs/cli.md", NULL);
    int commands = 0;
    for (const char *at = succeeds("trefoil --help")->out; (at = strstr(at, "\n  ")); at++) {
        const char *name = text_of("%.*s", (int)strcspn(at + 3, " "), at + 3);
        assert_contains(manual, text_of("trefoil %s", name));
        assert_contains(guide, text_of("trefoil %s", name));
        if (strcmp(name, "help") != 0 && strcmp(name, "version") != 0)
            assert_contains(succeeds("trefoil help %s", name)->out,
                            text_of("Usage: trefoil %s", name));
        commands++;
    }
    assert_true(commands >= 7);

    const char *help = text_of("%s%s%s%s%s", succeeds("trefoil infer -h")->out,
                               succeeds("trefoil cost -h")->out, succeeds("trefoil keygen -h")->out,
                               succeeds("trefoil serve -h")->out, succeeds("trefoil ask -h")->out);
    for (const char *at = help; (at = strstr(at, "\n  --")); at++) {
        const char *option = text_of("%.*s", (int)strcspn(at + 3, " "), at + 3);
        assert_contains(guide, option);
        assert_contains(manual, in_roff(option));
    }
}

static void bad_usage_has_status_2(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"predict", "no command 'predict'"},
        {"keygen", "usage: trefoil keygen"},
        {"keygen a b", "did not expect 'b'"},
        {"keygen a --loc", "no option --loc"},
        {"keygen a --local=yes", "takes no value"},
        {"infer m.onnx --input", "--input needs a value"},
        {"infer m.onnx --input --output y.npy", "--input needs a value"},
        {"infer m.onnx --input x.npy", "--output"},
        {"infer m.onnx@3 --output y.npy", "'3' is not one of"},
        {"infer m.onnx --output y.shares@1", "each party has its own"},
        {"infer m.onnx --output y=@1", "names no file"},
        {"infer m.onnx --columns a --input x.csv", "after the file"},
        {"infer m.onnx --input x.csv --columns a,,b", "empty name"},
        {"infer m.onnx --batch 0", "--batch"},
        {"infer m.onnx --batch 99999999999999999999", "--batch"},
        {"infer m.onnx --timeout nan", "--timeout"},
        {"infer m.onnx --threads 2x", "--threads"},
        {"infer m.onnx --precision 31", "from 10 to 24"},
        {"infer m.onnx --device tpu", "cpu|cuda"},
        {"infer m.onnx --output y.npy --seed 1", "--seed is for"},
        {"infer m.onnx --output y.npy --seed 1 --cluster c --party 0 --key k", "--seed is for"},
        {"infer m.onnx --output y.npy --mode sim --party 1", "does not go with"},
        {"infer m.onnx --output y.npy --mode sim --keys k", "--keys is for"},
        {"infer m.onnx --output y.npy --cluster c", "--party N --key FILE"},
        {"infer m.onnx --output y.npy --report nowhere/r.json", "cannot write nowhere/r.json"},
        {"ping --cluster c --party 3 --key k", "--party"},
        {"serve --clients c", "usage: trefoil serve"},
        {"serve m.onnx", "give --clients FOLDER"},
        {"serve m.onnx --mode sim", "use --mode local"},
        {"serve m.onnx --mode plain", "use --mode local"},
        {"serve m.onnx --seed 1", "no option --seed"},
        {"serve m.onnx --lengths 8,,16", "--lengths"},
        {"serve m.onnx --lengths 0", "--lengths"},
        {"serve m.onnx --wait -1", "--wait"},
        {"serve m.onnx --rate 0", "--rate"},
        {"serve m.onnx --max-request 0", "--max-request"},
        {"serve m.onnx --metrics 80", "not HOST:PORT"},
        {"serve m.onnx --metrics :80", "not HOST:PORT"},
        {"serve m.onnx --metrics ::1:80", "not HOST:PORT"},
        {"serve m.onnx --metrics http://localhost:80", "not HOST:PORT"},
        {"serve m.onnx --metrics localhost:65536", "from 0 to 65535"},
        {"ask --cluster c", "--key CLIENT.key"},
        {"ask --cluster c --key k --input x.npy", "give --output"},
        {"ask --cluster c --key k --input x.npy --output y.npy@2", "y.npy takes no @WHO"},
        {"ask --cluster c --key k --header no", "after the file"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_string_equal(fails(2, cases[i][1], "trefoil %s", cases[i][0])->out, "");
    ends(start("trefoil"), 2, "Usage:");
}

static void errors_hold_no_control_characters(void **state) {
    (void)state;
    fails(2, "'\\x1b[2J'", "trefoil '\033[2J'");
}

static void keygen_writes_a_private_key_once(void **state) {
    (void)state;
    succeeds("trefoil keygen out/me");
    struct stat info;
    assert_int_equal(stat("out/me.key", &info), 0);
    assert_int_equal(info.st_mode & 0777, 0600);
    const char *secret = get_file("out/me.key", NULL), *line = get_file("out/me.pub", NULL);
    assert_int_equal(strcspn(line, "\n") + 1, strlen(line));

    fails(2, "already exists", "trefoil keygen out/me");
    assert_string_equal(get_file("out/me.key", NULL), secret);
    assert_int_equal(count_files("out"), 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(prints_its_version),
        command_test(every_command_has_help_and_a_place_in_the_manual),
        command_test(bad_usage_has_status_2),
        command_test(errors_hold_no_control_characters),
        command_test(keygen_writes_a_private_key_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
