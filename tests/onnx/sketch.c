#include "sketch.h"

#include <ctype.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char scratch[] = BUILD_DIR "/onnx-XXXXXX";

int enter_scratch(void **state) {
    (void)state;
    memset(scratch + strlen(scratch) - 6, 'X', 6); /* it may have been used before */
    return mkdtemp(scratch) ? chdir(scratch) : -1;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk) {
    (void)info, (void)type, (void)walk;
    return remove(path);
}

int leave_scratch(void **state) {
    (void)state;
    return nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void write_bytes(const char *path, const void *data, size_t bytes) {
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(data, 1, bytes, file), bytes);
    assert_int_equal(fclose(file), 0);
}

/* A message being written. */
typedef struct message {
    FILE *stream;
    char *data;
    size_t bytes;
} message;

static FILE *begin(message *m) {
    return m->stream = open_memstream(&m->data, &m->bytes);
}

uint8_t *read_bytes(const char *path, size_t *bytes) {
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    message m;
    begin(&m);
    for (int c; (c = getc(file)) != EOF;)
        putc(c, m.stream);
    fclose(file);
    fclose(m.stream);
    *bytes = m.bytes;
    return (uint8_t *)m.data;
}

static void varint(FILE *out, uint64_t value) {
    for (; value > 127; value >>= 7)
        putc((int)(value & 127) | 128, out);
    putc((int)value, out);
}

static void number(FILE *out, int field, int64_t value) {
    varint(out, (uint64_t)field << 3);
    varint(out, (uint64_t)value);
}

static void real(FILE *out, int field, float value) {
    varint(out, (uint64_t)field << 3 | 5);
    fwrite(&value, 4, 1, out);
}

static void blob(FILE *out, int field, const char *data, size_t bytes) {
    varint(out, (uint64_t)field << 3 | 2);
    varint(out, bytes);
    fwrite(data, 1, bytes, out);
}

static void text(FILE *out, int field, const char *value) {
    blob(out, field, value, strlen(value));
}

static void end(message *m, FILE *out, int field) {
    fclose(m->stream);
    blob(out, field, m->data, m->bytes);
    free(m->data);
}

/* Cuts off the text before the next separator that is outside braces; NULL at the end. */
static char *next(char **rest, const char *separators) {
    char *start = *rest + strspn(*rest, separators), *stop = start;
    for (int depth = 0; *stop && (depth || !strchr(separators, *stop)); stop++)
        depth += (*stop == '{') - (*stop == '}');
    *rest = stop + (*stop != 0);
    *stop = 0;
    return *start ? start : NULL;
}

static int type_code(const char *name) {
    static const char *const NAMES[] = {"f32",  "u8",  "i8",  "u16", "i16", "i32", "i64",  "string",
                                        "bool", "f16", "f64", "u32", "u64", "c64", "c128", "bf16"};
    int code = 1;
    while (code < 16 && strcmp(NAMES[code - 1], name) != 0)
        code++;
    return code;
}

/* Values of the 16-bit floats are written as their bits. */
static void element(FILE *out, int code, const char *word) {
    static const size_t BYTES[] = {0, 4, 1, 1, 2, 2, 4, 8, 0, 1, 2, 8, 4, 8, 8, 16, 2};
    double wide = strtod(word, NULL);
    float narrow = (float)wide;
    int64_t whole[2] = {strtoll(word, NULL, 0)};
    fwrite(code == 1 ? (void *)&narrow : code == 11 ? (void *)&wide : whole, BYTES[code], 1, out);
}

static void tensor(FILE *out, int field, const char *name, char *rest, bool external) {
    message m, part;
    text(begin(&m), 8, name);
    int code = type_code(next(&rest, " "));
    number(m.stream, 2, code);
    uint64_t count = 1, written = 0;
    for (char *dims = next(&rest, " "), *dim; (dim = next(&dims, ",")) && strcmp(dim, "-") != 0;) {
        number(m.stream, 1, strtoll(dim, NULL, 10));
        count *= strtoull(dim, NULL, 10);
    }
    if (external) {
        number(m.stream, 14, 1);
        for (char *key; (key = next(&rest, " ="));) {
            text(begin(&part), 1, key);
            text(part.stream, 2, next(&rest, " "));
            end(&part, m.stream, 13);
        }
    } else {
        begin(&part);
        for (char *word; (word = next(&rest, " ="));) {
            if (code == 8)
                text(m.stream, 6, word);
            for (uint64_t copies = !written++ && !*rest ? count : 1; copies; copies--)
                element(part.stream, code, word);
        }
        end(&part, m.stream, 9);
    }
    end(&m, out, field);
}

