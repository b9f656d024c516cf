/* An inference job from its options to its plan: what `infer` runs and `cost` describes. */
#ifndef TRF_CLI_INFERENCE_H
#define TRF_CLI_INFERENCE_H

#include "cli/overflow.h"
#include "cli/sink.h"
#include "cli/source.h"
#include "trefoil/formats.h"

typedef struct cli_inference_spec {
    cli_model_spec model;
    cli_inputs_spec inputs;
    cli_files outputs;
    int64_t batch;                       /* 0 for the default */
    int64_t in_flight, flight_megabytes; /* likewise */
    bool argmax;
    const char *formats; /* or NULL */
} cli_inference_spec;

/* Adds --input, --join, --output, --argmax, --batch, --public and --secret. */
void cli_inference_options(cli_syntax *syntax, cli_inference_spec *spec);

/* Adds --in-flight and --flight-memory. */
void cli_flight_options(cli_syntax *syntax, cli_inference_spec *spec);

/* Adds --formats. */
void cli_formats_option(cli_syntax *syntax, cli_inference_spec *spec);

/* cli_report_check, for a command that has --formats. Both files are JSON, and easily mixed up. */
trf_status cli_inference_check_report(const cli_inference_spec *spec, const char *report,
                                      trf_error *error);

/* For a command that needs the weights and the data in the clear. */
trf_status cli_inference_refuse_shares(const cli_inference_spec *spec, const char *command,
                                       trf_error *error);

/* How the data is cut into runs. A short last batch is filled up with copies of the last row. */
typedef struct cli_batches {
    int64_t count;
    int64_t rows, size; /* of all batches and of one; 0 unless `count` is above 1 */
    bool *cut;          /* for each source: whether it is cut, or given whole to each run */
} cli_batches;

typedef struct cli_inference {
    const cli_inference_spec *spec;
    cli_model model;
    trf_formats *formats; /* or NULL */
    cli_source *sources;
    cli_sink *sinks;
    size_t source_count, sink_count;
    cli_batches batches;
    double latency; /* of the links, in seconds */
    trf_plan *plan;
    cli_overflow_tally tally; /* with a plan only if several batches go into a guarded sharing */
} cli_inference;

/* Once the model is open: loads the file of --formats, if there is one. It must be this model's. */
trf_status cli_inference_load_formats(cli_inference *job, trf_error *error);

/* Opens and compiles a job at a plaintext party that has all of its files, and writes none. */
trf_status cli_inference_alone(cli_party *self, cli_inference *job);

/* Sets `batches`, `plan` and `tally`, from the model, the settled sources, the sinks and `latency`.
 */
trf_status cli_inference_compile(cli_party *self, cli_inference *job);

/* Feeds the plan with the batch of this number. */
trf_status cli_inference_feed(cli_party *self, cli_inference *job, int64_t batch);

/* The two halves of compiling. The first adds the model to a graph, and gives a tensor for each
 * sink. */
trf_status cli_inference_build(const cli_inference *job, trf_graph *graph, trf_tensor **inputs,
                               const trf_import_options *options, trf_tensor **results,
                               trf_error *error);
trf_status cli_choose_batches(cli_inference *job, trf_error *error);

#endif
