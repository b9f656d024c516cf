/* The cluster file. */
#include "net/cluster.h"

#include <ini.h>
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/file.h"

enum { MAX_FILE_BYTES = 1 << 16 };
enum { ADDRESS, PUBLIC_KEY, BIND, SETTINGS };
static const char *const setting_names[SETTINGS] = {"address", "public_key", "bind"};
static const char *const section_names[3] = {"party0", "party1", "party2"};

typedef struct reader {
    const char *path, *next;
    int line, set_on[3][SETTINGS];
    trf_cluster cluster;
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

/* No message quotes a value, since a secret key may have been pasted there. */
static trf_status take_setting(reader *r, const char *section, const char *name,
                               const char *value) {
    int party = find(section, section_names, 3), setting = find(name, setting_names, SETTINGS);
    if (party < 0)
        return refuse(r, "a setting belongs under [party0], [party1] or [party2], not [%s]",
                      section);
    if (setting < 0)
        return refuse(r, "unknown setting '%.16s'; a party has address, public_key and bind", name);
    if (r->set_on[party][setting])
        return refuse(r, "party %d's %s was already given on line %d", party, name,
                      r->set_on[party][setting]);
    r->set_on[party][setting] = r->line;
    const char *problem = parse_value(&r->cluster.parties[party], setting, value);
    return problem ? refuse(r, "party %d's %s %s", party, name, problem) : TRF_OK;
}

static int on_setting(void *user, const char *section, const char *name, const char *value) {
    return take_setting(user, section, name, value) == TRF_OK;
}

static trf_status check_party(reader *r, int party) {
    const trf_member *member = &r->cluster.parties[party];
    for (int setting = ADDRESS; setting <= PUBLIC_KEY; setting++)
        if (!r->set_on[party][setting])
            return trf_fail(&r->error, TRF_ERROR_INPUT, "%s has no %s under [party%d]", r->path,
                            setting_names[setting], party);
    for (int other = 0; other < party; other++) {
        const trf_member *earlier = &r->cluster.parties[other];
        r->line = r->set_on[party][PUBLIC_KEY];
        if (memcmp(member->public_key, earlier->public_key, TRF_KEY_BYTES) == 0)
            return refuse(r, "parties %d and %d have the same public key; each needs its own",
                          other, party);
        r->line = r->set_on[party][ADDRESS];
        if (trf_address_overlaps(&member->address, &earlier->address))
            return refuse(r,
                          "parties %d and %d have the same address, or ports too close together; "
                          "each needs its port and the next three",
                          other, party);
    }
    return TRF_OK;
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
    return TRF_OK;
}

trf_cluster *trf_cluster_load(const char *path, trf_error *error) {
    void *text = NULL;
    size_t bytes = 0;
    if (trf_read_file(path, MAX_FILE_BYTES, &text, &bytes, error) != TRF_OK)
        return NULL;
    reader r = {.path = path, .next = text};
    trf_status status = parse(&r, bytes);
    trf_free_secret(text, bytes);
    if (status != TRF_OK) {
        trf_record(error, status, "%s", r.error.message);
        return NULL;
    }
    return trf_cluster_copy(&r.cluster, error);
}

trf_cluster *trf_cluster_copy(const trf_cluster *cluster, trf_error *error) {
    trf_cluster *copy = malloc(sizeof *copy);
    if (copy)
        *copy = *cluster;
    else
        (void)trf_fail_memory(error);
    return copy;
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
    trf_cluster *cluster = make_local(&draft, keys, error) ? trf_cluster_copy(&draft, error) : NULL;
    for (int party = 0; party < 3 && !cluster; party++) {
        trf_key_free(keys[party]);
        keys[party] = NULL;
    }
    return cluster;
}

trf_status trf_cluster_save(const trf_cluster *cluster, const char *path, trf_error *error) {
    trf_draft draft;
    TRF_TRY(trf_draft_open(&draft, path, 0644, error));
    for (int party = 0; party < 3; party++) {
        const trf_member *member = &cluster->parties[party];
        (void)fprintf(draft.stream, "%s[party%d]\naddress = %s\npublic_key = %s\n",
                      party ? "\n" : "", party, trf_address_text(&member->address).text,
                      trf_public_key_text(member->public_key).text);
        if (member->bind.port)
            (void)fprintf(draft.stream, "bind = %s\n", trf_address_text(&member->bind).text);
    }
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
