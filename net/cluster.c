/* The cluster file. */
#include "net/cluster.h"

#include <ini.h>
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/file.h"

enum { MAX_FILE_BYTES = 1 << 19 };
enum { ADDRESS, PUBLIC_KEY, BIND, WORKER, SETTINGS };
static const char *const setting_names[SETTINGS] = {"address", "public_key", "bind", "worker"};
static const char *const section_names[3] = {"party0", "party1", "party2"};

typedef struct reader {
    const char *path, *next;
    int line, set_on[3][SETTINGS], times[3][SETTINGS];
    trf_member trios[TRF_MAX_WORKERS][3];
    int address_lines[TRF_MAX_WORKERS][3];
    trf_error error;
} reader;

#define refuse(r, format, ...)                                                                     \
    trf_fail(&(r)->error, TRF_ERROR_INPUT, "%s, line %d: " format, (r)->path, (r)->line,           \
             __VA_ARGS__)

/* Gives inih a line without its indent, which it would take to continue the value above, and
 * without its comment, which may be longer than inih's buffer. */
static char *next_line(char *line, int room, void *user) {
    reader *r = user;
    if (!*r->next || r->error.status != TRF_OK)
        return NULL;
    r->line++;
    const char *start = r->next + strspn(r->next, " \t");
    size_t length = strcspn(start, ";#\r\n");
    const char *end = start + strcspn(start, "\r\n");
    r->next = end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0');
    if (length + 2 > (size_t)room) {
        (void)refuse(r, "a setting may have at most %d characters", room - 2);
        return NULL;
    }
    memcpy(line, start, length);
    line[length] = '\0';
    return line;
}

static int find(const char *name, const char *const *names, int count) {
    for (int i = 0; i < count; i++)
        if (strcasecmp(name, names[i]) == 0)
            return i;
    return -1;
}

static const char *parse_value(trf_member *member, int setting, const char *value) {
    if (!value[0])
        return "is empty";
    if (strpbrk(value, "\"'"))
        return "has quotation marks; write it without them";
    for (const char *at = value; *at; at++)
        if ((unsigned char)*at > 127)
            return "has a character that is not ASCII, such as a no-break space or an accent";
    if (setting == PUBLIC_KEY)
        return trf_public_key_parse(value, member->public_key);
    if (setting == BIND)
        return trf_address_parse(value, &member->bind);
    const char *problem = trf_address_parse(value, &member->address);
    if (!problem && trf_address_is_wildcard(&member->address))
        return "names no host that the others could reach; it belongs under bind";
    return problem;
}

/* Which of a party's workers a setting is about. Its address is the first, wherever that stands. */
static int worker_of(const reader *r, int party, int setting) {
    return r->times[party][setting] + (setting == WORKER);
}

/* No message quotes a value, since a secret key may have been pasted there. */
static trf_status take_setting(reader *r, const char *section, const char *name,
                               const char *value) {
    int party = find(section, section_names, 3), setting = find(name, setting_names, SETTINGS);
    if (party < 0)
        return refuse(r, "a setting belongs under [party0], [party1] or [party2], not [%s]",
                      section);
    if (setting < 0)
        return refuse(
            r, "unknown setting '%.16s'; a party has address, public_key, bind and worker", name);
    if (r->times[party][setting] && (setting == ADDRESS || setting == PUBLIC_KEY))
        return refuse(r, "party %d's %s was already given on line %d", party, name,
                      r->set_on[party][setting]);
    int worker = worker_of(r, party, setting);
    if (worker == TRF_MAX_WORKERS)
        return refuse(r, "a party has at most %d workers", TRF_MAX_WORKERS);
    r->set_on[party][setting] = r->line;
    r->times[party][setting]++;
    if (setting == ADDRESS || setting == WORKER)
        r->address_lines[worker][party] = r->line;
    const char *problem = parse_value(&r->trios[worker][party], setting, value);
    return problem ? refuse(r, "party %d's %s %s", party, name, problem) : TRF_OK;
}

static int on_setting(void *user, const char *section, const char *name, const char *value) {
    return take_setting(user, section, name, value) == TRF_OK;
}

