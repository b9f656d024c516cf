/* What `trefoil cost` does for any job: standing in for its data and its parties, and adding up the
 * costs of its plans. */
#ifndef TRF_CLI_FORECAST_H
#define TRF_CLI_FORECAST_H

#include "cli/report.h"
#include "cli/source.h"
#include "trefoil/estimate.h"

typedef struct cli_forecast_spec {
    cli_files shapes; /* each "path" is a shape */
    trf_options options;
    double bandwidth, latency;   /* Mbit/s; milliseconds one way. Negative if not given. */
    double gemm_rate, word_rate; /* billions a second */
    int64_t cores;               /* that the parties share, or 0 */
} cli_forecast_spec;

/* Both set their defaults. The first adds --shape and the options of cli_number_options, and the
 * second those of the links and the hosts. */
void cli_shape_options(cli_syntax *syntax, cli_forecast_spec *spec);
void cli_setting_options(cli_syntax *syntax, cli_forecast_spec *spec);

trf_estimate_options cli_forecast_setting(const cli_forecast_spec *spec);

/* A simulated party that does not own the model's weights, and so can compile without them. */
trf_status cli_imagine_party(const cli_forecast_spec *spec, const cli_model_spec *model,
                             cli_party *self, trf_error *error);

/* Loads the model, without its weights unless they are public. */
trf_status cli_imagine_model(const cli_model_spec *spec, cli_model *model, trf_error *error);

/* A source that has shapes and owners but is never fed: from `shapes` if there are any, else from
 * the shapes of `files`, else of one row at party 1. */
trf_status cli_imagine_source(const trf_model_value *input, cli_files shapes, cli_files files,
                              bool by_columns, cli_source *source, trf_error *error);

/* The same for each of the model's inputs. `sources` has room for one more. */
trf_status cli_imagine_inputs(const cli_forecast_spec *spec, const trf_model *model,
                              const cli_inputs_spec *inputs, cli_source **sources, size_t *count,
                              trf_error *error);

/* A job's figures. Start them as {.spec = spec}. */
typedef struct cli_totals {
    const cli_forecast_spec *spec;
    uint64_t bytes, rounds, party_rounds[3];
    uint64_t memory[3]; /* of the plan that needs most */
    trf_estimate time;
    json_t *layers;
} cli_totals;

/* Adds so many runs of a plan of that party's. */
trf_status cli_totals_add(cli_totals *totals, cli_party *self, trf_plan *plan, int64_t runs);

void cli_print_row(const char *role, const char *name, trf_shape shape, const char *who);
void cli_print_sources(const cli_source *sources, size_t count);
void cli_print_weights(const cli_model *model);
void cli_print_layers(const trf_plan *plan, int64_t runs);
void cli_print_totals(const cli_totals *totals);

/* Whether the text is printed: not if the report takes its place. */
bool cli_prints_cost(const char *report);

/* What every report of `cost` has. It is kept. */
json_t *cli_totals_report(const cli_totals *totals);

#endif