static void value_info(FILE *out, int field, char *rest) {
    message info, type, tensor_type, shape, dimension;
    text(begin(&info), 1, next(&rest, " "));
    if (*rest) {
        number(begin(&tensor_type), 1, type_code(next(&rest, " ")));
        begin(&shape);
        for (char *dim; (dim = next(&rest, ",-"));) {
            if (isdigit(*dim))
                number(begin(&dimension), 1, strtoll(dim, NULL, 10));
            else
                text(begin(&dimension), 2, dim);
            end(&dimension, shape.stream, 1);
        }
        end(&shape, tensor_type.stream, 2);
        end(&tensor_type, begin(&type), 1);
        end(&type, info.stream, 2);
    }
    end(&info, out, field);
}

static int64_t graph(FILE *out, int field, char *lines);

static void attribute(FILE *out, char *value) {
    message m;
    const char *name = next(&value, "=");
    text(begin(&m), 1, name);
    bool list = strchr(value, ','), floats = strchr(value, '.');
    if (*value == '{') {
        value[strlen(value) - 1] = 0;
        graph(m.stream, 6, value + 1);
    } else if (!strcmp(name, "equation")) { /* its commas make no list */
        text(m.stream, 4, value);
    } else {
        for (char *item; (item = next(&value, ","));) {
            if (*item == '\'' || isalpha(*item))
                text(m.stream, list ? 9 : 4, item + (*item == '\''));
            else if (floats)
                real(m.stream, list ? 7 : 2, strtof(item, NULL));
            else
                number(m.stream, list ? 8 : 3, strtoll(item, NULL, 10));
        }
    }
    end(&m, out, 5);
}

static void node(FILE *out, char *outputs, char *rest) {
    message m;
    char name[128];
    snprintf(name, sizeof name, "node_%.*s", (int)strcspn(outputs, ","), outputs);
    text(begin(&m), 3, name);
    for (char *output; (output = next(&outputs, ","));)
        text(m.stream, 2, output);
    const char *op = next(&rest, " =");
    text(m.stream, 4, strchr(op, ':') ? op + 3 : op);
    text(m.stream, 7, !strchr(op, ':') ? "" : op[1] == 'l' ? "ai.onnx.ml" : "com.microsoft");
    for (char *word; (word = next(&rest, " "));) {
        if (strchr(word, '='))
            attribute(m.stream, word);
        else
            text(m.stream, 1, strcmp(word, "_") != 0 ? word : "");
    }
    end(&m, out, 1);
}

static void constant(FILE *out, char *rest) {
    message m, value;
    text(begin(&m), 2, next(&rest, " "));
    text(m.stream, 4, "Constant");
    text(begin(&value), 1, "value");
    tensor(value.stream, 5, "", rest, false);
    end(&value, m.stream, 5);
    end(&m, out, 1);
}

/* Returns the opset. */
static int64_t graph(FILE *out, int field, char *lines) {
    message m;
    int64_t opset = 17;
    begin(&m);
    for (char *line, *word; (line = next(&lines, "\n;")) && (word = next(&line, " "));) {
        if (!strcmp(word, "opset")) {
            opset = strtoll(line, NULL, 10);
        } else if (!strcmp(word, "input") || !strcmp(word, "output")) {
            value_info(m.stream, *word == 'i' ? 11 : 12, line);
        } else if (!strcmp(word, "init") || !strcmp(word, "external")) {
            const char *name = next(&line, " ");
            tensor(m.stream, 5, name, line, *word == 'e');
        } else if (!strcmp(word, "constant")) {
            constant(m.stream, line);
        } else if (!strcmp(word, "note")) {
            text(m.stream, 10, line);
        } else {
            node(m.stream, word, line);
        }
    }
    end(&m, out, field);
    return opset;
}

const char *sketch(const char *description) {
    FILE *file = fopen("model.onnx", "wb");
    assert_non_null(file);
    char *lines = strdup(description);
    number(file, 1, 8);
    int64_t version = graph(file, 7, lines);
    message opset;
    number(begin(&opset), 2, version);
    end(&opset, file, 8);
    free(lines);
    assert_int_equal(fclose(file), 0);
    return "model.onnx";
}