static trf_status check_party(reader *r, int party) {
    for (int setting = ADDRESS; setting <= PUBLIC_KEY; setting++)
        if (!r->times[party][setting])
            return trf_fail(&r->error, TRF_ERROR_INPUT, "%s has no %s under [party%d]", r->path,
                            setting_names[setting], party);
    r->line = r->set_on[party][PUBLIC_KEY];
    for (int other = 0; other < party; other++)
        if (!memcmp(r->trios[0][party].public_key, r->trios[0][other].public_key, TRF_KEY_BYTES))
            return refuse(r, "parties %d and %d have the same public key; each needs its own",
                          other, party);
    int workers = worker_of(r, party, WORKER), binds = r->times[party][BIND];
    if (workers != worker_of(r, 0, WORKER))
        return trf_fail(&r->error, TRF_ERROR_INPUT,
                        "%s lists unequal numbers of workers: %d for party 0, and %d for party %d",
                        r->path, worker_of(r, 0, WORKER), workers, party);
    r->line = r->set_on[party][BIND];
    if (binds && binds != workers)
        return refuse(r,
                      "party %d needs no bind, or one for its address and one for each worker "
                      "line, in their order: that is %d, not %d",
                      party, workers, binds);
    for (int worker = 1; worker < workers; worker++)
        memcpy(r->trios[worker][party].public_key, r->trios[0][party].public_key, TRF_KEY_BYTES);
    return TRF_OK;
}

#define TOO_CLOSE                                                                                  \
    "have the same address, or ports too close together; each needs its port and the next three"

/* Members are numbered trio by trio. */
static trf_status check_apart(reader *r, int a, int b) {
    if (!trf_address_overlaps(&r->trios[a / 3][a % 3].address, &r->trios[b / 3][b % 3].address))
        return TRF_OK;
    r->line = r->address_lines[b / 3][b % 3];
    if (b < 3)
        return refuse(r, "parties %d and %d " TOO_CLOSE, a, b);
    return refuse(r, "worker %d of party %d and worker %d of party %d " TOO_CLOSE, a / 3, a % 3,
                  b / 3, b % 3);
}

static trf_status parse(reader *r, size_t bytes) {
    if (strlen(r->next) != bytes)
        return trf_fail(&r->error, TRF_ERROR_INPUT, "%s is not plain text; save it as UTF-8",
                        r->path);
    int bad_line = ini_parse_stream(next_line, r, on_setting, r);
    if (bad_line < 0)
        return trf_fail_memory(&r->error);
    /* inih reads on after a line that it cannot parse, which may be the cause of a later error. */
    if (bad_line > 0 && (r->error.status == TRF_OK || bad_line < r->line)) {
        r->error.status = TRF_OK;
        r->line = bad_line;
        return refuse(r, "%s", "expected [partyN] or NAME = VALUE; a comment starts with ; or #");
    }
    TRF_TRY(r->error.status);
    for (int party = 0; party < 3; party++)
        TRF_TRY(check_party(r, party));
    for (int b = 0; b < 3 * worker_of(r, 0, WORKER); b++)
        for (int a = 0; a < b; a++)
            TRF_TRY(check_apart(r, a, b));
    return TRF_OK;
}

/* `members` has the three of each trio, one trio after the other. */
static trf_cluster *new_cluster(const void *members, int trios, trf_error *error) {
    size_t trio_bytes = 3 * sizeof(trf_member), later_bytes = (size_t)(trios - 1) * trio_bytes;
    trf_cluster *cluster = malloc(sizeof *cluster + later_bytes);
    if (!cluster) {
        (void)trf_fail_memory(error);
        return NULL;
    }
    *cluster = (trf_cluster){.later = (void *)(cluster + 1), .later_count = trios - 1};
    memcpy(cluster->parties, members, trio_bytes);
    memcpy(cluster->later, (const char *)members + trio_bytes, later_bytes);
    return cluster;
}

