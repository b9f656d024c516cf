/* A job's numbers on shares and in plaintext mode beside floating point, as a report. */
#include "trefoil/check.h"

#include <math.h>

#include "graph/order.h"
#include "job/compiled.h"
#include "job/report.h"

static json_t *figure(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

/* The model's outputs that a node gives: its layer may give several. */
static json_t *output_names(trf_job *job, const trf_node_finding *node) {
    const trf_graph *graph = node->tensor->graph;
    json_t *names = json_array();
    for (size_t i = 0; node->is_output && i < graph->sinks.count; i++) {
        const trf_sink *sink = &graph->sinks.items[i];
        if (sink->kind != TRF_SINK_OVERFLOW &&
            trf_stand_in(sink->value, TRF_TO_LOWER) == node->tensor)
            json_array_append_new(names, trf_report_name(job, sink->name));
    }
    return names;
}

/* The headroom is how many times a node's values could double. */
static json_t *node_report(trf_job *job, const trf_node_finding *node) {
    const char *name = trf_tensor_name(node->tensor);
    return json_pack(
        "{s:o, s:s, s:o, s:o, s:o, s:o, s:o, s:b, s:b, s:o}", "name",
        trf_report_name(job, *name ? name : trf_tensor_layer(node->tensor)), "op",
        trf_tensor_op(node->tensor), "shape", trf_report_shape(trf_tensor_shape(node->tensor)),
        "largest", figure(node->largest), "headroom", figure(log2(node->limit / node->largest)),
        "plain_error", figure(node->plain_error), "secure_error", figure(node->secure_error),
        "parts", node->parts, "output", node->is_output, "output_names", output_names(job, node));
}

static trf_status report_findings(trf_job *job, const trf_checker *checker, double tolerance,
                                  int64_t batches) {
    static const char *const outcomes[] = {"agrees", "out of range", "parts"};
    const trf_verdict *verdict = trf_checker_verdict(checker);
    json_t *report = trf_report_new(job, "check"), *nodes = json_array(), *culprit = json_null();
    const trf_node_finding *node;
    for (size_t i = 0; (node = trf_checker_node(checker, i)); i++) {
        json_array_append_new(nodes, node_report(job, node));
        if (node == verdict->culprit)
            culprit = json_integer((json_int_t)i);
    }
    char problem[sizeof job->error.message];
    trf_escape(problem, sizeof problem, verdict->problem, TRF_ESCAPE_MESSAGE);
    if (json_object_update_new(
            report, json_pack("{s:f, s:s, s:o, s:s, s:s, s:o, s:I, s:I, s:o}", "tolerance",
                              tolerance, "outcome", outcomes[verdict->outcome], "culprit", culprit,
                              "problem", problem, "advice", verdict->advice, "advised_precision",
                              verdict->precision ? json_integer(verdict->precision) : json_null(),
                              "batches", (json_int_t)job->compiled->batches.count,
                              "checked_batches", (json_int_t)batches, "nodes", nodes)))
        (void)trf_fail_memory(&job->error);
    return trf_report_keep(job, report);
}

static trf_status check_batches(trf_job *job, trf_checker *checker, double tolerance) {
    const trf_verdict *verdict = trf_checker_verdict(checker);
    int64_t done = 0, count = job->compiled->batches.count;
    double started = trf_now();
    while (done < count && verdict->outcome == TRF_OUTCOME_AGREES) {
        TRF_TRY(trf_job_check_cancel(job));
        TRF_TRY(job->kind->feed_sample(job, done++));
        TRF_TRY(trf_checker_run(checker));
        trf_job_progress(job, (trf_progress){.done = done, .total = count, .loss = NAN}, 0,
                         started);
    }
    TRF_TRY(report_findings(job, checker, tolerance, done));
    if (verdict->outcome != TRF_OUTCOME_AGREES)
        return trf_fail(&job->error, TRF_ERROR_RANGE, "%s. To mend it, %s.", verdict->problem,
                        verdict->advice);
    return TRF_OK;
}

static trf_status check(trf_job *job, double tolerance) {
    TRF_TRY(trf_job_open_sample(job, "check"));
    trf_checker *checker = trf_checker_new(job->compiled->plan, tolerance);
    if (!checker)
        return trf_party_error(job->party)->status;
    trf_status status = trf_job_record(job, check_batches(job, checker, tolerance));
    trf_checker_free(checker);
    return status;
}

trf_status trf_job_check(trf_job *job, double tolerance, trf_error *error) {
    TRF_TRY(trf_job_enter(job, job && job->stage == TRF_JOB_NEW, error));
    return trf_job_leave(job, check(job, tolerance == 0 ? TRF_DEFAULT_TOLERANCE : tolerance),
                         error);
}
