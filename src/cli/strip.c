/* trefoil strip: writes the copy of a model that the other parties get. */
#include <stdio.h>

#include "cli/commands.h"
#include "cli/model.h"

trf_status cli_strip(int argc, char **argv, trf_error *error) {
    cli_model_spec spec = {0};
    cli_syntax syntax = {
        .usage = "strip MODEL.onnx STRIPPED.onnx",
        .about = "Writes a copy of the model without its secret weights, for the other parties.\n"
                 "It names the tensors that are left in it, and says why each is public.",
        .operands = {.least = 2, .most = 2}};
    cli_secrecy_options(&syntax, &spec);
    CLI_TRY(cli_parse(&syntax, argc, argv, error));
    CLI_TRY(cli_file_parse(syntax.operands.given.items[0], TRF_PARTY(0), &spec.file, error));
    const char *copy = syntax.operands.given.items[1];
    if (trf_file_same(spec.file.path, copy))
        return cli_refuse(error, "writing %s over the model would destroy its weights", copy);

    CLI_TRY(trf_file_writable(copy, error));
    trf_model *model;
    CLI_TRY(cli_model_load(&spec, false, &model, error));
    CLI_TRY(trf_model_save(model, copy, true, error));
    size_t counts[2] = {0};
    const trf_model_value *stored;
    for (size_t i = 0; (stored = trf_model_stored(model, i)); i++) {
        counts[stored->secret]++;
        if (!stored->secret)
            (void)fprintf(stderr, "Kept '%s' %s: %s.\n", cli_printable(stored->name),
                          trf_shape_text(stored->shape).text,
                          trf_stored_reason_text(stored->reason));
    }
    (void)fprintf(stderr, "Left out %zu secret tensors and kept %zu public ones.\n", counts[true],
                  counts[false]);
    cli_warn_of_irregular(model);
    return TRF_OK;
}
