/* A send that finds no memory. One thread plays the parties, so that nobody has cause to sleep. */
#include <pthread.h>
#include <string.h>

#include "net/transport.h"
#include "support/scarcity.h"
#include "support/testing.h"

static int sleeps;

int __real_pthread_cond_clockwait(pthread_cond_t *wake, pthread_mutex_t *lock, clockid_t clock,
                                  const struct timespec *until);
int __wrap_pthread_cond_clockwait(pthread_cond_t *wake, pthread_mutex_t *lock, clockid_t clock,
                                  const struct timespec *until);
int __wrap_pthread_cond_clockwait(pthread_cond_t *wake, pthread_mutex_t *lock, clockid_t clock,
                                  const struct timespec *until) {
    sleeps++;
    return __real_pthread_cond_clockwait(wake, lock, clock, until);
}

static void fail_a_send(size_t bytes, long spared) {
    static uint8_t data[2 * TRF_FRAME_BYTES];
    trf_channel *channels[3];
    trf_error error = {0};
    assert_int_equal(trf_channel_simulate(NULL, channels, &error), TRF_OK);
    trf_piece out = {.peer = 1, .data = data, .bytes = bytes};
    trf_piece in = {.peer = 0, .data = data, .bytes = bytes};

    test_fail_allocation(spared);
    trf_status status = trf_channel_exchange(channels[0], &out, 1, NULL, 0, false, &error);
    assert_true(test_allocation_failed());
    assert_int_equal(status, TRF_ERROR_MEMORY);

    sleeps = 0;
    error = (trf_error){0};
    status = trf_channel_exchange(channels[1], NULL, 0, &in, 1, false, &error);
    assert_int_equal(status, TRF_ERROR_PEER);
    assert_non_null(strstr(error.message, "party 0 gave up"));
    assert_int_equal(sleeps, 0);
    for (int party = 0; party < 3; party++)
        trf_channel_close(channels[party]);
}

static void nobody_awaits_a_frame_that_never_left(void **state) {
    (void)state;
    fail_a_send(8, 0); /* as the frame is begun */
    fail_a_send(8, 1); /* as it is sent */
    fail_a_send(TRF_FRAME_BYTES, 0);
    fail_a_send(2 * (size_t)TRF_FRAME_BYTES, 1); /* after one that did leave */
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(nobody_awaits_a_frame_that_never_left)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
