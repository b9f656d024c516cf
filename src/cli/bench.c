/* trefoil bench: times standard cases, each beside its floor on this machine. */
#include <inttypes.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "cli/bench_cases.h"
#include "cli/commands.h"
#include "cli/report.h"
#include "cli/where.h"
#include "trefoil/arrays.h"
#include "trefoil/trefoil.h"

enum { LEAST_REPEATS = 5, MOST_REPEATS = 101, MOST_SCALE = 1000 };

/* A result this far from plaintext mode's is wrong, and its time means nothing. */
#define TOLERANCE 1e-3

typedef struct bench_spec {
    cli_where where;
    cli_texts cases;
    int64_t repeats, scale;
    const char *save, *report;
} bench_spec;

typedef struct ceilings {
    double tile, product; /* multiply-adds a second on one thread */
    double threads;       /* that the three parties can run at once */
    double rate, latency;
} ceilings;

typedef struct figures {
    double least, median, most, floor, error;
    trf_cost cost;
    uint64_t multiply_adds;
    int64_t repeats;
} figures;

static bool prints(const cli_party *self, const bench_spec *spec) {
    return self->speaks && !cli_report_is_printed(spec->report);
}

static trf_status barrier(cli_party *self) {
    return trf_party_agree(self->party, "the benchmark's progress", "", 0);
}

static trf_status measure_ceilings(cli_party *self, ceilings *c) {
    if (self->number == 0)
        CLI_TRY(trf_measure_gemm(self->party, &c->tile, &c->product));
    cpu_set_t cores;
    c->threads = sched_getaffinity(0, sizeof cores, &cores) ? 1 : CPU_COUNT(&cores);
    if (self->mode == CLI_CLUSTER)
        c->threads *= 3;
    if (self->options.threads)
        c->threads = fmin(c->threads, 3.0 * self->options.threads);
    CLI_TRY(trf_party_announce(self->party, 0, c, sizeof *c));
    return trf_measure_channel(self->party, &c->rate, &c->latency);
}

/* The secrets are made up, so party 2 can simply announce the share that party 0 lacks. */
static trf_status join_shares(cli_party *self, trf_plan *plan, double *result, size_t count) {
    enum { BLOCK = 1 << 16 };
    cli_kept *mark = cli_mark();
    uint64_t *third = cli_alloc(BLOCK, sizeof *third), *own = NULL;
    int bits = 0;
    if (self->number != 1) {
        own = cli_alloc(2 * count, sizeof *own);
        CLI_TRY(trf_read_shares(plan, "result", own, own + count, count, &bits));
    }
    for (size_t first = 0; first < count; first += BLOCK) {
        size_t block = count - first < BLOCK ? count - first : BLOCK;
        uint64_t *words = self->number == 2 ? own + first : third;
        CLI_TRY(trf_party_announce(self->party, 2, words, block * sizeof *words));
        for (size_t i = first; self->number == 0 && i < first + block; i++)
            result[i] = ldexp((double)(int64_t)(own[i] + own[count + i] + third[i - first]), -bits);
    }
    cli_unwind(mark);
    return TRF_OK;
}

/* Builds a case, runs it once and gives party 0 the result. */
static trf_status run_first(cli_party *self, const cli_case *which, cli_scene *scene,
                            trf_plan **plan, double **result) {
    scene->name = which->name;
    scene->owns = self->owns;
    scene->precision = self->options.precision;
    CLI_TRY(CLI_KEEP(scene->graph = trf_graph_new(), trf_graph_free, self->error));
    which->build(scene);
    *plan = trf_compile(self->party, scene->graph);
    if (!*plan)
        *self->error = *trf_party_error(self->party);
    CLI_TRY(CLI_KEEP(*plan, trf_plan_free, self->error));
    if (scene->fed && self->owns & TRF_PARTY(1))
        CLI_TRY(trf_feed(*plan, scene->fed->name, TRF_F64, scene->fed->values,
                         (size_t)trf_shape_count(scene->fed->shape)));
    CLI_TRY(trf_run(*plan));
    size_t count = (size_t)trf_shape_count(scene->result_shape);
    *result = cli_alloc(self->number ? 1 : count, sizeof **result);
    if (scene->trained)
        return trf_parameter_read(self->party, scene->trained, TRF_PARTY(0), TRF_F64,
                                  self->number ? NULL : *result, count);
    return join_shares(self, *plan, *result, count);
}

