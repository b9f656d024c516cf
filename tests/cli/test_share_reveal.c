/* `trefoil share` and `trefoil reveal`. test_sharings.c has the jobs that take their files. */
#include <stdio.h>

#include "cli/samples.h"

#define CLUSTER " --cluster keys/cluster.ini"
#define TWO_KEYS " --key keys/party0.key --key keys/party2.key"

static void share_table(void) {
    succeeds("trefoil keygen --local keys");
    put_text("t.csv", "\xef\xbb\xbfVisits;;\r\n\r\nid;kg;days\r\nA;70,5;3\r\nB;-0,25;1\r\n");
    succeeds("trefoil share t.csv t.shares --except id" CLUSTER);
}

static void a_table_comes_back(void **state) {
    (void)state;
    share_table();
    succeeds("trefoil reveal t.shares out/t.csv" TWO_KEYS);
    assert_string_equal(get_file("out/t.csv", NULL), "\"data_0\",\"data_1\"\n70.5,3\n-0.25,1\n");
    succeeds("trefoil share t.csv d.shares --columns days --kind integer --tensor =days" CLUSTER);
    succeeds("trefoil reveal d.shares out/d.csv --key keys/party1.key" TWO_KEYS);
    assert_string_equal(get_file("out/d.csv", NULL), "\"'=days\"\n3\n1\n");
}

static void an_array_of_many_batches_comes_back(void **state) {
    (void)state;
    enum { ROWS = 20001 };
    succeeds("trefoil keygen --local keys");
    put_job(ROWS);
    succeeds("trefoil share x.npy x.shares" CLUSTER);
    succeeds("trefoil reveal x.shares out/x.npy" TWO_KEYS);
    assert_close(get_npy("out/x.npy", "20001,4"), job_rows(ROWS), ROWS * FEATURES);
}

static void a_model_reaches_a_recipient_through_two_parties(void **state) {
    (void)state;
    succeeds("trefoil keygen --local keys");
    succeeds("trefoil keygen buyer");
    put_job(5);
    succeeds("trefoil share m.onnx m.shares" CLUSTER);
    fails(2, "m.shares.onnx",
          "trefoil infer m.shares.onnx --input x.npy --output y.npy --mode plain");
    succeeds("trefoil reveal m.shares out/m.shares --key keys/party1.key --seal-to buyer.pub");
    fails(2, "two parties", "trefoil reveal out/m.shares back.onnx --key buyer.key");
    succeeds("trefoil reveal m.shares out/m.shares --key keys/party2.key --seal-to buyer.pub");
    succeeds("trefoil reveal out/m.shares back.onnx --key buyer.key");
    succeeds("trefoil infer back.onnx --input x.npy --output y.npy --mode plain");
    check_result("y.npy", 5);

    fails(2, "holds 3 tensors", "trefoil reveal m.shares w.npy" TWO_KEYS);
    succeeds("trefoil reveal m.shares w.npy --tensor w" TWO_KEYS);
    assert_non_null(get_npy("w.npy", "4,5"));
    put_network("other.onnx", "7", 0);
    succeeds("trefoil strip other.onnx m.shares.onnx");
    fails(2, "does not hold the weights", "trefoil reveal m.shares other.onnx" TWO_KEYS);
}

static void paddle_parts_convert_both_ways(void **state) {
    (void)state;
    share_table();
    succeeds("trefoil reveal t.shares p --paddle" TWO_KEYS);
    succeeds("trefoil share p u.shares --paddle 2" CLUSTER);
    for (int party = 0; party < 3; party++) {
        succeeds("trefoil share p v.shares --paddle 2 --party %d --label May" CLUSTER, party);
        succeeds("trefoil reveal u.shares q --paddle --key keys/party%d.key", party);
        succeeds("cmp p.part%d q.part%d", party, party);
    }
    succeeds("trefoil reveal v.shares v.npy" TWO_KEYS);
    assert_close(get_npy("v.npy", "2,2"), (double[]){70.5, 3, -0.25, 1}, 4);
}

static void share_refuses_what_a_job_could_not_use(void **state) {
    (void)state;
    share_table();
    put_text("big.csv", "a,b\n1,2\n3,1e30\n");
    fails(2, "big.csv: 'data' at [1,1] is larger", "trefoil share big.csv out/x.shares" CLUSTER);
    fails(2, "row 4, column 'id' (A)", "trefoil share t.csv out/x.shares" CLUSTER);
    fails(2, "not a whole number",
          "trefoil share t.csv out/x.shares --columns kg --kind integer" CLUSTER);
    fails(2, ".shares", "trefoil share t.csv out/x" CLUSTER);
    fails(2, "--cluster", "trefoil share t.csv out/x.shares");
    fails(2, "--paddle", "trefoil share t.csv out/x.shares --party 1" CLUSTER);
    assert_int_equal(count_files("out"), 0);
}

static void reveal_says_what_is_wrong_with_the_files(void **state) {
    (void)state;
    share_table();
    fails(2, "t.shares.1 is sealed to another key",
          "trefoil reveal t.shares out/t.npy --key keys/party0.key");
    fails(2, "s.shares.0 is missing", "trefoil reveal s.shares out/t.npy" TWO_KEYS);
    succeeds("trefoil keygen buyer");
    fails(2, "lock you out", "trefoil reveal t.shares ./t.shares --seal-to buyer.pub" TWO_KEYS);
    succeeds("trefoil share t.csv u.shares --except id" CLUSTER);
    assert_int_equal(rename("u.shares.2", "t.shares.2"), 0);
    fails(2, "different sharings", "trefoil reveal t.shares out/t.npy" TWO_KEYS);
    succeeds("truncate -s -1 t.shares.2");
    fails(2, "t.shares.2 is truncated", "trefoil reveal t.shares out/t.npy" TWO_KEYS);
    assert_int_equal(count_files("out"), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(a_table_comes_back),
        command_test(an_array_of_many_batches_comes_back),
        command_test(a_model_reaches_a_recipient_through_two_parties),
        command_test(paddle_parts_convert_both_ways),
        command_test(share_refuses_what_a_job_could_not_use),
        command_test(reveal_says_what_is_wrong_with_the_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