trf_cluster *trf_cluster_load(const char *path, trf_error *error) {
    void *text = NULL;
    size_t bytes = 0;
    if (trf_read_file(path, MAX_FILE_BYTES, &text, &bytes, error) != TRF_OK)
        return NULL;
    trf_cluster *cluster = NULL;
    reader *r = calloc(1, sizeof *r);
    if (r) {
        r->path = path;
        r->next = text;
        if (parse(r, bytes) == TRF_OK)
            cluster = new_cluster(r->trios, worker_of(r, 0, WORKER), error);
        trf_pass_on(&r->error, error);
    } else {
        (void)trf_fail_memory(error);
    }
    trf_free_secret(r, sizeof *r);
    trf_free_secret(text, bytes);
    return cluster;
}

static const trf_member *trio_of(const trf_cluster *cluster, int worker) {
    return worker ? cluster->later[worker - 1] : cluster->parties;
}

trf_cluster *trf_cluster_trio(const trf_cluster *cluster, int worker, trf_error *error) {
    if (cluster && worker >= 0 && worker <= cluster->later_count)
        return new_cluster(trio_of(cluster, worker), 1, error);
    trf_record(error, TRF_ERROR_INPUT, "the cluster file lists no worker %d", worker);
    return NULL;
}

static bool make_local(trf_cluster *cluster, trf_key *keys[3], trf_error *error) {
    for (int party = 0; party < 3; party++) {
        trf_member *member = &cluster->parties[party];
        keys[party] = trf_key_generate(error);
        if (!keys[party] || trf_address_local(&member->address, error) != TRF_OK)
            return false;
        memcpy(member->public_key, keys[party]->public_key, TRF_KEY_BYTES);
    }
    return true;
}

trf_cluster *trf_cluster_local(trf_key *keys[3], trf_error *error) {
    trf_cluster draft = {0};
    keys[0] = keys[1] = keys[2] = NULL;
    trf_cluster *cluster =
        make_local(&draft, keys, error) ? trf_cluster_trio(&draft, 0, error) : NULL;
    for (int party = 0; party < 3 && !cluster; party++) {
        trf_key_free(keys[party]);
        keys[party] = NULL;
    }
    return cluster;
}

static void write_party(const trf_cluster *cluster, int party, FILE *stream) {
    (void)fprintf(stream, "%s[party%d]\n", party ? "\n" : "", party);
    for (int worker = 0; worker <= cluster->later_count; worker++) {
        const trf_member *member = &trio_of(cluster, worker)[party];
        (void)fprintf(stream, "%s = %s\n", worker ? "worker" : "address",
                      trf_address_text(&member->address).text);
        if (!worker)
            (void)fprintf(stream, "public_key = %s\n",
                          trf_public_key_text(member->public_key).text);
        if (member->bind.port)
            (void)fprintf(stream, "bind = %s\n", trf_address_text(&member->bind).text);
    }
}

trf_status trf_cluster_save(const trf_cluster *cluster, const char *path, trf_error *error) {
    trf_draft draft;
    TRF_TRY(trf_draft_open(&draft, path, 0644, error));
    for (int party = 0; party < 3; party++)
        write_party(cluster, party, draft.stream);
    return trf_draft_commit(&draft, error);
}

void trf_cluster_free(trf_cluster *cluster) {
    free(cluster);
}

trf_status trf_cluster_check_key(const trf_cluster *cluster, int self, const trf_key *key,
                                 trf_error *error) {
    if (self < 0 || self > 2)
        return trf_fail(error, TRF_ERROR_INPUT, "a party's number is 0, 1 or 2, not %d", self);
    for (int party = 0; party < 3; party++) {
        if (memcmp(cluster->parties[party].public_key, key->public_key, TRF_KEY_BYTES) != 0)
            continue;
        if (party == self)
            return TRF_OK;
        return trf_fail(error, TRF_ERROR_INPUT,
                        "wrong party number or key: this host was started as party %d, but the "
                        "cluster file lists its key as party %d's",
                        self, party);
    }
    return trf_fail(error, TRF_ERROR_INPUT,
                    "wrong key for party %d: the cluster file does not list its public half, %s",
                    self, trf_key_public(key).text);
}
