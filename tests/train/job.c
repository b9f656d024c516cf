#include "train/job.h"

#include <glob.h>
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

const char *options_of(recipe how) {
    static const char *const losses[] = {"cross-entropy", "bce", "mse"};
    return text_of("--loss %s --optimizer %s --lr %g --momentum %g --epochs %d --batch %d %s",
                   losses[how.loss], how.adam ? "adam" : "sgd", how.rate, how.momentum, how.epochs,
                   how.batch,
                   how.seed ? text_of("--shuffle-seed %" PRIu64, how.seed) : "--no-shuffle");
}

int class_of(size_t row) {
    return (int)(row * row / 5 % CLASSES);
}

void put_training_job(void) {
    double ids[ROWS], hot[ROWS][CLASSES] = {0};
    for (size_t row = 0; row < ROWS; row++) {
        ids[row] = class_of(row);
        hot[row][class_of(row)] = 1;
    }
    put_job(ROWS);
    put_npy("ids.npy", text_of("%d", ROWS), ids);
    put_npy("hot.npy", text_of("%d,%d", ROWS, CLASSES), *hot);
}

/* ---- The reference ---- */

typedef union network {
    struct {
        double w[FEATURES][HIDDEN], b[HIDDEN], v[HIDDEN][CLASSES];
    };
    double all[WEIGHTS];
} network;

static void forward(const network *net, const double *x, double *hidden, double *y) {
    memset(y, 0, CLASSES * sizeof *y);
    for (int h = 0; h < HIDDEN; h++) {
        hidden[h] = net->b[h];
        for (int i = 0; i < FEATURES; i++)
            hidden[h] += x[i] * net->w[i][h];
        hidden[h] = fmax(hidden[h], 0);
        for (int c = 0; c < CLASSES; c++)
            y[c] += hidden[h] * net->v[h][c];
    }
}

/* Returns one row's loss, and replaces y by the loss's slope. */
static double row_loss(recipe how, int class, double *y) {
    double loss = 0, total = exp(y[0]) + exp(y[1]) + exp(y[2]);
    for (int c = 0; c < CLASSES; c++) {
        double label = c == class;
        if (how.loss == CROSS_ENTROPY) {
            loss += label * (log(total) - y[c]);
            y[c] = exp(y[c]) / total - label;
        } else if (how.loss == BCE) {
            loss += (log1p(exp(y[c])) - label * y[c]) / CLASSES;
            y[c] = (1 / (1 + exp(-y[c])) - label) / CLASSES;
        } else {
            loss += pow(y[c] - label, 2) / CLASSES;
            y[c] = 2 * (y[c] - label) / CLASSES;
        }
    }
    return loss;
}

static double batch_loss(recipe how, const network *net, const double *data, const size_t *rows,
                         int count, network *slope) {
    double loss = 0, hidden[HIDDEN], y[CLASSES];
    for (int r = 0; r < count; r++) {
        const double *x = data + rows[r] * FEATURES;
        forward(net, x, hidden, y);
        loss += row_loss(how, class_of(rows[r]), y) / count;
        for (int h = 0; h < HIDDEN; h++)
            for (int c = 0; c < CLASSES && hidden[h] > 0; c++) {
                slope->v[h][c] += hidden[h] * y[c] / count;
                slope->b[h] += net->v[h][c] * y[c] / count;
                for (int i = 0; i < FEATURES; i++)
                    slope->w[i][h] += x[i] * net->v[h][c] * y[c] / count;
            }
    }
    return loss;
}

/* As docs/training.md gives it. test_word is SplitMix64. */
static void order_rows(uint64_t seed, int epoch, size_t *rows) {
    uint64_t state = seed;
    state = test_word(&state) + (uint64_t)epoch;
    for (size_t i = 0; i < ROWS; i++) {
        size_t place = seed ? test_word(&state) % (i + 1) : i;
        rows[i] = rows[place];
        rows[place] = i;
    }
}

static int steps_of(recipe how) {
    return how.epochs * ((ROWS + how.batch - 1) / how.batch);
}

/* Returns the losses. */
static const double *train(recipe how, network *net) {
    fill_random(net->all, sizeof net->w / sizeof(double), 100);
    fill_random(net->b, HIDDEN, 101);
    fill_random(*net->v, sizeof net->v / sizeof(double), 102);
    double *losses = keep(calloc((size_t)steps_of(how), sizeof *losses));
    double m[WEIGHTS] = {0}, v[WEIGHTS] = {0};
    const double *data = job_rows(ROWS);
    size_t rows[ROWS] = {0};
    for (int epoch = 0, step = 0; epoch < how.epochs; epoch++) {
        order_rows(how.seed, epoch, rows);
        for (int first = 0; first < ROWS; first += how.batch) {
            network slope = {0};
            int count = ROWS - first < how.batch ? ROWS - first : how.batch;
            losses[step++] = batch_loss(how, net, data, rows + first, count, &slope);
            for (int i = 0; i < WEIGHTS; i++) {
                double g = slope.all[i];
                m[i] = how.adam ? 0.9 * m[i] + 0.1 * g : how.momentum * m[i] + g;
                v[i] = 0.999 * v[i] + 0.001 * g * g;
                double divisor =
                    (1 - pow(0.9, step)) * (sqrt(v[i] / (1 - pow(0.999, step))) + 1e-8);
                net->all[i] -= how.rate * m[i] / (how.adam ? divisor : 1);
            }
        }
    }
    return losses;
}

