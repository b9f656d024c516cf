/* The options of `trefoil train`, which `trefoil cost train` takes too. */
#include "cli/training.h"

static trf_status parse_save(const char *text, void *target, trf_error *error) {
    return cli_file_parse(text, TRF_PARTY(0), target, error);
}

void cli_training_options(cli_syntax *s, cli_training_spec *spec) {
    *spec = (cli_training_spec){.loss.words = "cross-entropy|bce|mse",
                                .method.words = "sgd|adam",
                                .labels.latest = &spec->inputs.latest,
                                .optimizer.size = sizeof spec->optimizer,
                                .epochs = 1,
                                .batch = 128};
    trf_optimizer_options *o = &spec->optimizer;
    cli_input_options(s, &spec->inputs);
    cli_option(s, "labels", "FILE[@WHO]",
               "what to predict (default: party 1's); files join by rows", cli_parse_files,
               &spec->labels);
    cli_option(s, "save", "OUT.onnx[@WHO]",
               "who gets the trained model (default: party 0), or OUT.shares", parse_save,
               &spec->save);
    cli_option(s, "loss", "cross-entropy|bce|mse", "what to minimize", cli_parse_choice,
               &spec->loss);
    cli_option(s, "prediction", "NAME", "the output to train, if the model has several",
               cli_parse_text, &spec->prediction);
    cli_option(s, "losses", "FILE[@WHO]", "reveal each step's loss (default: to nobody)",
               cli_parse_files, &spec->losses);
    cli_option(s, "seal-to", "NAME.pub", "seal OUT.shares to this key, not the party's",
               cli_parse_text, &spec->seal_to);
    cli_secrecy_options(s, &spec->model);
    cli_report_option(s, &spec->report);
    cli_option(s, "quiet", NULL, "print nothing but errors", cli_parse_flag, &spec->quiet);

    cli_heading(s, "Steps");
    cli_option(s, "optimizer", "sgd|adam", "default sgd", cli_parse_choice, &spec->method);
    cli_option(s, "lr", "X", "the learning rate (default for adam: 0.001)", cli_parse_positive,
               &o->rate);
    cli_option(s, "momentum", "X", "for sgd", cli_parse_real, &o->momentum);
    cli_option(s, "weight-decay", "X", "times a weight, it joins the gradient", cli_parse_real,
               &o->weight_decay);
    cli_option(s, "clip-norm", "X", "the largest norm of all gradients together",
               cli_parse_positive, &o->clip_norm);
    cli_option(s, "clip-value", "X", "the largest size of a gradient's elements",
               cli_parse_positive, &o->clip_value);
    cli_option(s, "freeze", "PATTERN",
               "leave these weights alone, such as 'conv*'; may be repeated", cli_parse_texts,
               &spec->freeze);
    cli_option(s, "epochs", "N", "passes over the data (default 1)", cli_parse_count,
               &spec->epochs);
    cli_option(s, "batch", "N", "rows in one step (default 128)", cli_parse_count, &spec->batch);
    cli_option(s, "no-shuffle", NULL, "keep the rows in their order", cli_parse_flag,
               &spec->no_shuffle);
    cli_option(s, "shuffle-seed", "N", "the same order in every job (default: a new one)",
               cli_parse_count, &spec->shuffle_seed);
    cli_option(s, "checkpoint", "FOLDER", "keep this party's state there, and resume from it",
               cli_parse_text, &spec->checkpoint);
    cli_option(s, "checkpoint-every", "N", "steps between checkpoints (default 100)",
               cli_parse_count, &spec->checkpoint_every);
}

trf_status cli_training_check_options(cli_training_spec *spec, trf_error *error) {
    trf_optimizer_options *o = &spec->optimizer;
    o->method = (trf_optimizer)spec->method.index;
    if (!spec->loss.given)
        return cli_refuse(error, "give --loss cross-entropy, bce or mse");
    if (o->method == TRF_SGD && o->rate == 0)
        return cli_refuse(error, "SGD needs a learning rate: give --lr X");
    if (o->method == TRF_ADAM && o->momentum != 0)
        return cli_refuse(error, "--momentum is for --optimizer sgd");
    if (spec->no_shuffle && spec->shuffle_seed)
        return cli_refuse(error, "--shuffle-seed does not go with --no-shuffle");
    if (spec->checkpoint_every && !spec->checkpoint)
        return cli_refuse(error, "--checkpoint-every needs --checkpoint FOLDER");
    if (spec->seal_to && spec->save.who != CLI_SHARED)
        return cli_refuse(error, "--seal-to is for --save OUT.shares");
    if (spec->epochs > 1 << 30)
        return cli_refuse(error, "--epochs can be at most %d", 1 << 30);
    for (size_t i = 0; i < spec->losses.count; i++)
        if (spec->losses.items[i].who == CLI_SHARED)
            return cli_refuse(error, "--losses takes a .csv or .npy file");
    spec->checkpoint_every = spec->checkpoint_every ? spec->checkpoint_every : 100;
    return cli_report_check(spec->report, error);
}