static trf_status compare_with_plain(cli_party *self, const cli_case *which, int64_t scale,
                                     const double *result, double *error) {
    cli_party plain = {.mode = CLI_PLAIN,
                       .owns = TRF_PUBLIC,
                       .error = self->error,
                       .options = *TRF_OPTIONS(.precision = self->options.precision)};
    CLI_TRY(CLI_KEEP(plain.party = trf_party_plain(&plain.options, self->error), trf_party_free,
                     self->error));
    cli_scene scene = {.scale = scale};
    trf_plan *plan;
    double *expected;
    trf_status status = run_first(&plain, which, &scene, &plan, &expected);
    if (status != TRF_OK)
        return cli_fail(self->error, status, "%s", trf_party_error(plain.party)->message);
    for (int64_t i = trf_shape_count(scene.result_shape); i-- > 0;)
        *error = fmax(*error, fabs(result[i] - expected[i]));
    if (*error > ldexp(TOLERANCE, (int)fmax(TRF_DEFAULT_PRECISION - self->options.precision, 0)))
        return cli_fail(self->error, TRF_ERROR_INTERNAL, "%s differs from plaintext mode by %g",
                        which->name, *error);
    return TRF_OK;
}

static trf_status save(const char *folder, cli_secret array, trf_error *error) {
    trf_writer *writer = trf_writer_open(cli_format("%s/%s.npy", folder, array.name), array.name,
                                         array.shape, TRF_F64, error);
    CLI_TRY(CLI_KEEP(writer, trf_writer_free, error));
    CLI_TRY(trf_writer_write(writer, array.values, (size_t)trf_shape_count(array.shape), error));
    return trf_writer_commit(writer, error);
}

