/* With OpenSSL in FIPS mode, whatever needs a cipher that it lacks says so, and at once. */
#include <stdlib.h>

#include "device/device.h"
#include "job.h"

/* No peer starts, so only a refusal before the wait can name the cause. */
static void connecting_and_pinging_name_fips(void **state) {
    player *p = &((job *)*state)->players[0];
    assert_int_equal(connect_channel(&p->cluster, 0, &p->key, 1, &p->channel, &p->error),
                     TRF_ERROR_SYSTEM);
    expect_error(&p->error, TRF_ERROR_SYSTEM, "FIPS");
    trf_error error = {0};
    assert_int_equal(trf_ping(&p->cluster, 0, &p->key, 1, p->pings, &error), TRF_ERROR_SYSTEM);
    expect_error(&error, TRF_ERROR_SYSTEM, "FIPS");
}

/* The configuration loads no FIPS provider, so even plain AES is missing. */
static void the_portable_kernels_name_fips(void **state) {
    (void)state;
    trf_error error = {0};
    trf_device *device;
    assert_int_equal(trf_cpu_open(TRF_CPU_PORTABLE, 1, &device, &error), TRF_ERROR_DEVICE);
    expect_error(&error, TRF_ERROR_DEVICE, "FIPS");
}

int main(void) {
    if (setenv("OPENSSL_CONF", SOURCE_DIR "/tests/net/fixtures/fips.cnf", 1))
        return 1;
    const struct CMUnitTest tests[] = {JOB_TEST(connecting_and_pinging_name_fips),
                                       cmocka_unit_test(the_portable_kernels_name_fips)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
