/* What the wire shows to an observer, and what heartbeats show to the third party. */
#include <string.h>

#include "formats/intersection.h"
#include "net/wire.h"
#include "proxy.h"

/* It stands for the hash of a plan and its public inputs. */
static const uint64_t tag = 0x7a3c915e48d2b6f1;

static trf_status round_under_the_tag(player *self) {
    trf_channel_begin(self->channel, tag);
    TRF_TRY(one_round(self));
    return one_round(self);
}

static void a_frames_tag_is_not_in_the_clear(void **state) {
    proxy *p = proxy_start(*state);
    job_run(*state, round_under_the_tag);
    expect_success(*state);
    assert_in_range(p->recorded, 2000, sizeof p->record);
    assert_null(memmem(p->record, p->recorded, &tag, sizeof tag));
}

/* Parties 0 and 1 intersect their ids, and this is what party 2 hears of their link. */
typedef struct overheard {
    size_t ids[2];
    uint64_t last_count; /* the largest of the counts of flow */
    int other_counts;    /* how often there was one that is neither 0 nor that */
    int waits;           /* how often an owner said that it waits for the other */
} overheard;

static overheard *heard;
static bool listening; /* in party 2's process */

static void note_count(uint64_t count) {
    heard->other_counts += count && heard->last_count && count != heard->last_count;
    heard->last_count = count > heard->last_count ? count : heard->last_count;
}

/* tests.cmake has the linker wrap trf_heartbeat_read. */
typedef bool read_call(const void *, size_t, trf_heartbeat *);
read_call real_read __asm__("__real_trf_heartbeat_read");
read_call test_read __asm__("__wrap_trf_heartbeat_read");

bool test_read(const void *message, size_t bytes, trf_heartbeat *beat) {
    bool valid = real_read(message, bytes, beat);
    for (int owner = 0; valid && listening && owner < 2; owner++) {
        note_count(beat->status.sent[owner]);
        note_count(beat->status.taken[owner]);
        heard->waits += (beat->status.needs_frames & TRF_PARTY(owner)) != 0;
    }
    return valid;
}

/* Party 1 is late, so that party 0 waits for some heartbeats. */
static trf_status intersect(player *self) {
    static trf_id ids[2100];
    listening = self->number == 2;
    TRF_TRY(connect_channel(&self->cluster, self->number, &self->key, self->timeout, &self->channel,
                            &self->error));
    if (self->number == 1)
        pause_ms(300);
    if (self->number < 2) {
        size_t count = heard->ids[self->number], other = 0, common = 0;
        for (size_t i = 0; i < count; i++)
            memcpy(ids[i].hash, &i, sizeof i);
        TRF_TRY(
            trf_intersect(self->channel, !self->number, ids, count, &other, &common, &self->error));
        REQUIRE(self, common == (count < other ? count : other));
    }
    return trf_channel_goodbye(self->channel, &self->error);
}

static overheard overhear(job *j, size_t first, size_t second) {
    *heard = (overheard){.ids = {first, second}};
    for (int i = 0; i < 3; i++)
        j->players[i].unconnected = true;
    job_run(j, intersect);
    expect_success(j);
    return *heard;
}

static void the_third_party_hears_the_same_whatever_the_sets_sizes(void **state) {
    heard = shared_memory(sizeof *heard);
    overheard small = overhear(*state, 3, 5), large = overhear(*state, 2100, 700);
    assert_true(small.last_count > 0);
    assert_int_equal(small.last_count, large.last_count);
    assert_int_equal(small.other_counts + large.other_counts, 0);
    assert_int_equal(small.waits + large.waits, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        JOB_TEST(a_frames_tag_is_not_in_the_clear),
        JOB_TEST(the_third_party_hears_the_same_whatever_the_sets_sizes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