static int compare_seconds(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* A run's time is from the moment when all parties had finished the one before until all have
 * finished it, so party 2 gains nothing by running ahead. Without --repeats, they fill a second. */
static trf_status time_runs(cli_party *self, trf_plan *plan, figures *f) {
    double *seconds = cli_alloc((size_t)(f->repeats ? f->repeats : MOST_REPEATS), sizeof *seconds);
    CLI_TRY(barrier(self));
    double mark = cli_now();
    CLI_TRY(trf_run(plan));
    CLI_TRY(barrier(self));
    if (!f->repeats)
        f->repeats = (int64_t)fmin(fmax(1 / (cli_now() - mark), LEAST_REPEATS), MOST_REPEATS) | 1;
    CLI_TRY(trf_party_announce(self->party, 0, &f->repeats, sizeof f->repeats));
    mark = cli_now();
    for (int64_t i = 0; i < f->repeats; i++) {
        CLI_TRY(trf_run(plan));
        CLI_TRY(barrier(self));
        seconds[i] = cli_now() - mark;
        mark += seconds[i];
    }
    qsort(seconds, (size_t)f->repeats, sizeof *seconds, compare_seconds);
    f->least = seconds[0];
    f->median = seconds[f->repeats / 2];
    f->most = seconds[f->repeats - 1];
    return TRF_OK;
}

static trf_status peak_memory(cli_party *self, json_int_t *most) {
    struct rusage usage = {0};
    (void)getrusage(RUSAGE_SELF, &usage);
    for (int from = 1; from < 3; from++) {
        json_int_t bytes = 1024 * (json_int_t)usage.ru_maxrss;
        CLI_TRY(trf_party_announce(self->party, from, &bytes, sizeof bytes));
        *most = bytes > *most ? bytes : *most;
    }
    return TRF_OK;
}

static trf_status run_case(cli_party *self, const bench_spec *spec, const cli_case *which,
                           const ceilings *c, figures *f) {
    cli_scene scene = {.scale = spec->scale};
    trf_plan *plan;
    double *result;
    CLI_TRY(run_first(self, which, &scene, &plan, &result));
    CLI_TRY(time_runs(self, plan, f));
    trf_plan_cost(plan, &f->cost);
    for (int p = 0; p < 3; p++)
        f->multiply_adds += f->cost.multiply_adds[p];
    f->floor = (double)f->multiply_adds / (c->tile * c->threads) + (double)f->cost.bytes / c->rate +
               (double)f->cost.rounds * c->latency;
    if (self->number == 0)
        CLI_TRY(compare_with_plain(self, which, spec->scale, result, &f->error));
    if (self->number == 0 && spec->save) {
        for (size_t i = 0; i < scene.secret_count; i++)
            CLI_TRY(save(spec->save, scene.secrets[i], self->error));
        CLI_TRY(save(spec->save,
                     (cli_secret){cli_format("%s.result", which->name), scene.result_shape, result},
                     self->error));
    }
    return trf_party_announce(self->party, 0, &f->error, sizeof f->error);
}

static void print_ceilings(const ceilings *c) {
    printf("Ring GEMM, one thread: %.1f G multiply-adds/s at 1024^3, %.0f%% of the register tile's "
           "%.1f\nChannel: %.2f GB/s over all links, %.0f us a round\n\n",
           c->product / 1e9, 100 * c->product / c->tile, c->tile / 1e9, c->rate / 1e9,
           c->latency * 1e6);
    printf("%-13s %9s %19s %9s %7s %9s %7s %8s\n", "case", "ms", "least - most", "MB", "rounds",
           "floor ms", "ratio", "error");
}

static void print_case(const char *name, const figures *f) {
    printf("%-13s %9.2f %19s %9.2f %7" PRIu64 " %9.2f %7.2f %8.1e\n", name, f->median * 1e3,
           cli_format("%.2f - %.2f", f->least * 1e3, f->most * 1e3), (double)f->cost.bytes / 1e6,
           f->cost.rounds, f->floor * 1e3, f->median / f->floor, f->error);
    (void)fflush(stdout);
}

static json_t *case_json(const char *name, const figures *f) {
    const uint64_t *memory = f->cost.memory;
    return json_pack("{s:s, s:f, s:f, s:f, s:I, s:I, s:I, s:I, s:f, s:[I,I,I], s:f}", "name", name,
                     "seconds", f->median, "least_seconds", f->least, "most_seconds", f->most,
                     "repeats", (json_int_t)f->repeats, "bytes", (json_int_t)f->cost.bytes,
                     "rounds", (json_int_t)f->cost.rounds, "multiply_adds",
                     (json_int_t)f->multiply_adds, "floor_seconds", f->floor, "memory",
                     (json_int_t)memory[0], (json_int_t)memory[1], (json_int_t)memory[2], "error",
                     f->error);
}

static bool is_listed(const cli_texts *names, const char *name) {
    for (size_t i = 0; i < names->count; i++)
        if (strcmp(names->items[i], name) == 0)
            return true;
    return false;
}

static trf_status bench(cli_party *self, const void *job) {
    const bench_spec *spec = job;
    ceilings c = {0};
    CLI_TRY(trf_party_agree(self->party, "the command", "bench", strlen("bench")));
    CLI_TRY(measure_ceilings(self, &c));
    if (prints(self, spec))
        print_ceilings(&c);
    json_t *cases, *report;
    CLI_TRY(CLI_KEEP(cases = json_array(), json_delete, self->error));
    for (const cli_case *which = cli_cases; which->name; which++) {
        if (spec->cases.count && !is_listed(&spec->cases, which->name))
            continue;
        cli_kept *mark = cli_mark();
        figures f = {.cost.size = sizeof f.cost, .repeats = spec->repeats};
        CLI_TRY(run_case(self, spec, which, &c, &f));
        if (prints(self, spec))
            print_case(which->name, &f);
        json_array_append_new(cases, case_json(which->name, &f));
        cli_unwind(mark);
    }
    json_int_t peak = 0;
    CLI_TRY(peak_memory(self, &peak));
    CLI_TRY(cli_goodbye(self));
    report =
        json_pack("{s:s, s:s, s:I, s:f, s:f, s:f, s:f, s:f, s:I, s:O}", "version", trf_version(),
                  "command", "bench", "scale", (json_int_t)spec->scale, "tile_rate", c.tile,
                  "gemm_rate", c.product, "threads", c.threads, "channel_rate", c.rate,
                  "round_seconds", c.latency, "peak_memory", peak, "cases", cases);
    CLI_TRY(CLI_KEEP(report, json_delete, self->error));
    char *text = json_dumps(report, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
    CLI_TRY(CLI_KEEP(text, free, self->error));
    return cli_report_write(cli_format("%s\n", text), self->speaks ? spec->report : NULL,
                            self->error);
}

static const char *describe(void) {
    const char *text =
        "Times each case from shares to shares, checks it against plaintext mode, and gives its\n"
        "floor: multiply-adds over the GEMM ceiling of all cores, plus bytes over the channel's\n"
        "rate, plus rounds times its latency, all measured first. Without a CASE it runs them "
        "all.\n";
    for (const cli_case *which = cli_cases; which->name; which++)
        text = cli_format("%s\n  %-14s%s", text, which->name, which->about);
    return text;
}

trf_status cli_bench(int argc, char **argv, trf_error *error) {
    bench_spec spec = {.scale = 1};
    cli_syntax syntax = {
        .usage = "bench [CASE]... [WHERE]", .about = describe(), .operands = {.most = SIZE_MAX}};
    cli_option(&syntax, "repeats", "N", "timed runs of each case (default: a second's worth)",
               cli_parse_count, &spec.repeats);
    cli_option(&syntax, "scale", "N", "multiply each case's batch by N", cli_parse_count,
               &spec.scale);
    cli_option(&syntax, "save", "FOLDER", "write each case's secrets and result there as .npy",
               cli_parse_text, &spec.save);
    cli_report_option(&syntax, &spec.report);
    cli_where_options(&syntax, &spec.where);
    CLI_TRY(cli_parse(&syntax, argc, argv, error));
    spec.cases = syntax.operands.given;
    for (size_t i = 0; i < spec.cases.count; i++) {
        const cli_case *which = cli_cases;
        while (which->name && strcmp(which->name, spec.cases.items[i]) != 0)
            which++;
        if (!which->name)
            return cli_refuse(error, "there is no case '%s'; see trefoil bench --help",
                              spec.cases.items[i]);
    }
    if (spec.scale > MOST_SCALE || spec.repeats > 1000000)
        return cli_refuse(error, "--scale is at most %d, and --repeats a million", MOST_SCALE);
    if (cli_report_is_file(spec.report))
        CLI_TRY(trf_file_writable(spec.report, error));
    return cli_launch(&spec.where, bench, &spec, error);
}
