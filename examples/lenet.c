/* LeNet learns Fashion-MNIST, with the images at party 0 and their labels at party 1. Party 2
 * learns the accuracy on test images, and nobody sees the weights. It needs Debian's package
 * dataset-fashion-mnist. An epoch is 1875 steps.
 *
 *     [scripts/run-local] build/examples/lenet [STEPS] */
#include "example.h"

enum { BATCH = 32, SIDE = 28, TRAINING_IMAGES = 60000, TEST_IMAGES = 256, JUDGE = 2 };

#define UNPACK(file) "gzip -dc /usr/share/datasets/fashion-mnist/" file "-ubyte.gz"

/* What parties 0 and 1 have: files of records of bytes, after a header. */
static const struct part {
    const char *input, *training, *test;
    size_t header, record;
} parts[] = {{"images", UNPACK("train-images-idx3"), UNPACK("t10k-images-idx3"), 16, 784},
             {"labels", UNPACK("train-labels-idx1"), UNPACK("t10k-labels-idx1"), 8, 1}};

static uint8_t *load(const struct part *part, const char *command, size_t records) {
    uint8_t header[16], *data = calloc(records, part->record);
    FILE *pipe = popen(command, "r");
    if (!data || !pipe || fread(header, part->header, 1, pipe) != 1 ||
        fread(data, part->record, records, pipe) != records)
        stop("Cannot read Fashion-MNIST. Install the package dataset-fashion-mnist.");
    (void)pclose(pipe);
    return data;
}

static trf_graph *lenet(int64_t batch, bool training) {
    trf_graph *g = trf_graph_new();
    trf_tensor *x = trf_input(g, "images", TRF_SHAPE(batch, 1, SIDE, SIDE), TRF_PARTY(0));
    trf_tensor *labels = trf_input_kind(g, "labels", TRF_SHAPE(batch), TRF_PARTY(1), TRF_INTEGER);
    const trf_window *kernel = TRF_WINDOW(.kernel = {5, 5});
    const trf_window *halve = TRF_WINDOW(.kernel = {2, 2}, .stride = {2, 2});
    x = trf_scale(x, 1.0 / 256);
    x = trf_max_pool(trf_relu(trf_conv2d(x, "conv1", 6, kernel, NULL)), halve);
    x = trf_max_pool(trf_relu(trf_conv2d(x, "conv2", 16, kernel, NULL)), halve);
    x = trf_relu(trf_dense(x, "fc1", 120));
    x = trf_relu(trf_dense(x, "fc2", 84));
    x = trf_dense(x, "fc3", 10);
    if (training)
        trf_optimize(g, trf_cross_entropy(x, labels),
                     TRF_OPTIMIZER_OPTIONS(.rate = 0.03, .momentum = 0.8));
    else
        trf_output(trf_accuracy(x, labels), "test accuracy", TRF_PARTY(JUDGE));
    return g;
}

static trf_status play(trf_party *party, void *steps) {
    const struct part *own = trf_party_number(party) < 2 ? &parts[trf_party_number(party)] : NULL;
    uint8_t *data = own ? load(own, own->training, TRAINING_IMAGES) : NULL;
    trf_plan *plan = compile(party, lenet(BATCH, true));
    for (long i = 0; i < *(long *)steps; i++) {
        size_t first = (size_t)i % (TRAINING_IMAGES / BATCH) * BATCH;
        if (own)
            check(party, trf_feed(plan, own->input, TRF_U8, data + first * own->record,
                                  BATCH * own->record));
        check(party, trf_run(plan));
    }
    trf_plan_free(plan);
    free(data);

    /* The parties keep the parameters, and the second plan finds them by name. */
    plan = compile(party, lenet(TEST_IMAGES, false));
    data = own ? load(own, own->test, TEST_IMAGES) : NULL;
    if (own)
        check(party, trf_feed(plan, own->input, TRF_U8, data, TEST_IMAGES * own->record));
    check(party, trf_run(plan));
    check(party, trf_party_finish(party));
    show(party, plan, JUDGE, "test accuracy");
    trf_plan_free(plan);
    free(data);
    return TRF_OK;
}

int main(int argc, char **argv) {
    return run_example(play, "steps", 150, argc, argv);
}
