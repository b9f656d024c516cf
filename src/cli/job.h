/* A job on the command line: its options, and making it in the library. */
#ifndef TRF_CLI_JOB_H
#define TRF_CLI_JOB_H

#include "cli/model.h"
#include "cli/report.h"

/* What all jobs have. */
typedef struct cli_job_spec {
    cli_model_spec model;
    cli_files inputs;
    cli_file *latest; /* for cli_csv_options */
    cli_choice join;
    const char *report;
    bool quiet;
} cli_job_spec;

typedef struct cli_inference_spec {
    cli_job_spec job;
    cli_files outputs, prompts;
    trf_inference_options options;
} cli_inference_spec;

typedef struct cli_training_spec {
    cli_job_spec job;
    cli_files labels, losses, models, trained_weights;
    cli_texts freeze, train_only;
    cli_choice loss, method;
    trf_optimizer_options optimizer;
    trf_training_options options;
} cli_training_spec;

typedef struct cli_generation_spec {
    cli_job_spec job; /* its one input is the prompt */
    cli_files outputs;
    trf_generation_options options;
    bool is_greedy, stream;
} cli_generation_spec;

/* Adds --input, --join, --output, --argmax, --batch and the model's options. */
void cli_inference_options(cli_syntax *syntax, cli_inference_spec *spec);

/* Adds --in-flight and --flight-memory. */
void cli_flight_options(cli_syntax *syntax, cli_inference_spec *spec);

/* Adds all options of `train` but those of CSV files and of where it runs. */
void cli_training_options(cli_syntax *syntax, cli_training_spec *spec);

/* The same for `generate`, and without --stream. */
void cli_generation_options(cli_syntax *syntax, cli_generation_spec *spec);

/* Reads the arguments, whose one operand is the model. */
trf_status cli_job_parse(cli_syntax *syntax, int argc, char **argv, cli_job_spec *spec,
                         trf_error *error);

/* Each opens the party's session, and makes and keeps the job with all of its files. */
trf_status cli_inference_job(cli_party *self, const cli_inference_spec *spec, trf_job **job);
trf_status cli_training_job(cli_party *self, const cli_training_spec *spec, trf_job **job);
trf_status cli_generation_job(cli_party *self, const cli_generation_spec *spec, trf_job **job);

/* For a check or a calibration: a generation's job if there is a --prompt, and else inference's. */
void cli_sample_options(cli_syntax *syntax, cli_inference_spec *spec);
trf_status cli_sample_job(cli_party *self, const cli_inference_spec *spec, trf_job **job);

/* Runs a job to its end, and writes --report. At the party that is to print a summary it gives the
 * report, and otherwise NULL. */
trf_status cli_job_run(cli_party *self, const cli_job_spec *spec, trf_job *job, json_t **report);

/* The two halves of that, for a command that prints a result between them. */
trf_status cli_job_finish(cli_party *self, trf_job *job);
trf_status cli_job_report(cli_party *self, const cli_job_spec *spec, trf_job *job, json_t **report);

/* Fails unless --report can be written beside the job's own files. */
trf_status cli_check_report(cli_party *self, const cli_job_spec *spec, trf_job *job);

/* Of parties that share a terminal, one of those `knowing` a result shows it. */
bool cli_shows(const cli_party *self, trf_parties knowing);

#endif
