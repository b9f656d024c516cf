/* Running the command as a user does: real processes, in a folder of the test's own. */
#ifndef TESTS_CLI_COMMAND_H
#define TESTS_CLI_COMMAND_H

#include <sys/types.h>

#include "support/testing.h"

/* Each test starts in an empty working folder with an empty out/ in it. `trefoil` and the project's
 * scripts are on the PATH. The test fails if it leaves a process behind. */
int command_setup(void **state);
int command_teardown(void **state);
#define command_test(test) cmocka_unit_test_setup_teardown(test, command_setup, command_teardown)

typedef struct process {
    pid_t pid;
    int status; /* once it has ended: its exit status, or 128 plus its signal */
    char *out, *err;
} process;

#define COMMAND_LINE(index) __attribute__((format(printf, index, (index) + 1)))

/* Memory from malloc, and text, that are freed when the test ends. */
void *keep(void *block) __attribute__((returns_nonnull));
char *text_of(const char *format, ...) COMMAND_LINE(1);

/* Starts one shell command, as the leader of a process group. The result lasts as the test. */
process *start(const char *format, ...) COMMAND_LINE(1);

/* Waits for it to end with this status. Unless `words` is NULL, its errors must hold them. */
process *ends(process *started, int status, const char *words);

/* Both in one. A command that fails must say why in one line. */
process *succeeds(const char *format, ...) COMMAND_LINE(1);
process *fails(int status, const char *words, const char *format, ...) COMMAND_LINE(3);

/* Party `number` of the cluster that `trefoil keygen --local keys` made. */
process *start_party(int number, const char *format, ...) COMMAND_LINE(2);

/* Runs `trefoil JOB` with success at those three, with more arguments for party 0 and for the
 * others. Returns party 0. */
process *run_three(const char *job, const char *first, const char *others);

/* The child of a job in local mode that is party `number`, once there is one. */
pid_t local_party(const process *job, int number);

/* Waits until a running command has printed a line with these words, on either stream, and returns
 * the rest of that line. */
char *await_line(const process *running, const char *words);

/* Waits until the process has written part of a file in out/. */
void await_output(pid_t pid);

/* Waits until all processes that the test started, and all of theirs, have gone. */
void assert_no_process_left(void);

size_t count_files(const char *path);
void put_text(const char *path, const char *text);

/* The whole file with a NUL after it. It lasts as the test. `bytes` may be NULL. */
char *get_file(const char *path, size_t *bytes);

void assert_contains(const char *text, const char *words);

/* A number at the top level of a JSON file. */
double reported(const char *path, const char *key);

#endif
