/* Key files and cluster files. The key in fixtures/ is Alice's from RFC 7748, section 6.1. */
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "job.h"

#define FIXTURES SOURCE_DIR "/tests/net/fixtures/"

typedef struct text {
    char data[4096];
} text;

static text read_text(const char *path) {
    text t = {{0}};
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    assert_true(fread(t.data, 1, sizeof t.data - 1, file) > 0);
    (void)fclose(file);
    return t;
}

static text replaced(text t, const char *old, const char *new) {
    text result = {{0}};
    assert_non_null(strstr(t.data, old));
    char *to = result.data;
    const char *from = t.data;
    for (const char *at; (at = strstr(from, old)); from = at + strlen(old))
        to = stpcpy(mempcpy(to, from, (size_t)(at - from)), new);
    stpcpy(to, from);
    return result;
}

static const char *scratch(const char *content, unsigned mode) {
    assert_int_equal(trf_write_file("scratch", mode, content, strlen(content), NULL), TRF_OK);
    assert_int_equal(chmod("scratch", mode), 0);
    return "scratch";
}

static void expect_fixture_key(const char *path) {
    trf_key *key = trf_key_load(path, NULL);
    assert_non_null(key);
    char hex[65];
    assert_string_equal(sodium_bin2hex(hex, sizeof hex, key->public_key, TRF_KEY_BYTES),
                        "8520f0098930a754748b7ddcb43ef75a0dbf3a0d26381af4eba4a98eaa9b4e6a");
    assert_string_equal(trf_key_public(key).text,
                        replaced(read_text(FIXTURES "v1.pub"), "\n", "").data);
    trf_key_free(key);
}

static void a_version_1_key_loads_however_it_was_saved(void **state) {
    (void)state;
    text key = read_text(FIXTURES "v1.key");
    expect_fixture_key(scratch(key.data, 0600));
    expect_fixture_key(scratch(replaced(key, "\n", "").data, 0400));
    expect_fixture_key(scratch(replaced(key, "\n", " \r\n\r\n").data, 0600));
    expect_fixture_key(scratch(replaced(key, "trefoil", "\xef\xbb\xbf trefoil").data, 0600));
}

static void saving_writes_the_format_and_replaces_nothing(void **state) {
    (void)state;
    trf_key *key = trf_key_load(scratch(read_text(FIXTURES "v1.key").data, 0600), NULL);
    trf_key *other = trf_key_generate(NULL);
    trf_error error = {0};
    assert_int_equal(trf_key_save(key, "a", NULL), TRF_OK);
    assert_int_equal(trf_key_save(other, "a", &error), TRF_ERROR_INPUT);
    expect_error(&error, TRF_ERROR_INPUT, "a.key already exists");
    assert_string_equal(read_text("a.key").data, read_text(FIXTURES "v1.key").data);
    struct stat info;
    assert_true(stat("a.key", &info) == 0 && (info.st_mode & 0777) == 0600);
    assert_int_equal(unlink("a.key"), 0);
    assert_int_equal(trf_key_save(other, "a", NULL), TRF_ERROR_INPUT);
    assert_int_not_equal(access("a.key", F_OK), 0);
    assert_string_equal(read_text("a.pub").data, read_text(FIXTURES "v1.pub").data);
    unlink("a.pub");
    trf_key_free(key);
    trf_key_free(other);
}

static void expect_bad_key(const char *path, const char *words) {
    trf_error error = {0};
    assert_null(trf_key_load(path, &error));
    expect_error(&error, TRF_ERROR_INPUT, words);
}

static void a_bad_key_file_gets_its_cause(void **state) {
    (void)state;
    text key = read_text(FIXTURES "v1.key");
    expect_bad_key(scratch(key.data, 0644), "open to other users (mode 0644)");
    expect_bad_key(scratch(key.data, 0640), "chmod 600");
    expect_bad_key(FIXTURES "v1.pub", "is a public key");
    expect_bad_key(FIXTURES "cluster.ini", "is not a key file");
    expect_bad_key(scratch("", 0600), "is not a key file");
    expect_bad_key("absent.key", "cannot read absent.key");
    expect_bad_key(scratch(replaced(key, "-1-", "-2-").data, 0600), "newer version");
    expect_bad_key(scratch(replaced(key, "\n", "AAAA").data, 0600), "damaged");
    key.data[30] = key.data[30] == 'A' ? 'B' : 'A';
    expect_bad_key(scratch(key.data, 0600), "damaged");
    key.data[40] = '\0';
    expect_bad_key(scratch(key.data, 0600), "damaged");
}

