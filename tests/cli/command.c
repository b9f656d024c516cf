#include "cli/command.h"

#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <glob.h>
#include <jansson.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST = 1024, PATIENCE = 12000 /* naps */ };

static char folder[64];
static process processes[MOST];
static void *blocks[MOST];
static size_t process_count, block_count;

static void nap(int *naps, const char *awaited) {
    if (++*naps > PATIENCE)
        fail_msg("waited in vain for %s", awaited);
    usleep(5000);
}

void *keep(void *block) {
    assert_true(block && block_count < MOST);
    return blocks[block_count++] = block;
}

static char *format_list(const char *format, va_list arguments) {
    char *text = NULL;
    assert_true(vasprintf(&text, format, arguments) >= 0);
    return keep(text);
}

#define FORMATTED(text, format)                                                                    \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    char *(text) = format_list(format, arguments);                                                 \
    va_end(arguments)

char *text_of(const char *format, ...) {
    FORMATTED(text, format);
    return text;
}

int command_setup(void **state) {
    (void)state;
    strcpy(folder, "/tmp/trefoil-test-XXXXXX");
    /* Orphans become this process's children, so that none can stay unseen. */
    return !mkdtemp(folder) || chdir(folder) || mkdir("out", 0700) ||
           prctl(PR_SET_CHILD_SUBREAPER, 1) || setenv("BUILD_DIR", BUILD_DIR, 1) ||
           unsetenv("TREFOIL_CLUSTER");
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *place) {
    (void)info, (void)type, (void)place;
    return remove(path);
}

int command_teardown(void **state) {
    (void)state;
    int left = 0;
    for (; process_count > 0; process_count--)
        if (!processes[process_count - 1].err)
            left += kill(-processes[process_count - 1].pid, SIGKILL) == 0;
    assert_no_process_left();
    while (block_count > 0)
        free(blocks[--block_count]);
    return chdir("/") || nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS) || left;
}

process *start(const char *format, ...) {
    FORMATTED(command, format);
    assert_true(process_count < MOST);
    const char *line = text_of("PATH='%s':'%s/scripts':$PATH; exec >.%zu.out 2>.%zu.err; exec %s",
                               BUILD_DIR, SOURCE_DIR, process_count, process_count, command);
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid == 0) {
        setpgid(0, 0);
        (void)signal(SIGINT, SIG_DFL);
        (void)signal(SIGHUP, SIG_DFL);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execl("/bin/sh", "sh", "-c", line, NULL);
        _exit(127);
    }
    setpgid(pid, pid);
    processes[process_count] = (process){.pid = pid};
    return &processes[process_count++];
}

process *ends(process *started, int status, const char *words) {
    int how = 0;
    for (int naps = 0; waitpid(started->pid, &how, WNOHANG) == 0;)
        nap(&naps, "a command to end");
    started->status = WIFSIGNALED(how) ? 128 + WTERMSIG(how) : WEXITSTATUS(how);
    started->out = get_file(text_of("%s/.%td.out", folder, started - processes), NULL);
    started->err = get_file(text_of("%s/.%td.err", folder, started - processes), NULL);
    if (started->status != status)
        fail_msg("status %d, not %d, after: %s", started->status, status, started->err);
    if (words)
        assert_contains(started->err, words);
    return started;
}

process *succeeds(const char *format, ...) {
    FORMATTED(command, format);
    return ends(start("%s", command), 0, NULL);
}

process *fails(int status, const char *words, const char *format, ...) {
    FORMATTED(command, format);
    process *ended = ends(start("%s", command), status, words);
    if (strcspn(ended->err, "\n") + 1 != strlen(ended->err))
        fail_msg("not one line: %s", ended->err);
    return ended;
}

process *start_party(int number, const char *format, ...) {
    FORMATTED(command, format);
    return start("%s --cluster keys/cluster.ini --party %d --key keys/party%d.key", command, number,
                 number);
}

process *run_three(const char *job, const char *first, const char *others) {
    process *parties[3];
    for (int p = 0; p < 3; p++)
        parties[p] = start_party(p, "trefoil %s %s", job, p ? others : first);
    for (int p = 0; p < 3; p++)
        ends(parties[p], 0, NULL);
    return parties[0];
}

