/* Aligning through the library, with three simulated parties. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "formats/alignment.h"
#include "formats/scratch.h"

static trf_error error;

typedef struct member {
    trf_party *party;
    trf_alignment *alignment;
    const char *path;
    bool drafts;
    trf_status aligned, finished;
} member;

static member members[3];

static void *take_part(void *user) {
    member *m = user;
    trf_parties owners = TRF_PARTY(0) | TRF_PARTY(1);
    m->aligned = m->drafts ? trf_align_to_draft(m->party, owners, m->alignment, m->path)
                           : trf_align(m->party, owners, m->alignment);
    m->finished = trf_party_finish(m->party);
    return NULL;
}

/* Both have the id Müller, in different encodings. */
static void open_files(void) {
    put_text("a.csv", "k,kg\nSECRET,1\nM\374ller,2\n");
    put_text("b.csv", "fee;k\n3;M\u00fcller\n4;y\n");
    members[0] = (member){.path = "a2.csv"};
    members[1] = (member){.path = "b2.csv"};
    members[2] = (member){0};
    members[0].alignment = trf_alignment_open(
        "a.csv", TRF_READER_OPTIONS(.id = "k", .encoding = "windows-1252"), &error);
    members[1].alignment = trf_alignment_open("b.csv", TRF_READER_OPTIONS(NAMES("k")), &error);
    assert_ok(TRF_OK, &error);
}

static void align(bool drafts) {
    trf_party *parties[3];
    pthread_t threads[3];
    assert_ok(trf_party_simulated(NULL, parties, &error), &error);
    for (int i = 0; i < 3; i++) {
        members[i].party = parties[i];
        members[i].drafts = drafts;
        assert_int_equal(pthread_create(&threads[i], NULL, take_part, &members[i]), 0);
    }
    for (int i = 0; i < 3; i++)
        assert_int_equal(pthread_join(threads[i], NULL), 0);
    for (int i = 0; i < 3; i++)
        trf_party_free(parties[i]);
}

static void close_files(void) {
    for (int i = 0; i < 2; i++)
        trf_alignment_free(members[i].alignment);
}

static void both_ways_of_saving_give_the_same_files(void **state) {
    (void)state;
    for (int drafts = 0; drafts < 2; drafts++) {
        open_files();
        align(drafts);
        for (member *m = members; m < members + 2; m++) {
            assert_true(m->aligned == TRF_OK && m->finished == TRF_OK);
            assert_ok(drafts ? trf_alignment_commit(m->alignment, &error)
                             : trf_alignment_save(m->alignment, m->path, &error),
                      &error);
        }
        assert_string_equal(get_file("a2.csv", NULL), "\ufeff\"k\",\"kg\"\n\"M\u00fcller\",2\n");
        assert_string_equal(get_file("b2.csv", NULL), "\"fee\";\"k\"\n3;\"M\u00fcller\"\n");
        assert_true(remove("a2.csv") == 0 && remove("b2.csv") == 0);
        close_files();
    }
}

static void a_draft_has_blanks_for_the_other_rows(void **state) {
    (void)state;
    open_files();
    align(true);
    char text[100] = "";
    FILE *draft = members[0].alignment->draft.stream;
    rewind(draft);
    assert_true(fread(text, 1, sizeof text - 1, draft) > 0);
    assert_string_equal(text, "\ufeff\"k\",\"kg\"\n\"M\u00fcller\",2\n           ");
    close_files();
    assert_int_equal(count_files(), 2);
}

/* The other owner has a whole draft by then, and must not keep it. */
static void an_input_that_changed_fails_both_owners(void **state) {
    (void)state;
    open_files();
    assert_int_equal(utimensat(AT_FDCWD, "b.csv", (struct timespec[]){{1, 0}, {1, 0}}, 0), 0);
    align(true);
    assert_int_equal(members[0].aligned, TRF_ERROR_PEER);
    assert_int_equal(members[1].aligned, TRF_ERROR_INPUT);
    for (int i = 0; i < 2; i++) {
        assert_int_equal(trf_alignment_commit(members[i].alignment, &error), TRF_ERROR_INPUT);
        assert_failure(&error, TRF_ERROR_INPUT, "no draft");
    }
    close_files();
    assert_int_equal(count_files(), 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(both_ways_of_saving_give_the_same_files),
        scratch_test(a_draft_has_blanks_for_the_other_rows),
        scratch_test(an_input_that_changed_fails_both_owners),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