static void the_sample_cluster_is_read(void **state) {
    (void)state;
    trf_cluster *cluster = trf_cluster_load(FIXTURES "cluster.ini", NULL);
    assert_non_null(cluster);
    const trf_member *parties = cluster->parties;
    assert_string_equal(parties[0].address.host, "mpc.hospital.example");
    assert_string_equal(parties[1].address.host, "192.0.2.7");
    assert_string_equal(parties[2].address.host, "2001:db8::1");
    assert_true(parties[0].address.port == 7100 && parties[0].bind.port == 7200);
    assert_true(parties[1].bind.port == 0 && parties[2].public_key[31] == 2);
    trf_cluster_free(cluster);
}

#define TEN(words) words words words words words words words words words words

static void a_cluster_file_may_be_saved_in_many_ways(void **state) {
    (void)state;
    static const char *const changes[][2] = {
        {"\n", "\r\n"},
        {"\n", "\r"},
        {"[party0]", "\xef\xbb\xbf[party0]"},
        {"[party0]", "\xef\xbb\xbf; Klinik M\xc3\xbcnchen\n\n[party0]"},
        {"\n", "   ; a remark\n"},
        {"7100\n", "7100# a remark\n"},
        {"[party1]", "# " TEN(TEN("long ")) "\n[Party1]"},
        {"\n", "\n\t  "},
        {" = ", "="},
        {" = ", ": "},
        {"address", "Address"},
        {"db8::1", "DB8:0:0::01"},
    };
    text clean = read_text(FIXTURES "cluster.ini");
    for (size_t i = 0; i < sizeof changes / sizeof *changes; i++) {
        trf_error error = {0};
        trf_cluster *cluster = trf_cluster_load(
            scratch(replaced(clean, changes[i][0], changes[i][1]).data, 0644), &error);
        assert_string_equal(error.message, "");
        assert_int_equal(trf_cluster_save(cluster, "scratch", NULL), TRF_OK);
        assert_string_equal(read_text("scratch").data, clean.data);
        trf_cluster_free(cluster);
    }
}

static trf_error cluster_error(const char *old, const char *new) {
    trf_error error = {0};
    text changed = replaced(read_text(FIXTURES "cluster.ini"), old, new);
    assert_null(trf_cluster_load(scratch(changed.data, 0644), &error));
    return error;
}

static void a_bad_cluster_file_gets_its_line_and_cause(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"192.0.2.7:7100", "192.0.2.7", "line 7: party 1's address has no port"},
        {"1]:7100", "1]", "line 11: party 2's address has no port"},
        {"7:7100", "7:65533", "port from 1 to 65532"},
        {"7:7100", "7:99999999999999999999", "port from 1 to 65532"},
        {"192.0.2.7", "192.0.2.777", "no valid IPv4 address"},
        {"192.0.2.7", "", "no valid host name"},
        {"192.0.2.7:7100", "", "line 7: party 1's address is empty"},
        {"192.0.2.7:7100", "\"192.0.2.7:7100\"", "has quotation marks"},
        {"= 192", "=\302\240192", "not ASCII"},
        {"192.0.2.7", "tcp://192.0.2.7", "is a URL"},
        {"192.0.2.7", "0.0.0.0", "belongs under bind"},
        {"192.0.2.7", TEN(TEN("xx")), "line 7: a setting may have at most"},
        {"[2001:db8::1]", "2001:db8::1", "in brackets"},
        {"db8::1", "db8::g", "no IPv6 address"},
        {"192.0.2.7", "MPC.hospital.example", "parties 0 and 1 have the same address"},
        {"192.0.2.7:7100", "[2001:db8:0::1]:7103", "parties 1 and 2 have the same address, or"},
        {"bind", "address", "line 4: party 0's address was already given on line 2"},
        {"bind", "listen", "line 4: unknown setting 'listen'"},
        {"bind", "worker = a:1\nbind", "party 0 needs no bind, or one for its address and"},
        {"[party2]", "worker = a:1\n[party2]", "workers: 1 for party 0, and 2 for party 1"},
        {"[party2]", "worker = a\n[party2]", "line 10: party 1's worker has no port"},
        {"[party2]", "worker = 0.0.0.0:1\n[party2]", "belongs under bind"},
        {"[party2]", TEN(TEN("worker=a:1\nworker=a:1\nworker=a:1\n")), "at most 256 workers"},
        {"[party2]", "[party3]", "not [party3]"},
        {"[party1]", "party1", "line 6: expected [partyN] or NAME = VALUE"},
        {"address = 192", "; address = 192", "no address under [party1]"},
        {"-1-AQEB", "-1-AQEC", "line 8: party 1's public_key is damaged"},
        {"trefoil-public-1-AQEB", "b.pub ;", "is not the line in NAME.pub"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        trf_error error = cluster_error(cases[i][0], cases[i][1]);
        expect_error(&error, TRF_ERROR_INPUT, cases[i][2]);
    }
}