void check_trained(const char *model, const char *where, recipe how) {
    network net;
    double hidden[HIDDEN], y[ROWS][CLASSES];
    const double *data = job_rows(ROWS);
    train(how, &net);
    for (size_t row = 0; row < ROWS; row++)
        forward(&net, data + row * FEATURES, hidden, y[row]);
    succeeds("trefoil infer %s --input x.npy --output y.npy %s", model, where);
    assert_close(get_npy("y.npy", text_of("%d,%d", ROWS, CLASSES)), *y, sizeof y / sizeof **y);
}

void check_losses(const char *path, recipe how, int first) {
    network net;
    int count = steps_of(how) - first;
    assert_close(get_npy(path, text_of("%d", count)), train(how, &net) + first, (size_t)count);
}

/* ---- Kills ---- */

int newest_checkpoint(const char *folder, int party) {
    char pattern[64];
    (void)snprintf(pattern, sizeof pattern, "%s/step-*.%d", folder, party);
    glob_t files = {0};
    (void)glob(pattern, 0, NULL, &files);
    long newest = 0;
    for (size_t i = 0; i < files.gl_pathc; i++) {
        long step = strtol(files.gl_pathv[i] + strlen(folder) + strlen("/step-"), NULL, 10);
        newest = step > newest ? step : newest;
    }
    globfree(&files);
    return (int)newest;
}

static const char *const folders[] = {"state0", "state1", "state2"};

static int common_checkpoint(void) {
    int oldest = INT32_MAX;
    for (int p = 0; p < 3; p++)
        oldest = (int)fmin(oldest, newest_checkpoint(folders[p], p));
    return oldest;
}

static void start_all(recipe how, process *parties[3]) {
    const char *options = options_of(how);
    for (int p = 0; p < 3; p++)
        parties[p] = start_party(p,
                                 "trefoil train m.onnx --input x.npy --labels ids.npy@2 --save "
                                 "new.onnx %s --losses losses.npy --checkpoint %s "
                                 "--checkpoint-every 1",
                                 options, folders[p]);
}

static void await_progress(process *const parties[3]) {
    for (int before = common_checkpoint(), naps = 0; common_checkpoint() <= before; usleep(1000)) {
        for (int p = 0; p < 3; p++)
            assert_int_equal(waitpid(parties[p]->pid, NULL, WNOHANG), 0);
        assert_true(++naps < 60000);
    }
}

/* One party goes first, so that the others may store a checkpoint that it lacks. */
static void kill_all(process *const parties[3], uint64_t *random) {
    uint64_t first = test_word(random) % 3;
    for (uint64_t i = 0; i < 3; i++) {
        usleep((useconds_t)(test_word(random) % (i ? 4000 : 25000)));
        pid_t pid = parties[(first + i) % 3]->pid;
        int how = 0;
        assert_true(kill(-pid, SIGKILL) == 0 && waitpid(pid, &how, 0) == pid);
        parties[(first + i) % 3]->err = text_of("killed");
        assert_true(WIFSIGNALED(how) ? WTERMSIG(how) == SIGKILL : i > 0 && WEXITSTATUS(how) == 3);
    }
}

void survive_kills(int kills, uint64_t seed) {
    recipe how = {.rate = 0.002, .momentum = 0.9, .epochs = 1000000, .batch = 8, .seed = seed};
    process *parties[3];
    put_training_job();
    succeeds("trefoil keygen --local keys");
    for (int i = 0; i < kills; i++) {
        int before = common_checkpoint();
        start_all(how, parties);
        if (i % 4 != 3) /* and otherwise the kill comes while they connect or resume */
            await_progress(parties);
        kill_all(parties, &seed);
        assert_true(common_checkpoint() >= before);
        assert_int_equal(access("new.onnx", F_OK), -1);
    }
    int resumed = common_checkpoint();
    how.epochs = resumed / 3 + 2;
    start_all(how, parties);
    for (int p = 0; p < 3; p++)
        ends(parties[p], 0, text_of("Resuming after step %d of", resumed));
    check_losses("losses.npy", how, resumed);
    check_trained("new.onnx", "--mode plain", how);
}
