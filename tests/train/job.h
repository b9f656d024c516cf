/* Training the network of cli/samples.h: its files, and the right result in floating point. */
#ifndef TESTS_TRAIN_JOB_H
#define TESTS_TRAIN_JOB_H

#include "cli/samples.h"

enum { ROWS = 22, WEIGHTS = FEATURES * HIDDEN + HIDDEN + HIDDEN * CLASSES };

typedef struct recipe {
    enum { CROSS_ENTROPY, BCE, MSE } loss;
    bool adam;
    double rate, momentum;
    int epochs, batch;
    uint64_t seed; /* 0 for no shuffling */
} recipe;

/* The recipe as options of `trefoil train`. */
const char *options_of(recipe how);

/* Writes m.onnx and x.npy with ROWS rows, and their labels as ids.npy and as one-hot hot.npy. */
void put_training_job(void);
int class_of(size_t row);

/* Compares the predictions of a model file with those of the network trained by the recipe. `where`
 * has the options that `trefoil infer` needs for it. */
void check_trained(const char *model, const char *where, recipe how);

/* Compares a file of --losses with the losses of the recipe's steps from `first` on. */
void check_losses(const char *path, recipe how, int first);

/* The step of the newest file that a party has in a checkpoint folder, or 0. */
int newest_checkpoint(const char *folder, int party);

/* Kills a checkpointed job of three processes that many times, then lets it finish, and checks the
 * result. */
void survive_kills(int kills, uint64_t seed);

#endif