static void workers_are_read_in_order_with_their_binds(void **state) {
    (void)state;
    text clean = read_text(FIXTURES "workers.ini");
    trf_cluster *cluster = trf_cluster_load(FIXTURES "workers.ini", NULL);
    assert_int_equal(trf_cluster_save(cluster, "scratch", NULL), TRF_OK);
    assert_string_equal(read_text("scratch").data, clean.data);
    trf_cluster *third = trf_cluster_trio(cluster, 2, NULL);
    assert_string_equal(third->parties[0].address.host, "mpc2.hospital.example");
    assert_int_equal(third->parties[0].bind.port, 7120);
    assert_int_equal(third->parties[1].address.port, 7108);
    assert_memory_equal(third->parties[2].public_key, cluster->parties[2].public_key,
                        TRF_KEY_BYTES);
    trf_cluster_free(third);
    trf_cluster_free(cluster);

    trf_error error = {0};
    assert_null(trf_cluster_load(scratch(replaced(clean, "7108", "7107").data, 0644), &error));
    expect_error(&error, TRF_ERROR_INPUT, "worker 1 of party 1 and worker 2 of party 1 have the");
}

static void a_repeated_or_secret_key_in_a_cluster_file_is_refused(void **state) {
    (void)state;
    text public_line = replaced(read_text(FIXTURES "v1.pub"), "\n", " ;");
    trf_error error = cluster_error("trefoil-public-1-AQEB", public_line.data);
    expect_error(&error, TRF_ERROR_INPUT, "parties 0 and 1 have the same public key");
    text secret_line = replaced(read_text(FIXTURES "v1.key"), "\n", " ;");
    error = cluster_error("trefoil-public-1-AQEB", secret_line.data);
    expect_error(&error, TRF_ERROR_INPUT, "is a secret key");
    assert_null(strstr(error.message, "trefoil-secret"));
}

static void utf_16_is_refused_by_name(void **state) {
    (void)state;
    trf_error error = {0};
    assert_int_equal(trf_write_file("scratch", 0644, "\xff\xfe[\0p\0", 6, NULL), TRF_OK);
    assert_null(trf_cluster_load("scratch", &error));
    expect_error(&error, TRF_ERROR_INPUT, "save it as UTF-8");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_version_1_key_loads_however_it_was_saved),
        cmocka_unit_test(saving_writes_the_format_and_replaces_nothing),
        cmocka_unit_test(a_bad_key_file_gets_its_cause),
        cmocka_unit_test(the_sample_cluster_is_read),
        cmocka_unit_test(a_cluster_file_may_be_saved_in_many_ways),
        cmocka_unit_test(a_bad_cluster_file_gets_its_line_and_cause),
        cmocka_unit_test(workers_are_read_in_order_with_their_binds),
        cmocka_unit_test(a_repeated_or_secret_key_in_a_cluster_file_is_refused),
        cmocka_unit_test(utf_16_is_refused_by_name),
    };
    char folder[] = BUILD_DIR "/net-files-XXXXXX";
    if (!mkdtemp(folder) || chdir(folder))
        return 1;
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    unlink("scratch");
    rmdir(folder);
    return failed;
}
