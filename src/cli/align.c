/* trefoil align: two owners keep the rows whose ids they have in common, in one order. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/files.h"
#include "cli/where.h"
#include "trefoil/align.h"

typedef struct job {
    cli_files inputs, outputs;
    cli_file *latest;
} job;

static const cli_file *file_of(cli_files files, trf_parties who) {
    for (size_t i = 0; i < files.count; i++)
        if (files.items[i].who == who)
            return &files.items[i];
    return NULL;
}

static trf_status run_party(cli_party *self, const void *user) {
    const job *j = user;
    const cli_file *input = file_of(j->inputs, self->owns),
                   *output = file_of(j->outputs, self->owns);
    trf_alignment *alignment = NULL;
    if (input) {
        trf_reader_options options = input->csv;
        options.size = sizeof options;
        for (size_t i = 0; i < j->inputs.count; i++) {
            const char *needed = j->inputs.items[i].path;
            if (access(needed, F_OK) == 0 && trf_file_same(needed, output->path))
                return cli_refuse(self->error, "writing over %s would lose its other rows", needed);
        }
        CLI_TRY(trf_file_writable(output->path, self->error));
        CLI_TRY(CLI_KEEP(alignment = trf_alignment_open(input->path, &options, self->error),
                         trf_alignment_free, self->error));
        for (size_t i = 0; trf_alignment_note(alignment, i); i++)
            (void)fprintf(stderr, "Warning: %s\n", trf_alignment_note(alignment, i));
    }
    trf_parties owners = j->inputs.items[0].who | j->inputs.items[1].who;
    CLI_TRY(trf_align_to_draft(self->party, owners, alignment, input ? output->path : NULL));
    CLI_TRY(cli_goodbye(self));
    if (!input)
        return TRF_OK;
    CLI_TRY(trf_alignment_commit(alignment, self->error));
    trf_id_counts counts = trf_alignment_counts(alignment);
    (void)fprintf(stderr,
                  "%s has the %" PRId64 " of %" PRId64 " rows whose ids are among the other "
                  "owner's %" PRId64 ".\n",
                  cli_printable(output->path), counts.common, counts.own, counts.other);
    return TRF_OK;
}

static trf_status parse_id(const char *text, void *target, trf_error *error) {
    cli_file *file = *(cli_file **)target;
    if (!file)
        return cli_refuse(error, "it must come after the --input that it describes");
    cli_texts names = {(const char **)file->csv.columns, file->csv.column_count};
    cli_texts_add(&names, text);
    file->csv.columns = names.items;
    file->csv.column_count = names.count;
    return TRF_OK;
}

static trf_status check_job(job *j, trf_error *error) {
    if (j->inputs.count != 2 || j->outputs.count != 2 ||
        j->inputs.items[0].who == j->inputs.items[1].who)
        return cli_refuse(error, "give one --input and one --output for each of two parties, as "
                                 "FILE@0 and FILE@1");
    for (size_t i = 0; i < 2; i++) {
        cli_file *input = &j->inputs.items[i];
        const cli_file *other = &j->inputs.items[1 - i], *output = file_of(j->outputs, input->who);
        if (__builtin_popcount(input->who) != 1 || !output)
            return cli_refuse(error, "%s must be one party's, and that party needs an --output",
                              input->path);
        if (!cli_has_ending(output->path, ".csv") && !cli_has_ending(output->path, ".tsv"))
            return cli_refuse(error, "the output %s must end in .csv or .tsv", output->path);

        if (!input->csv.column_count) {
            input->csv.columns = other->csv.columns;
            input->csv.column_count = other->csv.column_count;
        }
    }
    size_t count = j->inputs.items[0].csv.column_count;
    if (count == 0 || count != j->inputs.items[1].csv.column_count)
        return cli_refuse(
            error, "name the ids' column with --id, and as many in one file as in the other");
    return TRF_OK;
}

trf_status cli_align(int argc, char **argv, trf_error *error) {
    job j = {0};
    j.inputs.latest = &j.latest;
    cli_where where;
    cli_syntax syntax = {
        .usage = "align --input A.csv@WHO --input B.csv@WHO --id COLUMN\n"
                 "                     --output A2.csv@WHO --output B2.csv@WHO [WHERE]",
        .about =
            "Gives two owners their rows whose ids both have, in one random order, ready to be\n"
            "joined by columns. Each learns those ids and how many ids the other has. The third\n"
            "party runs the command too, and sees only how long they take."};
    cli_option(&syntax, "input", "FILE@WHO", "an owner's CSV file", cli_parse_files, &j.inputs);
    cli_option(&syntax, "id", "COLUMN",
               "the ids in the input before it, or in both; several make one id", parse_id,
               &j.latest);
    cli_option(&syntax, "output", "FILE@WHO", "where that owner's matching rows go",
               cli_parse_files, &j.outputs);
    cli_csv_layout_options(&syntax, &j.latest);
    cli_where_options(&syntax, &where);
    CLI_TRY(cli_parse(&syntax, argc, argv, error));
    CLI_TRY(check_job(&j, error));
    if (where.mode.given && where.mode.index == CLI_PLAIN)
        return cli_refuse(error, "aligning takes two parties: use --mode local or sim");
    bool one_host = !where.member.cluster && !getenv("TREFOIL_CLUSTER");
    if (one_host && trf_file_same(j.outputs.items[0].path, j.outputs.items[1].path))
        return cli_refuse(error, "both owners would write to %s", j.outputs.items[0].path);
    return cli_launch(&where, run_party, &j, error);
}