/* The first line of a file that may vanish at any moment, or "". */
static void read_line(const char *path, char line[256]) {
    FILE *stream = fopen(path, "r");
    if (!stream || !fgets(line, 256, stream))
        line[0] = '\0';
    if (stream)
        (void)fclose(stream);
}

pid_t local_party(const process *job, int number) {
    const char *wanted = text_of("(trefoil-party%d) ", number);
    for (int naps = 0;; nap(&naps, "a party to start")) {
        glob_t all = {0};
        pid_t found = 0;
        (void)glob("/proc/[0-9]*/stat", 0, NULL, &all);
        for (size_t i = 0; i < all.gl_pathc; i++) {
            char line[256];
            read_line(all.gl_pathv[i], line);
            const char *name = strstr(line, wanted); /* then come its state and its parent */
            if (name && strtol(name + strlen(wanted) + 1, NULL, 10) == job->pid)
                found = (pid_t)strtol(line, NULL, 10);
        }
        globfree(&all);
        if (found)
            return found;
    }
}

/* The rest of the file's first whole line with these words, or NULL. */
static char *rest_of_line(const char *path, const char *words) {
    FILE *stream = fopen(path, "r");
    char line[4096], *rest = NULL;
    while (stream && !rest && fgets(line, sizeof line, stream)) {
        const char *at = strstr(line, words), *end = strchr(line, '\n');
        if (at && end)
            rest = text_of("%.*s", (int)(end - at - strlen(words)), at + strlen(words));
    }
    if (stream)
        (void)fclose(stream);
    return rest;
}

char *await_line(const process *running, const char *words) {
    const char *paths[] = {text_of("%s/.%td.out", folder, running - processes),
                           text_of("%s/.%td.err", folder, running - processes)};
    for (int naps = 0;; nap(&naps, words))
        for (int i = 0; i < 2; i++) {
            char *rest = rest_of_line(paths[i], words);
            if (rest)
                return rest;
        }
}

void await_output(pid_t pid) {
    const char *pattern = text_of("/proc/%d/fd/*", pid);
    bool found = false;
    for (int naps = 0; !found; nap(&naps, "output")) {
        glob_t all = {0};
        (void)glob(pattern, 0, NULL, &all);
        for (size_t i = 0; i < all.gl_pathc; i++) {
            char target[256] = "";
            struct stat info;
            found |= readlink(all.gl_pathv[i], target, sizeof target - 1) > 0 &&
                     strstr(target, "/out/") && stat(all.gl_pathv[i], &info) == 0 &&
                     info.st_size > 1000;
        }
        globfree(&all);
    }
}

void assert_no_process_left(void) {
    pid_t reaped;
    for (int naps = 0; (reaped = waitpid(-1, NULL, WNOHANG)) >= 0;)
        if (reaped == 0)
            nap(&naps, "the last process to end");
    assert_int_equal(errno, ECHILD);
}

size_t count_files(const char *path) {
    DIR *entries = opendir(path);
    size_t count = 0;
    while (entries && readdir(entries))
        count++;
    assert_true(entries && closedir(entries) == 0);
    return count - 2;
}

void put_text(const char *path, const char *text) {
    FILE *stream = fopen(path, "w");
    assert_true(stream && fputs(text, stream) >= 0 && fclose(stream) == 0);
}

char *get_file(const char *path, size_t *bytes) {
    struct stat info;
    if (stat(path, &info))
        fail_msg("there is no file %s", path);
    size_t size = (size_t)info.st_size;
    char *content = keep(calloc(size + 1, 1));
    FILE *stream = fopen(path, "rb");
    assert_true(stream && fread(content, 1, size, stream) == size && fclose(stream) == 0);
    if (bytes)
        *bytes = size;
    return content;
}

void assert_contains(const char *text, const char *words) {
    if (!strstr(text, words))
        fail_msg("\"%s\" is not in: %s", words, text);
}

double reported(const char *path, const char *key) {
    json_t *report = json_load_file(path, 0, NULL), *value = json_object_get(report, key);
    bool found = json_is_number(value);
    double number = json_number_value(value);
    json_decref(report);
    if (!found)
        fail_msg("%s has no number \"%s\"", path, key);
    return number;
}
